"""Which stops each speaker has, and when their bursts and voicing come: from the detector, marks and corrections."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stopnet.annotation import acoustics
from stopnet.annotation.corrections import SAME_BURST, Original, Slot, nearby, overlap
from stopnet.annotation.infer import Timeline
from stopnet.corpus.marks import mark_from_interval, note_of, with_sign
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.stops import MARK_REACH, Landmarks, Stop, assign_marks, before_sonorant, find_stops, word_at
from stopnet.corpus.utterance import MS, Interval, Mark, Utterance
from stopnet.landmarks.detector import Detections, DetectorOutput, burst_threshold
from stopnet.landmarks.table import as_samples, as_times, edges

LIKELY = 0.3  # the detector's probability from which an unlabelled burst, a closure's start or voicing is believed
_SHARED_BURST = 5 * MS
_BATCH = 256


@dataclass(frozen=True)
class Speech:
    """One speaker's `utterance`, whose audio starts at `offset` on a timeline and has `length` samples.

    `stops` replaces the stops that the labels give.
    """

    utterance: Utterance
    phones: PhoneSet
    offset: int
    length: int
    stops: list[Stop] | None = None

    def labelled_stops(self) -> list[Stop]:
        return find_stops(self.utterance, self.phones) if self.stops is None else self.stops


@dataclass(frozen=True)
class TimedStop:
    """A stop with its times, in samples of its own recording.

    Args:
        mark: Its burst and voicing onset, or None if it has no burst.
        landmarks: What a stop model is given. There, the voicing onset is the release's end.
        closure_start: Only where it can be heard.
        source: `marks` if the user gave the times, or took them away, and otherwise `auto`.
        correction: The user's edit of an output TextGrid that made it so.
    """

    stop: Stop
    mark: Mark | None
    landmarks: Landmarks = Landmarks()  # noqa: RUF009 (a tuple, so nothing is shared)
    closure_start: int | None = None
    burst_probability: float | None = None
    source: str = "auto"
    correction: Slot | None = None

    @property
    def vot_span(self) -> tuple[int, int] | None:
        return self.mark.span if self.mark and self.mark.voicing_onset is not None else None


def _shifted(times: Tensor, offsets: Tensor) -> list[int | None]:
    return as_samples(times - offsets)


def _voicing_onsets(timeline: Timeline, found: Detections, voiced_next: Tensor, device: torch.device) -> Tensor:
    """The start of prevoicing, or else the release's end where voiced sound follows it, or else NaN."""
    table = found.landmarks
    closures = table.voicing_offset.where(found.closure_probability >= LIKELY, torch.nan)
    voiced = (found.voiced_probability >= LIKELY).nonzero()[:, 0]
    leads = torch.full_like(table.burst, torch.nan)
    for rows in voiced.split(_BATCH) if len(voiced) else ():
        times = (column[rows].to(device) for column in (table.burst, table.voicing_onset, closures))
        leads[rows] = acoustics.prevoicing(timeline, *times).cpu()
    lags = table.voicing_onset.where(voiced_next | (found.sonorant_probability > 0.5), torch.nan)
    return leads.fmin(lags)


def _timed(stops: list[Stop], offsets: Tensor, found: Detections, released: Tensor, onsets: Tensor) -> list[TimedStop]:
    table = found.landmarks
    columns = zip(
        stops,
        _shifted(table.burst.where(released, torch.nan), offsets),
        _shifted(table.voicing_onset.where(released, torch.nan), offsets),
        _shifted(table.voicing_offset, offsets),
        _shifted(onsets, offsets),
        (found.closure_probability >= LIKELY).tolist(),
        found.burst_probability.tolist(),
        strict=True,
    )
    return [
        TimedStop(
            stop,
            mark=None if burst is None else Mark(burst, onset),
            landmarks=Landmarks(burst, release_end, closure),
            closure_start=closure if closure_is_heard else None,
            burst_probability=probability,
        )
        for stop, burst, release_end, closure, onset, closure_is_heard, probability in columns
    ]


def _split(timed: list[TimedStop], counts: list[int]) -> list[list[TimedStop]]:
    remaining = iter(timed)
    return [list(itertools.islice(remaining, count)) for count in counts]


def _time_labelled(timeline: Timeline, output: DetectorOutput, speeches: Sequence[Speech]) -> list[list[TimedStop]]:
    """Of two stops in a row that claim one burst, it belongs to the one whose label ends nearer its release."""
    by_speech = [speech.labelled_stops() for speech in speeches]
    pairs = [(speech, stop) for speech, stops in zip(speeches, by_speech, strict=True) for stop in stops]
    if not pairs:
        return [[] for _ in speeches]
    stops = [stop for _, stop in pairs]
    counts = [len(speech_stops) for speech_stops in by_speech]
    offsets = as_times(speech.offset for speech, _ in pairs)
    intervals = edges(stops) + offsets[:, None]
    found = output.inside(intervals)
    table = found.landmarks

    same_speaker = torch.repeat_interleave(torch.tensor(counts)).diff() == 0
    shared = ((table.burst.diff().abs() <= _SHARED_BURST) & same_speaker).nonzero()[:, 0]
    distance = (table.voicing_onset - intervals[:, 1]).abs()
    losers = shared + (distance[shared] < distance[shared + 1])
    found = replace(found, burst_probability=found.burst_probability.index_fill(0, losers, 0))

    thresholds = torch.tensor([burst_threshold(stop, speech.phones) for speech, stop in pairs], dtype=torch.float64)
    ends = as_times(speech.offset + speech.length for speech, _ in pairs)
    released = found.has_burst(thresholds) & (table.burst < ends)
    voiced_next = torch.tensor([before_sonorant(stop, speech.phones) for speech, stop in pairs])
    onsets = _voicing_onsets(timeline, found, voiced_next, output.logits.device)
    return _split(_timed(stops, offsets, found, released, onsets), counts)


def _unlabelled_stop(utterance: Utterance, start: int, end: int) -> Stop:
    return Stop(utterance, start, end, word=word_at(utterance, end - 1))


def _time_unlabelled(timeline: Timeline, output: DetectorOutput, speeches: Sequence[Speech]) -> list[list[TimedStop]]:
    everywhere = output.find_bursts(LIKELY) if speeches else torch.zeros(0)
    bursts = [everywhere[(everywhere >= each.offset) & (everywhere < each.offset + each.length)] for each in speeches]
    owners = [speech for speech, times in zip(speeches, bursts, strict=True) for _ in range(len(times))]
    if not owners:
        return [[] for _ in speeches]
    found = output.at(torch.cat(bursts))
    table = found.landmarks
    offsets = as_times(speech.offset for speech in owners)
    starts = table.voicing_offset.where(found.closure_probability >= LIKELY, table.burst)
    spans = (torch.stack([starts, table.voicing_onset], dim=1) - offsets[:, None]).long().tolist()
    stops = [_unlabelled_stop(speech.utterance, *span) for speech, span in zip(owners, spans, strict=True)]
    everyone = torch.ones(len(stops), dtype=torch.bool)
    onsets = _voicing_onsets(timeline, found, ~everyone, output.logits.device)
    return _split(_timed(stops, offsets, found, everyone, onsets), [len(times) for times in bursts])


def _with_signs(timeline: Timeline, output: DetectorOutput, speech: Speech, marks: Sequence[Mark]) -> list[Mark]:
    if all(mark.signed for mark in marks):
        return list(marks)
    times = as_times(time + speech.offset for mark in marks for time in mark.span)
    evidence = output.at(times).burst_probability.view(-1, 2).diff(dim=1)[:, 0].tolist()
    audio = timeline.recordings[timeline.recording_at(speech.offset)]
    return [with_sign(mark, audio, value) for mark, value in zip(marks, evidence, strict=True)]


def _time_marked(output: DetectorOutput, speech: Speech, pairs: list[tuple[Stop | None, Mark]]) -> list[TimedStop]:
    """Stops from the user's marks. The detector adds only the closure, and its belief in the burst."""
    if not pairs:
        return []
    found = output.at(as_times(mark.burst + speech.offset for _, mark in pairs))
    closures = (found.landmarks.voicing_offset - speech.offset).long().tolist()
    heard = (found.closure_probability >= LIKELY).tolist()
    timed = []
    for index, (stop, mark) in enumerate(pairs):
        closure_start = closures[index] if heard[index] else None
        start, end = mark.span
        stop = stop or _unlabelled_stop(speech.utterance, start, end)
        if not 0 <= mark.burst < speech.length:
            timed.append(TimedStop(stop, None, burst_probability=0.0, source="marks"))
            continue
        landmarks = Landmarks(mark.burst, mark.voicing_onset, closures[index])
        timed.append(TimedStop(stop, mark, landmarks, closure_start, float(found.burst_probability[index]), "marks"))
    return timed


def _time_from_own_marks(timeline: Timeline, output: DetectorOutput, speech: Speech) -> list[TimedStop]:
    """A mark that lies near no labelled stop gets a row of its own."""
    stops = speech.labelled_stops()
    assigned, left_over = assign_marks(stops, _with_signs(timeline, output, speech, speech.utterance.marks or ()))
    pairs: list[tuple[Stop | None, Mark]] = [(stop, mark) for stop, mark in zip(stops, assigned, strict=True) if mark]
    pairs += [(None, mark) for mark in left_over]
    unmarked = [TimedStop(stop, None, source="marks") for stop, mark in zip(stops, assigned, strict=True) if not mark]
    return _in_order([*_time_marked(output, speech, pairs), *unmarked])


def _in_order(timed: list[TimedStop]) -> list[TimedStop]:
    return sorted(timed, key=lambda each: each.stop.start)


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
            timed.append(next(labelled) if speech.utterance.phones else _in_order(next(unlabelled)))
    return timed


def _fit_to_original(timed: TimedStop, original: Original) -> float:
    """Above zero if `timed` is the stop that was `original` in an earlier run, and higher the more alike they are."""
    stop = timed.stop
    if stop.phone or original.burst is None or timed.mark is None:
        shared = overlap((stop.start, stop.end), original)
        shorter = min(stop.end - stop.start, original.end - original.start)
        longer = max(stop.end - stop.start, original.end - original.start)
        return (shared + 1) / (longer + 1) if 2 * shared >= shorter else 0
    return 1 - abs(timed.mark.burst - original.burst) / (SAME_BURST + 1)


def _fit_to_mark(timed: TimedStop, shown: Interval) -> float:
    """Above zero if a mark that belongs to no earlier stop is of this one."""
    if timed.vot_span:
        return overlap(timed.vot_span, shown)
    reach = MARK_REACH if timed.stop.phone else 0
    return overlap((timed.stop.start, timed.stop.end), shown) + reach


def _match_corrections(timed: list[TimedStop], corrections: list[Slot]) -> list[int | None]:
    """The index of the stop that each correction is of, if there is one."""
    starts = [each.stop.start for each in timed]
    offers = []
    for number, correction in enumerate(corrections):
        if original := correction.original:
            offers += [
                (2, _fit_to_original(timed[index], original), number, index) for index in nearby(starts, original.start)
            ]
        if shown := correction.shown:
            offers += [(1, _fit_to_mark(timed[index], shown), number, index) for index in nearby(starts, shown.start)]
    targets: list[int | None] = [None] * len(corrections)
    taken = set()
    for _, fit, number, index in sorted(offers, reverse=True):
        if fit > 0 and targets[number] is None and index not in taken:
            targets[number] = index
            taken.add(index)
    return targets


def correct(
    timeline: Timeline, output: DetectorOutput, speech: Speech, timed: list[TimedStop], corrections: list[Slot]
) -> list[TimedStop]:
    """The stops with the user's corrections. A stop whose mark was deleted keeps its row, without its times."""
    targets = _match_corrections(timed, corrections)
    taken = set(targets)
    result = [each for index, each in enumerate(timed) if index not in taken]
    marked: list[tuple[Stop | None, Slot, Mark]] = []
    for correction, index in zip(corrections, targets, strict=True):
        target = None if index is None else timed[index]
        labelled = target.stop if target and target.stop.phone else None
        shown = correction.shown
        if shown is None and correction.original:
            stop = labelled or _unlabelled_stop(speech.utterance, correction.original.start, correction.original.end)
            result.append(TimedStop(stop, None, source="marks", correction=correction))
        elif shown and not correction.is_moved and target and target.mark and target.vot_span:
            result.append(replace(target, mark=replace(target.mark, note=note_of(shown.label)), correction=correction))
        elif shown:
            marked.append((labelled, correction, mark_from_interval(shown)))
    marks = _with_signs(timeline, output, speech, [mark for _, _, mark in marked])
    pairs = [(stop, mark) for (stop, _, _), mark in zip(marked, marks, strict=True)]
    for (_, correction, _), each in zip(marked, _time_marked(output, speech, pairs), strict=True):
        result.append(replace(each, correction=correction))
    return _in_order(result)


def vot_intervals(marks: Sequence[Mark | None]) -> list[Interval | None]:
    """The interval of each mark that has a voicing onset. In a tier they cannot overlap, so each yields to the last."""
    intervals: list[Interval | None] = [None] * len(marks)
    whole = [(mark.span, index, mark) for index, mark in enumerate(marks) if mark and mark.voicing_onset is not None]
    taken_until = 0
    for (start, end), index, mark in sorted(whole):
        if end > max(start, taken_until):
            sign = "pos" if mark.burst == start else "neg"
            intervals[index] = Interval(max(start, taken_until), end, f"{sign} {mark.note}".strip())
            taken_until = end
    return intervals


def as_slots(owner: str, timed: list[TimedStop], length: int) -> list[Slot]:
    """What the VOT tier of a recording of `length` samples shows for each of one speaker's stops."""
    slots = []
    for each, shown in zip(timed, vot_intervals([each.mark for each in timed]), strict=True):
        if shown and shown.end > length:
            shown = shown._replace(end=length) if shown.start < length else None
        if each.correction and each.correction.is_moved:
            slots.append(Slot(owner, each.correction.original, shown))
            continue
        plain = shown._replace(label=shown.label.split()[0]) if shown and each.correction else shown
        original = Original(each.stop.start, each.stop.end, each.mark.burst if each.mark else None, plain)
        slots.append(Slot(owner, original, shown))
    return slots
