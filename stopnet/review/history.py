"""A stop's entries in the ledger, read as steps that can be undone and redone one at a time."""

from collections.abc import Sequence

from stopnet.study.corrections.entries import Correction

_SEPARATORS = ";, "  # between a reason and a note


class History:
    """A stop's `entries` in order. `done` has the decisions that stand, and `undone` those that can be redone."""

    def __init__(self, entries: Sequence[Correction] = ()) -> None:
        self.entries: list[Correction] = []
        self.done: list[Correction] = []
        self.undone: list[Correction] = []
        for entry in entries:
            self.add(entry)

    def add(self, entry: Correction) -> None:
        self.entries.append(entry)
        if self.done and entry.undoes == self.done[-1].identity:
            self.undone.append(self.done.pop())
        elif self.undone and entry.statement == self.undone[-1].statement:
            self.done.append(self.undone.pop())
        else:
            self.done.append(entry)
            self.undone.clear()

    @property
    def holding(self) -> Correction | None:
        """The entry that holds now, unless all is undone."""
        return self.entries[-1] if self.entries and self.entries[-1].decision != "undone" else None

    @property
    def version(self) -> str:
        return self.entries[-1].identity if self.entries else ""

    @property
    def undoable(self) -> str:
        """The identity of the decision that an undo would take back, if there is one."""
        return self.done[-1].identity if self.done else ""

    @property
    def redoable(self) -> str:
        return self.undone[-1].identity if self.undone else ""

    def note_without_reason(self, automatic: str) -> str:
        """Return the stop's note without the reason for which it is excluded. Either may have been changed since."""
        note = automatic
        reason = ""
        for entry in self.done:
            if entry.decision != "excluded":
                note, reason = entry.note, ""
            elif reason and entry.note.startswith(reason):
                note = entry.note.removeprefix(reason).strip(_SEPARATORS)
            elif reason and not entry.note.endswith(note):
                note, reason = entry.note, ""
            else:
                reason = entry.note.removesuffix(note).strip(_SEPARATORS)
        return note
