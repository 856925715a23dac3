"""Small convolutional front ends, trained end to end: for frames, for clips around a burst, and for landmarks.

They use 60 to 7,200 Hz, a band that resampling leaves alone.
"""

import math

import torch
from torch import Tensor, nn

from stopnet.features.level import frame_power, running_level
from stopnet.features.logmel import LogMel, frame_counts, frame_mask
from stopnet.networks.products import linear
from stopnet.runtime.errors import require

LEVEL_REACH = 120  # frames of 10 ms
DEEPEST = 64


def dilations_for(depth: int, cycle: int) -> list[int]:
    """Powers of two that start again every `cycle` layers."""
    require(0 <= depth <= DEEPEST, f"A network's depth must be from 0 to {DEEPEST}.")
    return [2 ** (layer % cycle) for layer in range(depth)]


class Bands(nn.Module):
    """Log-mel energies relative to white noise of power `level`, with a floor 55 dB below that."""

    white: Tensor

    def __init__(self, window: int, hop: int, fft: int, mels: int, high: float = 7200.0) -> None:
        super().__init__()
        self.logmel = LogMel(window, hop, fft, mels, low=60.0, high=high)
        emphasis = self.logmel.emphasis
        angles = torch.arange(len(self.logmel.filters), dtype=torch.float64) * (2 * math.pi / fft)
        response = (1 + emphasis**2 - 2 * emphasis * angles.cos()) * self.logmel.taper.square().sum()
        self.register_buffer("white", (response @ self.logmel.filters).float(), persistent=False)

    def forward(self, waveforms: Tensor, level: Tensor) -> Tensor:
        """`(batch, samples)` and `(batch, frames)` to `(batch, frames, mels)`, roughly within ±2."""
        if waveforms.is_cpu and not self.training:
            energies = linear(self.logmel.power(waveforms), self.logmel.weights(waveforms).T)
        else:
            energies = self.logmel.energies(waveforms)
        relative = energies / (level[:, :, None] * self.white)
        return torch.log(relative + 3e-6) / 4 + 1.5


class Convolution(nn.Module):
    """Three taps over time, on `(batch, frames, channels)`: with channels last, a CPU reorders nothing."""

    def __init__(self, inputs: int, width: int, dilation: int = 1) -> None:
        super().__init__()
        self.taps = nn.Conv2d(inputs, width, (1, 3), padding=(0, dilation), dilation=(1, dilation), bias=False)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, states: Tensor) -> Tensor:
        states = self.taps(states[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        return self.norm(states.flatten(0, 2)).view(states.shape[0], -1, states.shape[3])


class Convolutions(nn.Module):
    """Residual dilated convolutions over time. They reach `1 + sum(dilations)` frames on each side."""

    def __init__(self, inputs: int, width: int, dilations: list[int], dropout: float = 0.0) -> None:
        super().__init__()
        self.entry = Convolution(inputs, width)
        self.dropout = dropout
        self.blocks = nn.ModuleList(Convolution(width, width, dilation) for dilation in dilations)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """`(batch, frames, inputs)` and `(batch, frames)` to `(batch, frames, width)`, zero where padded."""
        states = self.entry(frames * mask[:, :, None])
        keep = mask[:, :, None].to(states.dtype)
        states = states * keep
        for block in self.blocks:
            kept = keep
            if self.training and self.dropout > 0:
                kept = keep * nn.functional.dropout(torch.ones_like(states[:, :1]), self.dropout)
            states = torch.addcmul(states, block(states).relu_(), kept)
        return states


def plane_layer(inputs: int, outputs: int, stride: tuple[int, int], size: tuple[int, int] = (3, 3)) -> nn.Sequential:
    """A convolution over time and frequency, on `(batch, channels, frames, bands)`."""
    padding = (size[0] // 2, size[1] // 2)
    convolution = nn.Conv2d(inputs, outputs, size, stride, padding, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Stem(nn.Module):
    """Two convolutions that slide over frequency too, so that a formant's shape is learned once for all voices."""

    def __init__(self, mels: int, channels: int, width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            [plane_layer(1, channels, (1, 2), (3, 5)), plane_layer(channels, 2 * channels, (1, 2))]
        )
        self.projection = nn.Linear(2 * channels * mels // 4, width, bias=False)

    def forward(self, bands: Tensor, mask: Tensor) -> Tensor:
        """`(batch, frames, mels)` and `(batch, frames)` to `(batch, frames, width)`."""
        states = bands[:, :, :, None].permute(0, 3, 1, 2)  # with channels last
        for layer in self.layers:
            states = layer(states * mask[:, None, :, None])
        return self.projection(states.permute(0, 2, 3, 1).flatten(2))


class FrameNetwork(nn.Module):
    """`(batch, samples)` and `(batch,)` to `(batch, frames, width)`, on frames of 25 ms every 10 ms.

    Args:
        width: Channels in each layer.
        depth: Residual layers.
        dropout: The share of a layer's channels that training leaves out.
        stem: Channels in a `Stem` before those layers. With 0 there is none.

    Example:
        >>> FrameNetwork()(torch.randn(2, 16000), torch.tensor([16000, 8000])).shape
        torch.Size([2, 98, 128])
    """

    def __init__(self, width: int = 128, depth: int = 8, dropout: float = 0.1, stem: int = 0) -> None:
        super().__init__()
        dilations = dilations_for(depth, 4)
        self.window = 400
        self.hop = 160
        self.level_reach = LEVEL_REACH
        self.sets = {"network": width}
        self.margin = (LEVEL_REACH + sum(dilations) + (6 if stem else 4)) * self.hop
        self.bands = Bands(self.window, self.hop, fft=512, mels=48)
        self.stem = Stem(48, stem, width) if stem else None
        self.convolutions = Convolutions(width if stem else 48, width, dilations, dropout)

    def level(self, waveforms: Tensor, mask: Tensor) -> Tensor:
        return running_level(frame_power(waveforms, self.window, self.hop), mask, self.level_reach)

    def mask(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        counts = frame_counts(lengths.to(waveforms.device), self.window, self.hop)
        return frame_mask(counts, (waveforms.shape[1] - self.window) // self.hop + 1)

    def states(self, waveforms: Tensor, level: Tensor, mask: Tensor) -> Tensor:
        frames = self.bands(waveforms, level)
        if self.stem is not None:
            frames = self.stem(frames, mask)
        return self.convolutions(frames, mask).relu()

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        mask = self.mask(waveforms, lengths)
        return self.states(waveforms, self.level(waveforms, mask), mask)


class PooledFrames(nn.Module):
    """A `FrameNetwork` on level-normalised clips `(batch, samples)` and `(batch,)`, to `(batch, 4 * width)`.

    It hears 41 frames, and averages four spans of 60 ms after the first 80 ms. The arguments are that network's.

    Example:
        >>> PooledFrames()(torch.randn(2, 6800), torch.tensor([6800, 6800])).shape
        torch.Size([2, 512])
    """

    def __init__(self, width: int = 128, depth: int = 8, dropout: float = 0.1, stem: int = 16) -> None:
        super().__init__()
        self.network = FrameNetwork(width, depth, dropout, stem)
        self.window = self.network.window
        self.shortest = self.window
        self.samples = self.window + 40 * self.network.hop
        self.sets = {"frames": 4 * width}
        self.dropout = nn.Dropout(2 * dropout)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        waveforms = nn.functional.pad(waveforms, (0, self.samples))[:, : self.samples]
        mask = self.network.mask(waveforms, lengths)
        states = self.network.states(waveforms, torch.ones_like(waveforms[:, :1]), mask)
        return self.dropout(states[:, 8:32].unflatten(1, (4, 6)).mean(2).flatten(1))


class LandmarkNetwork(nn.Module):
    """`(batch, samples)` and `(batch,)` to `(batch, milliseconds, fine)`. Frame k is centred on sample `16 k`.

    A stream of 10 ms frames covers the syllable, and guides a narrow stream of 1 ms frames that does the timing.

    Args:
        coarse: Channels in the stream of 10 ms frames.
        fine: Channels in the stream of 1 ms frames.
        depth: Residual layers in the coarse stream.
        stem: Channels in the coarse stream's `Stem`, if it has one.
    """

    def __init__(self, coarse: int = 128, fine: int = 32, depth: int = 8, stem: int = 0) -> None:
        super().__init__()
        self.coarse = FrameNetwork(coarse, depth, stem=stem)
        self.bridge = nn.Linear(coarse, fine)
        self.short = Bands(window=64, hop=16, fft=128, mels=14)
        self.long = Bands(window=128, hop=16, fft=128, mels=4, high=1500.0)
        self.early = Convolutions(18, fine, [2])
        self.late = Convolutions(fine, fine, [2, 4, 8])
        self.window = 1
        self.hop = 16
        self.margin = self.coarse.margin + 960
        self.sets = {"network": fine}

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        lengths = lengths.to(waveforms.device)
        frames = (waveforms.shape[1] - 1) // 16 + 1
        # Centre the coarse frames on multiples of 10 ms, with one more at the end to interpolate towards.
        padded = nn.functional.pad(waveforms * frame_mask(lengths, waveforms.shape[1]), (200, 360))
        coarse_mask = self.coarse.mask(padded, lengths + 560)
        level = self.coarse.level(padded, coarse_mask)
        guide = self.bridge(self.coarse.states(padded, level, coarse_mask))

        # Bring the guide to 1 ms frames by linear interpolation, and the level by repetition.
        steps = torch.arange(10, device=guide.device, dtype=guide.dtype)[:, None] / 10
        guide = torch.addcmul(guide[:, :-1, None], (guide[:, 1:] - guide[:, :-1])[:, :, None], steps)
        guide = guide.flatten(1, 2)[:, :frames]
        level = level[:, :, None].expand(-1, -1, 10).flatten(1)[:, :frames]

        last_centre = 200 + 16 * (frames - 1)
        short = self.short(padded[:, 200 - 32 : last_centre + 32], level)
        long = self.long(padded[:, 200 - 64 : last_centre + 64], level)
        mask = frame_mask(frame_counts(lengths, self.window, self.hop), frames)
        early = self.early(torch.cat([short, long], dim=2), mask)
        return self.late((early + guide).relu_(), mask)
