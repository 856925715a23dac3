"""Reading the sheets of Excel's and LibreOffice's files as text."""

import datetime
import re
import zipfile
from pathlib import Path

from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from stopnet.runtime.errors import StopnetError, require

_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_MOST_BYTES = 100_000_000  # when unpacked, and without pictures
_MOST_CELLS = 5_000_000
# Scripts write formulas without their values, and such a cell would be read as empty.
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*</f>(?:<v ?/>|<v></v>)?</c>')


def is_workbook(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def _as_text(value: object) -> str:
    """Return a cell's value as it was typed. A spreadsheet keeps 15 digits of a number, and dates become ISO's."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(round(value.total_seconds()), 60)
        return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return value.value if isinstance(value, CellError) else str(value)


def _check_contents(path: Path) -> None:
    """Refuse a workbook that is too large to read, or that has a formula without a value."""
    too_large = f"{path}: the workbook is too large. Save the sheet that is needed in a file of its own."
    if not zipfile.is_zipfile(path):
        require(path.stat().st_size <= _MOST_BYTES, too_large)
        return
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".bin"))]
        require(sum(part.file_size for part in parts) <= _MOST_BYTES, too_large)
        for content in map(archive.read, parts):
            if b"</f>" in content and (formula := _UNCALCULATED.search(content)):
                advice = "Open the file in a spreadsheet program, and save it."
                raise StopnetError(f"{path}: the formula in the cell {formula[1].decode()} has no value. {advice}")


def _rows(path: Path, sheet: CalamineSheet) -> list[list[str]]:
    last_row, last_column = sheet.end or (0, 0)
    extent = f"the sheet {sheet.name!r} reaches row {last_row + 1:,} and column {last_column + 1:,}"
    require((last_row + 1) * (last_column + 1) <= _MOST_CELLS, f"{path}: {extent}, which is too large.")
    return [list(map(_as_text, row)) for row in sheet.to_python(skip_empty_area=False, preserve_errors=True)]


def read_workbook(path: Path) -> dict[str, list[list[str]]]:
    """Return the rows of each sheet that is not hidden, by the sheet's name. They start at the cell A1."""
    require(not path.name.startswith("~$"), f"{path}: is the lock file of an open workbook. Give the workbook itself.")
    with path.open("rb") as file:
        try:
            _check_contents(path)
            workbook = CalamineWorkbook.from_filelike(file)
            names = [sheet.name for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            return {name: _rows(path, workbook.get_sheet_by_name(name, load_merged_cells=False)) for name in names}
        except (StopnetError, MemoryError):
            raise
        except Exception as error:  # A damaged archive fails in many ways.
            advice = "It may be damaged or have a password. Save it again as .xlsx."
            raise StopnetError(f"{path}: cannot be read as a workbook ({error}). {advice}") from None
