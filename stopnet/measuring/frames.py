"""A recording's articulatory features, as tiers and as a table of frames."""

import re

import numpy as np
import torch
from torch import Tensor, nn

from stopnet.audio.units import SAMPLE_RATE
from stopnet.model.model import Model
from stopnet.networks.folding import with_folded_norms
from stopnet.phonetics.articulation import CONTINUA


def _column_name(feature: str, value: str) -> str:
    """Return a column's name, with signs spelled out, since R would make `+voice` and `-voice` one name."""
    value = re.sub(r"^\+", "plus_", value)
    value = re.sub("^-", "minus_", value)
    return f"{feature}_{value}"


class FrameColumns(nn.Module):
    """A frame model that gives the frame table's columns: each feature's posteriors, then the continuous scores.

    `features` has each feature's values, without the tasks that only serve those scores. `names` names every column.
    """

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = with_folded_norms(model)
        helpers = {name for name, (source, *_) in CONTINUA.items() if source in model.labels}
        self.features = {task: values for task, values in model.labels.items() if task not in helpers}
        self.names = [_column_name(feature, value) for feature, values in self.features.items() for value in values]
        self.names += model.continuous(torch.zeros(sum(model.classes))).keys()
        self.sets = {"columns": len(self.names)}
        self.window = model.window
        self.hop = model.hop
        self.margin = model.margin

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """Map `waveforms` `(batch, samples)` and `lengths` `(batch,)` to `(batch, frames, columns)`."""
        logits = self.model(waveforms, lengths)
        by_task = self.model.by_task(logits)
        # A softmax over so few values is fastest with the frames last.
        posteriors = [by_task[feature].mT.softmax(1).mT for feature in self.features]
        scores = [score[:, :, None] for score in self.model.continuous(logits).values()]
        return torch.cat([*posteriors, *scores], dim=2)

    def times(self, frames: int) -> np.ndarray:
        """Return each frame's centre in seconds."""
        return (np.arange(frames) * self.hop + self.window / 2) / SAMPLE_RATE

    def posteriors(self, table: np.ndarray) -> dict[str, np.ndarray]:
        """Split a recording's `table` `(frames, columns)` into each feature's posteriors `(frames, values)`."""
        ends = np.cumsum([len(values) for values in self.features.values()])
        return dict(zip(self.features, np.split(table, ends, axis=1), strict=False))


def frame_tiers(columns: FrameColumns, table: np.ndarray, duration: float) -> dict[str, list[tuple[float, float, str]]]:
    """Return a tier for each feature, with an interval for each run of frames that share their likeliest value."""
    boundaries = (columns.times(len(table)) - columns.hop / 2 / SAMPLE_RATE).round(6)
    boundaries[:1] = 0
    tiers = {}
    for feature, posteriors in columns.posteriors(table).items():
        values = posteriors.argmax(1)
        starts = np.flatnonzero(values != np.append(-1, values[:-1]))
        times = [*boundaries[starts].tolist(), duration]
        names = [columns.features[feature][value] for value in values[starts].tolist()]
        tiers[feature] = list(zip(times, times[1:], names, strict=False))
    return tiers
