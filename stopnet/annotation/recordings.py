"""The recordings that a user names, and the labels beside them."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from stopnet.corpus.aligned import Layout, phone_tiers, read_aligned, read_marks, read_words, tier_list
from stopnet.corpus.audio import SUFFIXES
from stopnet.corpus.discovery import group, stem, walk, with_suffix
from stopnet.corpus.textgrid import TextGrid, interval_tier, read_textgrid
from stopnet.corpus.timit import read_transcribed
from stopnet.corpus.utterance import SAMPLE_RATE, Utterance
from stopnet.errors import require
from stopnet.progress import say

LABELS = (".textgrid", ".phn", ".wrd")


@dataclass(frozen=True)
class Recording:
    """`files` share the audio's folder and stem. `name` is its outputs' relative path, less a suffix."""

    audio: Path
    files: list[Path]
    name: Path


def _sounds(files: list[Path]) -> list[Path]:
    """All but the `.WAV.wav` twins."""
    sounds = with_suffix(files, *SUFFIXES)
    return [path for path in sounds if not any(path.stem == other.name for other in sounds)]


def find_recordings(paths: Iterable[Path]) -> list[Recording]:
    """Outputs mirror the folders below the deepest one that holds all `paths`."""
    found: dict[str, tuple[Path, list[Path]]] = {}
    folders: dict[Path, dict[str, list[Path]]] = {}
    roots = []
    for path in paths:
        roots.append(os.path.abspath(path if path.is_dir() else path.parent))  # noqa: PTH100 (links are not followed)
        if path.is_dir():
            pairs = [(audio, files) for files in walk(path) for audio in _sounds(files)]
        else:
            if path.parent not in folders:
                folders[path.parent] = group(path.parent.iterdir() if path.parent.is_dir() else ())
            files = folders[path.parent].get(stem(path), [path])
            pairs = [(audio, files) for audio in (_sounds(files) if path.suffix.lower() in LABELS else []) or [path]]
        for audio, files in pairs:
            found.setdefault(os.path.abspath(audio), (audio, files))  # noqa: PTH100
    require(found, f"No audio was found in {', '.join(roots) or 'no paths'}.")
    root = os.path.commonpath(roots)
    return [
        Recording(audio, files, (own if len({audio, *_sounds(files)}) > 1 else own.with_suffix("")).relative_to(root))
        for own, (audio, files) in ((Path(key), pair) for key, pair in found.items())
    ]


class Labels(NamedTuple):
    """The user's tiers, and an utterance for each of their phone tiers by its owner, or one with no phones."""

    grid: TextGrid
    utterances: dict[str, Utterance]


def read_labels(recording: Recording, layout: Layout, length: int, edited: Path | None = None) -> Labels:
    """Labels from an `edited` output, or else from a TextGrid or `.phn` beside the audio of `length` samples."""
    audio, duration = recording.audio, length / SAMPLE_RATE
    path = edited or next(iter(with_suffix(recording.files, ".textgrid")), None)
    grid = read_textgrid(path) if path else TextGrid(0.0, duration, ())
    tiers = phone_tiers(path, grid, layout.tier) if path else []
    if path and (tiers or layout.tier):
        return Labels(
            grid, dict(zip((owner for owner, _ in tiers), read_aligned(audio, path, grid, layout, length), strict=True))
        )
    require(path or not layout.marks, f"{audio}: no TextGrid holds its marks, beside it or among the outputs.")
    marks = read_marks(path, grid, layout.marks) if path and layout.marks else ()
    if with_suffix(recording.files, ".phn"):
        own = read_transcribed(audio, recording.files, layout.speaker(audio), layout.channel)
        if not path:
            end = max(duration, own.phones[-1].end / SAMPLE_RATE)
            labelled = {"words": own.words, "phones": own.phones}
            seconds = {
                name: [(a / SAMPLE_RATE, b / SAMPLE_RATE, text) for a, b, text in tier]
                for name, tier in labelled.items()
                if tier
            }
            grid = TextGrid(0.0, end, tuple(interval_tier(name, 0.0, end, tier) for name, tier in seconds.items()))
        return Labels(grid, {"": Utterance(own.speaker, audio, own.phones, own.words, layout.channel, marks=marks)})
    if path and not layout.marks:
        say(f"{path}: has no phone tier, so stops are sought in the audio. Name one with --tier. {tier_list(grid)}")
    words = read_words(path, grid, "") if path else ()
    return Labels(grid, {"": Utterance(layout.speaker(audio), audio, (), words, layout.channel, marks=marks)})
