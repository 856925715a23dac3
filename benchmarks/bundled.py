"""Score the bundled models on the corpora in `$STOPNET_DATA` that they never train on.

The sample is timed by the fold detectors, each on the speakers whom it never heard.
Every figure is a percentage with its count, and a stop without an answer is an error.
"""

import argparse
import os
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from degradations import DEGRADATIONS

import stopnet
from stopnet.audio.audio import Audio
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.corpus.reading import keeping_decoded
from stopnet.corpus.source import Corpus, Source
from stopnet.evaluation.metrics import accuracy
from stopnet.experiments.bundle.scoring import StopScores, annotate_corpus, is_token
from stopnet.labels.textgrid import read_textgrid
from stopnet.landmarks.table import like_an_aligner
from stopnet.marks.pairs import measure_marked
from stopnet.marks.reading import read_marked
from stopnet.measuring.models import Models, load_models
from stopnet.measuring.options import Options
from stopnet.measuring.timing import time_stops
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.model.storage import load_fold_detectors
from stopnet.phonetics.stops import assign_marks, find_stops
from stopnet.report.page import print_table
from stopnet.report.scores import Scores, accuracy_table

PARTS = ("czech", "malayalam", "indic-scored", "flips", "autovot", "sample", "aberystwyth", "deepvot")
TUNING_SPEAKERS = ("s11", "s12", "s18", "s29", "s31", "s41")  # the half of Aberystwyth on which settings are chosen
PADDED_LENGTH = 24000  # samples
SAME_BURST = 0.05  # seconds


def as_scores(hits: dict[str, list[bool]]) -> Scores:
    return {task: {"bundled": accuracy(torch.tensor(values, dtype=torch.bool))} for task, values in hits.items()}


def places(corpus: Corpus, systems: dict[str, Models]) -> Scores:
    gathered = StopScores()
    gathered.add(corpus, systems)
    scores = gathered.scores({})
    for task, systems in scores.items():
        for system, score in systems.items():
            if "confidence" in score:
                right = score["accuracy_of_answers"]
                print(f"{task}, {system}: confidence {score['confidence']:.1f}, with {right:.1f} of answers right")
    return scores


def flips(corpus: Corpus, models: Models) -> Scores:
    """Among tokens that are `ok` both clean and degraded, those whose VOT changes its sign."""

    def signs(name: str) -> list[bool | None]:
        return [
            row["vot_ms"] < 0 if row["status"] == "ok" else None
            for stops, rows, _ in annotate_corpus(corpus, {"bundled": models}, DEGRADATIONS.get(name))
            for stop, row in zip(stops, rows["bundled"], strict=True)
            if is_token(stop, corpus)
        ]

    clean = signs("clean")
    hits = {}
    for name in DEGRADATIONS:
        degraded = signs(name)
        hits[f"ok_in_{name}"] = [sign is not None for sign in degraded]
        if pairs := [pair for pair in zip(clean, degraded, strict=True) if None not in pair]:
            hits[f"flips_in_{name}"] = [before != after for before, after in pairs]
    return as_scores(hits)


def releases(corpus: Corpus, models: Models) -> Scores:
    """`release_ms` in the aligner's intervals, against the length of each mark."""
    hits = defaultdict(list)
    for utterance, (stops, rows, _) in zip(corpus.utterances, annotate_corpus(corpus, {"": models}), strict=True):
        assigned, left_over = assign_marks(stops, utterance.marks or ())
        pairs = [(mark, row["release_ms"]) for mark, row in zip(assigned, rows[""], strict=True) if mark]
        for mark, release in [*pairs, *((mark, None) for mark in left_over)]:
            start, end = mark.span
            error = np.inf if release is None else abs(release - (end - start) / MS)
            hits["release_5ms"].append(error <= 5)
            hits["release_10ms"].append(error <= 10)
    return as_scores(hits)


def releases_in_folds(corpus: Corpus, models: Models) -> Scores:
    """`release_ms` of /p t k/ before vowels against their labelled releases, in intervals like an aligner's."""
    folds = [replace(models, landmarks=detector) for detector in load_fold_detectors()]
    hits = defaultdict(list)
    for seed, utterance in enumerate(corpus.utterances):
        speaker = corpus.identities[utterance.speaker]
        unheard = next(fold for fold in folds if not fold.landmarks.was_trained_on(speaker))
        stops = find_stops(utterance, corpus.phones)
        source = UtteranceAudio(
            utterance, corpus.phones, Audio.open(utterance.path), stops=like_an_aligner(stops, seed)
        )
        table = time_stops([source], unheard).table
        for stop, release in zip(stops, (table.voicing_after - table.burst).tolist(), strict=True):
            burst, onset = stop.landmarks[:2]
            if is_token(stop, corpus) and not stop.voiced and burst is not None and onset is not None:
                error = abs(release - (onset - burst)) / MS
                hits["release_5ms"].append(error <= 5)
                hits["release_10ms"].append(error <= 10)
    return as_scores(hits)


def releases_from_audio(folder: Path, models: Models) -> Scores:
    """As `stopnet compare` measures a corpus that has marks and no phones."""
    marked = read_marked([folder], Options(marks=["vot"]), models, with_accepted=False)
    pairs = measure_marked(marked.sources, models)
    errors = np.abs(np.array([pair.automatic_ms(True) for pair in pairs], float) - [pair.marked_ms for pair in pairs])
    is_ok = np.array([pair.status == "ok" for pair in pairs])
    beliefs = np.array([pair.row and pair.row["vot_probability"] for pair in pairs], float)
    is_positive = np.array([(pair.automatic_ms(False) or 0) > 0 for pair in pairs])
    right = ((errors <= 10) & is_positive)[~np.isnan(beliefs)]
    print(f"vot_probability {100 * np.nanmean(beliefs):.1f}, with {100 * right.mean():.1f} of those VOTs right")
    hits = {"release_5ms": errors <= 5, "release_10ms": errors <= 10, "ok": is_ok, "ok_10ms": errors[is_ok] <= 10}
    is_tuned_on = np.array([pair.source.utterance.speaker in TUNING_SPEAKERS for pair in pairs])
    for name, half in {"tuning": errors[is_tuned_on], "held_out": errors[~is_tuned_on]}.items():
        hits |= {f"{name}_5ms": half <= 5, f"{name}_10ms": half <= 10}
    return as_scores({task: values.tolist() for task, values in hits.items()})


def signs_from_audio(folder: Path, annotator: stopnet.Annotator) -> Scores:
    """A DeepVOT clip's length gives its VOT away, so each is placed at random in 1.5 s of quiet noise."""
    random = np.random.default_rng(0)
    arrays = []
    truths = []
    for path in sorted(folder.glob("*.flac")):
        audio = Audio.open(path)
        clip = audio.centred(0, audio.length).numpy()
        padded = 1e-3 * np.abs(clip).max() * random.normal(size=PADDED_LENGTH)
        offset = random.integers(4000, 12000)
        padded[offset : offset + len(clip)] += clip
        marks = read_textgrid(path.with_suffix(".TextGrid")).tiers[0].entries
        start, end, label = next(mark for mark in marks if mark[2])
        negative = label == "neg"
        arrays.append(padded)
        vot = 1000 * (start - end if negative else end - start)
        truths.append((vot, offset / SAMPLE_RATE + (end if negative else start)))
    all_rows = annotator.annotate(*arrays, sample_rate=SAMPLE_RATE)
    hits = defaultdict(list)
    for number, (vot, burst) in enumerate(truths, 1):
        negative = vot < 0
        rows = [row for row in all_rows if row["file"] == f"array {number}"]
        near = [row for row in rows if row["vot_ms"] is not None and abs(row["burst"] - burst) < SAME_BURST]
        trusted = [row for row in near if row["status"] == "ok"]
        sign = "negative" if negative else "positive"
        for task, answers in ((sign, near), (f"{sign}_and_ok", trusted)):
            hits[task].append(len(answers) == 1 and (answers[0]["vot_ms"] < 0) == negative)
        for tolerance in (5, 10):
            is_right = len(near) == 1 and abs(near[0]["vot_ms"] - vot) <= tolerance
            hits[f"vot_{tolerance}ms"].append(is_right)
            hits[f"{sign}_vot_{tolerance}ms"].append(is_right)
    return as_scores(hits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, nargs="+", default=PARTS)
    parser.add_argument("--model", action="append", default=[], help="in place of the bundled one of its kind")
    parser.add_argument("--rivals", nargs="*", default=["stops-whisper", "stops-bert"], help="more place models")
    arguments = parser.parse_args()
    data = Path(os.environ["STOPNET_DATA"])
    annotator = stopnet.Annotator(arguments.model, device="cpu")
    models = annotator.models

    def read(name: str, marks: str | None = None) -> Corpus:
        return Source("textgrid", str(data / name), marks=marks).read()

    def systems() -> dict[str, Models]:
        rivals = {name: load_models([name], models.device).stops for name in arguments.rivals}
        return {"bundled": models} | {name: replace(models, stops=rival) for name, rival in rivals.items()}

    work = {
        "czech": lambda: places(read("czech"), systems()),
        "malayalam": lambda: places(read("malayalam"), systems()),
        "indic-scored": lambda: places(read("indic-scored"), systems()),
        "aberystwyth": lambda: releases_from_audio(data / "aberystwyth", models),
        "flips": lambda: flips(read("czech"), models),
        "autovot": lambda: releases(read("autovot", marks="vot"), models),
        "sample": lambda: releases_in_folds(Source("sample").read(), models),
        "deepvot": lambda: signs_from_audio(data / "deepvot", annotator),
    }
    with keeping_decoded():
        for part in arguments.only:
            print_table(accuracy_table(part, work[part](), "count"))


if __name__ == "__main__":
    main()
