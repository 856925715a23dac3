"""Stretches of speech, and the spots that are rivals for each.

The `spots` come best first. `widened` has the same spots in the same order, with any carrier phrase around them taken
in. All lie within a recording's `steps`.
"""

import numpy as np
import torch
from torch import Tensor

from stopnet.alignment.spotting import Spots

_CANDIDATES = 24  # for each stretch


def _centres(spots: Spots) -> Tensor:
    return (spots.starts + spots.ends).double() / 2


def stretches_of(spots: Spots, widened: Spots, steps: int) -> Spots:
    """The widened spots whose items neither overlap a better one nor lie in its carrier, in the order of time."""
    _, best_of_each_end = np.unique(spots.ends.numpy(), return_index=True)
    rows = torch.from_numpy(np.sort(best_of_each_end))
    times = torch.stack([spots.starts, spots.ends, widened.starts, widened.ends], dim=1)[rows]
    is_item = bytearray(steps)
    is_item_or_carrier = bytearray(steps)
    kept = []
    for row, (start, end, widened_start, widened_end) in zip(rows.tolist(), times.tolist(), strict=True):
        if is_item.find(1, start, end) < 0 and not is_item_or_carrier[(start + end) // 2]:
            is_item[start:end] = b"\1" * (end - start)
            is_item_or_carrier[widened_start:widened_end] = b"\1" * (widened_end - widened_start)
            kept.append(row)
    stretches = widened.only(torch.tensor(kept, dtype=torch.long))
    return stretches.only(_centres(stretches).argsort(stable=True))


def rivals_of(spots: Spots, widened: Spots, steps: int) -> Spots:
    """The best `spots` near each stretch, with each field as `(stretches, candidates)`.

    Where a stretch has too few, the gain is minus infinity.
    """
    centres = _centres(stretches_of(spots, widened, steps))
    borders = (centres[1:] + centres[:-1]) / 2
    stretches = torch.bucketize(_centres(widened), borders)
    by_stretch = stretches.argsort(stable=True)
    _, counts = stretches.unique(return_counts=True)
    firsts = counts.cumsum(0) - counts
    ranks = torch.arange(_CANDIDATES).minimum(counts[:, None] - 1)
    rivals = spots.only(by_stretch[firsts[:, None] + ranks])
    return rivals._replace(gains=rivals.gains.masked_fill(torch.arange(_CANDIDATES) > ranks, -torch.inf))
