"""`SurfaceFeatures` of many segments, arranged for a CPU, where moving samples costs more than the arithmetic.

Segments with the same number of frames share their time bases and need no mask. They go a few at a time, so that their
frames stay in the cache from the window to the sums over time. Nothing here has gradients.
"""

import math

import torch
from torch import Tensor

from stopnet.features.logmel import frame_counts
from stopnet.features.surfaces import SurfaceFeatures

CACHED = 3 << 18  # windowed samples that are worked on at once


@torch.inference_mode()  # slices are many, and cost less without autograd's records
def _sums(module: SurfaceFeatures, waveforms: Tensor, order: Tensor, counts: Tensor) -> Tensor:
    """`(batch, columns of both surfaces, mels)`: sums over time of the rows in `order`, which have `counts` frames."""
    distinct, sizes = counts.unique_consecutive(return_counts=True)
    longest = int(distinct[-1])
    bases = torch.cat([surface.over_time(distinct, longest) for surface in (module.dct, module.bvp)], dim=1)
    sums = []
    for count, basis, group in zip(distinct.long().tolist(), bases, order.split(sizes.tolist()), strict=True):
        unpadded = waveforms[:, : module.window + (count - 1) * module.hop]
        for rows in group.chunk(math.ceil(len(group) * count * module.logmel.fft / CACHED)):
            logmel = module.logmel.unmasked(unpadded.index_select(0, rows))
            sums.append(torch.tensordot(basis[:, :count], logmel, dims=([1], [1])).transpose(0, 1))
    return torch.cat(sums)


@torch.no_grad()
def grouped_surfaces(module: SurfaceFeatures, waveforms: Tensor, lengths: Tensor) -> Tensor:
    """`(batch, samples)` at 16 kHz and `(batch,)` to `(batch, coefficients)`, as `module` gives them."""
    frames, order = frame_counts(lengths, module.window, module.hop).sort()
    counts = frames.clamp(min=1).to(waveforms)
    dct, bvp = _sums(module, waveforms, order, counts).split([module.dct.columns, module.bvp.columns], dim=1)
    features = torch.cat([module.dct.over_frequency(dct, counts), module.bvp.over_frequency(bvp, counts)], dim=1)
    features[: int((frames == 0).sum())] = 0  # shorter than a window
    return features.index_select(0, order.argsort())
