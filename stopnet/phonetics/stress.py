"""Stress in phone labels. It belongs to a syllable, so a table has it apart from the phone."""

import re

from stopnet.phonetics.phones import PhoneSet

_LEVELS = {"ˈ": 1, '"': 1, "ˌ": 2, "%": 2}  # in IPA and in X-SAMPA
_MARKS = re.compile(r"""[ˈˌ]|\\'[12]|^["%]""")  # with Praat's trigraphs


def without_stress(label: str, phones: PhoneSet) -> str:
    """Return a label without its mark of stress, unless that would change its meaning. ARPAbet's digits stay."""
    plain = _MARKS.sub("", label)
    return plain if phones[plain] == phones[label] else label


def stress_after(stop: str, vowel: str, phones: PhoneSet) -> int | None:
    """Read the stress from ARPAbet's digit on the `vowel`, or from a mark before that vowel or the `stop`."""
    if phones.any_case and (digit := re.search("[012]", vowel)):
        return int(digit[0])
    return _LEVELS.get(phones.normal(vowel)[:1]) or _LEVELS.get(phones.normal(stop)[:1])
