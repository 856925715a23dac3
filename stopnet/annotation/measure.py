"""Finding and measuring one speaker's stops in one recording."""

import math
import re
from typing import Any

import torch
from torch import Tensor

from stopnet.annotation import acoustics
from stopnet.annotation.models import Models
from stopnet.corpus.audio import Audio
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.stops import Stop, before_sonorant, find_stops, marked_landmarks, unclaimed_marks, word_at
from stopnet.corpus.utterance import MS, SAMPLE_RATE, Interval, Utterance
from stopnet.features.segments import Segments, extract
from stopnet.features.surfaces import SurfaceFeatures
from stopnet.landmarks.detector import Detections, Track
from stopnet.landmarks.rules import with_steady_states
from stopnet.landmarks.times import BURST, OFFSET, ONSET, as_table, edges
from stopnet.tokens.spans import Span

Row = dict[str, Any]
BATCH = 256
LIKELY = 0.3  # the detector's probability from which an unlabelled burst, a closure's start or voicing is believed
MOMENTS = ("burst_cog_hz", "burst_sd_hz", "burst_skewness", "burst_kurtosis")
COEFFICIENTS = [f"{name}_{block}_{term}" for name in ("dct", "bvp") for block in range(1, 7) for term in range(1, 11)]


def columns(models: Models, features: bool) -> list[str]:
    return [
        *("file", "speaker", "word", "phone", "start", "end", "burst", "voicing_onset", "vot_ms", "closure_ms"),
        *("place", "confidence", "status", *(f"p_{place}" for place in models.places)),
        *(
            "previous_phone",
            "following_phone",
            "stress",
            "vowel_ms",
            *MOMENTS,
            "f0_hz",
            "burst_probability",
            "model_version",
        ),
        *(COEFFICIENTS if features else ()),
    ]


def _in_batches(work: Any, rows: Tensor) -> Detections:
    return Detections(*map(torch.cat, zip(*map(work, rows.split(BATCH)), strict=True)))


def _labelled(track: Track, stops: list[Stop]) -> Detections:
    """Of two stops in a row that claim one burst, it belongs to the one whose label ends nearer its release."""
    spans = edges(stops)
    found = _in_batches(track.inside, spans)
    shared = (found.landmarks[:, BURST].diff().abs() <= 5 * MS).nonzero()[:, 0]
    distance = (found.landmarks[:, ONSET] - spans[:, 1]).abs()
    found.burst[shared + (distance[shared] < distance[shared + 1])] = 0
    return found


def _unlabelled(track: Track, utterance: Utterance) -> tuple[list[Stop], Detections]:
    found = _in_batches(track.at, track.find(LIKELY))
    starts = found.landmarks[:, OFFSET].where(found.closure >= LIKELY, found.landmarks[:, BURST]).long().tolist()
    spans = zip(starts, found.landmarks[:, ONSET].long().tolist(), strict=True)
    return [Stop(utterance, start, end, word=word_at(utterance, end - 1)) for start, end in spans], found


def _marked(track: Track, utterance: Utterance, stops: list[Stop]) -> tuple[list[Stop], Detections]:
    """A mark that lies near no labelled stop gets a row of its own."""
    pairs = list(zip(stops, marked_landmarks(stops, utterance.marks), strict=True))
    for own in unclaimed_marks(stops, utterance.marks):
        times = [time for time in own[:2] if time is not None]
        pairs.append((Stop(utterance, min(times), max(times), word=word_at(utterance, max(times) - 1)), own))
    pairs.sort(key=lambda pair: pair[0].start)
    table = as_table(own for _, own in pairs)
    found = _in_batches(track.at, table[:, BURST].nan_to_num())
    table[:, OFFSET] = found.landmarks[:, OFFSET]
    return [stop for stop, _ in pairs], found._replace(landmarks=table, burst=(~table[:, BURST].isnan()).float())


def _classify(audio: Audio, span: Span, front_end: Any, table: Tensor, device: torch.device) -> tuple[Tensor, Tensor]:
    """Features on `device`, and which stops have the landmarks for them."""
    table = with_steady_states(audio, table.to(device)) if span.needs_steady_states else table
    bounds = span.bounds(table, table[:, :2])
    segments = Segments.pad(span.cut(audio.centred, bounds.nan_to_num(), front_end))
    return extract(front_end, segments, device), ~bounds.isnan().any(1)


def _number(value: float, digits: int) -> float | None:
    return round(value, digits) if math.isfinite(value) else None


def _context(stop: Stop, phones: PhoneSet) -> Row:
    """What the labels say. Stress and duration are the following vowel's."""
    row: Row = {
        "file": str(stop.utterance.path),
        "speaker": stop.utterance.speaker,
        "word": stop.word,
        "phone": stop.phone,
    }
    row |= {"start": round(stop.start / SAMPLE_RATE, 6), "end": round(stop.end / SAMPLE_RATE, 6)}
    near: dict[str, Interval | None] = {"previous_phone": stop.previous, "following_phone": stop.following}
    row |= {name: interval.label if interval else "" for name, interval in near.items()}
    if (vowel := stop.following) and phones[vowel.label].kind == "vowel":
        digit = re.search(r"[012]", vowel.label) if phones.any_case else None
        marks = {"ˈ": 1, '"': 1, "ˌ": 2, "%": 2}
        row["stress"] = int(digit[0]) if digit else marks.get(vowel.label[0], marks.get(stop.phone[:1]))
        row["vowel_ms"] = round((vowel.end - vowel.start) / MS, 1)
    return row


def _rows(
    audio: Audio, stops: list[Stop], found: Detections, phones: PhoneSet, models: Models, marked: bool, features: bool
) -> list[Row]:
    table, model = found.landmarks.clone(), models.stops
    released = found.heard(stops, phones) & (table[:, BURST] < audio.length)
    table[~released, :OFFSET] = torch.nan
    closures = table[:, OFFSET].where(found.closure >= LIKELY, torch.nan)
    inputs, usable = _classify(audio, models.span, model.front_end, table, model.device)
    probabilities = (model.heads[model.default](inputs) / model.temperatures[model.default][0]).softmax(1).cpu()
    burst, onset, closures = (times.to(model.device) for times in (table[:, BURST], table[:, ONSET], closures))
    if not marked:
        voiced_next = torch.tensor([before_sonorant(stop, phones) for stop in stops]) | (found.sonorant > 0.5)
        lead = acoustics.prevoicing(audio, burst, onset, closures).where(found.voiced.to(burst) >= LIKELY, torch.nan)
        onset = lead.fmin(onset.where(voiced_next.to(model.device), torch.nan))
    seconds = (torch.stack([burst, onset], dim=1) / SAMPLE_RATE).tolist()
    others = {
        "vot_ms": (onset - burst) / MS,
        "closure_ms": (burst - closures) / MS,
        "f0_hz": acoustics.f0(audio, onset),
    }
    moments = acoustics.spectral_moments(audio, burst).cpu()
    others |= dict(zip(MOMENTS, moments.where(released[:, None], torch.nan).T, strict=True))
    others["burst_probability"] = found.burst
    if features:
        coefficients, _ = _classify(audio, Span(), SurfaceFeatures().to(model.device), table, model.device)
        others |= dict(zip(COEFFICIENTS, coefficients.cpu().where(released[:, None], torch.nan).T, strict=True))
    values, rows = {name: column.tolist() for name, column in others.items()}, []
    for at, (stop, own) in enumerate(zip(stops, probabilities.tolist(), strict=True)):
        row = dict.fromkeys(columns(models, features)) | _context(stop, phones) | {"model_version": models.version}
        row |= {"burst": _number(seconds[at][0], 6), "voicing_onset": _number(seconds[at][1], 6)}
        row |= {name: _number(column[at], 1 if name.endswith(("_ms", "_hz")) else 4) for name, column in values.items()}
        if usable[at]:
            row |= {f"p_{place}": round(value, 4) for place, value in zip(models.places, own, strict=True)}
            row |= {"place": models.places[own.index(max(own))], "confidence": round(max(own), 4)}
        if row["burst"] is None:
            row["status"] = "no mark" if marked and not found.burst[at] else "no burst"
        else:
            row["status"] = "no voicing onset" if row["voicing_onset"] is None else "ok"
        rows.append(row)
    return rows


@torch.no_grad()
def measure(
    audio: Audio,
    track: Track,
    utterance: Utterance,
    phones: PhoneSet,
    models: Models,
    marked: bool = False,
    features: bool = False,
    stops: list[Stop] | None = None,
) -> list[Row]:
    """A row for each labelled stop (or of `stops`), or for each one found if the utterance has no phones.

    With `marked`, bursts and voicing onsets are the utterance's marks. Labels say where to look, and never the place.
    """
    stops = find_stops(utterance, phones) if stops is None else stops
    if marked:
        stops, found = _marked(track, utterance, stops)
    elif utterance.phones:
        found = _labelled(track, stops)
    else:
        stops, found = _unlabelled(track, utterance)
    batches = [slice(start, start + BATCH) for start in range(0, len(stops), BATCH)]
    return [
        row
        for batch in batches
        for row in _rows(
            audio, stops[batch], Detections(*(part[batch] for part in found)), phones, models, marked, features
        )
    ]
