"""w2v-BERT 2.0 (Seamless Communication 2023), a Conformer whose input is pairs of Kaldi's filter-bank frames."""

from typing import Any

import torch
from torch import Tensor, nn
from torchaudio.compliance.kaldi import get_mel_banks

from stopnet.features.logmel import frame_counts, frame_mask
from stopnet.features.pretrained.framing import (
    HOP,
    ORDINARY_LEVEL,
    SAMPLE_RATE,
    STRIDE,
    WINDOW,
    attention_bias,
    reflected,
    standardise_over_time,
    through_layers,
)

_FFT_SIZE = 512
_LOWEST = 20.0  # Hz
_PRE_EMPHASIS = 0.97
_POVEY_POWER = 0.85  # Kaldi's window is the Hann window to this power
_FULL_SCALE = 2**15  # Kaldi reads samples as 16-bit integers
_FLOOR = 2**-23


def bert_filters(bands: int) -> Tensor:
    """Return Kaldi's mel filters, `(frequencies, bands)`."""
    filters, _ = get_mel_banks(bands, _FFT_SIZE, SAMPLE_RATE, _LOWEST, SAMPLE_RATE / 2, 0.0, 0.0, 1.0)
    return nn.functional.pad(filters, (0, 1)).T.contiguous()


def _log_mels(waveforms: Tensor, filters: Tensor) -> Tensor:
    """Return Kaldi's filter-bank features `(batch, frames, bands)` for clips at level 1."""
    frames = waveforms.unfold(1, WINDOW, HOP) * (ORDINARY_LEVEL * _FULL_SCALE)
    frames = frames - frames.mean(2, keepdim=True)
    previous = torch.cat([frames[:, :, :1], frames[:, :, :-1]], dim=2)
    hann = torch.hann_window(WINDOW, periodic=False, device=waveforms.device, dtype=waveforms.dtype)
    tapered = (frames - _PRE_EMPHASIS * previous) * hann.clamp(min=0) ** _POVEY_POWER
    spectrum = torch.fft.rfft(nn.functional.pad(tapered, (0, _FFT_SIZE - WINDOW)))
    power = torch.view_as_real(spectrum).square().sum(3)
    return (power @ filters).to(waveforms.dtype).clamp(min=_FLOOR).log()


def bert_states(network: Any, waveforms: Tensor, lengths: Tensor, filters: Tensor) -> tuple[list[Tensor], Tensor]:
    """Return the states `(batch, frames, width)` before the first layer and after each, and each row's frame count.

    A pair of frames is one hop longer than a frame. Half a hop is added at each end of a clip, so that the states
    have the same times as those of wav2vec 2.0.
    """
    counts = frame_counts(lengths, WINDOW, STRIDE).clamp(min=1)
    log_mels = _log_mels(reflected(waveforms, lengths, HOP // 2, HOP // 2), filters)
    standard = standardise_over_time(log_mels.transpose(1, 2), 2 * counts, 1e-7).transpose(1, 2)
    unbiased = standard * (1 - 0.5 / counts).sqrt()[:, None, None]  # w2v-BERT divides by the sample deviation
    evens = 2 * torch.arange((waveforms.shape[1] - WINDOW) // STRIDE + 1, device=waveforms.device)
    pairs = torch.cat([unbiased.index_select(1, evens), unbiased.index_select(1, evens + 1)], dim=2)
    states, _ = network.feature_projection(pairs)
    bias = attention_bias(states, counts)
    mask = frame_mask(counts, states.shape[1])
    return through_layers(network.encoder.layers, states, attention_mask=bias, conv_attention_mask=mask), counts
