"""One recording's labels, from a TextGrid or TIMIT's label files, or from nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from stopnet.audio.clock import Clock
from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.pairing import Recording
from stopnet.corpus.timit import read_transcribed
from stopnet.labels.aligned import Layout, read_aligned, read_marks, read_words
from stopnet.labels.fit import check_overrun, check_span
from stopnet.labels.praat_times import on_clock
from stopnet.labels.textgrid import TextGrid, interval_tier, read_textgrid
from stopnet.labels.tiers import list_tiers
from stopnet.phonetics.alphabets import count_labels
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.utterance import Utterance

CUT_MP3 = "marked in a cut MP3"


@dataclass(frozen=True)
class Labels:
    """An utterance for the owner of each phone tier, or one without phones.

    `grid` holds the user's tiers, for the output TextGrid. `path` is the file that gave the phones or the words.
    `clock_doubt` is the reason to doubt any mark in `grid`, if its times could not be converted exactly.
    """

    utterances: dict[str, Utterance]
    grid: TextGrid | None = None
    path: Path | None = None
    notices: list[str] = field(default_factory=list)
    clock_notices: list[str] = field(default_factory=list)
    clock_doubt: str = ""

    @property
    def counts(self) -> Counter[str]:
        return count_labels(self.utterances.values())


def _as_grid(utterance: Utterance) -> TextGrid:
    end = utterance.phones[-1].end / SAMPLE_RATE
    tiers = []
    for name, intervals in {"words": utterance.words, "phones": utterance.phones}.items():
        entries = [(start / SAMPLE_RATE, stop / SAMPLE_RATE, label) for start, stop, label in intervals]
        if entries:
            tiers.append(interval_tier(name, 0.0, end, entries))
    return TextGrid(0.0, end, tuple(tiers))


def read_labels(recording: Recording, paths: Sequence[Path], layout: Layout, phones: PhoneSet | None) -> Labels:
    """Read the phones from a TextGrid, or else from a `.phn`. `paths` are those by which the audio is known."""
    path = recording.labels.get(".textgrid")
    return _from_files(recording, paths, layout, phones, read_textgrid(path) if path else None)


def on_audio_clock(
    labels: Labels, recording: Recording, paths: Sequence[Path], layout: Layout, phones: PhoneSet | None, clock: Clock
) -> Labels:
    """Return what `read_labels` gave, with stopnet's times where Praat times the audio differently."""
    path = recording.labels.get(".textgrid")
    if not (clock.praat and path and labels.grid):
        return labels
    grid, notices = on_clock(clock, path, labels.grid)
    doubt = CUT_MP3 if notices and clock.praat.leeway else ""
    return replace(_from_files(recording, paths, layout, phones, grid), clock_notices=notices, clock_doubt=doubt)


def _from_files(
    recording: Recording, paths: Sequence[Path], layout: Layout, phones: PhoneSet | None, grid: TextGrid | None
) -> Labels:
    path = recording.labels.get(".textgrid")
    aligned = read_aligned(paths, path, grid, layout, phones) if path and grid else {}
    if count_labels(aligned.values()):
        return Labels(aligned, grid, path)
    utterance = Utterance(layout.speaker(paths), recording.audio, (), channel=layout.channel)
    if ".phn" in recording.labels:
        utterance = replace(read_transcribed(recording, utterance.speaker), channel=layout.channel)
        return Labels({"": utterance}, grid or _as_grid(utterance), recording.labels[".phn"])
    if path is None or grid is None:
        return Labels({"": utterance})
    cause = "its phone tier is empty" if aligned else f"has no phone tier that is known by name. {list_tiers(grid)}"
    notice = f"{path}: {cause.rstrip('.')}. So stops are sought in the audio. Choose the phone tier with --tier."
    utterance = replace(utterance, words=read_words(path, grid, layout, ""))
    return Labels({"": utterance}, grid, path, [notice])


def check_fit(labels: Labels, clock: Clock) -> list[str]:
    """Refuse labels that cannot belong to the audio, and give notices of smaller misfits."""
    if labels.path is None or labels.grid is None:
        return []
    notice = check_span(labels.path, labels.grid.start, labels.grid.end, clock)
    for utterance in labels.utterances.values():
        check_overrun(labels.path, utterance.phones, clock)
    return [*labels.clock_notices, *([notice] if notice else [])]


def with_marks(labels: Labels, path: Path, grid: TextGrid, layout: Layout, phones: PhoneSet | None) -> Labels:
    """Return the labels with the user's marks from `grid`, for each speaker who has the `layout`'s tier there."""
    utterances = {}
    notices = []
    for owner, utterance in labels.utterances.items():
        marks, mark_notices = read_marks(path, grid, layout, owner, utterance, phones)
        if marks and grid is labels.grid:
            marks = tuple(replace(mark, doubt=labels.clock_doubt) for mark in marks)
        utterances[owner] = replace(utterance, marks=marks)
        notices += mark_notices
    marked = all(utterance.marks is not None for utterance in utterances.values())
    return replace(labels, utterances=utterances, notices=notices if marked else [*labels.notices, *notices])
