"""Telling which of the folder's recordings each file is, by its path or by its contents."""

import os
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

from stopnet.corpus.discovery import file_identity
from stopnet.corpus.pairing import Recording, with_earlier
from stopnet.measuring.options import FILE_OPTIONS, Choices
from stopnet.runtime.cache import fingerprint
from stopnet.runtime.grouping import grouped
from stopnet.study.store.folder import Checksums, Study, location, short_checksum
from stopnet.study.store.grids import fits_audio
from stopnet.study.store.names import shared_ending, with_outputs
from stopnet.study.store.records import Index, KnownRecording


@dataclass
class Registered:
    """The folder's `recordings` after a run has named some files, each by its number.

    Args:
        named: Each recording that the run asks for, as it was found.
        missing: Those whose audio is gone.
        gone: The files of those among them that were in the table until now.
    """

    recordings: dict[int, KnownRecording]
    named: dict[int, Recording] = field(default_factory=dict)
    missing: set[int] = field(default_factory=set)
    gone: list[str] = field(default_factory=list)

    def duplicates(self) -> list[str]:
        """Return a sentence for each file that has the same audio as another."""
        first: dict[str, KnownRecording] = {}
        sentences = []
        for each in self.recordings.values():
            if each.number not in self.missing and each.checksum:
                sentences += [f"{copy} is a copy of {each.file}, and is measured once." for copy in each.copies]
                if (original := first.setdefault(each.checksum, each)) is not each:
                    sentences.append(f"{each.file} has the same audio as {original.file}. Both are in the table.")
        return sentences


def _exists(path: str) -> bool:
    return os.path.exists(path)  # noqa: PTH110 (which, unlike Path.exists, never raises)


def _moved_to(known: KnownRecording, path: str, file: str) -> KnownRecording:
    """Return a recording whose audio is now at `path`. Each of its label files may have moved with it, or stayed."""
    labels = {}
    for suffix, label in known.labels.items():
        is_beside = Path(label).parent == Path(known.path).parent
        tags = Path(label).stem[len(Path(known.path).stem) :]  # such as the language in a.en.srt
        moved = Path(path).with_suffix(Path(label).suffix).with_stem(Path(path).stem + tags).as_posix()
        labels[suffix] = moved if is_beside and _exists(moved) else label
    return replace(known, path=path, file=file, labels=labels, copies=[each for each in known.copies if each != path])


def _with_last(history: list[str], checksum: str) -> list[str]:
    return [*(each for each in history if each != checksum), checksum] if checksum else history


def _with_checksums(known: KnownRecording, checksums: Checksums) -> KnownRecording:
    """Return a recording with the present checksums of its audio and its labels."""
    of_labels = [checksums.of(known.labels[suffix]) for suffix in sorted(known.labels)]
    label_checksum = short_checksum(fingerprint(*of_labels)) if any(of_labels) else ""
    return replace(
        known,
        checksums=_with_last(known.checksums, checksums.of(known.path)),
        label_checksums=_with_last(known.label_checksums, label_checksum),
    )


def _refreshed(study: Study, index: Index, known: KnownRecording, checksums: Checksums) -> KnownRecording:
    """Return a recording with its present paths and checksum. If its audio is gone, a copy takes over."""
    path = study.follow(known.path, index.location)
    file = path if path != known.path and Path(known.file).is_absolute() else known.file
    labels = {suffix: study.follow(label, index.location) for suffix, label in known.labels.items()}
    known = replace(known, path=path, file=file, labels=labels)
    if _exists(path):
        known = _with_checksums(known, checksums)
    copies = [study.follow(copy, index.location) for copy in known.copies]
    known = replace(known, copies=[copy for copy in copies if checksums.of(copy) == known.checksum])
    return _moved_to(known, known.copies[0], known.copies[0]) if known.copies and not _exists(path) else known


class _Matcher:
    """Finds, for each file of a run, the recording that it is."""

    def __init__(self, study: Study, registered: Registered, checksums: Checksums) -> None:
        self.study = study
        self.state = registered
        self.checksums = checksums

    def _take(self, known: KnownRecording, found: Recording) -> None:
        """A recording that is found without labels keeps its old ones, as when an aligner's folder is not named."""
        labels = {suffix: location(path) for suffix, path in found.labels.items()}
        labels = with_earlier(labels, {suffix: path for suffix, path in known.labels.items() if _exists(path)})
        known = replace(known, labels=labels, pruned=False)
        self.state.recordings[known.number] = _with_checksums(known, self.checksums)
        self.state.named[known.number] = found
        self.state.missing.discard(known.number)

    def by_path(self, files: list[Recording]) -> list[Recording]:
        """Take the files that lie where a recording was, and return the others."""
        located = [each for each in self.state.recordings.values() if each.path]
        by_identity = {file_identity(Path(each.path)): each for each in reversed(located)}
        others = []
        for found in files:
            if known := by_identity.get(file_identity(found.audio)):
                self._take(known, found)
            else:
                others.append(found)
        return others

    def _could_be(self, known: KnownRecording, found: Recording) -> bool:
        """Say whether a file is a recording whose audio was never seen, by its name and its duration."""
        shared = shared_ending(Path(location(found.audio)).with_suffix(""), Path(known.name))
        return shared == len(Path(known.name).parts) and fits_audio(self.study.directory / known.grid, found.audio)

    def by_contents(self, files: list[Recording]) -> list[Recording]:
        """Take the files that are missing recordings, moved or converted. Of equal files, the most alike path wins."""
        if not self.state.missing:
            return files
        clues: dict[object, list[KnownRecording]] = defaultdict(list)
        for known in map(self.state.recordings.__getitem__, self.state.missing):
            for clue in (known.checksum, Path(known.path).with_suffix("")) if known.path else (Path(known.name).name,):
                clues[clue] += [known] if clue else []
        offers = []
        for position, found in enumerate(files):
            path = location(found.audio)
            alike = [*clues.get(self.checksums.of(path), []), *clues.get(Path(path).with_suffix(""), [])]
            alike += [known for known in clues.get(found.audio.stem, []) if self._could_be(known, found)]
            offers += [(-shared_ending(Path(path), Path(known.path)), known.number, position) for known in alike]
        others = dict(enumerate(files))
        for _, number, position in sorted(offers):
            if number in self.state.missing and position in others:
                found = others.pop(position)
                self._take(_moved_to(self.state.recordings[number], location(found.audio), str(found.audio)), found)
        return list(others.values())

    def _label_checksums(self, paths: dict[str, str] | dict[str, Path]) -> dict[str, str]:
        return {suffix: self.checksums.of(location(Path(path))) for suffix, path in paths.items()}

    def as_copies_or_new(self, files: list[Recording]) -> list[tuple[int, Recording]]:
        """Take the files that are copies of a recording, and return the numbers that the others are given.

        The same audio under other labels is a recording of its own, unless it has the same folder's and file's name.
        """
        state = self.state
        first_new = max(state.recordings, default=-1) + 1
        by_checksum = grouped(state.recordings, lambda number: state.recordings[number].checksum)
        new: list[tuple[int, Recording]] = []
        for found in files:
            path = location(found.audio)
            checksum = self.checksums.of(path)
            twins = [state.recordings[number] for number in by_checksum[checksum]] if checksum else []
            labels = self._label_checksums(found.labels) if twins else {}
            alike = [each for each in twins if self._label_checksums(each.labels) == labels]
            alike += [each for each in twins if not labels and each.number < first_new]
            relabelled = [each for each in twins if shared_ending(Path(path), Path(each.path)) >= 2]
            if alike:
                known = alike[0]
                state.recordings[known.number] = replace(known, copies=list(dict.fromkeys([*known.copies, path])))
                state.named.setdefault(known.number, Recording(Path(known.path), found.root))
            elif relabelled and relabelled[0].number not in state.named:
                known = _moved_to(relabelled[0], path, str(found.audio))
                self._take(replace(known, copies=[*known.copies, relabelled[0].path]), found)
            else:
                new.append((first_new + len(new), found))
                by_checksum[checksum].append(new[-1][0])
                self._take(KnownRecording(new[-1][0], name="", grid="", file=str(found.audio), path=path), found)
        return new


def _follow_options(study: Study, index: Index) -> None:
    """Point the options of a folder that has moved, and those of its results, at the files that moved with it."""

    def followed(choices: Choices) -> Choices:
        paths = {name: Path(choices.get(name, "")) for name in FILE_OPTIONS}
        absolute = {name: path.as_posix() for name, path in paths.items() if path.is_absolute()}
        return choices | {name: study.follow(path, index.location) for name, path in absolute.items()}

    index.options = followed(index.options)
    for known in index.recordings:
        if known.options:
            known.options.update(followed(known.options))
        with study.locked(known):
            if (result := study.read_result(known)) and followed(result.options) != result.options:
                study.write_result(known, replace(result, options=followed(result.options)))


def register(study: Study, index: Index, files: list[Recording], checksums: Checksums, prune: bool) -> Registered:
    """Bring the `index` up to date with `files`. With `prune`, recordings whose audio is gone leave the table."""
    recordings = {known.number: _refreshed(study, index, known, checksums) for known in index.recordings}
    state = Registered(recordings, missing={each.number for each in recordings.values() if not _exists(each.path)})
    matcher = _Matcher(study, state, checksums)
    new = matcher.as_copies_or_new(matcher.by_contents(matcher.by_path(files)))
    recordings |= with_outputs(study, recordings, new, files)
    for known in [recordings[number] for number in sorted(state.missing) if not recordings[number].pruned]:
        state.gone += [known.file] if known.options is not None else []
        recordings[known.number] = replace(known, pruned=prune)
    index.recordings = list(recordings.values())
    if index.location not in ("", study.real_directory.as_posix()):
        _follow_options(study, index)
    index.location = study.real_directory.as_posix()
    return state
