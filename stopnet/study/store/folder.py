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
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import atomic, checksum, write_text
from stopnet.runtime.parallel import map_on_cores
from stopnet.study.store.records import FORMAT, Corrected, Index, KnownRecording, Result

Stamp = list[int]  # a file's size, and the times at which it was last written and last changed
INDEX = "stopnet.json"
HIDDEN = ".stopnet"
_INDEX_START = b'{"format": %d,' % FORMAT
_RECORDING_LOCKS = 128  # so that many processes seldom want the same
_CHECKSUM_DIGITS = 16
_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EFBIG, errno.EIO)
_LOCK_ERRORS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class FolderError(StopnetError):
    """The results folder cannot be used, so no recording can be finished."""


def stamp_of(path: Path) -> Stamp | None:
    """Return what changes whenever a file does, or None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def location(path: Path) -> str:
    """Return the absolute path with linked folders resolved. A linked file stays a link, as its target may change."""
    return Path(os.path.realpath(path.parent), path.name).as_posix()


def short_checksum(digest: str) -> str:
    """Return the name by which the folder knows a file. It starts with a letter, so no spreadsheet reads a number."""
    return "r" + digest[:_CHECKSUM_DIGITS]


def kept_name(path: Path) -> Path:
    """Return the first free name among `a.kept.csv`, `a.kept-2.csv` and so on."""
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
        self._locks = functools.cache(lambda process, path: FileLock(path, fallback_to_soft=False))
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
        """Hold a lock of the operating system's, which a killed process gives up. A marker file would outlive it."""
        with self.writing(), ExitStack() as held:
            try:
                held.enter_context(self._locks(os.getpid(), self.hidden / f"{lock}.lock"))  # A fork needs its own.
            except OSError as error:
                if error.errno not in _LOCK_ERRORS:
                    raise
                raise FolderError(
                    f"{self.directory}: its file system cannot lock files, so runs could spoil each other's results. "
                    "Choose a folder on another disk, or have this one mounted with flock."
                ) from None
            yield

    def locked(self, recording: KnownRecording | None = None) -> AbstractContextManager[None]:
        """Hold the index and the tables, or one recording's files."""
        return self._holding("study" if recording is None else f"recordings-{recording.number % _RECORDING_LOCKS}")

    def ledger_locked(self) -> AbstractContextManager[None]:
        """Hold the ledger. Whoever holds it takes no other lock."""
        return self._holding("ledger")

    def has_todays_index(self) -> bool:
        """Say whether the folder has an index that this version of stopnet could have written."""
        with suppress(FileNotFoundError), self.index_path.open("rb") as file:
            return file.read(len(_INDEX_START)) == _INDEX_START
        return False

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

    def follow(self, path: str, location: str) -> str:
        """Return where a file is now that was at `path` while the folder was at `location`.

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
        """Return a recording's cached result. The last one is remembered, since a run asks for it several times."""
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
        self._taken: dict[str, str] = {}

    def _entry(self, path: str) -> list[Any]:
        """Return a file's stamp and its checksum, which are None and empty if it cannot be read."""
        stamp = stamp_of(Path(path))
        entry = self.known.get(path, [None, ""])
        try:
            return entry if entry[0] == stamp else [stamp, short_checksum(checksum(Path(path)))]
        except OSError:
            return [None, ""]

    def _note(self, path: str, entry: list[Any]) -> None:
        self._taken[path] = entry[1]
        if entry[0] and entry != self.known.get(path):
            self.known[path] = entry
            self.are_saved = False

    def take(self, files: list[Path], cores: int) -> None:
        """Take the checksums of many files on several cores."""

        def located_entry(file: Path) -> tuple[str, list[Any]]:
            path = location(file)
            return path, self._entry(path)

        for path, entry in map_on_cores(located_entry, files, "Reading checksums", cores):
            self._note(path, entry)

    def of(self, path: str) -> str:
        """Return a file's checksum as this run first found it. It is empty if the file could not be read."""
        if path not in self._taken:
            self._note(path, self._entry(path))
        return self._taken[path]

    def save(self) -> None:
        if not self.are_saved:
            self.study.write_cached("checksums", self.known)
