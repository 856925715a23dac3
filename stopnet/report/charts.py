"""The contents of wide figures, which `dot_plots` and `line_plots` draw, and of trials, which a page draws itself."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stopnet.runtime.grouping import grouped

WIDTH = 600  # of a drawing, as in page.html
MOST_COLOURS = 6  # in a plot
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
    """A group's line: its speakers' means as `dots`, their `mean`, and the two ends of any `interval`.

    `colour` is its position among the plot's `colours`. `panel` is empty in a plot that has only one.
    `size` says how many stops and speakers it has.
    """

    name: str
    colour: int
    panel: str
    dots: list[float]
    mean: float | None
    interval: list[float]
    size: str


@dataclass(frozen=True)
class DotPlot:
    """The means of groups. `measure` and `factor` are the titles of the axes, and `colour_factor` is the legend's."""

    rows: list[DotRow]
    measure: str
    factor: str
    colour_factor: str
    colours: list[str]
    notes: list[str]


class Curve(NamedTuple):
    """The points of a `line`, the two ends of any `band` at each of them, and any `dots` that it was fitted to.

    `colour` is a position among the colours. `panel` is empty in a plot that has only one.
    """

    label: str
    colour: int
    panel: str
    line: Sequence[tuple[float, float]]
    band: Sequence[tuple[float, float]]
    dots: Sequence[tuple[float, float]]


@dataclass(frozen=True)
class LinePlot:
    """Curves in panels. `across` and `up` are the titles of the axes, and `legend` is that of the legends."""

    curves: list[Curve]
    across: str
    up: str
    legend: str
    notes: list[str]

    @property
    def panels(self) -> dict[str, list[Curve]]:
        return grouped(self.curves, lambda curve: curve.panel)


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
