"""Small two-dimensional networks on the spectrogram of a clip around a burst."""

import torch
from torch import Tensor, nn

from stopnet.features.logmel import frame_counts, frame_mask
from stopnet.networks.convolutional import Bands, Convolutions, plane_layer
from stopnet.runtime.errors import require

_MS = 16  # samples


class OnSpectrogram(nn.Module):
    """A network whose input is the first `length` ms of a clip, as mel `bands`.

    A second channel has each band's mean removed, which hides the microphone.

    Args:
        before: The ms from a clip's start to its burst.
        dropout: On the features.
        masking: In training, the most bands that are hidden.
        trimming: In training, the share of clips whose audio before the burst is silenced, as in a cut stimulus.
    """

    def __init__(self, bands: Bands, length: int, before: int, dropout: float, masking: int, trimming: float) -> None:
        super().__init__()
        self.bands = bands
        self.mels = len(bands.white)
        self.window = bands.logmel.window
        self.hop = bands.logmel.hop
        self.frames = length * _MS // self.hop
        self.before_burst = before * _MS // self.hop - 2  # frames that end before it
        self.spans = 4  # of time, each of which is averaged
        self.floor = -1.68  # what `Bands` gives for digital silence
        require(0 <= masking <= self.mels, f"masking must be from 0 to {self.mels} bands.")
        self.shortest = self.window + 3 * self.hop
        self.masking = masking
        self.trimming = trimming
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

    def spectrogram(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """Level-normalised clips `(batch, samples)` and `(batch,)` to `(batch, 2, frames, mels)`."""
        samples = self.window + (self.frames - 1) * self.hop
        waveforms = nn.functional.pad(waveforms, (0, samples))[:, :samples]
        bands = self.bands(waveforms, torch.ones_like(waveforms[:, :1])).to(waveforms.dtype)
        heard = frame_mask(frame_counts(lengths.to(bands.device), self.window, self.hop), self.frames)
        bands = bands.masked_fill(~heard[:, :, None], self.floor)
        if self.training:
            bands = self._hide(bands)
        centred = bands - bands[:, self.before_burst :].mean(1, keepdim=True)
        channels = torch.stack([bands, centred], dim=3).permute(0, 3, 1, 2)
        return self._mask(channels) if self.training else channels


class BurstNetwork(OnSpectrogram):
    """Three convolutions over time and frequency, and then five over time alone, to `(batch, 4 * width)`.

    Args:
        channels: In the first convolution. The next two have twice as many.
        width: Channels in the convolutions over time.
        length: The ms that it hears, which are a multiple of 80.

    Example:
        >>> BurstNetwork()(torch.randn(2, 5376), torch.tensor([5376, 5376])).shape
        torch.Size([2, 512])
    """

    def __init__(
        self,
        channels: int = 32,
        width: int = 128,
        length: int = 320,
        before: int = 130,
        dropout: float = 0.2,
        masking: int = 5,
    ) -> None:
        require(length % 80 == 0 and 10 <= before < length <= 960, "length must be a multiple of 80 ms, beyond before.")
        super().__init__(Bands(window=256, hop=80, fft=256, mels=48), length, before, dropout, masking, trimming=0.0)
        self.sets = {"network": width * self.spans}
        self.entry = nn.Sequential(
            plane_layer(2, channels, (2, 2), (5, 5)), plane_layer(channels, 2 * channels, (2, 2))
        )
        self.residual = plane_layer(2 * channels, 2 * channels, (1, 1))
        self.projection = nn.Linear(2 * channels * self.mels // 4, width, bias=False)
        self.convolutions = Convolutions(width, width, [1, 2, 4, 1], dropout / 2)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        planes = self.entry(self.spectrogram(waveforms, lengths))
        planes = planes + self.residual(planes)
        states = self.projection(planes.permute(0, 2, 3, 1).flatten(2))
        states = self.convolutions(states, torch.ones_like(states[:, :, 0], dtype=torch.bool)).relu()
        return self.dropout(states.unflatten(1, (self.spans, -1)).mean(2).flatten(1))
