"""Training the small networks of place on several corpora, from their labels and from teachers' answers."""

from dataclasses import asdict, dataclass, field
from typing import Any

import torch
from torch import Tensor

from stopnet.features.segments import Segments
from stopnet.model.model import Model
from stopnet.model.registry import Spec, describe
from stopnet.networks.convolutional import PooledFrames
from stopnet.tokens.selection import Selection
from stopnet.tokens.spans import Span
from stopnet.training.altered_clips import Alterations
from stopnet.training.augment import Augmentation
from stopnet.training.examples import MARGIN, Clips, Examples
from stopnet.training.place_tokens import (
    CORONAL_COLUMNS,
    EXTRA_LABELS,
    LABELS,
    PLACE_COLUMNS,
    PlaceTokens,
)
from stopnet.training.recipes.networks import all_heads, new_model, train_network
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import soft_tasks

_CORONAL_WEIGHT = 2.5  # of that task's loss, since few tokens have it


def new_place_model(network: Spec, interval: str, tokens: PlaceTokens, seed: int, hidden: int = 0) -> Model:
    """Return an untrained model, which tells the coronals apart only if some `tokens` can teach that."""
    torch.manual_seed(seed)
    settings = {"tokens": asdict(Selection(interval, context="any", voiced=True)), "burst": "reported"}
    return new_model("stops", network, LABELS, settings, EXTRA_LABELS if tokens.has_coronals else None, hidden)


def soft_targets(tokens: PlaceTokens, smoothing: float, teaching: float = 0.0) -> Tensor:
    """`(tokens, 5)` for `soft_tasks`: the smoothed labels, with the share `teaching` from any teacher's answers."""
    truth = tokens.truth()
    parts = []
    for columns, weight in ((PLACE_COLUMNS, 1.0), (CORONAL_COLUMNS, _CORONAL_WEIGHT)):
        labels = truth[:, columns]
        probabilities = (1 - smoothing) * labels + smoothing / labels.shape[1]
        if tokens.answers is not None:
            probabilities = probabilities.lerp(tokens.answers[:, columns].softmax(1), teaching)
        parts.append(weight * probabilities * labels.sum(1, keepdim=True))
    return torch.cat(parts, dim=1)


def place_examples(features: Tensor, targets: Tensor, clips: Clips | None = None) -> Examples:
    rows = torch.arange(len(targets))
    return Examples(features, targets, LABELS, rows, rows, rows, clips=clips)


def _burst_sample(model: Model) -> int:
    """Where the burst lies in a clip that is cut for `model`."""
    return model.window // 2 + Span.heard_by(model).before


def averaged(widest: Model, other: Model) -> Model:
    """One model whose logits are the mean of two networks'. The `other` hears a part of the clip of the `widest`."""
    start = _burst_sample(widest) - _burst_sample(other)
    span = Span.heard_by(other)
    crop = {"type": "crop", "part": describe(other.front_end), "start": start, "length": span.length + other.window}
    network = {"type": "joined", "parts": [describe(widest.front_end), crop]}
    model = new_model("stops", network, widest.labels, widest.settings, widest.extra_labels)
    model.get_submodule("front_end.parts.0").load_state_dict(widest.front_end.state_dict())
    model.get_submodule("front_end.parts.1.part").load_state_dict(other.front_end.state_dict())
    for name, parameter in all_heads(model).named_parameters():
        first, second = (all_heads(each).get_parameter(name).data.cpu() for each in (widest, other))
        parameter.data = torch.cat([first, second], dim=1) / 2 if name.endswith("weight") else (first + second) / 2
    model.add_speakers([*widest.trained_on, *other.trained_on])
    return model.to(widest.device).eval()


@dataclass(frozen=True)
class PlaceRecipe:
    """One stage of training a network on augmented clips.

    Args:
        network: The description of a new one.
        interval: The audio that a new one hears.
        tokens: How many an epoch has.
        smoothing: The share of each label's probability that is spread over all the places.
        teaching: The share of each target that is the teacher's answer, where there is a teacher.
    """

    network: Spec = field(default_factory=lambda: {"type": "burst_network"})
    interval: str = "clip-130-190"
    tokens: int = 10_000
    smoothing: float = 0.0
    teaching: float = 0.0
    alterations: Alterations = field(default_factory=Alterations)
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def untrained(self, tokens: PlaceTokens, frames: Model, seed: int) -> Model:
        """A network of pooled frames starts from that of `frames`."""
        model = new_place_model(self.network, self.interval, tokens, seed)
        if isinstance(model.front_end, PooledFrames):
            model.front_end.network.load_state_dict(frames.front_end.state_dict())
            model.add_speakers(frames.trained_on)
        return model

    def fit(self, model: Model, tokens: PlaceTokens, ambience: Tensor | None, runtime: Runtime) -> Model:
        """A copy of `model`, trained further. `ambience` is recorded noise at level 1, `(samples,)`."""
        targets = soft_targets(tokens, self.smoothing, self.teaching)

        def read_data() -> dict[str, Any]:
            clips, rows = self.alterations(tokens.cut(model, MARGIN), MARGIN + _burst_sample(model), runtime.seed)
            segments = Segments(clips, torch.full((len(clips),), clips.shape[1]))
            examples = place_examples(torch.zeros(0), targets[rows], Clips(segments, model.front_end))
            return {
                "train": examples,
                "validation": examples[:0],
                "augmentation": self.augmentation,
                "ambience": ambience,
                "mixture": tokens.mixture(self.tokens, rows),
            }

        return train_network(
            model,
            soft_tasks(model.labels | model.extra_labels),
            self.schedule,
            runtime,
            data_kind="clips",
            read_data=read_data,
            corpora=tokens.corpora,
            data_settings=(tokens.identity, targets, ambience, self),
        )
