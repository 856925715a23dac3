"""The summary that ends every run: what was measured and how, and all that was not."""

import functools
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from stopnet.alignment.scripts import PHONE_TIER
from stopnet.corpus.formats import with_remedy
from stopnet.corpus.pairing import Recording
from stopnet.measuring.columns import Row
from stopnet.measuring.findings import Findings
from stopnet.measuring.requested.vowel_tracks import VowelTracks
from stopnet.phonetics.alphabets import describe_reading
from stopnet.phonetics.phones import PhoneSet
from stopnet.runtime.errors import StopnetError, describe_out_of_memory, is_out_of_memory
from stopnet.runtime.progress import say, say_some
from stopnet.study.jobs import Job
from stopnet.study.store.records import Corrected, Result
from stopnet.study.store.register import Registered

HOW_TO_PRONOUNCE = (
    "To have their words aligned, which finds more of their stops and labels them, give --language CODE, "
    "--dictionary FILE, or a word list with a column `phones`."
)


def describe_error(audio: Path, error: Exception) -> str:
    if isinstance(error, StopnetError):
        return str(error)
    if is_out_of_memory(error):
        return f"{audio}: {describe_out_of_memory(error)}"
    if isinstance(error, OSError):
        return f"{error.filename2 or error.filename or audio}: {error.strerror}."
    return f"{audio}: stopnet failed on it, which is a fault of stopnet's ({type(error).__name__}: {error})."


def _rest(directory: Path | None, table: str) -> str:
    return f", in {directory / table}" if directory else ""


class Unshown(NamedTuple):
    """Sentences about some decisions that the tables do not show, under a `heading`. The file `table` has them all."""

    heading: str
    sentences: list[str]
    table: str


class Kept(NamedTuple):
    """What is kept of a recording to build any table. A results folder instead holds its `tracks`, under `number`."""

    number: int
    result: Result
    corrected: Corrected
    tracks: VowelTracks


@dataclass
class Tally:
    """What one run did with each recording that it was given.

    Args:
        keep_rows: Whether to gather each recording's rows in `rows`.
        keep_results: Whether to gather in `results` what the other tables need.
        order: The recordings as the run named them.
        unused: Label files that no recording got.
        repeated: Paths that reach a recording a second time.
        sources: How many recordings had their phones from each source.
        unused_texts: How many have a text or a list, but no pronunciations.
        untargeted: How many stops `--target` leaves out.
        others: How many recordings that the run did not name were brought up to date.
        others_skipped: Why the rest of those could not be.
        unshown: The decisions that the tables do not show.
        warnings: What the reader of the report and the figures must know.
    """

    keep_rows: bool = True
    keep_results: bool = False
    order: list[Path] = field(default_factory=list)
    rows: dict[Path, list[Row]] = field(default_factory=dict)
    results: dict[Path, Kept] = field(default_factory=dict)
    labelled: int = 0
    unlabelled: int = 0
    sources: Counter[str] = field(default_factory=Counter)
    unused_texts: int = 0
    untargeted: int = 0
    reused: int = 0
    others: int = 0
    skipped: list[str] = field(default_factory=list)
    others_skipped: list[str] = field(default_factory=list)
    without_stops: list[Path] = field(default_factory=list)
    unused: list[Path] = field(default_factory=list)
    repeated: list[Path] = field(default_factory=list)
    duplicates: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    unshown: list[Unshown] = field(default_factory=list)
    unknown_words: list[str] = field(default_factory=list)
    lacking_items: list[str] = field(default_factory=list)
    uneven_losses: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    pruned: list[str] = field(default_factory=list)
    phone_sets: dict[tuple[str, bool], PhoneSet] = field(default_factory=dict)
    label_counts: dict[tuple[str, bool], Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def recordings(self) -> int:
        return self.labelled + self.unlabelled + len(self.skipped)

    def take_in(self, registered: Registered, notices: list[str], files: list[Recording], prune: bool) -> None:
        """Note what opening the study showed."""
        self.order = list(dict.fromkeys(each.audio for each in [*files, *registered.named.values()]))
        self.duplicates = registered.duplicates()
        self.notices += notices
        (self.pruned if prune else self.missing).extend(registered.gone)

    def add(
        self, job: Job, result: Findings, corrected: Corrected, reused: bool = False, tracks: VowelTracks | None = None
    ) -> None:
        audio = job.recording.audio
        self.notices += [*result.notices, *corrected.notices]
        if not job.asked_for:
            self.others += 1
            return
        self.reused += reused
        self.labelled += bool(result.label_counts)
        self.unlabelled += not result.label_counts
        self.unused_texts += result.unused_text
        self.untargeted += len(result.untargeted)
        if result.label_counts:
            self.sources[result.said] += 1
            is_guessed = job.options.phones is None and result.said == PHONE_TIER
            reading = (job.phones.name, is_guessed)
            self.phone_sets[reading] = job.phones
            self.label_counts[reading].update(result.label_counts)
        if not result.rows and not corrected.changes:
            self.without_stops.append(audio)
        if self.keep_rows:
            self.rows[audio] = corrected.rows(result, str(audio))
        if self.keep_results:
            number = job.known.number if job.known else 0
            self.results[audio] = Kept(number, Result(**vars(result)), corrected, tracks or {})

    def blank(self) -> "Tally":
        """Return an empty tally for another process, which keeps what this one does."""
        return Tally(self.keep_rows, self.keep_results)

    def absorb(self, other: "Tally") -> None:
        """Take in all that `add` and `skip` have told the tally of another process."""
        counts = ("labelled", "unlabelled", "sources", "unused_texts", "untargeted", "reused", "others")
        for name in (*counts, "notices", "without_stops", "skipped", "others_skipped"):
            setattr(self, name, getattr(self, name) + getattr(other, name))
        self.rows |= other.rows
        self.results |= other.results
        self.phone_sets |= other.phone_sets
        for reading, label_counts in other.label_counts.items():
            self.label_counts[reading].update(label_counts)

    def skip(self, audio: Path, error: Exception, asked_for: bool = True) -> None:
        message = describe_error(audio, error)
        (self.skipped if asked_for else self.others_skipped).append(message)
        if asked_for:
            say(f"Skipped {message}")

    def _tell_of_words(self, directory: Path | None) -> None:
        if set(self.sources) - {PHONE_TIER}:
            counts = "; ".join(f"{source} for {count:,}" for source, count in self.sources.most_common())
            say(f"What was said came from {counts} recording(s).")
        if self.unused_texts:
            say(f"{self.unused_texts:,} recording(s) have words but no phones. {HOW_TO_PRONOUNCE}")
        if self.untargeted:
            say(f"{self.untargeted:,} stop(s) are outside --target, and are left out.")
        say_some("Words without a pronunciation", self.unknown_words, _rest(directory, "pronunciations.csv"))
        say_some("Missing items", self.lacking_items, _rest(directory, "missing_items.csv"))

    def tell(self, directory: Path | None) -> None:
        """Print the summary. Long lists are whole in the results folder at `directory`."""
        rest = functools.partial(_rest, directory)
        for (name, guessed), counts in self.label_counts.items():
            say(describe_reading(self.phone_sets[name, guessed], counts, guessed, "--phones"))
        if directory and (directory / "unknown_labels.csv").exists():
            say(f"Every unknown label is listed with its count in {directory / 'unknown_labels.csv'}")
        self._tell_of_words(directory)
        for warning in self.warnings:
            say(warning)
        say_some("Compared groups that lose stops unevenly, which may bias their difference", self.uneven_losses)
        say_some("Notices", sorted(self.notices), rest("recordings.csv"))
        say_some("No stop was found in", sorted(self.without_stops), rest("recordings.csv"))
        say_some("Label files left unused", list(map(with_remedy, self.unused)), rest("unused_labels.csv"))
        say_some("Paths that reach a recording again, which is measured once", self.repeated)
        say_some("Duplicates", self.duplicates, rest("duplicates.csv"))
        say_some("Other recordings of the study that could not be brought up to date", self.others_skipped)
        for heading, sentences, table in self.unshown:
            say_some(heading, sentences, rest(table))
        say_some("Recordings that no longer exist, whose rows stay until you give --prune", self.missing)
        say_some("Recordings that no longer exist, dropped from the table", self.pruned)
        if self.others:
            others = f"{self.others:,} other" if self.order else f"{self.others:,}"
            say(f"Brought {others} recording(s) of the study up to date with your edits or their audio.")
        if not (self.recordings or self.order):
            return
        summary = (
            f"{self.recordings:,} recording(s): {self.labelled:,} measured with labels, "
            f"{self.unlabelled:,} from audio alone, {len(self.skipped):,} skipped."
        )
        say(f"{summary} {self.reused:,} reused, since nothing had changed." if directory else summary)
