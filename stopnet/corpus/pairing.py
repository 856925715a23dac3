"""Pairing recordings with their label files, beside them or in other folders."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from stopnet.audio.audio import SUFFIXES
from stopnet.corpus.discovery import file_identity, is_audio, list_folder, stem, walk, without_twins
from stopnet.corpus.formats import (
    DOCUMENTS,
    KINDS,
    LABEL_SUFFIXES,
    READABLE_LABELS,
    SUBTITLES,
    TIERS,
    TIMED_TRANSCRIPTS,
    TRANSCRIPTS,
)
from stopnet.runtime.grouping import grouped

# Players and recognisers put a language, a kind of captions or the audio's suffix before the suffix of subtitles.
_TAG_NAMES = [r"[a-z]{2,3}(?:[-_]\w+)?(?:-\w+)?", "forced", "default", "auto", *(suffix[1:] for suffix in SUFFIXES)]
_TAG = re.compile(rf"\.(?:{'|'.join(_TAG_NAMES)})$", re.IGNORECASE)


@dataclass(frozen=True)
class Recording:
    """An audio file, found under the folder `root`, and its label files by their suffix in lower case."""

    audio: Path
    root: Path
    labels: dict[str, Path] = field(default_factory=dict)

    @property
    def transcript(self) -> Path | None:
        return next((self.labels[suffix] for suffix in TRANSCRIPTS if suffix in self.labels), None)

    @property
    def timed_transcripts(self) -> list[Path]:
        """Its ELAN file and its subtitles, of which only the first is read."""
        return [self.labels[suffix] for suffix in TIMED_TRANSCRIPTS if suffix in self.labels]


Located = TypeVar("Located", Path, str)


def with_earlier(labels: dict[str, Located], earlier: dict[str, Located]) -> dict[str, Located]:
    """Return a recording's `labels`, plus its `earlier` ones of any of the `KINDS` that it lacks."""
    lacking = [suffix for kind in KINDS if labels.keys().isdisjoint(kind) for suffix in kind]
    return {suffix: path for suffix, path in earlier.items() if suffix in lacking} | labels


class Found(NamedTuple):
    """The recordings found, the label files that none got (`unused`), and second paths to one (`repeated`)."""

    recordings: list[Recording]
    unused: list[Path]
    repeated: list[Path]


class _File(NamedTuple):
    """An audio file or a label file.

    A file that is not `asked_for` only lies beside one that is. It can be a label, or a rival for one.
    """

    path: Path
    root: Path
    real_folder: str
    stem: str
    asked_for: bool


def _beside(file: _File) -> tuple[Hashable, str]:
    return file.real_folder, file.stem


def _relative(file: _File) -> tuple[Hashable, str]:
    folder = unicodedata.normalize("NFC", file.path.parent.relative_to(file.root).as_posix())
    return None, f"{folder}/{file.stem}"


def _in_named_folder(file: _File) -> tuple[Hashable, str]:
    return None, f"{unicodedata.normalize('NFC', Path(file.real_folder).name)}/{file.stem}"


def _named(file: _File) -> tuple[Hashable, str]:
    return None, file.stem


def _group(
    files: Iterable[_File], rule: Callable[[_File], tuple[Hashable, str]], exact: bool
) -> dict[Hashable, list[_File]]:
    groups = defaultdict(list)
    for file in files:
        scope, name = rule(file)
        groups[scope, name if exact else name.casefold()].append(file)
    return dict(groups.items())


def _is_a_neighbours(label: _File, sound: _File) -> bool:
    """Say whether a sibling of the sound's folder is named like the label's and holds a recording of this name."""
    folder = Path(sound.real_folder)
    neighbour = folder.parent / Path(label.real_folder).name
    return neighbour != folder and (neighbour / sound.path.name).exists()


def _pair(sounds: list[_File], labels: list[_File]) -> dict[tuple[Hashable, str], _File]:
    """Pair label files of one kind with the folders and stems of `sounds`, by the first rule that fits each.

    A rule that fits two label files, or two recordings, pairs none of them. A name alone must be unique among them all.
    """
    pairs: dict[tuple[Hashable, str], _File] = {}
    for rule in (_beside, _relative, _in_named_folder, _named):
        for exact in (True, False):
            used = set(pairs.values())
            if len(used) == len(labels):
                return pairs
            offered = [label for label in labels if label.asked_for or rule is _beside]
            takers = [sound for sound in sounds if sound.asked_for or rule is _beside]
            if rule is not _named:
                offered = [label for label in offered if label not in used]
                takers = [sound for sound in takers if _beside(sound) not in pairs]
            label_groups = _group(offered, rule, exact)
            for key, rivals in _group(takers, rule, exact).items():
                fitting = label_groups.get(key, [])
                if rule is _beside and exact:  # a.TextGrid and a.textgrid cannot be told apart
                    fitting = fitting[:1]
                if rule is _named and len(fitting) == 1 and _is_a_neighbours(fitting[0], rivals[0]):
                    continue
                if len(fitting) == 1 and fitting[0] not in used and len(set(map(_beside, rivals))) == 1:
                    pairs.setdefault(_beside(rivals[0]), fitting[0])
    return pairs


def _without_tags(labels: list[_File], sounds: list[_File]) -> list[_File]:
    """Give subtitles such as `a.en.srt` the stem `a`, unless a recording has their whole stem.

    Where several then have one stem, as those in two languages do, only one that never had a tag is returned.
    """
    names = {sound.stem.casefold() for sound in sounds}
    plain = []
    for label in labels:
        may_have_tags = label.path.suffix.lower() in SUBTITLES
        plain.append(label._replace(stem=_untagged(label.stem, names)) if may_have_tags else label)
    rivals = Counter(map(_beside, plain))
    return [new for old, new in zip(labels, plain, strict=True) if new == old or rivals[_beside(new)] == 1]


def _untagged(name: str, recordings: set[str]) -> str:
    """Return the name of one of the `recordings` that is `name` without some tags, or else `name`."""
    shorter = name
    while shorter.casefold() not in recordings and (tag := _TAG.search(shorter)):
        shorter = shorter[: tag.start()]
    return shorter if shorter.casefold() in recordings else name


def _unused(labels: list[_File], recordings: list[Recording]) -> list[Path]:
    """Return the label files that no recording got, if the user named them or they have a recording's name."""
    used = {path for recording in recordings for path in recording.labels.values()}
    names = {stem(recording.audio).casefold() for recording in recordings}
    has_texts = any(".txt" in recording.labels for recording in recordings)  # If not, any .txt files are notes.
    unused = []
    for label in labels:
        suffix = label.path.suffix.lower()
        is_wanted = label.asked_for and suffix not in DOCUMENTS and (has_texts or suffix != ".txt")
        is_a_recordings = suffix not in (*TIERS, *TRANSCRIPTS) and _untagged(label.stem, names).casefold() in names
        if label.path not in used and (is_wanted or is_a_recordings):
            unused.append(label.path)
    return unused


def _list_files(paths: Iterable[Path]) -> list[_File]:
    """Return the files that `paths` name or hold, in order, and then the files beside those that they name."""
    real_folders: dict[Path, str] = {}
    files: dict[tuple[str, str], _File] = {}

    def add(path: Path, root: Path, asked_for: bool) -> None:
        if path.parent not in real_folders:
            real_folders[path.parent] = str(path.parent.resolve())
        folder = real_folders[path.parent]
        files.setdefault((folder, path.name), _File(path, root, folder, stem(path), asked_for))

    folders_of_named: list[Path] = []
    for path in paths:
        if path.is_dir():
            for inner in walk(path):
                if is_audio(inner) or inner.suffix.lower() in LABEL_SUFFIXES:
                    add(inner, path, asked_for=True)
        else:
            add(path, path.parent, asked_for=True)
            folders_of_named.append(path.parent)
    for folder in dict.fromkeys(folders_of_named):
        for neighbour in list_folder(folder) if folder.is_dir() else ():
            if is_audio(neighbour) or neighbour.suffix.lower() in LABEL_SUFFIXES:
                add(neighbour, folder, asked_for=False)
    return list(files.values())


def find_recordings(paths: Iterable[Path], is_output: Callable[[Path, Path], bool] | None = None) -> Found:
    """Find the recordings that `paths` name or hold, each once with its labels. A label file stands for its audio.

    `is_output(path, root)` says which files stopnet wrote, and so are neither used nor counted as unused.
    """
    files = _list_files(paths)
    files = [file for file in files if not (is_output and is_output(file.path, file.root))]
    labels = [file for file in files if file.path.suffix.lower() in LABEL_SUFFIXES]
    sounds = [file for file in files if file.path.suffix.lower() not in LABEL_SUFFIXES]
    originals = set(without_twins([sound.path for sound in sounds if sound.asked_for]))
    originals |= set(without_twins([sound.path for sound in sounds]))
    sounds = [sound for sound in sounds if sound.path in originals]
    by_suffix = grouped(labels, lambda label: label.path.suffix.lower())
    pairs = {suffix: _pair(sounds, _without_tags(by_suffix.get(suffix, []), sounds)) for suffix in READABLE_LABELS}
    recordings: dict[object, Recording] = {}
    repeated = []
    for sound in sounds:
        paired = {suffix: pairs[suffix][_beside(sound)] for suffix in pairs if _beside(sound) in pairs[suffix]}
        if not sound.asked_for and not any(label.asked_for for label in paired.values()):
            continue
        recording = Recording(sound.path, sound.root, {suffix: label.path for suffix, label in paired.items()})
        identity = file_identity(sound.path)
        first = recordings.setdefault(identity, recording)
        if first is not recording and len(recording.labels) > len(first.labels):
            recordings[identity] = recording
            repeated.append(first.audio)
        elif first is not recording:
            repeated.append(recording.audio)
    found = list(recordings.values())
    return Found(found, _unused(labels, found), repeated)
