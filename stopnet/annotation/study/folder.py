"""The files in which a results folder keeps what it knows, and the locks that let many processes share it.

.stopnet/study.json       the format's version, every `Entry`, and checksums of the tables as written
.stopnet/metadata.json    the user's `Metadata`, as it was last read
.stopnet/results/N.json   the `Result` of the entry with the number N
"""

import errno
import functools
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock

from stopnet.annotation.study.metadata import Metadata
from stopnet.annotation.study.records import Entry, Result
from stopnet.errors import StopnetError, require
from stopnet.files import atomic

FORMAT = 1
HIDDEN = ".stopnet"
UNVERSIONED_LEDGER = ".stopnet-written"
_RECORDING_LOCKS = 16
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EPERM, errno.EFBIG, errno.EIO)


class FolderError(StopnetError):
    """The results folder cannot be used, so no recording can be finished."""


@dataclass
class Index:
    """`tables` has the checksums of each merged table's last two versions, in case a kill came between.

    `reported` is a checksum of all that the report was made from.
    """

    entries: list[Entry] = field(default_factory=list)
    tables: dict[str, list[str]] = field(default_factory=dict)
    reported: str = ""


def is_results_folder(folder: Path) -> bool:
    return (folder / HIDDEN).is_dir() or (folder / UNVERSIONED_LEDGER).is_file()


class Study:
    """A results folder at `directory`, which is made if it is not there."""

    def __init__(self, directory: Path) -> None:
        require(directory.is_dir() or not directory.exists(), f"{directory}: is a file, and the output is a folder.")
        self.directory = directory
        self.hidden = directory / HIDDEN
        self.index_path = self.hidden / "study.json"
        self._locks = functools.cache(FileLock)
        with self.writing():
            (self.hidden / "results").mkdir(parents=True, exist_ok=True)
        self.real_directory = directory.resolve()
        self.ignores_case = (directory / HIDDEN.upper()).exists()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turn a full or read-only disk into an error that stops the run."""
        try:
            yield
        except OSError as error:
            if error.errno not in _DISK_ERRORS:
                raise
            raise FolderError(
                f"{self.directory}: cannot write to the output folder: {os.strerror(error.errno)}. "
                "What was finished is kept, and the same command goes on from there."
            ) from None

    @contextmanager
    def locked(self, entry: Entry | None = None) -> Iterator[None]:
        """Hold the index and the tables, or one recording's files. A killed process holds nothing."""
        name = "study" if entry is None else f"recordings-{entry.number % _RECORDING_LOCKS}"
        with self.writing(), self._locks(self.hidden / f"{name}.lock"):
            yield

    def _read(self, path: Path) -> Any:
        try:
            return json.loads(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError:
            raise FolderError(f"{path}: damaged. Restore it from a backup, or use another output folder.") from None

    def _write(self, path: Path, content: Any) -> None:
        text = json.dumps(content, default=vars, allow_nan=False)
        with atomic(path) as scratch, scratch.open("w", encoding="ascii") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())  # corrections must survive a power cut too

    def read_index(self) -> Index:
        saved = self._read(self.index_path)
        if saved is None:
            return Index()
        if saved["format"] > FORMAT:
            raise FolderError(
                f"{self.directory}: has format {saved['format']}, but this one reads up to {FORMAT}. Upgrade stopnet."
            )
        return Index([Entry(**entry) for entry in saved["entries"]], saved["tables"], saved["reported"])

    def write_index(self, index: Index) -> None:
        self._write(self.index_path, {"format": FORMAT, **vars(index)})

    def read_metadata(self) -> Metadata | None:
        saved = self._read(self.hidden / "metadata.json")
        return None if saved is None else Metadata(**saved)

    def write_metadata(self, metadata: Metadata) -> None:
        self._write(self.hidden / "metadata.json", metadata)

    def _result_path(self, entry: Entry) -> Path:
        return self.hidden / "results" / f"{entry.number}.json"

    def read_result(self, entry: Entry) -> Result | None:
        saved = self._read(self._result_path(entry))
        return None if saved is None else Result.from_json(saved)

    def write_result(self, entry: Entry, result: Result) -> None:
        self._write(self._result_path(entry), result)
