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


def is_target(row: Mapping[str, Any], terms: Sequence[str], phones: PhoneSet) -> bool:
    """Say whether a row meets each kind of term (position, stop, prevocalic) and is in the word list, if any."""
    positions = [term for term in terms if term in POSITIONS]
    stops = [phones.normal(term) for term in terms if term not in _TERMS]
    conditions = [
        not positions or row["word_position"] in positions,
        not stops or phones.normal(row["phone"]) in stops or phones.bare(row["phone"]) in stops,
        "prevocalic" not in terms or phones[row["following_phone"]].kind == "vowel",
        row.get("item", True),
    ]
    return not terms or all(conditions)
