"""Training a network that gives the articulatory features of every frame."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.articulation import read_feature_table
from stopnet.corpus.source import Corpus
from stopnet.corpus.utterance import MS, SAMPLE_RATE, Utterance
from stopnet.model.model import Model
from stopnet.training.augment import Augmentation
from stopnet.training.labelled_audio import LabelledAudio, concatenate_utterances
from stopnet.training.recipes.networks import new_model, train_network
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import classification_tasks

TABLE = read_feature_table().with_continua()


def untrained_frame_model(seed: int) -> Model:
    torch.manual_seed(seed)
    return new_model("frames", {"type": "frame_network"}, TABLE.labels, {"table": TABLE.saved})


def _labelled_audio(corpus: Corpus, targets: Tensor) -> LabelledAudio:
    def label(utterance: Utterance, samples: Tensor) -> Tensor:
        return targets[TABLE.phones_at(utterance, torch.arange(0, len(samples), MS), corpus.phones)]

    return concatenate_utterances(corpus.utterances, label)


@dataclass(frozen=True)
class FrameRecipe:
    """One stage of training on crops of two seconds, from corpora whose phones are in the paper's table.

    Args:
        smoothing: Of the labels.
        crops: In an epoch. By default there is one for every two seconds of audio.
    """

    smoothing: float = 0.0
    crops: int | None = None
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def fit(
        self,
        model: Model,
        corpora: Sequence[Corpus],
        weights: Sequence[float],
        ambience: Tensor | None,
        runtime: Runtime,
    ) -> Model:
        """Train `model` on in place. `ambience` is recorded noise at level 1, `(samples,)`."""

        def read_data() -> dict[str, Any]:
            targets = TABLE.targets().to(torch.int8)
            return {
                "corpora": [_labelled_audio(corpus, targets) for corpus in corpora],
                "silence": targets[list(TABLE.rows).index("sil")],
                "frame": (model.window, model.hop),
                "crop": 2 * SAMPLE_RATE,
                "augmentation": self.augmentation,
                "weights": list(weights) if len(corpora) > 1 else None,
                "epoch_size": self.crops,
                "ambience": ambience,
            }

        return train_network(
            model,
            classification_tasks(model.labels, smoothing=self.smoothing),
            self.schedule,
            runtime,
            data_kind="crops",
            read_data=read_data,
            corpora=corpora,
            data_settings=(model.settings, list(weights), ambience, self),
        )
