"""Tracks of pitch, intensity, formants and voice quality, with a frame every 5 ms."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.acoustics import pitch
from stopnet.acoustics.formants import formant_spectra, formants
from stopnet.acoustics.intensity import WINDOW, intensity
from stopnet.acoustics.voice_quality import cepstral_peak_prominence, levels_of, slopes
from stopnet.audio.audio import Signal
from stopnet.audio.units import MS
from stopnet.audio.windows import BLOCK, read_windows
from stopnet.runtime.devices import batch_samples, by_length
from stopnet.runtime.grouping import grouped
from stopnet.runtime.threads import for_each_batch

HOP = 5  # ms
_NEAR = 4 * BLOCK  # samples
_FRAME_COST = 600  # samples of a batch's budget that a frame counts for


class Tracks(NamedTuple):
    """Each track has a value for every frame, which is NaN where it cannot be trusted. The names end in the units."""

    f0_hz: Tensor
    intensity_db: Tensor
    f1_hz: Tensor
    f2_hz: Tensor
    f3_hz: Tensor
    b1_hz: Tensor
    b2_hz: Tensor
    b3_hz: Tensor
    h1h2_db: Tensor
    h1h2_corrected_db: Tensor
    h1a1_corrected_db: Tensor
    h1a2_corrected_db: Tensor
    h1a3_corrected_db: Tensor
    cpp_db: Tensor
    hnr_db: Tensor


class Tracker(nn.Module):
    """Measures all the `Tracks` of waveforms at 16 kHz, on the device where they lie.

    Example:
        >>> import torch
        >>> from stopnet.acoustics.tracks import Tracker
        >>> pulses = (torch.arange(4000) % 100 == 0).float()
        >>> tracks = Tracker()(pulses[None], ceilings=torch.tensor([5000]))
        >>> tracks.f0_hz.shape, round(float(tracks.f0_hz.median()))
        (torch.Size([1, 41]), 160)
    """

    def forward(self, waveforms: Tensor, ceilings: Tensor, counts: Tensor | None = None) -> Tracks:
        """Return tracks `(batch, frames)` of `(batch, samples)`. Frame `k` has the 50 ms from `5 k` ms on.

        Args:
            ceilings: Each row's formant ceiling in Hz, `(batch,)` on the CPU, or 0 for no formants.
            counts: The number of each row's own frames `(batch,)`, if the rows are padded. The rest are NaN.
        """
        frames = waveforms.unfold(1, WINDOW * MS, HOP * MS)
        power = pitch.power_spectra(frames)
        level = intensity(waveforms, HOP)
        is_silent = level.isnan()
        if counts is not None:
            is_silent |= torch.arange(frames.shape[1], device=frames.device) >= counts[:, None]
        periodicity = pitch.periodicity(power.masked_fill_(is_silent[:, :, None], 0), HOP)
        f0 = periodicity.f0
        frequencies, bandwidths = formants(formant_spectra(frames), ceilings).trusted(~f0.isnan())
        levels = levels_of(power)
        tracks = [
            *(f0, level, *frequencies.unbind(2), *bandwidths.unbind(2), *slopes(levels, f0, frequencies)),
            *(cepstral_peak_prominence(levels), periodicity.harmonics_to_noise),
        ]
        return Tracks(*(track.masked_fill(is_silent, torch.nan) for track in tracks))


def clips_for(audio: Signal, firsts: Tensor, frames: int, device: torch.device) -> Tensor:
    """Return the waveforms `(spans, samples)` of so many `frames`, of which the first are centred on `firsts`."""
    starts = firsts.nan_to_num().long().cpu() - WINDOW * MS // 2
    return read_windows(audio, starts, ((frames - 1) * HOP + WINDOW) * MS).to(device)


def _batches(spans: Tensor, counts: Tensor, budget: int) -> Iterator[list[int]]:
    """Yield the indices of spans that have similar `counts` of frames, and lie near enough to be read together."""
    for indices in grouped(range(len(spans)), (spans[:, 0] // _NEAR).tolist().__getitem__).values():
        for batch in by_length(counts[indices].tolist(), budget):
            yield [indices[position] for position in batch]


def track_spans(audio: Signal, spans: Tensor, ceilings: Tensor, device: torch.device) -> tuple[Tracks, Tensor]:
    """Track each of `spans` `(spans, 2)`, which are samples on the CPU, with its own of the `ceilings` `(spans,)`.

    A span's frames are centred from its start to its end. Return the tracks `(frames,)` of all spans end to end, on
    the CPU, and each span's number of frames `(spans,)`.
    """
    counts = (spans[:, 1] - spans[:, 0]).long().clamp(min=0) // (HOP * MS) + 1
    firsts = counts.cumsum(0) - counts

    def measure(indices: list[int]) -> tuple[Tensor, Tensor]:
        rows = torch.tensor(indices)
        positions = torch.arange(int(counts[rows].max()))
        clips = clips_for(audio, spans[rows, 0], len(positions), device)
        tracks = torch.stack(Tracker()(clips, ceilings[rows], counts[rows].to(device))).cpu()
        is_own = positions < counts[rows, None]
        return (firsts[rows, None] + positions)[is_own], tracks[:, is_own]

    joined = torch.empty(len(Tracks._fields), int(counts.sum()))
    budget = batch_samples(device) // _FRAME_COST
    for frames, tracks in for_each_batch(measure, _batches(spans, counts, budget), device):
        joined[:, frames] = tracks
    return Tracks(*joined), counts
