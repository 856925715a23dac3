"""The study at a glance: each speaker's counts and typical values for each phone."""

import statistics
from collections import Counter
from collections.abc import Iterable
from typing import Any

from stopnet.measuring.columns import MEASURES, STATUSES, Row, column_digits, counts_for
from stopnet.measuring.task_columns import Tasks
from stopnet.runtime.grouping import grouped

_HEADER = [
    *("speaker", "phone", "place", "count"),
    *(status.replace(" ", "_") for status in STATUSES),
    *(f"{measure}_{statistic}" for measure in MEASURES for statistic in ("median", "iqr")),
]


def trusted_values(rows: Iterable[Row], measure: str) -> list[float]:
    return [row[measure] for row in rows if counts_for(row, measure)]


def median_and_spread(values: list[float]) -> tuple[float | None, float | None]:
    """Return the median and the interquartile range, which a single value does not have."""
    if len(values) < 2:
        return next(iter(values), None), None
    lower, median, upper = statistics.quantiles(values, method="inclusive")
    return median, upper - lower


def header(tasks: Tasks) -> list[str]:
    return [*_HEADER, *(f"{task}_{name}_count" for task, classes in tasks.items() for name in classes)]


def _class_counts(rows: list[Row], task: str, classes: list[str]) -> list[int | None]:
    """Count the stops of each class, less the doubtful and excluded ones. If that leaves none, the counts are empty."""
    counts = Counter(row[task] for row in rows if row[task] and not row["doubt"] and row["status"] != "excluded")
    return [counts[name] if counts else None for name in classes]


def summarise(rows: Iterable[Row], tasks: Tasks) -> list[list[Any]]:
    """Return a line under `header` for each speaker and phone. Stops without a label are grouped by their place."""
    groups = grouped(rows, lambda row: (row["speaker"], row["phone"], "" if row["phone"] else row["place"] or ""))
    lines = []
    for names in sorted(groups):
        members = groups[names]
        counts = Counter(row["status"] for row in members)
        line = [*names, len(members), *(counts[status] for status in STATUSES)]
        for measure in MEASURES:
            digits = (column_digits(measure) or 0) + 1
            line += [value and round(value, digits) for value in median_and_spread(trusted_values(members, measure))]
        for task, classes in tasks.items():
            line += _class_counts(members, task, classes)
        lines.append(line)
    return lines
