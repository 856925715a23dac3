"""`corrections.csv`: every decision that a user has made about a stop. Lines are only ever added to it."""

import codecs
import contextlib
import csv
import functools
import getpass
import io
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from stopnet.cache import fingerprint
from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.errors import StopnetError, require
from stopnet.files import as_inert, from_inert, read_table, write_text
from stopnet.progress import say
from stopnet.study.folder import Study

LEDGER = "corrections.csv"
DECISIONS = ("marked", "accepted", "noted", "doubted", "excluded", "deleted", "undone")
SAME_STOP = 3 * MS  # between the times by which two entries know one stop
_TIMES = ("stop", "burst", "voicing_onset")
_EXACT = "samples"  # the column that repeats those times as text, which no spreadsheet rounds
_TYPED = "the ledger"  # through which an entry comes that a user has typed
_LONGEST_SPAN = 60 * SAMPLE_RATE  # between an entry's times. More shows that a spreadsheet has misread a number.


@dataclass(frozen=True)
class Correction:
    """One entry, which says all that holds for its stop from then on. Times are samples here, and seconds in the file.

    Args:
        number: Its place in the order of entries. A line that a user has typed has none.
        stop: The time by which the stop is known: where stopnet put its burst, or else where the user's mark began.
        decision: One of `DECISIONS`.
        burst: Without one, the stop keeps stopnet's times.
        sign: `pos` or `neg`. With a burst alone, the voicing is then sought. Without it, the audio tells the two apart.
        through: The way in which the user gave it.
        added: Whether the user found the stop, and not stopnet.
        owner: Of its tier, in a recording with tiers for each speaker.
        channel: The one that the stop was measured on, or None for the mix.
        recording: The checksum of the audio.
        labels: The checksum of its label files, which tells apart recordings with the same audio.
        sound: The loudness around `stop`, by which it is found if the audio changes.
    """

    number: int = 0
    file: str = ""
    speaker: str = ""
    stop: int = 0
    decision: str = "undone"
    burst: int | None = None
    voicing_onset: int | None = None
    sign: str = ""
    note: str = ""
    who: str = ""
    when: str = ""
    through: str = ""
    added: bool = False
    owner: str = ""
    channel: int | None = None
    recording: str = ""
    labels: str = ""
    sound: str = ""

    @property
    def verdict(self) -> tuple[Any, ...]:
        """What it says of its stop."""
        return self.decision, self.burst, self.voicing_onset, self.sign, self.note

    @functools.cached_property
    def key(self) -> str:
        about = (self.number, self.recording, self.stop, self.added, self.owner, self.channel, self.sound)
        return fingerprint(repr((about, self.verdict)))[:16]

    def shifted(self, samples: int) -> "Correction":
        times = {name: getattr(self, name) + samples for name in _TIMES if getattr(self, name) is not None}
        return replace(self, **times)

    def cells(self) -> dict[str, Any]:
        times = {name: getattr(self, name) for name in _TIMES}
        seconds = {name: None if time is None else round(time / SAMPLE_RATE, 7) for name, time in times.items()}
        exact = "at " + "_".join("" if time is None else str(time) for time in times.values())
        return vars(self) | seconds | {"added": "yes" if self.added else "", _EXACT: exact}


COLUMNS = [*(field.name for field in fields(Correction)), _EXACT]


def _number(text: str) -> float | None:
    """A spreadsheet may write a decimal comma."""
    number = float(text.replace(",", ".")) if text else None
    if number is not None and not math.isfinite(number):
        raise ValueError(f"{text!r} is not a number")
    return number


def _digits(text: str) -> str:
    return re.sub(r"\D", "", text).strip("0")


def _time(text: str, exact: str) -> int | None:
    """The `exact` sample, if the seconds in `text` are only what a spreadsheet has made of it."""
    if not text or not exact.isdecimal():
        seconds = _number(text)
        return None if seconds is None else round(seconds * SAMPLE_RATE)
    written = round(int(exact) / SAMPLE_RATE, 7)
    number = re.fullmatch(r"\d+(?:[.,](\d*))?", text)
    if number is None or _digits(text) == _digits(f"{written:.7f}"):  # as a date, or with the point for thousands
        return int(exact)
    seconds = float(text.replace(",", "."))
    is_rounded = abs(seconds - written) <= 0.501 * 10 ** -len(number[1] or "")
    return int(exact) if is_rounded else round(seconds * SAMPLE_RATE)


def _parse(cells: dict[str, str]) -> Correction:
    texts: dict[str, Any] = {name: from_inert(cells.get(name, "")) for name in COLUMNS}
    exact = dict(zip(_TIMES, texts.pop(_EXACT).removeprefix("at ").split("_"), strict=False))
    times = {name: _time(texts[name], exact.get(name, "")) for name in _TIMES}
    words = {name: texts[name].lower() for name in ("decision", "sign", "recording", "labels", "sound")}
    channel = _number(texts["channel"])
    others = {"number": int(_number(texts["number"]) or 0), "channel": channel and int(channel)}
    values: dict[str, Any] = {**texts, **times, **words, **others, "added": bool(texts["added"])}
    correction = Correction(**values)
    given = [time for time in times.values() if time is not None]
    require(correction.decision in DECISIONS, f"its decision must be one of {', '.join(DECISIONS)}")
    require(correction.sign in ("", "pos", "neg"), "its sign must be pos, neg or empty")
    require(times["stop"] is not None and max(given) - min(given) <= _LONGEST_SPAN, "its times do not fit together")
    return correction


def _read(path: Path) -> list[Correction]:
    if not path.exists() or not path.stat().st_size:
        return []
    lines = read_table(path, ["decision"]).lines
    header = [name.lower() for name in lines[0]] if lines else []
    lacking = [name for name in ("recording", "stop", "decision", "burst", "voicing_onset") if name not in header]
    require(not lacking, f"{path}: lacks the column(s) {', '.join(lacking)}. Restore them, or an earlier copy.")
    corrections = []
    for count, line in enumerate(lines[1:], 1):
        try:
            corrections.append(_parse(dict(zip(header, line, strict=False))))
        except ValueError as error:
            raise StopnetError(f"{path}: entry {count} cannot be read: {error}. Nothing was changed.") from None
    return corrections


def _append(path: Path, corrections: Sequence[Correction]) -> None:
    """In the columns, the delimiter and the encoding in which the file was last saved. It gets all of them or none."""
    if not path.exists() or not path.stat().st_size:
        write_text(path, "\ufeff" + ",".join(COLUMNS) + "\n", durable=True)  # the mark tells Excel that it is UTF-8
    table = read_table(path, ["decision"])
    text = io.StringIO()
    for cells in map(Correction.cells, corrections):
        line = [as_inert(cells.get(name.lower())) for name in table.lines[0]]
        csv.writer(text, delimiter=table.delimiter, lineterminator="\n").writerow(line)
    with path.open("r+b", buffering=0) as file:
        old = file.read()
        encoding = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(old[:2], "utf-8")
        new_line = "" if old.endswith("\n".encode(encoding)) else "\n"
        remaining = (new_line + text.getvalue()).encode(encoding, "backslashreplace")
        try:
            while remaining:
                remaining = remaining[file.write(remaining) :]
            os.fsync(file.fileno())
        except BaseException:
            file.truncate(len(old))
            raise


def _user() -> str:
    with contextlib.suppress(OSError, KeyError):  # a container's user may have no name
        return getpass.getuser()
    return ""


class Ledger:
    """A study's `entries`, oldest first. Whoever reads it or adds to it holds the study's lock.

    A spreadsheet that has the file open refuses new lines, or saves its own older copy over them. So the cache has
    every entry too, and those that the file lacks are added again.
    """

    def __init__(self, study: Study) -> None:
        self.path = study.directory / LEDGER
        self.spare = study.hidden / "cache" / LEDGER
        lines = _read(self.path)
        self.entries = [each for each in lines if each.number]
        try:
            spare = _read(self.spare)
        except StopnetError:
            self.spare.unlink()
            spare = []
        present = {(each.number, each.recording) for each in self.entries}
        if lacking := [each for each in spare if (each.number, each.recording) not in present]:
            say(f"{self.path} lacks {len(lacking):,} of its entries, so they are added again.")
            self._write(lacking)
        in_spare = {(each.number, each.recording) for each in spare}
        if unsaved := [each for each in self.entries if (each.number, each.recording) not in in_spare]:
            _append(self.spare, unsaved)
        self.entries.sort(key=lambda each: each.number)
        self._number_typed([each for each in lines if not each.number])

    def _number_typed(self, typed: list[Correction]) -> None:
        """Add a numbered copy of each line that a user has typed, once, so that no sorting can change its place."""
        copies = Counter(replace(each, number=0).key for each in self.entries if each.through == _TYPED)
        new = []
        for each in typed:
            copies[each.key] -= 1
            if copies[each.key] < 0:
                new.append(replace(each, through=_TYPED))
        self.add(new)

    def _write(self, corrections: list[Correction]) -> None:
        try:
            _append(self.path, corrections)
        except PermissionError:
            say(f"{self.path} is open in another program. Your corrections hold, and the next run adds them to it.")
        self.entries += corrections

    def add(self, corrections: Iterable[Correction]) -> None:
        """Number the corrections, say who made them and when, and save them."""
        first = max((each.number for each in self.entries), default=0) + 1
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        new = [replace(each, number=count, who=_user(), when=now) for count, each in enumerate(corrections, first)]
        if new:
            self._write(new)
            _append(self.spare, new)


def in_force(corrections: Iterable[Correction]) -> list[Correction]:
    """Of one recording's entries, the latest for each stop, unless that is an undo. They are in the order of entry."""
    stops: list[list[Correction]] = []
    for each in sorted(corrections, key=lambda each: (each.owner, each.channel or 0, each.added, each.stop)):
        last = stops[-1][-1] if stops else None
        is_alike = last and (last.owner, last.channel, last.added) == (each.owner, each.channel, each.added)
        if last and is_alike and each.stop - last.stop <= SAME_STOP:
            stops[-1].append(each)
        else:
            stops.append([each])
    latest = [max(reversed(entries), key=lambda each: each.number) for entries in stops]
    return sorted((each for each in latest if each.decision != "undone"), key=lambda each: each.number)
