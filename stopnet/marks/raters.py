"""`stopnet compare RESULTS` reports the agreement of blind raters with stopnet, and with each other."""

import functools
import itertools
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from stopnet import __version__
from stopnet.audio.audio import Audio
from stopnet.audio.units import MS
from stopnet.corpus.identity import identify_speakers
from stopnet.evaluation.agreement import agreement
from stopnet.marks.compare import Figures, agreement_clause, agreement_table
from stopnet.marks.reading import common_folder
from stopnet.measuring.columns import Row
from stopnet.measuring.options import Options
from stopnet.phonetics.utterance import Utterance
from stopnet.report import figures
from stopnet.report.page import Section, write_page
from stopnet.runtime.errors import require
from stopnet.runtime.files import write_csv, write_json
from stopnet.runtime.grouping import grouped
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.ledger import RATINGS, Ledger
from stopnet.study.corrections.placing import assign, place_entries
from stopnet.study.models import ModelShelf
from stopnet.study.store.folder import Study
from stopnet.study.tables.table import Saved, saved_results

STOPNET = "stopnet"
_WHERE = " where "  # In a rating's `through`, this comes before the conditions of its sample.
_ABOUT = ("speaker", "word", "phone", "start", "status")


class Rating(NamedTuple):
    """One judgement of a stop. Without a burst or a voicing onset, it has no VOT."""

    vot_ms: float | None
    place: str

    @classmethod
    def of(cls, entry: Correction) -> "Rating":
        if entry.burst is None or entry.voicing_onset is None:
            return cls(None, entry.place)
        return cls((entry.voicing_onset - entry.burst) / MS, entry.place)


@dataclass
class RatedStop:
    """An automatic `row` of a recording, and its `ratings` by their raters, of whom stopnet may be one.

    `conditions` has each person's `--where`. It is empty if they gave none, or if their stopnet did not record it.
    """

    saved: Saved
    row: Row
    ratings: dict[str, Rating] = field(default_factory=dict)
    conditions: dict[str, str] = field(default_factory=dict)


def _rated_stops(study: Study, entries: list[Correction]) -> Iterator[RatedStop]:
    """Yield each rated stop with its ratings, leaving out those that a rater excluded or did not finish."""
    index = study.read_index()
    by_recording = assign(entries, index.recordings)
    for saved in (each for each in saved_results(study, index) if each.known.number in by_recording):
        stops: dict[int, RatedStop] = {}
        audio = functools.partial(Audio.open, Path(saved.known.path))
        for rater, rater_entries in grouped(by_recording[saved.known.number], lambda entry: entry.who).items():
            for entry, row in place_entries(saved.result, rater_entries, {}, audio).targets:
                if row is not None and entry.decision in ("marked", "no burst"):
                    stop = stops.setdefault(row, RatedStop(saved, saved.result.row(row)))
                    stop.ratings[rater] = Rating.of(entry)
                    stop.conditions[rater] = entry.through.partition(_WHERE)[2]
        yield from (stops[row] for row in sorted(stops))


def _add_stopnets_ratings(study: Study, stops: list[RatedStop]) -> list[str]:
    """Add stopnet's rating where it gave the times. Skip and return the speakers that the detector was trained on."""
    shelf = ModelShelf([], torch.device("cpu"))
    voices = dict.fromkeys(
        (each.speaker, Path(stop.saved.known.path)) for stop in stops for each in stop.saved.result.speakers
    )
    utterances = [Utterance(speaker, path, ()) for speaker, path in voices]
    speakers = identify_speakers(utterances, common_folder([each.path for each in utterances]))
    heard = set()
    for stop in stops:
        detector = shelf.models_for(Options(**stop.saved.result.options), study).landmarks
        if detector.was_trained_on(speakers[stop.row["speaker"]]):
            heard.add(stop.row["speaker"])
        elif stop.row["source"] == "auto":
            stop.ratings[STOPNET] = Rating(stop.row["vot_ms"], stop.row["place"] or "")
    return sorted(heard)


def _shared(stops: list[RatedStop], first: str, second: str) -> list[tuple[Rating, Rating]]:
    return [(each.ratings[first], each.ratings[second]) for each in stops if {first, second} <= each.ratings.keys()]


def _agreement(pairs: list[tuple[Rating, Rating]]) -> Figures:
    """Return the agreement where the first rater gives a VOT, counts of the other stops, and agreement on place."""
    timed = [(first.vot_ms, second.vot_ms) for first, second in pairs if first.vot_ms is not None]
    same_places = [first.place == second.place for first, second in pairs if first.place and second.place]
    return agreement([first for first, _ in timed], [second for _, second in timed]) | {
        "neither_has_a_vot": sum(first.vot_ms is None and second.vot_ms is None for first, second in pairs),
        "only_second_has_a_vot": sum(first.vot_ms is None and second.vot_ms is not None for first, second in pairs),
        "place_count": len(same_places),
        "place_agreement": 100 * float(np.mean(same_places)) if same_places else None,
    }


def _what_was_rated(stops: list[RatedStop], rater: str) -> str:
    """Return a sentence on one rater's stops. Ratings without conditions may still have had some, so none is denied."""
    counts = Counter(stop.conditions[rater] for stop in stops if rater in stop.conditions)
    clauses = [f"{rater} rated {counts.total():,} stop(s)"]
    for conditions, count in counts.items():
        if conditions:
            share = "" if count == counts.total() else f"{count:,} of them "
            clauses.append(f"{share}drawn from those where {conditions.replace('; ', ' and ')}")
    return ", ".join(clauses) + "."


def _methods(stops: list[RatedStop], summary: Figures) -> str:
    raters = summary["raters"]
    sentences = [
        f"Stops were presented in a random order to {len(raters)} rater(s), "
        f"who were blind to the measurements of stopnet {__version__}.",
        *(_what_was_rated(stops, rater) for rater in raters),
    ]
    for first, second in itertools.combinations(raters, 2):
        shared = len(_shared(stops, first, second))
        sentences.append(f"{first} and {second} had {shared:,} stop(s) in common.")
    for pair in (pair for pair in summary["pairs"] if pair["count"]):
        which = "stop(s)" if pair["second"] == STOPNET else "shared stop(s)"
        counted = f"Of {pair['count']:,} {which} to which {pair['first']} gave a VOT"
        sentences.append(f"{counted}, {agreement_clause(pair, ' by ' + pair['second'])}")
    return " ".join(sentences)


def pairs_table(summary: Figures) -> Section:
    return agreement_table("Agreement", {f"{pair['second']} with {pair['first']}": pair for pair in summary["pairs"]})


def _sections(stops: list[RatedStop], summary: Figures) -> Iterator[Section]:
    yield Section("For a methods section", summary["methods"])
    yield pairs_table(summary)
    names = ("first", "second", "neither_has_a_vot", "only_second_has_a_vot", "place_count", "place_agreement")
    header = ["first", "second", "no VOT from either", "only from the second", "places from both", "% the same"]
    yield Section("Other stops, and place", "", header, [[pair[name] for name in names] for pair in summary["pairs"]])
    for pair in summary["pairs"]:
        values = np.array(
            [(one.vot_ms, other.vot_ms) for one, other in _shared(stops, pair["first"], pair["second"])], float
        )
        first, second = values[~np.isnan(values).any(1)].T
        if len(first) > 1:
            image = figures.bland_altman(
                (first + second) / 2, second - first, np.ones(len(first), bool), ("second", "first")
            )
            yield Section(
                f"{pair['second']} less {pair['first']}", "The lines are the bias and its 95% limits.", image=image
            )


def _lines(stops: list[RatedStop]) -> Iterator[list[Any]]:
    for stop in stops:
        for rater, rating in stop.ratings.items():
            yield [stop.saved.known.file, *(stop.row[name] for name in _ABOUT), rater, *rating]


def compare_raters(study: Study, output: Path) -> Figures:
    """Write `agreement.csv`, `report.html` and `agreement.json` in `output`, and return what the last holds."""
    stops = list(_rated_stops(study, Ledger(study, RATINGS).entries))
    require(stops, f"{study.directory / RATINGS}: has no finished rating of a stop that is in the table.")
    raters = sorted({rater for stop in stops for rater in stop.ratings})
    heard = _add_stopnets_ratings(study, stops)
    sides = [*itertools.product(raters, [STOPNET]), *itertools.combinations(raters, 2)]
    shared = {pair: ratings for pair in sides if (ratings := _shared(stops, *pair))}
    summary: Figures = {
        "raters": raters,
        "count": len(stops),
        "pairs": [{"first": first, "second": second} | _agreement(both) for (first, second), both in shared.items()],
        "warnings": [f"The detector was trained on {', '.join(heard)}, so it is not scored on them."] if heard else [],
    }
    summary["methods"] = _methods(stops, summary)
    write_csv(output / "agreement.csv", ["file", *_ABOUT, "rater", *Rating._fields], _lines(stops))
    lead = " ".join(["stopnet's values are the automatic ones, before any correction.", *summary["warnings"]])
    write_page(output / "report.html", "Agreement of blind raters", lead, list(_sections(stops, summary)))
    write_json(output / "agreement.json", summary)
    return summary
