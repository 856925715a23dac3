"""Where an experiment's landmarks come from."""

import itertools
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus
from stopnet.evaluation.splits import Fold, SplitPolicy
from stopnet.experiments.landmarks.batched import apply_rule, on_timelines
from stopnet.experiments.landmarks.paper import paper_landmarks
from stopnet.landmarks import detector as network
from stopnet.landmarks.constraints import Constraints
from stopnet.landmarks.decoder import decode
from stopnet.landmarks.rules import Rules, with_steady_states
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable, edges, like_an_aligner
from stopnet.landmarks.timeline import Timeline
from stopnet.model.model import Model
from stopnet.model.storage import load_bundled, load_fold_detectors, load_model
from stopnet.phonetics.stops import Landmarks, Stop, assign_marks
from stopnet.runtime.cache import cached
from stopnet.runtime.errors import require
from stopnet.runtime.progress import track
from stopnet.training.recipes.detector import DetectorRecipe
from stopnet.training.runtime import Runtime

METHODS = ("auto", "labels", "marks", "paper", "learned")


class Located(NamedTuple):
    """Landmarks to train on and to test on. `automatic` lacks those for which the `paper` method needed the labels."""

    train: LandmarkTable
    test: LandmarkTable
    source: str
    automatic: LandmarkTable | None = None


def add_steady_states(stops: list[Stop], table: LandmarkTable, device: torch.device) -> LandmarkTable:
    def rule(timeline: Timeline, matrix: Tensor) -> LandmarkTable:
        return with_steady_states(timeline, LandmarkTable.from_matrix(matrix))

    return apply_rule([stop.utterance for stop in stops], table.matrix, rule, device)


def marked_landmarks(stops: list[Stop]) -> LandmarkTable:
    """The user's marks, with each label's start as its voicing offset."""
    landmarks = []
    for _, group in itertools.groupby(stops, key=lambda stop: id(stop.utterance)):
        in_utterance = list(group)
        marks, _ = assign_marks(in_utterance, in_utterance[0].utterance.marks or ())
        landmarks += [Landmarks(mark.burst, mark.voicing_onset) if mark else Landmarks() for mark in marks]
    return replace(LandmarkTable.from_rows(landmarks), voicing_offset=edges(stops)[:, 0])


def unbiased_detectors(corpus: Corpus, detectors: list[Model]) -> dict[str, Model | None]:
    """For each speaker, the first of `detectors` that was not trained on them, if there is one."""
    return {
        name: next((model for model in detectors if not model.was_trained_on(speaker)), None)
        for name, speaker in corpus.identities.items()
    }


def _detect_with(detector: Model, stops: list[Stop]) -> LandmarkTable:
    def work(timeline: Timeline, intervals: Tensor) -> LandmarkTable:
        output = network.detect(detector, timeline)
        return decode(output, Constraints.in_labels(intervals), DecoderSettings.of(detector)).landmarks

    return on_timelines([stop.utterance for stop in stops], edges(stops), work, detector.device)


def detect(corpus: Corpus, stops: list[Stop], detectors: list[Model]) -> LandmarkTable:
    """The landmarks of some of the corpus's `stops`, each by a detector that never heard its speaker, or else NaN."""
    chosen = unbiased_detectors(corpus, detectors)

    def compute() -> dict[str, Tensor]:
        table = LandmarkTable.unknown(len(stops))
        for model in detectors:
            if rows := [row for row, stop in enumerate(stops) if chosen[stop.utterance.speaker] is model]:
                table = table.with_rows(torch.tensor(rows), _detect_with(model, [stops[row] for row in rows]))
        return {"matrix": table.matrix}

    recordings = list(dict.fromkeys((stop.utterance.path, stop.utterance.channel) for stop in stops))
    numbers = {name: detectors.index(model) for name, model in chosen.items() if model}
    assignment = [(stop.utterance.path.name, numbers.get(stop.utterance.speaker)) for stop in stops]
    weights = [(model.state_dict(), model.settings, model.device) for model in detectors]
    key = ("detect", recordings, edges(stops), assignment, weights)
    return LandmarkTable.from_matrix(cached(key, compute)["matrix"])


@dataclass(frozen=True)
class Locator:
    """The `landmarks` group of the configuration.

    Args:
        method: `auto` takes the user's marks if there are any, else the labels if they mark closures, else `automatic`.
        automatic: `learned` or `paper`.
        detector: The run of a detector to use. Otherwise a corpus with labelled landmarks trains its own, and any other
            uses the bundled one.
        folds: The groups of speakers in which a corpus's own HMMs or detectors are cross-validated.
        training: How those detectors are trained.

    Example:
        >>> located = Locator("paper").locate(corpus, stops, torch.arange(len(stops)), SplitPolicy(), Runtime())
    """

    method: str = "auto"
    automatic: str = "learned"
    detector: str | None = None
    folds: int = 4
    rules: Rules = field(default_factory=Rules)
    training: DetectorRecipe = field(default_factory=DetectorRecipe)

    def __post_init__(self) -> None:
        require(self.method in METHODS, f"landmarks.method must be one of {', '.join(METHODS)}.")
        require(self.automatic in ("learned", "paper"), "landmarks.automatic must be learned or paper.")

    def split(self, corpus: Corpus, policy: SplitPolicy, seed: int) -> list[Fold]:
        """Folds over utterances."""
        problem = "With protocol=words, no detector or HMM can be trained without the speakers that it is used on"
        require(not policy.is_within_speakers, f"{problem}. Use landmarks=labels, or give landmarks.detector.")
        policy = policy if policy.name == "standard" else SplitPolicy("speakers", self.folds)
        return policy.split_utterances(corpus.utterances, seed)

    def cross_fit(self, corpus: Corpus, folds: list[Fold], runtime: Runtime) -> list[Model]:
        return [
            self.training.fit(corpus.only(fold.train.tolist()), runtime.within(f"fold {fold.name}"))
            for fold in track(folds, "Detectors")
        ]

    def detectors(self, corpus: Corpus, policy: SplitPolicy, runtime: Runtime) -> list[Model]:
        if self.detector:
            return [load_model(self.detector).to(runtime.device)]
        if corpus.phones.has_closures:
            return self.cross_fit(corpus, self.split(corpus, policy, runtime.seed), runtime)
        models = [load_bundled("landmarks")]
        if any(map(models[0].was_trained_on, corpus.identities.values())):
            models += load_fold_detectors()
        return [model.to(runtime.device) for model in models]

    def by_rules(self, stops: list[Stop], device: torch.device) -> LandmarkTable:
        return apply_rule([stop.utterance for stop in stops], edges(stops), self.rules.inside, device)

    def _resolved_method(self, corpus: Corpus) -> str:
        if self.method != "auto":
            return self.method
        if corpus.has_marks:
            return "marks"
        if self.detector:
            return "learned"
        return "labels" if corpus.phones.has_closures else self.automatic

    def _learned(
        self, corpus: Corpus, intervals: list[Stop], policy: SplitPolicy, runtime: Runtime
    ) -> tuple[LandmarkTable, str]:
        table = detect(corpus, intervals, self.detectors(corpus, policy, runtime))
        source = "a learned detector that never heard the speaker"
        heard = table.burst.isnan().nonzero()[:, 0]
        if len(heard):
            table = table.with_rows(heard, self.by_rules([intervals[index] for index in heard], runtime.device))
            source += f", or from the paper's rules for {len(heard):,} stops whose speaker it did hear"
        return table, source

    def locate(
        self, corpus: Corpus, stops: list[Stop], wanted: Tensor, policy: SplitPolicy, runtime: Runtime
    ) -> Located:
        """Landmarks of the `wanted` rows of `stops`, which are all the corpus's stops in order."""
        method = self._resolved_method(corpus)
        labelled = corpus.phones.has_closures
        truth = LandmarkTable.from_rows(stop.landmarks for stop in stops)[wanted]
        if method == "labels":
            require(labelled, "These labels do not mark closures, so they give no landmarks. Use landmarks=learned.")
            return Located(truth, truth, "the labels")
        if method == "marks":
            require(corpus.has_marks, "landmarks=marks needs corpus.marks=TIER, and marks in that tier.")
            table = marked_landmarks(stops)[wanted]
            return Located(table, table, "the corpus's own marks")
        if method == "paper" and labelled:
            found = paper_landmarks(corpus, self.split(corpus, policy, runtime.seed), self.rules, runtime.device)
            recognised = found.recognised["rules"][wanted]
            source = "the paper's HMMs and rules (the stops that they miss are force-aligned, or errors in *_automatic)"
            return Located(truth, recognised.filled_from(found.aligned["rules"][wanted]), source, recognised)
        intervals = like_an_aligner(stops, runtime.seed) if labelled else stops
        intervals = [intervals[index] for index in wanted.tolist()]
        if method == "paper":
            table = self.by_rules(intervals, runtime.device)
            source = "the paper's rules inside the aligner's intervals"
            if corpus.has_marks:
                return Located(marked_landmarks(stops)[wanted], table, f"{source}, and for training the corpus's marks")
            return Located(table, table, source)
        table, source = self._learned(corpus, intervals, policy, runtime)
        return Located(truth if labelled else table, table, source)
