"""The series of a stop: what its label says that the larynx does."""

import functools
import re
import unicodedata

SERIES = ("voiceless", "aspirated", "voiced", "breathy", "ejective", "implosive", "tense")
# The marks of each series in the IPA and in X-SAMPA. Aspiration counts only after the stop's own letter.
_EJECTIVE = re.compile(".['’ʼ]|_>")
_IMPLOSIVE = re.compile("[ɓɗʄɠʛᶑƥƭƈƙʠ]|_<")
_TENSE = re.compile("\u0348")
_BREATHY = re.compile("\u0324|.[ʱɦ]|_t|_h\\\\")
_ASPIRATED = re.compile(".ʰ|_h|[^_]h$")


@functools.cache
def series_of(label: str, is_voiced: bool) -> str:
    """Return one of `SERIES` for a stop's label.

    Example:
        >>> from stopnet.phonetics.laryngeal import series_of
        >>> series_of("t̪ʰ", False), series_of("bʰ", True), series_of("kʷʼ", False)
        ('aspirated', 'breathy', 'ejective')
    """
    marks = unicodedata.normalize("NFD", label)
    if _IMPLOSIVE.search(marks):
        return "implosive"
    if _BREATHY.search(marks) or (is_voiced and _ASPIRATED.search(marks)):
        return "breathy"
    if is_voiced:
        return "voiced"
    named = {"ejective": _EJECTIVE, "tense": _TENSE, "aspirated": _ASPIRATED}
    return next((series for series, pattern in named.items() if pattern.search(marks)), "voiceless")
