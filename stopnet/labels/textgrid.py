"""Praat's TextGrid files. Times here are in seconds, as the file has them."""

import io
import math
import re
import struct
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import read_text, write_text

Entry = tuple[float, float, str]
_BINARY = b"ooBinaryFile"
_CHRONOLOGICAL = "Praat chronological TextGrid text file"
_IS_UTF16 = 0xFFFF  # in place of a binary text's length
_LONG_ENTRIES = re.compile(r"\s*(intervals|points): size = \d+\s+\1 \[1\]")
_TIER_CLASS = re.compile(r'Tier"(?:(?<=[^"]"IntervalTier")|(?<=[^"]"TextTier"))(?!")')
# Praat reads its text layouts as one stream of quoted strings and free-standing numbers, and skips everything else.
_TOKEN = re.compile(
    r'"((?:[^"]+|"")*+)"|![^\r\n]*|\[[^\]\r\n]*\]|(?<![^\s=])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![^\s!])'
)


@dataclass(frozen=True)
class Tier:
    """A tier of a TextGrid, whose entries are `(start, end, text)`. In a point tier, start and end are equal.

    A tier that was skipped in reading may have its entries as `unread` text instead, which is written back as it is.
    """

    name: str
    start: float
    end: float
    entries: tuple[Entry, ...]
    points: bool = False
    unread: str = field(default="", compare=False, repr=False)


@dataclass(frozen=True)
class TextGrid:
    """A whole file: its span of time, and its tiers in order."""

    start: float
    end: float
    tiers: tuple[Tier, ...]


class _Text:
    """A reader that gives the values of a TextGrid in one of the text layouts, in order."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.source = read_text(path)
        if "\r" in self.source:
            self.source = self.source.replace("\r\n", "\n").replace("\r", "\n")
        self.tokens = (match for match in _TOKEN.finditer(self.source) if match.lastindex)
        self.next = next(self.tokens, None)
        self.last_taken = 0  # where the last value that was taken starts

    def _take(self, group: int, kind: str) -> str:
        match = self.next
        if match is None:
            raise StopnetError(f"{self.path}: a broken TextGrid: it ends where {kind} is expected.")
        if match.lastindex != group or (group == 2 and not math.isfinite(float(match[2]))):
            line = self.source.count("\n", 0, match.start()) + 1
            raise StopnetError(f"{self.path}, line {line}: a broken TextGrid: expected {kind}, found {match[0][:40]}.")
        self.last_taken = match.start()
        self.next = next(self.tokens, None)
        return match[group]

    def text(self) -> str:
        return self._take(1, "text in quotes").replace('""', '"')

    def number(self) -> float:
        return float(self._take(2, "a number"))

    def count(self) -> int:
        return int(self.number())

    def class_name(self) -> str:
        return self.text()

    def has_tiers(self) -> bool:
        return self.next is not None or not self.source.rstrip().endswith("<absent>")

    def is_at_end(self) -> bool:
        return self.next is None

    def skip_entries(self, tier: Tier, count: int) -> Tier:
        """Go on from the next tier's class, without reading what lies between."""
        found = _TIER_CLASS.search(self.source, self.next.start()) if self.next else None
        start = self.source.rindex('"', 0, found.start()) if found else len(self.source)
        self.tokens = (match for match in _TOKEN.finditer(self.source, start) if match.lastindex)
        self.next = next(self.tokens, None)
        skipped = self.source[self.source.rfind("\n", 0, self.last_taken) + 1 : self.source.rindex('"', 0, start) + 1]
        return replace(tier, unread=skipped) if _LONG_ENTRIES.match(skipped) else tier


class _Binary:
    """A reader that gives the values of a binary TextGrid in order. Numbers are big-endian; text follows its length."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.file = io.BytesIO(path.read_bytes().removeprefix(_BINARY))

    def _take(self, size: int) -> bytes:
        content = self.file.read(size)
        require(len(content) == size, f"{self.path}: a broken TextGrid: it ends too soon.")
        return content

    def text(self) -> str:
        length = int.from_bytes(self._take(2))
        if length != _IS_UTF16:
            return self._take(length).decode("latin-1")
        units = []
        for _ in range(int.from_bytes(self._take(2))):
            units.append(self._take(2))
            if 0xD8 <= units[-1][0] <= 0xDB:  # the first half of a character
                units.append(self._take(2))
        return b"".join(units).decode("utf-16-be", "replace")

    def number(self) -> float:
        (number,) = struct.unpack(">d", self._take(8))
        require(math.isfinite(number), f"{self.path}: a broken TextGrid: one of its times is not a number.")
        return number

    def count(self) -> int:
        return int.from_bytes(self._take(4))

    def class_name(self) -> str:
        return self._take(self._take(1)[0]).decode("latin-1")

    def has_tiers(self) -> bool:
        return self._take(1) != b"\0"

    def is_at_end(self) -> bool:
        return not self.file.read(1)

    def skip_entries(self, tier: Tier, count: int) -> Tier:
        for _ in range(count):
            _entry(self, tier)
        return tier


def _empty_tier(values: _Text | _Binary) -> Tier:
    kind = values.class_name()
    require(kind in ("IntervalTier", "TextTier"), f"{values.path}: a broken TextGrid: no tier has the class {kind!r}.")
    return Tier(name=values.text(), start=values.number(), end=values.number(), entries=(), points=kind == "TextTier")


def _entry(values: _Text | _Binary, tier: Tier) -> Entry:
    start = values.number()
    end = start if tier.points else values.number()
    return start, end, values.text()


def _filled(tier: Tier, entries: Iterable[Entry]) -> Tier:
    """Return the tier with these entries. An interval tier without any gets one empty interval, as it does in Praat."""
    return replace(tier, entries=tuple(entries) or (() if tier.points else ((tier.start, tier.end, ""),)))


def _tier_by_tier(values: _Text | _Binary, only: Callable[[str], object] | None) -> TextGrid:
    require(values.class_name() == "TextGrid", f"{values.path}: a Praat file, but not a TextGrid.")
    start = values.number()
    end = values.number()
    tiers = []
    for _ in range(values.count() if values.has_tiers() else 0):
        tier = _empty_tier(values)
        count = values.count()
        if only is None or only(tier.name):
            tier = _filled(tier, [_entry(values, tier) for _ in range(count)])
        else:
            tier = values.skip_entries(tier, count)
        tiers.append(tier)
    require(values.is_at_end(), f"{values.path}: a broken TextGrid: it holds more than its sizes declare.")
    return TextGrid(start, end, tuple(tiers))


def _in_order_of_time(values: _Text) -> TextGrid:
    """Read the chronological layout, which lists its tiers, and then every entry after the number of its tier."""
    start = values.number()
    end = values.number()
    tiers = [_empty_tier(values) for _ in range(values.count())]
    entries: list[list[Entry]] = [[] for _ in tiers]
    while not values.is_at_end():
        number = values.count()
        require(1 <= number <= len(tiers), f"{values.path}: a broken TextGrid: it has no tier {number}.")
        entries[number - 1].append(_entry(values, tiers[number - 1]))
    return TextGrid(start, end, tuple(map(_filled, tiers, entries)))


def read_textgrid(path: Path, only: Callable[[str], object] | None = None) -> TextGrid:
    """Read the long, the short, the chronological or the binary layout.

    To save time, a tier whose name `only` refuses may be given no entries.
    """
    with path.open("rb") as file:
        if file.read(len(_BINARY)) == _BINARY:
            return _tier_by_tier(_Binary(path), only)
    values = _Text(path)
    if values.source.lstrip().startswith(f'"{_CHRONOLOGICAL}"'):
        values.text()
        return _in_order_of_time(values)
    is_praats = values.source.lstrip().startswith("File type") and values.text().startswith("ooTextFile")
    require(is_praats, f"{path}: not a TextGrid.")
    return _tier_by_tier(values, only)


def interval_tier(name: str, start: float, end: float, entries: list[Entry]) -> Tier:
    """Build a tier that Praat accepts: gaps become empty intervals, and where entries overlap the later is trimmed."""
    filled = []
    time = start
    for left, right, text in sorted(entries):
        left = max(left, time)
        right = min(right, end)
        if right <= left:
            continue
        if left > time:
            filled.append((time, left, ""))
        filled.append((left, right, text))
        time = right
    if time < end:
        filled.append((time, end, ""))
    return Tier(name, start, end, tuple(filled))


def format_textgrid(grid: TextGrid) -> str:
    """Return the grid as text in the long layout, with every time at full precision."""

    def quoted(text: str) -> str:
        return '"' + text.replace('"', '""') + '"'

    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", f"xmin = {grid.start}", f"xmax = {grid.end}"]
    lines += ["tiers? <exists>", f"size = {len(grid.tiers)}", "item []:"]
    for number, tier in enumerate(grid.tiers, 1):
        kind, items = ("TextTier", "points") if tier.points else ("IntervalTier", "intervals")
        lines += [
            f"    item [{number}]:",
            f'        class = "{kind}"',
            f"        name = {quoted(tier.name)}",
            f"        xmin = {tier.start}",
            f"        xmax = {tier.end}",
            tier.unread or f"        {items}: size = {len(tier.entries)}",
        ]
        for index, (start, end, text) in enumerate(tier.entries, 1):
            lines.append(f"        {items} [{index}]:")
            if tier.points:
                lines.append(f"            number = {start}\n            mark = {quoted(text)}")
            else:
                lines.append(f"            xmin = {start}\n            xmax = {end}\n            text = {quoted(text)}")
    return "\n".join([*lines, ""])


def write_textgrid(path: Path, grid: TextGrid) -> None:
    write_text(path, format_textgrid(grid))
