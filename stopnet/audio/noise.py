"""White noise at a stated ratio to the speech, for measuring robustness."""

from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.audio.audio import Audio

_PERIOD = 1 << 18


@dataclass(frozen=True)
class NoisyAudio:
    """A recording with `noise` `(samples,)` repeated over it."""

    audio: Audio
    noise: Tensor

    @property
    def length(self) -> int:
        return self.audio.length

    @property
    def untrusted(self) -> list[tuple[int, int]]:
        return self.audio.untrusted

    def centred(self, start: int, end: int) -> Tensor:
        return self.audio.centred(start, end) + self.noise[torch.arange(start, end) % len(self.noise)]


@dataclass(frozen=True)
class Noise:
    """White noise at a signal-to-noise ratio of `snr` dB, against the mean power of the whole recording."""

    snr: float
    seed: int = 0

    def over(self, audio: Audio) -> NoisyAudio:
        """Return the audio with noise added. Reading a span twice gives the same noise."""
        spans = [(start, min(start + _PERIOD, audio.length)) for start in range(0, audio.length, _PERIOD)]
        power = sum(float(audio.centred(*span).square().sum()) for span in spans) / audio.length
        generator = torch.Generator().manual_seed(self.seed + audio.length)
        noise_power = power / 10 ** (self.snr / 10)
        noise = torch.randn(_PERIOD, generator=generator) * noise_power**0.5
        return NoisyAudio(audio, noise)
