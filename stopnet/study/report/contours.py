"""The mean course of a track through the vowel. A speaker's mean counts once, so intervals are over speakers."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from stopnet.measuring.columns import Row
from stopnet.measuring.requested.vowel_tracks import FRAME_COLUMNS
from stopnet.runtime.grouping import grouped
from stopnet.study.report.estimates import Estimate

TITLES = {"f0_hz": "F0 (Hz)", "h1h2_db": "H1-H2 (dB)"}  # of the tracks that are drawn
POINTS = (np.arange(10) + 0.5) / 10  # in normalised time
_TIME = list(FRAME_COLUMNS).index("time_normalised")
_TRACKS = [list(FRAME_COLUMNS).index(track) for track in TITLES]


def contour_of(frames: np.ndarray) -> np.ndarray:
    """Return a vowel's drawn tracks `(tracks, points)`, from the nearest of its `frames` to each of the `POINTS`."""
    nearest = np.abs(frames[:, _TIME, None] - POINTS).argmin(0)
    return frames[nearest][:, _TRACKS].T.astype(np.float32)


class MeanContour(NamedTuple):
    """The `estimates` at the `POINTS`, and the numbers of `stops` and `speakers` that they rest on."""

    estimates: list[Estimate]
    stops: int
    speakers: int


def mean_contour(rows: Sequence[Row], contours: Mapping[str, np.ndarray], track: str) -> MeanContour | None:
    """Average a track over the `rows` that have one of the `contours`, or return None if no speaker has it whole.

    A speaker who lacks a point is left out, since the line would otherwise jump by how far they lie from the others.
    """
    means = []
    stops = 0
    for own in grouped((row for row in rows if row.get("token_id") in contours), lambda row: row["speaker"]).values():
        values = np.array([contours[row["token_id"]][list(TITLES).index(track)] for row in own], float)
        is_known = ~np.isnan(values)
        if is_known.any(0).all():
            means.append(np.nanmean(values, axis=0))
            stops += int(is_known.any(1).sum())
    if not means:
        return None
    return MeanContour([Estimate.of(point) for point in np.transpose(means).tolist()], stops, len(means))
