"""Where an experiment's landmarks come from."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.cache import cached
from stopnet.corpus.audio import Audio, by_recording
from stopnet.corpus.source import Corpus
from stopnet.corpus.stops import Landmarks, Stop, assign_marks
from stopnet.errors import require
from stopnet.evaluation.splits import Fold, Protocol
from stopnet.landmarks.detector import DetectorOutput
from stopnet.landmarks.learned import DetectorRecipe
from stopnet.landmarks.paper import paper_landmarks
from stopnet.landmarks.rules import Rules, with_steady_states
from stopnet.landmarks.table import LandmarkTable, edges, like_an_aligner
from stopnet.model.model import Model
from stopnet.model.storage import BUNDLED, load_bundled, load_model
from stopnet.progress import track
from stopnet.training.recipe import Runtime

METHODS = ("auto", "labels", "marks", "paper", "learned")


class Located(NamedTuple):
    """Landmarks to train on and to test on. `automatic` lacks those for which the `paper` method needed the labels."""

    train: LandmarkTable
    test: LandmarkTable
    source: str
    automatic: LandmarkTable | None = None


def each_recording(stops: list[Stop], work: Callable[[Audio, slice], LandmarkTable]) -> LandmarkTable:
    runs = by_recording([stop.utterance for stop in stops], "Landmarks")
    return LandmarkTable.concatenate([work(audio, run) for audio, run in runs])


def add_steady_states(stops: list[Stop], table: LandmarkTable, device: torch.device) -> LandmarkTable:
    return each_recording(stops, lambda audio, run: with_steady_states(audio, table[run].to(device)))


def _marked_landmarks(stops: list[Stop]) -> list[Landmarks]:
    landmarks = []
    for _, group in itertools.groupby(stops, key=lambda stop: id(stop.utterance)):
        in_utterance = list(group)
        marks, _ = assign_marks(in_utterance, in_utterance[0].utterance.marks or ())
        landmarks += [Landmarks(mark.burst, mark.voicing_onset) if mark else Landmarks() for mark in marks]
    return landmarks


def detect(stops: list[Stop], detectors: list[Model]) -> LandmarkTable:
    """Each stop's landmarks by the first detector that never heard its speaker, or NaN if all did."""
    speakers = {stop.utterance.speaker for stop in stops}
    deaf = {name: next((model for model in detectors if not model.heard(name)), None) for name in speakers}

    def work(audio: Audio, run: slice) -> LandmarkTable:
        tables = []
        for name, group in itertools.groupby(stops[run], key=lambda stop: stop.utterance.speaker):
            spans, model = edges(group), deaf[name]
            tables.append(
                DetectorOutput.scan(model, audio).inside(spans).landmarks
                if model
                else LandmarkTable.unknown(len(spans))
            )
        return LandmarkTable.concatenate(tables)

    recordings = dict.fromkeys((stop.utterance.path, stop.utterance.channel) for stop in stops)
    key = (
        "detect",
        list(recordings),
        edges(stops),
        [(stop.utterance.speaker, stop.utterance.path.name) for stop in stops],
    )
    weights = [(model.state_dict(), model.speakers, model.device) for model in detectors]
    entry = cached((key, weights), lambda: {"landmarks": each_recording(stops, work).matrix})
    return LandmarkTable.from_matrix(entry["landmarks"])


@dataclass(frozen=True)
class Locator:
    """`auto` takes the user's marks if there are any, else the labels if they mark closures, else `learned`.

    `detector` is the run of a detector to use. Otherwise a corpus with labelled landmarks trains its own, in `folds`
    groups of speakers, and any other uses the bundled one.
    """

    method: str = "auto"
    detector: str | None = None
    folds: int = 4
    rules: Rules = field(default_factory=Rules)
    training: DetectorRecipe = field(default_factory=DetectorRecipe)

    def __post_init__(self) -> None:
        require(self.method in METHODS, f"landmarks.method must be one of {', '.join(METHODS)}.")

    def split(self, corpus: Corpus, protocol: Protocol, seed: int) -> list[Fold]:
        """Folds over utterances."""
        own = protocol if protocol.name == "standard" else Protocol("speakers", self.folds)
        return own.split([each.speaker for each in corpus.utterances], [each.split for each in corpus.utterances], seed)

    def cross_fit(self, corpus: Corpus, folds: list[Fold], runtime: Runtime) -> list[Model]:
        return [self.training.fit(corpus.only(fold.train.tolist()), runtime) for fold in track(folds, "Detectors")]

    def detectors(self, corpus: Corpus, protocol: Protocol, runtime: Runtime) -> list[Model]:
        if self.detector:
            return [load_model(self.detector).to(runtime.device)]
        if corpus.phones.has_closures:
            return self.cross_fit(corpus, self.split(corpus, protocol, runtime.seed), runtime)
        models = [load_bundled("landmarks")]
        if any(map(models[0].heard, corpus.speakers)):
            models += map(load_model, sorted(BUNDLED.glob("landmarks-*.safetensors")))
        return [model.to(runtime.device) for model in models]

    def by_rules(self, stops: list[Stop], device: torch.device) -> LandmarkTable:
        return each_recording(stops, lambda audio, run: self.rules.inside(audio, edges(stops[run]).to(device)))

    def locate(
        self, corpus: Corpus, stops: list[Stop], wanted: Tensor, protocol: Protocol, runtime: Runtime
    ) -> Located:
        """Landmarks of the `wanted` rows of `stops`, which are all the corpus's stops in order."""
        chosen, labelled = [stops[at] for at in wanted.tolist()], corpus.phones.has_closures
        method, has_marks = self.method, any(utterance.marks for utterance in corpus.utterances)
        if method == "auto":
            method = "marks" if has_marks else "labels" if labelled and not self.detector else "learned"
        truth = LandmarkTable.from_rows(stop.landmarks for stop in chosen)
        if method == "labels":
            require(labelled, "These labels do not mark closures, so they give no landmarks. Use landmarks=learned.")
            return Located(truth, truth, "the labels")
        if method == "marks":
            require(has_marks, "landmarks=marks needs corpus.marks=TIER, and marks in that tier.")
            table = LandmarkTable.from_rows(_marked_landmarks(stops))[wanted]
            table = replace(table, voicing_offset=edges(chosen)[:, 0])
            return Located(table, table, "the corpus's own marks")
        if method == "paper" and labelled:
            found = paper_landmarks(corpus, self.split(corpus, protocol, runtime.seed), self.rules, runtime.device)
            recognised, aligned = found.recognised["rules"][wanted], found.aligned["rules"][wanted]
            source = "the paper's HMMs and rules (the stops that they miss are force-aligned, or errors in *_automatic)"
            return Located(truth, recognised.filled_from(aligned), source, recognised)
        if method == "paper":
            table = self.by_rules(chosen, runtime.device)
            return Located(table, table, "the paper's rules inside the aligner's intervals")
        intervals = like_an_aligner(stops, runtime.seed) if labelled else stops
        table = detect([intervals[at] for at in wanted.tolist()], self.detectors(corpus, protocol, runtime))
        source, heard = "a learned detector that never heard the speaker", table.burst.isnan().nonzero()[:, 0]
        if len(heard):
            ruled = self.by_rules([intervals[at] for at in wanted[heard].tolist()], runtime.device)
            table = table.with_rows(heard, ruled)
            source += f", or from the paper's rules for {len(heard):,} stops whose speaker it did hear"
        return Located(truth if labelled else table, table, source)
