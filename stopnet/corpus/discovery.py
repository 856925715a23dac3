"""Listing the files under a folder, and telling recordings from labels by their names."""

import os
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from stopnet.audio.audio import SUFFIXES
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say

REPORT_CLIPS = "report-clips"  # the folder of the sounds that a report plays, which are no recordings


def is_audio(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def stem(path: Path) -> str:
    """Return the name that a recording shares with its labels. `SA1.WAV.wav` has the stem of `SA1.PHN`."""
    name = unicodedata.normalize("NFC", path.stem)
    return name[: -len(".wav")] if name.lower().endswith(".wav") else name


def list_folder(folder: Path) -> list[Path]:
    """Return a folder's files in order, without hidden ones such as the `._` files that macOS leaves."""
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.name.startswith(".") and not entry.is_dir()]
    return [folder / name for name in sorted(names)]


def walk(root: Path) -> Iterator[Path]:
    """Yield each file under `root` that is not hidden, in a fixed order. A folder linked twice is read once."""
    require(root.is_dir(), f"{root}: no such folder.")

    def report(error: OSError) -> None:
        say(f"{error.filename}: {error.strerror}, so nothing in it was read.")

    visited = set()
    for folder, subfolders, names in os.walk(root, onerror=report, followlinks=True):
        real = Path(folder).resolve()
        if real in visited:
            subfolders.clear()
            continue
        visited.add(real)
        subfolders[:] = sorted(
            name for name in subfolders if not name.startswith((".", "__MACOSX")) and name != REPORT_CLIPS
        )
        yield from (Path(folder, name) for name in sorted(names) if not name.startswith("."))


def without_twins(recordings: list[Path]) -> list[Path]:
    """Return the recordings without copies named like `SA1.WAV.wav` whose original is among them too."""
    present = set(recordings)
    return [
        path for path in recordings if not (path.name.lower().endswith(".wav.wav") and path.with_suffix("") in present)
    ]


def file_identity(path: Path) -> object:
    """Return a value that is equal for all paths to one file, whatever their links or letter case."""
    try:
        status = path.stat()
    except OSError:
        return path.absolute()
    return (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
