"""Reading phonetic transcriptions as people type them, and telling IPA from what only looks like it."""

import functools
import re
import unicodedata
from collections.abc import Sequence

from stopnet.phonetics.notation import from_trigraphs
from stopnet.phonetics.phones import load_phones

NO_SPEECH = ("spn", "sil", "sp", "nsn")  # what an aligner's dictionary gives for noises and unknown words
_BOUNDARIES = " .-‐‑–=+#‿⁀‖·↗↘↑↓"
_TYPED_MARKS = "'’‘:0123456789"
_PLAIN = re.compile(r"[\w ]*")
_TILDE = re.compile(r"\s[~∼]\s")
_PAUSE = re.compile(r"[,;|/\[\]\n]")
_OPTIONAL = re.compile(r"\(([^()\s][\u02b0-\u036f]*)\)")
_VOWELS = "".join(label for label, phone in load_phones("ipa").phones.items() if phone.kind == "vowel")
_TYPED_STRESS = re.compile(rf"(^|[\s.,/\[]|[{_VOWELS}][\u0300-\u036fː:]*)['’‘](?=[^\W\d])")
_DIGIT_BEFORE_SYLLABLE = re.compile(rf"[^{_VOWELS}mnŋlrɹ\u0329\u030d]*?([0-9])")
_ROMAN_LETTERS = re.compile(r"[ -~\u0300\u0301\u0304\u0308\u030c]*")
_DIGRAPH = re.compile(r"[csz]h|ng(?![a-z])")
_ROMAN_TONE = re.compile(r"[a-z] ?[1-6]|[\u0304\u030c] ?[aeiou]* ?[nr]?$")
_TONE_CONTOUR = re.compile(r"[1-5]{2}")  # which phoneticians write, and no romanisation does
_OTHER_IN_PINYIN = re.compile(r"[bcdgjqxz]")


def _with_stress_marks(text: str) -> str:
    """Replace the apostrophes and commas that stand for stress. An apostrophe after a consonant marks an ejective."""
    text = _TYPED_STRESS.sub(r"\1ˈ", text)
    is_one_stressed_word = text.count("ˈ") == 1
    return re.sub(r",(?=[^\W\dˈ])", "ˌ", text) if is_one_stressed_word else text


def _between_pauses(text: str, words: int) -> list[str]:
    """Split at commas, slashes and the like where they part variants. If that is unclear, leave them in."""
    pieces = [piece.strip() for piece in _PAUSE.split(text) if piece.strip()]
    lengths = [len(piece.split()) for piece in pieces]
    if len(pieces) < 2 or (words > 1 and set(lengths) == {words}):
        return pieces
    if words == 1:
        has_fragment = 2 * min(map(len, pieces)) < max(map(len, pieces))  # as in bæt/d
        return [text] if has_fragment and " " not in text else pieces
    may_be_variants = "," in text and set(lengths) == {1}
    return [" ".join(pieces)] if sum(lengths) == words and not may_be_variants else [text]


def variants(cell: str, words: int = 1) -> list[str]:
    """Return each transcription in a cell, without slashes or brackets. The cell transcribes this many `words`.

    Example:
        >>> from stopnet.alignment.transcriptions import variants
        >>> variants("/'bʌt(ə)n/ ~ [bʌʔn]")
        ['ˈbʌtən', 'ˈbʌtn', 'bʌʔn']
    """
    text = unicodedata.normalize("NFD", from_trigraphs(cell.strip()))
    if _PLAIN.fullmatch(text) and " or " not in text:
        return [text] if text else []
    text = "".join(character for character in text if unicodedata.category(character) != "Cf")
    if not text.isascii():  # In SAMPA, a tilde that touches a letter makes it nasal.
        text = re.sub("[~∼]", " ~ ", text)
    if words == 1:
        text = text.replace(" or ", " ~ ")
    wholes = [whole for part in _TILDE.split(text) for whole in _between_pauses(_with_stress_marks(part), words)]
    forms = (_OPTIONAL.sub(kept, whole) for whole in wholes for kept in (r"\1", ""))
    return list(dict.fromkeys(" ".join(form.split()) for form in forms))


@functools.cache
def _is_ipa(character: str) -> bool:
    if character in _BOUNDARIES or character in _TYPED_MARKS:
        return True
    if character.isascii():
        return character.islower()
    category = unicodedata.category(character)
    is_mark = category in ("Lm", "Sk", "No") or unicodedata.name(character, "").startswith("COMBINING")
    is_latin = category == "Ll" and unicodedata.name(character, "").startswith("LATIN")
    return is_mark or is_latin or character in load_phones("ipa").phones


def foreign_to_ipa(transcription: str) -> str:
    """Return the first symbol of one of the `variants` that is not IPA, if any is. A digit may only be a tone."""
    if transcription.lower() in NO_SPEECH:
        return ""
    early_digit = _DIGIT_BEFORE_SYLLABLE.match(transcription)
    foreign = (character for character in transcription if not _is_ipa(character))
    return next(foreign, early_digit[1] if early_digit else "")


def first_romanised(cells: Sequence[str]) -> int | None:
    """Return the index of a cell which shows that the `cells` are pinyin or another romanisation, if they are.

    Such cells have none of the IPA's own letters, and no slashes or brackets. They have digraphs such as `sh`, or they
    have pinyin's tones together with letters that mean other sounds there.
    """
    texts = [unicodedata.normalize("NFD", cell) for cell in cells]
    if any(text.startswith(("/", "[")) or not _ROMAN_LETTERS.fullmatch(text) for text in texts):
        return None
    if any(_TONE_CONTOUR.search(text) for text in texts):
        return next((index for index, text in enumerate(texts) if _DIGRAPH.search(text)), None)
    signs = (_DIGRAPH.search(text) or (_ROMAN_TONE.search(text) and _OTHER_IN_PINYIN.search(text)) for text in texts)
    return next((index for index, sign in enumerate(signs) if sign), None)
