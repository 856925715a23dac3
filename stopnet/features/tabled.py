"""`SurfaceFeatures` of many segments, arranged for a GPU, where launching kernels costs more than the arithmetic.

A segment's time bases depend only on its number of frames, so they are looked up in a table that is made once. Nothing
here has gradients, or waits for the device.
"""

from weakref import WeakKeyDictionary

import torch
from torch import Tensor

from stopnet.features.logmel import frame_counts, frame_mask
from stopnet.features.surfaces import Surface, SurfaceFeatures

_tables: WeakKeyDictionary[Surface, Tensor] = WeakKeyDictionary()


def _time_bases(surface: Surface, frames: int, like: Tensor) -> Tensor:
    """Return the bases of segments of 0 to `frames` frames, as `(frames + 1, columns, frames)`."""
    table = _tables.get(surface)
    if table is None or len(table) <= frames or (table.device, table.dtype) != (like.device, like.dtype):
        counts = torch.arange(frames + 1, device=like.device, dtype=like.dtype).clamp(min=1)
        table = _tables[surface] = surface.analysis(counts, frames, surface.columns).contiguous()
    return (table[: frames + 1, :frames] @ surface.time.to(like)).mT  # the mixing may have been learned since


@torch.no_grad()
def tabled_surfaces(module: SurfaceFeatures, waveforms: Tensor, lengths: Tensor) -> Tensor:
    """Turn `(batch, samples)` at 16 kHz and `(batch,)` into `(batch, coefficients)`, as `module` does."""
    if waveforms.shape[1] > len(waveforms) * module.hop:  # the table would be larger than the batch's own bases
        return module(waveforms, lengths)
    squares = module.logmel.squares(waveforms).flatten(2)
    filters = module.logmel.weights(waveforms).repeat_interleave(2, dim=0)  # for both squares of a bin
    logmel = (squares @ filters).add_(module.logmel.floor).log_()
    frames = frame_counts(lengths, module.window, module.hop)
    logmel.masked_fill_(~frame_mask(frames, logmel.shape[1])[:, :, None], 0)
    surfaces = module.dct, module.bvp
    bases = torch.cat([_time_bases(surface, logmel.shape[1], logmel) for surface in surfaces], dim=1)
    sums = (bases[frames] @ logmel).split([surface.columns for surface in surfaces], dim=1)
    counts = frames.to(logmel).clamp(min=1)
    pairs = zip(surfaces, sums, strict=True)
    return torch.cat([surface.over_frequency(time_sums, counts) for surface, time_sums in pairs], dim=1)
