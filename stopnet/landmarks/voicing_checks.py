"""What the audio itself says against a detector's voicing. Each function takes times `(stops,)` in samples."""

import torch
from torch import Tensor

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.audio.windows import centred_windows
from stopnet.landmarks.periods import vowel_periods

SUSTAINED = 50  # ms for which voicing is followed
_VOICING_START = 15  # ms at the start of that time, and at its end, whose levels are compared
_SILENCE = 25.0  # dB by which no vowel falls so soon
_CLOSURE = 50  # ms before a burst, in which a bar is sought
_CLEAR_OF_BURST = 3  # ms
_VOWEL = 25  # ms that give a vowel's level
_BAR_PITCH = (0.65, 1.3)  # the lowest and the highest, as multiples of its vowel's pitch
_LOW_BAND = 1000  # Hz
_BAR_SHARE = 0.6  # of a closure's energy in the low band, from which it has a bar
_FAINTEST_BAR = 42.0  # dB under its vowel


def falls_silent(audio: Signal, onsets: Tensor) -> Tensor:
    """Say whether silence follows soon after each onset of voicing. Then it is only part of a loud burst."""
    clips = centred_windows(audio, onsets, 0, SUSTAINED)
    at_first = clips[:, : _VOICING_START * MS].var(1)
    at_last = clips[:, -_VOICING_START * MS :].var(1)
    return at_last < at_first / 10 ** (_SILENCE / 10)


def has_faint_bar(audio: Signal, bursts: Tensor, vowels: Tensor) -> Tensor:
    """Say whether the sound before each burst is mostly a tone near the pitch of its vowel, which starts at `vowels`.

    A detector tells a faint bar from hum by the pause before it, so it misses one with which a recording starts.
    """
    closures = centred_windows(audio, bursts, _CLOSURE + _CLEAR_OF_BURST, -_CLEAR_OF_BURST)
    window = torch.hann_window(closures.shape[1], dtype=closures.dtype, device=closures.device)
    size = 2048
    powers = 2 * torch.fft.rfft(closures * window, size).abs().square() / (size * window.square().sum())
    hertz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE, device=closures.device)
    pitch_ratios = hertz * vowel_periods(audio, vowels)[:, None] / SAMPLE_RATE
    lowest, highest = _BAR_PITCH
    bar_power = (powers * ((pitch_ratios > lowest) & (pitch_ratios < highest))).sum(1)
    low_power = (powers * (hertz < _LOW_BAND)).sum(1)
    vowel_power = centred_windows(audio, vowels, 0, _VOWEL).var(1)
    return (bar_power > _BAR_SHARE * low_power) & (bar_power > vowel_power / 10 ** (_FAINTEST_BAR / 10))
