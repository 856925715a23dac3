"""These are the columns of `segments.csv`. To add one, write a function of a `SegmentBatch` and list it here."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stopnet.acoustics.frication import LONGEST_WINDOW, SMOOTHING
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.measuring.column import Values, as_cells, likeliest
from stopnet.measuring.columns import DAMAGED, Row
from stopnet.measuring.context import position_in_word
from stopnet.measuring.requested.fricatives import BAND, SPECTRUM
from stopnet.measuring.requested.segments import SILENCE, SegmentBatch, Spoken
from stopnet.phonetics.ipa import CLASSES, broad_classes
from stopnet.phonetics.stress import stress_after, without_stress
from stopnet.phonetics.utterance import Interval


class SegmentColumn(NamedTuple):
    """A column of the table. `compute` gives each phone's value, which is rounded to `digits` or else is text."""

    name: str
    compute: Callable[[SegmentBatch], Values]
    digits: int | None
    description: str


def _each(value: Callable[[Spoken], Any]) -> Callable[[SegmentBatch], Values]:
    return lambda batch: [value(phone) for phone in batch.phones]


def _plain(phone: Spoken, interval: Interval | None) -> str:
    return without_stress(interval.label, phone.voice.source.phones) if interval else ""


def _label(phone: Spoken) -> str:
    return without_stress(phone.segment.label, phone.voice.source.phones)


def _word(phone: Spoken) -> str:
    return phone.segment.word.label if phone.segment.word else ""


def _word_position(phone: Spoken) -> str:
    return position_in_word(phone.segment.word, phone.segment.start, phone.segment.end)


def _stress(phone: Spoken) -> int | None:
    voice, segment = phone
    onset = segment.previous.label if segment.previous and voice.kind_of(segment.previous) != "vowel" else ""
    return stress_after(onset, segment.label, voice.source.phones) if segment.kind == "vowel" else None


def _status(batch: SegmentBatch) -> list[str]:
    return ["doubtful" if is_damaged else "ok" for is_damaged in batch.is_damaged.tolist()]


def _doubt(batch: SegmentBatch) -> list[str]:
    return [DAMAGED if is_damaged else "" for is_damaged in batch.is_damaged.tolist()]


def _closure(batch: SegmentBatch) -> Tensor:
    return ((batch.release - batch.spans[:, 0]) / MS).masked_fill(batch.follows_pause, torch.nan)


def _frication(batch: SegmentBatch) -> Tensor:
    return (batch.spans[:, 1] - batch.release) / MS


def _of_spectrum(name: str, digits: int, description: str) -> SegmentColumn:
    return SegmentColumn(name, lambda batch: batch.spectra[:, SPECTRUM.index(name)], digits, description)


def _formant(number: int) -> SegmentColumn:
    description = f"Formant {number}, in the middle of a vowel."
    return SegmentColumn(f"f{number}_mid_hz", lambda batch: batch.formants[:, number - 1], 1, description)


def _ceiling(phone: Spoken) -> int | None:
    return (phone.voice.ceiling or None) if phone.segment.kind == "vowel" else None


def _heard_class(batch: SegmentBatch) -> list[str | None]:
    return likeliest(batch.class_probabilities, CLASSES)


def _labelled_classes(phone: Spoken) -> list[str]:
    return broad_classes(phone.segment.label, phone.voice.source.phones)


def _labelled_probability(batch: SegmentBatch) -> Tensor:
    """Return the probability of any of the classes that each label passes through. An unknown label has none."""
    numbers = [list(map(CLASSES.index, _labelled_classes(phone))) for phone in batch.phones]
    is_labelled = torch.zeros(len(numbers), len(CLASSES), dtype=torch.bool)
    is_labelled[[row for row, own in enumerate(numbers) for _ in own], [each for own in numbers for each in own]] = True
    return (batch.class_probabilities * is_labelled).sum(1).where(is_labelled.any(1), torch.nan)


_NOISE = f"the power spectrum of the middle half of a frication, up to {LONGEST_WINDOW} ms, under a Hamming window"

# These columns need no audio, so `--target` can choose phones by them before any is measured.
LABEL_COLUMNS = [
    SegmentColumn("file", _each(lambda phone: ""), None, "The audio's path, as first found."),
    SegmentColumn(
        "speaker", _each(lambda phone: phone.voice.source.utterance.speaker), None, "From the tier, folder or pattern."
    ),
    SegmentColumn("word", _each(_word), None, "The label of the word that holds the phone."),
    SegmentColumn("phone", _each(_label), None, "The phone's label, without any mark of stress."),
    SegmentColumn("kind", _each(lambda phone: phone.segment.kind), None, "Its class in the phone set, such as vowel."),
    SegmentColumn(
        "start", _each(lambda phone: phone.segment.start / SAMPLE_RATE), 6, "Seconds: its label's, or its closure's."
    ),
    SegmentColumn("end", _each(lambda phone: phone.segment.end / SAMPLE_RATE), 6, "Seconds: its label's."),
    SegmentColumn(
        "previous_phone", _each(lambda phone: _plain(phone, phone.segment.previous)), None, "The label before it."
    ),
    SegmentColumn(
        "following_phone", _each(lambda phone: _plain(phone, phone.segment.following)), None, "The label after it."
    ),
    SegmentColumn("word_position", _each(_word_position), None, "initial, medial or final, in its word."),
    SegmentColumn("after_pause", lambda batch: batch.follows_pause, None, "Whether no phone's label precedes."),
    SegmentColumn("stress", _each(_stress), 0, "Of a vowel, from its label: 0 none, 1 primary, 2 secondary."),
]
SEGMENT_COLUMNS = [
    *LABEL_COLUMNS,
    SegmentColumn("status", _status, None, "ok, or doubtful."),
    SegmentColumn("doubt", _doubt, None, "Why the row cannot be trusted: its word's doubt, or damaged audio."),
    SegmentColumn(
        "duration_ms", _each(lambda phone: (phone.segment.end - phone.segment.start) / MS), 1, "From start to end."
    ),
    SegmentColumn(
        "voiced_share",
        SegmentBatch.voiced_share,
        2,
        f"The share of its frames that have a pitch, and are within {SILENCE} dB of the speaker's level.",
    ),
    SegmentColumn(
        "dip_db",
        SegmentBatch.dip,
        1,
        "The peak intensity of the 100 ms after it, less its own lowest. Only before a sonorant, and after no pause.",
    ),
    _of_spectrum("cog_hz", 1, f"The centre of gravity of {_NOISE}."),
    _of_spectrum("sd_hz", 1, f"The standard deviation of {_NOISE}."),
    _of_spectrum("skewness", 4, f"The skewness of {_NOISE}."),
    _of_spectrum("kurtosis", 4, f"The excess kurtosis of {_NOISE}."),
    _of_spectrum("peak_hz", 0, f"Where that spectrum is highest, once it is averaged over {SMOOTHING} Hz."),
    _of_spectrum("band_high_hz", 0, f"The top of the band of those measures, which starts at {BAND[0]} Hz."),
    SegmentColumn("closure_ms", _closure, 1, "From an affricate's start to its release. Empty after a pause."),
    SegmentColumn("frication_ms", _frication, 1, "From an affricate's release to its end."),
    *map(_formant, (1, 2, 3)),
    SegmentColumn("formant_ceiling_hz", _each(_ceiling), 0, "The frequency under which five formants were sought."),
    SegmentColumn(
        "labelled_class",
        _each(lambda phone: " ".join(_labelled_classes(phone))),
        None,
        "The broad class of its label. A diphthong or an aspirated stop passes through two.",
    ),
    SegmentColumn("heard_class", _heard_class, None, "The likeliest of the 39 broad classes, from the audio alone."),
    SegmentColumn("labelled_class_probability", _labelled_probability, 3, "Its frames' mean for the label's classes."),
]


def segment_rows(batch: SegmentBatch, columns: Sequence[SegmentColumn]) -> list[Row]:
    """Return a row for each phone, with these `columns`."""
    names = [column.name for column in columns]
    cells = [as_cells(column.compute(batch), column.digits) for column in columns]
    return [dict(zip(names, row, strict=True)) for row in zip(*cells, strict=True)]
