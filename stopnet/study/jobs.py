"""A recording that is to be annotated."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from stopnet.alignment.scripts import Script, read_scripts
from stopnet.alignment.vocabulary import Vocabulary, load_vocabulary
from stopnet.audio.audio import Audio
from stopnet.audio.clock import Clock
from stopnet.corpus.labels import Labels, read_labels
from stopnet.corpus.pairing import Recording
from stopnet.labels.textgrid import TextGrid, read_textgrid
from stopnet.labels.tiers import chosen_tiers
from stopnet.measuring.options import Options
from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.study.corrections.entries import Correction
from stopnet.study.store.grids import is_record_tier, read_records, tier_checksum
from stopnet.study.store.records import KnownRecording


class OutputMarks(NamedTuple):
    """The tiers of their own marks that a user has added to an output TextGrid, or edited there."""

    path: Path
    grid: TextGrid


@dataclass(frozen=True)
class Job:
    """A recording to annotate.

    Args:
        known: What the results folder knows of it, if there is one.
        samples: Its audio, if that came as an array and not as a file.
        phones: The phone set that its labels are read in.
        vocabulary: The word list and the pronunciations that its options name.
        labelled_places: The four places, if the study's labels tell them apart.
        labels_key: A checksum of its labels and marks, taken before they were read.
        asked_for: False if the run did not name it, and it is here only because something of it has changed.
    """

    recording: Recording
    options: Options
    known: KnownRecording | None = None
    samples: Audio | None = None
    phones: PhoneSet = field(default_factory=lambda: load_phones("ipa"))
    vocabulary: Vocabulary = field(default_factory=load_vocabulary)
    labelled_places: tuple[str, ...] = ()
    output_marks: OutputMarks | None = None
    corrections: list[Correction] = field(default_factory=list)
    labels_key: str = ""
    asked_for: bool = True

    @property
    def known_as(self) -> list[Path]:
        """The paths that give the speaker. They are those first found, so that another path to it changes nothing."""
        return [Path(self.known.file), Path(self.known.path)] if self.known else [self.recording.audio]

    @property
    def chosen_phones(self) -> PhoneSet | None:
        return self.phones if self.options.phones else None

    def read_labels(self, clock: Clock | None = None) -> Labels:
        return read_labels(self.recording, self.known_as, self.options.layout, self.chosen_phones, clock)

    def read_scripts(self, labels: Labels) -> dict[str, Script]:
        return read_scripts(self.recording, labels, self.known_as, self.options.layout, self.vocabulary)


def marks_in_output(path: Path, job: Job) -> OutputMarks | None:
    """The user's marks in the output at `path`, unless their labels have that tier too and were saved later."""
    if not job.known or not job.options.marks or not path.exists():
        return None
    names = [choice.strip().casefold() for choice in job.options.marks]
    grid = read_textgrid(path, only=lambda name: is_record_tier(name) or name.strip().casefold().endswith((*names,)))
    provenance = next((provenance for provenance, _ in read_records(grid).values()), None)
    if provenance is None or provenance.recording != job.known.checksum:
        return None
    tiers = [tier for choice in job.options.marks for _, tier in chosen_tiers(grid, choice) if tier.entries]
    tiers = [tier for tier in tiers if provenance.written.get(tier.name) != ""]
    labels = job.recording.labels.get(".textgrid")
    labels_are_later = labels is not None and labels.stat().st_mtime > path.stat().st_mtime
    is_added = any(tier.name not in provenance.written for tier in tiers)
    is_edited = any(provenance.written.get(tier.name) != tier_checksum(tier) for tier in tiers)
    if labels and labels_are_later and is_added:
        is_added = not any(chosen_tiers(read_textgrid(labels), choice) for choice in job.options.marks)
    return (
        OutputMarks(path, replace(grid, tiers=tuple(tiers)))
        if is_added or (is_edited and not labels_are_later)
        else None
    )
