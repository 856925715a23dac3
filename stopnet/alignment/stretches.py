"""Stretches of speech, and the spots that are rivals for each.

`framed` spots are the same spots in the same order, widened to take in any carrier phrase around them. All lie
within a recording's `steps`.
"""

import numpy as np
import torch
from torch import Tensor

from stopnet.alignment.spotting import Spots

_CANDIDATES = 24  # for each stretch


def _centres(spots: Spots) -> Tensor:
    return (spots.starts + spots.ends).double() / 2


def _best_of_each_end(spots: Spots) -> Tensor:
    """Their rows, best first."""
    best_first = spots.gains.argsort(descending=True, stable=True)
    _, firsts = np.unique(spots.ends[best_first].numpy(), return_index=True)
    return best_first[np.sort(firsts)]


def stretches_of(spots: Spots, framed: Spots, steps: int) -> Spots:
    """The framed spots whose items neither overlap a better one nor lie in its carrier, in the order of time."""
    rows = _best_of_each_end(spots)
    times = torch.stack([spots.starts, spots.ends, framed.starts, framed.ends], dim=1)[rows]
    is_item = bytearray(steps)
    is_framed = bytearray(steps)
    kept = []
    for row, (start, end, framed_start, framed_end) in zip(rows.tolist(), times.tolist(), strict=True):
        if is_item.find(1, start, end) < 0 and not is_framed[(start + end) // 2]:
            is_item[start:end] = b"\1" * (end - start)
            is_framed[framed_start:framed_end] = b"\1" * (framed_end - framed_start)
            kept.append(row)
    stretches = framed.only(torch.tensor(kept, dtype=torch.long))
    return stretches.only(_centres(stretches).argsort(stable=True))


def rivals_of(spots: Spots, framed: Spots, steps: int) -> Spots:
    """The best `spots` near each stretch, with each field as `(stretches, candidates)`.

    Where a stretch has too few, the gain is minus infinity.
    """
    centres = _centres(stretches_of(spots, framed, steps))
    best_first = spots.gains.argsort(descending=True, stable=True)
    borders = (centres[1:] + centres[:-1]) / 2
    stretches = torch.bucketize(_centres(framed)[best_first], borders)
    by_stretch = best_first[stretches.argsort(stable=True)]
    counts = stretches.unique(return_counts=True)[1]
    firsts = counts.cumsum(0) - counts
    ranks = torch.arange(_CANDIDATES).minimum(counts[:, None] - 1)
    rivals = spots.only(by_stretch[firsts[:, None] + ranks])
    return rivals._replace(gains=rivals.gains.masked_fill(torch.arange(_CANDIDATES) > ranks, -torch.inf))
