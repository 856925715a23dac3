"""Rows of features with their targets: what every head is fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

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
        return Segments(self.segments.waveforms[rows, MARGIN:-MARGIN], self.segments.lengths[rows] - 2 * MARGIN)


@dataclass(frozen=True)
class Examples:
    """A view of `rows` in tables that all views share. Indexing it gives a smaller view.

    Args:
        features: `(all rows, size)`.
        targets: `(all rows, tasks)`: indices into `labels`, or -1 for unscored.
        labels: Each task's classes.
        speakers: `(all rows,)`: the number of each row's speaker.
        utterances: `(all rows,)`: the number of each row's utterance.
        rows: The indices of this view's rows.
        sets: The name and the number of each set of columns of the features.
        reach: A row's input has this many rows on each side of it, within its utterance, gathered when needed.

    Example:
        >>> train, validation = examples.split(seed=0)
        >>> loss = nn.functional.cross_entropy(head(train.inputs()), train.truth[:, 0])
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

    @property
    def identity(self) -> object:
        return self.features, self.targets, self.utterances, self.rows, self.reach, self.clips and self.clips.segments

    def to(self, device: torch.device) -> "Examples":
        return replace(
            self,
            features=self.features.to(device),
            targets=self.targets.to(device),
            speakers=self.speakers.to(device),
            utterances=self.utterances.to(device),
            rows=self.rows.to(device),
            clips=self.clips and Clips(self.clips.segments.to(device), self.clips.front_end),
        )

    def inputs(self) -> Tensor:
        """`(rows, size)`. An utterance's end frames repeat."""
        if not self.reach:
            return self.features[self.rows]
        utterances = self.utterances[self.rows, None]
        first = torch.searchsorted(self.utterances, utterances)
        last = torch.searchsorted(self.utterances, utterances, right=True) - 1
        context = self.rows[:, None] + torch.arange(-self.reach, self.reach + 1, device=self.device)
        return self.features[context.clamp(first, last)].flatten(1)

    def sample(self, count: int | None, seed: int) -> "Examples":
        """At most `count` rows, in proportion to every combination of targets."""
        if count is None or count >= len(self):
            return self
        generator = torch.Generator().manual_seed(seed)
        shuffled = self[torch.randperm(len(self), generator=generator).to(self.device)]
        radix = torch.tensor([1, *(size + 1 for size in self.classes[:-1])], device=self.device).cumprod(0)
        by_combination = (shuffled.truth * radix).sum(1).argsort(stable=True)
        evenly_spaced = (2 * torch.arange(count, device=self.device) + 1) * len(self) // (2 * count)
        return shuffled[by_combination[evenly_spaced]]

    def inner_folds(self, count: int, seed: int) -> Iterator[tuple["Examples", "Examples"]]:
        """`(training, held out)` pairs that share no speaker."""
        groups = deal(self.speakers[self.rows], count, seed)
        return ((self[groups != group], self[groups == group]) for group in groups.unique())

    def split(self, seed: int) -> tuple["Examples", "Examples"]:
        """`(training, validation)`, which share no speaker."""
        held_out = hold_out(self.speakers[self.rows], self.utterances[self.rows], seed)
        return self[~held_out], self[held_out]

    @torch.no_grad()
    def score(self, head: nn.Module, front_end: nn.Module | None = None) -> Tensor:
        """A head's class scores, `(rows, sum(classes))`: on the features, or on what `front_end` makes of the clips."""
        if front_end is not None and self.clips is not None:
            return head(extract(front_end, self.clips.exact(self.rows), self.device))
        step = PREDICTION_ROWS * (8 if self.features.is_cuda else 1)
        return torch.cat([head(self[start : start + step].inputs()) for start in range(0, max(len(self), 1), step)])
