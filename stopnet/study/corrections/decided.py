"""What a decision does to a row's status, its doubts, its note and its place."""

from collections.abc import Iterable

from stopnet.labels.mark_labels import UNACCEPTED, USERS_DOUBT
from stopnet.measuring.columns import DAMAGED, OF_THE_LABELS, Row, doubts_of, status_of
from stopnet.study.corrections.entries import Correction

_USERS_DOUBTS = {"doubted": USERS_DOUBT, "moved": UNACCEPTED}  # by the decision that gives each
_REVIEWS = {"marked": "corrected", "no burst": "corrected", "deleted": "corrected", "accepted": "accepted"}


def with_doubts(row: Row, doubts: Iterable[str]) -> Row:
    """Return the row with only these reasons for doubt, and with the status that follows from them."""
    reasons = list(dict.fromkeys(filter(None, doubts)))
    status = status_of(row["burst"] is not None, row["voicing_onset"] is not None, reasons)
    if row["status"] in ("excluded", "no mark"):
        status = row["status"]
    elif any(reason in _USERS_DOUBTS.values() for reason in reasons):
        status = "doubtful"
    return row | {"doubt": "; ".join(reasons), "status": status}


def decided(correction: Correction, row: Row) -> Row:
    """Return the row as the correction leaves it. Any lines that it has moved are measured in the row already."""
    if correction.denies_burst:
        row = row | {name: None for name in row if name not in OF_THE_LABELS}
        status = "no mark" if correction.decision == "deleted" else "no burst"
        row |= {"status": status, "source": "marks", "doubt": "", "place_status": ""}
    review = "corrected" if correction.place else _REVIEWS.get(correction.decision, "")
    row = row | {"note": correction.note, "review": review}
    if correction.place:
        row |= {"place": correction.place, "place_status": "ok", "confidence": None}
    if correction.decision == "excluded":
        return row | {"status": "excluded"}
    doubts = doubts_of(row)
    if correction.decision in ("accepted", "marked") and correction.burst is not None and not correction.seeks_voicing:
        doubts = [reason for reason in doubts if reason == DAMAGED]
        row |= {"source": "marks"}
    return with_doubts(row, [*doubts, _USERS_DOUBTS.get(correction.decision, "")])
