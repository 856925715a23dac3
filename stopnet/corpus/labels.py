"""One recording's labels, from a TextGrid, TIMIT's label files or a transcript with times, or from nothing."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from stopnet.audio.clock import Clock
from stopnet.audio.units import SAMPLE_RATE
from stopnet.corpus.pairing import Recording
from stopnet.corpus.timit import read_transcribed
from stopnet.labels.aligned import Layout, read_aligned, read_marks, read_words
from stopnet.labels.elan import read_elan
from stopnet.labels.fit import check_overrun, check_span, check_transcript
from stopnet.labels.praat_times import on_clock
from stopnet.labels.subtitles import read_subtitles
from stopnet.labels.textgrid import TextGrid, interval_tier, read_textgrid
from stopnet.labels.tiers import list_tiers, phone_tiers, read_intervals, text_tiers
from stopnet.labels.timed import TimedTranscript
from stopnet.phonetics.alphabets import count_labels
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.errors import StopnetError

CUT_MP3 = "marked in a cut MP3"


@dataclass(frozen=True)
class Labels:
    """An utterance for the owner of each phone tier, or one without phones.

    `grid` holds the user's tiers, for the output TextGrid. `path` is the file that gave the phones or the words.
    `clock_doubt` is the reason to doubt any mark in `grid`, if its times could not be converted exactly.
    `transcript` is the transcript with times, unless the other labels say what was said. If it cannot be used,
    `transcript_error` says why. That only stops a run that would have aligned it.
    """

    utterances: dict[str, Utterance]
    grid: TextGrid | None = None
    path: Path | None = None
    notices: list[str] = field(default_factory=list)
    clock_notices: list[str] = field(default_factory=list)
    clock_doubt: str = ""
    transcript: TimedTranscript | None = None
    transcript_error: str = ""
    transcript_notices: list[str] = field(default_factory=list)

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
    timed = recording.timed_transcripts
    tiers_have_text = bool(grid and text_tiers(grid, layout.word_tier))
    tiers_have_phones = bool(grid and _has_phones(recording, grid, layout))
    if not timed or tiers_have_text or tiers_have_phones or ".phn" in recording.labels:
        labels = _from_tiers(recording, paths, layout, phones, grid)
        return replace(labels, transcript_notices=_outranked(timed, labels.path))
    labels = _from_tiers(recording, paths, replace(layout, word_tier=None), phones, grid)
    return _with_transcript(labels, recording, layout)


def _has_phones(recording: Recording, grid: TextGrid, layout: Layout) -> bool:
    tiers = phone_tiers(recording.labels[".textgrid"], grid, layout.tier)
    return any(text.strip() for _, tier in tiers for _, _, text in tier.entries)


def _outranked(paths: Sequence[Path], first: Path | None) -> list[str]:
    return [f"{path}: is not read, since {first} comes before it. To use it, move that file away." for path in paths]


def _with_transcript(labels: Labels, recording: Recording, layout: Layout) -> Labels:
    """Add the first transcript with times. A single tier of words there names the words of stops, as a TextGrid's."""
    path, *others = recording.timed_transcripts
    try:
        is_elan = path.suffix.lower() == ".eaf"
        transcript = read_elan(path, recording.audio, layout.word_tier) if is_elan else read_subtitles(path)
    except StopnetError as error:
        return replace(labels, transcript_error=str(error), transcript_notices=[str(error)])
    notices = _outranked(others, path)
    if not transcript.tiers:
        return replace(labels, transcript_notices=[f"{path}: holds no words, so it is not used.", *notices])
    utterance = next(iter(labels.utterances.values()))
    if transcript.are_words and len(transcript.tiers) == 1:
        utterance = replace(utterance, words=read_intervals(path, transcript.tiers[0].tier))
    return replace(labels, utterances={"": utterance}, transcript=transcript, transcript_notices=notices)


def _from_tiers(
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
    if labels.transcript:
        check_transcript(labels.transcript, clock)
    if labels.path is None or labels.grid is None:
        return labels.transcript_notices
    notice = check_span(labels.path, labels.grid.start, labels.grid.end, clock)
    for utterance in labels.utterances.values():
        check_overrun(labels.path, utterance.phones, clock)
    return [*labels.transcript_notices, *labels.clock_notices, *([notice] if notice else [])]


def without_misfit_transcript(labels: Labels, clock: Clock) -> Labels:
    """Leave out a transcript that does not fit the audio, with a notice. This is for a run that aligns nothing."""
    try:
        if labels.transcript:
            check_transcript(labels.transcript, clock)
    except StopnetError as error:
        utterances = {owner: replace(each, words=()) for owner, each in labels.utterances.items()}
        return replace(labels, utterances=utterances, transcript=None, transcript_notices=[str(error)])
    return labels


def with_transcript_tiers(labels: Labels, clock: Clock) -> Labels:
    """Return the labels with the tiers of their transcript in their grid, which needs the audio's duration."""
    return (
        replace(labels, grid=labels.transcript.added_to(labels.grid, clock.duration)) if labels.transcript else labels
    )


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
