"""Naming the outputs of new recordings, so that the names are unique and mirror the folders of the audio."""

import itertools
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from stopnet.corpus.pairing import Recording
from stopnet.study.store.folder import Study
from stopnet.study.store.grids import is_output_grid
from stopnet.study.store.records import KnownRecording


def _as_seen(path: Path) -> Path:
    """Return the absolute path with no drive and links kept, so outputs mirror what the user sees on any system."""
    return Path("/", *Path(os.path.abspath(path)).parts[1:])  # noqa: PTH100


def shared_ending(first: Path, second: Path) -> int:
    """Return how many of their last parts two paths share."""
    pairs = zip(reversed(first.parts), reversed(second.parts), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _roots(files: list[Recording], known: Iterable[KnownRecording]) -> Iterator[Path]:
    """Yield folders for new outputs to mirror, going up from the earlier outputs' root or else this run's deepest."""
    root = Path(os.path.commonpath({_as_seen(found.root) for found in files}))
    mirrored = set()
    for each in known:
        folder = Path(each.path).parent
        inside = Path(each.name).parent
        if each.path and shared_ending(folder, inside) == len(inside.parts):
            mirrored.add(_as_seen(Path(*folder.parts[: len(folder.parts) - len(inside.parts)])))
    folders = [root, *root.parents]
    first = next((index for index, folder in enumerate(folders) if _as_seen(folder.resolve()) in mirrored), 0)
    yield from folders[first:]


def grid_path(study: Study, name: str, audio: str) -> str:
    """Return a path for the output TextGrid that neither passes for its audio's labels nor holds a user's file."""
    is_beside_audio = (study.directory / name).parent.resolve() == Path(audio).parent
    endings = [*([] if is_beside_audio else [""]), ".stopnet"]
    numbered = itertools.chain(endings, (f".stopnet-{number}" for number in itertools.count(2)))
    paths = (f"{name}{ending}.TextGrid" for ending in numbered)
    return next(
        path for path in paths if not (study.directory / path).exists() or is_output_grid(study.directory / path)
    )


def with_outputs(
    study: Study, recordings: dict[int, KnownRecording], new: list[tuple[int, Recording]], files: list[Recording]
) -> dict[int, KnownRecording]:
    """Give the `new` among a run's `files` free output names. A suffix stays where only it tells two apart."""

    def fold(name: str) -> str:
        return name.casefold() if study.ignores_case else name

    if not new:
        return {}
    earlier = [each for each in recordings.values() if each.name]
    taken = {fold(each.name) for each in earlier}
    table_files = {each.file for each in earlier}
    stems = Counter(Path(each.path).with_suffix("") for each in recordings.values() if each.path)
    paths = []
    for number, found in new:
        has_namesake = stems[Path(recordings[number].path).with_suffix("")] > 1
        paths.append(_as_seen(found.audio) if has_namesake else _as_seen(found.audio).with_suffix(""))
    for root in _roots(files, earlier):
        names = [path.relative_to(root).as_posix() for path in paths]
        if taken.isdisjoint(map(fold, names)):
            break
    named = {}
    for (number, _), name in zip(new, names, strict=True):
        known = recordings[number]
        numbered = itertools.chain([name], (f"{name}-{count}" for count in itertools.count(2)))
        free = next(candidate for candidate in numbered if fold(candidate) not in taken)
        taken.add(fold(free))
        file = known.path if known.file in table_files else known.file  # the same path, from another folder
        named[number] = replace(known, name=free, grid=grid_path(study, free, known.path), file=file)
    return named
