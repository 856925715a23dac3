"""`--target`: the stops that a study is about."""

from collections.abc import Mapping, Sequence
from typing import Any

from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.runtime.errors import require

POSITIONS = ("initial", "medial", "final")
_TERMS = (*POSITIONS, "prevocalic", "listed")
_LONGEST_PHONE = 3  # characters, outside the IPA


def check_target(terms: Sequence[str]) -> None:
    for term in terms:
        may_be_a_stop = len(term) <= _LONGEST_PHONE or load_phones("ipa")[term].kind == "stop"
        require(
            term in _TERMS or may_be_a_stop, f"--target: {term!r} is neither a stop nor one of {', '.join(_TERMS)}."
        )


def is_among(label: str, names: Sequence[str], phones: PhoneSet) -> bool:
    """Say whether a phone's label is one of those that a user names, with or without its marks of detail."""
    return not {phones.normal(label), phones.bare(label)}.isdisjoint(map(phones.normal, names))


def is_target(row: Mapping[str, Any], terms: Sequence[str], phones: PhoneSet) -> bool:
    """Say whether a row meets each kind of term (position, stop, prevocalic) and is in the word list, if any."""
    positions = [term for term in terms if term in POSITIONS]
    stops = [term for term in terms if term not in _TERMS]
    conditions = [
        not positions or row["word_position"] in positions,
        not stops or is_among(row["phone"], stops, phones),
        "prevocalic" not in terms or phones[row["following_phone"]].kind == "vowel",
        row.get("item", True),
    ]
    return not terms or all(conditions)
