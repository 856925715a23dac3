"""Splitting IPA into its phones."""

import re
import unicodedata

from stopnet.phonetics.ipa import LETTERS
from stopnet.phonetics.phones import load_phones

_STRESS = "ˈˌ"
_TIES = "\u035c\u0361"
_MARKS = r"\u02b0-\u02c7\u02c9-\u02cb\u02cd-\u036f\u1d2c-\u1d6a\u1d9b-\u1dff\u2070-\u209f'’:0-9¹²³"
_BEFORE = "ⁿᵐᵑᶮᶯˀ"  # the marks that belong to the next letter
_MARK = rf"(?:(?![{_BEFORE}]\w)[{_MARKS}])"
_LETTER = rf"(?![{_MARKS}{_STRESS}])[^\W\d_]"
_TONE = re.compile("[0-9⁰¹²³⁴-⁹˥-˩]")
_SEGMENT = re.compile(rf"([{_STRESS}]?)([{_BEFORE}]?{_LETTER}(?:{_MARK}*[{_TIES}]{_LETTER})?{_MARK}*)")


def _are_one_phone(first: str, second: str) -> bool:
    """An affricate, a diphthong, or a long sound that is written twice."""
    ipa = load_phones("ipa")
    is_doubled = second.startswith(first)
    is_diphthong = ipa[first].kind == "vowel" and second.endswith("\u032f")
    return is_doubled or is_diphthong or (first + ipa.bare(second) in LETTERS)


def _without_stray_tone(phone: str) -> str:
    """A tone is written after its syllable. It is no part of a stop there, which would else be one phone per tone."""
    return _TONE.sub("", phone) if load_phones("ipa")[phone].kind == "stop" else phone


def split_ipa(text: str) -> tuple[str, ...]:
    """Spaces and full stops part phones for certain. A mark of stress goes on its vowel.

    Example:
        >>> split_ipa("ˈt̪ʰat.satʃʰaɪppa")
        ('t̪ʰ', 'ˈa', 't', 's', 'a', 'tʃʰ', 'aɪ', 'pp', 'a')
    """
    phones: list[str] = []
    stresses: dict[int, str] = {}
    waiting_stress = ""
    end = -1
    for match in _SEGMENT.finditer(unicodedata.normalize("NFD", text)):
        stress, segment = match.groups()
        if match.start() == end and not stress and _are_one_phone(phones[-1], segment):
            phones[-1] += segment
        else:
            phones.append(segment)
        end = match.end()
        waiting_stress = stress or waiting_stress
        if waiting_stress and load_phones("ipa")[segment].kind == "vowel":
            stresses[len(phones) - 1] = waiting_stress
            waiting_stress = ""
    stressed = (stresses.get(index, "") + _without_stray_tone(phone) for index, phone in enumerate(phones))
    return tuple(unicodedata.normalize("NFC", phone) for phone in stressed)


def split_spaced_ipa(text: str) -> tuple[str, ...]:
    """Split IPA that may have spaces between its phones or its syllables. What is one phone between spaces stays one.

    Example:
        >>> split_spaced_ipa("ˈ tʰ aj . pak˥")
        ('ˈtʰ', 'aj', 'p', 'a', 'k')
    """
    labels = re.sub(rf"([{_STRESS}])\s+", r"\1", text).split()
    if len(labels) < 2:
        return split_ipa(text)
    phones: list[str] = []
    for label in labels:
        is_one_phone = load_phones("ipa")[label].kind != "unknown"
        phones += [_without_stray_tone(label)] if is_one_phone else split_ipa(label)
    return tuple(unicodedata.normalize("NFC", phone) for phone in phones)
