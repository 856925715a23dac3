"""`--by`: each group's measures and losses. A speaker's mean counts once, so intervals are over speakers."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import scipy

from stopnet.measuring.columns import MEASURES, Row, column_digits
from stopnet.runtime.grouping import grouped
from stopnet.study.tables.summary import trusted_values

COUNTS = ("expected", "found", "ok", "corrected", "excluded", "doubtful")
OUTCOME = "outcome of review"  # the key of a row's `Change.outcome`, which is no column of the table
NOT_SAID = "not said"  # the status of a stop that the list has and the recording lacks
_UNEVEN = 0.1  # a difference between two shares that matters
_UNLIKELY = 1.96  # standard errors


class Estimate(NamedTuple):
    """A mean with its 95% interval. A mean of one speaker has no interval."""

    mean: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def with_error(cls, mean: float, standard_error: float, degrees: float) -> "Estimate":
        reach = float(scipy.special.stdtrit(degrees, 0.975)) * standard_error
        return cls(mean, mean - reach, mean + reach)

    @classmethod
    def of(cls, values: Sequence[float]) -> "Estimate":
        if len(values) < 2:
            return cls(*values)
        error = statistics.stdev(values) / math.sqrt(len(values))
        return cls.with_error(statistics.fmean(values), error, len(values) - 1)

    def rounded(self, digits: int) -> list[float | None]:
        return [None if value is None else round(value, digits) for value in self]


def difference(means: dict[str, float], others: dict[str, float]) -> Estimate:
    """Estimate the difference of two groups' speaker means: paired if the speakers are the same, else Welch's."""
    if means.keys() == others.keys():
        return Estimate.of([means[speaker] - others[speaker] for speaker in means])
    if not (means and others):
        return Estimate()
    sides = [list(means.values()), list(others.values())]
    mean = statistics.fmean(sides[0]) - statistics.fmean(sides[1])
    if min(map(len, sides)) < 2:
        return Estimate(mean)
    variances = [statistics.variance(side) / len(side) for side in sides]
    spread = sum(variance**2 / (len(side) - 1) for variance, side in zip(variances, sides, strict=True))
    return Estimate.with_error(mean, math.sqrt(sum(variances)), sum(variances) ** 2 / spread if spread else 1)


@dataclass(frozen=True)
class Group:
    """The `rows` that have these `values` in the columns that are compared. Some rows may be `NOT_SAID`."""

    values: tuple[Any, ...]
    rows: list[Row]

    @property
    def name(self) -> str:
        return ", ".join("(empty)" if value == "" else str(value) for value in self.values)

    def speaker_means(self, measure: str) -> dict[str, float]:
        """Return each speaker's mean of `measure`, over the rows that are ok."""
        by_speaker = grouped(self.rows, lambda row: row["speaker"])
        values = {speaker: trusted_values(rows, measure) for speaker, rows in by_speaker.items()}
        return {speaker: statistics.fmean(trusted) for speaker, trusted in values.items() if trusted}

    def count(self, status: str) -> int:
        return sum(row["status"] == status for row in self.rows)

    def counts(self) -> list[int | None]:
        """Return the numbers that `COUNTS` names. `expected` is None without labels, since only they give it."""
        expected = len(self.rows) if any(row["phone"] for row in self.rows) else None
        found = sum(row.get("burst") is not None for row in self.rows)
        corrected = sum(row.get(OUTCOME) == "corrected" for row in self.rows)
        return [expected, found, self.count("ok"), corrected, self.count("excluded"), self.count("doubtful")]


def _in_order(value: Any) -> tuple[int, float, str]:
    """Return a sort key that puts numbers in order of size, even as text, then other text, then empty cells."""
    try:
        return 0, float(value), ""
    except ValueError:
        return 2 if value == "" else 1, 0.0, value


class Comparison:
    """The `groups` of rows for every combination of values in some `columns`."""

    def __init__(self, columns: Sequence[str], rows: Sequence[Row]) -> None:
        self.columns = list(columns)
        placeable = (row for row in rows if row["status"] != NOT_SAID or all(name in row for name in columns))
        by_values = grouped(
            placeable, lambda row: tuple("" if row.get(name) is None else row[name] for name in columns)
        )
        ordered = sorted(by_values, key=lambda values: list(map(_in_order, values)))
        self.groups = [Group(values, by_values[values]) for values in ordered]
        self._references = {group.values[1:]: group for group in reversed(self.groups)}

    def reference(self, group: Group) -> Group | None:
        """Return the first group that matches `group` in all but the first column, or None if that is `group`."""
        first = self._references[group.values[1:]]
        return None if first is group else first

    def vot_difference(self, group: Group) -> Estimate:
        reference = self.reference(group)
        return difference(group.speaker_means("vot_ms"), reference.speaker_means("vot_ms")) if reference else Estimate()

    def uneven_losses(self) -> list[str]:
        """Return a sentence for each group that has lost a clearly larger share of its stops than the others."""
        stops = sum(len(group.rows) for group in self.groups)
        ok = sum(group.count("ok") for group in self.groups)
        sentences = []
        for group in self.groups if len(self.groups) > 1 else ():
            size = len(group.rows)
            lost = 1 - group.count("ok") / size
            others = 1 - (ok - group.count("ok")) / (stops - size)
            error = math.sqrt(ok / stops * (1 - ok / stops) * (1 / size + 1 / (stops - size)))
            if lost - others > max(_UNEVEN, _UNLIKELY * error):
                sentences.append(
                    f"{group.name}: {lost:.0%} of its stops are not ok, against {others:.0%} of the others."
                )
        return sentences

    @property
    def header(self) -> list[str]:
        ends = ("", "_low", "_high")
        measures = [f"{measure}_{statistic}" for measure in MEASURES for statistic in ("mean", "low", "high")]
        return [
            *self.columns,
            "speakers",
            *COUNTS,
            *measures,
            "reference",
            *(f"vot_ms_difference{end}" for end in ends),
        ]

    def line(self, group: Group) -> list[Any]:
        """Return a group's cells, in the order of `header`."""
        line = [*group.values, len(group.speaker_means("vot_ms")), *group.counts()]
        for measure in MEASURES:
            line += Estimate.of(list(group.speaker_means(measure).values())).rounded((column_digits(measure) or 0) + 1)
        reference = self.reference(group)
        return [*line, reference and reference.name, *self.vot_difference(group).rounded(2)]
