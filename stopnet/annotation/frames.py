"""A recording's articulatory features, as tiers and as a table of frames."""

import re
from pathlib import Path

import torch
from torch import Tensor

from stopnet.corpus.articulation import CONTINUA
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.files import write_numbers
from stopnet.model.model import Model

_BLOCK = 4096  # frames that are formatted at once


def frame_times(model: Model, frames: int) -> Tensor:
    """Each frame's centre in seconds."""
    return (torch.arange(frames, dtype=torch.float64) * model.hop + model.window / 2) / SAMPLE_RATE


def class_probabilities(model: Model, logits: Tensor) -> dict[str, Tensor]:
    """Each feature's posteriors, less the tasks that only serve continuous scores."""
    helpers = {name for name, (source, *_) in CONTINUA.items() if source in model.labels}
    return {task: values for task, values in model.probabilities(logits).items() if task not in helpers}


def frame_tiers(model: Model, logits: Tensor, duration: float) -> dict[str, list[tuple[float, float, str]]]:
    """For each feature, an interval for each run of frames with one value."""
    boundaries = (frame_times(model, len(logits) + 1) - model.hop / 2 / SAMPLE_RATE).round(decimals=6)
    boundaries[0] = 0
    boundaries[-1] = duration
    tiers = {}
    for task, probabilities in class_probabilities(model, logits).items():
        values, counts = probabilities.argmax(1).unique_consecutive(return_counts=True)
        ends = counts.cumsum(0)
        runs = zip(boundaries[ends - counts].tolist(), boundaries[ends].tolist(), values.tolist(), strict=True)
        tiers[task] = [(start, end, model.labels[task][value]) for start, end, value in runs]
    return tiers


def _column_name(task: str, value: str) -> str:
    """Signs become words, since R would make `+voice` and `-voice` one name."""
    value = re.sub(r"^\+", "plus_", value)
    value = re.sub("^-", "minus_", value)
    return f"{task}_{value}"


def write_frames(path: Path, model: Model, logits: Tensor) -> None:
    probabilities = class_probabilities(model, logits)
    scores = model.continuous(logits)
    header = ["time", *(_column_name(task, value) for task in probabilities for value in model.labels[task]), *scores]
    table = torch.cat([*probabilities.values(), *(score[:, None] for score in scores.values())], dim=1)
    pairs = zip(frame_times(model, len(table)).split(_BLOCK), table.split(_BLOCK), strict=True)
    blocks = (torch.cat([times[:, None], block], dim=1).round(decimals=4).numpy() for times, block in pairs)
    write_numbers(path, header, blocks)
