"""A recording under review: the history of each of its stops, and its words as those histories leave them."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from stopnet.alignment.vocabulary import Vocabulary
from stopnet.audio.units import SAMPLE_RATE
from stopnet.measuring.columns import Row
from stopnet.measuring.findings import SpeakerLabels
from stopnet.measuring.words import word_of
from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.phonetics.stops import intervals_near, label_at
from stopnet.review.excerpts import RecordingSound
from stopnet.review.history import History
from stopnet.runtime.errors import StopnetError
from stopnet.study.corrections.correcting import change_key
from stopnet.study.corrections.decided import decided
from stopnet.study.corrections.entries import SAME_BURST, Correction, histories, in_order
from stopnet.study.corrections.lines import Lines
from stopnet.study.corrections.placing import entries_by_owner, find_rows, span_of
from stopnet.study.corrections.rewording import NEIGHBOURS, Rewording
from stopnet.study.store.records import Corrected, KnownRecording, Result

StopKey = int | tuple[str, int]  # an automatic row's index, or else a stop's owner and the time by which it is known
_NEARBY = 5 * SAMPLE_RATE  # Stops that are known by times further apart than this are not compared.


@functools.cache
def _phone_set(name: str) -> PhoneSet:
    """Return a phone set, or the IPA in place of one whose file is gone."""
    with contextlib.suppress(StopnetError):
        return load_phones(name)
    return load_phones("ipa")


class ReviewedRecording:
    """A recording with the `histories` of its stops that have any.

    `shifts` are as in `Corrected`, and `read_corrected` returns what the tables have now.
    """

    def __init__(
        self,
        known: KnownRecording,
        result: Result,
        shifts: dict[str, int | None],
        read_corrected: Callable[[], Corrected],
        copy: Path | None,
        vocabulary: Vocabulary,
        is_blind: bool,
    ) -> None:
        self.known = known
        self.result = result
        self.vocabulary = vocabulary
        self.is_blind = is_blind
        self.sound = RecordingSound(known, result, copy)
        self.facts = self.sound.facts
        self.untargeted = set(result.untargeted)
        self.phones = _phone_set(result.options.get("phones") or result.phones)
        self.histories: dict[StopKey, History] = {}
        self._shifts = shifts
        self._read_corrected = read_corrected
        self._completed: dict[tuple[StopKey, int | None, int | None, str], Row] = {}
        self._rewordings: dict[str, Rewording] = {}

    def speaker(self, owner: str) -> SpeakerLabels:
        return next(each for each in self.result.speakers if each.owner == owner)

    def follow(self, entries: Sequence[Correction]) -> None:
        """Give each stop its history among these entries of the ledger. It is placed as the table places it."""
        self.histories = {}
        self._rewordings = {}
        if not entries:
            return
        result = self.result
        by_owner, self._shifts, _ = entries_by_owner(
            entries, result.checksum, result.speakers, self.sound.bursts, self._shifts, self.sound.whole
        )
        for owner, owned in by_owner.items():
            by_latest = {history[-1]: history for history in histories(owned)}
            holding = [entry for entry in in_order(by_latest) if entry.decision != "undone"]
            undone = [entry for entry in in_order(by_latest) if entry.decision == "undone"]
            removed = [(entry, None) for entry in undone if entry.added]
            restored = find_rows([entry for entry in undone if not entry.added], result, owner)
            for entry, index in [*removed, *restored, *find_rows(holding, result, owner)]:
                self.histories[(owner, entry.stop) if index is None else index] = History(by_latest[entry])

    def add(self, key: StopKey, entry: Correction) -> bool:
        """Add an entry to a stop's history, and say whether that may have changed any word."""
        history = self.histories.setdefault(key, History())
        history.add(replace(entry, channel=None))  # as `entries_by_owner` leaves it
        is_about_words = any(each.word for each in history.entries[-2:])
        if is_about_words:
            self._rewordings = {}
        return is_about_words

    def _holding(self, key: StopKey) -> Correction | None:
        return self.histories[key].holding if key in self.histories else None

    def _owner(self, key: StopKey) -> str:
        return self.result.owners[key] if isinstance(key, int) else key[0]

    def completed_row(self, key: StopKey) -> Row | None:
        """Return the table's row for a mark from Praat whose voicing or sign only the audio gives, once it has one."""
        entry = self._holding(key)
        if entry is None or not (entry.seeks_voicing or entry.lacks_sign):
            return None
        mark = (key, entry.burst, entry.voicing_onset, entry.sign)
        if mark not in self._completed:
            wanted = change_key(entry, key if isinstance(key, int) else None)
            for change in (each for each in self._read_corrected().changes if each.key == wanted):
                self._completed[mark] = change.before_words or change.row
        return self._completed.get(mark)

    def _row_before_words(self, key: StopKey) -> Row:
        """Return a stop's automatic row, or else the little that is known of it before it is measured."""
        if isinstance(key, int):
            return self.result.row(key)
        owner, time = key
        entry = self._holding(key)
        start, end = span_of(entry) if entry else (time, time)
        words = intervals_near(self.speaker(owner).words, start, end)
        word = label_at(words, end - 1) or label_at(words, start)
        labels = {"word": word, "start": start / SAMPLE_RATE, "end": end / SAMPLE_RATE}
        return dict.fromkeys(self.result.columns) | dict.fromkeys(["phone", "word_position"], "") | labels

    def _rewording(self, owner: str) -> Rewording:
        if owner not in self._rewordings:
            entries = {key: self._holding(key) for key in self.histories if self._owner(key) == owner}
            about_words = [
                (entry, self._row_before_words(key))
                for key, entry in entries.items()
                if entry and entry.word and entry.decision != "not said"
            ]
            words = self.result.words.get(owner, [])
            labels = self.speaker(owner).words
            self._rewordings[owner] = Rewording(words, about_words, self.vocabulary, self.result.is_aligned, labels)
        return self._rewordings[owner]

    def doubt_of_word(self, key: StopKey) -> str:
        return self._rewording(self._owner(key)).doubt_of(self._row_before_words(key))

    def item_of(self, key: StopKey) -> int | None:
        word = word_of(self._row_before_words(key), self._rewording(self._owner(key)).words)
        return word.cells.get("item") if word else None

    def count_readings(self, owner: str, item: int) -> int:
        """Return how often a speaker has read an item here, or one that is just like it."""
        kind_of = self.vocabulary.kind_of
        readings = {word.reading for word in self._rewording(owner).words}
        return sum(kind_of(reading[0]) == kind_of(item) for reading in readings if reading)

    def row(self, key: StopKey) -> Row:
        """Return a stop's row with the labels and the doubts that its entries give it. No moved line is measured."""
        owner = self._owner(key)
        entry = self._holding(key)
        row = self._row_before_words(key)
        if completed := self.completed_row(key):
            row = row | {name: completed[name] for name in ("burst", "voicing_onset", "doubt")}
        nearby = [row]
        if isinstance(key, int):
            indices = range(max(key - NEIGHBOURS, 0), min(key + NEIGHBOURS, len(self.result.rows)))
            nearby = [self.result.row(index) for index in indices if self._owner(index) == owner]
        return self._rewording(owner).applied_to(decided(entry, row) if entry else row, entry, nearby)

    def _is_near(self, key: StopKey, entry: Correction) -> bool:
        held = self.histories[key].entries[-1]
        return held.owner == entry.owner and abs(held.stop - entry.stop) <= _NEARBY

    def stop_at(self, entry: Correction, own_key: StopKey | None = None) -> StopKey | None:
        """Return the stop that is already where an `entry` puts its burst, if there is any but its own."""
        assert entry.burst is not None
        bursts: dict[StopKey, int | None] = {}
        for key in (key for key in self.histories if key != own_key and self._is_near(key, entry)):
            bursts[key] = Lines.of(self._row_before_words(key)).after(self._holding(key)).burst
        for key, burst in bursts.items():
            if burst is not None and abs(burst - entry.burst) <= SAME_BURST:
                return key
        ((_, index),) = find_rows([entry], self.result, entry.owner)
        if index is None or bursts.get(index) is None:
            return None if index == own_key else index
        has_moved_away = bursts[index] != Lines.of(self.result.row(index)).burst
        return None if has_moved_away else index
