"""A review: its queue of stops, kept in step with the ledger. Positions in the queue never change while it runs."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from stopnet.review.conditions import Condition
from stopnet.review.queue import Sample, build_queue
from stopnet.review.recordings import ReviewedRecording
from stopnet.review.stops import QueuedStop, Verdict
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.grouping import grouped
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.ledger import LEDGER, RATINGS, Ledger
from stopnet.study.corrections.placing import assign
from stopnet.study.store.folder import Study

PLACES = ("labial", "dental", "alveolar", "retroflex", "palatal", "velar", "uvular")
Json = dict[str, Any]


class Outdated(StopnetError):
    """A decision was made on a stop that has since been changed in another way."""


class Review:
    """With a `sample`, it is blind, and goes to the ledger of ratings. Any number of threads may use it."""

    def __init__(self, study: Study, conditions: Sequence[Condition] = (), sample: Sample | None = None) -> None:
        self.study = study
        self.rater = sample.rater if sample else None
        self.queue = build_queue(study, conditions, sample)
        self._known = study.read_index().recordings
        self._positions = dict(grouped(range(len(self.queue)), lambda position: self.queue[position].recording))
        columns = (name for recording in self._positions for name in recording.result.columns)
        self.places = list(dict.fromkeys([*PLACES, *(name[2:] for name in columns if name.startswith("p_"))]))
        self._lock = threading.RLock()
        self._ledger = Ledger(study, RATINGS if sample else LEDGER)
        self._is_done = bytearray(len(self.queue))
        self._replaced: dict[int, Correction | None] = {}  # by the number of the entry that replaced it
        self._follow_ledger(list(self._positions))

    def _set_entry(self, position: int, entry: Correction | None) -> None:
        self.queue[position].entry = entry
        self._is_done[position] = self.queue[position].is_done

    def _follow_ledger(self, recordings: Sequence[ReviewedRecording]) -> None:
        """Give their stops the entries that hold."""
        own_entries = [each for each in self._ledger.entries if self.rater in (None, each.who)]
        by_recording = assign(own_entries, self._known)
        for recording in recordings:
            targets = recording.targets(by_recording.get(recording.known.number, []))
            of_rows = {index: entry for entry, index in targets if index is not None}
            added = {(entry.owner, entry.stop): entry for entry, index in targets if index is None}
            for position in self._positions[recording]:
                stop = self.queue[position]
                entry = added.get((stop.owner, stop.known_by)) if stop.index is None else of_rows.get(stop.index)
                self._set_entry(position, entry)

    def _refresh(self) -> None:
        if self._ledger.refresh():
            self._follow_ledger(list(self._positions))

    def _stop_at(self, position: int) -> QueuedStop:
        require(0 <= position < len(self.queue), "The queue has no such stop.")
        return self.queue[position]

    def _next_undecided(self, start: int) -> int | None:
        """From the position `start` on, and then from the queue's beginning."""
        positions = (self._is_done.find(0, start), self._is_done.find(0))
        return next((position for position in positions if position >= 0), None)

    def progress(self) -> Json:
        with self._lock:
            self._refresh()
            return {"total": len(self.queue), "done": self._is_done.count(1), "first": self._next_undecided(0)}

    def shown(self, position: int) -> Json:
        with self._lock:
            self._refresh()
            about = {"position": position, "next": self._next_undecided(position + 1)}
            return self._stop_at(position).shown(is_blind=self.rater is not None) | about

    def excerpt(self, position: int, start: int, end: int) -> Json:
        """Around a stop, between two whole seconds. A blind rater gets neither the other `bursts` nor the phones."""
        stop = self._stop_at(position)
        excerpt = stop.recording.excerpt(stop.owner, start, end)
        return excerpt | {"bursts": [], "phones": []} if self.rater else excerpt

    def _entry_for(self, sent: Json) -> Correction:
        stop = self._stop_at(sent["position"])
        if sent["version"] != stop.version:
            raise Outdated("This stop was changed in another tab or in Praat. Here it is as it stands now.")
        if sent["decision"] == "undone":
            return stop.restored(self._replaced.get(sent.get("undoes", stop.version)))
        return stop.decided(Verdict.parse(sent, self.places), is_blind=self.rater is not None)

    def _save(self, positions: Sequence[int], entries: Sequence[Correction]) -> None:
        for position, entry in zip(positions, self._ledger.add(entries, self.rater), strict=True):
            self._replaced[entry.number] = self.queue[position].entry
            self._set_entry(position, None if entry.decision == "undone" else entry)

    def decide(self, decisions: Sequence[Json]) -> list[Json]:
        """Save all of them or none, and give their stops.

        Each has a stop's `position`, the `version` of it that was seen, and a `Verdict`. One that is `undone` brings
        back what stood before the entry that it `undoes`.
        """
        positions = [sent["position"] for sent in decisions]
        require(len(set(positions)) == len(positions), "A stop can have only one decision at a time.")
        with self._lock, self.study.ledger_locked():
            self._refresh()
            self._save(positions, list(map(self._entry_for, decisions)))
            return list(map(self.shown, positions))

    def add(self, sent: Json) -> Json:
        """Save a missed stop of the speaker and the recording at the `position`. It joins the queue's end."""
        require(self.rater is None, "A blind review has only the stops of its sample.")
        verdict = Verdict.parse(sent, self.places)
        require(
            verdict.marks.burst is not None and verdict.marks.voicing is not None, "Place the burst and the voicing."
        )
        with self._lock, self.study.ledger_locked():
            self._refresh()
            beside = self._stop_at(sent["position"])
            stop = QueuedStop(beside.recording, beside.owner, None, min(verdict.marks._replace(closure=None).times))
            entry = stop.decided(verdict, is_blind=False)
            ((_, index),) = stop.recording.targets([replace(entry, number=1)])
            is_new = index is None or stop.recording.result.row(index)["voicing_onset"] is None
            require(is_new, "There is a stop there already. Correct that one when it comes.")
            position = len(self.queue)
            self.queue.append(stop)
            self._is_done.append(0)
            self._positions[stop.recording].append(position)
            self._save([position], [entry])
            return self.shown(position)
