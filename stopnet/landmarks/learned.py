"""Training the landmark detector."""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from stopnet.cache import cached
from stopnet.corpus.audio import by_recording
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.source import Corpus
from stopnet.corpus.stops import Stop
from stopnet.corpus.utterance import MS, Utterance
from stopnet.errors import require
from stopnet.features.networks import FrameNetwork
from stopnet.heads.mlp import MLP
from stopnet.landmarks import detector
from stopnet.landmarks.detector import CHANNELS, SPREAD, DetectorOutput, burst_threshold
from stopnet.landmarks.excerpts import excerpts
from stopnet.landmarks.table import LandmarkTable, edges
from stopnet.model.model import Model
from stopnet.model.registry import build
from stopnet.model.storage import load_bundled, load_model
from stopnet.training.augment import Augmentation
from stopnet.training.lessons import CropLesson
from stopnet.training.recipe import Runtime, Schedule
from stopnet.training.tape import record

MOST_UTTERANCES = 1200
_STATES = {
    "vowel": (detector.SONORANT, detector.VOWEL),
    "semivowel": (detector.SONORANT,),
    "nasal": (detector.SONORANT,),
    "fricative": (detector.FRICATIVE,),
    "affricate": (detector.FRICATIVE,),
    "silence": (detector.SILENCE,),
    "closure": (detector.CLOSURE,),
}


def targets(utterance: Utterance, stops: list[Stop], phones: PhoneSet, milliseconds: int) -> Tensor:
    """`(milliseconds, channels)`, from the phones and from the landmarks that `stops` carry."""
    table, events = torch.zeros(milliseconds, len(CHANNELS)), []
    for start, end, label in utterance.phones:
        table[round(start / MS) : round(end / MS), list(_STATES.get(phones[label].kind, ()))] = 1
        events += [(detector.CLOSURE_START, start)] * (phones[label].kind == "closure")
    for stop in stops:
        burst, onset = stop.landmarks[:2]
        if burst is None or onset is None:
            continue
        end = max(onset, burst + 5 * MS) if onset < burst else onset
        table[round(stop.start / MS) : round(burst / MS), detector.CLOSURE] = 1
        table[round(burst / MS) : round(end / MS), detector.RELEASE] = 1
        events += [(detector.VOICED if stop.voiced else detector.VOICELESS, burst), (detector.RELEASE_END, end)]
        events += [(detector.CLOSURE_START, stop.start)] * (stop.start < burst)
    for channel, time in set(events):
        near = torch.arange(time // MS - 12, time // MS + 14).clamp(0, milliseconds - 1)
        table[near, channel] = torch.exp(-0.5 * ((near - time / MS) / SPREAD).square())
    return table.half()


def _loss(logits: Tensor, wanted: Tensor) -> Tensor:
    """Events are rare, so their channels weigh more than the states'."""
    losses = nn.functional.binary_cross_entropy_with_logits(logits, wanted.float(), reduction="none").mean(0)
    return 10 * losses[: detector.RELEASE].sum() + losses[detector.RELEASE :].sum()


def _model_labelled(model: Model, corpus: Corpus) -> list[Stop]:
    """The stops of an aligned corpus in which `model` hears a burst, with its landmarks."""
    stops, marked = corpus.stops, []
    for audio, run in by_recording([stop.utterance for stop in stops], "Marking stops"):
        found = DetectorOutput.scan(model, audio).inside(edges(stops[run]))
        released = found.has_burst(torch.tensor([burst_threshold(stop, corpus.phones) for stop in stops[run]]))
        for stop, landmarks, has_burst in zip(stops[run], found.landmarks.rows(), released, strict=True):
            if has_burst:
                marked.append(replace(stop, start=landmarks.voicing_offset or 0, landmarks=landmarks))
    return marked


@dataclass(frozen=True)
class DetectorRecipe:
    """An epoch is a second-long crop for each second of audio. Large corpora are thinned to 1,200 utterances.

    The network's context stream starts from a `pretrained` frame network: `bundled`, which heard LibriSpeech alone, or
    a file. With None it starts at random, and needs about twice the epochs.
    """

    pretrained: str | None = "bundled"
    schedule: Schedule = field(default_factory=lambda: Schedule(30, 8, 0.004, 0.1, None))
    augmentation: Augmentation = field(default_factory=lambda: Augmentation(share=0.5, snr=15.0))

    def _start(self) -> Model:
        front_end = build({"type": "landmark_network"})
        head = MLP(front_end.sets["network"], 0, len(CHANNELS))
        head.state_dict()["layers.0.bias"][:] = torch.tensor([-5.0] * detector.RELEASE + [-2.0] * 6)
        speakers = []
        if self.pretrained:
            source = load_bundled("pretrained") if self.pretrained == "bundled" else load_model(self.pretrained)
            require(isinstance(source.front_end, FrameNetwork), f"{self.pretrained}: not a frame network.")
            front_end.coarse.load_state_dict(source.front_end.state_dict())
            speakers = source.speakers
        return Model("landmarks", front_end, {"learned": head}, "learned", {"landmarks": list(CHANNELS)}, speakers)

    def _train(
        self,
        model: Model,
        lessons: list[tuple[Corpus, list[Stop]]],
        schedule: Schedule,
        runtime: Runtime,
        isolated: bool = False,
    ) -> Model:
        def tape(corpus: Corpus, stops: list[Stop]) -> tuple[Tensor, Tensor]:
            own = defaultdict(list)
            for stop in stops:
                own[id(stop.utterance)].append(stop)
            utterances = corpus.utterances[:: len(corpus.utterances) // MOST_UTTERANCES + 1]
            return record(utterances, lambda each, length: targets(each, own[id(each)], corpus.phones, length))

        def compute() -> dict[str, Tensor]:
            audio, wanted = map(torch.cat, zip(*itertools.starmap(tape, lessons), strict=True))
            if isolated:
                audio, wanted = map(torch.cat, zip((audio, wanted), excerpts(audio, wanted, runtime.seed), strict=True))
            silence = nn.functional.one_hot(torch.tensor(detector.SILENCE), len(CHANNELS)).half()
            lesson = CropLesson(
                model.front_end, model.heads["learned"], audio, wanted, silence, _loss, self.augmentation
            )
            lesson.learn(schedule, runtime, "Training the landmark detector")
            return model.state_dict()

        data = [
            (corpus.identity, LandmarkTable.from_rows(stop.landmarks for stop in stops).matrix)
            for corpus, stops in lessons
        ]
        key = data, model.state_dict(), schedule, self.augmentation, runtime.seed, runtime.device
        model.load_state_dict(cached(("broadened" if isolated else "detector", key), compute))
        model.speakers = sorted({*model.speakers, *(name for corpus, _ in lessons for name in corpus.speakers)})
        return model.to(runtime.device).eval()

    def fit(self, corpus: Corpus, runtime: Runtime, stops: list[Stop] | None = None) -> Model:
        """Train on the landmarks that the labels give, or on those that `stops` carry. The result is cached."""
        torch.manual_seed(runtime.seed)
        return self._train(self._start(), [(corpus, stops or corpus.stops)], self.schedule, runtime)

    def broaden(
        self, model: Model, corpus: Corpus, stops: list[Stop], aligned: Corpus | None, runtime: Runtime
    ) -> Model:
        """Train on briefly, adding isolated syllables, and the model's own marks in an `aligned` corpus."""
        lessons = [(corpus, stops), *([(corpus, stops), (aligned, _model_labelled(model, aligned))] if aligned else [])]
        briefly = replace(self.schedule, epochs=max(self.schedule.epochs // 10, 1), rate=self.schedule.rate / 2)
        return self._train(model, lessons, briefly, runtime, isolated=True)
