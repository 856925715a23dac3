"""Each of the user's marks beside what stopnet measures there without seeing it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch

from stopnet.annotation.infer import Timeline, group_samples, group_share
from stopnet.annotation.marked.reading import MarkedSpeech
from stopnet.annotation.measure import run_detectors
from stopnet.annotation.measures import status
from stopnet.annotation.models import Models
from stopnet.annotation.timed import Speech, TimedStop
from stopnet.annotation.timing import time_stops, with_signs
from stopnet.corpus.stops import assign_marks
from stopnet.corpus.utterance import MS, Mark
from stopnet.devices import in_groups
from stopnet.evaluation.agreement import agreement
from stopnet.progress import track

_STRAY_SIGNS = 0.05  # the share of unsigned marks that the audio may call negative, in marks that are all positive


@dataclass(frozen=True)
class Pair:
    """A `mark` in a `speech`, and the stop that was `timed` there, if one was. A `guessed` sign is the audio's."""

    speech: MarkedSpeech
    mark: Mark
    guessed: bool
    timed: TimedStop | None

    @property
    def marked_ms(self) -> float:
        assert self.mark.voicing_onset is not None
        return (self.mark.voicing_onset - self.mark.burst) / MS

    @property
    def status(self) -> str:
        return status(self.timed) if self.timed else "not found"

    def automatic(self, positive_only: bool) -> Mark | None:
        """Stopnet's own mark. With `positive_only`, it ends at the voicing after the release."""
        if self.timed is None or self.timed.mark is None:
            return None
        onset = self.timed.voicing_after if positive_only else self.timed.mark.voicing_onset
        return Mark(self.timed.mark.burst, onset)

    def automatic_ms(self, positive_only: bool) -> float | None:
        mark = self.automatic(positive_only)
        return None if mark is None or mark.voicing_onset is None else (mark.voicing_onset - mark.burst) / MS


@torch.no_grad()
def measure_marked(speeches: Sequence[MarkedSpeech], models: Models) -> list[Pair]:
    """A pair for every mark, in order. Stops are timed from the phone labels or the audio, as `annotate` does."""
    pairs = []
    budget = group_samples(models.device)
    for group in in_groups(track(speeches, "Measuring"), lambda speech: group_share(speech.audio), budget):
        timeline = Timeline([speech.audio for speech in group])
        output = run_detectors(models, timeline)
        placed = [
            Speech(speech.utterance, speech.phones, offset, speech.audio.length)
            for speech, offset in zip(group, timeline.offsets, strict=True)
        ]
        for speech, on_timeline, timed in zip(group, placed, time_stops(timeline, output, placed), strict=True):
            signed = with_signs(timeline, output, on_timeline, speech.marks)
            assigned, _ = assign_marks([each.stop for each in timed], signed)
            stops = {id(mark): each for mark, each in zip(assigned, timed, strict=True) if mark}
            pairs += [
                Pair(speech, mark, not given.signed, stops.get(id(mark)))
                for given, mark in zip(speech.marks, signed, strict=True)
            ]
    return pairs


def settle_signs(pairs: list[Pair]) -> tuple[list[Pair], bool]:
    """The pairs, and whether their marks are positive only. If so, the few that the audio called negative turn back."""
    negative = [pair for pair in pairs if pair.marked_ms < 0]
    if any(not pair.guessed for pair in negative) or len(negative) > _STRAY_SIGNS * len(pairs):
        return pairs, False
    return [replace(pair, mark=Mark(*pair.mark.span, note=pair.mark.note)) for pair in pairs], True


def agreement_of(pairs: Sequence[Pair], positive_only: bool) -> dict[str, Any]:
    automatic = [pair.automatic_ms(positive_only) for pair in pairs]
    return agreement([pair.marked_ms for pair in pairs], automatic, signed=not positive_only)
