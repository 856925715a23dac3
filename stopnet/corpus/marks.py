"""A user's own marks of VOT: what their labels say, and which edge is the burst when they do not."""

import re
from collections.abc import Sequence
from dataclasses import replace

import torch

from stopnet.corpus.audio import Signal
from stopnet.corpus.utterance import MS, SAMPLE_RATE, Interval, Mark

LONGEST_VOT = 300 * MS
_SIGN_WORD = re.compile(r"^[-+−](?:ve\b)?|\b(?:pos(?:itive)?|neg(?:ative)?)(?![^\W_])", re.IGNORECASE)
_NAME_OF_MARK = re.compile(r"^[a-z]?(?:vot|v)$|^[a-z]?vot\b", re.IGNORECASE)
_BURST_POINT = re.compile(r"b|bst|r|rel|.*(?:burst|release).*", re.IGNORECASE)
_VOICING_POINT = re.compile(r"v|vo|von|vot|(?!.*(?:off|end)).*(?:voic|onset).*", re.IGNORECASE)
_OTHER_POINT = re.compile(r"c|cl|clo|.*(?:closure|offset|end).*", re.IGNORECASE)
_DECISIVE = 0.05
_SHORTEST_LEAD = 20 * MS
_BAR_SLOPE = 12.0  # dB by which a voice bar is stronger below 500 Hz than above 1,200 Hz


def sign_of(label: str) -> int | None:
    """-1 or 1 if a mark's label says that its VOT is negative or positive."""
    word = _SIGN_WORD.search(label)
    text = (word[0] if word else label).lower()
    if text.startswith(("neg", "-", "−", "prevoic")):
        return -1
    return 1 if word else None


def note_of(label: str) -> str:
    """What a mark's label says besides its sign: `creaky` in `pos, creaky`."""
    text = _SIGN_WORD.sub("", label, count=1).strip(" ,;:_")
    return " ".join(_NAME_OF_MARK.sub("", text).strip(" ,;:_").split())


def mark_from_interval(interval: Interval) -> Mark:
    sign = sign_of(interval.label)
    note = note_of(interval.label)
    if sign == -1:
        return Mark(burst=interval.end, voicing_onset=interval.start, note=note)
    return Mark(burst=interval.start, voicing_onset=interval.end, note=note, signed=sign is not None)


def is_mark(interval: Interval) -> bool:
    return interval.label.lower() not in ("", "closure")


def marks_from_intervals(intervals: Sequence[Interval]) -> list[Mark]:
    """An interval labelled `burst` that touches another mark is no VOT."""
    labelled = list(filter(is_mark, intervals))
    edges = {time for start, end, label in labelled if label.lower() != "burst" for time in (start, end)}
    return [
        mark_from_interval(interval)
        for interval in labelled
        if interval.label.lower() != "burst" or edges.isdisjoint(interval[:2])
    ]


def _role(point: Interval) -> str | None:
    for role, pattern in (("burst", _BURST_POINT), ("voicing", _VOICING_POINT), ("other", _OTHER_POINT)):
        if pattern.fullmatch(point.label):
            return role
    return None


def _pair(first: Interval, second: Interval) -> Mark | None:
    """The mark of two neighbouring points, unless they have the same role."""
    roles = (_role(first), _role(second))
    if roles == (None, None):
        return Mark(burst=first.start, voicing_onset=second.start, signed=False)
    if roles[0] == roles[1]:
        return None
    if roles[0] == "burst" or roles[1] == "voicing":
        return Mark(burst=first.start, voicing_onset=second.start)
    return Mark(burst=second.start, voicing_onset=first.start)


def marks_from_points(points: Sequence[Interval], stops: Sequence[Interval]) -> list[Mark]:
    """Pair each point with its nearer neighbour, unless they lie in two different labelled `stops`."""
    points = [point for point in points if _role(point) != "other"]
    gaps = sorted((points[index + 1].start - points[index].start, index) for index in range(len(points) - 1))
    starts = torch.tensor([-1, *(stop.start for stop in stops)])
    ends = torch.tensor([-1, *(stop.end for stop in stops)])
    times = torch.tensor([point.start for point in points], dtype=torch.long).clamp(min=0)
    latest = torch.searchsorted(starts, times, right=True) - 1
    inside = latest.where(times < ends[latest], 0).tolist()
    marks = []
    unpaired = set(range(len(points)))
    for gap, index in gaps:
        in_two_stops = 0 < inside[index] < inside[index + 1]
        if gap > LONGEST_VOT or in_two_stops or not {index, index + 1} <= unpaired:
            continue
        if mark := _pair(points[index], points[index + 1]):
            marks.append(mark)
            unpaired -= {index, index + 1}
    marks += [Mark(burst=points[index].start) for index in unpaired if _role(points[index]) != "voicing"]
    return sorted(marks, key=lambda mark: mark.burst)


def _band_levels(audio: Signal, start: int, end: int) -> tuple[float, float]:
    """The power of a span in dB: in a voice bar's band below 500 Hz, and above 1,200 Hz."""
    clip = audio.centred(start, end).double()
    taper = torch.hann_window(len(clip), periodic=False, dtype=clip.dtype)
    size = max(len(clip), 512)
    power = torch.fft.rfft(clip * taper, size).abs().square() / (size * taper.square().sum())
    hertz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    bands = torch.stack([power[(hertz > 70) & (hertz < 500)].sum(), power[hertz > 1200].sum()])
    low, high = (10 * (bands + 1e-20).log10()).tolist()
    return low, high


def _ends_at_burst(audio: Signal, start: int, end: int) -> bool:
    """Whether the span is a voice bar: low in frequency, and with no burst's noise until its end.

    A span that starts at its burst is noisy from its start, and far noisier than the closure before it.
    """
    if end - start < _SHORTEST_LEAD:
        return False
    low, high = _band_levels(audio, start, end)
    closure = _band_levels(audio, start - 16 * MS, start - 4 * MS)[1]
    first = _band_levels(audio, start - 4 * MS, start + 12 * MS)[1]
    last = _band_levels(audio, end - 14 * MS, end - 2 * MS)[1]
    following = _band_levels(audio, end - 4 * MS, end + 20 * MS)[1]
    return low > high + _BAR_SLOPE and following - last > first - closure


def with_sign(mark: Mark, audio: Signal, evidence: float = 0.0) -> Mark:
    """The mark, with its edges swapped if its label gave no sign and the audio shows that it ends at the burst.

    `evidence` is a detector's probability of a burst at the later edge, less that at the earlier one. Where there is
    too little of it, the spectrum decides.
    """
    if mark.signed or mark.voicing_onset is None:
        return mark
    negative = evidence > 0 if abs(evidence) > _DECISIVE else _ends_at_burst(audio, mark.burst, mark.voicing_onset)
    if negative:
        return replace(mark, burst=mark.voicing_onset, voicing_onset=mark.burst, signed=True)
    return replace(mark, signed=True)
