"""Other people's microphones, rooms and voices, made from one Fourier transform of each clip."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.runtime.errors import require

_HUM_HARMONICS = 10


def _uniform(clips: Tensor, low: float, high: float, count: int = 1) -> Tensor:
    """`(batch, count)` random numbers."""
    return torch.rand(len(clips), count, device=clips.device) * (high - low) + low


def _amplitude(clips: Tensor, loudest: float, quietest: float) -> Tensor:
    """`(batch, 1)` gains of so many dB below 1."""
    return 10 ** (-_uniform(clips, loudest, quietest) / 20)


def _room(clips: Tensor, length: int) -> Tensor:
    """Spectra of a direct path and a decaying tail, 0 to 25 dB weaker, with reverberation times of 0.1 to 0.7 s."""
    seconds = torch.arange(min(length // 2, 8000), device=clips.device) / SAMPLE_RATE
    decay = torch.exp(-6.9 * seconds / _uniform(clips, 0.1, 0.7)) * (seconds > 0.003)
    tail = nn.functional.normalize(torch.randn_like(decay) * decay, dim=1) * _amplitude(clips, 0, 25)
    return 1 + torch.fft.rfft(tail, length)


def _hum(clips: Tensor, hertz: Tensor) -> Tensor:
    """Spectra of mains hum at level 1: harmonics of 50 or 60 Hz, each in its nearest bin."""
    orders = torch.arange(1, _HUM_HARMONICS + 1, device=clips.device)
    bins = torch.where(_uniform(clips, 0, 1) < 0.5, 50, 60) * orders / (hertz[-1] - hertz[-2])
    sizes = _uniform(clips, 0, 1, _HUM_HARMONICS).square() * orders ** _uniform(clips, -1.5, 0)
    sizes = nn.functional.normalize(sizes, dim=1) / math.sqrt(2)
    harmonics = torch.polar(sizes, _uniform(clips, 0, 2 * math.pi, _HUM_HARMONICS))
    spectrum = harmonics.new_zeros(len(clips), len(hertz))
    return spectrum.scatter(1, bins.round().long(), harmonics)


def _rumble(clips: Tensor, hertz: Tensor) -> Tensor:
    """`(batch, bins)`: the gains of noise at level 1 that lies where a voice bar does, as a room's or a tape's may."""
    octaves = (hertz / _uniform(clips, 50, 220)).log2() / _uniform(clips, 0.2, 1.0)
    return nn.functional.normalize(torch.exp(-octaves.square() / 2), dim=1) / math.sqrt(2)


def _gate(clips: Tensor) -> Tensor:
    """`(batch, samples)`: the gains of a noise suppressor, which turns quiet sound down and is slow to turn it up.

    Its threshold is 8-35 dB under the peak, and its depth 8-40 dB. It opens in 2-25 ms, and shuts in 20-150 ms.
    """
    power = nn.functional.avg_pool1d(clips[:, None].square(), MS, ceil_mode=True)[:, 0]
    is_loud = power > power.amax(1, keepdim=True) * _amplitude(clips, 8, 35).square()
    times = torch.arange(power.shape[1], device=clips.device).expand_as(power)
    last_loud = times.where(is_loud, -1000).cummax(1).values
    wanted = (1 - (times - last_loud) / _uniform(clips, 20, 150)).clamp(min=0)
    sums = nn.functional.pad(wanted.cumsum(1), (1, 0))
    attack_start = (times + 1 - _uniform(clips, 2, 25).long()).clamp(min=0)
    opened = (sums[:, 1:] - sums.gather(1, attack_start)) / (times + 1 - attack_start)
    gains = _amplitude(clips, 8, 40) ** (1 - opened)
    return nn.functional.interpolate(gains[:, None], clips.shape[1], mode="linear")[:, 0]


@dataclass(frozen=True)
class Augmentation:
    """How training audio is degraded. Clips are at level 1.

    Args:
        share: Of the clips, which are changed at all. The other shares are of those.
        room: The share that get reverberation.
        colour: In dB, the size of each of five smooth ripples over frequency.
        bandwidth: The share that lose high frequencies, and likewise low ones.
        telephone: The share that keep only 300 to 3,400 Hz.
        snr: Noise is from so many dB to 50 dB below the speech.
        ambience: The share that get recorded noise, where there is some, beside the synthetic noise.
        hum: The share that get mains hum.
        gating: The share that then go through a noise suppressor, as in a browser or a phone.
        rumble: The share that get low noise.
        speed: The largest change of speed, which is one for a whole batch.
        jitter: The most samples by which a clip that is cut at a landmark moves.

    Example:
        >>> degraded = Augmentation(share=1.0, hum=0.5)(clips, clips.shape[1])
    """

    share: float = 0.7
    room: float = 0.4
    colour: float = 3.0
    bandwidth: float = 0.25
    telephone: float = 0.0
    snr: float = 12.0
    ambience: float = 0.0
    hum: float = 0.0
    speed: float = 0.12
    jitter: int = 64
    gating: float = 0.0
    rumble: float = 0.0

    def __post_init__(self) -> None:
        require(0 <= self.speed <= 0.2 and 0 <= self.jitter <= 320, "Augmentation allows speed 0-0.2, jitter 0-320.")

    def source_length(self, length: int) -> int:
        """How many samples to read for `length` samples of output: a random speed, in steps that keep FFTs quick."""
        step = max(length // 50, 1)
        most = int(self.speed * length / step)
        return length + step * int(torch.randint(-most, most + 1, ()))

    def _filter(self, clips: Tensor, hertz: Tensor, chosen: Tensor) -> Tensor:
        """`(batch, bins)`: the gains of each clip's microphone and channel."""
        ripples = torch.cos(torch.arange(5, device=clips.device)[:, None] * math.pi * torch.log1p(hertz / 700) / 2.52)
        colour = 10 ** (chosen * (_uniform(clips, -self.colour, self.colour, 5) @ ripples) / 20)
        highest = _uniform(clips, 3400, 7500).where(chosen & (_uniform(clips, 0, 1) < self.bandwidth), 2e4)
        lowest = _uniform(clips, 50, 300).where(chosen & (_uniform(clips, 0, 1) < self.bandwidth), 0.0)
        by_telephone = chosen & (_uniform(clips, 0, 1) < self.telephone)
        highest = highest.masked_fill(by_telephone, 3400)
        lowest = lowest.masked_fill(by_telephone, 300)
        return colour * torch.sigmoid((highest - hertz) / 60) / (1 + (lowest / hertz).square().square())

    def __call__(self, clips: Tensor, length: int, ambience: Tensor | None = None) -> Tensor:
        """`(batch, samples)` to `(batch, length)`, stretched to fit. `ambience` is recorded noise `(samples,)`."""
        spectrum = torch.fft.rfft(clips, norm="forward")
        spectrum = nn.functional.pad(spectrum, (0, length // 2 + 1 - spectrum.shape[1]))
        hertz = torch.fft.rfftfreq(length, 1 / SAMPLE_RATE, device=clips.device).clamp(min=20)
        chosen = _uniform(clips, 0, 1) < self.share

        def sometimes(share: float) -> Tensor:
            return chosen & (_uniform(clips, 0, 1) < share)

        spectrum = spectrum * torch.where(sometimes(self.room), _room(clips, length), 1)
        spectrum = spectrum * self._filter(clips, hertz, chosen)
        slopes = nn.functional.normalize(torch.exp(hertz.clamp(min=100).log() * _uniform(clips, -1, 0.2)), dim=1)
        noise_gains = slopes * (sometimes(0.8) * _amplitude(clips, self.snr, 50) / math.sqrt(2))
        if self.rumble:
            rumble_gains = _rumble(clips, hertz) * (sometimes(self.rumble) * _amplitude(clips, self.snr + 4, 40))
            noise_gains = torch.hypot(noise_gains, rumble_gains)
        spectrum = spectrum + torch.randn_like(spectrum) * noise_gains
        if self.hum:
            spectrum = spectrum + _hum(clips, hertz) * (sometimes(self.hum) * _amplitude(clips, self.snr + 4, 40))
        degraded = torch.fft.irfft(spectrum, length, norm="forward")
        if ambience is not None and self.ambience:
            stretches = ambience.unfold(0, length, 1)
            noise = stretches[torch.randint(len(stretches), (len(clips),), device=clips.device)]
            degraded = degraded + noise * (sometimes(self.ambience) * _amplitude(clips, self.snr, 40))
        if self.gating:
            degraded = degraded * torch.where(sometimes(self.gating), _gate(degraded), 1)
        return degraded
