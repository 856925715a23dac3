"""The times of a recording, against which its labels are held."""

from dataclasses import dataclass

from stopnet.audio.praat import PraatClock
from stopnet.audio.units import SAMPLE_RATE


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
