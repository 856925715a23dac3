"""How well each method finds the labelled landmarks: the paper's Table 3, and more."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.audio import by_recording
from stopnet.corpus.noise import Noise
from stopnet.corpus.source import Corpus
from stopnet.corpus.stops import Stop
from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.errors import require
from stopnet.evaluation.metrics import accuracy
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.landmarks.detector import DetectorOutput
from stopnet.landmarks.locate import add_steady_states
from stopnet.landmarks.paper import paper_landmarks
from stopnet.landmarks.table import LandmarkTable, edges, like_an_aligner
from stopnet.model.model import Model
from stopnet.report.page import Section
from stopnet.report.scores import Scores, accuracy_table
from stopnet.tokens.selection import Selection

TOLERANCES = (5, 10, 15, 20)  # ms
SAME = 20 * MS  # a detection this near a labelled burst has found it
CONDITIONS = {
    "": "From aligner-like intervals",
    "_audio": "From audio alone",
    "_paper": "The paper's condition: recognised, or else force-aligned with the true classes",
}


class Reference:
    """A corpus's labelled stops. Only those of the `tested` utterances count, and a miss is an error."""

    def __init__(self, corpus: Corpus, tested: Tensor, seed: int) -> None:
        require(corpus.phones.has_closures, "Scoring landmarks needs labels that mark closures, as TIMIT's do.")
        self.corpus, self.tested, self.stops = corpus, tested, Selection().candidates(corpus)
        rank = {id(utterance): at for at, utterance in enumerate(corpus.utterances)}
        self.owners = torch.tensor([rank[id(stop.utterance)] for stop in self.stops], dtype=torch.long)
        self.truth, self.intervals = (
            LandmarkTable.from_rows(stop.landmarks for stop in self.stops),
            like_an_aligner(self.stops, seed),
        )
        self.cv, self.vc, self.released = (
            torch.tensor([not Selection(context=context).objection(stop, corpus.phones) for stop in self.stops])
            & tested[self.owners]
            for context in ("cv", "vc", "any")
        )

    def errors(self, table: LandmarkTable) -> dict[str, Tensor]:
        """In ms."""
        error = table - self.truth
        return {
            "burst": error.burst[self.cv] / MS,
            "voicing_onset": error.voicing_onset[self.cv] / MS,
            "vot": (error.voicing_onset - error.burst)[self.cv] / MS,
            "voicing_offset": error.voicing_offset[self.vc] / MS,
        }

    def match(self, detected: Tensor) -> Tensor:
        """For each stop, the row of `detected` `(detections, 2)` (utterance, burst) that found it, or -1."""
        if not len(detected):
            return torch.full_like(self.owners, -1)
        keys, order = (detected[:, 0] * 2**32 + detected[:, 1]).sort()
        own = (self.owners * 2.0**32).double() + self.truth.burst.nan_to_num(-(2.0**31))
        near = (torch.searchsorted(keys, own)[:, None] + torch.tensor([-1, 0])).clamp(0, len(keys) - 1)
        distance, side = (keys[near] - own[:, None]).abs().min(1)
        return torch.where((distance <= SAME) & self.released, order[near.gather(1, side[:, None])[:, 0]], -1)

    def detect(self, detectors: list[Model], noise: Noise | None = None) -> tuple[LandmarkTable, LandmarkTable, Tensor]:
        """Tables from intervals and from audio alone, and all voiceless detections. No detector heard its speaker."""
        inside, found, tables = LandmarkTable.unknown(len(self.truth)), [], []
        indices, spans = self.tested.nonzero()[:, 0].tolist(), edges(self.intervals)
        for audio, run in by_recording([self.corpus.utterances[at] for at in indices], "Detecting"):
            for at in indices[run]:
                detector = next(model for model in detectors if not model.heard(self.corpus.utterances[at].speaker))
                track = DetectorOutput.scan(detector, audio, noise.over(audio) if noise else None)
                rows = (self.owners == at).nonzero()[:, 0]
                inside = inside.with_rows(rows, track.inside(spans[rows]).landmarks)
                alone = track.at(track.find_bursts())
                tables.append(alone.landmarks[alone.voiced_probability < 0.5])
                found.append(torch.stack([torch.full_like(tables[-1].burst, at), tables[-1].burst], dim=1))
        detected, table = torch.cat(found), LandmarkTable.concatenate([*tables, LandmarkTable.unknown(1)])
        return inside, table[self.match(detected)], detected

    def score(self, tables: dict[str, dict[str, LandmarkTable]], detections: dict[str, Tensor]) -> Scores:
        """`tables` are by condition and system."""
        scores: Scores = {}
        for condition, systems in tables.items():
            for system, table in systems.items():
                for name, error in self.errors(table).items():
                    if name == "voicing_offset" and condition == "_audio":
                        continue  # a closure with no release is not sought in audio alone
                    mean = float(error.abs().nanmean())
                    for tolerance in TOLERANCES:
                        score = accuracy(error.abs() <= tolerance) | {
                            "mean_error_ms": None if math.isnan(mean) else mean
                        }
                        scores.setdefault(f"{name}_{tolerance}ms{condition}", {})[system] = score
        for system, detected in detections.items():
            rows = self.match(detected)
            right = torch.isin(torch.arange(len(detected)), rows)
            for name, hits in (
                ("recall", rows[self.cv] >= 0),
                ("recall_any_context", rows[self.released] >= 0),
                ("precision", right),
            ):
                scores.setdefault(name, {})[system] = accuracy(hits)
        return scores


def _sections(scores: Scores, corpus: str) -> list[Section]:
    sections = []
    for condition, title in CONDITIONS.items():
        own = {task: systems for task, systems in scores.items() if task.endswith(f"ms{condition}")}
        sections.append(accuracy_table(f"{title}, in {corpus}", own, "tokens"))
    finding = {task: scores[task] for task in ("recall", "recall_any_context", "precision")}
    rows = [
        [
            system,
            *(scores.get(f"{name}_5ms", {})[system]["mean_error_ms"] for name in ("burst", "voicing_onset", "vot")),
        ]
        for system in scores["vot_5ms"]
    ]
    return [
        *sections,
        accuracy_table("Voiceless stops found in audio alone, within 20 ms", finding, "most tokens or detections"),
        Section("Mean absolute error from intervals, in ms", "", ["system", "burst", "voicing onset", "VOT"], rows),
    ]


def _predictions(
    stops: list[Stop], rows: Tensor, tables: dict[str, LandmarkTable]
) -> tuple[list[str], Iterator[list[Any]]]:
    names = stops[0].landmarks._fields
    header = ["file", "speaker", "start", "end", "label", *(f"{system}_{name}" for system in tables for name in names)]
    times = (
        (torch.cat([edges(stops), *(table.matrix for table in tables.values())], dim=1) / SAMPLE_RATE)
        .round(decimals=6)
        .tolist()
    )
    return header, (
        [
            str(stops[at].utterance.path),
            stops[at].utterance.speaker,
            *times[at][:2],
            stops[at].phone,
            *(None if math.isnan(t) else t for t in times[at][2:]),
        ]
        for at in rows.nonzero()[:, 0].tolist()
    )


def run(settings: Settings, corpus: Corpus) -> Outcome:
    locator, runtime = settings.landmarks, settings.runtime
    folds = locator.split(corpus, settings.protocol, runtime.seed)
    reference = Reference(corpus, torch.stack([fold.test for fold in folds]).any(0), runtime.seed)
    paper, intervals = paper_landmarks(corpus, folds, locator.rules, runtime.device), reference.intervals
    aligned, recognised = paper.aligned, paper.recognised
    tables = {"": aligned, "_audio": recognised}
    tables["_paper"] = {stage: own.filled_from(aligned[stage]) for stage, own in recognised.items()}
    tables[""]["rules_alone"] = locator.by_rules(intervals, runtime.device)
    detections, model = paper.detected, None
    if locator.method != "paper":
        detectors = locator.cross_fit(corpus, folds, runtime)
        tables[""]["learned"], tables["_audio"]["learned"], detections["learned"] = reference.detect(detectors)
        if settings.save_model:
            model = detectors[0] if settings.protocol.name == "standard" else locator.training.fit(corpus, runtime)
    scores, stops = reference.score(tables, detections), reference.stops
    shown = {"labelled": reference.truth, **tables[""]}
    steady = {name: add_steady_states(stops, table, runtime.device) for name, table in shown.items()}
    lead = (
        f"In {corpus.title}, speakers held out. Bursts and voicing onsets are of the CV tokens, and offsets of the "
        "VC tokens. A miss is an error. An aligner-like interval merges closure and release, and moves each edge by up "
        "to 20 ms; rules_alone and learned see only that. Instead, hmm is force-aligned to the true broad classes, "
        "and rules refines the result."
    )
    table = _predictions(stops, reference.cv | reference.vc, steady)
    return Outcome(
        corpus.title, lead, scores, _sections(scores, corpus.title), {"default": list(tables[""])[-1]}, *table, model
    )
