"""The spectra of a recording's fricatives, at its own sample rate, since /s/ lies above 8 kHz too."""

import math

import torch
from torch import Tensor, nn

from stopnet.acoustics.bands import MOMENT_BAND
from stopnet.acoustics.frication import LONGEST_WINDOW, noise_spectra
from stopnet.audio.excerpts import Excerpts
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.measuring.tokens import UtteranceAudio

BAND = (550, 22050)  # Hz. Voicing lies under it, and its top is the same for any rate from 44.1 kHz up
SPECTRUM = ("cog_hz", "sd_hz", "skewness", "kurtosis", "peak_hz", "band_high_hz")
SHORTEST = 20  # ms of frication that have a spectrum
_STRETCH = 60 * SAMPLE_RATE  # All the windows that start in one stretch come from one seek.


def _read(source: UtteranceAudio, excerpts: Excerpts | None, start: int, end: int) -> tuple[Tensor, int]:
    """Return the samples from `start` to `end` seconds, and their rate."""
    if excerpts is None or source.audio.rate == SAMPLE_RATE:
        return source.audio.read(start * SAMPLE_RATE, end * SAMPLE_RATE), SAMPLE_RATE
    samples, rate = excerpts.at_own_rate(start, end, source.utterance.channel)
    return torch.from_numpy(samples), rate


def _band(rate: int, own_rate: int) -> tuple[int, int]:
    """Return the band that samples at `rate` hold. If they were resampled down, their filter is not flat to its top."""
    return BAND[0], MOMENT_BAND[1] if rate == SAMPLE_RATE < own_rate else min(rate // 2, own_rate // 2, BAND[1])


def fricative_spectra(source: UtteranceAudio, excerpts: Excerpts | None, spans: Tensor, device: torch.device) -> Tensor:
    """Return the measures of `SPECTRUM` `(spans, 6)` on the `device`, for the middle half of each of the `spans`.

    Args:
        excerpts: The reader of the source's file, or None if its audio came as an array.
        spans: Each frication's first and last sample in its recording, `(spans, 2)` on the CPU and in order.
    """
    widths = ((spans[:, 1] - spans[:, 0]) / 2).clamp(max=LONGEST_WINDOW * MS)
    firsts = spans.mean(1) - widths / 2
    _, counts = (firsts // _STRETCH).unique_consecutive(return_counts=True)
    parts = []
    for windows in (torch.stack([firsts, firsts + widths], dim=1) / SAMPLE_RATE).split(counts.tolist()):
        start = math.floor(windows.min())
        end = math.ceil(windows.max())
        samples, rate = _read(source, excerpts, start, end)
        edges = ((windows - start) * rate - 0.5).ceil().long()  # A sample's time is its middle, as in Praat.
        longest = math.ceil(LONGEST_WINDOW * rate / 1000)
        padded = nn.functional.pad(samples, (0, (end - start) * rate + longest - len(samples)))
        clips = padded.unfold(0, longest, 1).index_select(0, edges[:, 0])
        band = _band(rate, source.audio.rate)
        measures = noise_spectra(clips.to(device), (edges[:, 1] - edges[:, 0]).to(device), rate, band)
        parts.append(nn.functional.pad(measures, (0, 1), value=band[1]))
    return torch.cat(parts)
