"""Training the landmark detector."""

import copy
import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stopnet.cache import cached
from stopnet.corpus.audio import Audio, by_recording
from stopnet.corpus.notation import SONORANTS
from stopnet.corpus.source import Corpus
from stopnet.corpus.stops import Stop
from stopnet.corpus.utterance import MS, SAMPLE_RATE, Utterance
from stopnet.errors import require
from stopnet.grouping import grouped
from stopnet.landmarks import detector
from stopnet.landmarks.constraints import Constraints, must_be_released
from stopnet.landmarks.decoder import decode
from stopnet.landmarks.detector import CHANNELS, VOICING_CHANNELS, detect
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable, as_times, edges
from stopnet.landmarks.timeline import Timeline
from stopnet.model.model import Model
from stopnet.model.storage import load_bundled, load_model
from stopnet.networks.convolutional import FrameNetwork
from stopnet.training.augment import Augmentation
from stopnet.training.detector.syllables import isolated_syllables
from stopnet.training.detector.targets import EVENTS, STATES, Marked, landmark_targets, voicing_targets
from stopnet.training.detector.voice_bars import UNKNOWN
from stopnet.training.labelled_audio import LabelledAudio, concatenate_utterances
from stopnet.training.non_speech import synthetic_music
from stopnet.training.recipes.networks import SYSTEM, new_model, train_network
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import Detection

MOST_UTTERANCES = 1200
NETWORK = {"type": "landmark_network"}
TASKS = [Detection("events", EVENTS, weight=10.0), Detection("states", STATES)]  # events are rare
VOICING_TASKS = [
    Detection("voice_bar", slice(detector.VOICE_BAR, detector.VOICE_BAR + 1), weight=3.0),
    Detection("prevoiced", slice(detector.PREVOICED, detector.PREVOICED + 1), weight=8.0),
]
_RECORDINGS_AT_ONCE = 100
_OUTSIDE_LABEL = 25 * MS  # from which a burst is not trusted to be its stop's
_FAINTEST_BURST = 0.02  # the probability under which an aligner's stop may be a flap, or absent
_SHORTEST_CLOSURE = 25 * MS
_MUSIC_SECONDS = 240


class MarkedCorpus(NamedTuple):
    """A corpus, and its stops with the landmarks to learn. A stop whose landmarks are not known has none."""

    corpus: Corpus
    stops: list[Stop]

    @property
    def landmarks(self) -> Tensor:
        return LandmarkTable.from_rows(stop.landmarks for stop in self.stops).matrix


def _after_sonorant(stop: Stop, corpus: Corpus) -> bool:
    return stop.previous is not None and corpus.phones[stop.previous.label].kind in SONORANTS


def _mark_group(model: Model, corpus: Corpus, group: list[tuple[Audio, list[Stop]]], corrected: bool) -> Tensor:
    """The matrix of the stops' landmarks, with NaN for a stop whose burst is not trusted."""
    timeline = Timeline([audio for audio, _ in group])
    stops = [stop for _, in_recording in group for stop in in_recording]
    offsets = as_times(offset for offset, (_, each) in zip(timeline.offsets, group, strict=True) for _ in each)
    settings = DecoderSettings.of(model)
    found = decode(detect(model, timeline), Constraints.in_labels(edges(stops) + offsets[:, None]), settings)
    table = LandmarkTable.from_matrix(found.landmarks.matrix - offsets[:, None])
    start, end = edges(stops).T
    after_sonorant = torch.tensor([_after_sonorant(stop, corpus) for stop in stops])
    labelled_closure = start.where(after_sonorant & (table.burst - start >= _SHORTEST_CLOSURE), torch.nan)
    is_heard = found.closure_probability >= settings.likely_closure
    table = replace(table, voicing_offset=table.voicing_offset.where(is_heard, labelled_closure))
    expected = torch.tensor([must_be_released(stop, corpus.phones) for stop in stops])
    faintest = torch.where(expected, 0.0 if corrected else _FAINTEST_BURST, settings.labelled_burst)
    released = found.burst_probability >= faintest
    inside = (table.burst > start - _OUTSIDE_LABEL) & (table.burst < end + _OUTSIDE_LABEL) & (table.burst >= 0)
    return table.matrix.where((released & inside)[:, None], torch.nan)


def model_labelled(model: Model, corpus: Corpus, corrected: bool = False) -> MarkedCorpus:
    """An aligned corpus's stops, with the landmarks of those in whose label `model` finds a burst.

    Where people `corrected` the labels, a stop before a sonorant is known to have one, however faint.
    """
    stops = corpus.stops

    def mark() -> dict[str, Tensor]:
        runs = by_recording([stop.utterance for stop in stops], "Marking stops")
        parts = [LandmarkTable.from_rows([]).matrix]
        while group := [(audio, stops[run]) for audio, run in itertools.islice(runs, _RECORDINGS_AT_ONCE)]:
            parts.append(_mark_group(model, corpus, group, corrected))
        return {"landmarks": torch.cat(parts)}

    key = ("marked", model.front_end, model.heads, corpus.identity, corrected)
    rows = LandmarkTable.from_matrix(cached(key, mark)["landmarks"]).rows()
    return MarkedCorpus(corpus, [replace(stop, landmarks=row) for stop, row in zip(stops, rows, strict=True)])


def _labelled_audio(marked: MarkedCorpus, voicing: bool, voice_notes: float = 0.0) -> LabelledAudio:
    corpus = marked.corpus
    stops = grouped(marked.stops, lambda stop: id(stop.utterance))

    def label(utterance: Utterance, samples: Tensor) -> Tensor:
        labels = Marked(utterance, stops[id(utterance)], corpus.phones, exact=corpus.phones.has_closures)
        parts = [landmark_targets(labels, len(samples) // MS), *([voicing_targets(labels, samples)] if voicing else [])]
        return torch.cat(parts, dim=1).half()

    return concatenate_utterances(
        corpus.utterances[:: len(corpus.utterances) // MOST_UTTERANCES + 1], label, voice_notes
    )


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


@dataclass(frozen=True)
class DetectorRecipe:
    """A detector of bursts, release ends and closures, from one corpus's landmarks.

    An epoch is a second-long crop for each second of audio. Large corpora are thinned to 1,200 utterances.

    Args:
        pretrained: The frame network that the context stream starts from: `bundled`, which heard LibriSpeech alone, or
            a file. With None it starts at random, and needs about twice the epochs.
        syllables: Whether it also trains on syllables that are cut out in isolation.

    Example:
        >>> detector = DetectorRecipe(schedule=Schedule(epochs=1, batch=8, patience=None)).fit(corpus, Runtime())
    """

    pretrained: str | None = "bundled"
    syllables: bool = False
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def _untrained(self) -> Model:
        model = new_model("landmarks", NETWORK, {"landmarks": list(CHANNELS)}, DecoderSettings().saved())
        bias = model.heads[SYSTEM].get_parameter("layers.0.bias").data
        bias[EVENTS] = -5.0
        bias[STATES] = -2.0
        if self.pretrained:
            source = load_bundled("pretrained") if self.pretrained == "bundled" else load_model(self.pretrained)
            require(isinstance(source.front_end, FrameNetwork), f"{self.pretrained}: not a frame network.")
            model.front_end.get_submodule("coarse").load_state_dict(source.front_end.state_dict())
            model.trained_on = source.trained_on
        return model

    def fit(self, corpus: Corpus, runtime: Runtime, stops: list[Stop] | None = None) -> Model:
        """Train on the landmarks that the labels give, or on those that `stops` carry."""
        torch.manual_seed(runtime.seed)
        model = self._untrained()
        marked = MarkedCorpus(corpus, stops or corpus.stops)

        def read_data() -> dict[str, Any]:
            speech = _labelled_audio(marked, voicing=False)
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


def _with_voicing_channels(teacher: Model) -> Model:
    """A copy whose head has two more outputs."""
    model = new_model("landmarks", NETWORK, {"landmarks": [*CHANNELS, *VOICING_CHANNELS]}, DecoderSettings().saved())
    model.front_end = copy.deepcopy(teacher.front_end).cpu()
    model.trained_on = teacher.trained_on
    for name, parameter in model.heads[SYSTEM].named_parameters():
        parameter.data[: len(CHANNELS)] = teacher.heads[SYSTEM].get_parameter(name).data.cpu()
    return model


@dataclass(frozen=True)
class BroadDetectorRecipe:
    """Training a detector on from many corpora, in which it also learns voicing, and what is not speech.

    Args:
        crops: In an epoch.
        syllables: The weight of syllables that are cut out in isolation, beside the corpora's weights.
        non_speech: The weight of music and noise.
        from_burst: The share of crops that start at a burst, as a cut stimulus does.
        voice_notes: The share of utterances that go through Opus at 8 to 16 kb/s.
    """

    crops: int = 4000
    syllables: float = 0.1
    non_speech: float = 0.05
    from_burst: float = 0.05
    voice_notes: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def fit(
        self,
        teacher: Model,
        corpora: Sequence[MarkedCorpus],
        weights: Sequence[float],
        ambience: Tensor | None,
        runtime: Runtime,
    ) -> Model:
        """`ambience` is recorded noise at level 1, `(samples,)`."""
        torch.manual_seed(runtime.seed)
        model = _with_voicing_channels(teacher)

        def read_data() -> dict[str, Any]:
            parts = [_labelled_audio(marked, True, self.voice_notes) for marked in corpora]
            syllables = LabelledAudio.concatenate([isolated_syllables(part, runtime.seed, most=300) for part in parts])
            sounds = torch.cat(
                [synthetic_music(_MUSIC_SECONDS, runtime.seed), *([] if ambience is None else [ambience])]
            )
            background = _background(sum(model.classes), silent=False)
            parts += [syllables, LabelledAudio(sounds.half(), background.expand(len(sounds) // MS, -1))]
            bursts = torch.cat([part.targets[:, detector.BURSTS].amax(1) for part in parts]) > 0.97
            return _crop_arguments(model, parts, self.augmentation) | {
                "weights": [*weights, self.syllables, self.non_speech],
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
