"""The three lines of a stop, as a row or an entry of the ledger gives them."""

from typing import NamedTuple

from stopnet.audio.units import MS, SAMPLE_RATE, in_samples
from stopnet.measuring.columns import Row
from stopnet.study.corrections.entries import Correction


class Lines(NamedTuple):
    """The start of a stop's closure, its burst and its voicing onset, in samples."""

    closure: int | None = None
    burst: int | None = None
    voicing: int | None = None

    @classmethod
    def of(cls, row: Row | None) -> "Lines":
        if not row or row.get("burst") is None:
            return cls()
        burst = in_samples(row["burst"])
        closure = None if row["closure_ms"] is None else burst - round(row["closure_ms"] * MS)
        return cls(closure, burst, None if row["voicing_onset"] is None else in_samples(row["voicing_onset"]))

    def after(self, entry: Correction | None) -> "Lines":
        """Return these automatic lines as an entry leaves them."""
        if entry and entry.denies_burst:
            return Lines()
        if entry is None or entry.burst is None:
            return self
        closure = self.closure if entry.closure_start is None else entry.closure_start
        is_before_burst = closure is not None and closure < entry.burst
        return Lines(closure if is_before_burst else None, entry.burst, entry.voicing_onset)

    @property
    def times(self) -> list[int]:
        return [time for time in self if time is not None]

    def in_seconds(self) -> dict[str, float | None]:
        return {line: None if time is None else time / SAMPLE_RATE for line, time in self._asdict().items()}


def known_by(row: Row) -> int:
    """Return the sample by which the ledger knows an automatic row: its burst, or else its middle."""
    return in_samples((row["start"] + row["end"]) / 2 if row["burst"] is None else row["burst"])
