"""Measures of a burst's spectrum. Each function takes the times of the bursts `(stops,)` in samples, on any device."""

import torch
from torch import Tensor

from stopnet.acoustics.bands import HIGH_BAND, MIDDLE_BAND, MOMENT_BAND
from stopnet.acoustics.intensity import decibels
from stopnet.audio.audio import Signal
from stopnet.audio.units import SAMPLE_RATE
from stopnet.audio.windows import centred_windows


def _power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()


def _within(hertz: Tensor, band: tuple[int, int]) -> Tensor:
    return (hertz >= band[0]) & (hertz <= band[1])


def _burst_clips(audio: Signal, bursts: Tensor) -> tuple[Tensor, Tensor]:
    """Return the 15 ms from 3 ms before each burst `(stops, samples)`, and a Hamming window for them."""
    clips = centred_windows(audio, bursts, 3, 12)
    return clips, torch.hamming_window(clips.shape[1], periodic=False, device=clips.device)


def burst_intensity(audio: Signal, bursts: Tensor) -> Tensor:
    """Return each burst's intensity in dB, in the window of its `spectral_moments`."""
    clips, taper = _burst_clips(audio, bursts)
    return decibels((clips * taper).square().sum(1) / taper.square().sum())


def moments_of(power: Tensor, hertz: Tensor, band: tuple[int, int]) -> Tensor:
    """Return the `spectral_moments` `(spectra, 4)` of `power` `(spectra, bins)`, whose bins lie at `hertz`."""
    weights = power * _within(hertz, band)
    weights /= weights.sum(1, keepdim=True)
    centre = (weights * hertz).sum(1)
    second, third, fourth = ((weights * (hertz - centre[:, None]) ** order).sum(1) for order in (2, 3, 4))
    return torch.stack([centre, second.sqrt(), third / second**1.5, fourth / second**2 - 3], dim=1)


def spectral_moments(audio: Signal, bursts: Tensor, band: tuple[int, int] = MOMENT_BAND) -> Tensor:
    """Return `(stops, 4)`: the centre of gravity and standard deviation in Hz, the skewness and the excess kurtosis.

    They describe the power spectrum of 15 ms, from 3 ms before the burst, under a Hamming window with no pre-emphasis.
    """
    clips, taper = _burst_clips(audio, bursts)
    hertz = torch.fft.rfftfreq(512, 1 / SAMPLE_RATE, device=clips.device)
    return moments_of(_power(torch.fft.rfft(clips * taper, 512)), hertz, band)


def high_band_level(audio: Signal, bursts: Tensor) -> Tensor:
    """Return the power of `HIGH_BAND` against that of `MIDDLE_BAND` in dB, over the 64 ms around each burst."""
    clips = centred_windows(audio, bursts, 24, 40)
    taper = torch.hann_window(clips.shape[1], device=clips.device, dtype=clips.dtype)
    power = _power(torch.fft.rfft(clips * taper))
    hertz = torch.fft.rfftfreq(clips.shape[1], 1 / SAMPLE_RATE, device=clips.device)
    return 10 * ((power * _within(hertz, HIGH_BAND)).sum(1) / (power * _within(hertz, MIDDLE_BAND)).sum(1)).log10()
