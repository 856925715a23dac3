"""What was said, as text: its words, and the files that hold it."""

import re
import unicodedata
from pathlib import Path

from stopnet.runtime.errors import require
from stopnet.runtime.files import read_text

MOST_WORDS = 200_000  # in one transcript, which is about twenty hours of speech
_MOST_BYTES = 50 * MOST_WORDS
_INSIDE_WORDS = "'’-‐‑:.‿"
_PLAIN_MARKS = str.maketrans("’‐‑", "'--")
_TIMES = re.compile(r"^[ \t]*[0-9.]+[ \t]+[0-9.]+[ \t]", re.MULTILINE)


def _parts_words(character: str) -> bool:
    """Punctuation, symbols and control characters do, but not the IPA's tone letters."""
    category = unicodedata.category(character)
    return (category[0] in "PS" or category == "Cc") and category != "Sk" and character not in _INSIDE_WORDS


def split_words(text: str) -> list[str]:
    """The words as they are written, without the punctuation around them.

    Example:
        >>> split_words("“It’s a well-known fact,” she said—twice.")
        ['It’s', 'a', 'well-known', 'fact', 'she', 'said', 'twice']
    """
    text = unicodedata.normalize("NFC", text)
    spaces = {ord(character): " " for character in set(text) if _parts_words(character)}
    words = [word.strip(_INSIDE_WORDS) for word in text.translate(spaces).split()]
    return [word for word in words if any(map(str.isalnum, word))]


def word_key(word: str) -> str:
    """What all spellings of a word share, whatever their case, their normal form and their invisible characters."""
    folded = unicodedata.normalize("NFC", word.translate(_PLAIN_MARKS).strip(_INSIDE_WORDS).casefold())
    if folded.isascii():
        return folded
    return "".join(character for character in folded if unicodedata.category(character) != "Cf")


def read_transcript(path: Path) -> str:
    """Times at the start of every line, as TIMIT and Audacity write them, are left out."""
    too_long = f"{path}: a transcript may have {MOST_WORDS:,} words at most. Split it, and its recording too."
    require(path.stat().st_size <= _MOST_BYTES, too_long)
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    text = "\n".join(lines)
    require(len(text.split()) <= MOST_WORDS, too_long)
    without_times, timed_lines = _TIMES.subn("", text)
    return without_times if timed_lines == len(lines) else text
