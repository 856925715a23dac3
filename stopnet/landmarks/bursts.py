"""What the audio itself shows of a burst. Each function takes times `(stops,)` in samples, on any device."""

import torch
from torch import Tensor, nn

from stopnet.corpus.audio import Signal
from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.landmarks.table import centred_windows

MOMENT_BAND = (250, 7200)  # Hz
HIGH_BAND = (4300, 6000)  # Hz, which a telephone lacks
MIDDLE_BAND = (1700, 3400)


def _power(spectrum: Tensor) -> Tensor:
    return spectrum.real.square() + spectrum.imag.square()


def _within(hertz: Tensor, band: tuple[int, int]) -> Tensor:
    return (hertz >= band[0]) & (hertz <= band[1])


def spectral_moments(audio: Signal, bursts: Tensor) -> Tensor:
    """`(stops, 4)`: centre of gravity and deviation in Hz, skewness and excess kurtosis.

    They are of the power spectrum of 15 ms, from 3 ms before the burst, under a Hamming window with no pre-emphasis.
    """
    clips = centred_windows(audio, bursts, 3, 12)
    taper = torch.hamming_window(clips.shape[1], periodic=False, device=clips.device)
    power = _power(torch.fft.rfft(clips * taper, 512))
    hertz = torch.fft.rfftfreq(512, 1 / SAMPLE_RATE, device=clips.device)
    weights = power * _within(hertz, MOMENT_BAND)
    weights /= weights.sum(1, keepdim=True)
    centre = (weights * hertz).sum(1)
    second, third, fourth = ((weights * (hertz - centre[:, None]) ** order).sum(1) for order in (2, 3, 4))
    return torch.stack([centre, second.sqrt(), third / second**1.5, fourth / second**2 - 3], dim=1)


def high_band_level(audio: Signal, bursts: Tensor) -> Tensor:
    """In dB, the power of `HIGH_BAND` against that of `MIDDLE_BAND`, over the 64 ms around each burst."""
    clips = centred_windows(audio, bursts, 24, 40)
    taper = torch.hann_window(clips.shape[1], device=clips.device, dtype=clips.dtype)
    power = _power(torch.fft.rfft(clips * taper))
    hertz = torch.fft.rfftfreq(clips.shape[1], 1 / SAMPLE_RATE, device=clips.device)
    return 10 * ((power * _within(hertz, HIGH_BAND)).sum(1) / (power * _within(hertz, MIDDLE_BAND)).sum(1)).log10()


def click_energy(audio: Signal, times: Tensor, before: int, after: int) -> Tensor:
    """`(stops, before + after)`: the energy of each ms, through a filter that favours 4 kHz and rings only forwards."""
    clips = centred_windows(audio, times, before, after)
    emphasised = clips - clips.roll(2, dims=1)
    return emphasised.square().unflatten(1, (before + after, MS)).mean(2) + 1e-20


def burst_contrast(audio: Signal, bursts: Tensor) -> Tensor:
    """In dB, each burst's first 10 ms over the end of its closure. Noise and echo both lower it."""
    before, burst = click_energy(audio, bursts, 26, 10).split([26, 10], dim=1)
    closure = before[:, 1:-5]  # the filter wraps into the first ms, and the burst may begin in the last five
    return 10 * (burst.mean(1) / closure.mean(1)).log10()


def sharpen_bursts(audio: Signal, bursts: Tensor, clear_rise: float) -> Tensor:
    """Each burst at the sharpest rise of energy from 2 ms before it to 5 ms after, if it is `clear_rise` dB.

    The detector learns from labels that often put a burst a little before its sound. Rises of like size are averaged,
    so that a small change in the audio makes no jump.
    """
    energy = click_energy(audio, bursts, 16, 16)
    shifts = torch.arange(-2, 6, device=energy.device)
    after = energy.unfold(1, 2, 1).mean(2)[:, 16 + shifts]
    before = energy.unfold(1, 4, 1).mean(2)[:, 16 + shifts - 4]
    rises = 10 * (after / before).log10()
    weights = nn.functional.pad(rises, (0, 1), value=clear_rise).softmax(1)[:, :-1]  # the rest is for no shift
    return bursts + (weights * shifts).sum(1).round() * MS
