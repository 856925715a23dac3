"""Cutting the interval that a stop model hears from a recording, and setting its level."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS
from stopnet.audio.windows import read_windows
from stopnet.features.level import LEVEL_FRAME, REACH, RULES, normalise
from stopnet.features.protocols import SegmentFrontEnd
from stopnet.features.segments import Segments
from stopnet.landmarks.table import LandmarkTable
from stopnet.model.intervals import parse_interval
from stopnet.model.model import Model
from stopnet.runtime.errors import require

LONGEST = 1000 * MS
_LANDMARK_NAMES = {
    "burst": "the burst",
    "voicing_onset": "the onset of voicing",
    "voicing_offset": "the end of the previous vowel's voicing",
    "steady_start": "the start of the next vowel's steady state",
    "steady_end": "the end of the previous vowel's steady state",
}


def interval_bounds(first: Tensor, last: Tensor, before: int, after: int, longest: int = LONGEST) -> Tensor:
    """Return `(stops, 2)`: from `before` samples ahead of each `first` landmark to `after` samples past its `last`."""
    start = first - before
    end = last.maximum(first) + after
    return torch.stack([start, end.minimum(start + longest)], dim=1)


def centres_and_lengths(bounds: Tensor, window: int, shortest: int, margin: int = 0) -> tuple[Tensor, Tensor]:
    """Return each segment's centre and length in samples, from its interval's `bounds` `(stops, 2)`."""
    start, end = bounds.unbind(1)
    lengths = (end - start + window).clamp(min=shortest) + 2 * margin
    return (start + end - lengths) // 2 + lengths // 2, lengths


def context_reach(width: int) -> int:
    """Return how many samples must be read on each side of a centre, to level a segment of this `width`."""
    overhang = max(width / 2 - REACH, 0)
    return REACH + LEVEL_FRAME * math.ceil(overhang / LEVEL_FRAME)


def levelled_middles(contexts: Tensor, lengths: Tensor, width: int, rule: str, level_reach: int = REACH) -> Tensor:
    """Level `contexts` `(stops, samples)` by the `rule`, and return their middle `lengths` as `(stops, width)`."""
    reach = contexts.shape[1] // 2
    levelled = normalise(contexts, rule, reach - level_reach)
    positions = torch.arange(width, device=contexts.device)
    samples = ((reach - lengths // 2)[:, None] + positions).clamp(max=2 * reach - 1)
    return levelled.gather(1, samples).masked_fill(positions >= lengths[:, None], 0.0)


@dataclass(frozen=True)
class Span:
    """Which audio a stop model hears: the named `interval`, scaled by the `level` rule.

    Example:
        >>> span = Span("cv-full-b60")
        >>> clips = span.cut(audio, span.bounds(landmarks, edges(stops)), SurfaceFeatures())
    """

    interval: str = "cv-full-b60"
    level: str = "speech"

    def __post_init__(self) -> None:
        require(self.level in RULES, f"tokens.level must be one of {', '.join(RULES)}.")
        interval = parse_interval(self.interval)
        require(interval.before + interval.after <= LONGEST, "tokens.interval can last 1,000 ms at most.")

    @classmethod
    def heard_by(cls, model: Model) -> "Span":
        """Return the span that a stop model was trained on."""
        tokens = model.settings["tokens"]
        return cls(tokens["interval"], tokens["level"])

    @property
    def in_words(self) -> str:
        """A phrase such as `from the burst to 60 ms after the burst`."""
        first, last, before, after = parse_interval(self.interval)
        if not first:
            return "from the start of its label to the end"
        ahead = f"{before // MS} ms before " if before else ""
        past = f"{after // MS} ms after " if after else ""
        return f"from {ahead}{_LANDMARK_NAMES[first]} to {past}{_LANDMARK_NAMES[last]}"

    @property
    def needs_steady_states(self) -> bool:
        interval = parse_interval(self.interval)
        return interval.first == "steady_end" or interval.last == "steady_start"

    @property
    def before(self) -> int:
        """The samples from the interval's start to its first landmark."""
        return parse_interval(self.interval).before

    @property
    def after(self) -> int:
        """The samples from the interval's last landmark to its end."""
        return parse_interval(self.interval).after

    @property
    def length(self) -> int:
        """In samples, if it `has_one_length`."""
        return self.before + self.after

    @property
    def has_one_length(self) -> bool:
        return parse_interval(self.interval).has_one_length

    @property
    def landmarks(self) -> tuple[str, str]:
        """The names of the interval's first and last landmarks. The label's own edges are `start` and `end`."""
        interval = parse_interval(self.interval)
        return interval.first or "start", interval.last or "end"

    def bounds(self, landmarks: LandmarkTable, edges: Tensor) -> Tensor:
        """`(stops, 2)` in samples, with NaN where a landmark is unknown. Prevoicing counts as no lag.

        `edges` `(stops, 2)` are those of the stops' labels.
        """
        interval = parse_interval(self.interval)
        first = getattr(landmarks, interval.first) if interval.first else edges[:, 0]
        last = getattr(landmarks, interval.last) if interval.last else edges[:, 1]
        return interval_bounds(first, last, interval.before, interval.after)

    def cut(self, audio: Signal, bounds: Tensor, front_end: SegmentFrontEnd, margin: int = 0) -> Segments:
        """Cut and level segments. Each is widened by half a window, to the front end's shortest, and by `margin`."""
        centres, lengths = centres_and_lengths(bounds.long(), front_end.window, front_end.shortest, margin)
        width = int(lengths.max())
        reach = context_reach(width)
        contexts = read_windows(audio, centres - reach, 2 * reach)
        return Segments(levelled_middles(contexts, lengths, width, self.level), lengths)
