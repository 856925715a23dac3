"""The recipe of the bundled models: which corpora they hear, and the order of their stages."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus, Source
from stopnet.errors import require
from stopnet.evaluation.splits import SplitPolicy
from stopnet.experiments.landmarks.locate import Locator
from stopnet.measuring.models import Models
from stopnet.model.model import Model
from stopnet.training.non_speech import read_ambience
from stopnet.training.recipes.detector import BroadDetectorRecipe, DetectorRecipe, MarkedCorpus, model_labelled
from stopnet.training.recipes.frames import FrameRecipe, untrained_frame_model
from stopnet.training.recipes.place import EncoderPlaceRecipe, PlaceRecipe
from stopnet.training.runtime import Runtime

Stage = TypeVar("Stage", DetectorRecipe, BroadDetectorRecipe, FrameRecipe, PlaceRecipe, EncoderPlaceRecipe)


@dataclass(frozen=True)
class Weights:
    """A corpus's share of the examples of each model. The frame model needs phones that are in the paper's table."""

    stops: float = 1.0
    landmarks: float = 1.0
    frames: float = 0.0


@dataclass(frozen=True)
class AlignedCorpus:
    """A corpus with TextGrids, in the `folder` of that name.

    Args:
        pretraining: Whether the frame network first learns from it. Every fold then hears it, so none scores it.
        corrected: Whether people corrected its labels, so that they are trusted over the first detector.
        reserved: Speakers whom no model hears.
    """

    folder: str
    weights: Weights = field(default_factory=Weights)
    pretraining: bool = False
    corrected: bool = False
    reserved: list[str] = field(default_factory=list)


class Part(NamedTuple):
    """A corpus as it was read, with its settings."""

    corpus: Corpus
    about: AlignedCorpus


class Bundle(NamedTuple):
    """`with_encoder` is the place model on a pretrained encoder, if there is one."""

    models: Models
    with_encoder: Model | None

    @property
    def by_name(self) -> dict[str, Model]:
        return self.models.by_kind | ({"stops-whisper": self.with_encoder} if self.with_encoder else {})


def _marked(corpus: Corpus, runtime: Runtime) -> MarkedCorpus:
    """With the labels' landmarks, the user's marks, or what the rules find: nothing that was fitted elsewhere."""
    stops = corpus.stops
    if corpus.phones.has_closures:
        return MarkedCorpus(corpus, stops)
    locator = Locator("marks" if corpus.has_marks else "paper")
    table = locator.locate(corpus, stops, torch.arange(len(stops)), SplitPolicy(), runtime).train
    return MarkedCorpus(corpus, [replace(stop, landmarks=row) for stop, row in zip(stops, table.rows(), strict=True)])


@dataclass(frozen=True)
class BundleRecipe:
    """The `bundle` group of the configuration. The experiment's own corpus is the closely labelled one.

    Args:
        output: The models' folder.
        data: The folder that holds the `corpora` and the `noise`. Without it, none of them is used.
        extra: One more corpus with ARPAbet TextGrids, to pretrain and train on.
        weights: Of the closely labelled corpus.
        effort: Scales every number of epochs.
        final_effort: Scales again the epochs of the detector and the place model that are saved. The folds are
            scored without it, to keep the whole run short.
        only: For tuning: train and score just these folds. Their models are saved in `output/fold-N`.
        pretrained: A frame model to use in place of the stage `pretraining`.
        teacher: The first detector, which hears only the closely labelled corpus and then marks the others.
        encoder: The slower place model. With None, or without `data`, it is not built.
    """

    output: str | None = None
    data: str | None = None
    extra: str | None = None
    corpora: list[AlignedCorpus] = field(default_factory=list)
    noise: str | None = None
    weights: Weights = field(default_factory=Weights)
    effort: float = 1.0
    final_effort: float = 1.0
    only: list[int] | None = None
    pretrained: str | None = None
    pretraining: FrameRecipe = field(default_factory=FrameRecipe)
    frames: FrameRecipe = field(default_factory=FrameRecipe)
    teacher: DetectorRecipe = field(default_factory=DetectorRecipe)
    landmarks: BroadDetectorRecipe = field(default_factory=BroadDetectorRecipe)
    stops: PlaceRecipe = field(default_factory=PlaceRecipe)
    encoder: EncoderPlaceRecipe | None = None

    def __post_init__(self) -> None:
        require(min(self.effort, self.final_effort) > 0, "bundle.effort and bundle.final_effort must be positive.")

    def _scaled(self, stage: Stage) -> Stage:
        return replace(stage, schedule=stage.schedule.scaled(self.effort))

    def for_final_models(self) -> "BundleRecipe":
        landmarks = replace(self.landmarks, schedule=self.landmarks.schedule.scaled(self.final_effort))
        stops = replace(self.stops, schedule=self.stops.schedule.scaled(self.final_effort))
        return replace(self, landmarks=landmarks, stops=stops)

    def read_corpora(self) -> list[Part]:
        listed = [(Path(self.data, about.folder), about) for about in self.corpora] if self.data else []
        if self.extra:
            listed.append((Path(self.extra), AlignedCorpus(self.extra, Weights(0.3, 0.3, 0.3), pretraining=True)))
        return [Part(Source("textgrid", str(folder)).read(), about) for folder, about in listed]

    def read_noise(self) -> Tensor | None:
        return read_ambience(Path(self.data, self.noise).expanduser()) if self.data and self.noise else None

    def pretrain(self, corpora: list[Corpus], ambience: Tensor | None, runtime: Runtime) -> Model:
        model = untrained_frame_model(runtime.seed)
        weights = [float(len(corpus.utterances)) for corpus in corpora]
        return self._scaled(self.pretraining).fit(model, corpora, weights, ambience, runtime.within("pretraining"))

    def fit(
        self,
        close: Corpus,
        aligned: list[Part],
        start: Model | None,
        start_file: Path,
        ambience: Tensor | None,
        runtime: Runtime,
    ) -> Bundle:
        """Every model, from the `close`ly labelled corpus and the `aligned` ones.

        `start` is the pretrained frame model, if there is one, and `start_file` holds it.
        """
        aligned = [part for part in aligned if part.corpus.utterances]  # a fold may hold out all of a small one
        marked = [_marked(close, runtime)]
        teacher_recipe = replace(self._scaled(self.teacher), pretrained=str(start_file) if start else None)
        teacher = teacher_recipe.fit(close, runtime.within("teacher"), marked[0].stops)
        marked += [model_labelled(teacher, part.corpus, part.about.corrected) for part in aligned]
        weights = [self.weights, *(part.about.weights for part in aligned)]

        for_landmarks = [each.landmarks for each in weights]
        landmarks = self._scaled(self.landmarks).fit(teacher, marked, for_landmarks, ambience, runtime)
        for_stops = [each.stops for each in weights]
        stops = self._scaled(self.stops).fit(marked, for_stops, ambience, runtime)
        with_encoder = None
        if self.encoder and self.data:
            with_encoder = self._scaled(self.encoder).fit(marked, for_stops, ambience, runtime)
        for model in filter(None, [stops, with_encoder]):
            model.add_speakers(teacher.trained_on)  # who chose its clips

        tabled = [(each.corpus, share.frames) for each, share in zip(marked, weights, strict=True) if share.frames]
        frames = untrained_frame_model(runtime.seed)
        if start:
            frames.load_state_dict(start.state_dict())
            frames.add_speakers(start.trained_on)
        corpora, shares = zip(*tabled, strict=True)
        frames = self._scaled(self.frames).fit(frames, corpora, shares, ambience, runtime)
        return Bundle(Models(stops, frames, landmarks), with_encoder)
