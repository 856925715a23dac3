"""Telling which of the folder's entries each recording is, and giving new recordings outputs of their own."""

import itertools
import os
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from stopnet.annotation.study.folder import Study
from stopnet.annotation.study.records import Entry
from stopnet.corpus.audio import Audio
from stopnet.corpus.discovery import file_identity
from stopnet.corpus.pairing import Recording
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.errors import StopnetError
from stopnet.files import checksum, read_text

_SAME_DURATION = 0.05  # seconds


def location(path: Path) -> Path:
    """The absolute path through no linked folder. A linked file stays a link, since its target may change."""
    return Path(os.path.realpath(path.parent), path.name)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links are not followed, so outputs mirror what the user sees)


def relative_path(path: Path, start: Path) -> str:
    """With forward slashes, so that a study can move between systems."""
    return Path(os.path.relpath(path, start) if path.anchor == start.anchor else path).as_posix()


def shared_ending(first: Path, second: Path) -> int:
    """How many of their last parts two paths share."""
    pairs = zip(reversed(first.parts), reversed(second.parts), strict=False)
    return len(list(itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)))


def _labels_from(entry: Entry, folder: Path) -> dict[str, str]:
    """The entry's label files as paths from its audio's new `folder`, whether they moved with it or stayed."""
    old_folder = Path(entry.absolute).parent
    return {
        suffix: path if (folder / path).is_file() else relative_path(_absolute(old_folder / path), folder)
        for suffix, path in entry.labels.items()
    }


def placed(study: Study, entry: Entry, audio: Path) -> Entry:
    """The entry, with its audio at the `location` `audio`. A `file` that is absolute follows it there."""
    moved = str(audio) != entry.absolute and Path(entry.file).is_absolute()
    stale = moved and file_identity(Path(entry.file)) != file_identity(audio)
    file = str(audio) if stale else entry.file
    relative = relative_path(audio, study.real_directory)
    return replace(entry, file=file, relative=relative, absolute=str(audio), labels=_labels_from(entry, audio.parent))


def located(study: Study, entry: Entry) -> Entry | None:
    """The entry with its paths brought up to date, or None if its audio is at neither."""
    if not entry.absolute:
        return None
    beside = os.path.normpath(study.real_directory / entry.relative)
    if os.path.exists(beside):  # noqa: PTH110 (which, unlike Path.exists, never raises)
        return entry if beside == entry.absolute else placed(study, entry, Path(beside))
    return placed(study, entry, Path(entry.absolute)) if os.path.exists(entry.absolute) else None  # noqa: PTH110


def _find_moved(study: Study, missing: list[Entry], new: list[Recording]) -> dict[Path, Entry]:
    """The `missing` entries whose audio is among `new`, by its path there. Of equal files, the most alike path wins.

    A file that differs only in its suffix has been converted. Rows from an unversioned folder have no checksum.
    """
    by_size = defaultdict(list)
    by_name = defaultdict(list)
    by_stem = defaultdict(list)
    for entry in missing if new else ():
        result = study.read_result(entry)
        if result and result.key:
            by_size[result.audio.size].append((result.audio.checksum, entry))
            by_stem[Path(entry.absolute).with_suffix("")].append(entry)
        elif result:
            by_name[Path(entry.file).name].append(entry)
    offers = []
    for recording in new:
        audio = _absolute(recording.audio)
        same_size = by_size.get(audio.stat().st_size, []) if os.access(audio, os.R_OK) else []
        content = checksum(audio) if same_size else None
        entries = [entry for known, entry in same_size if known == content]
        entries += [entry for entry in by_name.get(audio.name, []) if _could_be(study, entry, audio)]
        entries += by_stem.get(location(audio).with_suffix(""), [])
        offers += [
            (-shared_ending(audio, Path(entry.absolute or entry.file)), entry.number, recording.audio, entry)
            for entry in entries
        ]
    moved: dict[Path, Entry] = {}
    taken = set()
    for _, number, path, entry in sorted(offers, key=lambda offer: offer[:3]):
        if path not in moved and number not in taken:
            moved[path] = entry
            taken.add(number)
    return moved


def _could_be(study: Study, entry: Entry, audio: Path) -> bool:
    """Whether `audio` has the name, the folder and the duration of an entry whose audio was never located."""
    parts = [part for part in Path(entry.file).parts if part != ".."]
    if shared_ending(audio, Path(entry.file)) < min(len(parts), 2):
        return False
    try:
        last_frame = read_text(study.directory / f"{entry.name}.frames.csv").splitlines()[-1]
        return abs(float(last_frame.split(",")[0]) - Audio.open(audio).length / SAMPLE_RATE) <= _SAME_DURATION
    except (StopnetError, OSError, ValueError, IndexError):
        return len(parts) > 1


def _roots(recordings: list[Recording], known: list[Entry]) -> Iterator[Path]:
    """Folders that new outputs could mirror, from the one that earlier outputs do, or else this run's deepest."""
    root = Path(os.path.commonpath({_absolute(recording.root) for recording in recordings}))
    mirrored = set()
    for entry in known:
        folder = Path(entry.absolute).parent
        inside = Path(entry.name).parent
        if entry.absolute and shared_ending(folder, inside) == len(inside.parts):
            mirrored.add(Path(*folder.parts[: len(folder.parts) - len(inside.parts)]))
    folders = [root, *root.parents]
    first = next((index for index, folder in enumerate(folders) if folder.resolve() in mirrored), 0)
    yield from folders[first:]


def _names(study: Study, new: list[Recording], found: list[Recording], known: list[Entry]) -> list[str]:
    """Free names for the `new` among the `found` recordings. They keep their suffix where only it tells two apart."""

    def fold(name: str) -> str:
        return name.casefold() if study.ignores_case else name

    taken = {fold(entry.name) for entry in known}
    locations = [*(Path(entry.absolute) for entry in known if entry.absolute), *(location(each.audio) for each in new)]
    stems = Counter(path.with_suffix("") for path in locations)
    paths = []
    for recording in new:
        path = _absolute(recording.audio)
        paths.append(path if stems[location(path).with_suffix("")] > 1 else path.with_suffix(""))
    names: list[str] = []
    for root in _roots(found, known):
        names = [path.relative_to(root).as_posix() for path in paths]
        if taken.isdisjoint(map(fold, names)):
            break
    free = []
    for name in names:
        numbered = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
        free.append(next(candidate for candidate in numbered if fold(candidate) not in taken))
        taken.add(fold(free[-1]))
    return free


def _with_labels(entry: Entry, recording: Recording) -> Entry:
    """A recording that is found without labels keeps those that it had, as when an aligner's folder is not named."""
    folder = Path(entry.absolute).parent
    labels = {suffix: relative_path(location(path), folder) for suffix, path in recording.labels.items()}
    remembered = {suffix: path for suffix, path in entry.labels.items() if not labels and (folder / path).is_file()}
    return replace(entry, labels=labels or remembered, pruned=False)


def register(study: Study, recordings: list[Recording], prune: bool) -> tuple[list[Entry], list[Entry], list[Entry]]:
    """The entry of each of `recordings`, all the folder's entries, and those of its rows whose audio is gone.

    With `prune`, the last leave the table. The caller holds the study's lock.
    """
    index = study.read_index()
    entries = {entry.number: entry for entry in index.entries}
    present = {entry.number: found_at for entry in index.entries if (found_at := located(study, entry))}
    entries |= present
    by_identity = {file_identity(Path(entry.absolute)): entry for entry in reversed(present.values())}
    matched = {each.audio: entry for each in recordings if (entry := by_identity.get(file_identity(each.audio)))}

    missing = [entry for entry in index.entries if entry.number not in present]
    moved = _find_moved(study, missing, [each for each in recordings if each.audio not in matched])
    for path, entry in moved.items():
        matched[path] = entries[entry.number] = placed(study, replace(entry, file=str(path)), location(path))

    new = [recording for recording in recordings if recording.audio not in matched]
    names = _names(study, new, recordings, list(entries.values())) if new else []
    files = {entry.file for entry in entries.values()}
    for number, (recording, name) in enumerate(zip(new, names, strict=True), len(entries)):
        audio = location(recording.audio)
        file = audio if str(recording.audio) in files else recording.audio  # the same path, from another folder
        matched[recording.audio] = placed(study, Entry(number, name, str(file), "", ""), audio)

    found = [_with_labels(matched[recording.audio], recording) for recording in recordings]
    entries |= {entry.number: entry for entry in found}
    found_numbers = {entry.number for entry in found}
    gone = [entry for entry in missing if entry.number not in found_numbers and not entry.pruned]
    if prune:
        entries |= {entry.number: replace(entry, pruned=True) for entry in gone}
    everything = [entries[number] for number in sorted(entries)]
    if everything != index.entries or not study.index_path.exists():
        study.write_index(replace(index, entries=everything))
    return found, everything, gone
