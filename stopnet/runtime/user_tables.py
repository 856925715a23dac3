"""Reading a table that a user has typed, from a workbook or from text, with the number of each line for messages."""

import csv
import io
import itertools
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import read_text
from stopnet.runtime.workbooks import is_workbook, read_workbook

_DELIMITERS = ",;\t"
_HEAD = 100_000  # characters at the start of a text, within which its header is sought
_QUOTED = 60  # characters of a cell that a message shows


class Line(NamedTuple):
    """The `cells` of a line that is not empty. Its `number` counts from 1, as an editor or a spreadsheet does."""

    number: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]


def quoted(text: str) -> str:
    """Return the start of a user's text, for a message."""
    return repr(text if len(text) <= _QUOTED else text[:_QUOTED] + "...")


@dataclass(frozen=True)
class UserTable:
    """The `lines` below a `header`, or all the lines if there is none. `source` names the file and any sheet."""

    source: str
    header: Line | None
    lines: list[Line]

    def fault(self, number: int, cause: str) -> StopnetError:
        """Return the error that refuses the line with this number."""
        return StopnetError(f"{self.source}: line {number} {cause}")

    @property
    def columns(self) -> list[str]:
        return self.header.filled if self.header else []

    def rows(self) -> dict[int, dict[str, str]]:
        """Return each line's cells by their columns' names, under its number. A repeated header is left out."""
        assert self.header
        names = self.header.cells
        folded = [name.lower() for name in self.columns]
        for name in self.columns:
            if folded.count(name.lower()) > 1:
                raise self.fault(self.header.number, f"has more than one column called {name!r}.")
        rows = {}
        for number, cells in self.lines:
            if any(cells[len(names) :]):
                raise self.fault(number, "has more cells than the header.")
            if cells != names or len(self.columns) == 1:
                rows[number] = {name: cell for name, cell in itertools.zip_longest(names, cells, fillvalue="") if name}
        return rows


def _filled_lines(rows: Iterable[tuple[int, list[str]]]) -> list[Line]:
    return [Line(number, [cell.strip() for cell in cells]) for number, cells in rows if "".join(cells).strip()]


def _header_among(lines: list[Line], names: Collection[str]) -> Line | None:
    """Return the first line that has one of the `names`, and more cells than each line above it, which is a title.

    A header of one cell must be the first line, and gives way to a wider one.
    """
    header = None
    widest = 0
    for line in lines:
        if len(line.filled) > widest and any(cell.lower() in names for cell in line.filled):
            header = line
        widest = max(widest, len(line.filled))
        if header and widest > 1:
            break
    return header


def _with_header(source: str, lines: list[Line], header: Line | None) -> UserTable:
    return UserTable(source, header, [line for line in lines if not header or line.number > header.number])


def _from_workbook(path: Path, names: Collection[str]) -> UserTable:
    """Read the only sheet that has a header, or else the only one that is not empty."""
    tables = {}
    for name, rows in read_workbook(path).items():
        if lines := _filled_lines(enumerate(rows, 1)):
            tables[name] = _with_header(f"{path}, sheet {name!r}", lines, _header_among(lines, names))
    candidates = [name for name, table in tables.items() if table.header] or list(tables)
    advice = "Hide the others, or save the right one in a file of its own."
    require(len(candidates) < 2, f"{path}: any of the sheets {', '.join(map(repr, candidates))} may be meant. {advice}")
    return tables[candidates[0]] if candidates else UserTable(str(path), None, [])


def _delimited_lines(path: Path, text: str, delimiter: str, width: int) -> list[Line]:
    """Split a text into cells. Refuse a quotation mark that takes in other rows, each of which has `width` cells."""
    reader = csv.reader(io.StringIO(text, None), delimiter=delimiter, strict=True)
    rows = []
    number = 1
    try:
        for cells in reader:
            if reader.line_num > number and any("\n" in cell and cell.count(delimiter) >= width - 1 for cell in cells):
                raise csv.Error(f"it runs on to line {reader.line_num}")
            rows.append((number, cells))
            number = reader.line_num + 1
    except csv.Error as error:
        cause = f"has a quotation mark that does not enclose one cell, or a cell that is too long ({error})"
        raise StopnetError(f"{path}: line {number} {cause}.") from None
    return _filled_lines(rows)


def _from_text(path: Path, text: str, names: Collection[str]) -> UserTable:
    """The header shows whether commas, semicolons or tabs part the cells. Without one, each line is a single cell."""
    headers = {}
    for delimiter in _DELIMITERS:
        head = csv.reader(io.StringIO(text[:_HEAD], None), delimiter=delimiter)
        if header := _header_among(_filled_lines(enumerate(head, 1)), names):
            headers[delimiter] = header
    if not headers:
        rows = ((number, [line]) for number, line in enumerate(text.splitlines(), 1) if line.strip(_DELIMITERS))
        return UserTable(str(path), None, _filled_lines(rows))
    delimiter = max(headers, key=lambda each: len(headers[each].cells))
    lines = _delimited_lines(path, text, delimiter, len(headers[delimiter].cells))
    return _with_header(str(path), lines, _header_among(lines, names))


def read_user_table(path: Path, names: Collection[str]) -> UserTable:
    """Read a workbook or a text, whose header has one of the lower-case column `names` if it has a header at all."""
    require(path.suffix.lower() != ".numbers", f"{path}: export it from Numbers as an Excel file.")
    return _from_workbook(path, names) if is_workbook(path) else _from_text(path, read_text(path), names)
