"""`corrections.csv`: every decision that a user has made about a stop. Lines are only ever added to it."""

import contextlib
import getpass
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from typing import NamedTuple

from stopnet.runtime.errors import StopnetError
from stopnet.runtime.progress import say
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.ledger_file import append_entries, parse_entries, text_of
from stopnet.study.store.folder import Stamp, Study, stamp_of

LEDGER = "corrections.csv"
RATINGS = "ratings.csv"  # a ledger of blind ratings, which change no table
_TYPED = "the ledger"  # the `through` of an entry that a user has typed into the file


def _user() -> str:
    with contextlib.suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return ""


class _Repairs(NamedTuple):
    """The entries that are `lacking` from the file, those that its spare copy lacks, and the lines newly `typed`."""

    lacking: list[Correction]
    unspared: list[Correction]
    typed: list[Correction]


def _without(entries: list[Correction], others: list[Correction]) -> list[Correction]:
    present = {(each.number, each.recording) for each in others}
    return [each for each in entries if (each.number, each.recording) not in present]


def _newly_typed(lines: list[Correction], entries: list[Correction]) -> list[Correction]:
    """Return a copy of each unnumbered line not yet copied into `entries`. Sorting the file cannot reorder copies."""
    copies = Counter(replace(each, number=0).key for each in entries if each.through == _TYPED)
    new = []
    for each in (line for line in lines if not line.number):
        copies[each.key] -= 1
        if copies[each.key] < 0:
            new.append(replace(each, through=_TYPED))
    return new


class Ledger:
    """A study's `entries`, oldest first. The ledger has a separate lock, so no decision waits for the tables.

    A spreadsheet that has the file open refuses new lines, or saves its older copy over them. So the cache has
    every entry too, and those that the file lacks are added again.
    """

    def __init__(self, study: Study, name: str = LEDGER) -> None:
        self.study = study
        self.path = study.directory / name
        self.spare = study.hidden / "cache" / name
        self.entries: list[Correction] = []
        self._stamps_when_read: list[Stamp | None] = []
        self.refresh()

    @property
    def _stamps(self) -> list[Stamp | None]:
        return [stamp_of(self.path), stamp_of(self.spare)]

    @property
    def has_changed(self) -> bool:
        """Say whether anything else has changed the file or its spare copy since they were read."""
        return self._stamps != self._stamps_when_read

    @property
    def last_number(self) -> int:
        return self.entries[-1].number if self.entries else 0

    def _read(self) -> _Repairs:
        with self.study.ledger_locked():
            stamps = self._stamps
            text = text_of(self.path)
            spare_text = self.spare.read_text("utf-8-sig", "replace") if self.spare.exists() else ""
        lines = parse_entries(self.path, text)
        try:
            spare = lines if spare_text == text else parse_entries(self.spare, spare_text)
        except StopnetError:
            self.spare.unlink(missing_ok=True)
            spare = []
        numbered = [each for each in lines if each.number]
        lacking = _without([each for each in spare if each.number], numbered)
        self.entries = sorted([*numbered, *lacking], key=lambda each: each.number)
        self._stamps_when_read = stamps
        return _Repairs(lacking, _without(numbered, spare), _newly_typed(lines, self.entries))

    def refresh(self) -> bool:
        """Read the file again if anything else has changed it, and say whether it had."""
        if not self.has_changed:
            return False
        if any(self._read()):
            with self.study.ledger_locked():
                self._repair(self._read())
        return True

    def _repair(self, repairs: _Repairs) -> None:
        if repairs.lacking:
            say(f"{self.path} lacks {len(repairs.lacking):,} of its entries, so they are added again.")
            self._append(repairs.lacking)
        if repairs.unspared:
            append_entries(self.spare, repairs.unspared)
        self._stamps_when_read = self._stamps
        self.add(repairs.typed)

    def _append(self, corrections: list[Correction]) -> None:
        try:
            append_entries(self.path, corrections)
        except PermissionError:
            say(f"{self.path} is open in another program. Your corrections hold, and the next run adds them to it.")

    def add(self, corrections: Iterable[Correction], who: str | None = None) -> list[Correction]:
        """Number the corrections, record when and by whom they were made (the login name by default), and save them."""
        unnumbered = list(corrections)
        if not unnumbered:
            return []
        with self.study.ledger_locked():
            self.refresh()
            now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
            numbered = enumerate(unnumbered, self.last_number + 1)
            new = [replace(each, number=number, who=who or _user(), when=now) for number, each in numbered]
            self._append(new)
            append_entries(self.spare, new)
            self.entries += new
            self._stamps_when_read = self._stamps
        return new
