"""Praat's TextGrid files. Times here are the file's own, in seconds."""

import math
import re
from dataclasses import dataclass
from pathlib import Path

from stopnet.errors import StopnetError, require
from stopnet.files import read_text, write_text

# Praat reads both text layouts as one stream of quoted strings and free-standing numbers, and skips everything else.
_TOKEN = re.compile(
    r'"((?:[^"]+|"")*+)"|![^\r\n]*|\[[^\]\r\n]*\]|(?<![^\s=])([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?![^\s!])'
)


@dataclass(frozen=True)
class Tier:
    """Entries are `(start, end, text)`. In a point tier, start and end are equal."""

    name: str
    start: float
    end: float
    entries: tuple[tuple[float, float, str], ...]
    points: bool = False


@dataclass(frozen=True)
class TextGrid:
    """A whole file: its span of time, and its tiers in order."""

    start: float
    end: float
    tiers: tuple[Tier, ...]


def read_textgrid(path: Path) -> TextGrid:
    """Read the long or the short text layout."""
    with path.open("rb") as file:
        require(file.read(12) != b"ooBinaryFile", f"{path}: a binary TextGrid. In Praat, use 'Save as text file'.")
    source = re.sub(r"\r\n?", "\n", read_text(path))
    tokens = (match for match in _TOKEN.finditer(source) if match.lastindex)

    def take(group: int, kind: str) -> str:
        match = next(tokens, None)
        if match is None:
            raise StopnetError(f"{path}: a broken TextGrid: it ends where {kind} is expected.")
        if match.lastindex != group or (group == 2 and not math.isfinite(float(match[2]))):
            line = source.count("\n", 0, match.start()) + 1
            raise StopnetError(f"{path}, line {line}: a broken TextGrid: expected {kind}, found {match[0][:40]}.")
        return match[group]

    def text() -> str:
        return take(1, "text in quotes").replace('""', '"')

    def number() -> float:
        return float(take(2, "a number"))

    def point() -> tuple[float, float, str]:
        time = number()
        return time, time, text()

    def tier() -> Tier:
        kind = text()
        name = text()
        start = number()
        end = number()
        count = int(number())
        require(kind in ("IntervalTier", "TextTier"), f"{path}: a broken TextGrid: no tier has the class {kind!r}.")
        if kind == "TextTier":
            return Tier(name, start, end, tuple(point() for _ in range(count)), points=True)
        intervals = tuple((number(), number(), text()) for _ in range(count))
        return Tier(name, start, end, intervals or ((start, end, ""),))  # as Praat mends a tier with no intervals

    require(source.lstrip().startswith("File type") and text().startswith("ooTextFile"), f"{path}: not a TextGrid.")
    require(text() == "TextGrid", f"{path}: a Praat file, but not a TextGrid.")
    start = number()
    end = number()
    count = 0 if re.search(r"<absent>\s*$", source) else int(number())
    grid = TextGrid(start, end, tuple(tier() for _ in range(count)))
    require(next(tokens, None) is None, f"{path}: a broken TextGrid: it holds more than its sizes declare.")
    return grid


def interval_tier(name: str, start: float, end: float, entries: list[tuple[float, float, str]]) -> Tier:
    """A tier as Praat wants it: gaps become empty intervals, and an entry yields to the one before it."""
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
    """The long layout, with every time at full precision."""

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
            f"        {items}: size = {len(tier.entries)}",
        ]
        for index, (start, end, text) in enumerate(tier.entries, 1):
            lines.append(f"        {items} [{index}]:")
            if tier.points:
                lines.append(f"            number = {start}\n            mark = {quoted(text)}")
            else:
                lines.append(f"            xmin = {start}\n            xmax = {end}\n            text = {quoted(text)}")
    return "\n".join(lines) + "\n"


def write_textgrid(path: Path, grid: TextGrid) -> None:
    write_text(path, format_textgrid(grid))
