"""Training a head for place on a pretrained encoder, and asking it for the answers that teach the small networks."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from stopnet.corpus.source import Corpus
from stopnet.evaluation.splits import deal, number
from stopnet.heads.mlp import MLP
from stopnet.model.model import Model
from stopnet.model.registry import Spec
from stopnet.runtime.cache import cached
from stopnet.runtime.progress import track
from stopnet.training.augment import Augmentation
from stopnet.training.place_tokens import (
    CORONAL_COLUMNS,
    PlaceTokens,
)
from stopnet.training.recipes.networks import all_heads, network_precision
from stopnet.training.recipes.place import new_place_model, place_examples, soft_targets
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import soft_tasks

_CLIPS_AT_ONCE = 64
_TEACHERS = 3


@dataclass(frozen=True)
class EncoderPlaceRecipe:
    """A head on a frozen, pretrained encoder. Its `augmentation` is applied once, since the encoder is slow.

    Args:
        hidden: The units in the head's one hidden layer.
        noise: The noise that is added to the head's inputs in training, in standard deviations.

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
        """Return the tokens with their `encoded` features. Nothing is fitted, so they serve every fold."""

        @torch.no_grad()
        def compute() -> dict[str, Tensor]:
            model = new_place_model(self.network, self.interval, tokens, runtime.seed).to(runtime.device)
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
        """Train the head on tokens that `encode` gave."""
        features = tokens.encoded
        assert features is not None
        model = new_place_model(self.network, self.interval, tokens, runtime.seed, self.hidden)
        head = all_heads(model)
        targets = soft_targets(tokens, self.smoothing)

        def train() -> dict[str, Tensor]:
            from stopnet.training.fit import fit, make_data
            from stopnet.training.run import Run

            for part in head.modules():
                if isinstance(part, MLP):
                    part.standardise.fit(features)
            examples = place_examples(features, targets)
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

    def answers(self, tokens: PlaceTokens, corpora: Sequence[Corpus], runtime: Runtime) -> Tensor:
        """Return logits `(tokens, 5)` from heads that were trained on `corpora`, though never on the token's speaker.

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
        return answers
