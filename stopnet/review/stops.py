"""One stop under review: what the page shows of it, and the entry that a decision about it becomes."""

import random
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from stopnet.audio.units import SAMPLE_RATE
from stopnet.measuring.columns import Row, doubts_of
from stopnet.review.history import History
from stopnet.review.recordings import ReviewedRecording, StopKey
from stopnet.review.verdicts import Json, Verdict
from stopnet.runtime.errors import require
from stopnet.study.corrections.entries import NO_SIGN, Correction, format_time, with_reason
from stopnet.study.corrections.lines import Lines
from stopnet.study.corrections.sounds import sound_at

_BLIND_MARGINS = (0.03, 0.11)  # the fewest and the most seconds by which a blind rater's focus exceeds the stop
_LABELS = ("word", "phone", "previous_phone", "following_phone")
_MEASURES = ("status", "doubt", "place", "place_status", "confidence", "vot_probability", "release_ms")
_OF_THE_WORD = ("word", "item", "word_stop", "word_when")
_VOUCHING = ("marked", "accepted", "no burst", "deleted")  # the decisions by which a user stands for a stop's lines


@dataclass(eq=False, slots=True)
class QueuedStop:
    """The automatic row at `index` in a recording's result, or with None, a stop that a user has added.

    `known_by` is the time by which the ledger knows it at first, in samples.
    """

    recording: ReviewedRecording
    owner: str
    index: int | None
    known_by: int

    @property
    def key(self) -> StopKey:
        return (self.owner, self.known_by) if self.index is None else self.index

    @property
    def history(self) -> History:
        return self.recording.histories.get(self.key) or History()

    @property
    def automatic(self) -> Row:
        return {} if self.index is None else self.recording.result.row(self.index)

    @property
    def automatic_lines(self) -> Lines:
        """The lines that stopnet gave, of which a blind rater has none."""
        return Lines() if self.recording.is_blind else Lines.of(self.automatic)

    @property
    def lines(self) -> Lines:
        completed = self.recording.completed_row(self.key)
        return Lines.of(completed) if completed else self.automatic_lines.after(self.history.holding)

    @property
    def is_done(self) -> bool:
        """Whether it needs no more review. Accepting its lines does not settle a doubt about its word."""
        entry = self.history.holding
        if entry is None:
            return self.index is None
        has_sure_word = self.recording.is_blind or not self.recording.doubt_of_word(self.key)
        return entry.decision == "excluded" or (entry.decision in _VOUCHING and has_sure_word)

    @property
    def row(self) -> Row:
        """Its labels and its doubts as its entries leave them. A blind rater gets the automatic labels."""
        return self.automatic if self.recording.is_blind else self.recording.row(self.key)

    @property
    def focus(self) -> list[float]:
        """The seconds between which it lies. A blind rater gets random margins, so that no edge gives a mark away."""
        row = self.automatic
        lines = Lines.of(row) if row else self.lines
        times = [time / SAMPLE_RATE for time in lines.times or [self.known_by]]
        times += [row["start"], row["end"]] if row and row["end"] - row["start"] < 1 else []
        chance = random.Random(self.known_by)
        before, after = (chance.uniform(*_BLIND_MARGINS) * self.recording.is_blind for _ in range(2))
        return [min(times) - before, max(times) + after]

    def shown(self) -> Json:
        """Return what the page shows. A blind rater gets nothing that stopnet has measured."""
        is_blind = self.recording.is_blind
        automatic = self.automatic
        row = self.row
        history = self.history
        entry = history.holding or Correction(decision="", note="" if is_blind else automatic.get("note") or "")
        return {
            "file": self.recording.known.file,
            "duration": self.recording.facts.length / SAMPLE_RATE,
            "speaker": self.recording.speaker(self.owner).speaker,
            "labels": {name: row.get(name) or "" for name in _LABELS},
            "measures": {} if is_blind else {name: automatic.get(name) for name in _MEASURES},
            "doubts": [] if is_blind else doubts_of(row),
            "doubts_word": not is_blind and bool(self.recording.doubt_of_word(self.key)),
            "focus": self.focus,
            "automatic": self.automatic_lines.in_seconds(),
            "marks": self.lines.in_seconds(),
            **{name: getattr(entry, name) for name in ("decision", "place", "note", *_OF_THE_WORD)},
            **{name: getattr(history, name) for name in ("version", "undoable", "redoable")},
            "is_done": self.is_done,
            "is_added": self.index is None,
            "is_gap": False,
        }

    def blank_entry(self) -> Correction:
        """Return the entry that takes back all that was said of the stop, and from which any other is made."""
        known = self.recording.known
        speaker = self.recording.speaker(self.owner)
        is_in_table = self.index is not None and self.index not in self.recording.untargeted
        last = next(reversed(self.history.entries), Correction(stop=self.known_by, added=not is_in_table))
        return Correction(
            file=known.file,
            speaker=speaker.speaker,
            stop=last.stop,
            added=last.added,
            owner=self.owner,
            channel=speaker.channel,
            recording=known.checksum,
            labels=known.label_checksum,
            sound=sound_at(self.recording.result.envelope, last.stop),
        )

    def undoing(self) -> Correction:
        """Return the entry that takes back the last decision, by saying again what held before it."""
        *earlier, last = self.history.done
        return replace(self.blank_entry(), **(earlier[-1].statement if earlier else {}), undoes=last.identity)

    def redoing(self) -> Correction:
        return replace(self.blank_entry(), **self.history.undone[-1].statement)

    def _note_after(self, verdict: Verdict) -> str:
        """Return the note. A reason to exclude the stop goes before it, and goes away with the exclusion."""
        held = self.history.holding
        note = verdict.note
        if held and held.decision == "excluded" and note == held.note:
            if verdict.decision == "excluded" and not verdict.reason:
                return note
            note = self.history.note_without_reason(self.automatic.get("note") or "")
        return with_reason(note, verdict.reason) if verdict.reason else note

    def _decision_after(self, verdict: Verdict, differs: bool) -> str:
        """Return the ledger's decision. Only accepting vouches for lines, and a remark takes back no vouching."""
        held = self.history.holding
        if verdict.decision == "noted" and held and held.decision in _VOUCHING and verdict.lines == self.lines:
            return held.decision
        if differs and verdict.decision in ("accepted", "noted"):
            if verdict.lines.burst is None:
                return "no burst"
            return "marked" if verdict.decision == "accepted" else "moved"
        return verdict.decision

    def _word_when_after(self, verdict: Verdict) -> str:
        """Return when the verdict's word was named. A word that only comes along must not overrule a later one."""
        held = self.history.holding
        if held and verdict.word_when and (held.word, held.item) == (verdict.word, verdict.item):
            return held.word_when
        return format_time(datetime.now(UTC)) if verdict.word else ""

    def decided(self, verdict: Verdict) -> Correction:
        """Return the entry that a verdict on this stop becomes."""
        lines = verdict.lines
        require(verdict.decision != "not said", "Only a missing item can be called not said.")
        require(all(0 <= time <= self.recording.facts.length for time in lines.times), "A line is outside the audio.")
        require(lines.times or self.index is not None, "A stop that you add needs a burst. To remove it, undo it.")
        held = self.history.holding
        denies_blindly = self.recording.is_blind and (verdict.decision == "accepted" or (held and held.denies_burst))
        differs = lines != self.automatic_lines or bool(denies_blindly)
        decision = self._decision_after(verdict, differs)
        entry = replace(self.blank_entry(), decision=decision, note=self._note_after(verdict), place=verdict.place)
        entry = replace(entry, word=verdict.word, item=verdict.item, word_stop=verdict.word_stop)
        entry = replace(entry, word_when=self._word_when_after(verdict))
        if lines.burst is None:
            return replace(entry, sign=NO_SIGN) if differs and not entry.denies_burst else entry
        if not differs and decision not in _VOUCHING and not entry.added:
            return entry
        if held and held.seeks_voicing and lines == self.lines and not self.recording.completed_row(self.key):
            return replace(entry, burst=held.burst, sign=held.sign, closure_start=held.closure_start)
        sign = "" if lines.voicing is None else "neg" if lines.voicing < lines.burst else "pos"
        return replace(entry, burst=lines.burst, voicing_onset=lines.voicing, sign=sign, closure_start=lines.closure)
