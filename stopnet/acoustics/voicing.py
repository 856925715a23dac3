"""The voiced share of spans of any length."""

import torch
from torch import Tensor

from stopnet.acoustics import pitch
from stopnet.acoustics.intensity import WINDOW, intensity
from stopnet.acoustics.tracks import HOP, clips_for
from stopnet.audio.audio import Signal
from stopnet.audio.units import MS
from stopnet.runtime.devices import batch_stops
from stopnet.runtime.threads import for_each_batch

_PIECE = 8  # frames that are tracked together. Spans are cut into such pieces, so that all batches have one shape


def voiced_shares(audio: Signal, spans: Tensor, floors: Tensor, device: torch.device) -> Tensor:
    """Return the share `(spans,)` of each span's frames that have a pitch, and are above its floor.

    Args:
        spans: Each span's first and last sample, `(spans, 2)` on the CPU.
        floors: The intensity in dB `(spans,)` under which a frame is silent, however periodic its hum or echo is.
    """
    counts = ((spans[:, 1] - spans[:, 0]) / (HOP * MS)).round().long().clamp(min=1)
    firsts = spans.mean(1) - (counts - 1) * HOP * MS / 2
    pieces = (counts + _PIECE - 1) // _PIECE
    owners = torch.repeat_interleave(pieces)
    skipped = _PIECE * (torch.arange(len(owners)) - (pieces.cumsum(0) - pieces)[owners])

    def count_voiced(batch: Tensor) -> Tensor:
        own = owners[batch]
        clips = clips_for(audio, firsts[own] + skipped[batch] * HOP * MS, _PIECE, device)
        is_loud = intensity(clips, HOP) > floors[own, None].to(clips)
        power = pitch.power_spectra(clips.unfold(1, WINDOW * MS, HOP * MS))
        has_pitch = ~pitch.periodicity(power.mul_(is_loud[:, :, None]), HOP).f0.isnan()
        is_inside = skipped[batch, None] + torch.arange(_PIECE) < counts[own, None]
        return ((has_pitch & is_loud).cpu() & is_inside).sum(1)

    batches = torch.arange(len(owners)).split(batch_stops(device))
    voiced = torch.cat(list(for_each_batch(count_voiced, batches, device)))
    return torch.zeros_like(counts).index_add_(0, owners, voiced).double() / counts
