"""Loading the wav2vec 2.0 family and Whisper from `transformers`, and running them on padded batches.

Both normalise and attend over a whole input. Every such step is masked here, so that padding changes no row.
"""

import threading
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.features.logmel import frame_counts, frame_mask
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.extras import install_hint

WINDOW = 400  # samples in a frame
STRIDE = 320  # samples from one frame to the next
_WAV2VEC_KERNELS = [10, 3, 3, 3, 3, 2, 2]
_WAV2VEC_STRIDES = [5, 2, 2, 2, 2, 2, 2]
_WHISPER_LEVEL = 0.1  # the level of ordinary speech in the audio that Whisper was trained on


def _fetch(name: str) -> Any:
    try:
        import transformers
    except ImportError:
        raise StopnetError(f"The pretrained encoder is an extra. {install_hint('encoder')}") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return transformers.AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise StopnetError(
            f"The encoder {name!r} could not be loaded: {str(error).splitlines()[0]}\nConnect to huggingface.co once, "
            "or download the model elsewhere and give its folder as features.name."
        ) from None


def load_encoder(name: str, layers: int, final_norm: bool) -> Any:
    """The frozen encoder of the model with this `name` or folder, cut after so many `layers`."""
    network = _fetch(name)
    config = network.config.to_dict()
    if config["model_type"] == "whisper":
        network = network.encoder
        network.layers = network.layers[:layers]
        network.layer_norm = nn.Identity()
    else:
        geometry = [list(config.get(key, ())) for key in ("conv_kernel", "conv_stride")]
        usual = geometry == [_WAV2VEC_KERNELS, _WAV2VEC_STRIDES]
        require(usual, f"{name!r} is not Whisper, or of the wav2vec 2.0 family (wav2vec 2.0, HuBERT, WavLM).")
        network.encoder.layers = network.encoder.layers[:layers]
        network.masked_spec_embed = None  # serves only pretraining, and some checkpoints leave it random
        if config.get("do_stable_layer_norm") and not final_norm:
            network.encoder.layer_norm = nn.Identity()
    deepest = network.config.num_hidden_layers
    require(0 <= layers <= deepest, f"features.layer must be from 0 to {deepest}.")
    return network.float().eval().requires_grad_(False)


def standardise_over_time(values: Tensor, counts: Tensor, epsilon: float = 1e-12) -> Tensor:
    """`(batch, channels, steps)` at zero mean and unit variance over the first `counts` steps, and zero after."""
    mask = frame_mask(counts, values.shape[2])[:, None]
    steps = counts.clamp(min=1)[:, None, None]
    mean = torch.where(mask, values, 0.0).sum(2, keepdim=True) / steps
    centred = torch.where(mask, values - mean, 0.0)
    return centred * (centred.square().sum(2, keepdim=True) / steps + epsilon).rsqrt()


def _wav2vec_convolutions(network: Any, waveforms: Tensor, lengths: Tensor) -> Tensor:
    """`(batch, samples)` to `(batch, frames, channels)`."""
    states = standardise_over_time(waveforms[:, None], lengths)
    first, *others = network.feature_extractor.conv_layers
    norm = getattr(first, "layer_norm", None)
    if isinstance(norm, nn.GroupNorm):  # of each channel over time
        counts = frame_counts(lengths, _WAV2VEC_KERNELS[0], _WAV2VEC_STRIDES[0])
        states = standardise_over_time(first.conv(states), counts, norm.eps)
        states = first.activation(torch.addcmul(norm.bias[:, None], states, norm.weight[:, None]))
    else:
        states = first(states)
    for layer in others:
        states = layer(states)
    return states.transpose(1, 2)


def wav2vec_states(network: Any, waveforms: Tensor, lengths: Tensor) -> tuple[list[Tensor], Tensor]:
    """The states `(batch, frames, width)` before the first layer and after each, and each row's count of frames."""
    counts = frame_counts(lengths, WINDOW, STRIDE).clamp(min=1)
    projected = network.feature_projection(_wav2vec_convolutions(network, waveforms, lengths))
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


def _whisper_spectrogram(waveforms: Tensor, lengths: Tensor, filters: Tensor) -> tuple[Tensor, Tensor]:
    """Clips at level 1 to Whisper's own input `(batch, mels, frames)`, and its mask `(batch, 1, frames)`."""
    hop = STRIDE // 2
    samples = (torch.arange(waveforms.shape[1] + WINDOW - hop, device=waveforms.device) - WINDOW // 2).abs()
    reflected = torch.minimum(samples, 2 * (lengths[:, None] - 1) - samples).clamp(min=0)
    taper = torch.hann_window(WINDOW, device=waveforms.device, dtype=waveforms.dtype) * _WHISPER_LEVEL
    spectrum = torch.fft.rfft(waveforms.gather(1, reflected).unfold(1, WINDOW, hop) * taper)
    power = torch.view_as_real(spectrum).square().sum(3)
    levels = (power @ filters).clamp(min=1e-10).log10().transpose(1, 2)
    mask = frame_mask(frame_counts(lengths, hop, hop).clamp(min=1), levels.shape[2])[:, None]
    loudest = torch.where(mask, levels, -10.0).amax((1, 2), keepdim=True)
    return (levels.maximum(loudest - 8) + 4) / 4 * mask, mask


def whisper_states(network: Any, waveforms: Tensor, lengths: Tensor, filters: Tensor) -> tuple[list[Tensor], Tensor]:
    """As `wav2vec_states`. The positional embeddings are cut to the input's length, which is not padded to 30 s."""
    spectrogram, mask = _whisper_spectrogram(waveforms, lengths, filters)
    states = nn.functional.gelu(network.conv1(spectrogram)) * mask
    states = nn.functional.gelu(network.conv2(states)).transpose(1, 2)
    positions = network.embed_positions.weight
    seconds = positions.shape[0] * STRIDE / 16000
    require(states.shape[1] <= positions.shape[0], f"This Whisper hears {seconds:g} s at most. Cut the audio first.")
    counts = (mask.sum((1, 2)) + 1) // 2
    is_padding = ~frame_mask(counts, states.shape[1])[:, None, None]
    attention_bias = torch.zeros_like(states[:, None, :, :1]) - 1e9 * is_padding
    by_layer = [states + positions[: states.shape[1]]]
    for layer in network.layers:
        output = layer(by_layer[-1], attention_bias)
        by_layer.append(output[0] if isinstance(output, tuple) else output)
    return by_layer, counts
