"""This module decides from the evidence where each stop's burst is, and where its voicing starts."""

from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.units import MS
from stopnet.landmarks.constraints import Constraints
from stopnet.landmarks.detector import DetectorOutput
from stopnet.landmarks.evidence import Evidence, gather_evidence
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import distance_outside
from stopnet.landmarks.timeline import Timeline


class Bursts(NamedTuple):
    """`time` is NaN where a stop is not `released`, and `sharp` is where its burst would be.

    A release that `overruns` has taken the next stop's. No voicing can be heard to start before `earliest_voicing`.
    """

    time: Tensor
    sharp: Tensor
    probability: Tensor
    released: Tensor
    overruns: Tensor
    earliest_voicing: Tensor


class Voicing(NamedTuple):
    onset: Tensor
    after_release: Tensor
    is_prevoiced: Tensor
    is_unclear: Tensor


def outside_label(found: Evidence, constraints: Constraints) -> Tensor:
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
    is_far = outside_label(found, constraints) > settings.another_phone * MS
    return found.burst_probability.index_fill(0, losers, 0).masked_fill(is_far, 0)


def _successive_bursts(released: Tensor, speakers: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows of the earlier and the later stop in each pair of one speaker's successive bursts."""
    rows = released.nonzero()[:, 0]
    earlier = rows[:-1]
    later = rows[1:]
    is_one_speaker = speakers[earlier] == speakers[later]
    return earlier[is_one_speaker], later[is_one_speaker]


def _overruns_next_burst(found: Evidence, released: Tensor, speakers: Tensor) -> Tensor:
    """Flag the releases that end after the same speaker's next burst, and so have taken that stop's release."""
    earlier, later = _successive_bursts(released, speakers)
    overruns = found.release_end[earlier] > found.burst[later]
    return torch.zeros_like(released).index_fill(0, earlier[overruns], True)


def seeks_sign(constraints: Constraints, settings: DecoderSettings) -> Tensor:
    return (constraints.sign == 0) & (not settings.positive_only)


def _is_prevoiced(found: Evidence, settings: DecoderSettings) -> Tensor:
    """Where the closure is known, its voiced share must agree, unless the detector is sure."""
    mostly_voiceless = ~found.closure_bound.isnan() & (found.voiced_share <= 0.5)
    return found.prevoiced_probability > torch.where(mostly_voiceless, settings.sure_prevoicing, 0.5)


def _voice_bar_starts(found: Evidence, constraints: Constraints) -> Tensor:
    """No bar starts before its closure. One that cannot be made out is taken to fill the closure, or else the label."""
    whole_closures = found.closure_bound.where(~found.closure_bound.isnan(), constraints.label_start)
    return found.bar_start.fmax(found.closure_bound).where(found.has_bar > 0, whole_closures)


def decide_bursts(found: Evidence, constraints: Constraints, timeline: Timeline, settings: DecoderSettings) -> Bursts:
    recording_start, recording_end = timeline.extents(found.burst)
    probability = _own_burst_probability(found, constraints, settings)
    needed = torch.where(constraints.must_be_released, settings.expected_burst, settings.labelled_burst)
    released = (probability >= needed.double()) | ~constraints.burst.isnan()
    released &= (found.burst < recording_end) & ~(constraints.burst < recording_start)
    latest = found.release_end - settings.shortest_release * MS
    sharp = (found.sharp_burst + settings.burst_offset).minimum(latest).maximum(recording_start)
    return Bursts(
        time=constraints.burst.where(constraints.is_marked, sharp).where(released, torch.nan),
        sharp=sharp,
        probability=probability,
        released=released,
        overruns=_overruns_next_burst(found, released, constraints.speaker),
        earliest_voicing=recording_start + settings.at_the_start * MS,
    )


def after_previous_bursts(
    output: DetectorOutput, found: Evidence, constraints: Constraints, bursts: Bursts, settings: DecoderSettings
) -> Evidence:
    """Search again for each closure and voice bar that would start before the same speaker's previous burst."""
    earlier, later = _successive_bursts(bursts.released, constraints.speaker)
    limits = bursts.time[earlier] + MS
    follows = limits < found.burst[later]
    starts_too_soon = follows & (found.closure_bound.fmin(found.bar_start)[later] < limits)
    if not starts_too_soon.any():
        return found
    stops = later[starts_too_soon]
    limited = replace(constraints[stops], previous_burst=limits[starts_too_soon])
    return found.with_rows(stops, gather_evidence(output, limited, settings))


def decide_voicing(found: Evidence, constraints: Constraints, bursts: Bursts, settings: DecoderSettings) -> Voicing:
    """The voicing after the release and the voicing before it, of which one is the onset."""
    at_search_limit = found.at_search_limit > 0
    voicing_follows = constraints.before_sonorant | (found.sonorant_probability > 0.5) | (constraints.sign > 0)
    has_lag = bursts.released & voicing_follows & ~bursts.overruns & ~at_search_limit
    earliest_end = (bursts.sharp + settings.shortest_release * MS).minimum(found.release_end)
    lag_end = (found.voicing_start + settings.onset_offset).maximum(earliest_end).where(has_lag, torch.nan)
    lead_start = _voice_bar_starts(found, constraints)
    lead_start = lead_start.where((lead_start > bursts.earliest_voicing) & (lead_start < bursts.time), torch.nan)

    prevoiced = (_is_prevoiced(found, settings) & seeks_sign(constraints, settings)) | (constraints.sign < 0)
    is_given = ~constraints.voicing_onset.isnan() & bursts.released
    onset = constraints.voicing_onset.where(is_given, torch.where(prevoiced, lead_start, lag_end))
    lacks_its_bar = prevoiced & (lead_start.isnan() | (found.has_bar == 0))
    is_unclear = at_search_limit | lacks_its_bar
    return Voicing(
        onset=onset,
        after_release=onset.where(onset >= bursts.time, lag_end),
        is_prevoiced=prevoiced,
        is_unclear=is_unclear & bursts.released & ~is_given,
    )
