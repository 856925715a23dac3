"""Analysis intervals by name, and cutting them from a recording."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS
from stopnet.audio.windows import read_windows
from stopnet.features.level import LEVEL_FRAME, REACH, RULES, normalise
from stopnet.features.protocols import SegmentFrontEnd
from stopnet.features.segments import Segments
from stopnet.landmarks.table import LandmarkTable
from stopnet.runtime.errors import StopnetError, require

LONGEST = 1000 * MS
# Each name's first and last landmark. The phone's interval is the label's own, and needs none.
_NAMES = {
    r"cv-full-b(?P<after>\d+)": ("burst", "burst"),
    r"cv-full-bt(?P<after>\d+)": ("burst", "voicing_onset"),
    r"cv-tv": ("voicing_onset", "steady_start"),
    r"vc-tv": ("steady_end", "voicing_offset"),
    r"vc-(?P<before>\d+)": ("voicing_offset", "voicing_offset"),
    r"clip-(?P<before>\d+)-(?P<after>\d+)": ("burst", "burst"),
    r"release-(?P<before>\d+)-(?P<after>\d+)": ("burst", "voicing_onset"),
    r"phone": ("", ""),
}


class _Interval(NamedTuple):
    """From `before` samples ahead of the landmark `first` to `after` samples past the landmark `last`."""

    first: str
    last: str
    before: int
    after: int


def _parse(name: str) -> _Interval:
    for pattern, (first, last) in _NAMES.items():
        if match := re.fullmatch(pattern, name):
            numbers = match.groupdict()
            return _Interval(first, last, int(numbers.get("before", 0)) * MS, int(numbers.get("after", 0)) * MS)
    names = ", ".join(re.sub(r"\(.*?\)", "N", pattern) for pattern in _NAMES)
    raise StopnetError(f"There is no interval {name!r}. With N in ms, the intervals are {names}.")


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
        interval = _parse(self.interval)
        require(interval.before + interval.after <= LONGEST, "tokens.interval can last 1,000 ms at most.")

    @property
    def needs_steady_states(self) -> bool:
        interval = _parse(self.interval)
        return interval.first == "steady_end" or interval.last == "steady_start"

    @property
    def before(self) -> int:
        """The samples from the interval's start to its first landmark."""
        return _parse(self.interval).before

    @property
    def after(self) -> int:
        """The samples from the interval's last landmark to its end."""
        return _parse(self.interval).after

    @property
    def length(self) -> int:
        """In samples, if it `has_one_length`."""
        return self.before + self.after

    @property
    def has_one_length(self) -> bool:
        interval = _parse(self.interval)
        return interval.first == interval.last != ""

    @property
    def landmarks(self) -> tuple[str, str]:
        """The names of the interval's first and last landmarks. The label's own edges are `start` and `end`."""
        interval = _parse(self.interval)
        return interval.first or "start", interval.last or "end"

    def bounds(self, landmarks: LandmarkTable, edges: Tensor) -> Tensor:
        """`(stops, 2)` in samples, with NaN where a landmark is unknown. Prevoicing counts as no lag.

        `edges` `(stops, 2)` are those of the stops' labels.
        """
        interval = _parse(self.interval)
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
