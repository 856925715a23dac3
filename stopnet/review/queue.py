"""Which stops a review shows, and in what order."""

import functools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stopnet.alignment.vocabulary import load_vocabulary
from stopnet.measuring.columns import Row
from stopnet.measuring.options import Options
from stopnet.review.conditions import Condition
from stopnet.review.gaps import QueuedGap, empty_gaps, item_gaps
from stopnet.review.recordings import ReviewedRecording
from stopnet.review.stops import QueuedStop
from stopnet.runtime.cache import fingerprint
from stopnet.runtime.errors import require
from stopnet.runtime.grouping import grouped
from stopnet.runtime.progress import say_some
from stopnet.study.corrections.lines import known_by
from stopnet.study.store.folder import Study
from stopnet.study.tables.items import WordTables
from stopnet.study.tables.metadata import Metadata
from stopnet.study.tables.table import Saved, StudyTable, saved_results


class Sample(NamedTuple):
    """So many stops, drawn at random for a blind `rater`. Every rater gets the same ones for one `seed`."""

    size: int
    rater: str
    seed: int = 0


class _Candidate(NamedTuple):
    """A stop with its `rows`, of which the automatic one is first. It may meet the conditions in any of them."""

    stop: QueuedStop
    rows: list[Row]

    def meets(self, conditions: Sequence[Condition]) -> bool:
        phones = self.stop.recording.phones
        return any(all(condition.holds(row, phones) for condition in conditions) for row in self.rows)

    @property
    def rank(self) -> tuple[int, float]:
        """Doubtful rows come first, then missing items, then other rows by their probability, and last empty files."""
        row = self.rows[0]
        if isinstance(self.stop, QueuedGap):
            return (1 if "item" in row else 3), 0.0
        burst_probability = row["burst_probability"] or 0.0
        of_the_burst = 1 - burst_probability if row["burst"] is None else burst_probability
        probability = 1.0 if row["source"] == "marks" else row.get("vot_probability") or of_the_burst
        return (0 if row["status"] == "doubtful" else 2), probability


def _audible(study: Study, saved: Sequence[Saved], words: WordTables, is_blind: bool) -> dict[int, ReviewedRecording]:
    """Return the recordings whose audio is at hand, by their numbers."""
    recordings = {}
    unheard = []
    for known, result, corrected in saved:
        if result.audio and result.checksum == known.checksum and Path(known.path).is_file():
            copy = next((study.directory / name for name in result.files if name.endswith(".wav")), None)
            vocabulary = words.vocabulary_of(Options(**result.options)) or load_vocabulary()
            read_corrected = functools.partial(study.read_corrected, known, result)
            recordings[known.number] = ReviewedRecording(
                known, result, corrected.shifts, read_corrected, copy, vocabulary, is_blind
            )
        else:
            unheard.append(known.file)
    say_some("Recordings that are left out, since their audio is not at hand", unheard)
    return recordings


def _stops(table: StudyTable, recordings: dict[int, ReviewedRecording]) -> Iterator[_Candidate]:
    """Yield each stop with its row before its correction and after it, so that a review with conditions can resume."""
    for (known, result, corrected), rows in table:
        recording = recordings.get(known.number)
        for each, row in zip(corrected.applied_to(result), rows, strict=True):
            automatic = row | each.automatic | {"file": known.file} if each.automatic and each.change else row
            if recording and (each.automatic or not recording.is_blind):
                time = each.change.stop if each.change and not each.automatic else known_by(automatic)
                stop = QueuedStop(recording, each.owner, each.index_in_result, time)
                yield _Candidate(stop, [automatic] if recording.is_blind or automatic is row else [automatic, row])


def _gaps(table: StudyTable, words: WordTables, recordings: dict[int, ReviewedRecording]) -> Iterator[_Candidate]:
    gaps = [gap for session in words.sessions for gap in item_gaps(session, recordings)]
    by_recording = grouped(gaps, lambda gap: gap.recording)
    gaps += [gap for each in recordings.values() for gap in empty_gaps(each, by_recording[each])]
    for gap in gaps:
        known = gap.recording.known
        row = gap.cells | {"file": known.file, "speaker": gap.recording.speaker(gap.owner).speaker}
        yield _Candidate(gap, [table.with_metadata(row, known)])


def _draw(candidate: _Candidate, seed: int) -> str:
    stop = candidate.stop
    return fingerprint(seed, stop.recording.known.checksum, stop.owner, candidate.rows[0]["start"])


def build_queue(study: Study, conditions: Sequence[Condition], sample: Sample | None) -> list[QueuedStop]:
    """Return the least trustworthy stops first, or a `sample` in its random order. A larger sample only adds stops."""
    index = study.read_index()
    saved = list(saved_results(study, index))
    table = StudyTable(saved, Metadata(**index.metadata) if index.metadata else None)
    words = WordTables()
    for each in saved:
        words.add(each)
    recordings = _audible(study, saved, words, is_blind=sample is not None)
    candidates = [*_stops(table, recordings), *(() if sample else _gaps(table, words, recordings))]
    for condition in conditions:
        condition.check_column(table.descriptions)
        condition.check_values([(row, each.stop.recording.phones) for each in candidates for row in each.rows])
    matching = [each for each in candidates if each.meets(conditions)]
    require(matching, f"{study.directory}: has no stop to review" + (" that meets --where." if conditions else "."))
    if sample:
        return [each.stop for each in sorted(matching, key=lambda each: _draw(each, sample.seed))[: sample.size]]
    return [each.stop for each in sorted(matching, key=lambda each: each.rank)]
