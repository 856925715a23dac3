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
BAND = 16  # columns in one product: the width of a vector register


class _BandedMatrix:
    """A matrix whose columns are zero outside a short run of rows, as mel filters are. Products skip those zeros."""

    def __init__(self, matrix: Tensor) -> None:
        self.columns = matrix.shape[1]
        self.bands = []
        for band in matrix.split(BAND, dim=1):
            used = band.any(1).nonzero().flatten().tolist() or [0]
            span = slice(used[0], used[-1] + 1)
            self.bands.append((span, band[span].contiguous()))

    def apply(self, vectors: Tensor) -> Tensor:
        """`vectors @ matrix`, from `(count, rows)` to `(count, columns)`."""
        product = vectors.new_empty(len(vectors), self.columns)
        for (span, band), part in zip(self.bands, product.split(BAND, dim=1), strict=True):
            torch.mm(vectors[:, span], band, out=part)
        return product


@torch.inference_mode()  # slices are many, and cost less without autograd's records
def _sums(module: SurfaceFeatures, waveforms: Tensor, order: Tensor, counts: Tensor) -> Tensor:
    """`(batch, columns of both surfaces, mels)`: sums over time of the rows in `order`, which have `counts` frames."""
    distinct, sizes = counts.unique_consecutive(return_counts=True)
    longest = int(distinct[-1])
    bases = torch.cat([surface.over_time(distinct, longest) for surface in (module.dct, module.bvp)], dim=1)
    filters = _BandedMatrix(module.logmel.weights(waveforms).repeat_interleave(2, dim=0))  # for both squares of a bin
    sums = []
    for count, basis, group in zip(distinct.long().tolist(), bases, order.split(sizes.tolist()), strict=True):
        unpadded = waveforms[:, : module.window + (count - 1) * module.hop]
        for rows in group.chunk(math.ceil(len(group) * count * module.logmel.fft / CACHED)):
            squares = module.logmel.squares(unpadded.index_select(0, rows))
            energies = filters.apply(squares.reshape(len(rows) * count, -1))
            logmel = module.logmel.log(energies).unflatten(0, (len(rows), count))
            sums.append(basis[:, :count].contiguous() @ logmel)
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
