"""Applying the user's corrections to this run's stops, which another model may have timed."""

from dataclasses import replace

from stopnet.annotation.corrections import SAME_BURST, Original, Slot, nearby, overlap
from stopnet.annotation.infer import Timeline
from stopnet.annotation.timed import Speech, TimedStop, in_order, unlabelled_stop
from stopnet.annotation.timing import time_marked, with_signs
from stopnet.corpus.mark_labels import mark_from_interval
from stopnet.corpus.stops import MARK_REACH, Stop
from stopnet.corpus.utterance import Interval, Mark
from stopnet.landmarks.detector import DetectorOutput


def _fit_to_original(timed: TimedStop, original: Original) -> float:
    """Above zero if `timed` is the stop that was `original` in an earlier run, and higher the more alike they are."""
    stop = timed.stop
    if stop.phone or original.burst is None or timed.mark is None:
        shared = overlap((stop.start, stop.end), original)
        shorter, longer = sorted([stop.end - stop.start, original.end - original.start])
        return (shared + 1) / (longer + 1) if 2 * shared >= shorter else 0
    return 1 - abs(timed.mark.burst - original.burst) / (SAME_BURST + 1)


def _fit_to_mark(timed: TimedStop, shown: Interval) -> float:
    """Above zero if a mark that belongs to no earlier stop is of this one."""
    if timed.vot_span:
        return overlap(timed.vot_span, shown)
    reach = MARK_REACH if timed.stop.phone else 0
    return overlap((timed.stop.start, timed.stop.end), shown) + reach


def _match(timed: list[TimedStop], corrections: list[Slot]) -> list[int | None]:
    """The index of the stop that each correction is of, if there is one. An original counts for more than a mark."""
    starts = [each.stop.start for each in timed]
    offers = []
    for number, correction in enumerate(corrections):
        if original := correction.original:
            offers += [
                (True, _fit_to_original(timed[index], original), number, index)
                for index in nearby(starts, original.start)
            ]
        if shown := correction.shown:
            offers += [
                (False, _fit_to_mark(timed[index], shown), number, index) for index in nearby(starts, shown.start)
            ]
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
    targets = _match(timed, corrections)
    taken = set(targets)
    result = [each for index, each in enumerate(timed) if index not in taken]
    marked: list[tuple[Stop | None, Slot, Mark]] = []
    for correction, index in zip(corrections, targets, strict=True):
        target = None if index is None else timed[index]
        labelled = target.stop if target and target.stop.phone else None
        shown = correction.shown
        if shown is None and correction.original:
            stop = labelled or unlabelled_stop(speech.utterance, correction.original.start, correction.original.end)
            result.append(TimedStop(stop, None, source="marks", correction=correction))
        elif shown and not correction.is_moved and target and target.mark and target.vot_span:
            result.append(replace(target, mark=replace(target.mark, note=correction.note), correction=correction))
        elif shown:
            marked.append((labelled, correction, replace(mark_from_interval(shown), note=correction.note)))
    marks = with_signs(timeline, output, speech, [mark for _, _, mark in marked])
    pairs = [(stop, mark) for (stop, _, _), mark in zip(marked, marks, strict=True)]
    for (_, correction, _), each in zip(marked, time_marked(output, speech, pairs), strict=True):
        result.append(replace(each, correction=correction))
    return in_order(result)
