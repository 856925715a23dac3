"""How well each method finds the labelled landmarks: the paper's Table 3, and more."""

import math

import torch
from torch import Tensor

from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.source import Corpus
from stopnet.experiments.landmarks.locate import add_steady_states
from stopnet.experiments.landmarks.paper import paper_landmarks
from stopnet.experiments.landmarks.reference import Reference
from stopnet.experiments.outcome import Outcome, Table
from stopnet.experiments.settings import Settings
from stopnet.landmarks.table import LandmarkTable, edges
from stopnet.phonetics.stops import Landmarks, Stop
from stopnet.report.page import Section
from stopnet.report.scores import Scores, accuracy_table

CONDITIONS = {
    "": "From aligner-like intervals",
    "_audio": "From audio alone",
    "_paper": "The paper's condition: recognised, or else force-aligned with the true classes",
}
LEAD = (
    "Bursts and voicing onsets are of the CV tokens, and offsets of the VC tokens. A miss is an error. An aligner-like "
    "interval merges closure and release, and moves each edge by up to 20 ms; rules_alone and learned see only that. "
    "Instead, hmm is force-aligned to the true broad classes, and rules refines the result."
)


def _sections(scores: Scores, corpus: str) -> list[Section]:
    sections = []
    for condition, title in CONDITIONS.items():
        chosen = {task: systems for task, systems in scores.items() if task.endswith(f"ms{condition}")}
        sections.append(accuracy_table(f"{title}, in {corpus}", chosen, "tokens"))
    finding = {task: scores[task] for task in ("recall", "recall_any_context", "precision")}
    errors = [
        [system, *(scores[f"{name}_5ms"][system]["mean_error_ms"] for name in ("burst", "voicing_onset", "vot"))]
        for system in scores["vot_5ms"]
    ]
    return [
        *sections,
        accuracy_table("Voiceless stops found in audio alone, within 20 ms", finding, "most tokens or detections"),
        Section("Mean absolute error from intervals, in ms", "", ["system", "burst", "voicing onset", "VOT"], errors),
    ]


def _predictions(stops: list[Stop], tokens: Tensor, tables: dict[str, LandmarkTable]) -> Table:
    header = ["file", "speaker", "start", "end", "label"]
    header += [f"{system}_{name}" for system in tables for name in Landmarks._fields]
    samples = torch.cat([edges(stops), *(table.matrix for table in tables.values())], dim=1)
    rows = []
    for stop, is_token, seconds in zip(stops, tokens, (samples / SAMPLE_RATE).round(decimals=6).tolist(), strict=True):
        if is_token:
            start, end, *times = (None if math.isnan(time) else time for time in seconds)
            rows.append([str(stop.utterance.path), stop.utterance.speaker, start, end, stop.phone, *times])
    return Table(header, rows)


def run(settings: Settings, corpus: Corpus) -> Outcome:
    locator = settings.landmarks
    runtime = settings.runtime
    folds = locator.split(corpus, settings.protocol, runtime.seed)
    reference = Reference(corpus, torch.stack([fold.test for fold in folds]).any(0), runtime.seed)
    paper = paper_landmarks(corpus, folds, locator.rules, runtime.device)
    tables = {
        "": paper.aligned | {"rules_alone": locator.by_rules(reference.intervals, runtime.device)},
        "_audio": dict(paper.recognised),
        "_paper": {stage: table.filled_from(paper.aligned[stage]) for stage, table in paper.recognised.items()},
    }
    detections = dict(paper.detected)
    model = None
    if locator.method != "paper":
        detectors = locator.cross_fit(corpus, folds, runtime)
        found = reference.detect(detectors)
        tables[""]["learned"] = found.inside
        tables["_audio"]["learned"] = found.alone
        detections["learned"] = found.detections
        if settings.save_model and settings.protocol.name == "standard":
            model = detectors[0]
        elif settings.save_model:
            model = locator.training.fit(corpus, runtime.within("final"))
    scores = reference.score(tables, detections)
    shown = {"labelled": reference.truth, **tables[""]}
    shown = {name: add_steady_states(reference.stops, table, runtime.device) for name, table in shown.items()}
    return Outcome(
        corpus.title,
        f"In {corpus.title}, speakers held out. {LEAD}",
        scores,
        _sections(scores, corpus.title),
        details={"default": list(tables[""])[-1]},
        predictions=_predictions(reference.stops, reference.cv | reference.vc, shown),
        model=model,
    )
