"""A pretrained speech encoder of the wav2vec 2.0 family, as a front end."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.errors import StopnetError, require

DEFAULT = "facebook/wav2vec2-base-960h"
WINDOW, STRIDE = 400, 320


def _load(name: str, layer: int) -> Any:
    try:
        import transformers
    except ImportError:
        raise StopnetError("The pretrained encoder needs an extra: pip install 'stopnet[encoder]'.") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        network = transformers.AutoModel.from_pretrained(name, use_safetensors=True, trust_remote_code=False)
    except (OSError, ValueError, RuntimeError) as error:
        raise StopnetError(
            f"The encoder {name!r} could not be loaded: {str(error).splitlines()[0]}\nConnect to huggingface.co once, "
            "or download the model elsewhere and give its folder as features.name."
        ) from None
    config = network.config
    usual = list(getattr(config, "conv_stride", ())) == [5] + [2] * 6 and list(config.conv_kernel) == [
        10,
        3,
        3,
        3,
        3,
        2,
        2,
    ]
    require(usual, f"{name!r} is not of the wav2vec 2.0 family (wav2vec 2.0, HuBERT, WavLM), with 20 ms frames.")
    require(0 <= layer <= config.num_hidden_layers, f"features.layer must be from 0 to {config.num_hidden_layers}.")
    network.encoder.layers = network.encoder.layers[:layer]
    network.masked_spec_embed = None  # serves only pretraining, and some checkpoints leave it random
    return network.float().eval().requires_grad_(False)


class Encoder(nn.Module):
    """The hidden states after `layer` layers of the model with this `name` or folder, and after any `earlier` ones.

    A saved stopnet model holds the name and a `checksum` of the weights, and not the weights themselves.
    """

    def __init__(self, name: str, layer: int, earlier: Sequence[int], checksum: str | None) -> None:
        super().__init__()
        require(all(0 <= own < layer for own in earlier), "features.earlier must list layers below features.layer.")
        name = str(Path(name).expanduser().resolve()) if Path(name).expanduser().is_dir() else name
        self.pretrained: Any = _load(name, layer)
        digest = hashlib.sha256()
        for weights in self.pretrained.parameters():
            digest.update(weights.sum(dtype=torch.float64).to(torch.float16).numpy().tobytes())
        require(
            checksum in (None, digest.hexdigest()), f"The encoder {name!r} is not the one this model was trained on."
        )
        self.settings = {"name": name, "checksum": digest.hexdigest()}
        self.earlier, self.width = earlier, self.pretrained.config.hidden_size * (1 + len(earlier))

    def train(self, mode: bool = True) -> "Encoder":
        return super().train(False)

    def encode(self, waveforms: Tensor) -> Tensor:
        """Unpadded `(batch, samples)` to `(batch, frames, width)`."""
        standard = nn.functional.layer_norm(waveforms, waveforms.shape[1:], eps=1e-12)
        output = self.pretrained(standard, output_hidden_states=bool(self.earlier))
        return torch.cat([*(output.hidden_states[layer] for layer in self.earlier), output.last_hidden_state], dim=2)

    def summarise(self, waveforms: Tensor, longest: int) -> Tensor:
        return self.encode(waveforms)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        """The encoder normalises over time, so padding would change it: rows of each length run on their own."""
        lengths = lengths.cpu()
        groups = [((lengths == length).nonzero()[:, 0], length) for length in lengths.unique().tolist()]
        parts = [self.summarise(waveforms[rows, :length], waveforms.shape[1]) for rows, length in groups]
        return torch.cat(parts)[torch.cat([rows for rows, _ in groups]).argsort()]


class EncoderClip(Encoder):
    """A segment's states, averaged over `pools` equal spans of time: `(batch, pools * width)`.

    `trim` frames of 20 ms at each end serve only as context.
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
        self.pools, self.trim, self.window, self.sets = pools, trim, 0, {"encoder": pools * self.width}
        self.shortest = WINDOW + (1 + 2 * trim) * STRIDE

    def summarise(self, waveforms: Tensor, longest: int) -> Tensor:
        states = self.encode(waveforms)[:, self.trim : -self.trim or None]
        return nn.functional.adaptive_avg_pool1d(states.transpose(1, 2), self.pools).flatten(1)


class EncoderFrames(Encoder):
    """States on the MFCCs' own frames, 25 ms every 10 ms: `(batch, frames, width)`.

    The encoder's frames are 20 ms apart, so it runs twice, the second time 10 ms later. Nothing is interpolated.
    """

    def __init__(
        self, name: str = DEFAULT, layer: int = 5, earlier: Sequence[int] = (), checksum: str | None = None
    ) -> None:
        super().__init__(name, layer, earlier, checksum)
        self.sets, self.window, self.hop, self.margin = {"encoder": self.width}, WINDOW, STRIDE // 2, 32000

    def summarise(self, waveforms: Tensor, longest: int) -> Tensor:
        states = waveforms.new_zeros(len(waveforms), (longest - WINDOW) // self.hop + 1, self.width)
        for phase in (0, 1):
            if waveforms.shape[1] >= WINDOW + phase * self.hop:
                part = self.encode(waveforms[:, phase * self.hop :])
                states[:, phase : phase + 2 * part.shape[1] : 2] = part
        return states
