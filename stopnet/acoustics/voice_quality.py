"""How breathy or creaky a voice is: the slopes between its harmonics, and how far they stand out."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.acoustics.pitch import FFT, HIGHEST, LOWEST
from stopnet.audio.units import MS, SAMPLE_RATE

_BIN = SAMPLE_RATE / FFT  # Hz
_HARMONIC_BINS = 2  # on each side of where a low harmonic should lie, among which it is sought
_FORMANT_BINS = 22  # the same for a formant's strongest harmonic, at most
_FORMANT_REACH = 0.1  # of its frequency, within which that is sought if the harmonics are close enough
_NARROWEST = 0.5  # of the pitch: the least bandwidth, since harmonics show a formant's place only that well
_LOWEST_F1 = 1.5  # times the pitch. Under it, a strong first harmonic cannot be told from the formant
# Hawks and Miller's (1995) bandwidths, as polynomials in a formant's frequency under 500 Hz and over it.
_LOW_BANDWIDTH = (165.327516, -6.73636734e-1, 1.80874446e-3, -4.52201682e-6, 7.49514000e-9, -4.70219241e-12)
_HIGH_BANDWIDTH = (15.8146139, 8.10159009e-2, -9.79728215e-5, 5.28725064e-8, -1.07099364e-11, 7.91528509e-16)


class Slopes(NamedTuple):
    """The first harmonic's level less the second's, and less the strongest at each of F1 to F3, in dB.

    All but `h1h2` are corrected for the formants, so that vowels can be compared (Iseli and Alwan 2004).
    """

    h1h2: Tensor
    h1h2_corrected: Tensor
    h1a1_corrected: Tensor
    h1a2_corrected: Tensor
    h1a3_corrected: Tensor


def levels_of(power: Tensor) -> Tensor:
    """Return power spectra in dB. They are floored far below their peaks, so that an empty band has a level."""
    return 10 * (power + 1e-12 * power.amax(-1, keepdim=True)).log10_()


def _peaks(levels: Tensor, hertz: Tensor, reaches: Tensor, most_bins: int) -> Tensor:
    """Return the highest of the `levels` `(..., bins)` within `reaches` of each of `hertz` `(..., peaks)`.

    A parabola through its neighbours gives the level between two bins.
    """
    offsets = torch.arange(-most_bins, most_bins + 1, device=levels.device)
    bins = ((hertz / _BIN).nan_to_num().round().long()[..., None] + offsets).clamp(1, levels.shape[-1] - 2)
    near = levels.gather(-1, bins.flatten(-2)).view_as(bins)
    best = bins.gather(-1, near.masked_fill_(offsets.abs() * _BIN > reaches[..., None], -torch.inf).argmax(-1, True))
    before, here, after = (levels.gather(-1, best[..., 0] + shift) for shift in (-1, 0, 1))
    rise = (before - after).square() / (8 * (2 * here - before - after))
    return (here + rise.where((here > before) & (here > after), 0)).masked_fill(hertz.isnan(), torch.nan)


def usual_bandwidths(formants: Tensor, f0: Tensor) -> Tensor:
    """Return the bandwidths that `formants` `(..., formants)` usually have. Measured ones are too unsteady to use."""
    low, high = (
        sum(weight * formants**power for power, weight in enumerate(weights))
        for weights in (_LOW_BANDWIDTH, _HIGH_BANDWIDTH)
    )
    return (1 + 0.25 * (f0[..., None] - 132) / 88) * torch.where(formants < 500, low, high)


def formant_gains(hertz: Tensor, formants: Tensor, bandwidths: Tensor) -> Tensor:
    """Return by how many dB each of `formants` raises each of `hertz` `(..., places)`, as `(..., places, formants)`."""
    radii = (-math.pi * bandwidths / SAMPLE_RATE).exp()[..., None, :]
    poles = 2 * math.pi * formants[..., None, :] / SAMPLE_RATE
    places = 2 * math.pi * hertz[..., None] / SAMPLE_RATE

    def squared_distance(angles: Tensor) -> Tensor:
        return (1 - radii).square() + 4 * radii * (angles / 2).sin().square()

    at_places = squared_distance(poles + places) * squared_distance(poles - places)
    return 10 * (squared_distance(poles).square() / at_places).log10()


def slopes(levels: Tensor, f0: Tensor, formants: Tensor) -> Slopes:
    """Measure spectra in dB `(..., bins)`, given their pitch `(...)` and F1 to F3 `(..., 3)` in Hz."""
    harmonics = torch.stack([f0, 2 * f0], dim=-1)
    h1, h2 = _peaks(levels, harmonics, f0[..., None] / 4, _HARMONIC_BINS).unbind(-1)
    reaches = torch.maximum(_FORMANT_REACH * formants, f0[..., None] / 2)
    amplitudes = _peaks(levels, formants, reaches, _FORMANT_BINS)
    bandwidths = usual_bandwidths(formants, f0).maximum(_NARROWEST * f0[..., None])
    gains = formant_gains(torch.cat([harmonics, formants], dim=-1), formants, bandwidths)
    corrected = torch.cat([h1[..., None], h2[..., None], amplitudes], dim=-1) - gains[..., :2].sum(-1)
    corrected[..., -1] -= gains[..., -1, -1]  # Only A3 is corrected for F3.
    corrected = corrected.where(formants[..., :1] > _LOWEST_F1 * f0[..., None], torch.nan)
    return Slopes(h1 - h2, *(corrected[..., :1] - corrected[..., 1:]).unbind(-1))


def cepstral_peak_prominence(levels: Tensor) -> Tensor:
    """Return by how many dB the cepstrum of spectra in dB `(..., bins)` peaks above its trend (Hillenbrand 1994).

    The peak is sought at the periods of `LOWEST` to `HIGHEST` Hz. The trend is the least-squares line from 1 ms on.
    """
    cepstrum = torch.fft.irfft(levels)[..., MS : FFT // 2].square_().add_(1e-20).log10_().mul_(10)
    quefrencies = torch.arange(cepstrum.shape[-1], device=levels.device) - (cepstrum.shape[-1] - 1) / 2
    slope = (cepstrum * quefrencies).sum(-1) / quefrencies.square().sum()
    periods = slice(SAMPLE_RATE // HIGHEST - MS, SAMPLE_RATE // LOWEST - MS + 1)
    peak, position = cepstrum[..., periods].max(-1)
    return peak - cepstrum.mean(-1) - slope * quefrencies[periods][position]
