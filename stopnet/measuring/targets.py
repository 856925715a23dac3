"""`--target`: the stops, or other phones, that a study is about."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from stopnet.labels.mark_labels import alphabet_of
from stopnet.phonetics.alphabets import LabelCounts
from stopnet.phonetics.notation import UNKNOWN, target_and_heard
from stopnet.phonetics.phones import ALPHABETS, PhoneSet, load_phones
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say

POSITIONS = ("initial", "medial", "final")
_TERMS = (*POSITIONS, "prevocalic", "listed")
_STOP_KINDS = ("stop", "closure")
_NO_TARGETS = ("silence", "release", "unknown")  # the kinds of label that a target cannot name
_LONGEST_PHONE = 3  # characters, outside the known alphabets
_PALATAL_OF_VELAR = {"k": "c", "g": "ɟ"}


def check_target(terms: Sequence[str]) -> None:
    """Refuse a term that cannot be any phone's label, before a recording is read. `Inventory` checks the rest."""
    for term in terms:
        may_be_a_phone = len(term) <= _LONGEST_PHONE or any(load_phones(name)[term] != UNKNOWN for name in ALPHABETS)
        require(
            term in _TERMS or may_be_a_phone,
            f"--target: {term!r} is neither a stop or other phone nor one of {', '.join(_TERMS)}.",
        )


def _one_g(label: str) -> str:
    return label.replace("ɡ", "g")


def is_among(label: str, names: Sequence[str], phones: PhoneSet) -> bool:
    """Say whether a user names a phone by its label or by its phoneme, with or without its marks of detail.

    Example:
        >>> from stopnet.phonetics.phones import load_phones
        >>> is_among("cʰ", ["k"], load_phones("mfa_english")), is_among("cʰ", ["k"], load_phones("ipa"))
        (True, False)
    """
    intended, _ = target_and_heard(label) or (label, label)
    spellings = [label, intended, phones.as_phoneme(intended)]
    forms = {_one_g(form) for each in spellings for form in (phones.normal(each), phones.bare(each))}
    return any(_one_g(phones.normal(name)) in forms for name in names)


def names_other_phones(terms: Sequence[str], phones: PhoneSet) -> bool:
    """Say whether any term is a phone that is not a stop, whose rows only `segments.csv` can have."""
    return any(term not in _TERMS and phones[term].kind not in (*_STOP_KINDS, *_NO_TARGETS) for term in terms)


def is_target(row: Mapping[str, Any], terms: Sequence[str], phones: PhoneSet) -> bool:
    """Say whether a row meets each kind of term (position, phone, prevocalic) and is in the word list, if any."""
    positions = [term for term in terms if term in POSITIONS]
    names = [term for term in terms if term not in _TERMS]
    conditions = [
        not positions or row["word_position"] in positions,
        not names or is_among(row["phone"], names, phones),
        "prevocalic" not in terms or phones[row["following_phone"]].kind == "vowel",
        row.get("item", True),
    ]
    return not terms or all(conditions)


@dataclass
class Inventory:
    """What the labels and the words of a whole study offer to the terms of a target.

    Args:
        labels: The phone set of each phone, by the phone's label and the set's name.
        has_marks: Whether a user's marks are read, whose labels may name further stops.
    """

    labels: dict[tuple[str, str], PhoneSet] = field(default_factory=dict)
    has_phones: bool = False
    has_words: bool = False
    has_marks: bool = False

    def add(self, counts: LabelCounts, phones: PhoneSet, has_words: bool, has_marks: bool) -> None:
        """Take in one recording, whose phones have these `counts`."""
        self.labels |= {(label, phones.name): phones for label in counts if phones[label].kind not in _NO_TARGETS}
        self.has_phones |= bool(counts)
        self.has_words |= has_words
        self.has_marks |= has_marks

    def _labels_among(self, names: Sequence[str]) -> set[str]:
        return {label for (label, _), phones in self.labels.items() if is_among(label, names, phones)}

    def _kind_if_only_absent(self, term: str, terms: Sequence[str]) -> str:
        """Return the kind of a phone of the study's alphabet that is absent while other terms name some, or nothing."""
        if self._labels_among([term]) or not self._labels_among(terms):
            return ""
        for phones in self.labels.values():
            kind = phones[term].kind
            if kind not in _NO_TARGETS and (phones.bare(term) in phones.phones or kind == "affricate"):
                return kind
        return ""

    def _listing(self) -> str:
        """Return the sentences that list the study's phones, without the last full stop."""
        stops = {label for (label, _), phones in self.labels.items() if phones[label].kind in _STOP_KINDS}
        others = {label for label, _ in self.labels} - stops
        of_stops = f"The stops are {' '.join(sorted(stops))}"
        of_stops = of_stops if stops else "No stop has a label from a phone tier or aligned words"
        return f"{of_stops}. The other phones are {' '.join(sorted(others))}" if others else of_stops

    def _obstacle(self, term: str, has_list: bool) -> str:
        """Return why a term can match no phone, or nothing if it can match one."""
        if term == "listed":
            return "" if has_list else "needs a word list, which --words gives"
        if term in POSITIONS:
            return "" if self.has_words else "needs words, but no recording has a word tier or aligned words"
        if term == "prevocalic":
            return "" if self.has_phones else "needs phones, but no recording has a phone tier or aligned words"
        if self._labels_among([term]) or (self.has_marks and alphabet_of(term, None)):
            return ""
        return f"is neither a stop or other phone of these recordings nor one of {', '.join(_TERMS)}. {self._listing()}"

    def check(self, terms: Sequence[str], has_list: bool) -> None:
        """Refuse a term that matches nothing, since it is probably mistyped."""
        for term in terms:
            obstacle = self._obstacle(term, has_list)
            if kind := self._kind_if_only_absent(term, terms):
                noun = "stop" if kind in _STOP_KINDS else "phone"
                say(f"--target: {term!r} is a {noun}, but none of these recordings has it.")
            else:
                require(not obstacle, f"--target: {term!r} {obstacle}. Give another --target, or --reset target.")

    def palatal_notice(self, terms: Sequence[str]) -> str:
        """Return a notice if the terms name velars but leave out palatals, which some dictionaries write for them."""
        palatals = [palatal for velar, palatal in _PALATAL_OF_VELAR.items() if velar in map(_one_g, terms)]
        left_out = " ".join(sorted(self._labels_among(palatals) - self._labels_among(terms)))
        advice = "If your labels use them for velars before front vowels, name them too."
        return f"--target leaves out {left_out}, which count as palatal stops. {advice}" if left_out else ""
