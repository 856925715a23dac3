"""The folder of results. No input, and no TextGrid that someone has edited, is ever replaced."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor

from stopnet.annotation.measure import Row
from stopnet.annotation.recordings import Labels, Recording
from stopnet.cache import fingerprint
from stopnet.corpus.aligned import named
from stopnet.corpus.articulation import CONTINUA
from stopnet.corpus.discovery import with_suffix
from stopnet.corpus.textgrid import TextGrid, interval_tier, read_textgrid, write_textgrid
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.files import write_numbers
from stopnet.model.model import Model

Entries = list[tuple[float, float, str]]
LEDGER = ".stopnet-written"  # a checksum for each TextGrid as it was written


def frame_times(model: Model, frames: int) -> Tensor:
    return (torch.arange(frames, dtype=torch.float64) * model.hop + model.window / 2) / SAMPLE_RATE


def class_probabilities(model: Model, logits: Tensor) -> dict[str, Tensor]:
    """Each feature's posteriors, less the tasks that only serve continuous scores."""
    helpers = {name for name, (source, *_) in CONTINUA.items() if source in model.labels}
    return {task: own for task, own in model.probabilities(logits).items() if task not in helpers}


def _stop_tiers(rows: list[Row]) -> dict[str, Entries]:
    timed = [(row["burst"], row["voicing_onset"]) for row in rows if row["status"] == "ok"]
    return {
        "VOT": [(burst, onset, "pos") if onset > burst else (onset, burst, "neg") for burst, onset in timed],
        "stop place": [(row["start"], row["end"], row["place"]) for row in rows if row["place"]],
    }


def _frame_tiers(model: Model, logits: Tensor, duration: float) -> dict[str, Entries]:
    boundaries = (frame_times(model, len(logits) + 1) - model.hop / 2 / SAMPLE_RATE).round(decimals=6)
    boundaries[0], boundaries[-1] = 0, duration
    tiers = {}
    for task, probabilities in class_probabilities(model, logits).items():
        values, counts = probabilities.argmax(1).unique_consecutive(return_counts=True)
        ends = counts.cumsum(0)
        runs = zip(boundaries[ends - counts].tolist(), boundaries[ends].tolist(), values.tolist(), strict=True)
        tiers[task] = [(start, end, model.labels[task][value]) for start, end, value in runs]
    return tiers


def annotated_grid(
    labels: Labels, rows: dict[str, list[Row]], model: Model, logits: Tensor, duration: float
) -> TextGrid:
    """The user's tiers as they were, then the new ones. A name that is taken gets a number."""
    new = {
        " - ".join(filter(None, [owner, name])): entries
        for owner, own in rows.items()
        for name, entries in _stop_tiers(own).items()
    }
    start, end, tiers = min(labels.grid.start, 0.0), labels.grid.end, list(labels.grid.tiers)
    end = duration if duration > end + 0.001 else end
    for name, entries in [*new.items(), *_frame_tiers(model, logits, end).items()]:
        taken = {tier.name.strip().casefold() for tier in tiers}
        names = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
        tiers.append(interval_tier(next(own for own in names if own.casefold() not in taken), start, end, entries))
    return TextGrid(start, end, tuple(tiers))


class Outputs:
    def __init__(self, directory: Path, recordings: list[Recording]) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        self.directory, self.ledger = directory, directory / LEDGER
        self.inputs = {path.resolve() for recording in recordings for path in recording.files}
        self.written = set(self.ledger.read_text().split()) if self.ledger.exists() else set()

    def path(self, recording: Recording, suffix: str) -> Path:
        return self.directory / f"{recording.name}{suffix}"

    def _grids(self, recording: Recording) -> Iterator[Path]:
        """Names in order of preference. Beside its audio, the plain name would pass for the user's labels."""
        plain = self.path(recording, ".TextGrid")
        if plain.parent.resolve() != recording.audio.parent.resolve():
            yield plain
        for number in itertools.count(1):
            yield self.path(recording, f".stopnet{f'-{number}' * (number > 1)}.TextGrid")

    def marked(self, recording: Recording, tier: str) -> Path | None:
        """The earlier output to take marks from: the one edited last, or else any if the input has no such tier."""
        earlier = [
            path
            for path in itertools.takewhile(Path.exists, self._grids(recording))
            if named(read_textgrid(path), tier)
        ]
        edited = [path for path in earlier if fingerprint(path) not in self.written]
        own = [path for path in with_suffix(recording.files, ".textgrid")[:1] if named(read_textgrid(path), tier)]
        latest = max([*own, *edited] or earlier[:1], key=lambda path: path.stat().st_mtime, default=None)
        if latest is None or latest in own:
            return None
        self.inputs.add(latest.resolve())
        return latest

    def write_grid(self, recording: Recording, grid: TextGrid) -> None:
        free = (
            p
            for p in self._grids(recording)
            if not p.exists() or (p.resolve() not in self.inputs and fingerprint(p) in self.written)
        )
        write_textgrid(path := next(free), grid)
        with self.ledger.open("a") as ledger:
            ledger.write(fingerprint(path) + "\n")

    def write_frames(self, recording: Recording, model: Model, logits: Tensor) -> None:
        """Signs become words in the header, since R would make `+voice` and `-voice` one name."""
        probabilities, scores = class_probabilities(model, logits), model.continuous(logits)
        values = [
            (task, re.sub("^-", "minus_", re.sub(r"^\+", "plus_", name)))
            for task in probabilities
            for name in model.labels[task]
        ]
        table = torch.cat([*probabilities.values(), *(score[:, None] for score in scores.values())], dim=1)
        pairs = zip(frame_times(model, len(table)).split(4096), table.split(4096), strict=True)
        blocks = (torch.cat([times[:, None], block], 1).round(decimals=4).numpy() for times, block in pairs)
        header = ["time", *(f"{task}_{name}" for task, name in values), *scores]
        write_numbers(self.path(recording, ".frames.csv"), header, blocks)
