"""The sections that every classification report has. Scores are `scores[task][system]`, as in `metrics.json`."""

from typing import Any

import torch
from torch import Tensor

from stopnet.report import figures
from stopnet.report.page import Section

Scores = dict[str, dict[str, dict[str, Any]]]
MAJORITY = "majority class"


def interval_of(score: dict[str, Any]) -> str:
    if score["interval"] is None:
        return "none"
    low, high = score["interval"]
    return f"{low:.1f}-{high:.1f}"


def with_interval(score: dict[str, Any]) -> str:
    return f"{score['accuracy']:.1f} ({interval_of(score)})"


def majority_of(systems: dict[str, dict[str, Any]]) -> float | None:
    """The accuracy of the majority class in one task. A task without classes has none."""
    return next((score["majority"] for score in systems.values() if "majority" in score), None)


def accuracy_table(title: str, scores: Scores, unit: str) -> Section:
    """A row for each task and a column for each system, or for one task, a row for each system."""
    has_classes = any(majority_of(systems) is not None for systems in scores.values())
    if len(scores) == 1:
        (systems,) = scores.values()
        rows = [[name, score["accuracy"], interval_of(score), score["count"]] for name, score in systems.items()]
        rows += [[MAJORITY, majority_of(systems), None, None]] if has_classes else []
        return Section(title, "", ["system", "accuracy %", "95% interval", unit], rows)
    names = list(dict.fromkeys(name for systems in scores.values() for name in systems))
    rows = []
    for task, systems in scores.items():
        cells = [with_interval(systems[name]) if name in systems else None for name in names]
        count = max(score["count"] for score in systems.values())
        majority_cell = [majority_of(systems)] if has_classes else []
        rows.append([task, *cells, *majority_cell, count])
    majority_column = [MAJORITY] if has_classes else []
    return Section(title, "Percent, with 95% intervals.", ["", *names, *majority_column, unit], rows)


def significance_table(title: str, text: str, values: dict[str, dict[str, float]]) -> list[Section]:
    rows = [
        [task, pair.replace("_vs_", " and "), f"{p:.2g}"] for task, pairs in values.items() for pair, p in pairs.items()
    ]
    return [Section(title, text, ["task", "systems", "p"], rows, is_printed=True)] if rows else []


def confusion_figure(scores: Scores) -> Section:
    matrices = {
        f"{task}: {system}": (score["labels"], score["confusions"])
        for task, systems in scores.items()
        for system, score in systems.items()
        if "confusions" in score
    }
    return Section("Confusion matrices", image=figures.confusion_matrices(matrices))


def speaker_table(speakers: list[str], owners: Tensor, correct: dict[str, Tensor], unit: str, truth: Tensor) -> Section:
    """`owners` `(rows,)` indexes `speakers`, and `correct` has each system's score from 0 to 1 on each row.

    `truth` `(rows, tasks)` gives the majority class, which is that of all the speakers together.
    """
    is_scored = truth >= 0
    commonest = torch.stack([torch.bincount(task[task >= 0], minlength=1).argmax() for task in truth.T])
    correct = correct | {MAJORITY: (truth == commonest).sum(1) / is_scored.sum(1).clamp(min=1)}
    counts = torch.bincount(owners, minlength=len(speakers))
    totals = [torch.bincount(owners, hits.double(), len(speakers)) for hits in correct.values()]
    columns = [(100 * total / counts).tolist() for total in totals]
    rows = [row for row in zip(speakers, counts.tolist(), *columns, strict=True) if row[1]]
    return Section("Accuracy by speaker", "", ["speaker", unit, *correct], rows)
