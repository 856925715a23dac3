"""The recipe of the bundled models: long pretraining that every fold shares, and then short tuning for each.

Pretraining hears no speaker who is scored, not even through another model. So its bursts start from the paper's rules,
and the closely labelled corpus comes in only with tuning.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus, Source
from stopnet.evaluation.splits import SplitPolicy
from stopnet.experiments.bundle.parts import AlignedCorpus, Part, Weights
from stopnet.experiments.landmarks.locate import Locator
from stopnet.landmarks.constraints import must_be_released
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable
from stopnet.measuring.models import Models
from stopnet.model.model import Model
from stopnet.runtime.errors import require
from stopnet.training.detector.marking import MarkedCorpus, at_first_onsets, model_labelled
from stopnet.training.non_speech import read_ambience
from stopnet.training.place_tokens import PlaceTokens
from stopnet.training.recipes.detector import BroadDetectorRecipe, untrained_detector
from stopnet.training.recipes.encoder_place import EncoderPlaceRecipe
from stopnet.training.recipes.frames import FrameRecipe, untrained_frame_model
from stopnet.training.recipes.place import PlaceRecipe, averaged
from stopnet.training.runtime import Runtime

Stage = TypeVar("Stage", BroadDetectorRecipe, FrameRecipe, PlaceRecipe, EncoderPlaceRecipe)
_TUNING_UTTERANCES = 600  # of each corpus, from which a detector or a frame model is tuned


@dataclass(frozen=True)
class Stages:
    """One stage for each network. Place is the mean of two: the frame network's `trunk`, and a finer one."""

    frames: FrameRecipe = field(default_factory=FrameRecipe)
    landmarks: BroadDetectorRecipe = field(default_factory=BroadDetectorRecipe)
    trunk: PlaceRecipe = field(default_factory=PlaceRecipe)
    spectrogram: PlaceRecipe = field(default_factory=PlaceRecipe)
    aligner: FrameRecipe = field(default_factory=FrameRecipe)


class PretrainedPlaces(NamedTuple):
    """The two small networks after pretraining, and every speaker's tokens, alone and as each encoder hears them."""

    trunk: Model
    spectrogram: Model
    tokens: PlaceTokens
    encoded: dict[str, PlaceTokens]


class Pretrained(NamedTuple):
    """The models after pretraining."""

    frames: Model
    landmarks: Model
    places: PretrainedPlaces


class Bundle(NamedTuple):
    """The models of one fold, or the final ones.

    Args:
        places: Each place model by its name. `models` holds the small one.
        teacher: The detector that marked the stops.
    """

    models: Models
    places: dict[str, Model]
    teacher: Model


def _has_own_landmarks(corpus: Corpus) -> bool:
    return corpus.phones.has_closures or corpus.has_marks


def _marked_without_a_model(corpus: Corpus, runtime: Runtime) -> MarkedCorpus:
    """With the labels' landmarks, the user's marks, or what the rules find in stops that must have a burst."""
    unmarked = MarkedCorpus(corpus, corpus.stops)
    if corpus.phones.has_closures:
        return at_first_onsets(unmarked)
    locator = Locator("marks" if corpus.has_marks else "paper")
    table = locator.locate(corpus, unmarked.stops, torch.arange(len(unmarked.stops)), SplitPolicy(), runtime).train
    is_sure = torch.tensor([corpus.has_marks or must_be_released(stop, corpus.phones) for stop in unmarked.stops])
    sure = LandmarkTable.from_matrix(table.matrix.where(is_sure.bool()[:, None], torch.nan))
    return at_first_onsets(unmarked.with_landmarks(sure))


def marked(corpus: Corpus, about: AlignedCorpus, detector: Model, runtime: Runtime) -> MarkedCorpus:
    """With its own landmarks if it has any, and otherwise with the `detector`'s."""
    if _has_own_landmarks(corpus):
        return _marked_without_a_model(corpus, runtime)
    return model_labelled(detector, corpus, about.corrected)


@dataclass(frozen=True)
class BundleRecipe:
    """The `bundle` group of the configuration. The experiment's own corpus is the closely labelled one.

    Args:
        output: The models' folder.
        data: The folder that holds the `corpora` and the `noise`. Without it, none of them is used.
        extra: One more corpus, to pretrain on.
        weights: Of the closely labelled corpus.
        effort: Scales every number of epochs.
        only: For trying settings: train and score just these folds. Their models are saved in `output/fold-N`.
        first_detector: It learns from the paper's rules in one corpus, and then marks them all for pretraining.
        teacher: The pretrained detector is tuned on the closely labelled corpus alone, and marks the others again.
        decoder: The settings that the saved detectors are read with.
        encoders: The slower place models, which are saved as `stops-NAME`. Without `data`, there are none.
        teaching_encoders: The names of those that teach the small place model.
    """

    output: str | None = None
    data: str | None = None
    extra: str | None = None
    corpora: list[AlignedCorpus] = field(default_factory=list)
    noise: str | None = None
    weights: Weights = field(default_factory=Weights)
    effort: float = 1.0
    only: list[int] | None = None
    pretraining: Stages = field(default_factory=Stages)
    tuning: Stages = field(default_factory=Stages)
    first_detector: BroadDetectorRecipe = field(default_factory=BroadDetectorRecipe)
    teacher: BroadDetectorRecipe = field(default_factory=BroadDetectorRecipe)
    decoder: DecoderSettings = field(default_factory=DecoderSettings)
    encoders: dict[str, EncoderPlaceRecipe | None] = field(default_factory=dict)
    teaching_encoders: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        require(self.effort > 0, "bundle.effort must be positive.")

    def _scaled(self, stage: Stage) -> Stage:
        return replace(stage, schedule=stage.schedule.scaled(self.effort))

    @property
    def _encoders(self) -> dict[str, EncoderPlaceRecipe]:
        return {name: self._scaled(stage) for name, stage in self.encoders.items() if stage and self.data}

    def read_parts(self, close: Corpus, folds: int, seed: int) -> list[Part]:
        """The `close`ly labelled corpus comes first. If no other is for pretraining, half of its speakers are."""
        listed = [(Path(self.data, about.folder), about) for about in self.corpora] if self.data else []
        if self.extra:
            weights = Weights(stops=0.3, landmarks=0.3, frames=0.3, aligner=0.3)
            listed.append((Path(self.extra), AlignedCorpus(self.extra, weights, pretraining=1.0)))
        others = [Part.dealt(Source("textgrid", str(folder)).read(), about, folds, seed) for folder, about in listed]
        share = 0.0 if any(part.pretraining.utterances for part in others) else 0.5
        return [Part.dealt(close, AlignedCorpus(close.title, self.weights, share), folds, seed), *others]

    def read_noise(self) -> Tensor | None:
        return read_ambience(Path(self.data, self.noise).expanduser()) if self.data and self.noise else None

    def _fit_frames(
        self,
        stage: FrameRecipe,
        model: Model,
        corpora: Sequence[Corpus],
        parts: Sequence[Part],
        ambience: Tensor | None,
        runtime: Runtime,
    ) -> Model:
        in_time = [part.about.in_time(corpus) for part, corpus in zip(parts, corpora, strict=True)]
        return self._scaled(stage).fit(model, in_time, [part.about.weights.frames for part in parts], ambience, runtime)

    def mark_everyone(
        self, frames: Model, parts: Sequence[Part], ambience: Tensor | None, runtime: Runtime
    ) -> tuple[Model, list[MarkedCorpus]]:
        """Train the first detector from the pretrained `frames`, and return it with the corpora that it has marked."""
        torch.manual_seed(runtime.seed)
        cleanest = next(part.pretraining for part in parts if part.pretraining.utterances)
        by_rules = _marked_without_a_model(cleanest, runtime)
        first = untrained_detector(frames, voicing=True)
        first = self._scaled(self.first_detector).fit(first, [by_rules], [1.0], ambience, runtime.within("first"))
        return first, [marked(part.training(None), part.about, first, runtime) for part in parts]

    def pretrain(self, parts: Sequence[Part], ambience: Tensor | None, runtime: Runtime) -> Pretrained:
        """Pretrain every model but the aligner. `ambience` is recorded noise at level 1, `(samples,)`."""
        stages = self.pretraining
        heard = [part.pretraining for part in parts]
        frames = untrained_frame_model(runtime.seed)
        frames = self._fit_frames(stages.frames, frames, heard, parts, ambience, runtime)
        first, everyone = self.mark_everyone(frames, parts, ambience, runtime)
        examples = [each.within(corpus) for each, corpus in zip(everyone, heard, strict=True)]
        shares = [part.about.weights.landmarks for part in parts]
        landmarks = self._scaled(stages.landmarks).fit(first, examples, shares, ambience, runtime)
        return Pretrained(frames, landmarks, self.pretrain_places(frames, everyone, parts, ambience, runtime))

    def pretrain_places(
        self,
        frames: Model,
        everyone: Sequence[MarkedCorpus],
        parts: Sequence[Part],
        ambience: Tensor | None,
        runtime: Runtime,
    ) -> PretrainedPlaces:
        """Encode the stops of `everyone`, and pretrain the small networks on their labels and the teachers' answers."""
        stages = self.pretraining
        heard = [part.pretraining for part in parts]
        tokens = PlaceTokens.of(everyone, [part.about.weights.stops for part in parts])
        encoded = {name: stage.encode(tokens, ambience, runtime) for name, stage in self._encoders.items()}
        answers = [
            stage.answers(encoded[name], heard, runtime.within(name))
            for name, stage in self._encoders.items()
            if name in self.teaching_encoders
        ]
        if answers:
            tokens = replace(tokens, answers=torch.stack(answers).mean(0))
        heard_tokens = tokens.within(heard)
        trunk = stages.trunk.untrained(tokens, frames, runtime.seed)
        trunk = self._scaled(stages.trunk).fit(trunk, heard_tokens, ambience, runtime)
        spectrogram = stages.spectrogram.untrained(tokens, frames, runtime.seed)
        spectrogram = self._scaled(stages.spectrogram).fit(spectrogram, heard_tokens, ambience, runtime)
        return PretrainedPlaces(trunk, spectrogram, tokens, encoded)

    def tune_places(
        self,
        start: PretrainedPlaces,
        parts: Sequence[Part],
        fold: int | None,
        ambience: Tensor | None,
        runtime: Runtime,
    ) -> dict[str, Model]:
        """Return each place model by its name, trained without the speakers of a `fold` if one is given."""
        heard = [part.training(fold) for part in parts]
        tokens = start.tokens.within(heard)
        trunk = self._scaled(self.tuning.trunk).fit(start.trunk, tokens, ambience, runtime)
        spectrogram = self._scaled(self.tuning.spectrogram).fit(start.spectrogram, tokens, ambience, runtime)
        models = {"stops": averaged(trunk, spectrogram)}
        for name, stage in self._encoders.items():
            models[f"stops-{name}"] = stage.fit(start.encoded[name].within(heard), runtime.within(name))
        return models

    def pretrain_aligner(self, start: Model, parts: Sequence[Part], ambience: Tensor | None, runtime: Runtime) -> Model:
        """On every corpus whose labels are not corrected."""
        heard = [part.about.in_time(part.training(None)) for part in parts if not part.about.corrected]
        weights = [part.about.weights.aligner for part in parts if not part.about.corrected]
        return self._scaled(self.pretraining.aligner).fit(start, heard, weights, ambience, runtime)

    def tune_aligner(
        self, start: Model, parts: Sequence[Part], fold: int | None, ambience: Tensor | None, runtime: Runtime
    ) -> Model:
        """On every corpus, less the speakers of a `fold` in those that are corrected."""
        heard = [part.about.in_time(part.training(fold if part.about.corrected else None)) for part in parts]
        weights = [part.about.weights.aligner for part in parts]
        return self._scaled(self.tuning.aligner).fit(start, heard, weights, ambience, runtime)

    def tune(
        self, start: Pretrained, parts: Sequence[Part], fold: int | None, ambience: Tensor | None, runtime: Runtime
    ) -> Bundle:
        """Every model, without the speakers of a `fold` if one is given."""
        stages = self.tuning
        heard = [part.training(fold) for part in parts]
        thinned = [corpus.thinned(_TUNING_UTTERANCES) for corpus in heard]
        weights = [part.about.weights for part in parts]
        frames = self._fit_frames(stages.frames, start.frames, thinned, parts, ambience, runtime)

        teacher = start.landmarks
        close = marked(thinned[0], parts[0].about, teacher, runtime)
        teacher = self._scaled(self.teacher).fit(teacher, [close], [1.0], ambience, runtime.within("teacher"))
        examples = [marked(corpus, part.about, teacher, runtime) for corpus, part in zip(thinned, parts, strict=True)]
        shares = [each.landmarks for each in weights]
        landmarks = self._scaled(stages.landmarks).fit(teacher, examples, shares, ambience, runtime)
        landmarks.settings |= self.decoder.saved()

        places = self.tune_places(start.places, parts, fold, ambience, runtime)
        return Bundle(Models(places["stops"], frames, landmarks), places, teacher)
