"""`SurfaceFeatures` of many segments, arranged for a CPU, where moving samples costs more than the arithmetic.

Segments with the same number of frames share their time bases and need no mask. They go a few at a time, so that their
frames stay in the cache from the window to the sums over time. Nothing here has gradients.
"""

import math

import torch
from torch import Tensor

from stopnet.features.logmel import LogMel, frame_counts
from stopnet.features.surfaces import SurfaceFeatures

CACHED = 3 << 18  # windowed samples that are worked on at once
BAND = 16  # filters in one product: the width of a vector register


class _BandedLogMel:
    """`LogMel` for rows with no padding. Each band of filters meets only the bins that it covers."""

    def __init__(self, logmel: LogMel, like: Tensor) -> None:
        self.logmel = logmel
        self.taper = logmel.taper.to(like)
        self.bands = []
        doubled = logmel.filters.abs().to(like).repeat_interleave(2, dim=0)  # for real and imaginary parts
        for band in doubled.split(BAND, dim=1):
            used = band.any(1).nonzero().flatten().tolist() or [0]
            bins = slice(used[0], used[-1] + 1)
            self.bands.append((bins, band[bins].contiguous()))

    def __call__(self, waveforms: Tensor) -> Tensor:
        """`(batch, samples)` to `(batch, frames, mels)`."""
        logmel = self.logmel
        lead = logmel.fft - logmel.window
        signal = waveforms.new_empty(len(waveforms), lead + waveforms.shape[1])
        signal[:, :lead] = 0
        signal[:, lead] = waveforms[:, 0]
        torch.sub(waveforms[:, 1:], waveforms[:, :-1], alpha=logmel.emphasis, out=signal[:, lead + 1 :])
        frames = signal.unfold(1, logmel.fft, logmel.hop) * self.taper
        parts = torch.view_as_real(torch.fft.rfft(frames))
        squares = parts.mul_(parts).flatten(2).flatten(0, 1)
        energies = squares.new_empty(len(squares), logmel.filters.shape[1])
        for (bins, filters), band in zip(self.bands, energies.split(BAND, dim=1), strict=True):
            torch.mm(squares[:, bins], filters, out=band)
        return energies.add_(logmel.floor).log_().unflatten(0, parts.shape[:2])


@torch.inference_mode()  # slices are many, and cost less without autograd's records
def _sums(module: SurfaceFeatures, waveforms: Tensor, order: Tensor, counts: Tensor) -> Tensor:
    """`(batch, columns of both surfaces, mels)`: sums over time of the rows in `order`, which have `counts` frames."""
    logmel = _BandedLogMel(module.logmel, waveforms)
    distinct, sizes = counts.unique_consecutive(return_counts=True)
    longest = int(distinct[-1])
    bases = torch.cat([surface.over_time(distinct, longest) for surface in (module.dct, module.bvp)], dim=1)
    sums = waveforms.new_empty(len(order), bases.shape[1], len(module.dct.frequency))
    done = 0
    for count, padded_basis, group in zip(distinct.long().tolist(), bases, order.split(sizes.tolist()), strict=True):
        unpadded = waveforms[:, : module.window + (count - 1) * module.hop]
        basis = padded_basis[:, :count].contiguous()
        pieces = math.ceil(len(group) * count * module.logmel.fft / CACHED)
        for rows in group.chunk(pieces):
            torch.matmul(basis, logmel(unpadded.index_select(0, rows)), out=sums[done : done + len(rows)])
            done += len(rows)
    return sums


@torch.no_grad()
def grouped_surfaces(module: SurfaceFeatures, waveforms: Tensor, lengths: Tensor) -> Tensor:
    """`(batch, samples)` at 16 kHz and `(batch,)` to `(batch, coefficients)`, as `module` gives them."""
    frames, order = frame_counts(lengths, module.window, module.hop).sort()
    counts = frames.clamp(min=1).to(waveforms)
    dct, bvp = _sums(module, waveforms, order, counts).split([module.dct.columns, module.bvp.columns], dim=1)
    features = torch.cat([module.dct.over_frequency(dct, counts), module.bvp.over_frequency(bvp, counts)], dim=1)
    features[: int((frames == 0).sum())] = 0  # shorter than a window
    return features.index_select(0, order.argsort())
