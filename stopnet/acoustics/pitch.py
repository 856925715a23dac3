"""Pitch and the harmonics-to-noise ratio, by Boersma's (1993) autocorrelation method."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.audio.windows import windows

LOWEST = 60  # Hz
HIGHEST = 500
WINDOW = 50  # ms: three of the longest periods
_HOP = 10  # ms
_FRAMES = 10  # the first frame is centred 10 ms after the onset
_MEASURED = 3  # frames that are centred inside the first 40 ms
_CANDIDATES = 6
_VOICED = 0.45  # the correlation that a frame needs, to count as voiced
_OCTAVE_COST = 0.01  # for each octave lower, since a multiple of a period fits as well as the period
_JUMP_COST = 0.35  # for each octave between two frames that lie `_HOP` apart
_SWITCH_COST = 0.14  # between a voiced frame and an unvoiced one
_WIDEST_CHANGE = 0.4  # octaves between the measured frames and the vowel after them
_BETWEEN_LAGS = 0.12  # of the difference of its neighbours, by which a peak is roughly higher than its best lag
_SINC_DEPTH = 5  # lags
_CLEANEST = 0.9999  # the greatest correlation that can be told, which is a ratio of 40 dB
FFT = 1152  # samples, enough for a window and its longest lag


class Periodicity(NamedTuple):
    """Each frame's pitch in Hz, and its `correlation` with itself a period later. Both are NaN if it is unvoiced."""

    f0: Tensor
    correlation: Tensor

    @property
    def harmonics_to_noise(self) -> Tensor:
        """The energy of the periodic part against that of the rest, in dB."""
        correlation = self.correlation.clamp(max=_CLEANEST)
        return 10 * (correlation / (1 - correlation)).log10()


def _power(frames: Tensor) -> Tensor:
    spectrum = torch.fft.rfft(frames, FFT)
    return spectrum.real.square() + spectrum.imag.square()


def _taper(like: Tensor) -> Tensor:
    return torch.hann_window(WINDOW * MS, dtype=like.dtype, device=like.device)


def power_spectra(frames: Tensor) -> Tensor:
    """Return the power `(..., FFT // 2 + 1)` of frames `(..., samples)` of `WINDOW` ms, under a Hann window."""
    return _power((frames - frames.mean(-1, keepdim=True)).mul_(_taper(frames)))


def _autocorrelation(power: Tensor) -> Tensor:
    """Return the normalised autocorrelation at each lag up to one past the longest period."""
    products = torch.fft.irfft(power)[..., : SAMPLE_RATE // LOWEST + 2]
    return products / products[..., :1].clamp(min=1e-30)


def _vertex(before: Tensor, here: Tensor, after: Tensor) -> Tensor:
    """Return how far from the middle one of three values the parabola through them peaks."""
    return 0.5 * (before - after) / (before - 2 * here + after)


def _between_samples(values: Tensor, indices: Tensor, shifts: Tensor) -> Tensor:
    """Interpolate `values` `(..., samples)` at `indices` plus `shifts` `(..., points)`, with a windowed sinc.

    A parabola would fall short of a bright voice's peak, so that a multiple of its period could win.
    """
    taps = torch.arange(-_SINC_DEPTH, _SINC_DEPTH + 1, device=values.device)
    nearby = (indices[..., None] + taps).clamp_(max=values.shape[-1] - 1)
    distances = taps - shifts[..., None]
    weights = distances.sinc() * (distances * (math.pi / 2 / (_SINC_DEPTH + 1))).cos_().square_()
    return (values.gather(-1, nearby.flatten(-2)).view_as(weights) * weights).sum(-1) / weights.sum(-1)


def _candidates(power: Tensor) -> tuple[Tensor, Tensor]:
    """Return the best pitches `(..., candidates)` of `power_spectra`, in octaves above 1 Hz, and their correlations.

    Where a frame has too few peaks, the correlation is -1.
    """
    correlation = _autocorrelation(power) / _autocorrelation(_power(_taper(power)))
    shortest = SAMPLE_RATE // HIGHEST
    before, here, after = (
        correlation[..., shortest + shift : correlation.shape[-1] - 1 + shift] for shift in (-1, 0, 1)
    )
    is_peak = (here > before) & (here >= after)
    lag_costs = _OCTAVE_COST * torch.arange(shortest, shortest + here.shape[-1], device=power.device).log2()
    rough_heights = here + _BETWEEN_LAGS * (before - after).abs_()
    lags = (rough_heights - lag_costs).masked_fill_(~is_peak, -2).topk(_CANDIDATES).indices
    shifts = _vertex(*(each.gather(-1, lags) for each in (before, here, after))).nan_to_num_().clamp_(-0.5, 0.5)
    heights = _between_samples(correlation, shortest + lags, shifts)
    heights = heights.minimum(1 / heights.abs())  # a height above 1 comes from a change of level
    return (SAMPLE_RATE / (shortest + lags + shifts)).log2(), heights.where(is_peak.gather(-1, lags), -1)


def _best_path(octaves: Tensor, strengths: Tensor, hop: int) -> Tensor:
    """Return the index `(tracks, frames, 1)` of each frame's candidate on the smoothest strong track.

    The last candidate of each frame is that it is unvoiced, and has NaN for its octave.
    """
    earlier = octaves[:, :-1, :, None]
    later = octaves[:, 1:, None, :]
    costs = (_JUMP_COST * (later - earlier).abs()).nan_to_num() + _SWITCH_COST * (earlier.isnan() != later.isnan())
    has_sound = (strengths[:, 1:, :-1] > -1).any(2)  # Padding must not draw the last frames to be unvoiced.
    costs *= _HOP / hop * has_sound[:, :, None, None]
    scores = strengths[:, 0]
    sources = []
    for frame in range(1, octaves.shape[1]):
        scores, source = (scores[:, :, None] - costs[:, frame - 1]).max(1)
        scores = scores + strengths[:, frame]
        sources.append(source)
    path = [scores.argmax(1, keepdim=True)]
    for source in reversed(sources):
        path.append(source.gather(1, path[-1]))
    return torch.stack(path[::-1], dim=1)


def periodicity(power: Tensor, hop: int) -> Periodicity:
    """Track the pitch `(tracks, frames)` through `power_spectra` `(tracks, frames, bins)` that lie `hop` ms apart."""
    octaves, correlations = _candidates(power)
    strengths = correlations - _OCTAVE_COST * (math.log2(HIGHEST) - octaves)
    octaves, correlations = (nn.functional.pad(each, (0, 1), value=torch.nan) for each in (octaves, correlations))
    path = _best_path(octaves, nn.functional.pad(strengths, (0, 1), value=_VOICED), hop)
    return Periodicity(octaves.gather(2, path)[:, :, 0].exp2(), correlations.gather(2, path)[:, :, 0])


def _median(values: Tensor) -> Tensor:
    """Return the median of each row, ignoring NaNs."""
    return values.nanquantile(0.5, dim=1)


def f0(audio: Signal, onsets: Tensor) -> Tensor:
    """Return the pitch in Hz over the 40 ms after each of `onsets` `(stops,)`, which are in samples.

    Pitch is tracked on into the vowel, which settles its octave. It is NaN where those 40 ms are not periodic, or lie
    far from what follows them, as in creak.
    """
    before = WINDOW // 2 - _HOP
    clips = windows(audio, onsets, before, _FRAMES * _HOP + WINDOW // 2)
    track = periodicity(power_spectra(clips.unfold(1, WINDOW * MS, _HOP * MS)), _HOP).f0.double().log2()
    early = _median(track[:, :_MEASURED])
    breaks_off = (early - _median(track[:, _MEASURED:])).abs() > _WIDEST_CHANGE
    return early.exp2().masked_fill(breaks_off | onsets.isnan(), torch.nan)
