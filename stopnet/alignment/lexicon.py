"""Each word's pronunciations, from the sources that the user gives. Nothing is guessed from spelling without one."""

import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from stopnet.alignment.dictionaries import Dictionary, Line, Pronunciation, read_dictionary
from stopnet.alignment.espeak import Espeak
from stopnet.alignment.segmenting import split_ipa
from stopnet.alignment.transcriptions import variants
from stopnet.labels.transcripts import APOSTROPHES, spelling, word_key
from stopnet.labels.word_lists import Item, WordList
from stopnet.phonetics.ipa import broad_classes
from stopnet.phonetics.phones import PhoneSet, load_phones

MOST_PRONUNCIATIONS = 8  # of one word
LONGEST_WORD = 100  # phones
_LONGEST_SPELLING = 4 * LONGEST_WORD  # characters
_LIST = "word list"
_COMPOUND_MARKS = re.compile(r"[-:.]+")
_WITH_TONE_DIGITS = ("ipa", "cmn", "yue", "hak")  # the languages in which a digit after a syllable is its tone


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


def _line(item: Item) -> Line:
    return Line(item.words, item.phones, f"item {item.number}")


def _as_ipa(word: str) -> Pronunciation:
    return split_ipa(word.lower())


class Lexicon:
    """The `phones` of a `word_list` come first, then a `dictionary`, and then a `language`.

    A dictionary that is a table holds a user's corrections, so it also overrules the list.
    """

    def __init__(self, word_list: WordList | None, dictionary: Path | None, language: str | None) -> None:
        lines = map(_line, word_list.items if word_list else [])
        self._listed = Dictionary.of(word_list.path if word_list else Path(), lines)
        self._listed_keys = {word_key(word) for item in word_list.items for word in item.words} if word_list else set()
        self._dictionary = read_dictionary(dictionary) if dictionary else Dictionary.of(Path(), [])
        self._language = language
        self._by_rule = Espeak(language) if language and language != "ipa" else _as_ipa
        self.reads_tones = re.split("[-_]", (language or "").lower())[0] in _WITH_TONE_DIGITS
        self._words: dict[str, Word] = {}
        alphabets = [each.phones for each in (self._dictionary, self._listed) if each.entries]
        alphabets += [load_phones("ipa")] if language else []
        self.is_empty = not alphabets
        in_ipa = [phones for phones in alphabets if phones.alphabet == "ipa"]
        self.phones: PhoneSet = next(iter([*in_ipa, *alphabets]), load_phones("ipa"))

    def read_as(self, chosen: PhoneSet | None) -> PhoneSet:
        """The phone set for its phones: that which a user has `chosen`, if it is of the same alphabet."""
        return chosen if chosen and chosen.alphabet == self.phones.alphabet else self.phones

    def _is_entry(self, word: str) -> bool:
        return bool(self._listed.look_up(word) or self._dictionary.look_up(word))

    def has(self, word: str) -> bool:
        """Say whether the list or the dictionary has this word."""
        return word_key(word) in self._listed_keys or self._is_entry(word)

    def keeps_marks(self, word: str) -> bool:
        """Say whether the apostrophes, hyphens or colons at a word's edges are part of it, and no punctuation."""
        is_long_sound = self._language == "ipa" and word.endswith(":") and word[0].isalpha()
        return is_long_sound or any(spelling(word) in each.entries for each in (self._listed, self._dictionary))

    def faults(self, words: Iterable[Word]) -> list[str]:
        """Return a notice for each of these words whose line in the dictionary could not be read."""
        faults = (self._dictionary.faults.get(word_key(word.label)) for word in words)
        return [f"{fault} This line was left out." for fault in dict.fromkeys(faults) if fault]

    def _entries(self, dictionary: Dictionary, word: str) -> list[Pronunciation]:
        return [dictionary.split(transcription, self.phones) for transcription in dictionary.look_up(word)]

    def _with_clitics_apart(self, word: str) -> list[str]:
        """Split off the clitics that are entries, such as `qu'` and `'s`, as Montreal Forced Aligner does."""
        before: list[str] = []
        after: list[str] = []
        while "'" in word[1:-1] and not self._is_entry(word):
            inner = [index for index in range(1, len(word) - 1) if word[index] == "'"]
            if end := max((index + 1 for index in inner if self._is_entry(word[: index + 1])), default=0):
                before.append(word[:end])
                word = word[end:]
            elif start := min((index for index in inner if self._is_entry(word[index:])), default=0):
                after.insert(0, word[start:])
                word = word[:start]
            else:
                break
        return [*before, word, *after]

    def _from_parts(self, word: str) -> list[Pronunciation]:
        """Join the pronunciations of a compound's parts and of clitics, if all of them are entries."""
        pieces = filter(None, _COMPOUND_MARKS.split(spelling(word)))
        parts = [part for piece in pieces for part in self._with_clitics_apart(piece)]
        if len(parts) < 2 or not all(map(self._is_entry, parts)):
            return []
        combinations = itertools.product(*(self[part].pronunciations for part in parts))
        return [sum(combination, ()) for combination in itertools.islice(combinations, MOST_PRONUNCIATIONS)]

    def _offers(self, word: str) -> Iterator[tuple[str, list[Pronunciation]]]:
        """Yield what each source has, the first choice first. An apostrophe at the word's edge goes last of all."""
        for form in dict.fromkeys([word, word.lstrip(APOSTROPHES), word.rstrip(APOSTROPHES), word.strip(APOSTROPHES)]):
            in_dictionary = self._entries(self._dictionary, form)
            listed = self._entries(self._listed, form)
            is_corrected = self._dictionary.is_table and in_dictionary and set(in_dictionary) != set(listed)
            if not is_corrected:
                yield _LIST, listed
            yield "dictionary", in_dictionary
            yield "dictionary", self._from_parts(form)
            if self._language == "ipa":
                yield "IPA", [self._by_rule(form)]
        if self._language and self._language != "ipa":
            yield "eSpeak NG", [self._by_rule(word)]

    def _can_be_aligned(self, pronunciation: Pronunciation) -> bool:
        return len(pronunciation) <= LONGEST_WORD and any(broad_classes(phone, self.phones) for phone in pronunciation)

    def __getitem__(self, word: str) -> Word:
        if len(word) > _LONGEST_SPELLING:
            return Word(word)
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
        for label, transcriptions in _line(item).by_word(variants(item.phones, len(item.words))):
            word = self[label]
            given = dict.fromkeys(self._listed.split(transcription, self.phones) for transcription in transcriptions)
            usable = tuple(filter(self._can_be_aligned, given))[:MOST_PRONUNCIATIONS]
            words.append(replace(word, pronunciations=usable) if word.source == _LIST and usable else word)
        return tuple(words)
