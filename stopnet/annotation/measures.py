"""The columns of `stops.csv`. To add one, write a function of a `StopBatch` and give it an entry in `MEASURES`."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from stopnet.annotation import context, pitch
from stopnet.annotation.batch import StopBatch
from stopnet.annotation.timed import TimedStop
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.stops import Stop
from stopnet.corpus.utterance import MS, SAMPLE_RATE, Interval

Column = Tensor | Sequence[Any]
FINER_PLACES = ("dental", "retroflex", "palatal", "uvular")
_REGIONS = {
    "dental": "coronal",
    "alveolar": "coronal",
    "retroflex": "coronal",
    "palatal": "dorsal",
    "velar": "dorsal",
    "uvular": "dorsal",
}
_STRESS_MARKS = {"ˈ": 1, '"': 1, "ˌ": 2, "%": 2}


@dataclass(frozen=True)
class Measure:
    """A column. `compute` gives a value for each stop, which is rounded to `digits`. Without `digits` it is text."""

    name: str
    compute: Callable[[StopBatch], Column]
    digits: int | None
    description: str

    def cells(self, stops: StopBatch) -> list[Any]:
        """The column's cells, with None for an unknown number."""
        column = self.compute(stops)
        values = column.tolist() if isinstance(column, Tensor) else list(column)
        if self.digits is None:
            return values
        return [round(value, self.digits) if value is not None and math.isfinite(value) else None for value in values]


def _each(value: Callable[[TimedStop], Any]) -> Callable[[StopBatch], Column]:
    return lambda stops: [value(timed) for timed in stops.timed]


def _seconds(times: Callable[[StopBatch], Tensor]) -> Callable[[StopBatch], Column]:
    return lambda stops: (times(stops) - stops.offsets) / SAMPLE_RATE


def _label(interval: Interval | None) -> str:
    return interval.label if interval else ""


def _following_vowel(stop: Stop, phones: PhoneSet) -> Interval | None:
    return stop.following if stop.following and phones[stop.following.label].kind == "vowel" else None


def vot(stops: StopBatch) -> Tensor:
    """Milliseconds from burst to voicing onset, `(stops,)`. NaN where either is unknown."""
    return (stops.voicing_onset - stops.burst) / MS


def closure(stops: StopBatch) -> Tensor:
    return (stops.burst - stops.closure_start) / MS


def release(stops: StopBatch) -> Tensor:
    return (stops.voicing_after - stops.burst) / MS


def place(stops: StopBatch) -> list[str | None]:
    """Where a label names a place that the model cannot tell from its neighbours, the answer is their region."""
    places = stops.models.places
    best, indices = stops.place_probabilities.max(1)
    answers: list[str | None] = []
    for timed, unknown, index in zip(stops.timed, best.isnan().tolist(), indices.tolist(), strict=True):
        answer = places[index]
        finer = timed.stop.place in FINER_PLACES and timed.stop.place not in places
        if finer and [_REGIONS.get(other) for other in places].count(_REGIONS.get(answer, "")) == 1:
            answer = _REGIONS[answer]
        answers.append(None if unknown else answer)
    return answers


def confidence(stops: StopBatch) -> Tensor:
    return stops.place_probabilities.amax(1)


def status(timed: TimedStop) -> str:
    if timed.mark is None:
        return "no mark" if timed.burst_probability is None else "no burst"
    if timed.mark.voicing_onset is None and "unclear voicing" not in timed.doubts:
        return "no voicing onset"
    return "doubtful" if timed.doubts else "ok"


def stress(stops: StopBatch) -> list[int | None]:
    """From ARPAbet's digit on the following vowel, or from a mark before that vowel or before the stop."""
    levels: list[int | None] = []
    for timed, speech in zip(stops.timed, stops.speeches, strict=True):
        vowel = _following_vowel(timed.stop, speech.phones)
        if vowel is None:
            levels.append(None)
        elif speech.phones.any_case and (digit := re.search("[012]", vowel.label)):
            levels.append(int(digit[0]))
        else:
            starts = [speech.phones.normal(label)[:1] for label in (vowel.label, timed.stop.phone)]
            levels.append(_STRESS_MARKS.get(starts[0]) or _STRESS_MARKS.get(starts[1]))
    return levels


def vowel_duration(stops: StopBatch) -> list[float | None]:
    pairs = zip(stops.timed, stops.speeches, strict=True)
    vowels = [_following_vowel(timed.stop, speech.phones) for timed, speech in pairs]
    return [(vowel.end - vowel.start) / MS if vowel else None for vowel in vowels]


def f0(stops: StopBatch) -> Tensor:
    return pitch.f0(stops.timeline, stops.voicing_after.to(stops.models.device))


def _moment(order: int) -> Callable[[StopBatch], Column]:
    return lambda stops: stops.moments[:, order]


_SPECTRUM = "the burst's power spectrum at 250-7,200 Hz, in a 15 ms Hamming window from 3 ms before the burst"

MEASURES = [
    Measure("file", _each(lambda timed: str(timed.stop.utterance.path)), None, "The audio's path, as first found."),
    Measure("speaker", _each(lambda timed: timed.stop.utterance.speaker), None, "From the tier, folder or pattern."),
    Measure("word", _each(lambda timed: timed.stop.word), None, "The label of the word that holds the stop."),
    Measure("phone", _each(lambda timed: timed.stop.phone), None, "The stop's label."),
    Measure("start", _seconds(lambda stops: stops.edges[:, 0]), 6, "Seconds: the start of the label, or closure."),
    Measure("end", _seconds(lambda stops: stops.edges[:, 1]), 6, "Seconds: the end of the label, or release."),
    Measure("burst", _seconds(lambda stops: stops.burst), 6, "Seconds: the release of the closure."),
    Measure("voicing_onset", _seconds(lambda stops: stops.voicing_onset), 6, "Seconds: where voicing starts."),
    Measure("vot_ms", vot, 1, "Voice onset time. Prevoicing makes it negative."),
    Measure("closure_ms", closure, 1, "From the closure's start to the burst. Empty if that start cannot be heard."),
    Measure("place", place, None, "The likeliest place of articulation, from the audio alone."),
    Measure("confidence", confidence, 4, "The calibrated probability of that place."),
    Measure("status", _each(status), None, "ok, or why not: doubtful, no burst, no voicing onset or no mark."),
    Measure("previous_phone", _each(lambda timed: _label(timed.stop.previous)), None, "The label before the stop."),
    Measure("following_phone", _each(lambda timed: _label(timed.stop.following)), None, "The label after the stop."),
    Measure("stress", stress, 0, "Of the following vowel, from its label: 0 none, 1 primary, 2 secondary."),
    Measure("vowel_ms", vowel_duration, 1, "The duration of the following vowel's label."),
    Measure("burst_cog_hz", _moment(0), 1, f"The centre of gravity of {_SPECTRUM}."),
    Measure("burst_sd_hz", _moment(1), 1, f"The standard deviation of {_SPECTRUM}."),
    Measure("burst_skewness", _moment(2), 4, f"The skewness of {_SPECTRUM}."),
    Measure("burst_kurtosis", _moment(3), 4, f"The excess kurtosis of {_SPECTRUM}."),
    Measure("f0_hz", f0, 1, "Over the first 40 ms of voicing after the release, from 60 to 500 Hz, if periodic."),
    Measure(
        "burst_probability", _each(lambda timed: timed.burst_probability), 4, "The detector's belief in the burst."
    ),
    Measure("model_version", lambda stops: [stops.models.version] * len(stops.timed), None, "Changes with any model."),
    Measure("source", _each(lambda timed: timed.source), None, "marks if you gave or deleted the times, or else auto."),
    Measure("note", _each(lambda timed: timed.mark.note if timed.mark else ""), None, "Your text in the mark's label."),
    Measure("doubt", _each(lambda timed: "; ".join(timed.doubts)), None, "Why the row's values cannot be trusted."),
    Measure("release_ms", release, 1, "From the burst to the voicing that follows it. Never negative."),
    Measure(
        "closure_voicing", _each(lambda timed: timed.closure_voicing), 2, "The voiced share of the closure, 0 to 1."
    ),
    Measure("labelled_place", _each(lambda timed: timed.stop.place), None, "The place that the stop's label names."),
    Measure("labelled_voicing", context.labelled_voicing, None, "voiced or voiceless, as the stop's label says."),
    Measure("word_position", context.word_position, None, "initial, medial or final, in the word that holds the stop."),
    Measure("after_pause", context.after_pause, None, "Whether a pause precedes, by the labels or else by the audio."),
    Measure("speech_rate", context.speech_rate, 2, "Vowel labels a second, within a second, leaving out pauses."),
]


def _probability(index: int, name: str) -> Measure:
    description = f"The calibrated probability that the stop is {name}."
    return Measure(f"p_{name}", lambda stops: stops.place_probabilities[:, index], 4, description)


def _coefficient(index: int) -> Measure:
    surface = ("dct", "bvp")[index // 60]
    block = index // 10 % 6 + 1
    term = index % 10 + 1
    kind = "2D-DCT" if surface == "dct" else "polynomial surface"
    description = f"Term {term} of the {kind} of mel block {block}, over the 60 ms from the burst."
    return Measure(f"{surface}_{block}_{term}", lambda stops: stops.surfaces[:, index], 4, description)


COEFFICIENTS = [_coefficient(index) for index in range(120)]
_BY_NAME = {measure.name: measure for measure in [*MEASURES, *COEFFICIENTS]}
_POSITIONS = {name: position for position, name in enumerate(_BY_NAME)}


def in_table_order(columns: Iterable[str]) -> list[str]:
    """Each column once. The probabilities of places follow `status`, and columns that are not stopnet's come last."""

    def position(name: str) -> float:
        return _POSITIONS.get(name, _POSITIONS["status"] + 0.5 if name.startswith("p_") else math.inf)

    return sorted(dict.fromkeys(columns), key=position)


def choose_measures(places: list[str], features: bool) -> list[Measure]:
    """In the table's order, for a stop model with these `places`."""
    probabilities = [_probability(index, name) for index, name in enumerate(places)]
    chosen = {measure.name: measure for measure in [*MEASURES, *probabilities, *(COEFFICIENTS if features else ())]}
    return [chosen[name] for name in in_table_order(chosen)]


def _measure_of(column: str) -> Measure | None:
    return _probability(0, column.removeprefix("p_")) if column.startswith("p_") else _BY_NAME.get(column)


def is_measure(column: str) -> bool:
    return _measure_of(column) is not None


def describe_column(column: str) -> str:
    measure = _measure_of(column)
    return measure.description if measure else "Not a column of stopnet's. It came with an earlier table."


def column_digits(column: str) -> int | None:
    measure = _measure_of(column)
    return measure.digits if measure else None
