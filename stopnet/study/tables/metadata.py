"""The user's table about their speakers or files, whose columns join those of `stops.csv`."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from stopnet.corpus.discovery import is_audio
from stopnet.measuring.columns import Row, is_column
from stopnet.runtime.errors import require
from stopnet.runtime.user_tables import read_user_table

KEYS = ("file", "speaker")  # a table with both columns is joined on the first


@dataclass(frozen=True)
class Metadata:
    """The table in the file `path`. `cells` has the text in its `columns`, for each value of its column `key`."""

    path: str
    key: str
    columns: list[str]
    cells: dict[str, list[str]]


def read_metadata(path: Path) -> Metadata:
    """Read a table of metadata. A column that has the name of one of stopnet's gets the prefix `metadata_`."""
    require(path.is_file(), f"{path}: no such file of metadata.")
    table = read_user_table(path, KEYS)
    require(table.header, f"{table.source}: needs a column called speaker or file, in its first line.")
    names = {name.lower(): name for name in table.columns}
    key = next(key for key in KEYS if key in names)
    cells: dict[str, list[str]] = {}
    for row in table.rows().values():
        name = row.pop(names[key])
        values = list(row.values())
        if name:
            require(cells.setdefault(name, values) == values, f"{table.source}: has two different rows for {name!r}.")
    columns = [f"metadata_{name}" if is_column(lowered) else name for lowered, name in names.items() if lowered != key]
    return Metadata(str(path.resolve()), key, columns, cells)


def _loosely(name: str) -> str:
    """Return a name without its letter case, and without the leading zeros that a spreadsheet drops from a number."""
    name = unicodedata.normalize("NFC", name).casefold()
    return (name.lstrip("0") or "0") if name.isdecimal() else name


def _file_names(file: str) -> list[str]:
    """Return the endings of a path, longest first, each with and without the audio's suffix."""
    parts = PurePosixPath(file.replace("\\", "/")).parts
    endings = [PurePosixPath(*parts[first:]) for first in range(len(parts))]
    return [str(name) for ending in endings for name in (ending, ending.with_suffix(""))]


class Join:
    """A lookup of rows in `metadata`, which gathers in `lacking` the speakers or files that it does not find.

    Its `columns` get a prefix where their names are `taken`, as by a word list's columns.
    """

    def __init__(self, metadata: Metadata, taken: Collection[str] = ()) -> None:
        self.metadata = metadata
        self.columns = [f"metadata_{name}" if name in taken else name for name in metadata.columns]
        self.lacking: list[str] = []
        self._found: dict[str, Row] = {}
        self._by_loose_name = defaultdict(list)
        for name in metadata.cells:
            plain = str(PurePosixPath(name.replace("\\", "/"))) if is_audio(Path(name)) or "\\" in name else name
            self._by_loose_name[_loosely(plain)].append(name)

    def _match(self, names: Iterable[str]) -> list[str] | None:
        for name in names:
            alike = [name] if name in self.metadata.cells else self._by_loose_name.get(_loosely(name), [])
            if len(alike) == 1:
                return self.metadata.cells[alike[0]]
        return None

    def names_speaker(self, speaker: str) -> bool:
        """Say whether the metadata is about speakers, and has a row for this one."""
        return self.metadata.key == "speaker" and self._match([speaker]) is not None

    def cells(self, row: Row, audio: str = "") -> Row:
        """Return the metadata's cells for a row of `stops.csv`. `audio` is its file's whole path, if known."""
        name = row[self.metadata.key]
        if name not in self._found:
            values = self._match([name] if self.metadata.key == "speaker" else [name, *_file_names(audio or name)])
            if values is None:
                self.lacking.append(name)
            self._found[name] = dict(zip(self.columns, values or [""] * len(self.columns), strict=True))
        return self._found[name]

    def note_lacking(self, rows: Iterable[Row], audio: str) -> None:
        """Look up rows whose cells another process has joined, so that `lacking` is whole."""
        for row in rows:
            self.cells(row, audio)
