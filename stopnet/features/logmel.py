"""The log-mel spectrogram of padded segments."""

import math
import warnings

import torch
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from stopnet.errors import require


def frame_counts(lengths: Tensor, window: int, hop: int) -> Tensor:
    """Frames in segments of `lengths` samples: frame k covers `[k * hop, k * hop + window)`."""
    return (torch.div(lengths - window, hop, rounding_mode="floor") + 1).clamp(min=0)


def frame_mask(counts: Tensor, frames: int) -> Tensor:
    """`(batch, frames)`, true where a frame is not padding."""
    return torch.arange(frames, device=counts.device) < counts[:, None]


def fixed(tensor: Tensor) -> nn.Parameter:
    """A constant that `requires_grad_()` makes learnable. It stays in float64 and is cast to each input."""
    return nn.Parameter(tensor.double().contiguous(), requires_grad=False)


def mel_filters(fft: int, mels: int, low: float, high: float) -> Tensor:
    """`(fft // 2 + 1, mels)` triangles of peak 1 on the HTK mel scale, from `low` to `high` Hz."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        filters = melscale_fbanks(fft // 2 + 1, low, high, mels, 16000)
    require(filters.sum(0).min() > 0, f"{mels} mel filters are too narrow for a {fft}-point DFT.")
    return filters


class LogMel(nn.Module):
    """Pre-emphasis, a symmetric Hamming window, the power spectrum, mel filters and `ln(energy + floor)`.

    `window`, `hop` and `fft` are in samples at 16 kHz, and `low` and `high` in Hz.
    """

    taper: Tensor

    def __init__(
        self,
        window: int = 240,
        hop: int = 80,
        fft: int = 256,
        mels: int = 40,
        low: float = 0.0,
        high: float = 8000.0,
        emphasis: float = 0.97,
        floor: float = 1e-10,
    ) -> None:
        super().__init__()
        require(hop >= 1 and mels >= 1, "features.hop and features.mels must be at least 1.")
        require(2 <= window <= fft <= 8192, "features.window must be from 2 to features.fft (8192 at most).")
        self.window, self.hop, self.fft, self.emphasis, self.floor = window, hop, fft, emphasis, floor
        filters = mel_filters(fft, mels, low, high)
        self.filters = fixed(filters[: math.ceil(high / 16000 * fft) + 1])
        taper = torch.hamming_window(window, periodic=False, dtype=torch.float64)
        self.register_buffer("taper", nn.functional.pad(taper, (0, fft - window)), persistent=False)

    def power(self, waveforms: Tensor) -> Tensor:
        """`(batch, samples)` to the power spectrum `(batch, frames, bins)`, up to the last filter's end."""
        delayed = nn.functional.pad(waveforms[:, :-1], (1, 0))
        signal = nn.functional.pad(torch.sub(waveforms, delayed, alpha=self.emphasis), (0, self.fft - self.window))
        spectrum = torch.fft.rfft(signal.unfold(1, self.fft, self.hop) * self.taper.to(signal))
        real, imaginary = torch.view_as_real(spectrum)[:, :, : self.filters.shape[0]].unbind(3)
        return torch.addcmul(real * real, imaginary, imaginary)

    def energies(self, waveforms: Tensor) -> Tensor:
        """`(batch, samples)` to mel energies `(batch, frames, mels)`."""
        return self.power(waveforms) @ self.filters.abs().to(waveforms)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`(batch, samples)` and `(batch,)` to `(batch, mels, frames)`. Padded frames are zero."""
        logmel = torch.log(self.energies(waveforms) + self.floor)
        mask = frame_mask(frame_counts(lengths.to(logmel.device), self.window, self.hop), logmel.shape[1])
        return torch.where(mask[:, :, None], logmel, 0.0).transpose(1, 2)
