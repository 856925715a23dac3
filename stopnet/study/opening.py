"""The first step of any work on a study: bringing its index and its ledger up to date with what is on the disk."""

from dataclasses import dataclass

from stopnet.corpus.pairing import Recording
from stopnet.study.corrections.edits import GridScan, take_in_edits
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.ledger import Ledger
from stopnet.study.corrections.placing import assign
from stopnet.study.store.folder import Checksums, Study
from stopnet.study.store.migration import migrate
from stopnet.study.store.records import Index
from stopnet.study.store.register import Registered, register


@dataclass(frozen=True)
class OpenStudy:
    """`corrections` has each recording's entries of the `ledger` as it was then, by its number."""

    study: Study
    index: Index
    registered: Registered
    checksums: Checksums
    grid_scan: GridScan
    ledger: Ledger
    corrections: dict[int, list[Correction]]


def open_study(study: Study, files: list[Recording], prune: bool = False, cores: int = 1) -> OpenStudy:
    """Register the `files` that a run names, and take every edit of a TextGrid into the ledger."""
    with study.locked():
        migrate(study)
        index = study.read_index()
        ledger = Ledger(study)
        checksums = Checksums(study)
        checksums.take([path for each in files for path in (each.audio, *each.labels.values())], cores)
        registered = register(study, index, files, checksums, prune)
        study.write_index(index)
        checksums.save()
        grid_scan = take_in_edits(study, index.recordings, ledger)
    corrections = assign(ledger.entries, index.recordings)
    return OpenStudy(study, index, registered, checksums, grid_scan, ledger, corrections)
