"""Whisper's encoder (Radford et al. 2023)."""

from typing import Any

import torch
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from stopnet.features.logmel import frame_counts, frame_mask
from stopnet.features.pretrained.framing import (
    HOP,
    ORDINARY_LEVEL,
    SAMPLE_RATE,
    STRIDE,
    WINDOW,
    attention_bias,
    reflected,
    through_layers,
)
from stopnet.runtime.errors import require


def whisper_filters(bands: int) -> Tensor:
    """Return Whisper's mel filters, `(frequencies, bands)`."""
    return melscale_fbanks(WINDOW // 2 + 1, 0, SAMPLE_RATE / 2, bands, SAMPLE_RATE, "slaney", "slaney")


def _spectrogram(waveforms: Tensor, lengths: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    """Return Whisper's input `(batch, bands, frames)` for clips at level 1, and its mask `(batch, 1, frames)`."""
    frames = reflected(waveforms, lengths, WINDOW // 2, WINDOW // 2 - HOP).unfold(1, WINDOW, HOP)
    taper = torch.hann_window(WINDOW, device=waveforms.device, dtype=waveforms.dtype) * ORDINARY_LEVEL
    power = torch.view_as_real(torch.fft.rfft(frames * taper)).square().sum(3)
    levels = (power @ filters).clamp(min=1e-10).log10().transpose(1, 2)
    mask = frame_mask(frame_counts(lengths, HOP, HOP).clamp(min=1), levels.shape[2])[:, None]
    loudest = torch.where(mask, levels, -10.0).amax((1, 2), keepdim=True)
    return (levels.maximum(loudest - 8) + 4) / 4 * mask, mask


def whisper_states(network: Any, waveforms: Tensor, lengths: Tensor, filters: Tensor) -> tuple[list[Tensor], Tensor]:
    """Return the states `(batch, frames, width)` before the first layer and after each, and each row's frame count.

    The input is not padded to 30 s. The positional embeddings are cut to its length.
    """
    spectrogram, mask = _spectrogram(waveforms, lengths, filters)
    states = nn.functional.gelu(network.conv1(spectrogram)) * mask
    states = nn.functional.gelu(network.conv2(states)).transpose(1, 2)
    positions = network.embed_positions.weight
    seconds = positions.shape[0] * STRIDE / SAMPLE_RATE
    require(states.shape[1] <= positions.shape[0], f"This Whisper hears {seconds:g} s at most. Cut the audio first.")
    counts = (mask.sum((1, 2)) + 1) // 2
    bias = attention_bias(states, counts)
    positioned = states + positions[: states.shape[1]]
    return through_layers(network.layers, positioned, attention_mask=bias), counts
