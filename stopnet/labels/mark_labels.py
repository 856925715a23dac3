"""What the label of a user's mark says: its sign, its stop, and a note."""

import re

from stopnet.audio.units import MS
from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.phonetics.utterance import Interval, Mark

LONGEST_VOT = 300 * MS
DOUBT_SIGN = "?"  # ends the label of a doubtful stop
USERS_DOUBT = "your question mark"
UNACCEPTED = "moved, but not accepted"
_LETTER = r"[^\W\d_]"
_SEPARATORS = " ,;:_"
_SIGN_WORD = re.compile(
    rf"(?:vot[ ,;:_]+)?(?:(?P<minus>[-−](?:ve)?|neg(?:ative)?)|\+(?:ve)?|pos(?:itive)?)(?:vot)?(?!{_LETTER})",
    re.IGNORECASE,
)
_PREVOICING = re.compile(rf"pre-?voic(?:ed|ing)?(?!{_LETTER})", re.IGNORECASE)
_NAME_OF_MARK = re.compile(r"^[a-z]?(?:vot|v)$|^[a-z]?vot\b", re.IGNORECASE)
EXCLUDE = re.compile(rf"excluded?(?!{_LETTER})[{_SEPARATORS}]*", re.IGNORECASE)


def is_excluded(label: str) -> bool:
    return bool(EXCLUDE.match(label))


def words_of(label: str) -> list[str]:
    """Return the words of a label in lower case, without numbers or punctuation."""
    return re.findall(f"{_LETTER}+", label.casefold())


def sign_of(label: str) -> int | None:
    """Return -1 or 1 if the first word of a mark's label says that its VOT is negative or positive, or else None."""
    if word := _SIGN_WORD.match(label):
        return -1 if word["minus"] else 1
    return -1 if _PREVOICING.match(label) else None


def after_sign(label: str) -> str:
    word = _SIGN_WORD.match(label)
    return label[word.end() if word else 0 :].strip(_SEPARATORS)


def note_of(label: str) -> str:
    """Return what a mark's label says besides its sign and its name, such as `creaky` in `pos vot, creaky`."""
    return " ".join(_NAME_OF_MARK.sub("", after_sign(label)).strip(_SEPARATORS).split())


def alphabet_of(phone: str, phones: PhoneSet | None) -> PhoneSet | None:
    """Return the phone set in which `phone` is a stop, or None. Only the user's `phones` is tried, if it is given."""
    candidates = [phones] if phones else map(load_phones, ("ipa", "arpabet", "xsampa"))
    return next((each for each in candidates if each[phone].kind == "stop"), None)


def phone_of(note: str, phones: PhoneSet | None) -> str:
    """Return the first word of a note if it is a stop: `kʰ` in `kʰ 71`, `t_h` in `t_h`, and `p` in `p_rel`."""
    word = re.split(r"[\s,;?]", note)[0]
    names = (word, re.split(r"[-_./]", word)[0])
    return next((name for name in names if name and alphabet_of(name, phones)), "")


def mark_from_interval(interval: Interval) -> Mark:
    sign = sign_of(interval.label)
    note = note_of(interval.label)
    if sign == -1:
        return Mark(burst=interval.end, voicing_onset=interval.start, note=note)
    return Mark(burst=interval.start, voicing_onset=interval.end, note=note, signed=sign is not None)
