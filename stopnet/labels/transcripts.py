"""Reading transcripts, and splitting their text into words."""

import re
import unicodedata
from pathlib import Path
from typing import NamedTuple

from stopnet.runtime.errors import require
from stopnet.runtime.files import read_text

MOST_WORDS = 200_000  # in one transcript, which is about twenty hours of speech
MOST_BYTES = 50 * MOST_WORDS
APOSTROPHES = "'’‘"
HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"  # ranges, for a regular expression
CHAT_REMEDY = "In ELAN, import it with File > Import, and save it as .eaf under the recording's name."
_JOINERS = "-‐‑:.‿"
_INSIDE_WORDS = APOSTROPHES + _JOINERS
_PLAIN_MARKS = str.maketrans("’‘‐‑", "''--")
_TIMES = re.compile(r"^[ \t]*[0-9.]+[ \t]+[0-9.]+[ \t]", re.MULTILINE)
_CHAT_HEADER = re.compile(r"^@(?:Begin|Participants:)", re.MULTILINE)
_CUE_TIMES = re.compile(r"^[0-9:]+[.,][0-9]+ *--> *[0-9]", re.MULTILINE)


class WrittenWord(NamedTuple):
    """A `word`, and the same `with_marks` at its edges that seem to be punctuation but may be part of its spelling."""

    word: str
    with_marks: str


def _parts_words(character: str) -> bool:
    """Say whether a character separates words. Punctuation, symbols and controls do, but IPA tone letters do not."""
    category = unicodedata.category(character)
    return (category[0] in "PS" or category == "Cc") and category != "Sk" and character not in _INSIDE_WORDS


def _with_spaces(text: str) -> str:
    """Return the text with a space for each character that separates words."""
    return text.translate({ord(character): " " for character in set(text) if _parts_words(character)})


def written_words(text: str) -> list[WrittenWord]:
    """Return a text's words. An apostrophe at a word's edge is part of it, unless it is one of two quotation marks."""
    tokens = _with_spaces(unicodedata.normalize("NFC", text)).split()
    words = [token.strip(_JOINERS) for token in tokens]
    opening = None
    for index, word in enumerate(words):
        if word.startswith(tuple(APOSTROPHES)) and word.strip(_INSIDE_WORDS):
            opening = index
        if opening is not None and word.endswith(tuple(APOSTROPHES)):
            words[opening] = words[opening][1:].lstrip(_JOINERS)
            words[index] = words[index][:-1].rstrip(_JOINERS)
            opening = None
    pairs = zip(words, tokens, strict=True)
    return [WrittenWord(word, token.strip(".")) for word, token in pairs if any(map(str.isalnum, word))]


def split_words(text: str) -> list[str]:
    """Return the words as they are written, without the punctuation around them.

    Example:
        >>> from stopnet.labels.transcripts import split_words
        >>> split_words("“It’s a 'well-known' fact,” she said—twice.")
        ['It’s', 'a', 'well-known', 'fact', 'she', 'said', 'twice']
    """
    return [written.word for written in written_words(text)]


def spelling(word: str) -> str:
    """Return a word in one normal form, with plain apostrophes and hyphens, and without invisible characters."""
    if word.isascii():
        return word
    visible = "".join(character for character in word if unicodedata.category(character) != "Cf")
    return unicodedata.normalize("NFC", visible.translate(_PLAIN_MARKS))


def word_key(word: str) -> str:
    """Return a key that a word's spellings share, whatever their case, normal form and invisible characters."""
    return unicodedata.normalize("NFC", spelling(word).strip(_JOINERS).replace("İ", "i").casefold())


def _too_long(path: Path) -> str:
    return f"{path}: a transcript may have {MOST_WORDS:,} words at most. Split it, and its recording too."


def check_size(path: Path, most_bytes: int = MOST_BYTES) -> None:
    """Refuse a transcript that is too large to be within the limit of words, before it is read."""
    require(path.stat().st_size <= most_bytes, _too_long(path))


def check_length(path: Path, text: str) -> None:
    """Refuse a text of too many words, whatever parts them. Each Chinese character counts as a word."""
    spaced = _with_spaces(re.sub(f"[{HAN}]", "x ", text, count=MOST_WORDS + 1))
    require(len(spaced.split(maxsplit=MOST_WORDS)) <= MOST_WORDS, _too_long(path))


def read_transcript(path: Path) -> str:
    """Return a transcript's text, without the times that TIMIT and Audacity write at the start of every line."""
    check_size(path)
    lines = [line for line in read_text(path).splitlines() if line.strip()]
    require(len(lines) <= MOST_WORDS, _too_long(path))
    text = "\n".join(lines)
    without_times, timed_lines = _TIMES.subn("", text)
    text = without_times if timed_lines == len(lines) else text
    check_length(path, text)
    require(not _CHAT_HEADER.search(text), f"{path}: is in CHAT's format, which is not read. {CHAT_REMEDY}")
    require(not _CUE_TIMES.search(text), f"{path}: holds subtitles. Give its name the ending .srt or .vtt.")
    return text
