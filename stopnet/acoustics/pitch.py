"""The pitch at the start of voicing, by Boersma's (1993) autocorrelation method."""

import math

import torch
from torch import Tensor

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.audio.windows import windows

LOWEST = 60  # Hz
HIGHEST = 500
_WINDOW = 50  # ms: three of the longest periods
_HOP = 10  # ms
_FRAMES = 10  # the first frame is centred 10 ms after the onset
_MEASURED = 3  # frames that are centred inside the first 40 ms
_CANDIDATES = 6
_VOICED = 0.45  # the correlation that a frame needs, to count as voiced
_OCTAVE_COST = 0.01  # for each octave lower, since a multiple of a period fits as well as the period
_JUMP_COST = 0.35  # for each octave between two frames
_SWITCH_COST = 0.14  # between a voiced frame and an unvoiced one
_WIDEST_CHANGE = 0.4  # octaves between the measured frames and the vowel after them
_FFT = 1152  # samples, enough for a window and its longest lag


def _autocorrelation(frames: Tensor) -> Tensor:
    """Return the normalised autocorrelation at each lag up to one past the longest period."""
    spectrum = torch.fft.rfft(frames, _FFT)
    products = torch.fft.irfft(spectrum.real.square() + spectrum.imag.square())[..., : SAMPLE_RATE // LOWEST + 2]
    return products / products[..., :1].clamp(min=1e-30)


def _candidates(frames: Tensor) -> tuple[Tensor, Tensor]:
    """Return the best pitches `(..., candidates)` of `(..., samples)`, in octaves above 1 Hz, and their strengths."""
    taper = torch.hann_window(frames.shape[-1], dtype=frames.dtype, device=frames.device)
    correlation = _autocorrelation((frames - frames.mean(-1, keepdim=True)) * taper) / _autocorrelation(taper)
    shortest = SAMPLE_RATE // HIGHEST
    before, here, after = correlation[..., shortest - 1 :].unfold(-1, 3, 1).unbind(-1)
    is_peak = (here > before) & (here >= after)
    vertex = (0.5 * (before - after) / (before - 2 * here + after)).where(is_peak, 0)
    heights = here - 0.25 * (before - after) * vertex
    heights = heights.minimum(1 / heights.abs())  # a height above 1 comes from a change of level
    periods = torch.arange(shortest, shortest + here.shape[-1], device=frames.device) + vertex
    octaves = (SAMPLE_RATE / periods).log2()
    strengths = (heights - _OCTAVE_COST * (math.log2(HIGHEST) - octaves)).where(is_peak, -1)
    strengths, best = strengths.topk(_CANDIDATES)
    return octaves.gather(-1, best), strengths


def _best_path(octaves: Tensor, strengths: Tensor) -> Tensor:
    """Return the smoothest strong track `(stops, frames)` through the candidates. NaN marks an unvoiced frame."""
    octaves = torch.nn.functional.pad(octaves, (0, 1), value=torch.nan)
    strengths = torch.nn.functional.pad(strengths, (0, 1), value=_VOICED)
    earlier = octaves[:, :-1, :, None]
    later = octaves[:, 1:, None, :]
    costs = (_JUMP_COST * (later - earlier).abs()).nan_to_num() + _SWITCH_COST * (earlier.isnan() != later.isnan())
    scores = strengths[:, 0]
    sources = []
    for frame in range(1, octaves.shape[1]):
        scores, source = (scores[:, :, None] - costs[:, frame - 1]).max(1)
        scores = scores + strengths[:, frame]
        sources.append(source)
    path = [scores.argmax(1, keepdim=True)]
    for source in reversed(sources):
        path.append(source.gather(1, path[-1]))
    return octaves.gather(2, torch.stack(path[::-1], dim=1))[:, :, 0]


def _median(values: Tensor) -> Tensor:
    """Return the median of each row, ignoring NaNs."""
    return values.nanquantile(0.5, dim=1)


def f0(audio: Signal, onsets: Tensor) -> Tensor:
    """Return the pitch in Hz over the 40 ms after each of `onsets` `(stops,)`, which are in samples.

    Pitch is tracked on into the vowel, which settles its octave. It is NaN where those 40 ms are not periodic, or lie
    far from what follows them, as in creak.
    """
    before = _WINDOW // 2 - _HOP
    clips = windows(audio, onsets, before, _FRAMES * _HOP + _WINDOW // 2).double()
    track = _best_path(*_candidates(clips.unfold(1, _WINDOW * MS, _HOP * MS)))
    early = _median(track[:, :_MEASURED])
    breaks_off = (early - _median(track[:, _MEASURED:])).abs() > _WIDEST_CHANGE
    return early.exp2().masked_fill(breaks_off | onsets.isnan(), torch.nan)
