"""Reading landmarks from a learned detector's outputs, inside an aligner's intervals or in audio alone."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.corpus.audio import Audio, Reader
from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.stops import Stop, before_sonorant
from stopnet.corpus.utterance import MS
from stopnet.errors import require
from stopnet.features.segments import scan
from stopnet.landmarks.times import from_columns
from stopnet.model.model import Model

# Four events, each trained as a Gaussian bump of `SPREAD` ms, and then the states between them.
CHANNELS = (
    *("voiceless burst", "voiced burst", "release end", "closure start"),
    *("release", "closure", "sonorant", "vowel", "fricative", "silence"),
)
VOICELESS, VOICED, RELEASE_END, CLOSURE_START, RELEASE, CLOSURE, SONORANT, VOWEL, FRICATIVE, SILENCE = range(10)
SPREAD = 3.0
# The probability at which a burst counts in a labelled stop, and in one that a sonorant must release.
LABELLED, EXPECTED = 0.25, 0.02
REACH, LONGEST = 60, 340  # ms searched beyond an interval's edges, and within it from its end
BURST_SLACK, END_SLACK = 20.0, 20.0  # ms of aligner's error that cost about one nat
UNVOICED_END = 0.01  # the weight of an end that no voicing follows: a lull in long aspiration can look like one
RELEASE_WEIGHT, CLOSURE_WEIGHT = 0.01, 0.05  # of each millisecond's log-odds of being in that state


class Detections(NamedTuple):
    """Best guesses in a table of landmarks, and `(stops,)` probabilities of what they rest on.

    `sonorant` is whether voiced sound follows the release, so that its end is a voicing onset.
    """

    landmarks: Tensor
    burst: Tensor
    voiced: Tensor
    closure: Tensor
    sonorant: Tensor

    def heard(self, stops: list[Stop], phones: PhoneSet) -> Tensor:
        """Which of these labelled stops have a burst."""
        expected = [before_sonorant(stop, phones) and phones[stop.phone].kind == "stop" for stop in stops]
        return self.burst >= torch.where(torch.tensor(expected, dtype=torch.bool), EXPECTED, LABELLED)


class Track:
    """A detector's logits `(milliseconds, channels)` for one recording, or for what `read` makes of it."""

    def __init__(self, detector: Model, audio: Audio, read: Reader | None = None) -> None:
        require(detector.kind == "landmarks", f"A landmark detector is needed, but this model is for {detector.kind}.")
        self.logits = torch.empty((audio.length - 1) // MS + 1, len(CHANNELS), device=detector.device)
        start = 0
        for chunk in scan(detector, read or audio.centred, audio.length, detector.device):
            self.logits[start : start + len(chunk)] = chunk
            start += len(chunk)

    def _around(self, centres: Tensor, before: int, after: int) -> tuple[Tensor, Tensor]:
        """Times in ms `(stops, steps)` and their logits. Nothing happens outside the recording."""
        times = centres[:, None] + torch.arange(-before, after + 1, device=centres.device)
        inside = (times >= 0) & (times < len(self.logits))
        return times, torch.where(inside[:, :, None], self.logits[times.clamp(0, len(self.logits) - 1)], -30.0)

    def _mass(self, centres: Tensor, channel: int) -> Tensor:
        """The probability of an event within 10 ms: the area under its bump."""
        return self._around(centres, 10, 10)[1][:, :, channel].sigmoid().sum(1) / (SPREAD * math.sqrt(2 * math.pi))

    def _centroid(self, peaks: Tensor) -> Tensor:
        """A burst's expected time, given its peak. It is steadier than the peak, where two lie close together."""
        times, logits = self._around(peaks, 12, 12)
        weights = logits[:, :, :2].sigmoid().sum(2)
        return peaks + ((weights * (times - peaks[:, None])).sum(1) / weights.sum(1)).round().long()

    def _complete(self, bursts: Tensor, ends: Tensor) -> Detections:
        times, logits = self._around(bursts - 5, 250, 0)
        closed = logits[:, :, CLOSURE].clamp(-4, 4).flip(1).cumsum(1).flip(1)
        best = (nn.functional.logsigmoid(logits[:, :, CLOSURE_START]) + CLOSURE_WEIGHT * closed).argmax(1, keepdim=True)
        starts = times.gather(1, best)[:, 0]
        voiceless, voiced = self._mass(bursts, VOICELESS), self._mass(bursts, VOICED)
        sonorant = self._around(ends + 20, 15, 15)[1][:, :, SONORANT].sigmoid().amax(1)
        certainties = (
            (voiceless + voiced).clamp(max=1),
            voiced / (voiceless + voiced + 1e-12),
            self._mass(starts, CLOSURE_START),
            sonorant,
        )
        return Detections(from_columns(bursts * MS, ends * MS, starts * MS), *(each.cpu() for each in certainties))

    def _release(
        self, times: Tensor, logits: Tensor, burst_prior: Tensor, end_prior: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """The best pair of a burst and a later end, with a release between them."""
        released = RELEASE_WEIGHT * logits[:, :, RELEASE].clamp(-4, 2).cumsum(1)
        bursts = logits[:, :, :2].sigmoid().sum(2).log() + burst_prior - released
        ends = nn.functional.logsigmoid(logits[:, :, RELEASE_END]) + end_prior + released
        ends += (nn.functional.pad(logits[:, 15:, SONORANT].sigmoid(), (0, 15)) + UNVOICED_END).log()
        best, where = bursts.cummax(1)
        last = (best[:, :-3] + ends[:, 3:]).argmax(1, keepdim=True)
        return times.gather(1, where.gather(1, last))[:, 0], times.gather(1, last + 3)[:, 0]

    def inside(self, edges: Tensor) -> Detections:
        """The stop in each interval `(stops, 2)`, in samples, that holds a closure and its release."""
        start, end = (edges.to(self.logits.device) / MS).round().long().T
        times, logits = self._around(end, LONGEST + REACH, REACH)
        outside = (start[:, None] - times).maximum(times - end[:, None]).clamp(min=0)
        priors = -(outside / BURST_SLACK).square(), -(times - end[:, None]).abs() / END_SLACK
        peaks, ends = self._release(times, logits, *priors)
        return self._complete(self._centroid(peaks).minimum(ends - 3), ends)

    def at(self, bursts: Tensor) -> Detections:
        """The stops whose bursts are known, in samples."""
        times, logits = self._around((bursts.to(self.logits.device) / MS).round().long(), 0, 200)
        return self._complete(*self._release(times, logits, -1e4 * (times != times[:, :1]), 0.0))

    def find(self, least: float = 0.5) -> Tensor:
        """Every burst in the recording with at `least` this probability, in samples."""
        height = self.logits[:, :2].sigmoid().sum(1)
        peaks = ((height == nn.functional.max_pool1d(height[None], 51, 1, 25)[0]) & (height > 0.05)).nonzero()[:, 0]
        peaks = peaks[peaks.diff(prepend=peaks[:1] - 26) > 25]  # a flat top counts once
        peaks = peaks[self._mass(peaks, VOICELESS) + self._mass(peaks, VOICED) >= least]
        return self._centroid(peaks).cpu().double() * MS
