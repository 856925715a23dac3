name: languages  # for a corpus whose speaker_pattern finds each recording's language
