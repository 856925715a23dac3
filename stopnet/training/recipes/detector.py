"""Training the landmark detector."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.corpus.source import Corpus
from stopnet.landmarks import detector
from stopnet.landmarks.detector import CHANNELS, VOICING_CHANNELS
from stopnet.landmarks.settings import DecoderSettings
from stopnet.model.model import Model
from stopnet.model.registry import describe
from stopnet.model.storage import load_bundled, load_model
from stopnet.networks.convolutional import FrameNetwork
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.errors import require
from stopnet.runtime.grouping import grouped
from stopnet.training.augment import Augmentation
from stopnet.training.detector.marking import MarkedCorpus
from stopnet.training.detector.syllables import in_trains, isolated_syllables
from stopnet.training.detector.targets import EVENTS, STATES, Marked, landmark_targets, voicing_targets
from stopnet.training.detector.voice_bars import UNKNOWN
from stopnet.training.labelled_audio import LabelledAudio, concatenate_utterances
from stopnet.training.non_speech import synthetic_music
from stopnet.training.recipes import frames as frame_recipe
from stopnet.training.recipes.networks import SYSTEM, new_model, train_network
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import Detection

MOST_UTTERANCES = 1200
TASKS = [Detection("events", EVENTS, weight=10.0), Detection("states", STATES)]  # events are rare
VOICING_TASKS = [
    Detection("voice_bar", slice(detector.VOICE_BAR, detector.VOICE_BAR + 1), weight=3.0),
    Detection("prevoiced", slice(detector.PREVOICED, detector.PREVOICED + 1), weight=8.0),
]
_MUSIC_SECONDS = 240
_SYLLABLES = 500  # from each corpus


def _labelled_audio(marked: MarkedCorpus, voicing: bool, voice_notes: float = 0.0) -> LabelledAudio:
    corpus = marked.corpus
    stops = grouped(marked.stops, lambda stop: id(stop.utterance))

    def label(utterance: Utterance, samples: Tensor) -> Tensor:
        labels = Marked(utterance, stops[id(utterance)], corpus.phones, exact=corpus.phones.has_closures)
        parts = [landmark_targets(labels, len(samples) // MS), *([voicing_targets(labels, samples)] if voicing else [])]
        return torch.cat(parts, dim=1).half()

    return concatenate_utterances(corpus.utterances, label, voice_notes)


def _background(channels: int, silent: bool) -> Tensor:
    """The targets where there is no speech."""
    targets = torch.zeros(channels)
    targets[detector.SILENCE] = 1 if silent else UNKNOWN
    targets[detector.PREVOICED : detector.PREVOICED + 1] = UNKNOWN
    return targets.half()


def _crop_arguments(model: Model, parts: list[LabelledAudio], augmentation: Augmentation) -> dict[str, Any]:
    silence = _background(sum(model.classes), silent=True)
    frame = (model.window, model.hop)
    return {"corpora": parts, "silence": silence, "frame": frame, "crop": SAMPLE_RATE, "augmentation": augmentation}


def untrained_detector(frames: Model | None, voicing: bool = False) -> Model:
    """Its context stream is a copy of the network of `frames`, if that is given."""
    network = {"type": "landmark_network", "stem": frame_recipe.NETWORK["stem"]}
    if frames:
        coarse = describe(frames.front_end)
        network |= {"coarse": coarse["width"], "depth": coarse["depth"], "stem": coarse["stem"]}
    channels = [*CHANNELS, *VOICING_CHANNELS] if voicing else list(CHANNELS)
    model = new_model("landmarks", network, {"landmarks": channels}, DecoderSettings().saved())
    bias = model.heads[SYSTEM].get_parameter("layers.0.bias").data
    bias[EVENTS] = -5.0
    bias[STATES] = -2.0
    if frames:
        model.front_end.get_submodule("coarse").load_state_dict(frames.front_end.state_dict())
        model.add_speakers(frames.trained_on)
    return model


@dataclass(frozen=True)
class DetectorRecipe:
    """A detector of bursts, release ends and closures, from one corpus's landmarks.

    An epoch is a second-long crop for each second of audio. Large corpora are thinned to 1,200 utterances.

    Args:
        pretrained: The frame network that the context stream starts from: `bundled`, which never heard the TIMIT
            sample, or a file. With None it starts at random, and needs about twice the epochs.
        syllables: Whether it also trains on syllables that are cut out in isolation.

    Example:
        >>> detector = DetectorRecipe(schedule=Schedule(epochs=1, batch=8, patience=None)).fit(corpus, Runtime())
    """

    pretrained: str | None = "bundled"
    syllables: bool = False
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def _untrained(self) -> Model:
        if not self.pretrained:
            return untrained_detector(None)
        source = load_bundled("pretrained") if self.pretrained == "bundled" else load_model(self.pretrained)
        require(isinstance(source.front_end, FrameNetwork), f"{self.pretrained}: not a frame network.")
        return untrained_detector(source)

    def fit(self, corpus: Corpus, runtime: Runtime) -> Model:
        """Train on the landmarks that the labels give."""
        torch.manual_seed(runtime.seed)
        model = self._untrained()
        marked = MarkedCorpus(corpus, corpus.stops)

        def read_data() -> dict[str, Any]:
            speech = _labelled_audio(marked._replace(corpus=corpus.thinned(MOST_UTTERANCES)), voicing=False)
            parts = [speech, isolated_syllables(speech, runtime.seed, most=250)] if self.syllables else [speech]
            return _crop_arguments(model, parts, self.augmentation)

        settings = (marked.landmarks, self.syllables, self.augmentation)
        return train_network(
            model,
            TASKS,
            self.schedule,
            runtime,
            data_kind="crops",
            read_data=read_data,
            corpora=[corpus],
            data_settings=settings,
        )


@dataclass(frozen=True)
class BroadDetectorRecipe:
    """One stage of training a detector on many corpora, in which it also learns voicing, and what is not speech.

    Args:
        crops: How many an epoch has.
        syllables: The weight of syllables that are cut out in isolation, where the corpora together have 1.
        syllable_trains: The weight of those syllables in fast trains.
        non_speech: The weight of music and noise.
        from_burst: The share of crops that start at a burst, as a cut stimulus does.
        voice_notes: The share of utterances that go through Opus at 8 to 16 kb/s.
    """

    crops: int = 4000
    syllables: float = 0.1
    syllable_trains: float = 0.05
    non_speech: float = 0.05
    from_burst: float = 0.05
    voice_notes: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def fit(
        self,
        model: Model,
        corpora: Sequence[MarkedCorpus],
        weights: Sequence[float],
        ambience: Tensor | None,
        runtime: Runtime,
    ) -> Model:
        """A copy of `model`, trained further. `ambience` is recorded noise at level 1, `(samples,)`."""
        shares = [(each, weight) for each, weight in zip(corpora, weights, strict=True) if each.corpus.utterances]

        def read_data() -> dict[str, Any]:
            parts = [_labelled_audio(marked, True, self.voice_notes) for marked, _ in shares]
            total = sum(weight for _, weight in shares)
            syllables = LabelledAudio.concatenate(
                [isolated_syllables(part, runtime.seed, most=_SYLLABLES) for part in parts]
            )
            sounds = torch.cat(
                [synthetic_music(_MUSIC_SECONDS, runtime.seed), *([] if ambience is None else [ambience])]
            )
            background = _background(sum(model.classes), silent=False)
            non_speech = LabelledAudio(sounds.half(), background.expand(len(sounds) // MS, -1))
            parts += [syllables, in_trains(syllables, runtime.seed), non_speech]
            bursts = torch.cat([part.targets[:, detector.BURSTS].amax(1) for part in parts]) > 0.97
            return _crop_arguments(model, parts, self.augmentation) | {
                "weights": [
                    *(weight / total for _, weight in shares),
                    self.syllables,
                    self.syllable_trains,
                    self.non_speech,
                ],
                "epoch_size": self.crops,
                "ambience": ambience,
                "onsets": (bursts.nonzero()[:, 0], self.from_burst),
            }

        return train_network(
            model,
            [*TASKS, *VOICING_TASKS],
            self.schedule,
            runtime,
            data_kind="crops",
            read_data=read_data,
            corpora=[marked.corpus for marked in corpora],
            data_settings=([marked.landmarks for marked in corpora], list(weights), ambience, self),
        )
