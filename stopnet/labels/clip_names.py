"""Finding the item of a list that a clip's file name holds."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath

from stopnet.labels.transcripts import split_words, word_key

Pieces = tuple[str, ...]
Rank = tuple[int, bool, int]  # the words that match, whether their digits do too, and the kind of name
_FILE_COLUMN = re.compile(r"(?:(?:audio|sound|wav|clip|recording|file)[-_. ]?)+(?:name|path)?s?|path", re.IGNORECASE)
_AUDIO_SUFFIX = re.compile(r"\.(?:wav|flac|mp3|m4a|ogg|opus|aiff?|wma|webm|mp4|sph)$", re.IGNORECASE)
_VARIANTS = re.compile(r"[,;/|~]")
_DIGITS = "0123456789"
_PHONES, _SPELLING, _FILE = range(3)  # Of two matches that are equally good, the later kind wins.


def _pieces(text: str) -> Pieces:
    """Split a text at punctuation and after digits: `Ann_ni3hao3-02` gives `ann`, `ni3`, `hao3` and `2`."""
    words = split_words(re.sub("[-.]", " ", re.sub("[ˈˌ]", "", text)))
    pieces = [piece for word in words for piece in re.findall("[^0-9]+[0-9]*|[0-9]+", word_key(word))]
    return tuple(piece.lstrip("0") or "0" for piece in pieces)


def _without_digits(pieces: Pieces) -> Pieces:
    return tuple(filter(None, (piece.rstrip(_DIGITS) for piece in pieces)))


def _file_names(cells: Mapping[str, str]) -> Iterator[Pieces]:
    """Yield the name in each cell that is in a column of files, or that ends as the name of an audio file does."""
    for column, cell in cells.items():
        if _FILE_COLUMN.fullmatch(column) or _AUDIO_SUFFIX.search(cell):
            yield _pieces(_AUDIO_SUFFIX.sub("", PurePosixPath(cell.replace("\\", "/")).name))


class ClipNames:
    """The names that a clip of each item may have: its spelling, its phones, and any file that the list gives it."""

    def __init__(self) -> None:
        self._numbers: dict[tuple[int, Pieces], list[int]] = defaultdict(list)
        self._by_letters: dict[Pieces, list[int]] = defaultdict(list)

    def add(self, number: int, spelling: str, phones: str, cells: Mapping[str, str]) -> None:
        variants = _VARIANTS.split(phones)
        names = {(_PHONES, _pieces(text)) for variant in variants for text in (variant, "".join(variant.split()))}
        names |= {(_FILE, name) for name in _file_names(cells)}
        for name in {(_SPELLING, _pieces(spelling)), *names}:
            self._numbers[name].append(number)
        self._by_letters[_without_digits(_pieces(spelling))].append(number)

    def _matches(self, part: Pieces) -> Iterator[tuple[Rank, list[int]]]:
        """Yield the items that a part of a name stands for, each time with a rank that is higher for a surer match."""
        letters = _without_digits(part)
        without_count = (*part[:-1], part[-1].rstrip(_DIGITS))  # `pat2` may be the second `pat`
        for kind in (_PHONES, _SPELLING, _FILE):
            yield (len(letters), True, kind), self._numbers.get((kind, part), [])
            yield (len(letters), False, kind), self._numbers.get((kind, without_count), [])
        if part == letters:  # `to` may be `to1` or `to2`
            yield (len(letters), False, -1), self._by_letters.get(part, [])

    def numbers_in(self, name: str) -> list[int]:
        """Return the numbers of the items that a name holds. The most words win, and then those with their digits."""
        pieces = _pieces(name)
        if pieces and (numbers := self._numbers.get((_FILE, pieces))):
            return numbers
        by_rank: dict[Rank, list[int]] = defaultdict(list)
        parts = (pieces[start:end] for start in range(len(pieces)) for end in range(start + 1, len(pieces) + 1))
        for part in filter(_without_digits, parts):  # A number alone may count anything.
            for rank, numbers in self._matches(part):
                if numbers:
                    by_rank[rank] += numbers
        return list(dict.fromkeys(by_rank[max(by_rank)])) if by_rank else []
