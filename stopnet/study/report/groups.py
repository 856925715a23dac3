"""`--by`: each group's measures and losses. A speaker's mean counts once, so intervals are over speakers."""

import functools
import math
import statistics
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from stopnet.measuring.columns import MEASURES, STATUSES, Row, column_digits
from stopnet.runtime.grouping import grouped
from stopnet.study.report.estimates import Difference, Estimate, difference
from stopnet.study.report.order import Orders, in_order
from stopnet.study.tables.summary import trusted_values

OUTCOME = "outcome of review"  # the key of what a user's decision did to a row, which is no column of the table
ADDED = "added"  # the `OUTCOME` of a stop that the user found, and stopnet had not
NOT_SAID = "not said"  # the status of a stop that the list has and the recording lacks
# Each stop that a group expects is in exactly one of these counts, which are named here with their statuses.
PARTS = {status.replace(" ", "_"): status for status in STATUSES} | {"missing": NOT_SAID}
_FIRST_COUNTS = ("expected", "found", "ok", "corrected", "excluded", "doubtful")
_UNEVEN = 0.1  # a difference between two shares that matters
_UNLIKELY = 1.96  # standard errors


def name_of(value: Any) -> str:
    return "(empty)" if value == "" else str(value)


@dataclass(frozen=True, eq=False)
class Group:
    """The `rows` that have these `values` in the columns that are compared. Some rows may be `NOT_SAID`."""

    values: tuple[Any, ...]
    rows: list[Row]

    @property
    def name(self) -> str:
        return ", ".join(map(name_of, self.values))

    @functools.cached_property
    def speaker_means(self) -> dict[str, dict[str, float]]:
        """Each speaker's mean over the rows that are ok, by measure."""
        means: dict[str, dict[str, float]] = {measure: {} for measure in MEASURES}
        for speaker, rows in grouped(self.rows, lambda row: row["speaker"]).items():
            for measure in MEASURES:
                if values := trusted_values(rows, measure):
                    means[measure][speaker] = statistics.fmean(values)
        return means

    @functools.cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {measure: Estimate.of(list(means.values())) for measure, means in self.speaker_means.items()}

    def stops_with(self, measure: str) -> int:
        """Return the number of stops that the mean of `measure` rests on."""
        return len(trusted_values(self.rows, measure))

    @property
    def loss(self) -> float:
        """The share of the stops that are not ok."""
        return sum(row["status"] != "ok" for row in self.rows) / len(self.rows)

    def counts(self) -> dict[str, int | None]:
        """Return the `PARTS` and the other counts. `expected` is None without labels, since only they give it."""
        statuses = Counter(row["status"] for row in self.rows)
        return {
            "expected": len(self.rows) if any(row["phone"] for row in self.rows) else None,
            **{name: statuses[status] for name, status in PARTS.items()},
            "found": sum(row.get("burst") is not None for row in self.rows),
            "corrected": sum(row.get(OUTCOME) in ("corrected", ADDED) for row in self.rows),
        }


def _loses_clearly_more(group: Group, other: Group) -> bool:
    """Say whether a group's loss exceeds another's by much, and by more than chance would give."""
    size = len(group.rows)
    other_size = len(other.rows)
    pooled = (group.loss * size + other.loss * other_size) / (size + other_size)
    steps = 1 / size + 1 / other_size
    error = math.sqrt(pooled * (1 - pooled) * steps)
    by_chance = _UNLIKELY * error + steps / 2  # Without Yates's correction, two stops against two could be enough.
    return group.loss - other.loss > max(_UNEVEN, by_chance)


class Comparison:
    """The `groups` of rows for every combination of values in some `columns`.

    `levels` has each column's values in order. `unplaced` counts the stops that are in no group, since they are
    `NOT_SAID` and only their sound could give the value of a column.
    """

    def __init__(self, columns: Sequence[str], rows: Sequence[Row], orders: Orders) -> None:
        self.columns = list(columns)
        placed = [row for row in rows if row["status"] != NOT_SAID or all(name in row for name in columns)]
        self.unplaced = len(rows) - len(placed)
        by_values = grouped(placed, lambda row: tuple("" if row.get(name) is None else row[name] for name in columns))
        self.levels = [
            in_order((values[position] for values in by_values), orders.get(column, ()))
            for position, column in enumerate(columns)
        ]
        self._ranks = [{value: rank for rank, value in enumerate(levels)} for levels in self.levels]
        self.groups = sorted((Group(*each) for each in by_values.items()), key=self.ranks)
        self._references = {group.values[1:]: group for group in reversed(self.groups)}

    def ranks(self, group: Group) -> list[int]:
        """Return the position of each of a group's values among its column's `levels`."""
        return [ranks[value] for ranks, value in zip(self._ranks, group.values, strict=True)]

    def reference(self, group: Group) -> Group | None:
        """Return the first group that matches `group` in all but the first column, or None if that is `group`."""
        first = self._references[group.values[1:]]
        return None if first is group else first

    def difference(self, group: Group, measure: str) -> Difference:
        reference = self.reference(group)
        return difference(group.speaker_means[measure], reference.speaker_means[measure]) if reference else Difference()

    @functools.cached_property
    def measures(self) -> list[str]:
        """The measures of which some group has a value."""
        return [measure for measure in MEASURES if any(group.speaker_means[measure] for group in self.groups)]

    def uneven_losses(self) -> list[str]:
        """Return a sentence for each group whose share of lost stops clearly differs from its reference's."""
        pairs = [(group, reference) for group in self.groups if (reference := self.reference(group))]
        ordered = (sorted(pair, key=lambda group: group.loss) for pair in pairs)
        return [
            f"{worse.name}: {worse.loss:.0%} of its stops are not ok, against {better.loss:.0%} of {better.name}."
            for better, worse in ordered
            if _loses_clearly_more(worse, better)
        ]

    def cells(self, group: Group, knows_speakers: bool) -> list[tuple[str, Any]]:
        """Return a group's line of `groups.csv`, as pairs of a column's name and its value."""
        counts = group.counts()
        reference = self.reference(group)
        means: list[tuple[str, Any]] = []
        differences: list[tuple[str, Any]] = []
        for measure in MEASURES:
            digits = (column_digits(measure) or 0) + 1
            names = [f"{measure}_{statistic}" for statistic in Estimate._fields]
            means += zip(names, group.estimates[measure].rounded(digits), strict=True)
            estimate, interval = self.difference(group, measure)
            names = [f"{measure}_difference{ending}" for ending in ("", "_low", "_high", "_interval")]
            differences += zip(names, [*estimate.rounded(digits), interval], strict=True)
        return [
            *zip(self.columns, group.values, strict=True),
            ("speakers", len(group.speaker_means["vot_ms"]) if knows_speakers else None),
            *((name, counts[name]) for name in _FIRST_COUNTS),
            *means,
            ("reference", reference and reference.name),
            *differences,
            *((name, counts[name]) for name in PARTS if name not in _FIRST_COUNTS),
        ]
