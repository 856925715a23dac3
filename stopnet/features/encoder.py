"""Pretrained speech encoders as front ends: the wav2vec 2.0 family, and Whisper."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchaudio.functional import melscale_fbanks

from stopnet.errors import StopnetError, require

DEFAULT = "facebook/wav2vec2-base-960h"
WINDOW = 400
STRIDE = 320
_WAV2VEC_KERNELS = [10, 3, 3, 3, 3, 2, 2]
_WAV2VEC_STRIDES = [5, 2, 2, 2, 2, 2, 2]
_WHISPER_LEVEL = 0.1  # the level of ordinary speech in the audio that Whisper was trained on


def _fetch(name: str) -> Any:
    try:
        import transformers
    except ImportError:
        raise StopnetError("The pretrained encoder needs an extra: pip install 'stopnet[encoder]'.") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return transformers.AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise StopnetError(
            f"The encoder {name!r} could not be loaded: {str(error).splitlines()[0]}\nConnect to huggingface.co once, "
            "or download the model elsewhere and give its folder as features.name."
        ) from None


def _wav2vec_layers(network: Any, name: str, layers: int) -> Any:
    config = network.config.to_dict()
    geometry = [list(config.get(key, ())) for key in ("conv_kernel", "conv_stride")]
    usual = geometry == [_WAV2VEC_KERNELS, _WAV2VEC_STRIDES]
    require(usual, f"{name!r} is not Whisper, or of the wav2vec 2.0 family (wav2vec 2.0, HuBERT, WavLM).")
    network.encoder.layers = network.encoder.layers[:layers]
    network.masked_spec_embed = None  # serves only pretraining, and some checkpoints leave it random
    return network


def _whisper_spectrogram(waveforms: Tensor, filters: Tensor) -> Tensor:
    """Clips at level 1, `(batch, samples)`, to Whisper's own input `(batch, mels, frames)`, not padded to 30 s."""
    taper = torch.hann_window(WINDOW, device=waveforms.device, dtype=waveforms.dtype)
    spectrum = torch.stft(waveforms * _WHISPER_LEVEL, WINDOW, STRIDE // 2, window=taper, return_complex=True)
    power = torch.view_as_real(spectrum[:, :, :-1]).square().sum(3)
    levels = (filters.T @ power).clamp(min=1e-10).log10()
    return (levels.maximum(levels.amax((1, 2), keepdim=True) - 8) + 4) / 4


class Encoder(nn.Module):
    """The hidden states after `layer` layers of the model with this `name` or folder, and after any `earlier` ones.

    A saved stopnet model holds the name and a `checksum` of the weights, and not the weights themselves.
    """

    filters: Tensor

    def __init__(self, name: str, layer: int, earlier: Sequence[int], checksum: str | None) -> None:
        super().__init__()
        require(all(0 <= other < layer for other in earlier), "features.earlier must list layers below features.layer.")
        name = str(Path(name).expanduser().resolve()) if Path(name).expanduser().is_dir() else name
        network = _fetch(name)
        config = network.config
        self.is_whisper = config.model_type == "whisper"
        if self.is_whisper:
            network = network.encoder
            network.layers = network.layers[:layer]
            network.layer_norm = nn.Identity()  # belongs to the last layer alone
            filters = melscale_fbanks(WINDOW // 2 + 1, 0, 8000, config.num_mel_bins, 16000, "slaney", "slaney")
            self.register_buffer("filters", filters, persistent=False)
        else:
            network = _wav2vec_layers(network, name, layer)
        require(0 <= layer <= config.num_hidden_layers, f"features.layer must be from 0 to {config.num_hidden_layers}.")
        self.pretrained: Any = network.float().eval().requires_grad_(False)
        digest = hashlib.sha256()
        for weights in self.pretrained.parameters():
            digest.update(weights.sum(dtype=torch.float64).to(torch.float16).numpy().tobytes())
        require(
            checksum in (None, digest.hexdigest()), f"The encoder {name!r} is not the one this model was trained on."
        )
        self.settings = {"name": name, "checksum": digest.hexdigest()}
        self.earlier = earlier
        self.width = config.hidden_size * (1 + len(earlier))

    def train(self, mode: bool = True) -> "Encoder":
        return super().train(False)

    def _whisper_states(self, waveforms: Tensor) -> list[Tensor]:
        """Before the first layer, and after each. The positional embeddings are cut to the clip's length."""
        network = self.pretrained
        states = nn.functional.gelu(network.conv1(_whisper_spectrogram(waveforms, self.filters)))
        states = nn.functional.gelu(network.conv2(states)).transpose(1, 2)
        by_layer = [states + network.embed_positions.weight[: states.shape[1]]]
        for layer in network.layers:
            output = layer(by_layer[-1], None)
            by_layer.append(output[0] if isinstance(output, tuple) else output)
        return by_layer

    def encode(self, waveforms: Tensor) -> Tensor:
        """Unpadded `(batch, samples)` to `(batch, frames, width)`."""
        if self.is_whisper:
            states = self._whisper_states(waveforms)
            return torch.cat([*(states[layer] for layer in self.earlier), states[-1]], dim=2)
        standard = nn.functional.layer_norm(waveforms, waveforms.shape[1:], eps=1e-12)
        output = self.pretrained(standard, output_hidden_states=bool(self.earlier))
        return torch.cat([*(output.hidden_states[layer] for layer in self.earlier), output.last_hidden_state], dim=2)

    def summarise(self, waveforms: Tensor, longest: int) -> Tensor:
        """The features of rows of one length, in a batch whose rows have `longest` samples at most."""
        return self.encode(waveforms)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """The encoder normalises over time, so padding would change it: rows of each length run on their own."""
        lengths = lengths.cpu()
        groups = {length: (lengths == length).nonzero()[:, 0] for length in lengths.unique().tolist()}
        parts = [self.summarise(waveforms[rows, :length], waveforms.shape[1]) for length, rows in groups.items()]
        return torch.cat(parts)[torch.cat(list(groups.values())).argsort()]


class EncoderClip(Encoder):
    """A segment's states, averaged over `pools` equal spans of time: `(batch, pools * width)`.

    `trim` frames of 20 ms at each end serve only as context.

    Example:
        >>> encoder = EncoderClip("openai/whisper-small", layer=6)  # doctest: +SKIP
        >>> encoder(torch.randn(2, 4800), torch.tensor([4800, 4800])).shape  # doctest: +SKIP
        torch.Size([2, 2304])
    """

    def __init__(
        self,
        name: str = DEFAULT,
        layer: int = 3,
        pools: int = 3,
        earlier: Sequence[int] = (),
        trim: int = 0,
        checksum: str | None = None,
    ) -> None:
        require(pools >= 1 and trim >= 0, "features.pools must be at least 1, and features.trim at least 0.")
        super().__init__(name, layer, earlier, checksum)
        self.pools = pools
        self.trim = trim
        self.window = 0
        self.shortest = WINDOW + (1 + 2 * trim) * STRIDE
        self.sets = {"encoder": pools * self.width}

    def summarise(self, waveforms: Tensor, longest: int) -> Tensor:
        states = self.encode(waveforms)[:, self.trim : -self.trim or None]
        return nn.functional.adaptive_avg_pool1d(states.transpose(1, 2), self.pools).flatten(1)


class EncoderFrames(Encoder):
    """States of a wav2vec 2.0 encoder on the MFCCs' own frames, 25 ms every 10 ms: `(batch, frames, width)`.

    The encoder's frames are 20 ms apart, so it runs twice, the second time 10 ms later. Nothing is interpolated.

    Example:
        >>> EncoderFrames(layer=5)(torch.randn(1, 16000), torch.tensor([16000])).shape  # doctest: +SKIP
        torch.Size([1, 98, 768])
    """

    def __init__(
        self, name: str = DEFAULT, layer: int = 5, earlier: Sequence[int] = (), checksum: str | None = None
    ) -> None:
        super().__init__(name, layer, earlier, checksum)
        require(not self.is_whisper, "Whisper is a front end for stops. For frames, use the wav2vec 2.0 family.")
        self.sets = {"encoder": self.width}
        self.window = WINDOW
        self.hop = STRIDE // 2
        self.margin = 32000

    def summarise(self, waveforms: Tensor, longest: int) -> Tensor:
        states = waveforms.new_zeros(len(waveforms), (longest - WINDOW) // self.hop + 1, self.width)
        for phase in (0, 1):
            if waveforms.shape[1] >= WINDOW + phase * self.hop:
                part = self.encode(waveforms[:, phase * self.hop :])
                states[:, phase : phase + 2 * part.shape[1] : 2] = part
        return states
