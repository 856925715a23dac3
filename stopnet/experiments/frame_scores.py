"""Scharenborg, Wan & Moore's measures and tables, from each system's scores on held-out frames."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.evaluation import frames as measures
from stopnet.evaluation.metrics import accuracy, confusions, permutation_test
from stopnet.experiments.validation import compare, predict, score_task
from stopnet.report.page import Section
from stopnet.report.scores import Scores, accuracy_table, confusion_figure, significance_table, speaker_table
from stopnet.tokens.frames import Frames
from stopnet.training.examples import Examples

CONFUSIONS = 12


@dataclass(frozen=True)
class FrameResults:
    """Each system's `scores` on the `tested` rows of `frames`."""

    frames: Frames
    tested: Examples
    scores: dict[str, Tensor]
    forgive: int = 0

    @functools.cached_property
    def predicted(self) -> dict[str, Tensor]:
        return {system: predict(own, self.tested.classes) for system, own in self.scores.items()}

    @property
    def columns(self) -> dict[str, int]:
        """The features that are classes, as opposed to continua."""
        return {task: at for at, task in enumerate(self.tested.labels) if not self.frames.table.is_continuum(task)}

    @property
    def utterances(self) -> Tensor:
        return self.tested.utterances[self.tested.rows]

    @functools.cached_property
    def by_task(self) -> Scores:
        truths, utterances, table = self.tested.truth, self.utterances, self.frames.table
        silent = torch.tensor([self.frames.corpus.phones[phone].kind == "silence" for phone in table.rows])
        speech, result = ~silent[self.frames.phones[self.tested.rows]], {}
        for task, at in self.columns.items():
            truth, labels, systems = truths[:, at], self.tested.labels[task], {}
            for system, own in self.predicted.items():
                score = score_task(truth, own[:, at], labels, utterances)
                score["values"] = {
                    name: accuracy(own[truth == value, at] == value, utterances[truth == value])
                    | {"share": 100 * sum(row) / score["count"]}
                    | {"taken_for": {other: 100 * count / sum(row) for other, count in zip(labels, row, strict=True)}}
                    for value, (name, row) in enumerate(zip(labels, score["confusions"], strict=True))
                    if sum(row)
                }
                score |= {
                    "chance": measures.chance(truth, speech),
                    "label_changes": measures.changes(own[:, at], utterances),
                }
                if self.forgive:
                    right = measures.forgiven(truth, own[:, at], self.tested.rows, utterances, self.forgive)
                    score["forgiving"] = accuracy(right[truth >= 0], utterances[truth >= 0])
                systems[system] = score
            result[task] = systems
        return result

    @property
    def means(self) -> dict[str, float]:
        return {
            system: sum(own[system]["accuracy"] for own in self.by_task.values()) / len(self.by_task)
            for system in self.scores
        }

    @functools.cached_property
    def significance(self) -> dict[str, dict[str, float]]:
        test = functools.partial(permutation_test, groups=self.utterances)
        truth = self.tested.truth
        return {
            task: compare({s: own[:, at] == truth[:, at] for s, own in self.predicted.items()}, test)
            for task, at in self.columns.items()
        }

    def _confusions(self, system: str) -> list[Section]:
        by_value = [
            (task, name, other, share)
            for task, own in self.by_task.items()
            for name, value in own[system]["values"].items()
            for other, share in value["taken_for"].items()
            if other != name
        ]
        phones, names, by_phone = self.frames.phones[self.tested.rows], list(self.frames.table.rows), []
        truths = self.frames.table.targets()
        for task, at in self.columns.items():
            counts = confusions(phones, self.predicted[system][:, at], len(names), len(self.tested.labels[task]))
            for phone, value in counts.nonzero().tolist():
                if truths[phone, at] not in (-1, value):
                    count = int(counts[phone, value])
                    by_phone.append(
                        (
                            task,
                            names[phone],
                            self.tested.labels[task][value],
                            100 * count / int(counts[phone].sum()),
                            count,
                        )
                    )
        return [
            Section(
                f"Most frequent confusions: {system}",
                "",
                ["feature", "value", "taken for", "% of its frames"],
                sorted(by_value, key=lambda row: -row[3])[:CONFUSIONS],
            ),
            Section(
                f"Most frequent confusions by phone: {system}",
                "",
                ["feature", "phone", "taken for", "% of its frames", "frames"],
                sorted(by_phone, key=lambda row: -row[4])[:CONFUSIONS],
            ),
        ]

    def sections(self, title: str) -> list[Section]:
        scores, systems, truth = self.by_task, list(self.scores), self.tested.truth
        main = accuracy_table(title, scores, "frames")
        mean = [["mean", *self.means.values(), None]] * (len(scores) > 1)
        sections = [
            Section(
                title, "Percent, with 95% intervals from resampling whole utterances.", main.header, [*main.rows, *mean]
            )
        ]
        if self.forgive:
            lenient = {
                task: {system: score["forgiving"] for system, score in own.items()} for task, own in scores.items()
            }
            sections.append(accuracy_table(f"Forgiving ±{self.forgive} frames at phone boundaries", lenient, "frames"))
        rows = [
            [
                task,
                own[systems[0]]["chance"],
                measures.changes(truth[:, self.columns[task]], self.utterances),
                *(score["label_changes"] for score in own.values()),
            ]
            for task, own in scores.items()
        ]
        header = ["feature", "chance %", "changes in the labels", *(f"changes: {system}" for system in systems)]
        sections.append(
            Section("Chance level, and label changes between frames", "Chance leaves silence out.", header, rows)
        )
        rows = [
            [f"{task}: {name}", value["share"], *(score["values"][name]["accuracy"] for score in own.values())]
            for task, own in scores.items()
            for name, value in own[systems[0]]["values"].items()
        ]
        sections.append(Section("Accuracy by value", "", ["value", "% of frames", *systems], rows))
        text = "A paired permutation test on whole utterances, since frames are not independent."
        sections += significance_table("Significance", text, self.significance)
        sections += [section for system in systems for section in self._confusions(system)]
        columns = list(self.columns.values())
        correct = {
            system: (own == truth)[:, columns].sum(1) / (truth[:, columns] >= 0).sum(1).clamp(min=1)
            for system, own in self.predicted.items()
        }
        owners = self.tested.speakers[self.tested.rows]
        return [
            *sections,
            confusion_figure(scores),
            speaker_table(self.frames.corpus.speakers, owners, correct, "frames"),
        ]

    def table(self, folds: list[str]) -> tuple[list[str], Iterator[list[Any]]]:
        """A row for each frame: each feature's true value, and each system's value or continuous score."""
        labels, utterances = self.tested.labels, self.frames.corpus.utterances
        columns: dict[str, Any] = {}
        for at, (task, names) in enumerate(labels.items()):
            columns[task] = map([*names, ""].__getitem__, self.tested.truth[:, at].tolist())
            for system, own in self.scores.items():
                part = own.split(self.tested.classes, dim=1)[at]
                if task in self.columns:
                    columns[f"{task}_{system}"] = map(names.__getitem__, part.argmax(1).tolist())
                else:
                    columns[f"{task}_{system}"] = (part[:, 1] - part[:, 0]).double().round(decimals=3).tolist()
        times, phones = (
            (self.frames.times[self.tested.rows].double() / SAMPLE_RATE).tolist(),
            list(self.frames.table.rows),
        )
        rows = zip(
            self.utterances.tolist(),
            times,
            self.frames.phones[self.tested.rows].tolist(),
            folds,
            *columns.values(),
            strict=True,
        )
        return ["file", "speaker", "time", "phone", "fold", *columns], (
            [str(utterances[at].path), utterances[at].speaker, time, phones[phone], *rest]
            for at, time, phone, *rest in rows
        )
