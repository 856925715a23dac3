"""A clash is a decision that a later one overrules unawares, as when two people review copies of one folder."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.runtime.grouping import grouped
from stopnet.study.corrections.entries import REMARKS, SAME_BURST, Correction, as_history, by_stop

CLASH_COLUMNS = ["file", "speaker", "stop", "holds", "who", "when", "overruled", "overruled_who", "overruled_when"]


class EntriesByStop:
    """An index of a ledger's entries, by which those about one stop are found at once."""

    def __init__(self, entries: Iterable[Correction] = ()) -> None:
        self._slots: dict[tuple[str, str, int], list[Correction]] = defaultdict(list)
        for entry in entries:
            self.add(entry)

    def add(self, entry: Correction) -> None:
        self._slots[entry.recording, entry.owner, entry.stop // SAME_BURST].append(entry)

    def about(self, entry: Correction) -> list[Correction]:
        """Return the entries about the same stop as this one."""
        slot = entry.stop // SAME_BURST
        slots = (self._slots.get((entry.recording, entry.owner, each), []) for each in (slot - 1, slot, slot + 1))
        return [each for near in slots for each in near if abs(each.stop - entry.stop) <= SAME_BURST]


def standing(entries: Sequence[Correction]) -> list[Correction]:
    """Return those of one stop's `entries` that no other was made to replace.

    An entry without an `id` does not say what it replaces. It is taken to have known its own author's earlier entries.
    """
    replaced = {identity for entry in entries for identity in entry.replaces.split()}
    for own in grouped((entry for entry in entries if not entry.id), lambda entry: entry.who).values():
        last_number = max(entry.number for entry in own)
        replaced |= {entry.identity for entry in own if entry.number < last_number}
    return [entry for entry in entries if entry.identity not in replaced]


def _described(entry: Correction) -> str:
    vot = None if entry.burst is None or entry.voicing_onset is None else (entry.voicing_onset - entry.burst) / MS
    details = [None if vot is None else f"{vot:.1f} ms", entry.place, entry.word, entry.note]
    return ", ".join([entry.decision, *filter(None, details)])


class Clash(NamedTuple):
    """The entry that `holds` for a stop, and a different one that it has `overruled` without knowing of it."""

    holds: Correction
    overruled: Correction

    def __str__(self) -> str:
        holds, overruled = (f"{entry.who or 'someone'}'s ({_described(entry)})" for entry in self)
        return f"{self.holds.file} at {self.holds.stop / SAMPLE_RATE:.3f} s: {holds} holds, and not {overruled}."

    @property
    def cells(self) -> list[Any]:
        """The clash's line under `CLASH_COLUMNS`."""
        decisions = [cell for entry in self for cell in (_described(entry), entry.who, entry.when)]
        return [self.holds.file, self.holds.speaker, self.holds.stop / SAMPLE_RATE, *decisions]


def _claims(entry: Correction) -> set[tuple[str, Any]]:
    """Return each thing that an entry says of its stop."""
    lines = (entry.decision, entry.burst, entry.voicing_onset, entry.sign, entry.closure_start)
    claims = {
        "lines": None if entry.decision in REMARKS else lines,
        "word": entry.word and (entry.word, entry.item, entry.word_stop),
        "note": entry.note,
        "place": entry.place,
    }
    return {(name, claim) for name, claim in claims.items() if claim}


def find_clashes(entries: Sequence[Correction]) -> list[Clash]:
    """Return the clashes among a ledger's entries. A clash ends when its stop is decided again."""
    clashes = []
    for of_stop in by_stop(entries, lambda entry: (entry.recording, entry.owner), SAME_BURST):
        *earlier, holds = as_history(of_stop)
        unreplaced = {entry.identity for entry in standing(of_stop)} if earlier else set()
        rivals = (entry for entry in earlier if entry.identity in unreplaced)
        clashes += [Clash(holds, rival) for rival in rivals if not _claims(rival) <= _claims(holds)]
    return sorted(clashes, key=lambda clash: clash.overruled.time)
