"""Means and their differences, with 95% t intervals over speakers."""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

import scipy

PAIRED = "paired"
WELCH = "Welch"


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


class Difference(NamedTuple):
    """The `estimate` of a difference. Its `interval` is `PAIRED` or `WELCH`, or is empty if it has none."""

    estimate: Estimate = Estimate()
    interval: str = ""


def difference(means: dict[str, float], others: dict[str, float]) -> Difference:
    """Estimate the difference of two groups' speaker means: paired if the speakers are the same, else Welch's."""
    if not (means and others):
        return Difference()
    sides = [list(means.values()), list(others.values())]
    mean = statistics.fmean(sides[0]) - statistics.fmean(sides[1])
    if min(map(len, sides)) < 2:
        return Difference(Estimate(mean))
    if means.keys() == others.keys():
        return Difference(Estimate.of([means[speaker] - others[speaker] for speaker in means]), PAIRED)
    variances = [statistics.variance(side) / len(side) for side in sides]
    spread = sum(variance**2 / (len(side) - 1) for variance, side in zip(variances, sides, strict=True))
    degrees = sum(variances) ** 2 / spread if spread else 1
    return Difference(Estimate.with_error(mean, math.sqrt(sum(variances)), degrees), WELCH)
