"""Other people's microphones, rooms and voices, made from one Fourier transform of each clip."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.errors import require


def _uniform(like: Tensor, low: float, high: float, count: int = 1) -> Tensor:
    return torch.rand(len(like), count, device=like.device) * (high - low) + low


def _room(like: Tensor, length: int) -> Tensor:
    """Spectra of a direct path and a decaying tail, 3 to 25 dB weaker, with reverberation times of 0.1 to 0.7 s."""
    seconds = torch.arange(min(length // 2, 8000), device=like.device) / 16000
    tail = torch.randn(len(like), len(seconds), device=like.device) * torch.exp(
        -6.9 * seconds / _uniform(like, 0.1, 0.7)
    )
    tail = torch.nn.functional.normalize(tail * (seconds > 0.003), dim=1) * 10 ** (-_uniform(like, 3, 25) / 20)
    return 1 + torch.fft.rfft(tail, length)


@dataclass(frozen=True)
class Augmentation:
    """`share` of the clips are changed, each by some of room, colour, bandwidth, noise and level.

    Noise is from `snr` to 50 dB below a clip of level 1. Speed changes by up to `speed`, for a whole batch at once.
    Clips cut at a landmark move by up to `jitter` samples.
    """

    share: float = 0.7
    room: float = 0.4
    colour: float = 3.0  # dB
    bandwidth: float = 0.25
    snr: float = 12.0
    speed: float = 0.12
    jitter: int = 64

    def __post_init__(self) -> None:
        require(0 <= self.speed <= 0.2 and 0 <= self.jitter <= 320, "Augmentation allows speed 0-0.2, jitter 0-320.")

    def source_length(self, length: int) -> int:
        """How many samples to read for `length` samples of output: a random speed, in steps that keep FFTs quick."""
        step = max(length // 50, 1)
        most = int(self.speed * length / step)
        return length + step * int(torch.randint(-most, most + 1, ()))

    def __call__(self, clips: Tensor, length: int) -> Tensor:
        """`(batch, samples)` to `(batch, length)`, stretched to fit."""
        spectrum = torch.fft.rfft(clips, norm="forward")
        spectrum = torch.nn.functional.pad(spectrum, (0, length // 2 + 1 - spectrum.shape[1]))
        hertz = torch.fft.rfftfreq(length, 1 / 16000, device=clips.device).clamp(min=20)
        chosen = _uniform(clips, 0, 1) < self.share

        def sometimes(chance: float) -> Tensor:
            return chosen & (_uniform(clips, 0, 1) < chance)

        ripples = torch.cos(torch.arange(5, device=clips.device)[:, None] * math.pi * torch.log1p(hertz / 700) / 2.52)
        gain = 10 ** (chosen * (_uniform(clips, -self.colour, self.colour, 5) @ ripples) / 20)
        gain = gain * torch.sigmoid((_uniform(clips, 3400, 7500) - hertz + 1e4 * ~sometimes(self.bandwidth)) / 60)
        gain = gain / (1 + (sometimes(self.bandwidth) * _uniform(clips, 50, 300) / hertz) ** 4)
        spectrum = spectrum * gain * torch.where(sometimes(self.room), _room(clips, length), 1)
        shape = torch.nn.functional.normalize(hertz.clamp(min=100) ** _uniform(clips, -1, 0.2), dim=1) / math.sqrt(2)
        noise = torch.randn_like(spectrum) * (shape * sometimes(0.8) * 10 ** (-_uniform(clips, self.snr, 50) / 20))
        return torch.fft.irfft(spectrum + noise, length, norm="forward")
