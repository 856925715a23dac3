"""Training the networks behind `annotate`: first on a large aligned corpus, then on a closely labelled one."""

import copy
from dataclasses import asdict, dataclass, field, replace
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.articulation import read_feature_table
from stopnet.corpus.source import Corpus
from stopnet.corpus.utterance import MS, SAMPLE_RATE, Utterance
from stopnet.evaluation.splits import SplitPolicy
from stopnet.experiments.landmarks.locate import Locator
from stopnet.experiments.stops.reading import read_tokens
from stopnet.features.segments import Segments
from stopnet.model.model import Model
from stopnet.tokens.selection import Selection
from stopnet.training.augment import Augmentation
from stopnet.training.examples import MARGIN, Clips, Examples
from stopnet.training.labelled_audio import LabelledAudio, concatenate_utterances
from stopnet.training.recipes.detector import DetectorRecipe, MarkedCorpus
from stopnet.training.recipes.networks import new_model, train_network
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import classification_tasks

SELECTION = Selection("clip-60-120", context="any", voiced=True)
PLACES = ["labial", "alveolar", "velar"]
TABLE = read_feature_table().with_continua()


@dataclass(frozen=True)
class Stages:
    """One in `rehearsal` of the pretraining utterances is heard again in fine-tuning."""

    pretraining: Schedule = field(default_factory=Schedule)
    fine_tuning: Schedule = field(default_factory=Schedule)
    rehearsal: int = 1
    smoothing: float = 0.0


def _locator(corpus: Corpus) -> Locator:
    """Nothing that was fitted elsewhere, so that the result owes nothing to the bundled detector or its licence."""
    return Locator("auto" if corpus.phones.has_closures or corpus.has_marks else "paper")


def _frame_data(model: Model, corpora: list[Corpus], runtime: Runtime) -> dict[str, Any]:
    targets = TABLE.targets().to(torch.int8)

    def labelled_audio(corpus: Corpus) -> LabelledAudio:
        def label(utterance: Utterance, milliseconds: int) -> Tensor:
            return targets[TABLE.phones_at(utterance, MS * torch.arange(milliseconds), corpus.phones)]

        return concatenate_utterances(corpus.utterances, label)

    return {
        "corpora": [labelled_audio(corpus) for corpus in corpora],
        "silence": targets[list(TABLE.rows).index("sil")],
        "frame": (model.window, model.hop),
        "crop": 2 * SAMPLE_RATE,
    }


def _stop_data(model: Model, corpora: list[Corpus], runtime: Runtime) -> dict[str, Any]:
    clips = []
    places = []
    for corpus in corpora:
        tokens = read_tokens(corpus, SELECTION, _locator(corpus), SplitPolicy(), runtime)
        clips += [clip for batch in tokens.segments(tokens.train, model.segment_front_end, MARGIN) for clip in batch]
        places += [PLACES.index(stop.place) if stop.place in PLACES else -1 for stop in tokens.stops]
    rows = torch.arange(len(places))
    audio = Clips(Segments.pad(clips), model.front_end)
    examples = Examples(torch.zeros(0), torch.tensor(places)[:, None], model.labels, rows, rows, rows, clips=audio)
    return {"train": examples, "validation": examples[:0]}


@dataclass(frozen=True)
class BundleRecipe:
    """The `bundle` group of the configuration.

    Args:
        extra: A TextGrid corpus to pretrain on.
        output: The models' folder.
        effort: Scales every number of epochs.
    """

    extra: str | None = None
    output: str | None = None
    effort: float = 1.0
    augmentation: Augmentation = field(default_factory=Augmentation)
    stops: Stages = field(default_factory=Stages)
    frames: Stages = field(default_factory=Stages)

    def _stages(self, model: Model) -> Stages:
        return self.stops if model.kind == "stops" else self.frames

    def _train(self, model: Model, corpora: list[Corpus], schedule: Schedule, runtime: Runtime) -> Model:
        read = _stop_data if model.kind == "stops" else _frame_data
        return train_network(
            model,
            classification_tasks(model.labels, smoothing=self._stages(model).smoothing),
            schedule.scaled(self.effort),
            runtime,
            data_kind="clips" if model.kind == "stops" else "crops",
            read_data=lambda: read(model, corpora, runtime) | {"augmentation": self.augmentation},
            corpora=corpora,
            data_settings=(model.settings, self.augmentation),
        )

    def pretrain(self, extra: Corpus | None, runtime: Runtime) -> dict[str, Model]:
        """The stop and frame models after the `extra` corpus, or untrained without one."""
        torch.manual_seed(runtime.seed)
        models = {
            "stops": new_model("stops", {"type": "clip_network"}, {"place": PLACES}, {"tokens": asdict(SELECTION)}),
            "frames": new_model("frames", {"type": "frame_network"}, TABLE.labels, {"table": TABLE.saved}),
        }
        for model in models.values() if extra else ():
            assert extra is not None
            self._train(model, [extra], self._stages(model).pretraining, runtime.within("pretraining"))
        return models

    def fine_tune(self, start: Model, corpus: Corpus, extra: Corpus | None, runtime: Runtime) -> Model:
        stages = self._stages(start)
        if extra is None:
            return self._train(copy.deepcopy(start), [corpus], stages.pretraining.scaled(3), runtime)
        rehearsed = replace(extra, utterances=extra.utterances[:: stages.rehearsal])
        return self._train(copy.deepcopy(start), [corpus, rehearsed], stages.fine_tuning, runtime)

    def detector(self, recipe: DetectorRecipe, corpus: Corpus, extra: Corpus | None, runtime: Runtime) -> Model:
        """From labelled landmarks. Without them it learns the user's marks, or else what the paper's rules find."""
        recipe = replace(
            recipe, schedule=recipe.schedule.scaled(self.effort), broadening=recipe.broadening.scaled(self.effort)
        )
        stops = corpus.stops
        if not corpus.phones.has_closures:
            table = _locator(corpus).locate(corpus, stops, torch.arange(len(stops)), SplitPolicy(), runtime).train
            stops = [replace(stop, landmarks=landmarks) for stop, landmarks in zip(stops, table.rows(), strict=True)]
        aligned = extra and replace(extra, utterances=extra.utterances[::4])
        return recipe.broaden(recipe.fit(corpus, runtime, stops), MarkedCorpus(corpus, stops), aligned, runtime)
