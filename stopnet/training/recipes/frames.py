"""Training a network that gives the articulatory features and the broad class of every frame."""

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.corpus.source import Corpus
from stopnet.model.model import Model
from stopnet.phonetics.alphabets import count_labels
from stopnet.phonetics.articulation import UNSCORED, default_feature_table
from stopnet.phonetics.ipa import CLASS_TASK, CLASSES, SILENCE, broad_classes
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.errors import require
from stopnet.training.augment import Augmentation
from stopnet.training.labelled_audio import LabelledAudio, concatenate_utterances
from stopnet.training.recipes.networks import new_model, train_network
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import classification_tasks

TABLE = default_feature_table().with_continua()
NETWORK = {"type": "frame_network", "depth": 7, "stem": 16}


def untrained_frame_model(seed: int) -> Model:
    torch.manual_seed(seed)
    return new_model("frames", NETWORK, TABLE.labels, {"table": TABLE.saved}, {CLASS_TASK: list(CLASSES)})


def _labelled_audio(corpus: Corpus, features: Tensor) -> LabelledAudio:
    """With a row of `features` and a broad class for each millisecond. A phone's classes share its time equally."""
    advice = "The frame network learns from labels in IPA or ARPAbet."
    require(corpus.phones.alphabet in ("ipa", "arpabet"), f"{corpus.title} is in {corpus.phones.name}. {advice}")
    classes = {label: broad_classes(label, corpus.phones) for label in ["", *count_labels(corpus.utterances)]}

    def label(utterance: Utterance, samples: Tensor) -> Tensor:
        known = replace(utterance, phones=tuple(phone for phone in utterance.phones if classes[phone.label]))
        rows = TABLE.phones_at(known, torch.arange(0, len(samples), MS), corpus.phones)
        class_numbers = torch.full((len(rows), 1), UNSCORED, dtype=torch.int8)
        for start, end, phone in known.phones:
            for position, name in enumerate(classes[phone]):
                first = start + (end - start) * position // len(classes[phone])
                class_numbers[math.ceil(first / MS) : math.ceil(end / MS)] = CLASSES.index(name)
        return torch.cat([features[rows], class_numbers], dim=1)

    return concatenate_utterances(corpus.utterances, label)


def _class_shares(corpora: Sequence[Corpus], weights: Sequence[float]) -> list[float]:
    """Each broad class's share of the frames that training draws. An aligner divides posteriors by these priors."""
    shares = torch.full((len(CLASSES),), 1e-5)
    for corpus, weight in zip(corpora, weights, strict=True):
        durations = Counter[str]()
        for start, end, label in itertools.chain.from_iterable(each.phones for each in corpus.utterances):
            durations[label] += end - start
        for label, duration in durations.items():
            for name in (classes := broad_classes(label, corpus.phones)):
                shares[CLASSES.index(name)] += weight * duration / durations.total() / len(classes)
    return [round(share, 6) for share in (shares / shares.sum()).tolist()]


@dataclass(frozen=True)
class FrameRecipe:
    """One stage of training on crops of two seconds, from corpora in IPA or ARPAbet.

    Args:
        smoothing: The share of each label's probability that is spread over all the values.
        crops: How many an epoch has.
        class_weight: Of the broad classes' loss, against each feature's.
    """

    smoothing: float = 0.0
    crops: int = 1000
    class_weight: float = 3.0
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
        """A copy of `model`, trained further. `ambience` is recorded noise at level 1, `(samples,)`."""
        shares = [(corpus, weight) for corpus, weight in zip(corpora, weights, strict=True) if corpus.utterances]

        def read_data() -> dict[str, Any]:
            features = TABLE.targets().to(torch.int8)
            silence = [*features[list(TABLE.rows).index(SILENCE)], CLASSES.index(SILENCE)]
            return {
                "corpora": [_labelled_audio(corpus, features) for corpus, _ in shares],
                "silence": torch.tensor(silence, dtype=torch.int8),
                "frame": (model.window, model.hop),
                "crop": 2 * SAMPLE_RATE,
                "augmentation": self.augmentation,
                "weights": [weight for _, weight in shares],
                "epoch_size": self.crops,
                "ambience": ambience,
            }

        *feature_tasks, class_task = classification_tasks(model.labels | model.extra_labels, smoothing=self.smoothing)
        trained = train_network(
            model,
            [*feature_tasks, replace(class_task, weight=self.class_weight)],
            self.schedule,
            runtime,
            data_kind="crops",
            read_data=read_data,
            corpora=corpora,
            data_settings=(model.settings["table"], list(weights), ambience, self),
        )
        trained.settings["class_shares"] = _class_shares(corpora, weights)
        return trained
