"""Replacing a folder's tables and figures so that neither a kill nor a user's edit loses anything."""

import contextlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from stopnet.runtime.files import beside_open, checksum, replace_unless_open, write_csv
from stopnet.runtime.progress import say
from stopnet.study.store.folder import Study, keep_aside
from stopnet.study.store.records import Index


class Drafts:
    """New tables, drafted in the hidden folder. The index gets their checksums before they replace the old ones."""

    def __init__(self, study: Study, index: Index) -> None:
        self.study = study
        self.index = index
        self.names: list[str] = []

    def is_ours(self, path: Path, name: str) -> bool:
        return path.exists() and checksum(path) in self.index.tables.get(name, [])

    def draft(self, name: str) -> Path:
        self.names.append(name)
        return self.study.hidden / name

    def draft_list(self, name: str, header: Sequence[str], rows: Sequence[Iterable[Any]]) -> None:
        """Draft a table if it has any rows. Otherwise delete the old one, if stopnet wrote it."""
        if rows:
            write_csv(self.draft(name), header, rows)
        else:
            self.discard(name)

    def discard(self, name: str) -> None:
        """Delete a file that is no longer wanted, if it is as stopnet wrote it."""
        path = self.study.directory / name
        for version in (path, beside_open(path)):
            if self.is_ours(version, name):
                with contextlib.suppress(PermissionError):
                    version.unlink()

    def discard_others_in(self, folder: str) -> None:
        """Discard the files that were once written in `folder` and have no draft now, and the folder if it empties."""
        stale = [name for name in self.index.tables if name.startswith(f"{folder}/") and name not in self.names]
        for name in stale:
            self.discard(name)
        if stale:
            with contextlib.suppress(OSError):
                (self.study.directory / folder).rmdir()

    def publish(self) -> None:
        """Move the drafts into place. A file there that stopnet did not write is first kept under another name."""
        changed = {}
        for name in self.names:
            path = self.study.directory / name
            new = checksum(self.study.hidden / name)
            old = checksum(path) if path.exists() else None
            is_ours = old in self.index.tables.get(name, [])
            if self.is_ours(beside_open(path), name):
                with contextlib.suppress(PermissionError):
                    beside_open(path).unlink()
            if old != new:
                changed[name] = old is not None and not is_ours
            if old != new or not is_ours:
                self.index.tables[name] = [old, new] if old and is_ours else [new]
        self.study.write_index(self.index)
        for name, is_users in changed.items():
            path = self.study.directory / name
            path.parent.mkdir(exist_ok=True)
            with contextlib.suppress(PermissionError):
                if is_users:
                    say(f"{path} was edited, or this stopnet did not write it. It is kept as {keep_aside(path)}.")
            replace_unless_open(self.study.hidden / name, path, keep=is_users and path.exists())
        for name in self.names:
            (self.study.hidden / name).unlink(missing_ok=True)
