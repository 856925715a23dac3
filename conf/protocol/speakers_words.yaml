name: speakers_words
