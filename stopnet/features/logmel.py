"""The log-mel spectrogram of padded segments."""

import math
import warnings

import torch
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from stopnet.runtime.errors import require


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


def _small_dft(taper: Tensor, hop: int, fft: int, bins: int) -> Tensor | None:
    """The tapered DFT as kernels, if it is so small that a CPU convolves faster than it FFTs.

    They are `(2 * bins, hop, 1, window / hop)`, for a signal whose channels are the samples of each hop.
    Training and GPUs take the FFT, since their convolutions may be rounded to a few bits.
    """
    if len(taper) * bins > 4096 or len(taper) % hop:
        return None
    angles = torch.outer(torch.arange(bins), torch.arange(len(taper))).double() * (2 * math.pi / fft)
    kernels = torch.stack([angles.cos(), angles.sin()], dim=1) * taper
    return kernels.view(2 * bins, 1, -1, hop).permute(0, 3, 1, 2)


class LogMel(nn.Module):
    """Pre-emphasis, a symmetric Hamming window, the power spectrum, mel filters and `ln(energy + floor)`.

    Args:
        window: Samples in a frame, at 16 kHz.
        hop: Samples from one frame to the next.
        fft: Points in the DFT.
        mels: The number of filters.
        low: The first filter's lower edge, in Hz.
        high: The last filter's upper edge, in Hz.
        emphasis: The share of the sample before that is subtracted from each sample.
        floor: Keeps the logarithm of silence finite.

    Example:
        >>> LogMel()(torch.randn(2, 1600), torch.tensor([1600, 800])).shape
        torch.Size([2, 40, 18])
    """

    taper: Tensor
    dft: Tensor | None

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
        require(mels <= min(fft, 512), "features.mels can be features.fft at most, and 512 at most.")
        self.window = window
        self.hop = hop
        self.fft = fft
        self.emphasis = emphasis
        self.floor = floor
        filters = mel_filters(fft, mels, low, high)
        self.filters = fixed(filters[: math.ceil(high / 16000 * fft) + 1])
        taper = torch.hamming_window(window, periodic=False, dtype=torch.float64)
        # With its zeros first, a DFT reaches back into the segment and never on into the padding.
        self.register_buffer("taper", nn.functional.pad(taper, (fft - window, 0)), persistent=False)
        self.register_buffer("dft", _small_dft(taper, hop, fft, len(self.filters)), persistent=False)

    def _emphasised(self, waveforms: Tensor) -> Tensor:
        """With the zeros that the first frame's taper starts on."""
        zeros = self.fft - self.window
        signal = nn.functional.pad(waveforms, (zeros, 0))
        signal[:, zeros + 1 :].sub_(waveforms[:, :-1], alpha=self.emphasis)
        return signal

    def squares(self, waveforms: Tensor) -> Tensor:
        """`(batch, samples)` to the spectrum's real and imaginary parts, each squared: `(batch, frames, bins, 2)`."""
        signal = self._emphasised(waveforms)
        dft = self.dft
        if dft is not None and signal.is_cpu and not self.training:
            hops = signal[:, None, self.fft - self.window :].unfold(2, self.hop, self.hop).permute(0, 3, 1, 2)
            parts = nn.functional.conv2d(hops, dft.to(signal))[:, :, 0].mT.unflatten(2, (-1, 2))
        else:
            spectrum = torch.fft.rfft(signal.unfold(1, self.fft, self.hop) * self.taper.to(signal))
            parts = torch.view_as_real(spectrum)
        return parts * parts if parts.requires_grad else parts.mul_(parts)

    def power(self, waveforms: Tensor) -> Tensor:
        """`(batch, samples)` to the power spectrum up to `high` Hz, `(batch, frames, bins)`."""
        squares = self.squares(waveforms)
        bins = self.filters.shape[0]
        return squares[:, :, :bins, 0] + squares[:, :, :bins, 1]

    def weights(self, like: Tensor) -> Tensor:
        """The filters `(bins, mels)`, which training cannot make negative."""
        return self.filters.abs().to(like)

    def energies(self, waveforms: Tensor) -> Tensor:
        """`(batch, samples)` to mel energies `(batch, frames, mels)`."""
        return self.power(waveforms) @ self.weights(waveforms)

    def log(self, energies: Tensor) -> Tensor:
        return (energies + self.floor).log_()

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """`(batch, samples)` and `(batch,)` to `(batch, mels, frames)`. Padded frames are zero."""
        logmel = self.log(self.energies(waveforms))
        mask = frame_mask(frame_counts(lengths.to(logmel.device), self.window, self.hop), logmel.shape[1])
        return torch.where(mask[:, :, None], logmel, 0.0).transpose(1, 2)
