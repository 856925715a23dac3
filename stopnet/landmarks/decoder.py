"""The one decoder: from a detector's output and what is known of each stop, to a table of their times and doubts."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.units import MS
from stopnet.landmarks.calibration import CUES, QUESTIONS
from stopnet.landmarks.constraints import Columns, Constraints
from stopnet.landmarks.detector import DetectorOutput
from stopnet.landmarks.evidence import Evidence, gather_evidence
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable, distance_outside
from stopnet.landmarks.timeline import Timeline
from stopnet.runtime.devices import batch_stops
from stopnet.runtime.threads import for_each_batch

DOUBTS = ("burst outside its label", "unclear voicing", "narrow band", "damaged audio")


@dataclass(frozen=True)
class StopTable(Columns):
    """Each field is `(stops,)` on the CPU. Times are float64 samples on the timeline, and NaN where there is none.

    Args:
        burst: The user's, or else the sharpest rise of energy near the detector's. An unreleased stop has none.
        voicing_onset: Before the burst, if the stop is prevoiced.
        voicing_after: Where voicing follows the release.
        closure_start: Only where it can be heard.
        closure_voicing: The share of the closure that is voiced.
        start: Of the closure, or of the burst where the closure cannot be heard.
        end: Of the release.
        likeliest_burst: The detector's own best guess, even at a stop that has no burst. Stop models learn from these.
        likeliest_release_end: The same, for the release's end.
        likeliest_closure_start: The same, for the closure's start.
        burst_probability: That there is a burst there.
        voiced_probability: That it is a voiced stop's.
        closure_probability: That the closure starts there.
        sonorant_probability: That a sonorant follows.
        doubts: `(stops, len(DOUBTS))`: what is plainly wrong with each stop.
        cues: `(stops, len(CUES))`: what bears on the probability that its VOT is right.
        open_questions: `(stops, len(QUESTIONS))`: those that no mark of the user's has answered.
    """

    burst: Tensor
    voicing_onset: Tensor
    voicing_after: Tensor
    closure_start: Tensor
    closure_voicing: Tensor
    start: Tensor
    end: Tensor
    likeliest_burst: Tensor
    likeliest_release_end: Tensor
    likeliest_closure_start: Tensor
    burst_probability: Tensor
    voiced_probability: Tensor
    closure_probability: Tensor
    sonorant_probability: Tensor
    doubts: Tensor
    cues: Tensor
    open_questions: Tensor

    @property
    def landmarks(self) -> LandmarkTable:
        """The best guesses. There, the voicing onset is the release's end."""
        return LandmarkTable.of(
            self.likeliest_burst, voicing_onset=self.likeliest_release_end, voicing_offset=self.likeliest_closure_start
        )


class _Bursts(NamedTuple):
    """`time` is NaN where a stop is not `released`, and `sharp` is where its burst would be.

    A release that `overruns` has taken the next stop's. No voicing can be heard to start before `earliest_voicing`.
    """

    time: Tensor
    sharp: Tensor
    probability: Tensor
    released: Tensor
    overruns: Tensor
    earliest_voicing: Tensor


class _Voicing(NamedTuple):
    onset: Tensor
    after_release: Tensor
    is_prevoiced: Tensor
    is_unclear: Tensor


def _outside_label(found: Evidence, constraints: Constraints) -> Tensor:
    """By how many samples each burst that was sought in a label lies outside it. NaN for any other."""
    labels = torch.stack([constraints.label_start, constraints.label_end], dim=1)
    return distance_outside(labels, found.burst).where(constraints.burst.isnan(), torch.nan)


def _own_burst_probability(found: Evidence, constraints: Constraints, settings: DecoderSettings) -> Tensor:
    """Zero for another sound's burst. Of two labels that claim one, that which ends nearer its release wins."""
    was_sought = constraints.burst.isnan()
    is_shared = (found.burst.diff().abs() <= settings.same_burst * MS) & (constraints.speaker.diff() == 0)
    shared = (is_shared & was_sought[1:] & was_sought[:-1]).nonzero()[:, 0]
    distance = (found.release_end - constraints.label_end).abs()
    losers = shared + (distance[shared] < distance[shared + 1])
    is_far = _outside_label(found, constraints) > settings.another_phone * MS
    return found.burst_probability.index_fill(0, losers, 0).masked_fill(is_far, 0)


def _overruns_next_burst(found: Evidence, released: Tensor, speakers: Tensor) -> Tensor:
    """Which releases end after the same speaker's next burst, and so have taken that stop's release."""
    rows = released.nonzero()[:, 0]
    earlier = rows[:-1]
    later = rows[1:]
    overruns = (found.release_end[earlier] > found.burst[later]) & (speakers[earlier] == speakers[later])
    return torch.zeros_like(released).index_fill(0, earlier[overruns], True)


def _is_prevoiced(found: Evidence, settings: DecoderSettings) -> Tensor:
    """Where the closure is known, its voiced share must agree, unless the detector is sure."""
    mostly_voiceless = ~found.closure_bound.isnan() & (found.voiced_share <= 0.5)
    return found.prevoiced_probability > torch.where(mostly_voiceless, settings.sure_prevoicing, 0.5)


def _voice_bar_starts(found: Evidence, constraints: Constraints) -> Tensor:
    """No bar starts before its closure. One that cannot be made out is taken to fill the closure, or else the label."""
    whole_closures = found.closure_bound.where(~found.closure_bound.isnan(), constraints.label_start)
    return found.bar_start.fmax(found.closure_bound).where(found.has_bar > 0, whole_closures)


def _bursts(found: Evidence, constraints: Constraints, timeline: Timeline, settings: DecoderSettings) -> _Bursts:
    recording_start, recording_end = timeline.extents(found.burst)
    probability = _own_burst_probability(found, constraints, settings)
    needed = torch.where(constraints.must_be_released, settings.expected_burst, settings.labelled_burst)
    released = (probability >= needed.double()) | ~constraints.burst.isnan()
    released &= (found.burst < recording_end) & ~(constraints.burst < recording_start)
    latest = found.release_end - settings.shortest_release * MS
    sharp = (found.sharp_burst + settings.burst_offset).minimum(latest).maximum(recording_start)
    return _Bursts(
        time=constraints.burst.where(constraints.is_marked, sharp).where(released, torch.nan),
        sharp=sharp,
        probability=probability,
        released=released,
        overruns=_overruns_next_burst(found, released, constraints.speaker),
        earliest_voicing=recording_start + settings.at_the_start * MS,
    )


def _voicing(found: Evidence, constraints: Constraints, bursts: _Bursts, settings: DecoderSettings) -> _Voicing:
    """The voicing after the release and the voicing before it, of which one is the onset."""
    at_search_limit = found.at_search_limit > 0
    voicing_follows = constraints.before_sonorant | (found.sonorant_probability > 0.5) | (constraints.sign > 0)
    has_lag = bursts.released & voicing_follows & ~bursts.overruns & ~at_search_limit
    earliest_end = (bursts.sharp + settings.shortest_release * MS).minimum(found.release_end)
    lag_end = (found.voicing_start + settings.onset_offset).maximum(earliest_end).where(has_lag, torch.nan)
    lead_start = _voice_bar_starts(found, constraints)
    lead_start = lead_start.where((lead_start > bursts.earliest_voicing) & (lead_start < bursts.time), torch.nan)

    sign_is_sought = (constraints.sign == 0) & (not settings.positive_only)
    prevoiced = (_is_prevoiced(found, settings) & sign_is_sought) | (constraints.sign < 0)
    is_given = ~constraints.voicing_onset.isnan() & bursts.released
    onset = constraints.voicing_onset.where(is_given, torch.where(prevoiced, lead_start, lag_end))
    lacks_its_bar = prevoiced & (lead_start.isnan() | (found.has_bar == 0))
    is_unclear = at_search_limit | lacks_its_bar
    return _Voicing(
        onset=onset,
        after_release=onset.where(onset >= bursts.time, lag_end),
        is_prevoiced=prevoiced,
        is_unclear=is_unclear & bursts.released & ~is_given,
    )


def _cues(found: Evidence, constraints: Constraints, bursts: _Bursts, voicing: _Voicing) -> Tensor:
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
        "outside its label": _outside_label(found, constraints).nan_to_num().clamp(0, 50 * MS) / (10 * MS),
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


def _open_questions(constraints: Constraints, settings: DecoderSettings) -> Tensor:
    seeks_voicing = constraints.voicing_onset.isnan()
    is_open = {
        "burst": ~constraints.is_marked,
        "sign": seeks_voicing & (constraints.sign == 0) & (not settings.positive_only),
        "timing": seeks_voicing,
    }
    return torch.stack([is_open[question] for question in QUESTIONS], dim=1)


def decode(output: DetectorOutput, constraints: Constraints, settings: DecoderSettings) -> StopTable:
    """The stop that best fits each constraint.

    Example:
        >>> audio = Audio.open(SAMPLE / "dr2-faem0" / "sx222.flac")
        >>> output = detect(stopnet.load("landmarks"), Timeline([audio]))
        >>> label = Constraints.in_labels(torch.tensor([[8520.0, 10460.0]]).double())
        >>> stops = decode(output, label, DecoderSettings())
        >>> round(float(stops.burst) / 16000, 2), round(float(stops.voicing_onset) / 16000, 2)
        (0.58, 0.65)
    """
    if not len(constraints):
        return decode(output, Constraints.at_bursts(torch.zeros(1).double()), settings)[:0]
    size = batch_stops(output.logits.device)
    batches = [constraints[start : start + size] for start in range(0, len(constraints), size)]
    parts = for_each_batch(lambda batch: gather_evidence(output, batch, settings), batches, output.logits.device)
    found = Evidence.concatenate(list(parts))
    bursts = _bursts(found, constraints, output.timeline, settings)
    voicing = _voicing(found, constraints, bursts, settings)
    released = bursts.released
    start = found.heard_closure.fmin(bursts.sharp)
    next_start = start.roll(-1).maximum(found.burst + settings.same_burst * MS)
    end = found.release_end.where(~bursts.overruns, next_start)

    is_automatic = released & ~constraints.is_marked
    margin = settings.loss_margin * MS
    earliest = constraints.label_start.fmin(start.where(released, torch.nan)).fmin(voicing.onset).fmin(found.burst)
    last = constraints.label_end.fmax(end.where(released, torch.nan)).fmax(found.burst)
    doubts = {
        "burst outside its label": is_automatic & (_outside_label(found, constraints) > settings.outside_label * MS),
        "unclear voicing": voicing.is_unclear,
        "narrow band": is_automatic & (found.high_band_level < settings.narrow_band),
        "damaged audio": output.timeline.touches_untrusted(earliest - margin, last + margin),
    }
    return StopTable(
        burst=bursts.time,
        voicing_onset=voicing.onset,
        voicing_after=voicing.after_release,
        closure_start=found.heard_closure,
        closure_voicing=found.voiced_share.where(released, torch.nan),
        start=start,
        end=end,
        likeliest_burst=found.burst,
        likeliest_release_end=found.release_end,
        likeliest_closure_start=found.closure_start,
        burst_probability=bursts.probability,
        voiced_probability=found.voiced_probability,
        closure_probability=found.closure_probability,
        sonorant_probability=found.sonorant_probability,
        doubts=torch.stack([doubts[reason] for reason in DOUBTS], dim=1),
        cues=_cues(found, constraints, bursts, voicing),
        open_questions=_open_questions(constraints, settings),
    )
