"""Which stops a review shows, and in what order."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from stopnet.audio.units import in_samples
from stopnet.measuring.columns import Row
from stopnet.review.conditions import Condition
from stopnet.review.recordings import ReviewedRecording
from stopnet.review.stops import QueuedStop
from stopnet.runtime.cache import fingerprint
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say_some
from stopnet.study.store.folder import Study
from stopnet.study.tables.metadata import Metadata
from stopnet.study.tables.table import StudyTable, saved_results


class Sample(NamedTuple):
    """So many stops, drawn at random for a blind `rater`. Every rater gets the same ones for one `seed`."""

    size: int
    rater: str
    seed: int = 0


def _trust(row: Row) -> tuple[bool, float]:
    """Doubtful rows come first. Then it is the probability that the VOT is right, or that there is a burst or none."""
    burst_probability = row["burst_probability"] or 0.0
    of_the_burst = 1 - burst_probability if row["burst"] is None else burst_probability
    probability = 1.0 if row["source"] == "marks" else row.get("vot_probability") or of_the_burst
    return row["status"] != "doubtful", probability


def _known_by(row: Row) -> int:
    return in_samples((row["start"] + row["end"]) / 2 if row["burst"] is None else row["burst"])


def _matching(study: Study, conditions: Sequence[Condition], is_blind: bool) -> Iterator[tuple[QueuedStop, Row]]:
    """A stop counts if it meets the conditions with or without its correction, so that a review can resume."""
    index = study.read_index()
    saved = list(saved_results(study, index))
    table = StudyTable(saved, Metadata(**index.metadata) if index.metadata else None)
    for condition in conditions:
        condition.check_column(table.descriptions)
    unheard = []
    for (known, result, corrected), rows in table:
        if not (result.audio and result.checksum == known.checksum and Path(known.path).is_file()):
            unheard.append(known.file)
            continue
        copy = next((study.directory / name for name in result.files if name.endswith(".wav")), None)
        recording = ReviewedRecording(known, result, corrected.shifts, copy)
        for each, row in zip(corrected.applied_to(result), rows, strict=True):
            automatic = row | each.automatic | {"file": known.file} if each.automatic else None
            versions = filter(None, [automatic, None if is_blind else row])
            if any(all(condition.holds(version) for condition in conditions) for version in versions):
                known_by = each.change.stop if each.change and not automatic else _known_by(automatic or row)
                yield QueuedStop(recording, each.owner, each.index_in_result, known_by), automatic or row
    say_some("Recordings that are left out, since their audio is not at hand", unheard)


def build_queue(study: Study, conditions: Sequence[Condition], sample: Sample | None) -> list[QueuedStop]:
    """The least trustworthy first, or a `sample` in its random order, of which a larger one only adds stops."""
    matching = _matching(study, conditions, is_blind=sample is not None)
    if sample:
        draws = [
            (fingerprint(sample.seed, stop.recording.known.checksum, stop.owner, row["start"]), stop)
            for stop, row in matching
        ]
        queue = [stop for _, stop in sorted(draws, key=lambda draw: draw[0])[: sample.size]]
    else:
        ranks = [(_trust(row), stop) for stop, row in matching]
        queue = [stop for _, stop in sorted(ranks, key=lambda rank: rank[0])]
    require(queue, f"{study.directory}: has no stop to review" + (" that meets --where." if conditions else "."))
    return queue
