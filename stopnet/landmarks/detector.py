"""Reading landmarks from a learned detector's outputs, inside an aligner's intervals or in audio alone."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.corpus.phones import PhoneSet
from stopnet.corpus.stops import Stop, before_sonorant
from stopnet.corpus.utterance import MS
from stopnet.devices import batch_stops
from stopnet.errors import require
from stopnet.features.chunks import Recording, scan
from stopnet.landmarks.table import LandmarkTable
from stopnet.model.model import Model

# Four events, each trained as a Gaussian bump of `SPREAD` ms, and then the states between them.
CHANNELS = (
    *("voiceless burst", "voiced burst", "release end", "closure start"),
    *("release", "closure", "sonorant", "vowel", "fricative", "silence"),
)
VOICELESS, VOICED, RELEASE_END, CLOSURE_START, RELEASE, CLOSURE, SONORANT, VOWEL, FRICATIVE, SILENCE = range(10)
# The bundled detector also says where a voice bar sounds, and at a burst, whether its stop is prevoiced.
VOICING_CHANNELS = ("voice bar", "prevoiced")
VOICE_BAR, PREVOICED = range(len(CHANNELS), len(CHANNELS) + 2)
BURSTS = slice(VOICELESS, VOICED + 1)
SPREAD = 3.0
NOTHING = -30.0  # every logit where there is no recording

LIKELY = 0.3  # the probability from which a closure's start is believed
LISTED = 0.2  # the probability at which a burst counts in audio without labels
LABELLED = 0.25  # the probability at which a burst counts in a labelled stop
EXPECTED = 0.002  # the same, in a stop that a sonorant must release
REACH = 60  # ms searched beyond an interval's edges
LONGEST = 340  # ms searched within an interval, from its end
LONGEST_CLOSURE = 250  # ms
LONGEST_RELEASE = 250  # ms
SLACK = 20.0  # ms of aligner's error that cost about one nat
UNVOICED_END = 0.01  # the weight of an end that no voicing follows: a lull in long aspiration can look like one
RELEASE_WEIGHT = 0.01  # of each millisecond's log-odds of being in a release
CLOSURE_WEIGHT = 0.05  # the same, for a closure


@dataclass(frozen=True)
class Detections:
    """Best guesses at the landmarks, and `(stops,)` probabilities of what they rest on, all on the CPU.

    The voicing onset here is the release's end. It is a true onset where a sonorant follows, unless it is only
    the last time that was searched: `at_search_limit`.
    """

    landmarks: LandmarkTable
    burst_probability: Tensor
    voiced_probability: Tensor
    closure_probability: Tensor
    sonorant_probability: Tensor
    at_search_limit: Tensor

    @classmethod
    def from_matrix(cls, matrix: Tensor) -> "Detections":
        """From `(stops, 8)`: the burst, the release's end and the closure's start in ms, then the other fields."""
        burst, release_end, closure_start, *probabilities, at_limit = matrix.cpu().unbind(1)
        landmarks = LandmarkTable.of(burst * MS, voicing_onset=release_end * MS, voicing_offset=closure_start * MS)
        return cls(landmarks, probabilities[0], probabilities[1], probabilities[2], probabilities[3], at_limit > 0)

    def has_burst(self, thresholds: Tensor) -> Tensor:
        """Which labelled stops were released, given each one's `burst_threshold`."""
        return self.burst_probability >= thresholds


def must_be_released(stop: Stop, phones: PhoneSet) -> bool:
    return before_sonorant(stop, phones) and phones[stop.phone].kind == "stop"


def burst_threshold(stop: Stop, phones: PhoneSet) -> float:
    return EXPECTED if must_be_released(stop, phones) else LABELLED


@dataclass(frozen=True)
class Convention:
    """How a laboratory marks VOT, as far as a detector's weights do not hold it. An adapted detector saves one.

    Args:
        positive_only: Whether VOT always runs from the burst to the voicing after it.
        burst_offset: The samples from a burst's sharpest rise to where the laboratory marks it.
    """

    positive_only: bool = False
    burst_offset: int = 0

    @classmethod
    def of(cls, detector: Model) -> "Convention":
        return cls(**detector.settings.get("convention", {}))


class DetectorOutput:
    """A detector's `logits` `(milliseconds, channels)`, and the stops that can be read from them.

    Example:
        >>> output = DetectorOutput.scan(stopnet.load("landmarks"), audio)
        >>> found = output.at(output.find_bursts())
    """

    def __init__(self, logits: Tensor, convention: Convention | None = None) -> None:
        self.logits = logits
        self.convention = convention or Convention()

    @classmethod
    def scan(cls, detector: Model, audio: Recording) -> "DetectorOutput":
        """Run the detector over one recording."""
        require(detector.kind == "landmarks", f"A landmark detector is needed, but this model is for {detector.kind}.")
        logits = torch.empty(math.ceil(audio.length / MS), sum(detector.classes), device=detector.device)
        for _, start, chunk in scan(detector, [audio], detector.device):
            logits[start : start + len(chunk)] = chunk
        return cls(logits)

    def around(self, centres: Tensor, before: int, after: int) -> tuple[Tensor, Tensor]:
        """Times in ms `(stops, steps)` and their logits. In float64, a stop's result is the same in any batch."""
        times = centres[:, None] + torch.arange(-before, after + 1, device=centres.device)
        inside = (times >= 0) & (times < len(self.logits))
        logits = nn.functional.embedding(times.clamp(0, len(self.logits) - 1), self.logits)
        return times, logits.masked_fill_(~inside[:, :, None], NOTHING).double()

    def _event_probabilities(self, centres: Tensor) -> Tensor:
        """`(stops, channels)`: the probability of each event within 10 ms, which is the area under its bump."""
        _, logits = self.around(centres, 10, 10)
        return logits.sigmoid().sum(1) / (SPREAD * math.sqrt(2 * math.pi))

    def _centroid(self, peaks: Tensor) -> Tensor:
        """A burst's expected time, given its peak. It is steadier than the peak, where two lie close together."""
        times, logits = self.around(peaks, 12, 12)
        weights = logits[:, :, BURSTS].sigmoid().sum(2)
        shifts = (weights * (times - peaks[:, None])).sum(1) / weights.sum(1)
        return peaks + shifts.round().long()

    def _closure_start(self, bursts: Tensor) -> Tensor:
        times, logits = self.around(bursts - 5, LONGEST_CLOSURE, 0)
        closed_until_burst = logits[:, :, CLOSURE].clamp(-4, 4).flip(1).cumsum(1).flip(1)
        scores = nn.functional.logsigmoid(logits[:, :, CLOSURE_START]) + CLOSURE_WEIGHT * closed_until_burst
        return times.gather(1, scores.argmax(1, keepdim=True))[:, 0]

    def _complete(self, bursts: Tensor, ends: Tensor, last_searched: Tensor) -> Tensor:
        """The matrix of `Detections`, given each burst, each release's end and the end of its search, in ms."""
        starts = self._closure_start(bursts)
        at_burst = self._event_probabilities(bursts)
        burst = at_burst[:, BURSTS].sum(1)
        voiced = at_burst[:, VOICED] / (burst + 1e-12)
        closure = self._event_probabilities(starts)[:, CLOSURE_START]
        closure = closure.masked_fill(starts <= bursts - 5 - LONGEST_CLOSURE, 0)  # the search's limit is no start
        _, following = self.around(ends + 20, 15, 15)
        sonorant = following[:, :, SONORANT].sigmoid().amax(1)
        columns = [bursts, ends, starts, burst.clamp(max=1), voiced, closure, sonorant, ends >= last_searched]
        return torch.stack([column.double() for column in columns], dim=1)

    def _release(
        self, times: Tensor, logits: Tensor, burst_prior: Tensor, end_prior: Tensor | float
    ) -> tuple[Tensor, Tensor]:
        """The best pair of a burst and an end at least 3 ms later, with a release between them."""
        released = RELEASE_WEIGHT * logits[:, :, RELEASE].clamp(-4, 2).cumsum(1)
        voiced_later = nn.functional.pad(logits[:, 15:, SONORANT].sigmoid(), (0, 15))
        burst_scores = logits[:, :, BURSTS].sigmoid().sum(2).log() + burst_prior - released
        end_scores = nn.functional.logsigmoid(logits[:, :, RELEASE_END]) + end_prior + released
        end_scores += (voiced_later + UNVOICED_END).log()
        best_scores, best_bursts = burst_scores.cummax(1)
        step = (best_scores[:, :-3] + end_scores[:, 3:]).argmax(1, keepdim=True)
        return times.gather(1, best_bursts.gather(1, step))[:, 0], times.gather(1, step + 3)[:, 0]

    def _in_batches(self, work: Callable[[Tensor], Tensor], samples: Tensor) -> Tensor:
        milliseconds = (samples.to(self.logits.device) / MS).round().long()
        return torch.cat([work(batch) for batch in milliseconds.split(batch_stops(milliseconds.device))])

    def inside(self, edges: Tensor) -> Detections:
        """The stop in each interval `(stops, 2)`, in samples, that holds a closure and its release."""

        def decode(intervals: Tensor) -> Tensor:
            start, end = intervals.split(1, dim=1)
            times, logits = self.around(end[:, 0], LONGEST + REACH, REACH)
            outside = (start - times).maximum(times - end).clamp(min=0)
            burst_prior = -(outside / SLACK).square()
            end_prior = -(times - end).abs() / SLACK
            peaks, ends = self._release(times, logits, burst_prior, end_prior)
            return self._complete(self._centroid(peaks).minimum(ends - 3), ends, times[:, -1])

        return Detections.from_matrix(self._in_batches(decode, edges))

    def at(self, bursts: Tensor) -> Detections:
        """The stops whose bursts are known, in samples."""

        def decode(centres: Tensor) -> Tensor:
            times, logits = self.around(centres, 0, LONGEST_RELEASE)
            only_there = -1e4 * (times != times[:, :1])
            return self._complete(*self._release(times, logits, only_there, 0.0), times[:, -1])

        return Detections.from_matrix(self._in_batches(decode, bursts))

    def find_bursts(self, threshold: float = 0.5) -> Tensor:
        """Every burst whose probability reaches `threshold`, in samples."""
        height = self.logits[:, VOICELESS].double().sigmoid_() + self.logits[:, VOICED].double().sigmoid_()
        peaks = (height > 0.05).nonzero()[:, 0]
        nearby = (peaks[:, None] + torch.arange(-25, 26, device=peaks.device)).clamp(0, len(height) - 1)
        peaks = peaks[height[peaks] == height[nearby].amax(1)]
        peaks = peaks[peaks.diff(prepend=peaks[:1] - 26) > 25]  # a flat top counts once
        peaks = peaks[self._event_probabilities(peaks)[:, BURSTS].sum(1) >= threshold]
        return self._centroid(peaks).cpu().double() * MS
