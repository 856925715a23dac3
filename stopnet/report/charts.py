"""Wide figures that a page draws itself, as SVG: the means of groups, and trains of syllables."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

WIDTH = 600  # of a drawing, as in page.html
_TALLEST = 60
_TICK_STEPS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000, 60_000)
_MOST_TICKS = 10


class Scale(NamedTuple):
    """From the values between `low` and `high` to positions across a drawing."""

    low: float
    high: float

    def __call__(self, value: float) -> float:
        return round(WIDTH * (min(max(value, self.low), self.high) - self.low) / (self.high - self.low), 1)

    def ticks(self) -> list[tuple[int, float]]:
        """Round values, with their positions."""
        step = next((step for step in _TICK_STEPS if self.high - self.low <= _MOST_TICKS * step), _TICK_STEPS[-1])
        return [(value, self(value)) for value in range(step * math.ceil(self.low / step), int(self.high) + 1, step)]


class DotRow(NamedTuple):
    """The positions of a group's `dots`, of their `mean`, and of the two ends of its `interval`, if it has those."""

    name: str
    dots: list[float]
    mean: float | None
    interval: list[float]


@dataclass(frozen=True)
class DotPlot:
    rows: list[DotRow]
    ticks: list[tuple[int, float]]


def dot_plot(
    names: Sequence[str], values: Sequence[Sequence[float]], estimates: Sequence[Sequence[float | None]]
) -> DotPlot:
    """Each group has some `values`, and a mean with the ends of its interval. A long interval ends at the edge."""
    everything = [0.0, *(value for own in values for value in own)]
    margin = 0.1 * (max(everything) - min(everything)) + 5
    scale = Scale(min(everything) - margin, max(everything) + margin)
    rows = []
    for name, own, (mean, *ends) in zip(names, values, estimates, strict=True):
        interval = [scale(end) for end in ends if end is not None]
        rows.append(DotRow(name, [scale(value) for value in own], None if mean is None else scale(mean), interval))
    return DotPlot(rows, scale.ticks())


class Syllable(NamedTuple):
    """The positions of its `start` and its vowel's edges, its `height`, and its stop's `place`."""

    start: float
    vowel_start: float
    vowel_end: float
    height: float
    place: str


@dataclass(frozen=True)
class TrialPanel:
    """`ticks` are times in ms, with their positions."""

    caption: str
    syllables: list[Syllable]
    ticks: list[tuple[int, float]]


def trial_panel(
    caption: str, starts: Sequence[float], vowels: Sequence[Sequence[float]], places: Sequence[str]
) -> TrialPanel:
    """Times are ms from the trial's start. A syllable's height is the time to the next, which the last one repeats."""
    scale = Scale(0, max([1000.0, *(end for _, end in vowels)]))
    intervals = [later - earlier for earlier, later in itertools.pairwise(starts)]
    intervals += intervals[-1:] or [1.0]
    syllables = [
        Syllable(scale(start), scale(vowel[0]), scale(vowel[1]), round(_TALLEST * interval / max(intervals), 1), place)
        for start, vowel, interval, place in zip(starts, vowels, intervals, places, strict=False)
    ]
    return TrialPanel(caption, syllables, scale.ticks())
