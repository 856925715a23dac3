"""The rows of `tracks.csv` and `segments.csv` for a caller in Python, from the results of one run."""

from pathlib import Path

from stopnet.measuring.columns import Row
from stopnet.measuring.requested.vowel_tracks import VowelTracks
from stopnet.runtime.progress import say_some
from stopnet.study.store.folder import Study
from stopnet.study.store.records import KnownRecording
from stopnet.study.store.tracks import read_tracks
from stopnet.study.tables.metadata import Join, Metadata
from stopnet.study.tables.segments import SegmentTable
from stopnet.study.tables.table import Saved, StudyTable
from stopnet.study.tables.tracks import TrackTable
from stopnet.study.tally import Tally


def requested_rows(
    name: str, tally: Tally, metadata: Metadata | None, study: Study | None
) -> tuple[list[Row], Join | None]:
    """Return the rows of the table `tracks` or `segments`, for the recordings whose results the `tally` has kept.

    The join that comes with them knows what the `metadata` lacks.
    """
    kept = {str(audio): tally.results[audio] for audio in tally.order if audio in tally.results}
    recordings = [
        Saved(KnownRecording(each.number, "", "", file, str(Path(file).absolute())), each.result, each.corrected)
        for file, each in kept.items()
    ]

    def tracks_of(saved: Saved) -> VowelTracks:
        return read_tracks(study, saved.known, saved.result) if study else kept[saved.known.file].tracks

    table = StudyTable(recordings, metadata)
    if name == "tracks":
        return list(TrackTable(table, tracks_of)), table.join
    if not study:  # A folder has warned of these already.
        unlabelled = [file for file, each in kept.items() if not each.result.label_counts]
        say_some("These have no rows of segments, since they have neither phone labels nor aligned words", unlabelled)
    return list(SegmentTable(table, lambda saved: saved.result.segments)), table.join
