"""The ledger's decisions that the tables do not show: those that wait, and those that a clash has overruled."""

from collections.abc import Iterator, Sequence

from stopnet.audio.units import SAMPLE_RATE
from stopnet.runtime.grouping import grouped
from stopnet.study.corrections.clashes import CLASH_COLUMNS, find_clashes
from stopnet.study.corrections.correcting import corrections_key
from stopnet.study.corrections.entries import Correction, histories, in_order
from stopnet.study.corrections.ledger_file import cells_of
from stopnet.study.corrections.placing import assign
from stopnet.study.store.drafts import Drafts
from stopnet.study.store.records import Index, KnownRecording, Result
from stopnet.study.tables.table import Saved
from stopnet.study.tally import Unshown

LEDGER_STATE = "ledger-state"  # the name in the cache of the numbers of `waiting` decisions and of `clashes`
_WAITING_COLUMNS = ["number", "file", "speaker", "stop", "decision", "note", "who", "when"]
_FOR_ITS_SOUND = "Corrections that wait until their sound is back"
_FOR_ITS_RECORDING = "Corrections that wait until their recording can be brought up to date"
_CLASHES = "Stops on which two decisions clash. The later one holds until you decide the stop again"


def _is_measured(known: KnownRecording, result: Result) -> bool:
    return bool(result.audio) and result.checksum == known.checksum


def _waiting(entries: Sequence[Correction], index: Index, parts: Sequence[Saved]) -> Iterator[tuple[Correction, str]]:
    """Yield each stop's latest entry that has no place in the tables, with what it waits for.

    Rows that are kept from an earlier table have their corrections in them already.
    """
    placed = {key for saved in parts for key in saved.corrected.placed}
    in_old_rows = {known.checksum for known, result, _ in parts if not _is_measured(known, result)}
    unplaced = [each for each in entries if each.key not in placed and each.recording not in in_old_rows]
    assigned = assign(entries, index.recordings) if unplaced else {}
    behind = set()
    for known, result, corrected in (saved for saved in parts if saved.known.number in assigned):
        if corrected.key != corrections_key(result, assigned[known.number]):
            behind |= {each.identity for each in assigned[known.number]}
    for own in grouped(unplaced, lambda entry: entry.recording).values():
        for latest in in_order(history[-1] for history in histories(own)):
            if latest.identity in behind:
                yield latest, _FOR_ITS_RECORDING
            elif latest.decision != "undone":
                yield latest, _FOR_ITS_SOUND


def draft_decisions(drafts: Drafts, entries: Sequence[Correction], parts: Sequence[Saved]) -> list[Unshown]:
    """Draft `waiting_corrections.csv` and `clashing_corrections.csv`, and return what is to be said of them."""
    waiting = list(_waiting(entries, drafts.index, parts))
    cells = [[cells_of(entry)[column] for column in _WAITING_COLUMNS] for entry, _ in waiting]
    drafts.draft_list("waiting_corrections.csv", _WAITING_COLUMNS, cells)
    clashes = find_clashes(entries)
    drafts.draft_list("clashing_corrections.csv", CLASH_COLUMNS, [clash.cells for clash in clashes])
    drafts.study.write_cached(LEDGER_STATE, {"waiting": len(waiting), "clashes": len(clashes)})
    unshown = [Unshown(_CLASHES, list(map(str, clashes)), "clashing_corrections.csv")]
    for heading, own in grouped(waiting, lambda pair: pair[1]).items():
        sentences = [f"{each.file} at {each.stop / SAMPLE_RATE:.3f} s ({each.decision})" for each, _ in own]
        unshown.append(Unshown(heading, sentences, "waiting_corrections.csv"))
    return unshown
