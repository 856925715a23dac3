"""Reading transcripts, and splitting their text into words."""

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
    """Say whether a character separates words. Punctuation, symbols and controls do, but IPA tone letters do not."""
    category = unicodedata.category(character)
    return (category[0] in "PS" or category == "Cc") and category != "Sk" and character not in _INSIDE_WORDS


def split_words(text: str) -> list[str]:
    """Return the words as they are written, without the punctuation around them.

    Example:
        >>> from stopnet.labels.transcripts import split_words
        >>> split_words("“It’s a well-known fact,” she said—twice.")
        ['It’s', 'a', 'well-known', 'fact', 'she', 'said', 'twice']
    """
    text = unicodedata.normalize("NFC", text)
    spaces = {ord(character): " " for character in set(text) if _parts_words(character)}
    words = [word.strip(_INSIDE_WORDS) for word in text.translate(spaces).split()]
    return [word for word in words if any(map(str.isalnum, word))]


def word_key(word: str) -> str:
    """Return a key that a word's spellings share, whatever their case, normal form and invisible characters."""
    folded = unicodedata.normalize("NFC", word.translate(_PLAIN_MARKS).strip(_INSIDE_WORDS).casefold())
    if folded.isascii():
        return folded
    return "".join(character for character in folded if unicodedata.category(character) != "Cf")


def read_transcript(path: Path) -> str:
    """Return a transcript's text, without the times that TIMIT and Audacity write at the start of every line."""
    too_long = f"{path}: a transcript may have {MOST_WORDS:,} words at most. Split it, and its recording too."
    require(path.stat().st_size <= _MOST_BYTES, too_long)
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    text = "\n".join(lines)
    require(len(text.split()) <= MOST_WORDS, too_long)
    without_times, timed_lines = _TIMES.subn("", text)
    return without_times if timed_lines == len(lines) else text
