"""This module reads and writes the ledger's CSV file, which a spreadsheet may have saved again in its own way."""

import codecs
import csv
import io
import math
import os
import re
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from stopnet.audio.units import SAMPLE_RATE
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import Sheet, as_inert, from_inert, parse_table, read_text, write_bytes, write_text
from stopnet.study.corrections.entries import DECISIONS, NEVER, NO_SIGN, TIMES, Correction, format_time

_EXACT = "samples"  # This column repeats the times as text, which no spreadsheet rounds.
COLUMNS = [*(field.name for field in fields(Correction)), _EXACT]
_COUNTS = ("channel", "item", "word_stop")
_LONGEST_SPAN = 60 * SAMPLE_RATE  # An entry's times lie further apart only if a spreadsheet misread a number.
_HEAD = 8192  # The header lies within this many bytes of the start.


def cells_of(correction: Correction) -> dict[str, Any]:
    times = {name: getattr(correction, name) for name in TIMES}
    seconds = {name: None if time is None else round(time / SAMPLE_RATE, 7) for name, time in times.items()}
    exact = "at " + "_".join("" if time is None else str(time) for time in times.values())
    return vars(correction) | seconds | {"added": "yes" if correction.added else "", _EXACT: exact}


def _number(text: str) -> float | None:
    """Parse a finite number, which a spreadsheet may write with a decimal comma. Return None for empty text."""
    number = float(text.replace(",", ".")) if text else None
    if number is not None and not math.isfinite(number):
        raise ValueError(f"{text!r} is not a number")
    return number


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text).strip("0")


def _time(text: str, exact: str) -> int | None:
    """Return a time in samples: `exact` if the seconds in `text` are a spreadsheet's form of it, or else `text`."""
    if not text or not exact.isdecimal():
        seconds = _number(text)
        return None if seconds is None else round(seconds * SAMPLE_RATE)
    written = round(int(exact) / SAMPLE_RATE, 7)
    number = re.fullmatch(r"\d+(?:[.,](\d*))?", text)
    if number is None or _digits(text) == _digits(f"{written:.7f}"):  # It became a date, or has thousands separators.
        return int(exact)
    seconds = float(text.replace(",", "."))
    is_rounded = abs(seconds - written) <= 0.501 * 10 ** -len(number[1] or "")
    return int(exact) if is_rounded else round(seconds * SAMPLE_RATE)


def _parse(cells: dict[str, str]) -> Correction:
    texts: dict[str, Any] = {name: from_inert(cells.get(name, "")) for name in COLUMNS}
    exact = dict(zip(TIMES, texts.pop(_EXACT).removeprefix("at ").split("_"), strict=False))
    times = {name: _time(texts[name], exact.get(name, "")) for name in TIMES}
    words = {name: texts[name].lower() for name in ("decision", "sign", "place", "recording", "labels", "sound")}
    counts = {name: int(_number(texts[name]) or 0) or None for name in _COUNTS}
    others = {"number": int(_number(texts["number"]) or 0), "added": bool(texts["added"])}
    values: dict[str, Any] = {**texts, **times, **words, **counts, **others}
    correction = Correction(**values)
    given = [time for time in times.values() if time is not None]
    require(correction.decision in DECISIONS, f"its decision must be one of {', '.join(DECISIONS)}")
    require(correction.sign in ("", "pos", "neg", NO_SIGN), f"its sign must be pos, neg, {NO_SIGN} or empty")
    require(times["stop"] is not None and max(given) - min(given) <= _LONGEST_SPAN, "its times do not fit together")
    return correction


def _with_times(corrections: list[Correction]) -> list[Correction]:
    """Give each line whose `when` cannot be read the latest time of those with lower numbers, so it follows them."""
    timed = list(corrections)
    latest = NEVER
    for position, correction in sorted(enumerate(corrections), key=lambda pair: pair[1].number):
        latest = max(latest, correction.time)
        if correction.time == NEVER and latest != NEVER:
            timed[position] = replace(correction, when=format_time(latest))
    return timed


def text_of(path: Path) -> str:
    return read_text(path) if path.exists() else ""


def parse_entries(path: Path, text: str) -> list[Correction]:
    """Parse the ledger's entries from the `text` of the file at `path`."""
    if not text:
        return []
    lines = parse_table(path, text, ["decision"]).lines
    header = [name.lower() for name in lines[0]] if lines else []
    lacking = [name for name in ("recording", "stop", "decision", "burst", "voicing_onset") if name not in header]
    require(not lacking, f"{path}: lacks the column(s) {', '.join(lacking)}. Restore them, or an earlier copy.")
    corrections = []
    for count, line in enumerate(lines[1:], 1):
        try:
            corrections.append(_parse(dict(zip(header, line, strict=False))))
        except ValueError as error:
            raise StopnetError(f"{path}: entry {count} cannot be read: {error}. Nothing was changed.") from None
    return _with_times(corrections)


def _encoding(path: Path) -> str:
    """Return the file's encoding, as a codec that keeps the byte-order mark as a character."""
    with path.open("rb") as file:
        return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(file.read(2), "utf-8")


def _header(path: Path) -> Sheet:
    """Read only the file's first lines, so that adding to a long ledger takes no longer than adding to a short one."""
    with path.open("rb") as file:
        head = file.read(_HEAD).decode(_encoding(path), "ignore")
    return parse_table(path, head.removeprefix("\ufeff"), ["decision"])


def _add_columns(path: Path, names: Sequence[str], delimiter: str) -> None:
    """Add columns at the end of the header, and leave the lines below it as they are."""
    encoding = _encoding(path)
    text = path.read_bytes().decode(encoding)
    widened = re.sub(r"(?i)voicing_onset[^\r\n]*", lambda line: delimiter.join([line[0], *names]), text, count=1)
    write_bytes(path, widened.encode(encoding), durable=True)


def append_entries(path: Path, corrections: Sequence[Correction]) -> None:
    """Append all of the entries or none, in the columns, delimiter and encoding that the file was last saved with.

    The file gains any column that it lacks and an entry needs.
    """
    if not path.exists() or not path.stat().st_size:
        write_text(path, "\ufeff" + ",".join(COLUMNS) + "\n", durable=True)  # The mark tells Excel that it is UTF-8.
    lines, delimiter = _header(path)
    names = [name.lower() for name in lines[0]]
    entries = list(map(cells_of, corrections))
    used = [name for name in COLUMNS if any(cells[name] not in (None, "") for cells in entries)]
    if lacking := [name for name in used if name not in names]:
        _add_columns(path, lacking, delimiter)
    text = io.StringIO()
    for cells in entries:
        line = [as_inert(cells.get(name)) for name in [*names, *lacking]]
        csv.writer(text, delimiter=delimiter, lineterminator="\n").writerow(line)
    encoding = _encoding(path)
    line_end = "\n".encode(encoding)
    with path.open("r+b", buffering=0) as file:
        size = file.seek(-len(line_end), os.SEEK_END) + len(line_end)
        new_line = "" if file.read() == line_end else "\n"
        remaining = (new_line + text.getvalue()).encode(encoding, "backslashreplace")
        try:
            while remaining:
                remaining = remaining[file.write(remaining) :]
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(size)
            raise
