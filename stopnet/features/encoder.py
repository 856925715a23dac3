"""Pretrained speech encoders as front ends: the wav2vec 2.0 family, Whisper and w2v-BERT 2.0."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.features.logmel import frame_counts, frame_mask
from stopnet.features.pretrained.bert import bert_filters, bert_states
from stopnet.features.pretrained.framing import HOP, STRIDE, WINDOW, standardise_over_time
from stopnet.features.pretrained.loading import BERT, WHISPER, load_encoder
from stopnet.features.pretrained.wav2vec import wav2vec_states
from stopnet.features.pretrained.whisper import whisper_filters, whisper_states
from stopnet.runtime.errors import require

DEFAULT = "facebook/wav2vec2-base-960h"


class Encoder(nn.Module):
    """The hidden states of a frozen model. A saved stopnet model holds its name and a checksum, and not its weights.

    Args:
        name: The model's name on huggingface.co, or its folder.
        layer: The states are those after so many layers.
        earlier: Lower layers, whose states join those.
        checksum: What the weights must add up to.
        choices: With more than 1, every second layer down from `layer` is a set of features of its own, up to so many.
        final_norm: Whether the LayerNorm that ends a `do_stable_layer_norm` model is applied to `layer`.
    """

    filters: Tensor

    def __init__(
        self, name: str, layer: int, earlier: Sequence[int], checksum: str | None, choices: int, final_norm: bool
    ) -> None:
        super().__init__()
        require(all(0 <= other < layer for other in earlier), "features.earlier must list layers below features.layer.")
        require(choices >= 1, "features.choices must be at least 1.")
        require(choices == 1 or not earlier, "To list features.earlier, set features.choices=1.")
        name = str(Path(name).expanduser().resolve()) if Path(name).expanduser().is_dir() else name
        self.pretrained: Any = load_encoder(name, layer, final_norm)
        config = self.pretrained.config
        self.family = config.model_type
        if self.family == WHISPER:
            self.register_buffer("filters", whisper_filters(config.num_mel_bins), persistent=False)
        elif self.family == BERT:
            self.register_buffer("filters", bert_filters(config.feature_projection_input_dim // 2), persistent=False)
        digest = hashlib.sha256()
        for weights in self.pretrained.parameters():
            digest.update(weights.sum(dtype=torch.float64).to(torch.float16).numpy().tobytes())
        require(
            checksum in (None, digest.hexdigest()), f"The encoder {name!r} is not the one this model was trained on."
        )
        self.settings = {"name": name, "checksum": digest.hexdigest()}
        self.choices = choices
        self.layers = [*earlier, *sorted(range(layer, -1, -2)[:choices])]
        self.width = config.hidden_size * len(self.layers)

    def train(self, mode: bool = True) -> "Encoder":
        return super().train(False)

    def _sets(self, size: int) -> dict[str, int]:
        """The names of `size` columns of features."""
        if self.choices == 1:
            return {"encoder": size}
        return {f"{self.family}_{layer}": size // len(self.layers) for layer in self.layers}

    def encode(self, waveforms: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """`(batch, samples)` and `(batch,)` to states `(batch, frames, width)` every 20 ms, and each row's count."""
        if self.family == WHISPER:
            states, counts = whisper_states(self.pretrained, waveforms, lengths, self.filters)
        elif self.family == BERT:
            states, counts = bert_states(self.pretrained, waveforms, lengths, self.filters)
        else:
            states, counts = wav2vec_states(self.pretrained, waveforms, lengths)
        return torch.cat([states[layer] for layer in self.layers], dim=2), counts


class EncoderClip(Encoder):
    """A segment's states, averaged over `pools` equal spans of time: `(batch, width * pools)`.

    `trim` frames of 20 ms at each end serve only as context. The other arguments are those of `Encoder`.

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
        choices: int = 1,
        final_norm: bool = False,
    ) -> None:
        require(pools >= 1 and trim >= 0, "features.pools must be at least 1, and features.trim at least 0.")
        super().__init__(name, layer, earlier, checksum, choices, final_norm)
        self.pools = pools
        self.trim = trim
        self.window = 0
        self.shortest = WINDOW + (1 + 2 * trim) * STRIDE
        self.sets = self._sets(pools * self.width)

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        states, counts = self.encode(waveforms, lengths.to(waveforms.device))
        # The spans are those of `adaptive_avg_pool1d`, over each row's own frames.
        pooled = (counts[:, None, None] - 2 * self.trim).clamp(min=1)
        spans = torch.arange(self.pools, device=states.device)
        frames = torch.arange(states.shape[1], device=states.device)[:, None] - self.trim
        inside = ((frames + 1) * self.pools > spans * pooled) & (frames * self.pools < (spans + 1) * pooled)
        weights = inside.to(states.dtype)
        return (states.transpose(1, 2) @ (weights / weights.sum(1, keepdim=True))).flatten(1)


class EncoderFrames(Encoder):
    """States on the MFCCs' own frames, 25 ms every 10 ms: `(batch, frames, width)`. The arguments are `Encoder`'s.

    The encoder's frames are 20 ms apart, so it runs twice, the second time 10 ms later. Nothing is interpolated.

    Example:
        >>> EncoderFrames(layer=5)(torch.randn(1, 16000), torch.tensor([16000])).shape  # doctest: +SKIP
        torch.Size([1, 98, 768])
    """

    def __init__(
        self,
        name: str = DEFAULT,
        layer: int = 5,
        earlier: Sequence[int] = (),
        checksum: str | None = None,
        choices: int = 1,
        final_norm: bool = False,
    ) -> None:
        super().__init__(name, layer, earlier, checksum, choices, final_norm)
        self.sets = self._sets(self.width)
        self.window = WINDOW
        self.hop = HOP
        self.margin = 32000
        self.skipped = WINDOW // 2 if self.family == WHISPER else 0  # Whisper centres a frame on its first sample

    def forward(self, waveforms: Tensor, lengths: Tensor) -> Tensor:
        lengths = lengths.to(waveforms.device)
        early = standardise_over_time(waveforms[:, None], lengths)[:, 0, self.skipped :]
        late = nn.functional.pad(early[:, self.hop :], (0, self.hop))
        remaining = lengths - self.skipped
        phases = [self.encode(early, remaining)[0], self.encode(late, remaining - self.hop)[0]]
        frames = torch.arange((waveforms.shape[1] - WINDOW) // self.hop + 1, device=waveforms.device)
        states = torch.stack(phases, dim=2).flatten(1, 2).index_select(1, frames)
        mask = frame_mask(frame_counts(lengths, WINDOW, self.hop), states.shape[1])
        return torch.where(mask[:, :, None], states, 0.0)
