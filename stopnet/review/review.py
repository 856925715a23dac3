"""A review: its queue of stops, kept in step with the ledger. Positions in the queue never change while it runs."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import replace

from stopnet.labels.transcripts import word_key
from stopnet.review.conditions import Condition
from stopnet.review.gaps import QueuedGap
from stopnet.review.queue import Sample, build_queue
from stopnet.review.recordings import ReviewedRecording, StopKey
from stopnet.review.stops import QueuedStop
from stopnet.review.verdicts import Json, Verdict
from stopnet.review.words import listed_choices, typed_word
from stopnet.runtime.cache import fingerprint
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.grouping import grouped
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.ledger import LEDGER, RATINGS, Ledger
from stopnet.study.corrections.lines import known_by
from stopnet.study.corrections.placing import assign
from stopnet.study.store.folder import Study

PLACES = ("labial", "dental", "alveolar", "retroflex", "palatal", "velar", "uvular")
_CHANGED = "This stop was changed in another tab or in Praat. Here it is as it stands now."


class Outdated(StopnetError):
    """A decision was made on a stop that has since been changed in another way."""


class Review:
    """A review of a study. With a `sample`, it is blind, and goes to the ledger of ratings. Threads may share it."""

    def __init__(self, study: Study, conditions: Sequence[Condition] = (), sample: Sample | None = None) -> None:
        self.study = study
        self.rater = sample.rater if sample else None
        self.conditions = list(map(str, conditions))
        self.queue = build_queue(study, conditions, sample)
        self._known = study.read_index().recordings
        self._positions = dict(grouped(range(len(self.queue)), lambda position: self.queue[position].recording))
        columns = (name for recording in self._positions for name in recording.result.columns)
        self.places = list(dict.fromkeys([*PLACES, *(name[2:] for name in columns if name.startswith("p_"))]))
        self._through = f"review where {'; '.join(self.conditions)}" if sample and conditions else "review"
        self._bookmark = f"bookmark-{fingerprint(repr([self.conditions, sample]))[:16]}"
        self._lock = threading.RLock()
        self._ledger = Ledger(study, RATINGS if sample else LEDGER)
        self._is_done = bytearray(len(self.queue))
        self._follow_ledger()

    def _note_progress(self, positions: Iterable[int]) -> None:
        for position in positions:
            self._is_done[position] = self.queue[position].is_done

    def _follow_ledger(self) -> None:
        own_entries = [each for each in self._ledger.entries if self.rater in (None, each.who)]
        by_recording = assign(own_entries, self._known)
        for recording in self._positions:
            recording.follow(by_recording.get(recording.known.number, []))
        self._note_progress(range(len(self.queue)))

    def _refresh(self) -> None:
        if self._ledger.refresh():
            self._follow_ledger()

    def _stop_at(self, position: int) -> QueuedStop:
        require(0 <= position < len(self.queue), "The queue has no such stop.")
        return self.queue[position]

    def _position_of(self, recording: ReviewedRecording, key: StopKey) -> int | None:
        return next((position for position in self._positions[recording] if self.queue[position].key == key), None)

    def _next_undecided(self, start: int) -> int | None:
        position = self._is_done.find(0, start)
        return position if position >= 0 else None

    def progress(self) -> Json:
        with self._lock:
            self._refresh()
            return {"total": len(self.queue), "done": self._is_done.count(1), "first": self._next_undecided(0)}

    def _bookmark_for(self, stop: QueuedStop) -> list[object]:
        return [stop.recording.known.number, stop.owner, stop.known_by]

    def leave_at(self, position: int) -> None:
        """Remember the stop that is shown, for the next review with these conditions."""
        self.study.write_cached(self._bookmark, self._bookmark_for(self._stop_at(position)))

    def left_at(self) -> int:
        """Return the position at which the last such review was left, or else the first that is not reviewed."""
        bookmark = self.study.read_cached(self._bookmark)
        positions = (position for position, stop in enumerate(self.queue) if self._bookmark_for(stop) == bookmark)
        return next(positions, self.progress()["first"] or 0)

    def find(self, text: str, after: int) -> int:
        """Return the position that `text` numbers, or else the next whose word it is or whose file has it."""
        text = text.strip()
        if text.isdecimal() and 1 <= int(text) <= len(self.queue):
            return int(text) - 1
        with self._lock:
            for position in [*range(after + 1, len(self.queue)), *range(min(after + 1, len(self.queue)))]:
                stop = self.queue[position]
                word = (stop.cells if isinstance(stop, QueuedGap) else stop.automatic).get("word") or ""
                if text and (word_key(word) == word_key(text) or word_key(text) in word_key(stop.recording.known.file)):
                    return position
        raise StopnetError(f"Type a number from 1 to {len(self.queue):,}, or a word or a file that is in the queue.")

    def shown(self, position: int) -> Json:
        with self._lock:
            self._refresh()
            return self._stop_at(position).shown() | {"position": position, "next": self._next_undecided(position + 1)}

    def excerpt(self, position: int, start: int, end: int) -> Json:
        """Return the sound between two whole seconds. A blind rater gets neither the other `bursts` nor the phones."""
        stop = self._stop_at(position)
        excerpt = stop.recording.sound.excerpt(stop.recording.speaker(stop.owner), start, end)
        return excerpt | {"bursts": [], "phones": []} if self.rater else excerpt

    def word_choices(self, position: int) -> list[Json]:
        return listed_choices(self._stop_at(position).recording.vocabulary)

    def word(self, position: int, text: str) -> Json:
        """Return the word that a user means by typing some text for a stop."""
        with self._lock:
            stop = self._stop_at(position)
            row = stop.row
            item = row.get("item") or stop.recording.item_of(stop.key)
            return typed_word(text, stop.recording.vocabulary, row.get("word") or "", item)

    def _entry_for(self, sent: Json) -> Correction:
        stop = self._stop_at(sent["position"])
        history = stop.history
        steps = {"undoes": (history.undoable, stop.undoing), "redoes": (history.redoable, stop.redoing)}
        for name, (possible, make_entry) in steps.items():
            if name in sent:
                if not possible or sent[name] != possible:
                    raise Outdated(_CHANGED)
                return make_entry()
        if sent["version"] != history.version:
            raise Outdated(_CHANGED)
        verdict = Verdict.parse(sent, self.places)
        entry = stop.decided(verdict)
        if entry.burst is not None and verdict.lines != stop.lines:
            self._check_move(stop, entry)
        return entry

    def _occupied(self, recording: ReviewedRecording, key: StopKey) -> str:
        position = self._position_of(recording, key)
        advice = "" if position is None else f" It is stop {position + 1:,} of the queue."
        return f"There is a stop there already.{advice}"

    def _check_move(self, stop: QueuedStop, entry: Correction) -> None:
        """Refuse to put a stop on another if either was added, since the table would keep only one of the two."""
        other = stop.recording.stop_at(entry, stop.key)
        if other is not None and (stop.index is None or not isinstance(other, int)):
            raise StopnetError(self._occupied(stop.recording, other))

    def _save(self, positions: Sequence[int], entries: Sequence[Correction]) -> None:
        saved = self._ledger.add((replace(entry, through=self._through) for entry in entries), self.rater)
        for position, entry in zip(positions, saved, strict=True):
            stop = self.queue[position]
            changes_others = stop.recording.add(stop.key, entry) or stop.index is None
            self._note_progress(self._positions[stop.recording] if changes_others else [position])

    def decide(self, decisions: Sequence[Json]) -> list[Json]:
        """Save all of the decisions or none, and return their stops.

        Each has a stop's `position`. A new one has a `Verdict` and the `version` of the stop that was seen. Any other
        has the identity of the decision that it `undoes` or `redoes`.
        """
        positions = [sent["position"] for sent in decisions]
        require(len(set(positions)) == len(positions), "A stop can have only one decision at a time.")
        with self._lock, self.study.ledger_locked():
            self._refresh()
            self._save(positions, list(map(self._entry_for, decisions)))
            return list(map(self.shown, positions))

    def _stop_for_adding(self, beside: QueuedStop, verdict: Verdict) -> QueuedStop:
        """Return the stop that gets an added mark: a new one, or the one that is there already without a VOT."""
        assert verdict.lines.burst is not None
        recording = beside.recording
        new = QueuedStop(recording, beside.owner, None, verdict.lines.burst)
        key = recording.stop_at(new.decided(verdict))
        if key is None:
            return new
        if isinstance(key, int):
            stop = QueuedStop(recording, beside.owner, key, known_by(recording.result.row(key)))
        else:
            stop = QueuedStop(recording, beside.owner, None, key[1])
        is_hidden = key in recording.untargeted and self._position_of(recording, key) is None
        is_free = stop.index is not None and (verdict.word or is_hidden or stop.lines.voicing is None)
        require(is_free, self._occupied(recording, key))
        return stop

    def add(self, sent: Json) -> Json:
        """Save a missed stop of the speaker and the recording at the `position`. It joins the queue's end."""
        require(self.rater is None, "A blind review has only the stops of its sample.")
        verdict = Verdict.parse(sent, self.places)
        require(verdict.lines.burst is not None, "Place the burst, or press Esc to add no stop.")
        with self._lock, self.study.ledger_locked():
            self._refresh()
            stop = self._stop_for_adding(self._stop_at(sent["position"]), verdict)
            held = stop.history.holding
            entry = stop.decided(verdict.filled_from(held) if held else verdict)
            position = self._position_of(stop.recording, stop.key)
            if position is None:
                position = len(self.queue)
                self.queue.append(stop)
                self._is_done.append(0)
                self._positions[stop.recording].append(position)
            self._save([position], [entry])
            return self.shown(position)
