"""Pronouncing dictionaries: in the formats of Montreal Forced Aligner and CMUdict, or as a table."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from stopnet.alignment.segmenting import split_ipa
from stopnet.labels.transcripts import word_key
from stopnet.phonetics.alphabets import count_known, guess_alphabet
from stopnet.phonetics.ipa import from_arpabet
from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.runtime.errors import require
from stopnet.runtime.files import from_inert, read_table, read_text

Pronunciation = tuple[str, ...]
_MOST_BYTES = 100_000_000
_VARIANT = re.compile(r"\([0-9]+\)$")  # CMUdict's number of an alternative
_PROBABILITIES = re.compile(r"^(?:[0-9.]+(?:e-?[0-9]+)?\s+)+")  # which MFA puts before the phones
_READABLE = 0.8  # the share of its phones that a dictionary's alphabet must know


@dataclass(frozen=True)
class Dictionary:
    """`entries` has each word's transcriptions by its key, as they are written in the alphabet `phones`."""

    entries: dict[str, list[str]]
    phones: PhoneSet
    is_table: bool = False

    @classmethod
    def of(cls, path: Path, pairs: Iterable[tuple[str, str]], is_table: bool = False) -> "Dictionary":
        """From words and their transcriptions, which were read from `path`."""
        entries = defaultdict(list)
        for word, transcription in pairs:
            if transcription.strip():
                entries[word_key(word)].append(transcription)
        transcriptions = [transcription for own in entries.values() for transcription in own]
        return cls(dict(entries), _alphabet(path, transcriptions), is_table)

    def split(self, transcription: str, wanted: PhoneSet) -> Pronunciation:
        """Its phones in the `wanted` alphabet."""
        if self.phones.alphabet == "ipa":
            return _ipa_phones(transcription)
        labels = transcription.split()
        return tuple(labels if wanted.alphabet == "arpabet" else map(from_arpabet, labels))


def _ipa_phones(transcription: str) -> Pronunciation:
    """Spaces part the phones, if there are any. MFA's `spn` stands for a word that it does not know."""
    labels = transcription.strip("/[] ").split()
    if labels == ["spn"]:
        return ()
    return tuple(labels) if len(labels) > 1 else split_ipa(transcription)


def _alphabet(path: Path, transcriptions: list[str]) -> PhoneSet:
    labels = Counter(" ".join(transcriptions).split())
    arpabet = load_phones("arpabet")
    guess = guess_alphabet(labels)
    if labels and guess.name in ("arpabet", "timit") and count_known(arpabet, labels) >= _READABLE * labels.total():
        return arpabet
    phones = Counter[str]()
    for label, count in labels.items():
        phones.update(dict.fromkeys(split_ipa(label) or [label], count))
    ipa = load_phones("ipa")
    examples = ", ".join(map(repr, transcriptions[:3]))
    is_ipa = count_known(ipa, phones) >= _READABLE * phones.total()
    require(is_ipa, f"{path}: its pronunciations must be in IPA or ARPAbet, but they begin {examples}.")
    return guess if guess.alphabet == "ipa" else ipa


def _entry(line: str) -> tuple[str, str]:
    word, *rest = line.partition(" #")[0].split("\t" if "\t" in line else None, 1) or [""]
    return _VARIANT.sub("", word.strip()), _PROBABILITIES.sub("", "".join(rest).strip())


def read_dictionary(path: Path) -> Dictionary:
    """A table has the columns `word` and `phones`, as `pronunciations.csv` does."""
    require(path.is_file(), f"{path}: no such dictionary. Give --dictionary again, or --reset dictionary.")
    require(path.stat().st_size <= _MOST_BYTES, f"{path}: a dictionary may have {_MOST_BYTES // 10**6} MB at most.")
    lines = [line for line in read_text(path).splitlines() if line.strip() and not line.startswith(";;;")]
    if any({"word", "phones"} <= set(re.findall(r"\w+", line.lower())) for line in lines[:5]):
        header, *body = read_table(path, ["phones"]).lines
        rows = [dict(zip(map(str.lower, header), map(from_inert, line), strict=False)) for line in body]
        return Dictionary.of(path, [(row.get("word", ""), row.get("phones", "")) for row in rows], is_table=True)
    dictionary = Dictionary.of(path, map(_entry, lines))
    require(dictionary.entries, f"{path}: each line of a dictionary must have a word and then its phones.")
    return dictionary
