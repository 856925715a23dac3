"""The files in which a results folder keeps what it knows, and the locks that let many processes share it.

stopnet.json      the format's version, and the `Index`
corrections.csv   the ledger
.stopnet/         locks, and a cache that is safe to delete
"""

import errno
import functools
import itertools
import json
import os
import posixpath
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import atomic, checksum, write_text
from stopnet.study.store.records import FORMAT, Corrected, Index, KnownRecording, Result

Stamp = list[int]  # a file's size, and the times at which it was last written and last changed
INDEX = "stopnet.json"
HIDDEN = ".stopnet"
_RECORDING_LOCKS = 128  # so that many processes seldom want the same
_CHECKSUM_DIGITS = 16
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG, errno.EIO)


class FolderError(StopnetError):
    """The results folder cannot be used, so no recording can be finished."""


def has_early_tables(folder: Path) -> bool:
    """Whether stopnet 0.1 wrote here, or a later one whose other files are gone."""
    has_tables = all((folder / name).is_file() for name in ("stops.csv", "recordings.csv", "columns.csv"))
    return has_tables or (folder / ".stopnet-written").is_file()


def is_results_folder(folder: Path) -> bool:
    return (folder / INDEX).is_file() or (folder / HIDDEN).is_dir() or has_early_tables(folder)


def stamp_of(path: Path) -> Stamp | None:
    """What changes whenever a file does, or None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def short_checksum(digest: str) -> str:
    """How the folder knows a recording. It starts with a letter, so that no spreadsheet reads a number."""
    return "r" + digest[:_CHECKSUM_DIGITS]


def kept_name(path: Path) -> Path:
    """The first free name among `a.kept.csv`, `a.kept-2.csv` and so on."""
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    names = (path.with_suffix(f".kept{number}{path.suffix}") for number in numbers)
    return next(name for name in names if not os.path.lexists(name))


def keep_aside(path: Path) -> Path:
    return path.rename(kept_name(path))


class Study:
    """A results folder at `directory`, which is made if it is not there."""

    def __init__(self, directory: Path) -> None:
        require(directory.is_dir() or not directory.exists(), f"{directory}: is a file, and the output is a folder.")
        self.directory = directory
        self.hidden = directory / HIDDEN
        self.index_path = directory / INDEX
        self._locks = functools.cache(FileLock)
        self._last_result: tuple[object, Result | None] = (None, None)
        with self.writing():
            (self.hidden / "cache").mkdir(parents=True, exist_ok=True)
        self.real_directory = directory.resolve()
        self.ignores_case = (directory / HIDDEN.upper()).exists()

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process makes its own locks."""
        return Study, (self.directory,)

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Turn a full or read-only disk into an error that stops the run."""
        try:
            yield
        except OSError as error:
            is_closed = isinstance(error, PermissionError) and not os.access(self.directory, os.W_OK)
            if error.errno not in _DISK_ERRORS and not is_closed:
                raise
            raise FolderError(
                f"{self.directory}: cannot write to the output folder: {os.strerror(error.errno or 0)}. "
                "What was finished is kept, and the same command goes on from there."
            ) from None

    @contextmanager
    def _holding(self, lock: str) -> Iterator[None]:
        """A killed process holds nothing."""
        with self.writing(), self._locks(self.hidden / f"{lock}.lock"):
            yield

    def locked(self, recording: KnownRecording | None = None) -> AbstractContextManager[None]:
        """Hold the index and the tables, or one recording's files."""
        return self._holding("study" if recording is None else f"recordings-{recording.number % _RECORDING_LOCKS}")

    def ledger_locked(self) -> AbstractContextManager[None]:
        """Whoever holds this takes no other lock."""
        return self._holding("ledger")

    def read_index(self) -> Index:
        if not self.index_path.exists():
            return Index()
        try:
            saved = json.loads(self.index_path.read_bytes())
            version = saved.pop("format")
            if version <= FORMAT:
                return Index(**saved | {"recordings": [KnownRecording(**each) for each in saved["recordings"]]})
        except (ValueError, LookupError, TypeError, AttributeError):
            raise FolderError(
                f"{self.index_path}: damaged. Restore it, or delete it and name every recording and option again. "
                "Your corrections are not in it."
            ) from None
        raise FolderError(
            f"{self.directory}: has format {version}, but this one reads up to {FORMAT}. Upgrade stopnet."
        )

    def write_index(self, index: Index) -> None:
        text = json.dumps({"format": FORMAT, **vars(index)}, default=vars).replace(' {"number": ', '\n{"number": ')
        if not self.index_path.exists() or self.index_path.read_bytes() != text.encode():
            write_text(self.index_path, text, durable=True)
        older_readers = self.hidden / "study.json"  # where stopnet 0.2 looks, and so learns to leave the folder alone
        if not older_readers.exists():
            write_text(older_readers, json.dumps({"format": FORMAT}))

    def follow(self, path: str, location: str) -> str:
        """Where a file is now, that was at `path` while the folder was at `location`.

        It has moved with the folder if the corpus that it lies in has, even where it has since been deleted.
        """
        here = self.real_directory.as_posix()
        if not path or location in ("", here):
            return path
        steps = posixpath.relpath(f"/{path}", f"/{location}").split("/")
        corpus = posixpath.normpath(posixpath.join(here, *steps[: steps.count("..") + 1]))
        has_moved = os.path.exists(corpus)  # noqa: PTH110 (which, unlike Path.exists, never raises)
        return posixpath.normpath(posixpath.join(here, *steps)) if has_moved else path

    def read_cached(self, name: str) -> Any:
        try:
            return json.loads((self.hidden / "cache" / f"{name}.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def write_cached(self, name: str, content: Any) -> None:
        with atomic(self.hidden / "cache" / f"{name}.json") as scratch:
            scratch.write_bytes(json.dumps(content, default=vars, allow_nan=False).encode())

    def read_result(self, recording: KnownRecording) -> Result | None:
        """The last one is remembered, since a run asks for it several times."""
        identity = recording.number, stamp_of(self.hidden / "cache" / f"{recording.number}.json")
        known, result = self._last_result
        if known != identity:
            try:
                result = Result.from_json(self.read_cached(str(recording.number)))
            except (LookupError, TypeError):  # it is missing, or is another version's
                result = None
            self._last_result = (identity, result)
        return result

    def write_result(self, recording: KnownRecording, result: Result) -> None:
        self.write_cached(str(recording.number), result)

    def read_corrected(self, recording: KnownRecording, result: Result) -> Corrected:
        try:
            corrected = Corrected.from_json(self.read_cached(f"{recording.number}-corrected"))
        except (LookupError, TypeError):
            return Corrected()
        return corrected if corrected.result_key == result.key else Corrected()

    def write_corrected(self, recording: KnownRecording, corrected: Corrected) -> None:
        if corrected.key:
            self.write_cached(f"{recording.number}-corrected", corrected)
        else:
            (self.hidden / "cache" / f"{recording.number}-corrected.json").unlink(missing_ok=True)


class Checksums:
    """Files' checksums, each computed only if its file has been touched since the folder's cache saw it."""

    def __init__(self, study: Study) -> None:
        self.study = study
        self.known: dict[str, list[Any]] = study.read_cached("checksums") or {}
        self.are_saved = True

    def of(self, path: str) -> str:
        """Empty for a file that cannot be read."""
        stamp = stamp_of(Path(path))
        if self.known.get(path, [None, ""])[0] != stamp:
            try:
                self.known[path] = [stamp, short_checksum(checksum(Path(path)))]
            except OSError:
                return ""
            self.are_saved = False
        return self.known[path][1] if stamp else ""

    def save(self) -> None:
        if not self.are_saved:
            self.study.write_cached("checksums", self.known)
