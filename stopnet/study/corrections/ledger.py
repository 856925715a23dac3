"""`corrections.csv`: every decision that a user has made about a stop. Lines are only ever added to it."""

import contextlib
import getpass
import secrets
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from stopnet.runtime.errors import StopnetError
from stopnet.runtime.progress import say, say_once
from stopnet.study.corrections.clashes import EntriesByStop, standing
from stopnet.study.corrections.entries import Correction, format_time, in_order
from stopnet.study.corrections.ledger_file import append_entries, parse_entries, text_of
from stopnet.study.store.folder import Stamp, Study, stamp_of

LEDGER = "corrections.csv"
RATINGS = "ratings.csv"  # a ledger of blind ratings, which change no table
INSTANT = timedelta(microseconds=1)  # the least by which one entry can be later than another
_TYPED = "the ledger"  # the `through` of an entry that a user has typed into the file


def _user() -> str:
    with contextlib.suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return ""


def other_ledgers(folder: Path, name: str) -> list[Path]:
    """Return the files that are named as a synced or downloaded copy of the ledger `name` would be."""
    stem = name.removesuffix(".csv")
    tables = (path for path in folder.glob("*.[cC][sS][vV]") if path.name.lower().startswith(stem))
    return sorted(path for path in tables if path.name != name and path.is_file())


class LedgerWatch:
    """A watch on the files of one ledger. It lists their folder again only when that has changed."""

    def __init__(self, study: Study, name: str = LEDGER) -> None:
        self.path = study.directory / name
        self.spare = study.hidden / "cache" / name
        self._listing: tuple[Stamp | None, list[Path]] = (None, [])

    @property
    def others(self) -> list[Path]:
        folder_stamp = stamp_of(self.path.parent)
        if folder_stamp != self._listing[0]:
            self._listing = (folder_stamp, other_ledgers(self.path.parent, self.path.name))
        return self._listing[1]

    @property
    def stamps(self) -> list[Stamp | None]:
        return list(map(stamp_of, [self.path, self.spare, *self.others]))


class _Repairs(NamedTuple):
    """The entries that the file is `lacking` by where they are, those that its spare copy lacks, and newly `typed`."""

    lacking: dict[Path, list[Correction]]
    unspared: list[Correction]
    typed: list[Correction]


def _without(lines: list[Correction], others: list[Correction]) -> list[Correction]:
    """Return the numbered `lines` that are not among the `others`, each only once."""
    present = {(each.identity, each.number) for each in others}
    absent = {(each.identity, each.number): each for each in lines if each.number}
    return [each for name, each in absent.items() if name not in present]


def _with_first_times(lines: list[Correction], spare: list[Correction]) -> list[Correction]:
    """Return the lines with the moments that the `spare` copy has for them, since a spreadsheet may round those."""
    originals = {each.id: each for each in spare if each.id}
    restored = []
    for line in lines:
        original = originals.get(line.id, line)
        is_intact = (line.when, line.word_when) == (original.when, original.word_when)
        restored.append(line if is_intact else replace(line, when=original.when, word_when=original.word_when))
    return restored


def _newly_typed(lines: list[Correction], entries: list[Correction]) -> list[Correction]:
    """Return a copy of each unnumbered line not yet copied into `entries`. Sorting the file cannot reorder copies."""
    copies = Counter(replace(each, number=0).key for each in entries if each.through == _TYPED)
    new = []
    for each in (replace(line, keeps="") for line in lines if not line.number):
        copies[each.key] -= 1
        if copies[each.key] < 0:
            new.append(replace(each, through=_TYPED, when="", undoes=""))
    return new


def _read_other(path: Path) -> list[Correction]:
    try:
        return parse_entries(path, text_of(path))
    except (StopnetError, OSError) as error:
        say_once(f"{path} is named like a ledger, but none of it is taken in. {error}")
        return []


class Ledger:
    """A study's entries. The ledger has a separate lock, so no decision waits for the tables.

    The entries are the union of the file's, of its spare copy's in the cache, and of any other ledger's in the folder.
    Those that the file lacks are added to it. So nothing is lost when a spreadsheet or a colleague's copy replaces it.
    """

    def __init__(self, study: Study, name: str = LEDGER) -> None:
        self.study = study
        self.files = LedgerWatch(study, name)
        self._entries: list[Correction] = []
        self._by_stop = EntriesByStop()
        self._last_number = 0
        self._stamps_when_read: list[Stamp | None] = []
        self.refresh()

    @property
    def entries(self) -> list[Correction]:
        """All of the entries, oldest first."""
        return in_order(self._entries)

    @property
    def has_changed(self) -> bool:
        """Say whether anything else has changed the ledger's files since they were read."""
        return self.files.stamps != self._stamps_when_read

    def _read_own(self) -> tuple[list[Correction], list[Correction]]:
        """Return the lines of the file, and those of its spare copy."""
        spare = self.files.spare
        with self.study.ledger_locked():
            text = text_of(self.files.path)
            spare_text = spare.read_text("utf-8-sig", "replace") if spare.exists() else ""
        lines = parse_entries(self.files.path, text)
        try:
            spare_lines = lines if spare_text == text else parse_entries(spare, spare_text)
        except StopnetError:
            spare.unlink(missing_ok=True)
            spare_lines = []
        return _with_first_times(lines, spare_lines), spare_lines

    def _read(self) -> _Repairs:
        stamps = self.files.stamps
        lines, spare = self._read_own()
        others = {path: _read_other(path) for path in self.files.others}
        entries = _without(lines, [])
        lacking = {}
        for path, their_lines in {self.files.spare: spare, **others}.items():
            if new := _without(their_lines, entries):
                lacking[path] = new
                entries += new
        typed: list[Correction] = []
        for their_lines in (lines, *others.values()):
            typed += _newly_typed(their_lines, entries + typed)
        self._entries = entries
        self._by_stop = EntriesByStop(entries)
        self._last_number = max((each.number for each in entries), default=0)
        self._stamps_when_read = stamps
        return _Repairs(lacking, _without(entries, spare), typed)

    def refresh(self) -> bool:
        """Read the files again if anything else has changed them, and say whether it had."""
        if not self.has_changed:
            return False
        if any(self._read()):
            with self.study.ledger_locked():
                self._repair(self._read())
        return True

    def _repair(self, repairs: _Repairs) -> None:
        for source, entries in repairs.lacking.items():
            if source == self.files.spare:
                say(f"{self.files.path} lacks {len(entries):,} of its entries, so they are added again.")
            else:
                say(f"{source} has {len(entries):,} new entries, which are added to {self.files.path.name}.")
            self._append(entries)
        if repairs.unspared:
            append_entries(self.files.spare, repairs.unspared)
        self._note_own_writing()
        self._save(repairs.typed)

    def _note_own_writing(self) -> None:
        self._stamps_when_read[:2] = map(stamp_of, [self.files.path, self.files.spare])

    def _append(self, corrections: list[Correction]) -> None:
        path = self.files.path
        try:
            append_entries(path, corrections)
        except PermissionError:
            say(f"{path} is open in another program. Your corrections hold, and the next run adds them to it.")

    def _entered(self, correction: Correction, who: str) -> Correction:
        """Return a correction as the next entry. One without a time comes after its stop's others, whatever clock."""
        others = self._by_stop.about(correction)
        now = max([datetime.now(UTC), *(each.time + INSTANT for each in others)])
        time = correction.time if correction.when else now
        replaced = standing([each for each in others if each.time <= time])
        return replace(
            correction,
            number=self._last_number + 1,
            who=who,
            when=format_time(time),
            id="e" + secrets.token_hex(8),
            replaces=" ".join(each.identity for each in replaced),
        )

    def _save(self, corrections: list[Correction], who: str | None = None) -> list[Correction]:
        if not corrections:
            return []
        self._stamps_when_read[0] = None  # If the writing fails, the files are read again.
        new = []
        for correction in corrections:
            new.append(self._entered(correction, who or _user()))
            self._by_stop.add(new[-1])
            self._last_number += 1
        self._append(new)
        append_entries(self.files.spare, new)
        self._entries += new
        self._note_own_writing()
        return new

    def add(self, corrections: Iterable[Correction], who: str | None = None) -> list[Correction]:
        """Save the corrections as new entries by `who`, which is the login name by default, and return those."""
        with self.study.ledger_locked():
            self.refresh()
            return self._save(list(corrections), who)
