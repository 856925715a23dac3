"""A recording that is to be annotated."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from stopnet.labels.textgrid import read_textgrid
from stopnet.labels.tiers import chosen_tiers
from stopnet.measuring.inputs import Input, MarkTiers
from stopnet.measuring.options import Options
from stopnet.study.corrections.entries import Correction
from stopnet.study.store.grids import is_record_tier, read_records, tier_checksum
from stopnet.study.store.records import KnownRecording


@dataclass(frozen=True, kw_only=True)
class Job(Input):
    """A recording to annotate.

    Args:
        known: What the results folder knows of it, if there is one.
        length: About how many samples it has, by which work is shared.
        labelled_places: The four places, if the study's labels tell them apart.
        labels_key: A checksum of its labels and marks, taken before they were read.
        asked_for: False if the run did not name it, and it is here only because something of it has changed.
    """

    options: Options
    known: KnownRecording | None = None
    length: int = 0
    labelled_places: tuple[str, ...] = ()
    corrections: list[Correction] = field(default_factory=list)
    labels_key: str = ""
    asked_for: bool = True

    @property
    def known_as(self) -> list[Path]:
        """The paths that give the speaker. They are those first found, so that another path to it changes nothing."""
        return [Path(self.known.file), Path(self.known.path)] if self.known else super().known_as


def marks_in_output(path: Path, job: Job) -> MarkTiers | None:
    """Return the user's marks in the output at `path`, unless their labels have that tier too and were saved later."""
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
        MarkTiers(path, replace(grid, tiers=tuple(tiers))) if is_added or (is_edited and not labels_are_later) else None
    )
