"""Which stops each speaker has, and when their bursts and voicing come: from the detector, or from the user's marks."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from stopnet.annotation import acoustics, doubts
from stopnet.annotation.infer import Timeline
from stopnet.annotation.timed import Speech, TimedStop, edges_on_timeline, in_order, unlabelled_stop
from stopnet.corpus.signs import with_sign
from stopnet.corpus.stops import Landmarks, Stop, assign_marks, before_sonorant
from stopnet.corpus.utterance import MS, Mark
from stopnet.devices import batch_stops
from stopnet.landmarks.detector import LIKELY, LISTED, Detections, DetectorOutput, burst_threshold
from stopnet.landmarks.table import LandmarkTable, as_samples, as_times, distance_outside
from stopnet.landmarks.voicing import ClosureVoicing, read_voicing

_SAME_EVENT = 5 * MS
_SHORTEST_RELEASE = 3 * MS
_AT_THE_START = 4 * MS  # of a recording, where a voice bar may have begun before it


def _heard_closures(found: Detections) -> Tensor:
    return found.landmarks.voicing_offset.where(found.closure_probability >= LIKELY, torch.nan)


def _before_next_burst(found: Detections, released: Tensor, speakers: Tensor) -> Tensor:
    """Which releases end before the same speaker's next burst. One that does not has taken that stop's release."""
    table = found.landmarks
    rows = released.nonzero()[:, 0]
    earlier = rows[:-1]
    later = rows[1:]
    overruns = (table.voicing_onset[earlier] > table.burst[later]) & (speakers[earlier] == speakers[later])
    return torch.ones_like(released).index_fill(0, earlier[overruns], False)


def _voice_bar_starts(pairs: list[tuple[Speech, Stop]], voicing: ClosureVoicing, closures: Tensor) -> Tensor:
    """No bar starts before its closure. One that cannot be made out is taken to fill the closure, or else the label."""
    labels = as_times(stop.start + speech.offset if stop.phone else None for speech, stop in pairs)
    whole_closures = closures.where(~closures.isnan(), labels)
    return voicing.bar_start.fmax(closures).where(voicing.has_bar, whole_closures)


def _sharp_bursts(timeline: Timeline, table: LandmarkTable, output: DetectorOutput) -> Tensor:
    batches = table.burst.to(output.logits.device).split(batch_stops(output.logits.device))
    bursts = torch.cat([acoustics.sharpen_bursts(timeline, batch) for batch in batches]).cpu()
    return (bursts + output.convention.burst_offset).minimum(table.voicing_onset - _SHORTEST_RELEASE)


def _timed(
    timeline: Timeline,
    output: DetectorOutput,
    pairs: list[tuple[Speech, Stop]],
    found: Detections,
    sharp_bursts: Tensor,
    released: Tensor,
    speakers: Tensor,
) -> list[TimedStop]:
    """The stops of `pairs`, with what was `found` for those that are `released`. `speakers` numbers their speeches."""
    table = found.landmarks
    offsets = as_times(speech.offset for speech, _ in pairs)
    closures = _heard_closures(found)
    closures = closures.where(closures > offsets + _AT_THE_START, torch.nan)
    labelled_sonorant = torch.tensor([before_sonorant(stop, speech.phones) for speech, stop in pairs])
    voiced_next = labelled_sonorant | (found.sonorant_probability > 0.5)
    voiced_next &= _before_next_burst(found, released, speakers) & ~found.at_search_limit
    lags = table.voicing_onset.where(voiced_next & released, torch.nan)

    voicing = read_voicing(output, table.burst, closures)
    prevoiced = voicing.prevoiced & (not output.convention.positive_only)
    sharp_bursts = sharp_bursts.maximum(offsets)
    leads = _voice_bar_starts(pairs, voicing, closures)
    leads = leads.where((leads > offsets + _AT_THE_START) & (leads < sharp_bursts), torch.nan)
    onsets = torch.where(prevoiced, leads, lags)
    reasons = doubts.find_doubts(timeline, pairs, found, voicing, closures, onsets, output)

    def local(times: Tensor) -> list[int | None]:
        return as_samples(times - offsets)

    bursts = local(sharp_bursts.where(released, torch.nan))
    model_bursts = local(table.burst.where(released, torch.nan))  # as stop models were trained
    release_ends = local(table.voicing_onset.where(released, torch.nan))
    marks = [None if burst is None else Mark(burst, onset) for burst, onset in zip(bursts, local(onsets), strict=True)]
    columns = (
        [stop for _, stop in pairs],
        marks,
        map(Landmarks, model_bursts, release_ends, local(table.voicing_offset)),
        local(closures),
        local(lags),
        voicing.share.where(released, torch.nan).tolist(),
        found.burst_probability.tolist(),
        [why if mark else () for why, mark in zip(reasons, marks, strict=True)],
    )
    return list(itertools.starmap(TimedStop, zip(*columns, strict=True)))


def _split(timed: list[TimedStop], counts: list[int]) -> list[list[TimedStop]]:
    remaining = iter(timed)
    return [list(itertools.islice(remaining, count)) for count in counts]


def _without_borrowed_bursts(found: Detections, intervals: Tensor, speakers: Tensor) -> Detections:
    """Of two stops in a row that claim one burst, it belongs to the one whose label ends nearer its release."""
    table = found.landmarks
    shared = ((table.burst.diff().abs() <= _SAME_EVENT) & (speakers.diff() == 0)).nonzero()[:, 0]
    distance = (table.voicing_onset - intervals[:, 1]).abs()
    losers = shared + (distance[shared] < distance[shared + 1])
    outside = distance_outside(intervals, table.burst)
    probabilities = found.burst_probability.index_fill(0, losers, 0).masked_fill(outside > doubts.ANOTHER_PHONES, 0)
    return replace(found, burst_probability=probabilities)


def _time_labelled(timeline: Timeline, output: DetectorOutput, speeches: Sequence[Speech]) -> list[list[TimedStop]]:
    by_speech = [speech.labelled_stops() for speech in speeches]
    pairs = [(speech, stop) for speech, stops in zip(speeches, by_speech, strict=True) for stop in stops]
    if not pairs:
        return [[] for _ in speeches]
    counts = [len(stops) for stops in by_speech]
    speakers = torch.repeat_interleave(torch.tensor(counts))
    intervals = edges_on_timeline(pairs)
    found = _without_borrowed_bursts(output.inside(intervals), intervals, speakers)
    thresholds = torch.tensor([burst_threshold(stop, speech.phones) for speech, stop in pairs], dtype=torch.float64)
    ends = as_times(speech.offset + speech.length for speech, _ in pairs)
    released = found.has_burst(thresholds) & (found.landmarks.burst < ends)
    sharp_bursts = _sharp_bursts(timeline, found.landmarks, output)
    return _split(_timed(timeline, output, pairs, found, sharp_bursts, released, speakers), counts)


def _time_unlabelled(timeline: Timeline, output: DetectorOutput, speeches: Sequence[Speech]) -> list[list[TimedStop]]:
    everywhere = output.find_bursts(LISTED) if speeches else torch.zeros(0)
    bursts = [everywhere[(everywhere >= each.offset) & (everywhere < each.offset + each.length)] for each in speeches]
    counts = [len(times) for times in bursts]
    if not any(counts):
        return [[] for _ in speeches]
    speakers = torch.repeat_interleave(torch.tensor(counts))
    found = output.at(torch.cat(bursts))
    table = found.landmarks
    released = torch.ones_like(speakers, dtype=torch.bool)
    owners = [speeches[index] for index in speakers.tolist()]
    offsets = as_times(speech.offset for speech in owners)
    sharp_bursts = _sharp_bursts(timeline, table, output)
    starts = _heard_closures(found).fmin(sharp_bursts).maximum(offsets)
    next_starts = torch.maximum(starts.roll(-1), table.burst + _SAME_EVENT)
    ends = table.voicing_onset.where(_before_next_burst(found, released, speakers), next_starts)
    spans = (torch.stack([starts, ends], dim=1) - offsets[:, None]).long().tolist()
    pairs = [(speech, unlabelled_stop(speech.utterance, *span)) for speech, span in zip(owners, spans, strict=True)]
    return _split(_timed(timeline, output, pairs, found, sharp_bursts, released, speakers), counts)


def with_signs(timeline: Timeline, output: DetectorOutput, speech: Speech, marks: Sequence[Mark]) -> list[Mark]:
    """The marks, of which those without a sign now end or start at the edge where the burst is."""
    if all(mark.signed for mark in marks):
        return list(marks)
    times = as_times(time + speech.offset for mark in marks for time in mark.span)
    at_start, at_end = output.at(times).burst_probability.view(-1, 2).unbind(1)
    evidence = (at_end - at_start).tolist()
    audio = timeline.recordings[timeline.recording_at(speech.offset)]
    return [with_sign(mark, audio, value) for mark, value in zip(marks, evidence, strict=True)]


def time_marked(output: DetectorOutput, speech: Speech, pairs: list[tuple[Stop | None, Mark]]) -> list[TimedStop]:
    """Stops from the user's marks. The detector adds what a mark does not say, and its own belief in the burst."""
    if not pairs:
        return []
    bursts = as_times(mark.burst + speech.offset for _, mark in pairs)
    found = output.at(bursts)
    heard = _heard_closures(found)
    shares = read_voicing(output, bursts, heard).share.tolist()
    closures = as_samples(heard - speech.offset)
    guesses = as_samples(found.landmarks.voicing_offset - speech.offset)
    voiced_next = (found.sonorant_probability > 0.5) & ~found.at_search_limit
    lags = as_samples(found.landmarks.voicing_onset.where(voiced_next, torch.nan) - speech.offset)
    timed = []
    for index, (stop, mark) in enumerate(pairs):
        stop = stop or unlabelled_stop(speech.utterance, *mark.span)
        if not 0 <= mark.burst < speech.length:
            timed.append(TimedStop(stop, None, burst_probability=0.0, source="marks"))
            continue
        prevoiced = mark.voicing_onset is not None and mark.voicing_onset < mark.burst
        voicing_after = lags[index] if prevoiced else mark.voicing_onset
        landmarks = Landmarks(mark.burst, voicing_after or mark.voicing_onset, guesses[index])
        probability = float(found.burst_probability[index])
        timed.append(
            TimedStop(stop, mark, landmarks, closures[index], voicing_after, shares[index], probability, source="marks")
        )
    return timed


def _time_from_own_marks(timeline: Timeline, output: DetectorOutput, speech: Speech) -> list[TimedStop]:
    """A mark that lies near no labelled stop gets a row of its own."""
    stops = speech.labelled_stops()
    assigned, left_over = assign_marks(stops, with_signs(timeline, output, speech, speech.utterance.marks or ()))
    pairs: list[tuple[Stop | None, Mark]] = [(stop, mark) for stop, mark in zip(stops, assigned, strict=True) if mark]
    pairs += [(None, mark) for mark in left_over]
    unmarked = [TimedStop(stop, None, source="marks") for stop, mark in zip(stops, assigned, strict=True) if not mark]
    return in_order([*time_marked(output, speech, pairs), *unmarked])


def time_stops(timeline: Timeline, output: DetectorOutput, speeches: Sequence[Speech]) -> list[list[TimedStop]]:
    """Each speech's stops before corrections: by its own marks, or inside its labels, or found in its audio."""
    automatic = [speech for speech in speeches if speech.utterance.marks is None]
    labelled = iter(_time_labelled(timeline, output, [each for each in automatic if each.utterance.phones]))
    unlabelled = iter(_time_unlabelled(timeline, output, [each for each in automatic if not each.utterance.phones]))
    timed = []
    for speech in speeches:
        if speech.utterance.marks is not None:
            timed.append(_time_from_own_marks(timeline, output, speech))
        else:
            timed.append(next(labelled) if speech.utterance.phones else in_order(next(unlabelled)))
    return timed
