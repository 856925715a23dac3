"""Whose times a TextGrid has, and bringing them to stopnet's."""

from dataclasses import dataclass
from pathlib import Path

from stopnet.corpus.praat import PraatClock
from stopnet.corpus.textgrid import TextGrid
from stopnet.corpus.utterance import SAMPLE_RATE

_SAME_DURATION = 0.0051  # seconds, since some aligners round to a hundredth


@dataclass(frozen=True)
class Clock:
    """What labels are held against.

    Args:
        length: The recording's samples at 16 kHz.
        is_cut: Whether the file ends before the recording did, so that labels may go on.
        praat: Praat's times, where they differ.
    """

    length: int
    is_cut: bool = False
    praat: PraatClock | None = None

    @property
    def duration(self) -> float:
        return self.length / SAMPLE_RATE

    def adopt(self, path: Path, grid: TextGrid) -> tuple[TextGrid, list[str]]:
        """The grid from `path` on stopnet's times, and notices for the user. Its duration shows whose times it has."""
        if self.praat is None:
            return grid, []
        from_ours = abs(grid.end - self.duration)
        from_praats = min(abs(grid.end - duration) for duration in self.praat.durations)
        difference = f"{1000 * abs(self.praat.lateness):.0f} ms {'later' if self.praat.lateness > 0 else 'earlier'}"
        if from_praats < min(from_ours, _SAME_DURATION):
            notice = f"{path}: has Praat's times for an MP3, which are {difference} than stopnet's, so they are moved."
            if self.praat.leeway:
                notice += (
                    f" The MP3 was cut, so they may be {1000 * self.praat.leeway:.0f} ms late: check one in the output."
                )
            return self.praat.convert(grid, self.duration), [notice]
        if from_ours <= _SAME_DURATION:
            return grid, []
        notice = (
            f"{path}: its duration is neither Praat's nor stopnet's for this MP3, so its times are used as they are. "
            f"Check them: Praat's would be {difference}."
        )
        return grid, [notice]
