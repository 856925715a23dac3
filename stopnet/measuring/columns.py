"""These are the columns of `stops.csv`. To add one, write a function of a `StopBatch` and list it in `COLUMNS`."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from torch import Tensor

from stopnet.acoustics import pitch
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.labels.mark_labels import EXCLUDE, is_excluded
from stopnet.measuring import context
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.column import Column, Values, likeliest
from stopnet.measuring.tokens import Token
from stopnet.measuring.voice_columns import VOICE_COLUMNS
from stopnet.measuring.vowels import vowel_spans
from stopnet.phonetics.laryngeal import SERIES
from stopnet.phonetics.stops import is_vowel
from stopnet.phonetics.stress import stress_after, without_stress
from stopnet.phonetics.utterance import Interval

Row = dict[str, Any]
STATUSES = ("ok", "doubtful", "no burst", "no voicing onset", "no mark", "excluded")
OF_THE_LABELS = (  # the columns that a stop keeps when its mark is deleted
    *("file", "speaker", "word", "phone", "start", "end", "previous_phone", "following_phone", "stress", "vowel_ms"),
    *("model_version", "labelled_place", "labelled_voicing", "word_position", "after_pause", "speech_rate"),
    *("labelled_laryngeal", "closure_dip_db", "f1_mid_hz", "f2_mid_hz", "f3_mid_hz", "formant_ceiling_hz"),
    *("vowel_start", "vowel_end"),
)
FINER_PLACES = ("dental", "retroflex", "palatal", "uvular")
REGIONS = {
    "dental": "coronal",
    "alveolar": "coronal",
    "retroflex": "coronal",
    "palatal": "dorsal",
    "velar": "dorsal",
    "uvular": "dorsal",
}
SURE_PLACE = 0.8  # the confidence from which a place is ok
UNSURE = "unsure"
DAMAGED = "damaged audio"


def _each(value: Callable[[Token], Any]) -> Callable[[StopBatch], Values]:
    return lambda stops: [value(token) for token in stops.tokens]


def _seconds(times: Callable[[StopBatch], Tensor]) -> Callable[[StopBatch], Values]:
    return lambda stops: (times(stops) - stops.offsets) / SAMPLE_RATE


def _phone(token: Token) -> str:
    return without_stress(token.stop.phone, token.source.phones)


def _previous_phone(token: Token) -> str:
    return without_stress(token.stop.previous.label, token.source.phones) if token.stop.previous else ""


def _following_phone(token: Token) -> str:
    return without_stress(token.stop.following.label, token.source.phones) if token.stop.following else ""


def _following_vowel(token: Token) -> Interval | None:
    following = token.stop.following
    return following if is_vowel(following, token.source.phones) else None


def vot(stops: StopBatch) -> Tensor:
    """Return the milliseconds from burst to voicing onset, `(stops,)`. They are NaN where either is unknown."""
    return (stops.table.voicing_onset - stops.table.burst) / MS


def closure(stops: StopBatch) -> Tensor:
    return (stops.table.burst - stops.table.closure_start) / MS


def release(stops: StopBatch) -> Tensor:
    return (stops.table.voicing_after - stops.table.burst) / MS


def place(stops: StopBatch) -> list[str | None]:
    """Return each stop's likeliest place, or its region if the label names a finer place than the model knows."""
    places = stops.models.places
    answers: list[str | None] = []
    for token, answer in zip(stops.tokens, likeliest(stops.place_probabilities, places), strict=True):
        finer = token.stop.place in FINER_PLACES and token.stop.place not in places
        if answer and finer and [REGIONS.get(other) for other in places].count(REGIONS.get(answer, "")) == 1:
            answer = REGIONS[answer]
        answers.append(answer)
    return answers


def confidence(stops: StopBatch) -> Tensor:
    return stops.place_probabilities.amax(1)


def _sureness(probability: float, lacks_burst: bool) -> str:
    if math.isnan(probability):
        return ""
    return "ok" if probability >= SURE_PLACE and not lacks_burst else UNSURE


def sureness(confidences: Tensor, stops: StopBatch) -> list[str]:
    """Say whether each stop's class is ok or unsure, given the `confidences` `(stops,)` of its model."""
    return list(map(_sureness, confidences.tolist(), stops.table.burst.isnan().tolist()))


def place_status(stops: StopBatch) -> list[str]:
    return sureness(confidence(stops), stops)


def _status(token: Token, has_burst: bool, has_onset: bool, doubts: list[str]) -> str:
    if token.is_unmarked:
        return "no mark"
    if token.mark and is_excluded(token.mark.note):
        return "excluded"
    return status_of(has_burst, has_onset, doubts)


def status_of(has_burst: bool, has_onset: bool, doubts: Sequence[str]) -> str:
    """Return the status of a stop that is neither excluded nor left unmarked."""
    if DAMAGED in doubts:
        return "doubtful"
    if not has_burst:
        return "no burst"
    if not has_onset and "unclear voicing" not in doubts:
        return "no voicing onset"
    return "doubtful" if doubts else "ok"


def status(stops: StopBatch) -> list[str]:
    has_burst = (~stops.table.burst.isnan()).tolist()
    has_onset = (~stops.table.voicing_onset.isnan()).tolist()
    return list(map(_status, stops.tokens, has_burst, has_onset, stops.doubts))


def stress(token: Token) -> int | None:
    vowel = _following_vowel(token)
    return stress_after(token.stop.phone, vowel.label, token.source.phones) if vowel else None


def vowel_duration(token: Token) -> float | None:
    vowel = _following_vowel(token)
    return (vowel.end - vowel.start) / MS if vowel else None


def note(token: Token) -> str:
    text = token.mark.note if token.mark else ""
    return EXCLUDE.sub("", text, count=1) if is_excluded(text) else text


def source(token: Token) -> str:
    return "auto" if token.source.utterance.marks is None else "marks"


def f0(stops: StopBatch) -> Tensor:
    return pitch.f0(stops.timeline, stops.table.voicing_after.to(stops.models.device))


def _moment(order: int) -> Callable[[StopBatch], Values]:
    return lambda stops: stops.moments[:, order]


_SPECTRUM = "the burst's power spectrum in --burst-band, under a 15 ms Hamming window from 3 ms before it"

COLUMNS = [
    Column("file", _each(lambda token: str(token.stop.utterance.path)), None, "The audio's path, as first found."),
    Column("speaker", _each(lambda token: token.stop.utterance.speaker), None, "From the tier, folder or pattern."),
    Column("word", _each(lambda token: token.stop.word), None, "The label of the word that holds the stop."),
    Column("phone", _each(_phone), None, "The stop's label, without any mark of stress."),
    Column("start", _each(lambda token: token.stop.start / SAMPLE_RATE), 6, "Seconds: its label's, or closure's."),
    Column("end", _each(lambda token: token.stop.end / SAMPLE_RATE), 6, "Seconds: its label's, or release's."),
    Column("burst", _seconds(lambda stops: stops.table.burst), 6, "Seconds: the release of the closure."),
    Column("voicing_onset", _seconds(lambda stops: stops.table.voicing_onset), 6, "Seconds: where voicing starts."),
    Column("vot_ms", vot, 1, "Voice onset time. Prevoicing makes it negative.", summarised=1, title="VOT (ms)"),
    Column(
        "closure_ms",
        closure,
        1,
        "From the closure's start to the burst. Empty if that start cannot be heard.",
        summarised=3,
        title="Closure duration (ms)",
    ),
    Column("place", place, None, "The likeliest place of articulation, from the audio alone."),
    Column("confidence", confidence, 4, "The calibrated probability of that place."),
    Column("status", status, None, f"ok, or why not: {', '.join(STATUSES[1:])}."),
    Column("previous_phone", _each(_previous_phone), None, "The label before the stop, without any mark of stress."),
    Column("following_phone", _each(_following_phone), None, "The label after the stop, without any mark of stress."),
    Column("stress", _each(stress), 0, "Of the following vowel, from its label: 0 none, 1 primary, 2 secondary."),
    Column(
        "vowel_ms",
        _each(vowel_duration),
        1,
        "The duration of the following vowel's label.",
        summarised=5,
        title="Vowel duration (ms)",
    ),
    Column(
        "burst_cog_hz",
        _moment(0),
        1,
        f"The centre of gravity of {_SPECTRUM}.",
        summarised=8,
        title="Burst centre of gravity (Hz)",
    ),
    Column(
        "burst_sd_hz",
        _moment(1),
        1,
        f"The standard deviation of {_SPECTRUM}.",
        summarised=9,
        title="Burst standard deviation (Hz)",
    ),
    Column("burst_skewness", _moment(2), 4, f"The skewness of {_SPECTRUM}.", summarised=10, title="Burst skewness"),
    Column(
        "burst_kurtosis", _moment(3), 4, f"The excess kurtosis of {_SPECTRUM}.", summarised=11, title="Burst kurtosis"
    ),
    Column(
        "f0_hz",
        f0,
        1,
        "Over the first 40 ms of voicing after the release, from 60 to 500 Hz, if periodic.",
        summarised=6,
        title="F0 after the release (Hz)",
    ),
    Column("burst_probability", lambda stops: stops.table.burst_probability, 4, "The detector's belief in the burst."),
    Column("model_version", lambda stops: [stops.models.version] * len(stops.tokens), None, "Changes with any model."),
    Column("source", _each(source), None, "marks if you gave, accepted or deleted the times, else auto."),
    Column("note", _each(note), None, "Your text in the mark's label, or your reason to exclude it."),
    Column("doubt", lambda stops: list(map("; ".join, stops.doubts)), None, "Why the row's values cannot be trusted."),
    Column(
        "release_ms",
        release,
        1,
        "From the burst to the voicing that follows it. Never negative.",
        summarised=2,
        title="Release duration (ms)",
    ),
    Column(
        "closure_voicing",
        lambda stops: stops.table.closure_voicing,
        2,
        "The voiced share of the closure, 0 to 1.",
        summarised=4,
        title="Voiced share of the closure",
    ),
    Column("labelled_place", _each(lambda token: token.stop.place), None, "The place that the stop's label names."),
    Column("labelled_voicing", context.labelled_voicing, None, "voiced or voiceless, as the stop's label says."),
    Column("word_position", context.word_position, None, "initial, medial or final, in the word that holds the stop."),
    Column("after_pause", context.after_pause, None, "Whether a pause precedes, by the labels or else by the audio."),
    Column(
        "speech_rate",
        context.speech_rate,
        2,
        "Vowel labels a second, within a second, leaving out pauses.",
        summarised=7,
        title="Speech rate (vowels a second)",
    ),
    Column(
        "vot_probability",
        lambda stops: stops.vot_probability,
        3,
        "That this is a stop's VOT, within 10 ms and with the right sign. Empty where you gave the times.",
    ),
    Column("place_status", place_status, None, f"ok, or {UNSURE} without a burst or a confidence of {SURE_PLACE}."),
    Column(
        "review",
        _each(lambda token: ""),
        None,
        "accepted if you vouched for stopnet's values, or corrected if you changed any.",
    ),
    Column("labelled_laryngeal", context.labelled_laryngeal, None, f"As the stop's label says: {', '.join(SERIES)}."),
    *VOICE_COLUMNS,
]


def _probability(index: int, name: str) -> Column:
    description = f"The calibrated probability that the stop is {name}."
    return Column(f"p_{name}", lambda stops: stops.place_probabilities[:, index], 4, description)


def _coefficient(index: int) -> Column:
    surface = ("dct", "bvp")[index // 60]
    block = index // 10 % 6 + 1
    term = index % 10 + 1
    kind = "2D-DCT" if surface == "dct" else "polynomial surface"
    description = f"Term {term} of the {kind} of mel block {block}, over the 60 ms from the burst."
    return Column(f"{surface}_{block}_{term}", lambda stops: stops.surfaces[:, index], 4, description)


def _vowel_edge(index: int, edge: str) -> Column:
    description = f"Seconds: the following vowel's {edge}, by its label or else by the detector."
    return Column(f"vowel_{edge}", _seconds(lambda stops: vowel_spans(stops)[:, index]), 6, description)


VOWEL_EDGES = [_vowel_edge(0, "start"), _vowel_edge(1, "end")]
COEFFICIENTS = [_coefficient(index) for index in range(120)]
MEASURES = [column.name for column in sorted(COLUMNS, key=lambda column: column.summarised) if column.summarised]
_BY_NAME = {column.name: column for column in [*COLUMNS, *VOWEL_EDGES, *COEFFICIENTS]}
_POSITIONS = {name: position for position, name in enumerate(_BY_NAME)}


def counts_for(row: Row, measure: str) -> bool:
    """Say whether a row has a value of a measure that can be trusted."""
    if row.get(measure) is None:
        return False
    lacks_only_vot = row["status"] in ("no burst", "no voicing onset") and not row["doubt"]
    return row["status"] == "ok" or (lacks_only_vot and not _BY_NAME[measure].needs_vot)


def doubts_of(row: Row) -> list[str]:
    """Return a row's reasons for doubt."""
    return [reason for reason in (row.get("doubt") or "").split("; ") if reason]


def has_doubtful_place(row: Row) -> bool:
    """Say whether a row's place cannot be trusted."""
    return bool(row["doubt"]) or row.get("place_status") == UNSURE


def in_table_order(columns: Iterable[str]) -> list[str]:
    """Return each column once. The places' probabilities follow `status`, and others' columns come last."""

    def position(name: str) -> float:
        return _POSITIONS.get(name, _POSITIONS["status"] + 0.5 if name.startswith("p_") else math.inf)

    return sorted(dict.fromkeys(columns), key=position)


def choose_columns(places: list[str], features: bool = False, tracks: bool = False) -> list[Column]:
    """Return the columns in the table's order, for a stop model with these `places`."""
    probabilities = [_probability(index, name) for index, name in enumerate(places)]
    requested = [*(VOWEL_EDGES if tracks else ()), *(COEFFICIENTS if features else ())]
    chosen = {column.name: column for column in [*COLUMNS, *probabilities, *requested]}
    return [chosen[name] for name in in_table_order(chosen)]


def _named(column: str) -> Column | None:
    return _probability(0, column.removeprefix("p_")) if column.startswith("p_") else _BY_NAME.get(column)


def is_column(column: str) -> bool:
    return _named(column) is not None


def describe_column(column: str) -> str:
    known = _named(column)
    return known.description if known else "Not a column of stopnet's. It came with an earlier table."


def column_digits(column: str) -> int | None:
    known = _named(column)
    return known.digits if known else None


def column_title(column: str) -> str:
    known = _named(column)
    return known.title if known and known.title else column
