"""This module gives what speaks against each stop's VOT: plain faults, and the cues to its probability."""

import torch
from torch import Tensor

from stopnet.audio.units import MS
from stopnet.landmarks.calibration import CUES, QUESTIONS
from stopnet.landmarks.constraints import Constraints
from stopnet.landmarks.decisions import Bursts, Voicing, outside_label, seeks_sign
from stopnet.landmarks.evidence import Evidence
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.timeline import Timeline
from stopnet.landmarks.voicing_checks import SUSTAINED, has_faint_bar

_PAUSE = 150  # ms of a recording before a burst, from which a detector tells a faint voice bar from hum
_NO_LAG = 10  # ms of VOT, under which a burst may be a vowel's first pulse


def _audio_contradicts_lag(
    timeline: Timeline,
    found: Evidence,
    constraints: Constraints,
    bursts: Bursts,
    voicing: Voicing,
    settings: DecoderSettings,
) -> Tensor:
    """Flag a positive VOT whose voicing falls silent at once, or whose recording starts in a faint voice bar."""
    recording_start, recording_end = timeline.extents(found.burst)
    has_lag = (voicing.onset >= bursts.time) & constraints.voicing_onset.isnan()
    contradicts = has_lag & (found.falls_silent > 0) & (found.release_end + SUSTAINED * MS <= recording_end)
    lacks_pause = has_lag & seeks_sign(constraints, settings) & (bursts.time < recording_start + _PAUSE * MS)
    if lacks_pause.any():
        contradicts[lacks_pause] |= has_faint_bar(timeline, bursts.time[lacks_pause], found.release_end[lacks_pause])
    return contradicts


def _has_rival_burst(found: Evidence, bursts: Bursts, voicing: Voicing, settings: DecoderSettings) -> Tensor:
    """Flag a stop whose label has an earlier burst, or which may be only the end of the previous stop's release.

    After a silent gap, as in an ejective, the start of a vowel looks like a burst with almost no VOT.
    """
    is_in_a_release = torch.zeros_like(bursts.released)
    is_in_a_release[bursts.released] = bursts.overruns[bursts.released].roll(1)
    starts_voiced = (voicing.onset - bursts.time).abs() < _NO_LAG * MS
    return (found.earlier_burst > settings.labelled_burst) | (is_in_a_release & starts_voiced)


def plain_doubts(
    timeline: Timeline,
    found: Evidence,
    constraints: Constraints,
    bursts: Bursts,
    voicing: Voicing,
    settings: DecoderSettings,
) -> dict[str, Tensor]:
    """Flag the stops that each reason makes doubtful, whatever the probability of their VOT."""
    is_automatic = bursts.released & ~constraints.is_marked
    is_contradicted = _audio_contradicts_lag(timeline, found, constraints, bursts, voicing, settings)
    return {
        "burst outside its label": is_automatic & (outside_label(found, constraints) > settings.outside_label * MS),
        "another burst before it": is_automatic & _has_rival_burst(found, bursts, voicing, settings),
        "unclear voicing": voicing.is_unclear | is_contradicted,
        "narrow band": is_automatic & (found.high_band_level < settings.narrow_band),
    }


def calibration_cues(found: Evidence, constraints: Constraints, bursts: Bursts, voicing: Voicing) -> Tensor:
    """`(stops, len(CUES))`. Probabilities count by their log-odds."""

    def log_odds(probability: Tensor) -> Tensor:
        return probability.logit(eps=0.01)

    in_label = constraints.is_labelled
    prevoiced = voicing.is_prevoiced
    fills_closure = prevoiced & (voicing.onset == found.closure_bound)
    cues = {
        "constant": torch.ones_like(found.burst),
        "in a label": in_label,
        "must be released": constraints.must_be_released,
        "outside its label": outside_label(found, constraints).nan_to_num().clamp(0, 50 * MS) / (10 * MS),
        "burst in a label": log_odds(bursts.probability) * in_label,
        "burst alone": log_odds(bursts.probability) * ~in_label,
        "burst stands out": log_odds(found.burst_share),
        "burst contrast": found.contrast.clamp(0, 40) / 10,
        "first period": (found.release_end - found.voicing_start) / (10 * MS),
        "voiced burst": found.voiced_probability,
        "closure": log_odds(found.closed),
        "closure start": log_odds(found.closure_probability) * fills_closure,
        "friction": log_odds(found.friction),
        "sonorant after": log_odds(found.sonorant_probability),
        "prevoiced": prevoiced,
        "sign": log_odds(found.prevoiced_probability.where(prevoiced, 1 - found.prevoiced_probability)),
        "sign contradicted": ~found.closure_bound.isnan() & ((found.voiced_share > 0.5) != prevoiced),
        "release": ((found.release_end - found.burst) / (20 * MS)).log(),
        "release end": log_odds(found.end_share) * ~prevoiced,
        "bar start": log_odds(found.bar_start_share) * (prevoiced & ~fills_closure),
        "bar fills closure": fills_closure,
    }
    return torch.stack([cues[name].double() for name in CUES], dim=1)


def open_questions(constraints: Constraints, settings: DecoderSettings) -> Tensor:
    seeks_voicing = constraints.voicing_onset.isnan()
    is_open = {
        "burst": ~constraints.is_marked,
        "sign": seeks_voicing & seeks_sign(constraints, settings),
        "timing": seeks_voicing,
    }
    return torch.stack([is_open[question] for question in QUESTIONS], dim=1)
