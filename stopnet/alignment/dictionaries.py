"""Pronouncing dictionaries: in the formats of Montreal Forced Aligner and CMUdict, or as a table."""

import functools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stopnet.alignment.segmenting import split_spaced_ipa
from stopnet.alignment.transcriptions import NO_SPEECH, first_romanised, foreign_to_ipa, variants
from stopnet.labels.transcripts import spelling, word_key
from stopnet.phonetics.alphabets import count_known, guess_alphabet
from stopnet.phonetics.ipa import from_arpabet
from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import from_inert, read_table, read_text
from stopnet.runtime.grouping import grouped

Pronunciation = tuple[str, ...]
_MOST_BYTES = 100_000_000
_VARIANT = re.compile(r"\([0-9]+\)$")  # CMUdict's number of an alternative
_PROBABILITIES = re.compile(r"^(?:[0-9.]+(?:e-?[0-9]+)?\s+)+")  # which MFA puts before the phones
_SYLLABLE_BREAKS = (".", "-")
_MOSTLY = 0.8  # the share of its labels that ARPAbet must know, for a dictionary to be in it
_STRAY_LINES = 0.05  # the share of a dictionary's lines that may be unreadable, since few users wrote theirs
_SHOWN = 60  # characters of a cell that a message quotes
_RULE = "Pronunciations must be in IPA or ARPAbet."
_ADVICE = {
    "?": "A plain CSV has ? for each letter that it lost, so save the table as CSV UTF-8. The glottal stop is ʔ.",
    **dict.fromkeys(",;|/[]()~", "Write each variant in full, with ' ~ ' between them, and leave out any notes."),
}
_TURKISH_LOWER = str.maketrans("Iİ", "ıi")


class Line(NamedTuple):
    """One or more `words`, the `cell` that transcribes them, and their `place` in the file, such as `line 3`."""

    words: tuple[str, ...]
    cell: str
    place: str

    def by_word(self, transcriptions: Sequence[str]) -> list[tuple[str, Sequence[str]]]:
        """Share a phrase's `transcriptions` among its words if they have as many parts. Otherwise it is one word."""
        parts = [transcription.split() for transcription in transcriptions]
        if len(self.words) > 1 and {len(each) for each in parts} == {len(self.words)}:
            return list(zip(self.words, zip(*parts, strict=True), strict=True))
        return [(" ".join(self.words), transcriptions)]

    def quoted(self, path: Path) -> str:
        return f"{path}, {self.place}: the phones of {' '.join(self.words)[:_SHOWN]!r} are {self.cell[:_SHOWN]!r}"


@dataclass(frozen=True)
class Dictionary:
    """`entries` has each spelling's transcriptions, in the alphabet `phones`.

    `faults` says why a line was left out, by the key of its word.
    """

    entries: dict[str, list[str]]
    phones: PhoneSet
    faults: dict[str, str]
    is_table: bool = False

    @classmethod
    def of(cls, path: Path, lines: Iterable[Line], is_table: bool = False, stray_share: float = 0.0) -> "Dictionary":
        """Read the `lines` of the file at `path`. Refuse it if more than `stray_share` of them cannot be read."""
        read = [(line, variants(line.cell, len(line.words))) for line in lines if line.cell.strip()]
        labels = Counter(label for _, transcriptions in read for each in transcriptions for label in _labels(each))
        phones = _alphabet(labels)
        entries: dict[str, list[str]] = defaultdict(list)
        faults = []
        for line, transcriptions in read:
            if fault := _fault(transcriptions, phones):
                faults.append((word_key(line.words[0]), f"{line.quoted(path)}, {fault}"))
                continue
            for word, of_the_word in line.by_word(transcriptions):
                entries[spelling(word)] += of_the_word
        if len(faults) > stray_share * len(read):
            raise StopnetError(faults[0][1])
        if phones.alphabet == "ipa":
            _check_not_romanised(path, [line for line, _ in read])
        return cls(dict(entries), phones, dict(faults), is_table)

    @functools.cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return dict(grouped(self.entries, word_key))

    def look_up(self, word: str) -> list[str]:
        """Return the transcriptions of the word as it is spelled, or else in small letters, or else in any case.

        Turkish pairs I with ı and İ with i. Its forms come first, since only its dictionaries have those letters.
        """
        exact = spelling(word)
        for form in (exact, exact.translate(_TURKISH_LOWER).lower(), exact.lower(), exact.replace("i", "İ").upper()):
            if form in self.entries:
                return self.entries[form]
        return [each for form in self._spellings.get(word_key(word), []) for each in self.entries[form]]

    def split(self, transcription: str, wanted: PhoneSet) -> Pronunciation:
        """Return a transcription's phones in the `wanted` alphabet."""
        if self.phones.alphabet == "ipa":
            return () if transcription.lower() in NO_SPEECH else split_spaced_ipa(transcription)
        labels = _labels(transcription)
        return tuple(labels if wanted.alphabet == "arpabet" else map(from_arpabet, labels))


def _labels(transcription: str) -> list[str]:
    return [label for label in transcription.split() if label not in _SYLLABLE_BREAKS]


def _alphabet(labels: Counter[str]) -> PhoneSet:
    arpabet = load_phones("arpabet")
    ipa = load_phones("ipa")
    in_arpabet = count_known(load_phones("timit"), labels)
    if labels and in_arpabet >= _MOSTLY * labels.total() and in_arpabet >= count_known(ipa, labels):
        return arpabet
    guess = guess_alphabet(labels)
    return guess if guess.alphabet == "ipa" else ipa


def _fault(transcriptions: Sequence[str], phones: PhoneSet) -> str:
    """Return the end of a message that says why a line is not in the alphabet `phones`, or nothing if it is."""
    if phones.alphabet == "arpabet":
        timit = load_phones("timit")
        labels = (label for each in transcriptions for label in _labels(each) if label.lower() not in NO_SPEECH)
        unknown = next((label for label in labels if timit[label].kind == "unknown"), "")
        return unknown and f"in which {unknown[:_SHOWN]!r} is not ARPAbet, as the other pronunciations are."
    symbol = next(filter(None, map(foreign_to_ipa, transcriptions)), "")
    if not symbol:
        return ""
    name = "" if symbol.isascii() else f" ({unicodedata.name(symbol, 'no letter').lower()})"
    advice = _ADVICE.get(symbol, "SAMPA and spellings are not read, and ARPAbet needs spaces between its phones.")
    return f"in which {symbol!r}{name} is not IPA. {_RULE} {advice}"


def _check_not_romanised(path: Path, lines: Sequence[Line]) -> None:
    index = first_romanised([line.cell for line in lines])
    if index is not None:
        raise StopnetError(
            f"{lines[index].quoted(path)}, which seems to be pinyin or another romanisation. {_RULE} "
            "If these are IPA, put them between slashes."
        )


def _line(number: int, text: str) -> Line:
    word, *rest = text.partition(" #")[0].split("\t" if "\t" in text else None, 1) or [""]
    return Line((_VARIANT.sub("", word.strip()),), _PROBABILITIES.sub("", "".join(rest).strip()), f"line {number}")


def _table_lines(path: Path) -> list[Line]:
    header, *body = read_table(path, ["phones"]).lines or [[]]
    rows = [dict(zip(map(str.lower, header), map(from_inert, cells), strict=False)) for cells in body]
    return [Line((row.get("word", ""),), row.get("phones", ""), f"entry {at}") for at, row in enumerate(rows, 1)]


def read_dictionary(path: Path) -> Dictionary:
    """Read a dictionary. One that is a table has the columns `word` and `phones`, as `pronunciations.csv` does."""
    require(path.is_file(), f"{path}: no such dictionary. Give --dictionary again, or --reset dictionary.")
    require(path.stat().st_size <= _MOST_BYTES, f"{path}: a dictionary may have {_MOST_BYTES // 10**6} MB at most.")
    numbered = enumerate(read_text(path).splitlines(), 1)
    texts = [(number, text) for number, text in numbered if text.strip() and not text.startswith(";;;")]
    if any({"word", "phones"} <= set(re.findall(r"\w+", text.lower())) for _, text in texts[:5]):
        return Dictionary.of(path, _table_lines(path), is_table=True, stray_share=_STRAY_LINES)
    dictionary = Dictionary.of(path, (_line(*each) for each in texts), stray_share=_STRAY_LINES)
    require(dictionary.entries, f"{path}: each line of a dictionary must have a word and then its phones.")
    return dictionary
