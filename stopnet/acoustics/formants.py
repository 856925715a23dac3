"""Formants by linear prediction, with Praat's standard settings: five formants under a ceiling, in a 25 ms window.

Praat resamples the sound to twice the ceiling. Here the autocorrelation of that band comes straight from the power
spectrum (Makhoul 1975, "selective linear prediction"), so one spectrum serves any ceiling.
"""

import functools
import math
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.acoustics.intensity import WINDOW, gaussian_window
from stopnet.audio.units import MS, SAMPLE_RATE

FORMANTS = 3
_POLES = 10
_FFT = WINDOW * MS
_EMPHASIS = 50  # Hz, from which the spectrum is raised by 6 dB an octave
_EDGE = 50  # Hz at each end of the band, in which a pole is no formant
_BROADEST = (700, 900, 1100)  # Hz: the bandwidths up to which F1, F2 and F3 are trusted
_ROOT_ITERATIONS = 12
_UNSETTLED = 0.003  # a last step that shows roots not to have been found, as in about one frame of a thousand


class Formants(NamedTuple):
    """The `frequencies` and the `bandwidths` `(..., formants)` of the lowest formants, in Hz."""

    frequencies: Tensor
    bandwidths: Tensor

    def trusted(self, is_voiced: Tensor) -> "Formants":
        """Return F1 to F3, with NaN in unvoiced frames, and from the first that is too broad to be a resonance."""
        frequencies, bandwidths = (each[..., :FORMANTS] for each in self)
        is_sharp = torch.stack([bandwidths[..., index] < limit for index, limit in enumerate(_BROADEST)], dim=-1)
        is_trusted = is_sharp.cummin(-1).values & is_voiced[..., None]
        return Formants(frequencies.where(is_trusted, torch.nan), bandwidths.where(is_trusted, torch.nan))


def formant_spectra(frames: Tensor) -> Tensor:
    """Return the power `(..., bins)` of frames `(..., samples)` of `WINDOW` ms, under a Gaussian window."""
    spectrum = torch.fft.rfft(frames * gaussian_window(frames.shape[-1], frames))
    return spectrum.real.square() + spectrum.imag.square()


@functools.cache
def _lag_weights(ceiling: int) -> Tensor:
    """Return what turns a power spectrum into the emphasised autocorrelation under a ceiling, `(bins, poles + 1)`."""
    if not ceiling:
        return torch.zeros(_FFT // 2 + 1, _POLES + 1, dtype=torch.float64)
    spacing = SAMPLE_RATE / _FFT
    hertz = spacing * torch.arange(_FFT // 2 + 1, dtype=torch.float64)
    angles = math.pi * hertz / ceiling
    decay = math.exp(-math.pi * _EMPHASIS / ceiling)
    shares = ((ceiling - hertz) / spacing + 0.5).clamp(0, 1) * (1 - 0.5 * (hertz == 0))
    weights = shares * (1 - 2 * decay * angles.cos() + decay**2)
    return weights[:, None] * (angles[:, None] * torch.arange(_POLES + 1)).cos()


def _predictor(autocorrelation: Tensor) -> Tensor:
    """Return the coefficients `(poles + 1, frames)` of each frame's inverse filter, by Levinson's recursion."""
    coefficients = torch.zeros_like(autocorrelation)
    coefficients[0] = 1
    error = autocorrelation[0] * (1 + 1e-9) + 1e-30
    for order in range(1, _POLES + 1):
        reflection = -(coefficients[:order] * autocorrelation[1 : order + 1].flip(0)).sum(0) / error
        coefficients[: order + 1] += reflection * coefficients[: order + 1].flip(0)
        error = error * (1 - reflection.square())
    return coefficients


def _roots(coefficients: Tensor) -> Tensor:
    """Return the roots `(poles, frames)` of the polynomials, by Aberth's iteration.

    A library's eigenvalues would take several times as long, and would wait for a GPU at every matrix.
    """
    turns = (torch.arange(_POLES, device=coefficients.device)[:, None] + 0.43) / _POLES
    roots = torch.polar(torch.full_like(turns, 0.9), 2 * math.pi * turns).expand(-1, coefficients.shape[1])
    terms = coefficients.to(roots.dtype)
    for _ in range(_ROOT_ITERATIONS):
        value = roots + terms[1]
        slope = torch.ones_like(value)
        for term in terms[2:]:
            slope = torch.addcmul(value, slope, roots)
            value = torch.addcmul(term, value, roots)
        across = roots.real[:, None] - roots.real
        up = roots.imag[:, None] - roots.imag
        nearness = (across.square() + up.square() + 1e-20).reciprocal_()
        repulsion = torch.complex((across * nearness).sum(1), -(up * nearness).sum(1))
        steps = value / (slope - value * repulsion)
        roots = roots - steps
    return roots.masked_fill(steps.abs().amax(0) > _UNSETTLED, torch.nan)


def formants(power: Tensor, ceilings: Tensor) -> Formants:
    """Return the five formants of `formant_spectra` `(batch, frames, bins)`, with NaN for any that a frame lacks.

    `ceilings` `(batch,)` are whole numbers of Hz on the CPU. A row whose ceiling is 0 has no formants.
    """
    distinct, rows = ceilings.unique(return_inverse=True)
    weights = torch.stack(list(map(_lag_weights, distinct.tolist()))).to(power.device)
    autocorrelation = power.double() @ weights[rows.to(power.device)]
    roots = _roots(_predictor(autocorrelation.flatten(0, 1).T.contiguous())).T.unflatten(0, power.shape[:2])
    tops = ceilings.to(power)[:, None, None]
    frequencies = roots.angle() / math.pi * tops
    is_formant = (frequencies > _EDGE) & (frequencies < tops - _EDGE)
    frequencies, order = frequencies.where(is_formant, torch.inf).topk(_POLES // 2, largest=False)
    bandwidths = -roots.abs().gather(2, order).log() * 2 * tops / math.pi
    return Formants(*(each.masked_fill(frequencies.isinf(), torch.nan) for each in (frequencies, bandwidths)))
