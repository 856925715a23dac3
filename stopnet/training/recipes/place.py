"""Training models of place on several corpora: a head on a pretrained encoder, and small networks that it teaches."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.corpus.source import Corpus
from stopnet.evaluation.splits import deal, number
from stopnet.features.segments import Segments
from stopnet.heads.mlp import MLP
from stopnet.model.model import Model
from stopnet.model.registry import Spec, describe
from stopnet.networks.convolutional import PooledFrames
from stopnet.runtime.cache import cached
from stopnet.runtime.progress import track
from stopnet.tokens.selection import Selection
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
from stopnet.training.recipes.networks import all_heads, network_precision, new_model, train_network
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import soft_tasks

_CORONAL_WEIGHT = 2.5  # of that task's loss, since few tokens have it
_CLIPS_AT_ONCE = 64
_TEACHERS = 3


def _new_model(network: Spec, interval: str, tokens: PlaceTokens, seed: int, hidden: int = 0) -> Model:
    """It tells the coronals apart only if some `tokens` can teach that."""
    torch.manual_seed(seed)
    settings = {"tokens": asdict(Selection(interval, context="any", voiced=True))}
    return new_model("stops", network, LABELS, settings, EXTRA_LABELS if tokens.has_coronals else None, hidden)


def _targets(tokens: PlaceTokens, smoothing: float, teaching: float = 0.0) -> Tensor:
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


def _examples(features: Tensor, targets: Tensor, clips: Clips | None = None) -> Examples:
    rows = torch.arange(len(targets))
    return Examples(features, targets, LABELS, rows, rows, rows, clips=clips)


def _burst_sample(model: Model) -> int:
    """Where the burst lies in a clip that is cut for `model`."""
    return model.window // 2 + Selection(**model.settings["tokens"]).span.before


def averaged(widest: Model, other: Model) -> Model:
    """One model whose logits are the mean of two networks'. The `other` hears a part of the clip of the `widest`."""
    start = _burst_sample(widest) - _burst_sample(other)
    span = Selection(**other.settings["tokens"]).span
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
        model = _new_model(self.network, self.interval, tokens, seed)
        if isinstance(model.front_end, PooledFrames):
            model.front_end.network.load_state_dict(frames.front_end.state_dict())
            model.add_speakers(frames.trained_on)
        return model

    def fit(self, model: Model, tokens: PlaceTokens, ambience: Tensor | None, runtime: Runtime) -> Model:
        """A copy of `model`, trained further. `ambience` is recorded noise at level 1, `(samples,)`."""
        targets = _targets(tokens, self.smoothing, self.teaching)

        def read_data() -> dict[str, Any]:
            clips, rows = self.alterations(tokens.cut(model, MARGIN), MARGIN + _burst_sample(model), runtime.seed)
            segments = Segments(clips, torch.full((len(clips),), clips.shape[1]))
            examples = _examples(torch.zeros(0), targets[rows], Clips(segments, model.front_end))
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


@dataclass(frozen=True)
class EncoderPlaceRecipe:
    """A head on a frozen, pretrained encoder. Its `augmentation` is applied once, since the encoder is slow.

    Args:
        hidden: The units in the head's one hidden layer.
        noise: What is added to the head's inputs in training, in standard deviations.

    The other arguments are as for `PlaceRecipe`.
    """

    network: Spec = field(default_factory=lambda: {"type": "encoder_clip"})
    interval: str = "clip-180-220"
    hidden: int = 0
    tokens: int = 10_000
    noise: float = 0.0
    smoothing: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def encode(self, tokens: PlaceTokens, ambience: Tensor | None, runtime: Runtime) -> PlaceTokens:
        """The tokens with their `encoded` features. Nothing is fitted, so they serve every fold."""

        @torch.no_grad()
        def compute() -> dict[str, Tensor]:
            model = _new_model(self.network, self.interval, tokens, runtime.seed).to(runtime.device)
            features = []
            for clips in track(tokens.cut(model, 0).split(_CLIPS_AT_ONCE), "Encoding tokens"):
                degraded = self.augmentation(clips, clips.shape[1], ambience).to(runtime.device)
                with torch.autocast("cpu", enabled=network_precision(runtime) == "bf16-mixed"):
                    features.append(model.front_end(degraded, torch.full((len(clips),), clips.shape[1])).half().cpu())
            return {"features": torch.cat(features)}

        sources = [corpus.identity for corpus in tokens.corpora], tokens.identity
        settings = self.network, self.interval, self.augmentation, runtime.seed
        return replace(tokens, encoded=cached(("encoded", sources, ambience, settings), compute)["features"].float())

    def fit(self, tokens: PlaceTokens, runtime: Runtime) -> Model:
        """From tokens that `encode` gave."""
        features = tokens.encoded
        assert features is not None
        model = _new_model(self.network, self.interval, tokens, runtime.seed, self.hidden)
        head = all_heads(model)
        targets = _targets(tokens, self.smoothing)

        def train() -> dict[str, Tensor]:
            from stopnet.training.fit import fit, make_data
            from stopnet.training.run import Run

            for part in head.modules():
                if isinstance(part, MLP):
                    part.standardise.fit(features)
            examples = _examples(features, targets)
            mixture = tokens.mixture(self.tokens, examples.rows)
            noise = self.noise * features.std(0)
            data = make_data(
                runtime, "rows", self.schedule, train=examples, validation=examples[:0], noise=noise, mixture=mixture
            )
            fit(Run(head, soft_tasks(model.labels | model.extra_labels), data, self.schedule, runtime, "encoder"))
            return head.state_dict()

        head.load_state_dict(cached(("encoder head", features, targets, tokens.weights, self, runtime.identity), train))
        model.add_speakers(speaker for corpus in tokens.corpora for speaker in corpus.identities.values())
        return model.to(runtime.device).eval()

    @torch.no_grad()
    def _logits(self, model: Model, tokens: PlaceTokens) -> Tensor:
        assert tokens.encoded is not None
        logits = all_heads(model)(tokens.encoded.to(model.device)).cpu()
        return nn.functional.pad(logits, (0, CORONAL_COLUMNS.stop - logits.shape[1]))

    def teach(self, tokens: PlaceTokens, corpora: Sequence[Corpus], runtime: Runtime) -> PlaceTokens:
        """The tokens with the `answers` of heads that were trained on `corpora`, though never on the token's speaker.

        A head that had seen a token would only repeat its label, right or wrong.
        """
        groups = deal(number([token.stop.utterance.speaker for token in tokens.tokens]), _TEACHERS, runtime.seed)
        rows = tokens.rows_in(corpora)
        answers = torch.zeros_like(tokens.truth())
        for group in range(_TEACHERS):
            own = (groups == group).nonzero()[:, 0]
            others = rows[groups[rows] != group]
            if len(others):
                teacher = self.fit(tokens[others], runtime.within(f"teacher {group}"))
                answers[own] = self._logits(teacher, tokens[own])
        return replace(tokens, answers=answers)
