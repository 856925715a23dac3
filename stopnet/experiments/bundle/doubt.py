"""Calibrating a detector's doubt: its cues on speakers whom it never heard, beside whether each VOT was right.

Right means in agreement with what a detector is trained on: the labels' own landmarks, or a teacher's in the clean
audio, and the rule's voice bars. Outside the closely labelled corpus, that truth is model-labelled, and
as likely to be at fault as the detector. There, a time that differs in clean audio counts as half right.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.audio import Audio
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.corpus.reading import by_recording
from stopnet.experiments.landmarks.reference import SAME
from stopnet.features.level import LEVEL_FRAME, normalise
from stopnet.landmarks.calibration import CUES, QUESTIONS, Calibration
from stopnet.landmarks.periods import first_periods
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable, like_an_aligner
from stopnet.measuring.models import Models
from stopnet.measuring.timing import time_stops
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop
from stopnet.runtime.devices import in_groups
from stopnet.runtime.grouping import grouped
from stopnet.training.augment import Augmentation
from stopnet.training.detector.marking import MarkedCorpus
from stopnet.training.detector.voice_bars import UNKNOWN, label_voicing, low_band_levels, quiet_level

TOLERANCE = 10 * MS
_UTTERANCES_AT_ONCE = 50


class Observations(NamedTuple):
    """`cues` `(rows, cues)`, and `answers` `(rows, questions)` from 0 to 1, with NaN where the truth is not known."""

    cues: Tensor
    answers: Tensor


class _Truth(NamedTuple):
    """A labelled stop and its VOT in samples, which is NaN if it is not known."""

    stop: Stop
    vot: float


class _Case(NamedTuple):
    """An utterance to time. `credit` is what a time that differs from the truth counts for."""

    source: UtteranceAudio
    truths: list[_Truth]
    credit: float


def _true_vot(stop: Stop, phones: PhoneSet, levels: Tensor, background: float) -> float:
    voicing = label_voicing(stop, phones, levels, background)
    if voicing is None or voicing.prevoiced == UNKNOWN:
        return math.nan
    assert stop.landmarks.burst is not None and stop.landmarks.voicing_onset is not None
    if voicing.prevoiced:
        return (int((voicing.bar == 1).byte().argmax()) - len(voicing.bar)) * MS
    return stop.landmarks.voicing_onset - stop.landmarks.burst


def _answers(truths: Sequence[_Truth], burst: float, vot: float, is_labelled: bool) -> list[float]:
    """For one row, which is of one of these `truths` if it is a stop at all. Each answer is given those before it."""
    same = [each for each in truths if (true := each.stop.landmarks.burst) is not None and abs(true - burst) <= SAME]
    if not same:
        in_a_stop = any(each.stop.start - SAME <= burst <= each.stop.end + SAME for each in truths)
        return [math.nan if in_a_stop and not is_labelled else 0.0, math.nan, math.nan]
    error = vot - same[0].vot
    if math.isnan(error):
        return [1.0, math.nan, math.nan]
    has_the_sign = (vot < 0) == (same[0].vot < 0)
    return [1.0, float(has_the_sign), float(abs(error) <= TOLERANCE) if has_the_sign else math.nan]


def _as_decoded(stops: list[Stop], audio: Audio, settings: DecoderSettings) -> list[Stop]:
    """With each release's end where the decoder would put it."""
    if not (stops and settings.first_period):
        return stops
    table = LandmarkTable.from_rows(stop.landmarks for stop in stops)
    earliest = (table.burst + settings.shortest_release * MS).fmin(table.voicing_onset)
    onsets = first_periods(audio, table.voicing_onset, settings) + settings.onset_offset
    rows = replace(table, voicing_onset=onsets.maximum(earliest)).rows()
    return [replace(stop, landmarks=row) for stop, row in zip(stops, rows, strict=True)]


def _cases(
    marked: MarkedCorpus, settings: DecoderSettings, augmentation: Augmentation, ambience: Tensor | None
) -> Iterator[_Case]:
    """Every utterance four times: clean and degraded, with its labels and without."""
    corpus = marked.corpus
    stops = grouped(marked.stops, lambda stop: id(stop.utterance))
    clean_credit = 0.0 if corpus.phones.has_closures else 0.5
    for audio, run in by_recording(corpus.utterances, "Calibrating"):
        clean = normalise(audio.centred(0, max(audio.length, LEVEL_FRAME) // MS * MS)[None])
        levels = low_band_levels(clean[0])
        background = quiet_level(levels)
        noise = ambience if ambience is not None and len(ambience) >= clean.shape[1] else None
        degraded = Audio.from_array(audio.name, augmentation(clean, clean.shape[1], noise)[0], SAMPLE_RATE)
        for seed, utterance in enumerate(corpus.utterances[run], run.start):
            own = _as_decoded(stops[id(utterance)], audio, settings)
            truths = [_Truth(stop, _true_vot(stop, corpus.phones, levels, background)) for stop in own]
            intervals = like_an_aligner(own, seed) if corpus.phones.has_closures else own
            unmarked = replace(utterance, marks=None)
            for heard, credit in ((audio, clean_credit), (degraded, 0.0)):
                yield _Case(UtteranceAudio(unmarked, corpus.phones, heard, stops=intervals), truths, credit)
                yield _Case(UtteranceAudio(replace(unmarked, phones=()), corpus.phones, heard), truths, credit)


def observe(
    marked: MarkedCorpus, models: Models, augmentation: Augmentation, ambience: Tensor | None, seed: int
) -> Observations:
    """A row for each burst that the detector of `models` gives in a corpus that it has not heard."""
    torch.manual_seed(seed)
    cues = [torch.zeros(0, len(CUES), dtype=torch.float64)]
    answers = []
    for group in in_groups(
        _cases(marked, models.decoder, augmentation, ambience), lambda _: 1, 4 * _UTTERANCES_AT_ONCE
    ):
        cases = {case.source: case for case in group}
        timed = time_stops([case.source for case in group], models)
        bursts = timed.table.burst - timed.offsets
        vots = timed.table.voicing_onset - timed.table.burst
        cues.append(timed.table.cues[~bursts.isnan()])
        for token, burst, vot in zip(timed.tokens, bursts.tolist(), vots.tolist(), strict=True):
            if not math.isnan(burst):
                case = cases[token.source]
                *others, timing = _answers(case.truths, burst, vot, bool(token.stop.phone))
                answers.append([*others, case.credit if timing == 0 else timing])
    return Observations(torch.cat(cues), torch.tensor(answers, dtype=torch.float64).view(-1, len(QUESTIONS)))


def calibrate(by_corpus: Sequence[Sequence[Observations]]) -> Calibration:
    """From each corpus's observations in some folds. Every corpus counts alike, whatever its size."""
    corpora = [Observations(*map(torch.cat, zip(*folds, strict=True))) for folds in by_corpus if folds]
    mean_rows = sum(len(each.cues) for each in corpora) / len(corpora)
    weights = [torch.full((len(each.cues),), mean_rows / max(len(each.cues), 1)) for each in corpora]
    cues = torch.cat([each.cues for each in corpora])
    answers = torch.cat([each.answers for each in corpora])
    return Calibration.fit(cues, answers, torch.cat(weights).double())
