"""Scharenborg, Wan & Moore's measures, from each system's scores on held-out frames."""

import functools
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from stopnet.evaluation import frames as measures
from stopnet.evaluation.metrics import accuracy, compare_systems, permutation_test, predict, score_task
from stopnet.experiments.frames.labelled import Frames
from stopnet.report.scores import Scores
from stopnet.training.examples import Examples


@dataclass(frozen=True)
class FrameResults:
    """Each system's `scores` on the `tested` rows of `frames`. `forgive` is in frames on each side of a boundary."""

    frames: Frames
    tested: Examples
    scores: dict[str, Tensor]
    forgive: int = 0

    @functools.cached_property
    def predicted(self) -> dict[str, Tensor]:
        """Each system's classes, `(rows, tasks)`."""
        return {system: predict(values, self.tested.classes) for system, values in self.scores.items()}

    @property
    def columns(self) -> dict[str, int]:
        """The features that are classes, as opposed to continua, with their columns of the targets."""
        return {
            task: column for column, task in enumerate(self.tested.labels) if not self.frames.table.is_continuum(task)
        }

    @functools.cached_property
    def utterances(self) -> Tensor:
        return self.tested.utterances[self.tested.rows]

    @functools.cached_property
    def _is_speech(self) -> Tensor:
        silent = torch.tensor([self.frames.corpus.phones[phone].kind == "silence" for phone in self.frames.table.rows])
        return ~silent[self.frames.phones[self.tested.rows]]

    def _score(self, truth: Tensor, predicted: Tensor, labels: list[str]) -> dict[str, Any]:
        score = score_task(truth, predicted, labels, self.utterances)
        score["values"] = {}
        for value, (name, counts) in enumerate(zip(labels, score["confusions"], strict=True)):
            if total := sum(counts):
                rows = truth == value
                score["values"][name] = accuracy(predicted[rows] == value, self.utterances[rows]) | {
                    "share": 100 * total / score["count"],
                    "taken_for": {other: 100 * count / total for other, count in zip(labels, counts, strict=True)},
                }
        score["chance"] = measures.chance(truth, self._is_speech)
        score["label_changes"] = measures.changes(predicted, self.utterances)
        if self.forgive:
            right = measures.forgiven(truth, predicted, self.tested.rows, self.utterances, self.forgive)
            score["forgiving"] = accuracy(right[truth >= 0], self.utterances[truth >= 0])
        return score

    @functools.cached_property
    def by_task(self) -> Scores:
        truth = self.tested.truth
        return {
            task: {
                system: self._score(truth[:, column], classes[:, column], self.tested.labels[task])
                for system, classes in self.predicted.items()
            }
            for task, column in self.columns.items()
        }

    @property
    def means(self) -> dict[str, float]:
        tasks = self.by_task.values()
        return {system: sum(systems[system]["accuracy"] for systems in tasks) / len(tasks) for system in self.scores}

    @functools.cached_property
    def significance(self) -> dict[str, dict[str, float]]:
        test = functools.partial(permutation_test, groups=self.utterances)
        correct = {system: classes == self.tested.truth for system, classes in self.predicted.items()}
        return {
            task: compare_systems({system: right[:, column] for system, right in correct.items()}, test)
            for task, column in self.columns.items()
        }
