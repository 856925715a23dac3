"""Karjigi & Rao's token counts and voice onset times, which need no classifier."""

import statistics
from collections import Counter, defaultdict

from stopnet.corpus.source import Corpus
from stopnet.corpus.stops import Stop
from stopnet.corpus.utterance import MS
from stopnet.errors import require
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.report.page import Section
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
            counts[part].update([selection.label(stop), "total"])
    return counts


def _voice_onset_times(corpus: Corpus) -> dict[str, dict[str, float]]:
    times = defaultdict(list)
    for stop in _tokens(corpus, COUNTED["cv"]):
        if stop.utterance.split in ("train", None):
            times[stop.place].append(((stop.landmarks.voicing_onset or 0) - (stop.landmarks.burst or 0)) / MS)
    return {
        place: {"mean": statistics.fmean(values), "deviation": statistics.pstdev(values), "count": len(values)}
        for place, values in times.items()
    }


def run(settings: Settings, corpus: Corpus) -> Outcome:
    require(corpus.phones.has_closures, "The analysis needs labels that mark closures, as TIMIT's do.")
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
