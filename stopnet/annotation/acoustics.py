"""Measurements that need no model. Each takes times `(stops,)` in samples, and works on their device."""

import torch
from torch import Tensor, nn

from stopnet.corpus.audio import Signal
from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.landmarks.table import windows

MOMENT_BAND = (250, 7200)  # Hz
PITCH_LAGS = (SAMPLE_RATE // 500, SAMPLE_RATE // 60)
PERIODIC = 0.5
# Against the sound after the release, a voice bar's low frequencies are at most so many dB down, and the rest at least.
VOICE_BAR_DEPTH, CLOSED = 26.0, 12.0
STRONG_BAR = 16.0  # a weaker bar must also be periodic, to tell it from rumble
LONGEST_LEAD, LONGEST_LAG = 250, 35  # ms: an aspirated stop is not prevoiced, whatever rings in its closure


def spectral_moments(audio: Signal, bursts: Tensor) -> Tensor:
    """`(stops, 4)`: centre of gravity and deviation in Hz, skewness and excess kurtosis.

    They are of the power spectrum of 15 ms, from 3 ms before the burst, under a Hamming window with no pre-emphasis.
    """
    clips = windows(audio, bursts, 3, 12).double()
    taper = torch.hamming_window(15 * MS, False, device=clips.device)
    power = torch.fft.rfft((clips - clips.mean(1, keepdim=True)) * taper, 512).abs().square()
    hertz = torch.fft.rfftfreq(512, 1 / SAMPLE_RATE, device=clips.device)
    weights = power * ((hertz >= MOMENT_BAND[0]) & (hertz <= MOMENT_BAND[1]))
    weights /= weights.sum(1, keepdim=True)
    centre = (weights * hertz).sum(1)
    second, third, fourth = ((weights * (hertz - centre[:, None]) ** order).sum(1) for order in (2, 3, 4))
    return torch.stack([centre, second.sqrt(), third / second**1.5, fourth / second**2 - 3], dim=1)


def _band_pass(clips: Tensor, low: float, high: float) -> Tensor:
    hertz = torch.fft.rfftfreq(2 * clips.shape[1], 1 / SAMPLE_RATE, device=clips.device).clamp(min=1)
    gain = 1 / (1 + (low / hertz) ** 8) / (1 + (hertz / high) ** 8)
    spectrum = torch.fft.rfft(clips - clips.mean(1, keepdim=True), 2 * clips.shape[1])
    return torch.fft.irfft(spectrum * gain)[:, : clips.shape[1]]


def _period(clips: Tensor) -> tuple[Tensor, Tensor]:
    """The period in samples, favouring short ones against octave errors, and the best normalised correlation."""
    shortest, longest = PITCH_LAGS
    width = clips.shape[1] - longest - 1
    shifted = clips.unfold(1, width, 1)
    energy = nn.functional.avg_pool1d(clips.square()[:, None], width, 1)[:, 0] * width
    match = (shifted @ shifted[:, 0, :, None])[:, :, 0] / (energy * energy[:, :1]).sqrt().clamp(min=1e-20)
    before, here, after = (match[:, shortest + step : longest + step + 1] for step in (-1, 0, 1))
    peaks = here.masked_fill((here <= before) | (here < after), -1)
    best = (peaks - 0.07 * torch.arange(shortest, longest + 1, device=clips.device).log2()).argmax(1, keepdim=True)
    vertex = (0.5 * (before - after) / (before - 2 * here + after)).gather(1, best)
    return (shortest + best + vertex)[:, 0], peaks.amax(1)


def f0(audio: Signal, onsets: Tensor) -> Tensor:
    """In Hz, from 60 to 500, over the 40 ms after each onset. NaN where that is not periodic."""
    clips = windows(audio, onsets, 10, 50).double()
    spectrum = torch.fft.rfft(clips - clips.mean(1, keepdim=True), 2048)
    envelope = nn.functional.avg_pool1d(spectrum.abs().square()[:, None], 51, 1, 25)[:, 0]
    flattened = torch.fft.irfft(spectrum / (envelope + 1e-18) ** 0.3)[:, : 60 * MS]  # or the first formant would win
    period, strength = _period(_band_pass(flattened, 50, 500)[:, 10 * MS : 50 * MS])
    return (SAMPLE_RATE / period).where((strength > PERIODIC) & ~onsets.isnan(), torch.nan)


def prevoicing(audio: Signal, bursts: Tensor, ends: Tensor, closures: Tensor) -> Tensor:
    """Where a voice bar starts that lasts from at least 35 ms before the burst until 12 ms before it, or else NaN.

    `ends` are the releases' ends. Voicing that runs on from the previous sound counts from the start of the closure.
    """
    clips = windows(audio, bursts, LONGEST_LEAD + 6, 100).double()
    low = _band_pass(clips, 70, 450)
    energy = torch.stack([low, _band_pass(clips, 700, 3500)]).unfold(2, 12 * MS, MS).square().mean(3)
    decibels = 10 * (energy / energy[:, :, LONGEST_LEAD:].amax(2, keepdim=True)).log10()  # that step is the burst's
    bar = (decibels[0] > -VOICE_BAR_DEPTH) & (decibels[1] < -CLOSED)
    lead = 11 + bar[:, : LONGEST_LEAD - 11].flip(1).cumprod(1).sum(1)
    strength = _period(low[:, (LONGEST_LEAD - 40) * MS : (LONGEST_LEAD + 2) * MS])[1]
    onsets = (bursts - (lead - 4) * MS).fmax(closures)  # a window hears the voice some 4 ms before its centre does
    evident = (strength > PERIODIC) | (decibels[0, :, LONGEST_LEAD - 35 : LONGEST_LEAD - 11].mean(1) > -STRONG_BAR)
    voiced = (lead >= 35) & evident & (ends - bursts <= LONGEST_LAG * MS) & (onsets < bursts)
    return onsets.where(voiced, torch.nan)
