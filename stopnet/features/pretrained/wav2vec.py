"""The wav2vec 2.0 family (Baevski et al. 2020), which includes HuBERT and WavLM."""

import threading
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.features.logmel import frame_counts, frame_mask
from stopnet.features.pretrained.framing import STRIDE, WINDOW, standardise_over_time

_KERNELS = [10, 3, 3, 3, 3, 2, 2]
_STRIDES = [5, 2, 2, 2, 2, 2, 2]


def has_wav2vec_frames(config: Any) -> bool:
    """Return whether a model's configuration describes the convolutions of wav2vec 2.0."""
    return [list(getattr(config, key, ())) for key in ("conv_kernel", "conv_stride")] == [_KERNELS, _STRIDES]


def _convolutions(network: Any, waveforms: Tensor, lengths: Tensor) -> Tensor:
    """Return the states `(batch, frames, channels)` of waveforms `(batch, samples)`."""
    states = standardise_over_time(waveforms[:, None], lengths)
    first, *others = network.feature_extractor.conv_layers
    norm = getattr(first, "layer_norm", None)
    if isinstance(norm, nn.GroupNorm):  # of each channel over time
        counts = frame_counts(lengths, _KERNELS[0], _STRIDES[0])
        states = standardise_over_time(first.conv(states), counts, norm.eps)
        states = first.activation(torch.addcmul(norm.bias[:, None], states, norm.weight[:, None]))
    else:
        states = first(states)
    for layer in others:
        states = layer(states)
    return states.transpose(1, 2)


def wav2vec_states(network: Any, waveforms: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
    """Return the states `(batch, frames, width)` before the first layer and after each, and each row's frame count."""
    counts = frame_counts(lengths, WINDOW, STRIDE).clamp(min=1)
    projected = network.feature_projection(_convolutions(network, waveforms, lengths))
    states = projected[0] if isinstance(projected, tuple) else projected
    by_layer: list[Tensor] = []
    caller = threading.get_ident()

    def record(layer: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        if threading.get_ident() == caller:  # Other threads run the same layers on other batches.
            by_layer.append(inputs[0])

    with ExitStack() as hooks:
        for layer in network.encoder.layers:
            hooks.enter_context(layer.register_forward_pre_hook(record))
        output = network.encoder(states, attention_mask=frame_mask(counts, states.shape[1]))
    return [*by_layer, output.last_hidden_state], counts
