"""Finding recordings, and the label files beside them."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from stopnet.corpus.audio import SUFFIXES
from stopnet.corpus.utterance import SAMPLE_RATE, Interval
from stopnet.errors import require

OVERRUN = SAMPLE_RATE // 4  # aligners round the last interval up by a few frames


def stem(path: Path) -> str:
    """The name shared by a recording and its labels. `SA1.WAV.wav` has the stem of `sa1.phn`."""
    name = unicodedata.normalize("NFC", path.stem).casefold()
    return name.removesuffix(".wav") if path.suffix.lower() in SUFFIXES else name


def group(paths: Iterable[Path]) -> dict[str, list[Path]]:
    """One folder's files by stem, less hidden ones such as the `._` twins that macOS leaves."""
    groups = defaultdict(list)
    for path in sorted(paths):
        if not path.name.startswith("."):
            groups[stem(path)].append(path)
    return groups


def walk(root: Path) -> Iterator[list[Path]]:
    """Each set of files under `root` that share a folder and a stem, in a fixed order. Links are followed once."""
    require(root.is_dir(), f"{root}: no such folder.")
    seen = set()
    for folder, folders, names in os.walk(root, followlinks=True):
        if (real := Path(folder).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        yield from group(Path(folder, name) for name in names).values()


def with_suffix(files: list[Path], *suffixes: str) -> list[Path]:
    """The files that have one of `suffixes`, in that order of preference, and originals before `.WAV.wav` twins."""
    chosen = [path for path in files if path.suffix.lower() in suffixes]
    return sorted(chosen, key=lambda path: (suffixes.index(path.suffix.lower()), len(path.name)))


def check_length(labels: Path, intervals: Iterable[Interval], length: int) -> None:
    """Refuse labels that run well past their audio of `length` samples."""
    end = max((interval.end for interval in intervals if interval.label), default=0)
    require(
        end <= length + OVERRUN,
        f"{labels}: the labels run to {end / SAMPLE_RATE:.2f} s, but the audio lasts {length / SAMPLE_RATE:.2f} s.",
    )
