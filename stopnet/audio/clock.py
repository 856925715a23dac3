"""The timeline of a recording, against which its labels are checked."""

from dataclasses import dataclass

from stopnet.audio.praat import PraatClock
from stopnet.audio.units import SAMPLE_RATE


@dataclass(frozen=True)
class Clock:
    """The timeline of a recording: its length, and the times that Praat would give it.

    Args:
        length: The number of samples at 16 kHz.
        is_cut: Whether the file ends before the recording did, so that labels may run past its end.
        praat: Praat's times, where they differ from stopnet's.
    """

    length: int
    is_cut: bool = False
    praat: PraatClock | None = None

    @property
    def duration(self) -> float:
        return self.length / SAMPLE_RATE
