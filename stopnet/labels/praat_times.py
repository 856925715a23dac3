"""Telling whether a TextGrid has Praat's times or stopnet's, and converting Praat's times to stopnet's."""

from dataclasses import replace
from pathlib import Path

from stopnet.audio.clock import Clock
from stopnet.audio.praat import PraatClock
from stopnet.labels.textgrid import TextGrid, Tier

_SAME_DURATION = 0.0051  # seconds, since some aligners round to a hundredth


def _converted(praat: PraatClock, grid: TextGrid, duration: float) -> TextGrid:
    """Convert a grid that was made in Praat to stopnet's times, for audio of `duration` seconds."""

    def time(praat_time: float) -> float:
        if praat_time in (grid.start, grid.end):
            return 0.0 if praat_time == grid.start else duration
        decoded = praat_time - praat.lateness
        lost = sum(gap.seconds for gap in praat.gaps if gap.at <= decoded)
        return min(max(decoded + lost, 0.0), duration)

    def tier(old: Tier) -> Tier:
        entries = [(time(start), time(end), text) for start, end, text in old.entries]
        kept = tuple(entry for entry in entries if old.points or entry[0] < entry[1])
        return replace(old, start=time(old.start), end=time(old.end), entries=kept)

    return TextGrid(0.0, duration, tuple(map(tier, grid.tiers)))


def on_clock(clock: Clock, path: Path, grid: TextGrid) -> tuple[TextGrid, list[str]]:
    """Return the grid from `path` on stopnet's times, and any notices. The grid's duration shows whose times it has."""
    if clock.praat is None:
        return grid, []
    from_ours = abs(grid.end - clock.duration)
    from_praats = min(abs(grid.end - duration) for duration in clock.praat.durations)
    difference = f"{1000 * abs(clock.praat.lateness):.0f} ms {'later' if clock.praat.lateness > 0 else 'earlier'}"
    if from_praats < min(from_ours, _SAME_DURATION):
        notice = f"{path}: has Praat's times for an MP3, which are {difference} than stopnet's, so they are moved."
        if clock.praat.leeway:
            notice += (
                f" The MP3 was cut, so they may be {1000 * clock.praat.leeway:.0f} ms late: check one in the output."
            )
        return _converted(clock.praat, grid, clock.duration), [notice]
    if from_ours <= _SAME_DURATION:
        return grid, []
    notice = (
        f"{path}: its duration is neither Praat's nor stopnet's for this MP3, so its times are used as they are. "
        f"Check them: Praat's would be {difference}."
    )
    return grid, [notice]
