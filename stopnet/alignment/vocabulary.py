"""A study's vocabulary: the word list that was read aloud, and how words are pronounced."""

import functools
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from stopnet.alignment.lexicon import Lexicon, Word
from stopnet.alignment.scores import PhoneClasses
from stopnet.alignment.spotting import Phrases
from stopnet.labels.options import LabelOptions
from stopnet.labels.transcripts import split_words, word_key
from stopnet.labels.word_lists import Item, VocabularyNames, read_word_list
from stopnet.runtime.cache import fingerprint
from stopnet.runtime.errors import require
from stopnet.runtime.grouping import grouped


def count_phones(words: Iterable[Word]) -> Counter[str]:
    """Count the phones in each word's first pronunciation."""
    return Counter(phone for word in words if word.pronunciations for phone in word.pronunciations[0])


def pronunciation_lines(words: Iterable[Word]) -> list[tuple[str, str, str]]:
    """Return each word, its phones and their source. An unknown word has a line without phones, for a user to fill."""
    lines = {
        (word_key(word.label), phones): (word.label, " ".join(phones), word.source)
        for word in words
        for phones in word.pronunciations or [()]
    }
    return list(lines.values())


class Vocabulary:
    """A word list, lexicon and carrier phrase. `checksum` changes with the `names` and their files' contents."""

    def __init__(self, names: VocabularyNames, checksum: str) -> None:
        self.word_list = read_word_list(Path(names.words).expanduser()) if names.words else None
        dictionary = Path(names.dictionary).expanduser() if names.dictionary else None
        self.lexicon = Lexicon(self.word_list, dictionary, names.language)
        self.classes = PhoneClasses(self.lexicon.phones)
        self.names = names
        self.checksum = checksum
        self.items = self.word_list.items if self.word_list else []
        self.before, self.after = self._carrier(names.carrier) if names.carrier else ((), ())
        self._words = [self.lexicon.words_of(item) for item in self.items]
        self.listed_words = [*self.before, *self.after, *(word for words in self._words for word in words)]
        self.listed_phones = count_phones(self.listed_words)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the names, so that another process reads the files for itself."""
        return load_vocabulary, (self.names,)

    def _carrier(self, phrase: str) -> tuple[tuple[Word, ...], tuple[Word, ...]]:
        """Return the carrier phrase's words before the item, and those after it."""
        require(self.word_list, "A carrier phrase needs a word list.")
        sides = re.split("_+", phrase)
        require(len(sides) == 2, f"The carrier phrase {phrase!r} needs one _ where the item goes, as in 'say _ again'.")
        before, after = (tuple(self.lexicon[word] for word in split_words(side)) for side in sides)
        unknown = [word.label for word in (*before, *after) if not word.pronunciations]
        require(not unknown, f"The carrier phrase has no pronunciation for {', '.join(unknown)}.")
        return before, after

    def words_of(self, item: Item) -> tuple[Word, ...]:
        return self._words[item.number - 1]

    @functools.cached_property
    def _by_word(self) -> dict[str, list[tuple[Item, Word]]]:
        pairs = ((item, word) for item in self.items for word in self.words_of(item))
        return dict(grouped(pairs, lambda pair: word_key(pair[1].label)))

    def items_with(self, word: str) -> list[tuple[Item, Word]]:
        """Return each item that has this word, with the word as it is pronounced there."""
        return self._by_word.get(word_key(word), [])

    def kind_of(self, number: int | None) -> int | None:
        """Return the `Item.kind` of the item with this number, if the list has one."""
        return self.items[number - 1].kind if number and number <= len(self.items) else None

    def phrases_of(self, items: list[Item]) -> Phrases:
        return self._all_phrases if items is self.items else self._phrases(items)

    def _phrases(self, items: list[Item]) -> Phrases:
        """Put each item in the carrier phrase. One with no pronunciation gets no words, so it is never found."""
        phrases = []
        for words in map(self.words_of, items):
            is_known = any(word.pronunciations for word in words)
            phrases.append([*self.before, *words, *self.after] if is_known else [])
        return Phrases(phrases, self.classes)

    @functools.cached_property
    def _all_phrases(self) -> Phrases:
        return self._phrases(self.items)


_read = functools.lru_cache(4)(Vocabulary)


def load_vocabulary(names: VocabularyNames | None = None) -> Vocabulary:
    """Return the vocabulary that `names` describe. Files that have not changed are read only once."""
    names = names or VocabularyNames()
    paths = [Path(name or "").expanduser() for name in (names.words, names.dictionary)]
    contents = [path if path.is_file() else None for path in paths]
    return _read(names, fingerprint(*contents, names.language, names.carrier))


def vocabulary_of(options: LabelOptions) -> Vocabulary:
    return load_vocabulary(VocabularyNames.of(options))
