"""A recording's articulatory features, as tiers and as a table of frames."""

import re
from pathlib import Path

import numpy as np
from torch import Tensor

from stopnet.corpus.articulation import CONTINUA
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.files import write_numbers
from stopnet.model.model import Model

_BLOCK = 4096  # frames that are formatted at once


def frame_times(model: Model, frames: int) -> np.ndarray:
    """Each frame's centre in seconds."""
    return (np.arange(frames) * model.hop + model.window / 2) / SAMPLE_RATE


def _class_logits(model: Model, logits: Tensor) -> dict[str, Tensor]:
    """Each feature's logits, less the tasks that only serve continuous scores."""
    helpers = {name for name, (source, *_) in CONTINUA.items() if source in model.labels}
    return {task: values for task, values in model.by_task(logits).items() if task not in helpers}


def class_probabilities(model: Model, logits: Tensor) -> dict[str, Tensor]:
    """Each feature's posteriors `(frames, values)`. A softmax over so few values is fastest with the frames last."""
    return {task: values.T.softmax(0).T for task, values in _class_logits(model, logits).items()}


def frame_tiers(model: Model, logits: Tensor, duration: float) -> dict[str, list[tuple[float, float, str]]]:
    """For each feature, an interval for each run of frames with one value."""
    boundaries = (frame_times(model, len(logits)) - model.hop / 2 / SAMPLE_RATE).round(6)
    boundaries[:1] = 0
    tiers = {}
    for task, scores in _class_logits(model, logits).items():
        values = scores.numpy().argmax(1)
        starts = np.flatnonzero(np.diff(values, prepend=-1))
        times = [*boundaries[starts].tolist(), duration]
        names = [model.labels[task][value] for value in values[starts].tolist()]
        tiers[task] = list(zip(times, times[1:], names, strict=False))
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
    columns = [frame_times(model, len(logits)), *(part.numpy() for part in [*probabilities.values(), *scores.values()])]
    starts = range(0, len(logits), _BLOCK)
    write_numbers(path, header, (np.column_stack([part[at : at + _BLOCK] for part in columns]) for at in starts))
