"""Finding where a file has lost audio, and how much, so that what follows keeps its times.

Most formats stamp each packet with its time, and a loss is a jump in those stamps. MP3 and raw AAC have no stamps.
There a loss shows as bytes that belong to no frame, and its length has to be worked out from their number.
"""

from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from stopnet.audio.units import SAMPLE_RATE

_LISTED = 3  # places in a notice
_NEIGHBOURS = 8  # frames on each side for which a jump must last. The stamps of a live recording waver.
_SMALLEST_JUMP = 0.75  # as a share of a frame
_SIZE_SLACK = 1.5  # bytes by which a run of frames of a constant bit rate may differ from its mean size


@dataclass(frozen=True)
class Gap:
    """A loss of `seconds` of audio, which comes after `at` seconds of decoded audio.

    Args:
        leeway: How many seconds before `at` the loss may really lie.
        is_estimate: Whether nothing in the file confirms its length.
    """

    at: float
    seconds: float
    leeway: float = 0.0
    is_estimate: bool = False


@dataclass(frozen=True)
class Damage:
    """The faults of a file: lost audio, an end that came too soon, or audio past the end that it states."""

    gaps: tuple[Gap, ...] = ()
    is_cut: bool = False
    has_stale_header: bool = False

    def __bool__(self) -> bool:
        return bool(self.gaps) or self.is_cut or self.has_stale_header

    def _filled(self) -> Iterator[tuple[Gap, int, int]]:
        """Yield each gap, with its start and its end in samples once all the gaps have been filled."""
        missing = 0.0
        for gap in self.gaps:
            start = round(gap.at * SAMPLE_RATE) + round(missing * SAMPLE_RATE)
            missing += gap.seconds
            yield gap, start, round(gap.at * SAMPLE_RATE) + round(missing * SAMPLE_RATE)

    def silences(self) -> list[tuple[int, int]]:
        """Return the spans of samples that stand in for lost audio."""
        return [(start, end) for _, start, end in self._filled() if start < end]

    def doubtful_spans(self) -> list[tuple[int, int]]:
        return [(start - round(gap.leeway * SAMPLE_RATE), end) for gap, start, end in self._filled()]

    def describe(self, lost: Sequence[tuple[int, int]]) -> str:
        """Describe the damage for the user, given the spans of samples that are `lost`."""
        places = [_describe_span(start, end) for start, end in lost[:_LISTED]]
        more = f" and {len(lost) - _LISTED:,} more places" if len(lost) > _LISTED else ""
        later = "Later sounds keep their times."
        if any(gap.is_estimate for gap in self.gaps):
            later = "The file does not say how much is missing, if anything, so later times may be off."
        return f"is damaged or has a gap at {', '.join(places)}{more}, so stops there are doubtful. {later}"


def _describe_span(start: int, end: int) -> str:
    until = f"{end / SAMPLE_RATE:.2f} s"
    return f"{start / SAMPLE_RATE:.2f} to {until}" if start < end else until


@dataclass
class Stamps:
    """A log of each frame: the seconds `decoded` before it, its stamp's `time`, and its packet's `position`."""

    decoded: array = field(default_factory=lambda: array("d"))
    time: array = field(default_factory=lambda: array("d"))
    position: array = field(default_factory=lambda: array("q"))

    def add(self, decoded: float, time: float, position: int) -> None:
        self.decoded.append(decoded)
        self.time.append(time)
        self.position.append(position)


class Junk(NamedTuple):
    """A run of bytes between two frames that gave no audio.

    Args:
        at: The seconds of audio before the run.
        frames_before: The number of frames before the run.
        start: The first byte of the run.
        end: The first byte of the next frame.
        has_frame: Whether part of the run begins as a frame does.
    """

    at: float
    frames_before: int
    start: int
    end: int
    has_frame: bool


def gaps_in_stamps(stamps: Stamps) -> list[Gap]:
    """Return a gap wherever the stamps move ahead of the decoded audio, and stay ahead."""
    decoded = np.asarray(stamps.decoded)
    lead = np.asarray(stamps.time) - decoded
    if len(lead) < 2:
        return []
    smallest = _SMALLEST_JUMP * np.diff(decoded).mean()
    if np.ptp(lead) < smallest:
        return []
    windows = sliding_window_view(np.pad(lead, _NEIGHBOURS, mode="edge"), _NEIGHBOURS)
    highest_before = windows[: len(lead)].max(1)
    lowest_after = windows[_NEIGHBOURS:-1].min(1)
    jumps = np.flatnonzero((lowest_after > highest_before) & (np.diff(lead, prepend=lead[0]) >= smallest))
    leads = [np.median(run) for run in np.split(lead, jumps)]
    gaps = [Gap(float(at), float(seconds)) for at, seconds in zip(decoded[jumps], np.diff(leads), strict=True)]
    return [gap for gap in gaps if gap.seconds >= smallest]


def on_its_ogg_page(gap: Gap, stamps: Stamps, page_number: Callable[[int], int]) -> Gap:
    """Return the gap at its true place. Ogg stamps only whole pages, so a jump in the stamps shows late.

    If pages are missing before the one that shows the jump, they are the gap. Otherwise it lies somewhere in that page.
    `page_number` takes a page's first byte.
    """
    starts = np.append(stamps.decoded, gap.at)
    positions = np.asarray(stamps.position)
    page = int(positions[np.searchsorted(stamps.decoded, gap.at) - 1])
    first, after = np.searchsorted(positions, [page, page + 1])
    if first and page_number(page) > page_number(int(positions[first - 1])) + 1:
        return replace(gap, at=float(starts[first]))
    return replace(gap, at=float(starts[after]), leeway=float(starts[after] - starts[first]))


def gaps_in_junk(junk: Sequence[Junk], frame_sizes: np.ndarray, frame: float, missing: int | None) -> list[Gap]:
    """Return a gap for each run of `junk`. Stray bytes between two frames give a gap of no length.

    Args:
        frame_sizes: The size in bytes of every frame that was decoded.
        frame: The duration of one frame, in seconds.
        missing: How many frames the file lacks of the number that it states, if it states one.
    """
    sizes = np.array([each.end - each.start for each in junk])
    counts = (sizes / frame_sizes.mean()).round()
    overwritten = (np.abs(sizes - counts * frame_sizes.mean()) <= _SIZE_SLACK) & (np.ptp(frame_sizes) <= 1)
    counts *= overwritten | np.array([each.has_frame for each in junk], dtype=bool)
    confirmed = overwritten
    if missing is not None:
        unexplained = missing - counts.sum()
        shares = np.diff((unexplained * sizes.cumsum() / sizes.sum()).round(), prepend=0)
        counts = (counts + shares).clip(min=0)
        confirmed = overwritten | (unexplained == 0) | (len(junk) == 1)
    return [
        Gap(each.at, float(count * frame), is_estimate=not is_confirmed)
        for each, count, is_confirmed in zip(junk, counts, confirmed, strict=True)
    ]
