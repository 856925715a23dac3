"""Training the landmark detector."""

from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stopnet.corpus.audio import by_recording
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.source import Corpus
from stopnet.corpus.stops import Stop
from stopnet.corpus.utterance import MS, SAMPLE_RATE, Utterance
from stopnet.errors import require
from stopnet.landmarks import detector
from stopnet.landmarks.detector import CHANNELS, SPREAD, DetectorOutput, burst_threshold
from stopnet.landmarks.table import LandmarkTable, edges
from stopnet.model.model import Model
from stopnet.model.storage import load_bundled, load_model
from stopnet.networks.convolutional import FrameNetwork
from stopnet.training.augment import Augmentation
from stopnet.training.labelled_audio import LabelledAudio, concatenate_utterances
from stopnet.training.recipes.networks import SYSTEM, new_model, train_network
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.syllables import isolated_syllables
from stopnet.training.tasks import Detection

MOST_UTTERANCES = 1200
EVENTS = slice(0, detector.RELEASE)
STATES = slice(detector.RELEASE, len(CHANNELS))
TASKS = [Detection("events", EVENTS, weight=10.0), Detection("states", STATES)]  # events are rare
_STATES_OF_KIND = {
    "vowel": [detector.SONORANT, detector.VOWEL],
    "semivowel": [detector.SONORANT],
    "nasal": [detector.SONORANT],
    "fricative": [detector.FRICATIVE],
    "affricate": [detector.FRICATIVE],
    "silence": [detector.SILENCE],
    "closure": [detector.CLOSURE],
}


class MarkedCorpus(NamedTuple):
    """A corpus, and its stops with the landmarks that a detector should learn."""

    corpus: Corpus
    stops: list[Stop]


def _milliseconds(start: int, end: int) -> slice:
    return slice(max(round(start / MS), 0), max(round(end / MS), 0))


def detector_targets(utterance: Utterance, stops: list[Stop], phones: PhoneSet, milliseconds: int) -> Tensor:
    """`(milliseconds, channels)`, from the phones and from the landmarks that `stops` carry."""
    targets = torch.zeros(milliseconds, len(CHANNELS))
    events = set()
    for start, end, label in utterance.phones:
        targets[_milliseconds(start, end), _STATES_OF_KIND.get(phones[label].kind, [])] = 1
        if phones[label].kind == "closure":
            events.add((detector.CLOSURE_START, start))
    for stop in stops:
        burst = stop.landmarks.burst
        onset = stop.landmarks.voicing_onset
        if burst is None or onset is None:
            continue
        release_end = burst + 5 * MS if onset < burst else onset
        targets[_milliseconds(stop.start, burst), detector.CLOSURE] = 1
        targets[_milliseconds(burst, release_end), detector.RELEASE] = 1
        events.add((detector.VOICED if stop.voiced else detector.VOICELESS, burst))
        events.add((detector.RELEASE_END, release_end))
        if stop.start < burst:
            events.add((detector.CLOSURE_START, stop.start))
    for channel, time in sorted(events):
        near = torch.arange(time // MS - 12, time // MS + 14).clamp(0, milliseconds - 1)
        targets[near, channel] = torch.exp(-0.5 * ((near - time / MS) / SPREAD).square())
    return targets.half()


def _labelled_audio(marked: MarkedCorpus) -> LabelledAudio:
    stops = defaultdict(list)
    for stop in marked.stops:
        stops[id(stop.utterance)].append(stop)

    def label(utterance: Utterance, milliseconds: int) -> Tensor:
        return detector_targets(utterance, stops[id(utterance)], marked.corpus.phones, milliseconds)

    utterances = marked.corpus.utterances
    return concatenate_utterances(utterances[:: len(utterances) // MOST_UTTERANCES + 1], label)


def model_labelled(model: Model, corpus: Corpus) -> MarkedCorpus:
    """The stops of an aligned corpus in which `model` hears a burst, with its landmarks."""
    stops = corpus.stops
    marked = []
    for audio, run in by_recording([stop.utterance for stop in stops], "Marking stops"):
        found = DetectorOutput.scan(model, audio).inside(edges(stops[run]))
        released = found.has_burst(torch.tensor([burst_threshold(stop, corpus.phones) for stop in stops[run]]))
        for stop, landmarks, has_burst in zip(stops[run], found.landmarks.rows(), released, strict=True):
            if has_burst:
                marked.append(replace(stop, start=landmarks.voicing_offset or 0, landmarks=landmarks))
    return MarkedCorpus(corpus, marked)


@dataclass(frozen=True)
class DetectorRecipe:
    """An epoch is a second-long crop for each second of audio. Large corpora are thinned to 1,200 utterances.

    Args:
        pretrained: The frame network that the context stream starts from: `bundled`, which heard LibriSpeech alone, or
            a file. With None it starts at random, and needs about twice the epochs.
        broadening: The schedule of `broaden`.

    Example:
        >>> detector = DetectorRecipe(schedule=Schedule(epochs=30, batch=8, patience=None)).fit(corpus, Runtime())
    """

    pretrained: str | None = "bundled"
    schedule: Schedule = field(default_factory=Schedule)
    broadening: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def _untrained(self) -> Model:
        model = new_model("landmarks", {"type": "landmark_network"}, {"landmarks": list(CHANNELS)}, {})
        bias = model.heads[SYSTEM].get_parameter("layers.0.bias").data
        bias[EVENTS] = -5.0
        bias[STATES] = -2.0
        if self.pretrained:
            source = load_bundled("pretrained") if self.pretrained == "bundled" else load_model(self.pretrained)
            require(isinstance(source.front_end, FrameNetwork), f"{self.pretrained}: not a frame network.")
            model.front_end.get_submodule("coarse").load_state_dict(source.front_end.state_dict())
            model.trained_on = source.trained_on
        return model

    def _train(
        self, model: Model, corpora: list[MarkedCorpus], schedule: Schedule, runtime: Runtime, syllables: bool
    ) -> Model:
        def read_data() -> dict[str, Any]:
            parts = [_labelled_audio(marked) for marked in corpora]
            if syllables:
                parts.append(isolated_syllables(LabelledAudio.concatenate(parts), runtime.seed))
            silence = torch.eye(len(CHANNELS))[detector.SILENCE].half()
            geometry = {"frame": (model.window, model.hop), "crop": SAMPLE_RATE}
            return {"corpora": parts, "silence": silence, "augmentation": self.augmentation, **geometry}

        landmarks = [LandmarkTable.from_rows(stop.landmarks for stop in marked.stops).matrix for marked in corpora]
        return train_network(
            model,
            TASKS,
            schedule,
            runtime,
            data_kind="crops",
            read_data=read_data,
            corpora=[marked.corpus for marked in corpora],
            data_settings=(landmarks, syllables, self.augmentation),
        )

    def fit(self, corpus: Corpus, runtime: Runtime, stops: list[Stop] | None = None) -> Model:
        """Train on the landmarks that the labels give, or on those that `stops` carry."""
        torch.manual_seed(runtime.seed)
        marked = MarkedCorpus(corpus, stops or corpus.stops)
        return self._train(self._untrained(), [marked], self.schedule, runtime, syllables=False)

    def broaden(self, model: Model, marked: MarkedCorpus, aligned: Corpus | None, runtime: Runtime) -> Model:
        """Train on briefly, adding isolated syllables, and the model's own marks in an `aligned` corpus."""
        corpora = [marked, marked, model_labelled(model, aligned)] if aligned else [marked]
        return self._train(model, corpora, self.broadening, runtime.within("broadened"), syllables=True)
