"""Building the bundled models, and scoring the whole recipe when it is rerun without each fold's speakers."""

import math
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from stopnet.annotation.infer import Timeline, detect
from stopnet.annotation.measure import measure_stops
from stopnet.annotation.models import Models
from stopnet.annotation.study.records import Row
from stopnet.annotation.timing import Speech, time_stops
from stopnet.corpus.audio import by_recording
from stopnet.corpus.source import Corpus, Source
from stopnet.corpus.stops import Stop, find_stops
from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.errors import require
from stopnet.evaluation.metrics import accuracy, calibration_error, fit_temperature, predict
from stopnet.experiments.bundle.recipe import PLACES, TABLE
from stopnet.experiments.frames.labelled import label_frames
from stopnet.experiments.landmarks.reference import SAME
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.landmarks.table import like_an_aligner
from stopnet.model.storage import save_model
from stopnet.progress import track
from stopnet.report.scores import Scores, accuracy_table
from stopnet.tokens.frames import frame_features
from stopnet.tokens.selection import Selection

RESERVED = 7  # one in so many speakers of the extra corpus is only ever scored


def _nearest(rows: list[Row], stop: Stop) -> Row | None:
    """The detection of a labelled stop: within 20 ms of its burst, or else within its aligned interval."""
    burst = stop.landmarks.burst
    start, end = (stop.start, stop.end) if burst is None else (burst, burst)
    near = [row for row in rows if start - SAME <= row["burst"] * SAMPLE_RATE <= end + SAME]
    return near[-1] if near else None


class AnnotationScores:
    """What `annotate` says about held-out speakers, gathered over folds. A failed row is an error."""

    def __init__(self) -> None:
        self.hits: dict[tuple[str, str], list[bool]] = defaultdict(list)
        self.places: list[tuple[list[float], int]] = []
        self.frames: list[tuple[Tensor, Tensor, Tensor]] = []

    def _add_stop(self, system: str, stop: Stop, row: Row | None, prevocalic: bool) -> None:
        if prevocalic:
            place, vot = (row["place"], row["vot_ms"]) if row and row["status"] == "ok" else (None, math.nan)
            self.hits["voiced_place" if stop.voiced else "place", system].append(place == stop.place)
            burst, onset = stop.landmarks[:2]
            if burst is not None and onset is not None and not stop.voiced:
                for tolerance in (5, 10):
                    self.hits[f"vot_{tolerance}ms", system].append(abs(vot - (onset - burst) / MS) <= tolerance)
        if system == "from_intervals" and row and row["place"] and stop.place in PLACES:
            self.places.append(([row[f"p_{place}"] for place in PLACES], PLACES.index(stop.place)))

    @torch.no_grad()
    def add(self, corpus: Corpus, models: Models, seed: int) -> None:
        require(
            not any(
                model.was_trained_on(speaker)
                for model in models.by_kind.values()
                for speaker in corpus.identities.values()
            ),
            "The corpora share a speaker.",
        )
        for audio, run in by_recording(corpus.utterances, "Scoring"):
            timeline = Timeline([audio])
            detected = detect(models.landmarks, timeline)
            for at, utterance in enumerate(corpus.utterances[run], run.start):
                stops = find_stops(utterance, corpus.phones)
                intervals = like_an_aligner(stops, seed + at) if corpus.phones.has_closures else stops
                labelled = Speech(replace(utterance, marks=None), corpus.phones, 0, audio.length, intervals)
                unlabelled = Speech(replace(utterance, phones=(), marks=None), corpus.phones, 0, audio.length)
                speeches = [labelled, unlabelled]
                timed = time_stops(timeline, detected, speeches)
                rows, alone = measure_stops(timeline, speeches, timed, models, features=False)
                found = [_nearest(alone, stop) for stop in stops]
                self.hits["precision", "from_audio"] += [any(row is own for own in found) for row in alone]
                for stop, row, own in zip(stops, rows, found, strict=True):
                    prevocalic = not Selection(voiced=True).objection(stop, corpus.phones)
                    self._add_stop("from_intervals", stop, row, prevocalic)
                    self._add_stop("from_audio", stop, own, prevocalic)
        model = models.frames
        examples = label_frames(corpus, TABLE, model, frame_features(corpus.utterances, model, model.device)).examples
        self.frames.append(
            (examples.inputs(), examples.truth, examples.utterances[examples.rows] + (len(self.frames) << 24))
        )

    def place_logits(self) -> tuple[Tensor, Tensor]:
        probabilities, truth = zip(*self.places, strict=True)
        return torch.tensor(probabilities).clamp(min=1e-4).log(), torch.tensor(truth)

    def frame_logits(self) -> tuple[Tensor, ...]:
        return tuple(map(torch.cat, zip(*self.frames, strict=True)))

    def scores(self, classes: list[int]) -> Scores:
        scores: Scores = {}
        for (task, system), hits in sorted(self.hits.items()):
            scores.setdefault(task, {})[system] = accuracy(torch.tensor(hits))
        logits, truth, utterances = self.frame_logits()
        right = predict(logits, classes) == truth
        frames = {
            task: accuracy(right[:, at], utterances)
            for at, task in enumerate(TABLE.labels)
            if not TABLE.is_continuum(task)
        }
        mean = accuracy(right[:, : len(frames)].flatten(), utterances.repeat_interleave(len(frames)))
        mean["count"] = len(right)
        return scores | {f"frames_{task}": {"from_audio": own} for task, own in (frames | {"mean": mean}).items()}


def run(settings: Settings, corpus: Corpus) -> Outcome:
    options, runtime = settings.bundle, settings.runtime
    require(options.output, "experiment=bundle needs bundle.output=DIR, the folder for its models.")
    output, extra, reserved = Path(options.output or ""), None, None
    if options.extra:
        whole = Source(name="textgrid", root=options.extra).read()
        held = [utterance.speaker in whole.speakers[RESERVED - 1 :: RESERVED] for utterance in whole.utterances]
        extra, reserved = whole.only(not own for own in held), whole.only(held)
    starts = options.pretrain(extra, runtime)
    held_out = AnnotationScores()
    pretrained = output / "pretrained.safetensors"
    detector = replace(settings.landmarks.training, pretrained=str(pretrained) if extra else None)
    if extra:
        save_model(starts["frames"], pretrained, half=True)

    def fit(part: Corpus, name: str) -> Models:
        within = runtime.within(name)
        tuned = {kind: options.fine_tune(start, part, extra, within) for kind, start in starts.items()}
        return Models(**tuned, landmarks=options.detector(detector, part, extra, within))

    files = {}
    for fold in track(settings.landmarks.split(corpus, settings.protocol, runtime.seed), "Folds"):
        models = fit(corpus.only(fold.train.tolist()), f"fold {fold.name}")
        held_out.add(corpus.only(fold.test.tolist()), models, runtime.seed)
        files[f"landmarks-{fold.name}"] = models.landmarks  # for experiments on speakers whom the main detector heard
    models = fit(corpus, "final")
    logits, truth, _ = held_out.frame_logits()
    models.stops.temperatures["learned"] = [fit_temperature(*held_out.place_logits())[0]]
    models.frames.temperatures["learned"] = [
        fit_temperature(*pair)[0] for pair in zip(logits.split(models.frames.classes, 1), truth.T, strict=True)
    ]
    for name, model in (files | models.by_kind).items():
        save_model(model, output / f"{name}.safetensors", half=True)

    scores = held_out.scores(models.frames.classes)
    sections = [accuracy_table(f"The recipe in {corpus.title}, speakers held out", scores, "tokens or frames")]
    details: dict[str, Any] = {}
    if reserved and reserved.utterances:
        other = AnnotationScores()
        other.add(reserved, models, runtime.seed)
        logits, truth = other.place_logits()
        details["extra"] = {"speakers": reserved.speakers, "scores": other.scores(models.frames.classes)}
        details["extra"] |= {
            "calibration_error": calibration_error(logits.softmax(1), truth),
            "calibration_count": len(truth),
        }
        title = f"The saved models on {len(reserved.speakers)} reserved speakers of {reserved.title}"
        sections.append(accuracy_table(title, details["extra"]["scores"], "tokens or frames"))
    lead = "Place and VOT are of prevocalic voiceless stops, as annotate measures them. A failed row is an error."
    return Outcome(corpus.title, lead, scores, sections, details)
