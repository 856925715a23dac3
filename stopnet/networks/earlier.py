"""Two networks that only the models of earlier releases use. They stay so that those models keep opening."""

import torch
from torch import Tensor, nn

from stopnet.features.logmel import frame_counts, frame_mask
from stopnet.networks.convolutional import Bands, Convolutions, dilations_for, plane_layer
from stopnet.networks.spectrogram import OnSpectrogram


class ClipNetwork(nn.Module):
    """Level-normalised clips `(batch, samples)` and `(batch,)` to `(batch, width)`, pooled by attention.

    The arguments are as for `FrameNetwork`.
    """

    def __init__(self, width: int = 128, depth: int = 6, dropout: float = 0.1) -> None:
        super().__init__()
        self.window = 240
        self.hop = 80
        self.shortest = 480
        self.sets = {"network": width}
        self.bands = Bands(self.window, self.hop, fft=512, mels=48)
        self.convolutions = Convolutions(49, width, dilations_for(depth, 3), dropout)
        self.attention = nn.Linear(width, 1)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        bands = self.bands(waveforms, torch.ones_like(waveforms[:, :1]))
        mask = frame_mask(frame_counts(lengths.to(bands.device), self.window, self.hop), bands.shape[1])
        time = torch.ones_like(bands[:, :, :1]).cumsum(1) / 10 - 1.5  # tells the stop from its neighbours
        states = self.convolutions(torch.cat([bands, time], dim=2), mask).relu()
        weights = self.attention(states).masked_fill(~mask[:, :, None], -1e4).softmax(1)
        return (states * weights).sum(1)


class SpectrogramNetwork(OnSpectrogram):
    """Four convolutions over 192 ms, from 60 ms before a burst, to `(batch, 96 * width)`. Stopnet 0.2 bundled one.

    `width` is the first layer's number of channels. The later ones have two to six times as many.

    Example:
        >>> SpectrogramNetwork()(torch.randn(2, 3392), torch.tensor([3392, 3392])).shape
        torch.Size([2, 1536])
    """

    def __init__(self, width: int = 16, dropout: float = 0.2, masking: int = 5, trimming: float = 0.1) -> None:
        super().__init__(Bands(window=192, hop=64, fft=256, mels=32), 192, 60, dropout, masking, trimming)
        self.sets = {"network": 6 * width * self.spans * self.mels // 8}
        self.layers = nn.Sequential(
            *plane_layer(2, width, (1, 1)),
            *plane_layer(width, 2 * width, (2, 2)),
            *plane_layer(2 * width, 4 * width, (2, 2)),
            *plane_layer(4 * width, 6 * width, (1, 1)),
        )

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        states = self.layers(self.spectrogram(waveforms, lengths))
        return self.dropout(nn.functional.avg_pool2d(states, (self.frames // 4 // self.spans, 2)).flatten(1))
