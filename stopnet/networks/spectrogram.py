"""A small two-dimensional network on the spectrogram of a clip around a burst."""

import torch
from torch import Tensor, nn

from stopnet.errors import require
from stopnet.features.logmel import frame_counts, frame_mask
from stopnet.networks.convolutional import Bands


def _layer(inputs: int, outputs: int, stride: int) -> list[nn.Module]:
    return [
        nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    ]


class SpectrogramNetwork(nn.Module):
    """Level-normalised clips `(batch, samples)` and `(batch,)` to `(batch, 96 * width)`.

    It takes a clip's first 192 ms, as 32 mel bands every 4 ms. A second channel has each band's mean removed, which
    hides the microphone.

    Args:
        width: Channels in the first layer. The later ones have two to six times as many.
        dropout: On the features.
        masking: In training, the most bands that are hidden.
        trimming: In training, the share of clips whose audio before the burst is silenced, as in a cut stimulus.

    Example:
        >>> SpectrogramNetwork()(torch.randn(2, 3392), torch.tensor([3392, 3392])).shape
        torch.Size([2, 1536])
    """

    def __init__(self, width: int = 16, dropout: float = 0.2, masking: int = 5, trimming: float = 0.1) -> None:
        super().__init__()
        self.mels = 32
        self.frames = 48
        self.before_burst = 13  # frames that end before the burst, in a clip that starts 60 ms ahead of it
        self.spans = 4  # of time, each of which is averaged
        self.floor = -1.68  # what `Bands` gives for digital silence
        require(0 <= masking <= self.mels, f"masking must be from 0 to {self.mels} bands.")
        self.window = 192
        self.hop = 64
        self.shortest = self.window + 3 * self.hop
        self.sets = {"network": 6 * width * self.spans * self.mels // 8}
        self.masking = masking
        self.trimming = trimming
        self.bands = Bands(self.window, self.hop, 256, self.mels)
        self.layers = nn.Sequential(
            *_layer(2, width, 1),
            *_layer(width, 2 * width, 2),
            *_layer(2 * width, 4 * width, 2),
            *_layer(4 * width, 6 * width, 1),
        )
        self.dropout = nn.Dropout(dropout)

    def _hide(self, bands: Tensor) -> Tensor:
        """In some clips, silence what precedes the burst."""
        trimmed = torch.rand_like(bands[:, :1, :1]) < self.trimming
        early = torch.arange(self.frames, device=bands.device)[:, None] < self.before_burst
        return bands.masked_fill(trimmed & early, self.floor)

    def _mask(self, channels: Tensor) -> Tensor:
        """Hide a run of bands in each clip."""
        widths = torch.rand_like(channels[:, :1, :1, :1]) * self.masking
        firsts = torch.rand_like(widths) * (self.mels - widths)
        offsets = torch.arange(self.mels, device=channels.device) - firsts
        return channels.masked_fill((offsets >= 0) & (offsets < widths), 0.0)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        samples = self.window + (self.frames - 1) * self.hop
        waveforms = nn.functional.pad(waveforms, (0, samples))[:, :samples]
        bands = self.bands(waveforms, torch.ones_like(waveforms[:, :1])).to(waveforms.dtype)
        heard = frame_mask(frame_counts(lengths.to(bands.device), self.window, self.hop), self.frames)
        bands = bands.masked_fill(~heard[:, :, None], self.floor)
        if self.training:
            bands = self._hide(bands)
        centred = bands - bands[:, self.before_burst :].mean(1, keepdim=True)
        channels = torch.stack([bands, centred], dim=3).permute(0, 3, 1, 2)
        if self.training:
            channels = self._mask(channels)
        states = self.layers(channels)
        return self.dropout(nn.functional.avg_pool2d(states, (self.frames // 4 // self.spans, 2)).flatten(1))
