"""One stop under review: what the page shows of it, and the entry that a decision about it becomes."""

import math
import random
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from stopnet.audio.units import MS, SAMPLE_RATE, in_samples
from stopnet.measuring.columns import Row
from stopnet.review.recordings import ReviewedRecording
from stopnet.runtime.errors import require
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.sounds import sound_at

THROUGH = "review"
_LONGEST_STOP = 2 * SAMPLE_RATE  # between its marks
_LONGEST_NOTE = 1000  # characters
_BLIND_MARGINS = (0.03, 0.11)  # the fewest and the most seconds by which a blind rater's focus exceeds the stop
_LABELS = ("word", "phone", "previous_phone", "following_phone")
_MEASURES = ("status", "doubt", "place", "place_status", "confidence", "vot_probability", "release_ms")


class Marks(NamedTuple):
    """A stop's three lines, in samples."""

    closure: int | None = None
    burst: int | None = None
    voicing: int | None = None

    @classmethod
    def of(cls, row: Row) -> "Marks":
        if row.get("burst") is None:
            return cls()
        burst = in_samples(row["burst"])
        closure = None if row["closure_ms"] is None else burst - round(row["closure_ms"] * MS)
        return cls(closure, burst, None if row["voicing_onset"] is None else in_samples(row["voicing_onset"]))

    @property
    def times(self) -> list[int]:
        return [time for time in self if time is not None]

    def in_seconds(self) -> dict[str, float | None]:
        return {line: None if time is None else time / SAMPLE_RATE for line, time in self._asdict().items()}


class Verdict(NamedTuple):
    """What the page says of a stop. `decision` is about these `marks`: `accepted`, `noted`, `doubted` or `excluded`."""

    decision: str
    marks: Marks
    place: str
    note: str

    @classmethod
    def parse(cls, sent: dict[str, Any], places: list[str]) -> "Verdict":
        seconds = [sent["marks"][line] for line in Marks._fields]
        require(all(time is None or math.isfinite(time) for time in seconds), "A time must be a number.")
        marks = Marks(*(None if time is None else in_samples(time) for time in seconds))
        verdict = cls(sent["decision"], marks, sent["place"], " ".join(sent["note"].split()))
        require(verdict.decision in ("accepted", "noted", "doubted", "excluded"), "There is no such decision.")
        require(verdict.place in ("", *places), "There is no such place.")
        require(len(verdict.note) <= _LONGEST_NOTE, f"A note may have {_LONGEST_NOTE:,} characters at most.")
        if marks.burst is None:
            require(not marks.times or verdict.decision == "excluded", "Place the burst first.")
            return verdict._replace(marks=Marks())
        require(marks.closure is None or marks.closure < marks.burst, "The closure must start before the burst.")
        require(max(marks.times) - min(marks.times) <= _LONGEST_STOP, "These lines are too far apart for one stop.")
        return verdict


@dataclass(eq=False, slots=True)
class QueuedStop:
    """The automatic row at `index` in a recording's result, or with None, a stop that a user has added.

    Args:
        known_by: The time by which the ledger knows it at first, in samples.
        entry: The one that holds for it now.
    """

    recording: ReviewedRecording
    owner: str
    index: int | None
    known_by: int
    entry: Correction | None = None

    @property
    def automatic(self) -> Row:
        return {} if self.index is None else self.recording.result.row(self.index)

    @property
    def version(self) -> int:
        return self.entry.number if self.entry else 0

    @property
    def is_done(self) -> bool:
        return self.entry.decision not in ("noted", "doubted") if self.entry else self.index is None

    def _marks(self, automatic: Marks) -> Marks:
        entry = self.entry
        if entry and entry.decision in ("no burst", "deleted"):
            return Marks()
        if entry is None or entry.burst is None:
            return automatic
        closure = automatic.closure if entry.closure_start is None else entry.closure_start
        return Marks(
            closure if closure is not None and closure < entry.burst else None, entry.burst, entry.voicing_onset
        )

    def _focus(self, row: Row, is_blind: bool) -> list[float]:
        """The seconds between which it lies. A blind rater gets random margins, so that no edge gives a mark away."""
        marks = Marks.of(row) if row else self._marks(Marks())
        times = [time / SAMPLE_RATE for time in marks.times or [self.known_by]]
        times += [row["start"], row["end"]] if row and row["end"] - row["start"] < 1 else []
        chance = random.Random(self.known_by)
        before, after = (chance.uniform(*_BLIND_MARGINS) * is_blind for _ in range(2))
        return [min(times) - before, max(times) + after]

    def shown(self, is_blind: bool) -> dict[str, Any]:
        """For the page. A blind rater gets nothing that stopnet has measured."""
        row = self.automatic
        automatic = Marks() if is_blind else Marks.of(row)
        entry = self.entry or Correction(decision="", note="" if is_blind else row.get("note") or "")
        return {
            "file": self.recording.known.file,
            "duration": self.recording.facts.length / SAMPLE_RATE,
            "speaker": self.recording.speaker(self.owner).speaker,
            "labels": {name: row.get(name) or "" for name in _LABELS},
            "measures": {} if is_blind else {name: row.get(name) for name in _MEASURES},
            "focus": self._focus(row, is_blind),
            "automatic": automatic.in_seconds(),
            "marks": self._marks(automatic).in_seconds(),
            "decision": entry.decision,
            "place": entry.place,
            "note": entry.note,
            "version": self.version,
            "is_done": self.is_done,
            "is_added": self.index is None,
        }

    def undone(self) -> Correction:
        """The entry that takes back all that was said of it, and from which any other is made."""
        known = self.recording.known
        speaker = self.recording.speaker(self.owner)
        stop = self.entry.stop if self.entry else self.known_by
        return Correction(
            file=known.file,
            speaker=speaker.speaker,
            stop=stop,
            through=THROUGH,
            added=self.entry.added if self.entry else self.index is None,
            owner=self.owner,
            channel=speaker.channel,
            recording=known.checksum,
            labels=known.label_checksum,
            sound=sound_at(self.recording.result.envelope, stop),
        )

    def restored(self, earlier: Correction | None) -> Correction:
        """The entry that says again what an `earlier` one did."""
        if earlier is None:
            return self.undone()
        said = ("decision", "burst", "voicing_onset", "sign", "note", "closure_start", "place")
        return replace(self.undone(), **{name: getattr(earlier, name) for name in said})

    def decided(self, verdict: Verdict, is_blind: bool) -> Correction:
        marks = verdict.marks
        require(all(0 <= time <= self.recording.facts.length for time in marks.times), "A line is outside the audio.")
        require(marks.times or self.index is not None, "A stop that you add needs a burst. To remove it, undo it.")
        entry = replace(self.undone(), decision=verdict.decision, note=verdict.note, place=verdict.place)
        is_moved = marks != (Marks() if is_blind else Marks.of(self.automatic))
        if verdict.decision == "excluded" and self.index is not None:
            return entry
        if marks.burst is None:
            says_so = is_moved or (is_blind and verdict.decision == "accepted")
            return replace(entry, decision="no burst") if says_so else entry
        if not is_moved and verdict.decision != "accepted":
            return entry
        sign = "" if marks.voicing is None else "neg" if marks.voicing < marks.burst else "pos"
        entry = replace(entry, burst=marks.burst, voicing_onset=marks.voicing, sign=sign, closure_start=marks.closure)
        return replace(entry, decision="marked") if is_moved and verdict.decision in ("accepted", "noted") else entry
