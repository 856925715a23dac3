"""Karjigi & Rao's token counts and voice onset times, which need no classifier."""

import math
import statistics
from collections import Counter, defaultdict

from stopnet.audio.units import MS
from stopnet.corpus.source import Corpus
from stopnet.experiments.landmarks.locate import marked_landmarks
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.landmarks.table import LandmarkTable
from stopnet.phonetics.stops import Stop
from stopnet.report.page import Section
from stopnet.runtime.errors import require
from stopnet.tokens.selection import Selection

COUNTED = {
    "cv": Selection(),
    "vc": Selection("vc-tv", context="vc"),
    "releases": Selection(context="any", voiced=True, classes="identity"),
    "diphthongs": Selection("phone", context="diphthongs"),
}


def _tokens(corpus: Corpus, selection: Selection) -> list[Stop]:
    return [stop for stop in selection.candidates(corpus) if not selection.objection(stop, corpus.phones)]


def _count(corpus: Corpus, selection: Selection) -> dict[str, Counter[str]]:
    """By part of the corpus. The core set is part of the test set too."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for stop in _tokens(corpus, selection):
        split = stop.utterance.split or "all"
        for part in [split, "test"] if split == "core" else [split]:
            counts[part].update([selection.label(stop, corpus.phones), "total"])
    return counts


def _voice_onset_times(corpus: Corpus) -> dict[str, dict[str, float]]:
    """Of the training speakers' CV tokens, from the corpus's marks if it has any, or else from its labels."""
    stops = corpus.stops
    table = marked_landmarks(stops) if corpus.has_marks else LandmarkTable.from_rows(stop.landmarks for stop in stops)
    times = defaultdict(list)
    for stop, vot in zip(stops, ((table.voicing_onset - table.burst) / MS).tolist(), strict=True):
        is_token = not COUNTED["cv"].objection(stop, corpus.phones)
        if is_token and stop.utterance.split in ("train", None) and not math.isnan(vot):
            times[stop.place].append(vot)
    return {
        place: {"mean": statistics.fmean(values), "deviation": statistics.pstdev(values), "count": len(values)}
        for place, values in times.items()
    }


def run(settings: Settings, corpus: Corpus) -> Outcome:
    timed = corpus.phones.has_closures or corpus.has_marks
    require(timed, "The analysis needs labels that mark closures, as TIMIT's do, or VOT marks in corpus.marks.")
    counts = {name: _count(corpus, selection) for name, selection in COUNTED.items()}
    vot = _voice_onset_times(corpus)
    count_rows = []
    for name, parts in counts.items():
        for part, numbers in parts.items():
            by_class = ", ".join(f"{label} {count:,}" for label, count in sorted(numbers.items()) if label != "total")
            count_rows.append([name, part, by_class, numbers["total"]])
    vot_rows = [[place, *summary.values()] for place, summary in vot.items()]
    sections = [
        Section("Token counts (Tables 1, 8 and 12)", "", ["tokens", "part", "by class", "total"], count_rows),
        Section("Voice onset time (Table 2)", "", ["place", "mean ms", "deviation ms", "tokens"], vot_rows),
    ]
    return Outcome(corpus.title, f"Tokens in {corpus.title}.", {}, sections, {"counts": counts, "vot": vot})
