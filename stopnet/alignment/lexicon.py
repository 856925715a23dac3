"""Each word's pronunciations, from the sources that the user gives. Nothing is guessed from spelling without one."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from stopnet.alignment.dictionaries import Dictionary, Pronunciation, read_dictionary
from stopnet.alignment.espeak import Espeak
from stopnet.alignment.segmenting import split_ipa
from stopnet.labels.transcripts import word_key
from stopnet.labels.word_lists import Item, WordList
from stopnet.phonetics.ipa import broad_classes
from stopnet.phonetics.phones import PhoneSet, load_phones

MOST_PRONUNCIATIONS = 8  # of one word
LONGEST_WORD = 100  # phones
_LIST = "word list"


@dataclass(frozen=True)
class Word:
    """A word as it is written, with its pronunciations and their `source`. An unknown word has none."""

    label: str
    pronunciations: tuple[Pronunciation, ...] = ()
    source: str = "unknown"

    @property
    def length(self) -> int:
        """In phones. An unknown word counts as one."""
        return min(map(len, self.pronunciations), default=1)


def _transcribed(item: Item) -> list[tuple[str, str]]:
    """A phrase's transcription is its words' if it has as many parts. Otherwise the phrase counts as one word."""
    parts = item.phones.split()
    if len(item.words) > 1 and len(parts) == len(item.words):
        return list(zip(item.words, parts, strict=True))
    return [(item.text, item.phones)]


class Lexicon:
    """The `phones` of a `word_list` come first, then a `dictionary`, and then a `language`.

    A dictionary that is a table holds a user's corrections, so it also overrules the list.
    """

    def __init__(self, word_list: WordList | None, dictionary: Path | None, language: str | None) -> None:
        pairs = [pair for item in word_list.items for pair in _transcribed(item)] if word_list else []
        self._listed = Dictionary.of(word_list.path if word_list else Path(), pairs)
        self._dictionary = read_dictionary(dictionary) if dictionary else Dictionary.of(Path(), [])
        self._language = language
        self._by_rule = Espeak(language) if language and language != "ipa" else split_ipa
        self._words: dict[str, Word] = {}
        alphabets = [each.phones for each in (self._dictionary, self._listed) if each.entries]
        alphabets += [load_phones("ipa")] if language else []
        self.is_empty = not alphabets
        in_ipa = [phones for phones in alphabets if phones.alphabet == "ipa"]
        self.phones: PhoneSet = next(iter([*in_ipa, *alphabets]), load_phones("ipa"))

    def read_as(self, chosen: PhoneSet | None) -> PhoneSet:
        """The phone set for its phones: that which a user has `chosen`, if it is of the same alphabet."""
        return chosen if chosen and chosen.alphabet == self.phones.alphabet else self.phones

    def _entries(self, dictionary: Dictionary, key: str) -> list[Pronunciation]:
        return [dictionary.split(transcription, self.phones) for transcription in dictionary.entries.get(key, [])]

    def _offers(self, word: str) -> Iterator[tuple[str, list[Pronunciation]]]:
        """What each source has, the first choice first."""
        key = word_key(word)
        in_dictionary = self._entries(self._dictionary, key)
        listed = self._entries(self._listed, key)
        is_corrected = self._dictionary.is_table and in_dictionary and set(in_dictionary) != set(listed)
        if not is_corrected:
            yield _LIST, listed
        yield "dictionary", in_dictionary
        if len(parts := re.split(r"[-:.]+", key)) > 1 and not self._language:
            firsts = [next(iter(self[part].pronunciations), ()) for part in parts]
            yield "dictionary", [sum(firsts, ())] if all(firsts) else []
        if self._language:
            yield "IPA" if self._language == "ipa" else "eSpeak NG", [self._by_rule(word.lower())]

    def _can_be_aligned(self, pronunciation: Pronunciation) -> bool:
        return len(pronunciation) <= LONGEST_WORD and any(broad_classes(phone, self.phones) for phone in pronunciation)

    def __getitem__(self, word: str) -> Word:
        if word not in self._words:
            usable = ((source, list(filter(self._can_be_aligned, offer))) for source, offer in self._offers(word))
            source, pronunciations = next((pair for pair in usable if pair[1]), ("unknown", []))
            self._words[word] = Word(word, tuple(dict.fromkeys(pronunciations))[:MOST_PRONUNCIATIONS], source)
        return self._words[word]

    def words_of(self, item: Item) -> tuple[Word, ...]:
        """Where the list has one spelling twice, each item keeps its own phones."""
        if not item.phones:
            return tuple(self[word] for word in item.words)
        words = []
        for label, transcription in _transcribed(item):
            own = self._listed.split(transcription, self.phones)
            word = self[label]
            is_own = word.source == _LIST and own in word.pronunciations
            words.append(replace(word, pronunciations=(own,)) if is_own else word)
        return tuple(words)
