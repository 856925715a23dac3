"""This module finds each speaker's stops, and times their bursts and voicing by the detector or the user's marks."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from stopnet.audio.audio import Audio
from stopnet.audio.units import MS
from stopnet.labels.mark_labels import alphabet_of
from stopnet.labels.signs import with_sign
from stopnet.landmarks.constraints import Constraints
from stopnet.landmarks.decoder import DOUBTS, StopTable, decode
from stopnet.landmarks.detector import VOWEL, DetectorOutput, scan_timeline
from stopnet.landmarks.search import find_bursts
from stopnet.landmarks.table import as_times
from stopnet.landmarks.timeline import Timeline
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.loose_labels import ENDS_AT_BURST, with_their_bursts
from stopnet.measuring.models import Models
from stopnet.measuring.tokens import Token, UtteranceAudio, constraints_of
from stopnet.phonetics.stops import MARK_REACH, Stop, assign_marks, find_stops, label_at
from stopnet.phonetics.utterance import Mark, Utterance


def _unlabelled_stop(utterance: Utterance, start: int, end: int) -> Stop:
    return Stop(utterance, start, end, word=label_at(utterance.words, end - 1) or label_at(utterance.words, start))


def _stop_of_mark(source: UtteranceAudio, mark: Mark) -> Stop:
    stop = _unlabelled_stop(source.utterance, *mark.span)
    alphabet = alphabet_of(mark.phone, source.phones) or alphabet_of(mark.phone, None)
    if alphabet is None:
        return stop
    return replace(stop, phone=mark.phone, place=alphabet[mark.phone].place, voiced=alphabet[mark.phone].voiced)


def _signed_marks(output: DetectorOutput, models: Models, source: UtteranceAudio, offset: int) -> list[Mark]:
    """Return the source's marks, giving each unsigned one a sign according to which of its edges is the burst."""
    marks = list(source.utterance.marks or ())
    if all(mark.signed for mark in marks):
        return marks
    edges = as_times(time + offset for mark in marks for time in mark.span)
    table = decode(output, Constraints.at_bursts(edges), models.decoder)
    at_start, at_end = table.burst_probability.view(-1, 2).unbind(1)
    pairs = zip(marks, (at_end - at_start).tolist(), strict=True)
    return [with_sign(mark, source, evidence) for mark, evidence in pairs]


def _tokens(
    output: DetectorOutput, models: Models, source: UtteranceAudio, offset: int, bursts: list[int]
) -> list[Token]:
    """Return one speaker's stops in order: the marked or labelled ones, or else the `bursts` in their audio."""
    utterance = source.utterance
    if utterance.marks is None and not utterance.phones:
        first = bisect_left(bursts, offset + source.first)
        last = bisect_left(bursts, offset + source.first + source.audio.length)
        times = [burst - offset for burst in bursts[first:last]]
        return [Token(source, offset, Stop(utterance, time, time), burst=time) for time in times]
    stops = find_stops(utterance, source.phones) if source.stops is None else source.stops
    reach = MARK_REACH if source.stops is None else math.inf
    marks, left_over = assign_marks(stops, _signed_marks(output, models, source, offset), reach)
    tokens = [
        Token(source, offset, stop, mark=mark, is_aligned=stop.start < stop.end)
        for stop, mark in zip(stops, marks, strict=True)
    ]
    tokens += [Token(source, offset, _stop_of_mark(source, mark), mark=mark) for mark in left_over]
    return sorted(tokens, key=lambda token: token.stop.start)


def _with_label_ends_as_bursts(tokens: list[Token], table: StopTable) -> list[Token]:
    """Count a label's end as a marked burst where the user marked only the voicing and the label ends at the burst."""
    settled = []
    for token, burst in zip(tokens, table.burst.tolist(), strict=True):
        if token.mark and not token.mark.has_burst and abs(token.stop.end + token.offset - burst) <= ENDS_AT_BURST:
            token = replace(token, mark=replace(token.mark, has_burst=True))
        settled.append(token)
    return settled


def _with_extent(token: Token, start: float, end: float) -> Token:
    """Give a stop that has no labelled interval the one in which the detector found it."""
    is_found = token.burst is not None or bool(token.mark and token.mark.wanted_sign)
    if not is_found or token.stop.start < token.stop.end:
        return token
    heard = _unlabelled_stop(token.source.utterance, int(start) - token.offset, int(end) - token.offset)
    return replace(token, stop=replace(token.stop, start=heard.start, end=heard.end, word=heard.word))


def _only_what_was_marked(tokens: list[Token], table: StopTable) -> StopTable:
    """Clear the times of a stop that the user's tier skips, and the voicing of one that has only its burst marked."""
    unmarked = torch.tensor([token.is_unmarked for token in tokens], dtype=torch.bool)
    is_lone = [bool(each.mark and each.mark.voicing_onset is None and not each.mark.wanted_sign) for each in tokens]
    no_voicing = unmarked | torch.tensor(is_lone, dtype=torch.bool)
    of_the_audio = torch.tensor([reason == "damaged audio" for reason in DOUBTS])
    return replace(
        table,
        burst=table.burst.masked_fill(unmarked, torch.nan),
        voicing_onset=table.voicing_onset.masked_fill(no_voicing, torch.nan),
        voicing_after=table.voicing_after.masked_fill(no_voicing, torch.nan),
        closure_voicing=table.closure_voicing.masked_fill(unmarked, torch.nan),
        likeliest_closure_start=table.likeliest_closure_start.masked_fill(unmarked, torch.nan),
        burst_probability=table.burst_probability.masked_fill(unmarked, torch.nan),
        doubts=table.doubts & (of_the_audio | ~no_voicing[:, None]),
    )


def _vowel_flags(
    output: DetectorOutput, sources: Sequence[UtteranceAudio], offsets: dict[Audio, int]
) -> dict[UtteranceAudio, Tensor]:
    """Flag the vowels `(milliseconds,)` of each source that wants them, on the CPU."""
    wanting = [source for source in sources if source.wants_vowels]
    is_vowel = (output.logits[:, VOWEL] > 0).cpu() if wanting else torch.zeros(0)
    return {each: is_vowel[offsets[each.audio] // MS :][: each.audio.length // MS] for each in wanting}


@torch.no_grad()
def time_stops(sources: Sequence[UtteranceAudio], models: Models) -> StopBatch:
    """Time every stop of every source, in order. Sources that share an `Audio` share the detector's work."""
    recordings = list(dict.fromkeys(source.audio for source in sources))
    timeline = Timeline(recordings)
    offsets = dict(zip(recordings, timeline.offsets, strict=True))
    output = scan_timeline(models.detectors, timeline)
    bursts = find_bursts(output, models.decoder).long().tolist()
    tokens = []
    for source in sources:
        tokens += _tokens(output, models, source, offsets[source.audio] - source.first, bursts)
    tokens = with_their_bursts(output, models, tokens, bursts)
    table = decode(output, constraints_of(tokens), models.decoder)
    if (settled := _with_label_ends_as_bursts(tokens, table)) != tokens:
        tokens = settled
        table = decode(output, constraints_of(tokens), models.decoder)
    tokens = list(map(_with_extent, tokens, table.start.tolist(), table.end.tolist()))
    is_vowel = _vowel_flags(output, sources, offsets)
    return StopBatch(tokens, _only_what_was_marked(tokens, table), timeline, models, is_vowel)
