"""The sections that every classification report has. Scores are `scores[task][system]`, as in `metrics.json`."""

from typing import Any

import torch
from torch import Tensor

from stopnet.report import figures
from stopnet.report.page import Section

Scores = dict[str, dict[str, dict[str, Any]]]


def _interval(score: dict[str, Any]) -> str:
    low, high = score["interval"]
    return f"{low:.1f}-{high:.1f}"


def with_interval(score: dict[str, Any]) -> str:
    return f"{score['accuracy']:.1f} ({_interval(score)})"


def accuracy_table(title: str, scores: Scores, unit: str) -> Section:
    """A row for each task and a column for each system, or for one task, a row for each system."""
    if len(scores) == 1:
        (systems,) = scores.values()
        rows = [[name, score["accuracy"], _interval(score), score["count"]] for name, score in systems.items()]
        return Section(title, "", ["system", "accuracy %", "95% interval", unit], rows)
    names = list(dict.fromkeys(name for systems in scores.values() for name in systems))
    rows = []
    for task, systems in scores.items():
        cells = [with_interval(systems[name]) if name in systems else None for name in names]
        count = max(score["count"] for score in systems.values())
        rows.append([task, *cells, count])
    return Section(title, "Percent, with 95% intervals.", ["", *names, unit], rows)


def significance_table(title: str, text: str, values: dict[str, dict[str, float]]) -> list[Section]:
    rows = [
        [task, pair.replace("_vs_", " and "), f"{p:.2g}"] for task, pairs in values.items() for pair, p in pairs.items()
    ]
    return [Section(title, text, ["task", "systems", "p"], rows)] if rows else []


def confusion_figure(scores: Scores) -> Section:
    matrices = {
        f"{task}: {system}": (score["labels"], score["confusions"])
        for task, systems in scores.items()
        for system, score in systems.items()
        if "confusions" in score
    }
    return Section("Confusion matrices", image=figures.confusion_matrices(matrices))


def speaker_table(speakers: list[str], owners: Tensor, correct: dict[str, Tensor], unit: str) -> Section:
    """`owners` `(rows,)` indexes `speakers`, and `correct` has each system's score from 0 to 1 on each row."""
    counts = torch.bincount(owners, minlength=len(speakers))
    totals = [torch.bincount(owners, hits.double(), len(speakers)) for hits in correct.values()]
    columns = [(100 * total / counts).tolist() for total in totals]
    rows = [row for row in zip(speakers, counts.tolist(), *columns, strict=True) if row[1]]
    return Section("Accuracy by speaker", "", ["speaker", unit, *correct], rows)
