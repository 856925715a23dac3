"""What a network is trained to do: each task's share of its outputs, and the loss on them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from stopnet.runtime.errors import StopnetError


class Batch(NamedTuple):
    """`inputs` are feature rows `(batch, size)`, or waveforms `(batch, samples)` with their `lengths` `(batch,)`.

    `targets` is `(batch, [frames,] targets)`. A class of -1 is not scored.
    """

    inputs: Tensor
    lengths: Tensor | None
    targets: Tensor


class Task(Protocol):
    @property
    def name(self) -> str: ...

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        """The mean loss of all the network's `outputs` `(batch, [frames,] columns)`."""


def _classes_of(outputs: Tensor, batch: Batch, columns: slice, target: int) -> tuple[Tensor, Tensor]:
    """One task's scores `(rows, classes)` and true classes `(rows,)`, where a row is a token or a frame."""
    return outputs[..., columns].flatten(0, -2).float(), batch.targets[..., target].flatten().long()


@dataclass(frozen=True)
class Classification:
    """Cross-entropy between the outputs in `columns` and the target numbered `target`."""

    name: str
    columns: slice
    target: int
    temperature: float = 1.0
    smoothing: float = 0.0
    weight: float = 1.0

    def row_losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        """Return the loss of each token or frame, `(rows,)`. One that is not scored has none."""
        scores, truth = _classes_of(outputs, batch, self.columns, self.target)
        return self.weight * nn.functional.cross_entropy(
            scores / self.temperature, truth, ignore_index=-1, reduction="none", label_smoothing=self.smoothing
        )

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return self.row_losses(outputs, batch).mean()


@dataclass(frozen=True)
class SoftClassification:
    """Cross-entropy against the probabilities in the same `columns` of the targets. Their sum is a row's weight."""

    name: str
    columns: slice

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        log_probabilities = outputs[..., self.columns].float().log_softmax(-1)
        return -(batch.targets[..., self.columns] * log_probabilities).sum(-1).mean()


@dataclass(frozen=True)
class Hinge:
    """The hinge loss on the true class's score, which is its worst margin against any rival."""

    name: str
    columns: slice
    target: int

    def row_losses(self, outputs: Tensor, batch: Batch) -> Tensor:
        """Return the loss of each token or frame, `(rows,)`. One that is not scored has none."""
        scores, truth = _classes_of(outputs, batch, self.columns, self.target)
        is_true = truth[:, None] == torch.arange(scores.shape[1], device=scores.device)
        return ((1 - scores).relu() * is_true).sum(1)

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        return self.row_losses(outputs, batch).mean()


@dataclass(frozen=True)
class Detection:
    """Binary cross-entropy in each of `columns`, against the targets in the same columns. A negative one is unknown."""

    name: str
    columns: slice
    weight: float = 1.0

    def loss(self, outputs: Tensor, batch: Batch) -> Tensor:
        logits = outputs[..., self.columns].float()
        targets = batch.targets[..., self.columns].float()
        losses = nn.functional.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), reduction="none")
        return self.weight * (losses * (targets >= 0)).sum(-1).mean()


def row_errors(task: Task, outputs: Tensor, batch: Batch) -> Tensor:
    """Return `(rows,)`, which is 1 for each token or frame that is given a wrong class."""
    if not isinstance(task, Classification | Hinge):
        raise StopnetError("Only a classifier has an error rate. Set the schedule's criterion to loss.")
    scores, truth = _classes_of(outputs, batch, task.columns, task.target)
    return ((scores.argmax(1) != truth) & (truth >= 0)).float()


def error_rate(task: Task, outputs: Tensor, batch: Batch) -> Tensor:
    """Return the share of the batch's rows that are given a wrong class."""
    return row_errors(task, outputs, batch).mean()


def _layout(labels: dict[str, list[str]]) -> Iterator[tuple[str, slice, int]]:
    """Each task's name, its columns of the outputs and its column of the targets."""
    ends = itertools.accumulate(map(len, labels.values()))
    for target, ((name, classes), end) in enumerate(zip(labels.items(), ends, strict=True)):
        yield name, slice(end - len(classes), end), target


def classification_tasks(
    labels: dict[str, list[str]], temperature: float = 1.0, smoothing: float = 0.0
) -> list[Classification]:
    return [Classification(*place, temperature, smoothing) for place in _layout(labels)]


def soft_tasks(labels: dict[str, list[str]]) -> list[Task]:
    return [SoftClassification(name, columns) for name, columns, _ in _layout(labels)]


def hinge_tasks(labels: dict[str, list[str]]) -> list[Task]:
    return [Hinge(*place) for place in _layout(labels)]
