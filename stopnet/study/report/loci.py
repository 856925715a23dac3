"""Locus equations: for each place, the line that gives F2 at the onset of voicing from F2 in the vowel's middle."""

import statistics
from collections.abc import Sequence
from typing import NamedTuple

from stopnet.measuring.columns import Row, counts_for
from stopnet.runtime.grouping import grouped
from stopnet.study.report.order import PLACES, in_order

_FEWEST_STOPS = 3


class Locus(NamedTuple):
    """A `place`'s line by least squares, through each stop's F2 in the `middles` and at the `onsets`, in Hz."""

    place: str
    middles: list[float]
    onsets: list[float]
    speakers: int
    slope: float
    intercept: float
    r_squared: float


def _place_of(row: Row) -> str:
    """Return the place that a stop's label names, or failing that the one that was heard, if that is sure."""
    return row["labelled_place"] or (row["place"] if row["place_status"] == "ok" else "")


def locus_equations(rows: Sequence[Row]) -> list[Locus]:
    """Return the equation of each place that has enough stops with both values, from front to back."""
    usable = [row for row in rows if counts_for(row, "f2_onset_hz") and counts_for(row, "f2_mid_hz")]
    by_place = grouped(usable, _place_of)
    loci = []
    for place in filter(None, in_order(by_place, PLACES)):
        stops = by_place[place]
        middles = [row["f2_mid_hz"] for row in stops]
        onsets = [row["f2_onset_hz"] for row in stops]
        if len(stops) >= _FEWEST_STOPS and len(set(middles)) > 1 and len(set(onsets)) > 1:
            slope, intercept = statistics.linear_regression(middles, onsets)
            speakers = len({row["speaker"] for row in stops})
            r_squared = statistics.correlation(middles, onsets) ** 2
            loci.append(Locus(place, middles, onsets, speakers, slope, intercept, r_squared))
    return loci
