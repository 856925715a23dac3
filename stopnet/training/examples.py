"""Rows of features with their targets: what every head is fitted on."""

import itertools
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
        clips: The rows' audio, for training end to end.
        words: `(all rows,)`: the number of each row's word, if words are held out.
        columns: Those of the features that are used, if not all.
        within_speakers: Whether only words are held out. Validation then holds out words in place of speakers too.

    Example:
        >>> train, validation = examples.split(seed=0)
        >>> loss = nn.functional.cross_entropy(nn.Linear(train.size, 3)(train.inputs()), train.truth[:, 0])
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
    words: Tensor | None = None
    columns: Tensor | None = None
    within_speakers: bool = False

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Tensor | slice) -> "Examples":
        return replace(self, rows=self.rows[index])

    @property
    def device(self) -> torch.device:
        return self.features.device

    @property
    def size(self) -> int:
        return self.features.shape[1] * (2 * self.reach + 1) if self.columns is None else len(self.columns)

    @property
    def classes(self) -> list[int]:
        return [len(names) for names in self.labels.values()]

    @property
    def truth(self) -> Tensor:
        """`(rows, tasks)`."""
        return self.targets[self.rows]

    @property
    def owners(self) -> Tensor:
        """`(rows,)`: the number of the speaker, or within speakers the word, with which each row is held out."""
        return (self.words if self.within_speakers and self.words is not None else self.speakers)[self.rows]

    @property
    def identity(self) -> object:
        inputs = self.features, self.columns, self.reach, self.clips and self.clips.segments
        return inputs, self.targets, self.utterances, self.rows

    def to(self, device: torch.device) -> "Examples":
        return replace(
            self,
            features=self.features.to(device),
            targets=self.targets.to(device),
            speakers=self.speakers.to(device),
            utterances=self.utterances.to(device),
            rows=self.rows.to(device),
            clips=self.clips and Clips(self.clips.segments.to(device), self.clips.front_end),
            words=None if self.words is None else self.words.to(device),
            columns=None if self.columns is None else self.columns.to(device),
        )

    def spans(self, names: list[str]) -> list[list[int]]:
        """`[start, stop]` of the columns of each of these sets."""
        ends = dict(zip(self.sets, itertools.accumulate(self.sets.values()), strict=True))
        return [[ends[name] - self.sets[name], ends[name]] for name in names]

    def only(self, names: list[str]) -> "Examples":
        """The view of these sets alone, of examples that have no `reach`."""
        if names == list(self.sets):
            return self
        columns = torch.cat([torch.arange(*span, device=self.device) for span in self.spans(names)])
        columns = columns if self.columns is None else self.columns[columns]
        return replace(self, columns=columns, sets={name: self.sets[name] for name in names})

    def inputs(self) -> Tensor:
        """`(rows, size)`. An utterance's end frames repeat."""
        if not self.reach:
            rows = self.features.index_select(0, self.rows)
            return rows if self.columns is None else rows.index_select(1, self.columns)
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

    def inner_masks(self, count: int, seed: int, by_words: bool = False) -> list[tuple[Tensor, Tensor]]:
        """`(training, held out)` masks over the rows that share no owner, nor `by_words` any word that is known."""
        owners = deal(self.owners, count, seed)
        masks = [(owners != group, owners == group) for group in range(count)]
        if by_words and self.words is not None and not self.within_speakers:
            words = deal(self.words[self.rows], count, seed)
            cells = itertools.product(masks, range(count))
            masks = [(inner & (words != group), held_out & (words == group)) for (inner, held_out), group in cells]
        return [(inner, held_out) for inner, held_out in masks if inner.any() and held_out.any()]

    def inner_folds(self, count: int, seed: int, by_words: bool = False) -> list[tuple["Examples", "Examples"]]:
        """The views of `inner_masks`."""
        return [(self[inner], self[held_out]) for inner, held_out in self.inner_masks(count, seed, by_words)]

    def split(self, seed: int) -> tuple["Examples", "Examples"]:
        """`(training, validation)`, which share none of their `owners`."""
        held_out = hold_out(self.owners, self.utterances[self.rows], seed)
        return self[~held_out], self[held_out]

    @torch.no_grad()
    def score(self, head: nn.Module, front_end: nn.Module | None = None) -> Tensor:
        """A head's class scores, `(rows, sum(classes))`: on the features, or on what `front_end` makes of the clips."""
        if front_end is not None and self.clips is not None:
            return head(extract(front_end, self.clips.exact(self.rows), self.device))
        step = PREDICTION_ROWS * (8 if self.features.is_cuda else 1)
        return torch.cat([head(self[start : start + step].inputs()) for start in range(0, max(len(self), 1), step)])
