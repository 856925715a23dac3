"""Rows of features with their targets: what every head is fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from stopnet.evaluation.splits import deal, hold_out
from stopnet.features.segments import Segments, extract

PREDICTION_ROWS = 4096
MARGIN = 800


class Clips(NamedTuple):
    """For training end to end: each row's segment with `MARGIN` more samples on both sides, and its front end."""

    segments: Segments
    front_end: nn.Module

    def exact(self, rows: Tensor) -> Segments:
        return Segments(self.segments.waveforms[rows, MARGIN:], self.segments.lengths[rows] - 2 * MARGIN)


@dataclass(frozen=True)
class Examples:
    """A view of `rows` in tables that all views share.

    `features` is `(all rows, size)`, made of the named `sets` of columns. `targets` is `(all rows, tasks)`: indices
    into `labels`, or -1 for unscored. `speakers` and `utterances` number each row's. With a `reach`, a row's input is
    that many rows on each side of it within its utterance, gathered when needed.
    """

    features: Tensor
    targets: Tensor
    labels: dict[str, list[str]]
    speakers: Tensor
    utterances: Tensor
    rows: Tensor
    sets: dict[str, int] = field(default_factory=dict)
    reach: int = 0
    clips: Clips | None = None

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Tensor | slice) -> "Examples":
        return replace(self, rows=self.rows[index])

    @property
    def device(self) -> torch.device:
        return self.features.device

    @property
    def size(self) -> int:
        return self.features.shape[1] * (2 * self.reach + 1)

    @property
    def classes(self) -> list[int]:
        return [len(names) for names in self.labels.values()]

    @property
    def truth(self) -> Tensor:
        """`(rows, tasks)`."""
        return self.targets[self.rows]

    def to(self, device: torch.device) -> "Examples":
        moved: dict[str, Any] = {name: value.to(device) for name, value in vars(self).items() if type(value) is Tensor}
        return replace(self, **moved, clips=self.clips and self.clips._replace(segments=self.clips.segments.to(device)))

    def inputs(self) -> Tensor:
        """`(rows, size)`. An utterance's end frames repeat."""
        if not self.reach:
            return self.features[self.rows]
        own = self.utterances[self.rows, None]
        first, after = (torch.searchsorted(self.utterances, own, right=right) for right in (False, True))
        index = self.rows[:, None] + torch.arange(-self.reach, self.reach + 1, device=self.device)
        return self.features[index.clamp(first, after - 1)].flatten(1)

    def sample(self, count: int | None, seed: int) -> "Examples":
        """At most `count` rows, in proportion to every combination of targets."""
        if count is None or count >= len(self):
            return self
        shuffled = self[torch.randperm(len(self), generator=torch.Generator().manual_seed(seed)).to(self.device)]
        radix = torch.tensor([1, *(size + 1 for size in self.classes[:-1])], device=self.device).cumprod(0)
        order = (shuffled.truth * radix).sum(1).argsort(stable=True)
        return shuffled[order[(2 * torch.arange(count, device=self.device) + 1) * len(self) // (2 * count)]]

    def inner_folds(self, count: int, seed: int) -> Iterator[tuple["Examples", "Examples"]]:
        """`(training, held out)` pairs that share no speaker."""
        groups = deal(self.speakers[self.rows], count, seed)
        return ((self[groups != group], self[groups == group]) for group in groups.unique())

    def split(self, seed: int) -> tuple["Examples", "Examples"]:
        """`(training, validation)`, which share no speaker."""
        held = hold_out(self.speakers[self.rows], self.utterances[self.rows], seed)
        return self[~held], self[held]

    @torch.no_grad()
    def score(self, head: nn.Module, front_end: nn.Module | None = None) -> Tensor:
        """A head's class scores, `(rows, sum(classes))`: on the features, or on what `front_end` makes of the clips."""
        if front_end is not None and self.clips is not None:
            return head(extract(front_end, self.clips.exact(self.rows), self.device))
        step = PREDICTION_ROWS * (8 if self.features.is_cuda else 1)
        return torch.cat([head(self[start : start + step].inputs()) for start in range(0, max(len(self), 1), step)])
