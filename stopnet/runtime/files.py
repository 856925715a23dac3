"""This module reads text, and writes outputs so that a kill never leaves half a file."""

import codecs
import csv
import functools
import hashlib
import io
import json
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import yaml

from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.progress import say

# The paper's value names look like formulas but cannot run, and scripts need them unchanged.
SIGNED_VALUES = {"+voice", "-voice", "+round", "-round"}
YAML_DEPTH = 20
_FORMULA_STARTS = ("=", "+", "-", "@")
_NUMBER = re.compile(r"[-+](?:[.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+| ?%)?|[Ii]nf)")


def read_text(path: Path) -> str:
    """Read UTF-8, or the UTF-16 with a byte-order mark that Praat writes."""
    data = path.read_bytes()
    try:
        return data.decode("utf-16" if data[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE) else "utf-8-sig")
    except UnicodeError:
        raise StopnetError(f"{path}: not UTF-8 or UTF-16 text. Save it again as UTF-8.") from None


class Sheet(NamedTuple):
    lines: list[list[str]]
    delimiter: str


def read_table(path: Path, names: Sequence[str]) -> Sheet:
    """Read a spreadsheet's non-empty lines, starting at the first that has one of these lower-case column `names`.

    A title may come before that header, which also shows whether commas, semicolons or tabs part the cells.
    """
    return parse_table(path, read_text(path), names)


def parse_table(path: Path, text: str, names: Sequence[str]) -> Sheet:
    """Parse a table as `read_table` does, from the `text` of the file at `path`."""
    tables = []
    for delimiter in ",;\t":
        try:
            reader = csv.reader(io.StringIO(text, None), delimiter=delimiter)
            lines = [cells for line in reader if any(cells := [cell.strip() for cell in line])]
        except csv.Error as error:
            raise StopnetError(f"{path}: not a table: {error}.") from None
        headers = [index for index, line in enumerate(lines) if any(cell.lower() in names for cell in line)]
        wider_than_titles = [index for index in headers if sum(map(bool, lines[index])) > 1]
        tables += [Sheet(lines[index:], delimiter) for index in (wider_than_titles or headers)[:1]]
    return max(tables, key=lambda table: len(table.lines[0]), default=Sheet([], ","))


def read_yaml(path: Path) -> Any:
    """Read YAML that is nested `YAML_DEPTH` deep at most. Every scalar stays text: `no` and `2` may be phones."""
    text = read_text(path)
    try:
        depth = 0
        for event in yaml.parse(text):
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            require(depth <= YAML_DEPTH, f"{path}: YAML may be nested {YAML_DEPTH} levels deep at most.")
        return yaml.load(text, yaml.BaseLoader)
    except yaml.YAMLError as error:
        cause = " ".join(str(error).replace('in "<unicode string>", ', "").split())
        raise StopnetError(f"{path}: not valid YAML: {cause}") from None


def check_pattern(pattern: str, name: str) -> None:
    """Refuse a regular expression that does not compile, calling it `name`."""
    try:
        re.compile(pattern)
    except (re.error, TypeError, OverflowError, RecursionError, ValueError) as error:
        raise StopnetError(f"{name} is not a valid regular expression: {error}.") from None


@contextmanager
def _scratch_for(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` if the block ends without an error."""
    with _scratch_for(path) as scratch:
        yield scratch
        scratch.replace(path)


def beside_open(path: Path) -> Path:
    """Return the path where a new table goes while the old one is open."""
    return path.with_suffix(f".new{path.suffix}")


def replace_unless_open(new: Path, path: Path, keep: bool = False) -> None:
    """Move `new` to `path`. Windows refuses that while a spreadsheet has `path` open, so `new` then goes beside it.

    With `keep`, `new` always goes beside `path`.
    """
    with suppress(PermissionError):
        if not keep:
            new.replace(path)
            return
    say(f"{path} is open in another program, so it is out of date. The new one is {new.replace(beside_open(path))}.")


def encode(text: str) -> bytes:
    """Encode text as UTF-8. A file name that is not valid Unicode keeps its bytes as escapes."""
    return text.encode("utf-8", errors="backslashreplace")


def write_bytes(path: Path, content: bytes, durable: bool = False) -> None:
    """Write a file atomically. A `durable` file survives a power cut too, which takes some time."""
    with atomic(path) as scratch, scratch.open("wb") as file:
        file.write(content)
        if durable:
            file.flush()
            os.fsync(file.fileno())


def write_text(path: Path, text: str, durable: bool = False) -> None:
    write_bytes(path, encode(text), durable)


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def checksum(path: Path) -> str:
    """Return the SHA-256 of a file's contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _write_rows(file: TextIO, rows: Iterable[Iterable[Any]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(as_inert, row) for row in rows)


@contextmanager
def open_table(path: Path, header: Sequence[str]) -> Iterator[TextIO]:
    """Yield a CSV file that has its header. It replaces `path` if the block ends without an error."""
    with _scratch_for(path) as scratch:
        with scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            _write_rows(file, [header])
            yield file
        replace_unless_open(scratch, path)


def write_csv(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    """Write UTF-8 CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with open_table(path, header) as file:
        _write_rows(file, rows)


def csv_lines(rows: Iterable[Iterable[Any]]) -> str:
    """Return the lines that `write_csv` would write for these rows."""
    text = io.StringIO()
    _write_rows(text, rows)
    return text.getvalue()


@functools.cache
def _decimals() -> np.ndarray:
    """Return the text of every number of ten-thousandths: `.0`, `.0001` and so on."""
    return np.array([f".{count:04}".rstrip("0").ljust(2, "0") for count in range(10_000)], "S5")


def _format_numbers(block: np.ndarray) -> str:
    """Format finite numbers as CSV lines to four decimals, by building padded cells from tables and unpadding."""
    wholes, fractions = np.divmod(np.rint(np.abs(block) * 10_000).astype(np.int64), 10_000)
    width = len(str(wholes.max()))
    cells = np.zeros(block.shape, [("sign", "S1"), ("whole", f"S{width}"), ("fraction", "S5"), ("end", "S1")])
    cells["sign"][block < 0] = b"-"
    cells["whole"] = (wholes + ord("0")).astype(np.uint8).view("S1")
    cells["whole"][wholes > 9] = wholes[wholes > 9]
    cells["fraction"] = _decimals()[fractions]
    cells["end"] = b","
    cells["end"][:, -1] = b"\n"
    return cells.tobytes().translate(None, b"\0").decode()


def write_numbers(path: Path, header: Sequence[str], blocks: Iterable[np.ndarray]) -> None:
    """Write blocks `(rows, columns)` of numbers as `write_csv` would, but rounded to four decimals."""
    with open_table(path, header) as file:
        for block in blocks:
            require(np.isfinite(block).all(), f"{path}: the model gave values that are not numbers.")
            file.write(_format_numbers(np.ascontiguousarray(block)))


def as_inert(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers stay numbers."""
    if type(cell) is not str or len(cell) < 2:
        return cell
    runs = cell.lstrip().startswith(_FORMULA_STARTS)
    return "'" + cell if runs and cell not in SIGNED_VALUES and not _NUMBER.fullmatch(cell) else cell


def from_inert(text: str) -> str:
    return text[1:] if text.startswith("'") and text[1:].lstrip()[:1] in _FORMULA_STARTS else text
