"""The account that ends every run: what was measured and how, and all that was not."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from stopnet.annotation.study.records import Result, Row
from stopnet.corpus.alphabets import describe_reading
from stopnet.corpus.phones import PhoneSet
from stopnet.progress import say, say_some


def describe_error(audio: Path, error: Exception) -> str:
    if isinstance(error, OSError):
        return f"{error.filename2 or error.filename or audio}: {error.strerror}."
    return str(error)


@dataclass
class Account:
    """What one run did with each recording that it was given.

    Args:
        keep_rows: Whether to gather each recording's rows in `rows`.
        unused: Label files that no recording got.
        repeated: Paths that reach a recording a second time.
        waiting: Edits to the outputs of recordings outside this run, which could not be taken in.
    """

    keep_rows: bool = True
    rows: dict[Path, list[Row]] = field(default_factory=dict)
    labelled: int = 0
    unlabelled: int = 0
    reused: int = 0
    corrected_elsewhere: int = 0
    skipped: list[str] = field(default_factory=list)
    without_stops: list[Path] = field(default_factory=list)
    unused: list[Path] = field(default_factory=list)
    repeated: list[Path] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    waiting: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)
    phone_sets: dict[str, PhoneSet] = field(default_factory=dict)
    label_counts: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def recordings(self) -> int:
        return self.labelled + self.unlabelled + len(self.skipped)

    def add(self, audio: Path, result: Result, phones: PhoneSet, reused: bool = False) -> None:
        self.reused += reused
        self.notices += result.notices
        if result.label_counts:
            self.labelled += 1
            self.phone_sets[phones.name] = phones
            self.label_counts[phones.name].update(result.label_counts)
        else:
            self.unlabelled += 1
        if not result.rows:
            self.without_stops.append(audio)
        if self.keep_rows:
            self.rows[audio] = result.named_rows(str(audio))

    def skip(self, audio: Path, error: Exception, asked_for: bool = True) -> None:
        message = describe_error(audio, error)
        if asked_for:
            self.skipped.append(message)
            say(f"Skipped {message}")
        else:
            self.waiting.append(message)

    def note_missing(self, files: list[str], pruned: bool) -> None:
        (self.pruned if pruned else self.missing).extend(files)

    def tell(self, guessed: bool, directory: Path | None) -> None:
        """Print the account. Long lists are whole in the results folder at `directory`."""

        def rest(table: str) -> str:
            return f", in {directory / table}" if directory else ""

        for name, counts in self.label_counts.items():
            say(describe_reading(self.phone_sets[name], counts, guessed, "--phones"))
        if directory and (directory / "unknown_labels.csv").exists():
            say(f"Every unknown label is listed with its count in {directory / 'unknown_labels.csv'}")
        say_some("Notices", self.notices, rest("recordings.csv"))
        say_some("No stop was found in", self.without_stops, rest("recordings.csv"))
        say_some("Label files left unused", self.unused, rest("unused_labels.csv"))
        say_some("Paths that reach a recording again, which is measured once", self.repeated)
        say_some("Edits that are not in the table yet", self.waiting)
        say_some("Recordings that no longer exist, whose rows stay until you give --prune", self.missing)
        say_some("Recordings that no longer exist, dropped from the table", self.pruned)
        if self.corrected_elsewhere:
            say(f"Took in your edits for {self.corrected_elsewhere:,} other recording(s) of the study.")
        summary = (
            f"{self.recordings:,} recording(s): {self.labelled:,} measured with labels, "
            f"{self.unlabelled:,} from audio alone, {len(self.skipped):,} skipped."
        )
        say(f"{summary} {self.reused:,} reused, since nothing had changed." if directory else summary)
