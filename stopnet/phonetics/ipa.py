"""Phones of any language as letters of the IPA, and as the broad classes that the frame network tells apart.

`ipa.csv` has each letter's class and articulatory features. Its values are the paper's, which puts /ʃ/ with the
alveolars and /h/ with the velars. An empty cell is a value that the paper lacks, or on which languages differ.
"""

import re
from pathlib import Path

from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.runtime.files import read_table

SILENCE = "sil"
CLASS_TASK = "phone"  # the extra task of a frame model that knows the classes


def _read_rows(name: str) -> dict[str, dict[str, str]]:
    header, *lines = read_table(Path(__file__).with_name(name), ["phone"]).lines
    return {load_phones("ipa").normal(line[0]): dict(zip(header, line, strict=True)) for line in lines}


LETTERS = _read_rows("ipa.csv")
CLASSES = tuple(dict.fromkeys(name for row in LETTERS.values() for name in row["class"].split()))
_FROM_ARPABET = {phone: row["ipa"] for phone, row in _read_rows("arpabet.csv").items()}
_LETTER = re.compile("|".join(sorted(LETTERS, key=len, reverse=True)))
_STRESS_MARKS = {"1": "ˈ", "2": "ˌ"}
_ASPIRATION = re.compile("[ʰʱ]")


def from_arpabet(label: str) -> str:
    """Convert an ARPAbet label to IPA, with any stress. Any other label stays as it is."""
    phone = _FROM_ARPABET.get(load_phones("arpabet").bare(label))
    return _STRESS_MARKS.get(label[-1:], "") + phone if phone else label


def ipa_letters(label: str, phones: PhoneSet) -> list[str]:
    """Return the letters of `ipa.csv` that spell a label, or none unless `phones` is IPA and the label is speech."""
    is_noise = phones[label].kind in ("silence", "other") and label.isascii()
    if phones.alphabet != "ipa" or is_noise:
        return []
    exact = phones.normal(label)
    return [exact] if exact in LETTERS else _LETTER.findall(phones.bare(label))


def broad_classes(label: str, phones: PhoneSet) -> list[str]:
    """Return the broad classes that a label in IPA or ARPAbet passes through. An unknown label has none.

    Example:
        >>> from stopnet.phonetics.ipa import broad_classes
        >>> from stopnet.phonetics.phones import load_phones
        >>> broad_classes("t̪ʰ", load_phones("ipa")), broad_classes("AY1", load_phones("arpabet"))
        (['t', 'h'], ['a', 'i'])
    """
    if phones[label].kind == "silence":
        return [SILENCE]
    if phones.alphabet == "arpabet" and phones.bare(label) in _FROM_ARPABET:
        return broad_classes(_FROM_ARPABET[phones.bare(label)], load_phones("ipa"))
    classes = [name for letter in ipa_letters(label, phones) for name in LETTERS[letter]["class"].split()]
    if classes and _ASPIRATION.search(phones.normal(label)):
        classes.append("h")
    return list(dict.fromkeys(classes))
