"""The frames and the steps that the encoders share. No step lets a batch's padding change a row."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from stopnet.features.logmel import frame_mask

SAMPLE_RATE = 16000  # Hz, at which every encoder was trained
WINDOW = 400  # samples in a frame
STRIDE = 320  # samples from one frame to the next
HOP = STRIDE // 2  # samples from one frame of an encoder's input spectrogram to the next
ORDINARY_LEVEL = 0.1  # the level of speech in the audio that the encoders were trained on


def standardise_over_time(values: Tensor, counts: Tensor, epsilon: float = 1e-12) -> Tensor:
    """Return `(batch, channels, steps)` at zero mean and unit variance over the first `counts` steps, and 0 after."""
    mask = frame_mask(counts, values.shape[2])[:, None]
    steps = counts.clamp(min=1)[:, None, None]
    mean = torch.where(mask, values, 0.0).sum(2, keepdim=True) / steps
    centred = torch.where(mask, values - mean, 0.0)
    return centred * (centred.square().sum(2, keepdim=True) / steps + epsilon).rsqrt()


def reflected(waveforms: Tensor, lengths: Tensor, before: int, after: int) -> Tensor:
    """Return `(batch, before + samples + after)`, in which each row is mirrored at its own two ends."""
    samples = (torch.arange(before + waveforms.shape[1] + after, device=waveforms.device) - before).abs()
    return waveforms.gather(1, torch.minimum(samples, 2 * (lengths[:, None] - 1) - samples).clamp(min=0))


def attention_bias(states: Tensor, counts: Tensor) -> Tensor:
    """Return `(batch, 1, frames, frames)` for states `(batch, frames, width)`: it hides the frames after `counts`."""
    is_padding = ~frame_mask(counts, states.shape[1])[:, None, None]
    return torch.zeros_like(states[:, None, :, :1]) - 1e9 * is_padding


def through_layers(layers: Iterable[nn.Module], states: Tensor, **masks: Tensor) -> list[Tensor]:
    """Return the `states` `(batch, frames, width)` before the first layer and after each, which gets the `masks`."""
    by_layer = [states]
    for layer in layers:
        output = layer(by_layer[-1], **masks)
        by_layer.append(output[0] if isinstance(output, tuple) else output)
    return by_layer
