"""Scoring landmarks against those of a closely labelled corpus."""

import math
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.noise import Noise
from stopnet.audio.units import MS
from stopnet.corpus.reading import by_recording
from stopnet.corpus.source import Corpus
from stopnet.evaluation.metrics import accuracy
from stopnet.experiments.landmarks.locate import unbiased_detectors
from stopnet.landmarks.constraints import Constraints
from stopnet.landmarks.decoder import decode
from stopnet.landmarks.detector import detect
from stopnet.landmarks.search import find_bursts
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable, edges, like_an_aligner
from stopnet.landmarks.timeline import Timeline
from stopnet.model.model import Model
from stopnet.report.scores import Scores
from stopnet.runtime.errors import require
from stopnet.tokens.selection import Selection

TOLERANCES = (5, 10, 15, 20)  # ms
LIKELY_BURST = 0.5  # the probability from which a burst counts as detected
SAME = 20 * MS  # a detection this near a labelled burst has found it
_UTTERANCE_APART = 2.0**32  # samples between utterances, where all are sorted on one axis


class Detected(NamedTuple):
    """A detector's landmarks for each labelled stop, `inside` its interval and from the audio `alone`.

    `detections` is `(detections, 2)`: the utterance and the burst of every voiceless stop that it found in audio alone.
    """

    inside: LandmarkTable
    alone: LandmarkTable
    detections: Tensor


class Reference:
    """A corpus's labelled stops. Only those of the `tested` utterances count, and a miss is an error."""

    def __init__(self, corpus: Corpus, tested: Tensor, seed: int) -> None:
        require(corpus.phones.has_closures, "Scoring landmarks needs labels that mark closures, as TIMIT's do.")
        self.corpus = corpus
        self.tested = tested
        self.stops = corpus.stops
        numbers = {id(utterance): number for number, utterance in enumerate(corpus.utterances)}
        self.utterances = torch.tensor([numbers[id(stop.utterance)] for stop in self.stops], dtype=torch.long)
        self.truth = LandmarkTable.from_rows(stop.landmarks for stop in self.stops)
        self.intervals = like_an_aligner(self.stops, seed)
        self.cv = self._tokens("cv")
        self.vc = self._tokens("vc")
        self.released = self._tokens("any")

    def _tokens(self, context: str) -> Tensor:
        selection = Selection(context=context)
        chosen = torch.tensor([not selection.objection(stop, self.corpus.phones) for stop in self.stops])
        return chosen & self.tested[self.utterances]

    def errors(self, table: LandmarkTable) -> dict[str, Tensor]:
        """In ms."""
        error = table - self.truth
        return {
            "burst": error.burst[self.cv] / MS,
            "voicing_onset": error.voicing_onset[self.cv] / MS,
            "vot": (error.voicing_onset - error.burst)[self.cv] / MS,
            "voicing_offset": error.voicing_offset[self.vc] / MS,
        }

    def match(self, detections: Tensor) -> Tensor:
        """For each stop, the row of `detections` `(detections, 2)` (utterance, burst) that found it, or -1."""
        if not len(detections):
            return torch.full_like(self.utterances, -1)
        found, order = (detections[:, 0] * _UTTERANCE_APART + detections[:, 1]).sort()
        labelled = self.utterances.double() * _UTTERANCE_APART + self.truth.burst.nan_to_num(-_UTTERANCE_APART / 2)
        after = torch.searchsorted(found, labelled)
        neighbours = torch.stack([after - 1, after], dim=1).clamp(0, len(found) - 1)
        distance, side = (found[neighbours] - labelled[:, None]).abs().min(1)
        nearest = order[neighbours.gather(1, side[:, None])[:, 0]]
        return torch.where((distance <= SAME) & self.released, nearest, -1)

    def detect(self, detectors: list[Model], noise: Noise | None = None) -> Detected:
        """Each utterance goes to a detector that never heard its speaker."""
        chosen = unbiased_detectors(self.corpus, detectors)
        intervals = edges(self.intervals)
        numbers = self.tested.nonzero()[:, 0].tolist()
        inside = LandmarkTable.unknown(len(self.stops))
        tables = []
        detections = []
        for audio, run in by_recording([self.corpus.utterances[number] for number in numbers], "Detecting"):
            for number in numbers[run]:
                speaker = self.corpus.utterances[number].speaker
                detector = chosen[speaker]
                require(detector, f"Every detector was trained on {speaker}, or on the same recordings.")
                assert detector is not None
                output = detect(detector, Timeline([noise.over(audio) if noise else audio]))
                settings = DecoderSettings.of(detector)
                rows = (self.utterances == number).nonzero()[:, 0]
                inside = inside.with_rows(
                    rows, decode(output, Constraints.in_labels(intervals[rows]), settings).landmarks
                )
                bursts = find_bursts(output, replace(settings, listed_burst=LIKELY_BURST))
                found = decode(output, Constraints.at_bursts(bursts), settings)
                voiceless = found.landmarks[found.voiced_probability < 0.5]
                tables.append(voiceless)
                detections.append(torch.stack([torch.full_like(voiceless.burst, number), voiceless.burst], dim=1))
        with_a_miss_last = LandmarkTable.concatenate([*tables, LandmarkTable.unknown(1)])
        return Detected(inside, with_a_miss_last[self.match(torch.cat(detections))], torch.cat(detections))

    def score(self, tables: dict[str, dict[str, LandmarkTable]], detections: dict[str, Tensor]) -> Scores:
        """`tables` are by condition and system, and `detections` by system."""
        scores: Scores = {}
        for condition, systems in tables.items():
            for system, table in systems.items():
                errors = self.errors(table)
                if condition == "_audio":  # a closure with no release is not sought in audio alone
                    del errors["voicing_offset"]
                for name, error in errors.items():
                    mean = float(error.abs().nanmean())
                    for tolerance in TOLERANCES:
                        score = accuracy(error.abs() <= tolerance)
                        score["mean_error_ms"] = None if math.isnan(mean) else mean
                        scores.setdefault(f"{name}_{tolerance}ms{condition}", {})[system] = score
        for system, found in detections.items():
            rows = self.match(found)
            hits = {
                "recall": rows[self.cv] >= 0,
                "recall_any_context": rows[self.released] >= 0,
                "precision": torch.isin(torch.arange(len(found)), rows),
            }
            for name, right in hits.items():
                scores.setdefault(name, {})[system] = accuracy(right)
        return scores
