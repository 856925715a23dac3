"""This module reads a user's marks from a tier of their TextGrids, or from their corrections in a results folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stopnet.alignment.vocabulary import vocabulary_of
from stopnet.corpus.formats import with_remedy
from stopnet.corpus.identity import Speaker, identify_speakers
from stopnet.labels.mark_labels import is_excluded
from stopnet.measuring.findings import SpeakerLabels
from stopnet.measuring.loading import Loaded, aligned, load
from stopnet.measuring.models import Models
from stopnet.measuring.options import Options
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.phonetics.utterance import Mark
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.progress import say_some, track
from stopnet.study.corrections.entries import Correction, in_force
from stopnet.study.corrections.placing import entries_by_owner
from stopnet.study.corrections.vot_tier import overlap
from stopnet.study.find import find
from stopnet.study.jobs import Job
from stopnet.study.opening import open_study
from stopnet.study.plan import job_for
from stopnet.study.speakers import Speakers
from stopnet.study.store.folder import Study
from stopnet.study.store.migration import is_results_folder
from stopnet.study.survey import surveyed
from stopnet.study.tables.metadata import Join, Metadata
from stopnet.study.tally import Tally

FROM_CORRECTIONS = (
    "Some marks come from a results folder. They began as stopnet's own guesses, so they are no independent test of it."
)


@dataclass(frozen=True)
class Marked:
    """The recordings that the user marked. Each mark of the `sources` has both its edges.

    Args:
        naming: Which speakers were named, and which are only folders.
        corrections: The marks that came from a results folder, and not from a tier of the user's.
        skipped: The reason for each recording that could not be read.
    """

    sources: list[UtteranceAudio]
    speakers: dict[str, Speaker]
    naming: Speakers
    corrections: set[tuple[Path, tuple[int, int]]]
    skipped: list[str]
    warnings: list[str]

    def is_correction(self, source: UtteranceAudio, mark: Mark) -> bool:
        return (source.utterance.path, mark.span) in self.corrections


def _study_jobs(folder: Path, options: Options, tally: Tally) -> list[Job]:
    """Return a job for each recording that may have marks, with the options that it was annotated with."""
    opened = open_study(Study(folder), [])
    jobs = []
    for known in opened.index.recordings:
        if known.pruned or not (options.marks or opened.corrections.get(known.number)):
            continue
        if known.number in opened.registered.missing:
            tally.skip(Path(known.file), StopnetError(f"{known.file}: no longer exists."))
            continue
        chosen = replace(Options(**known.options or {}), marks=options.marks, mark_label=options.mark_label, target=[])
        jobs.append(replace(job_for(opened, known, chosen), asked_for=True))
    return surveyed(jobs, tally, opened)


def _timed_decisions(job: Job, loaded: Loaded) -> dict[str, list[Correction]]:
    """Return the decisions that give both edges of a VOT, by the owner of their tier."""
    speakers = [
        SpeakerLabels(owner, each.speaker, each.channel, [], []) for owner, each in loaded.labels.utterances.items()
    ]
    checksum = job.known.checksum if job.known else ""
    by_owner, _, _ = entries_by_owner(job.corrections, checksum, speakers, {}, {}, lambda: loaded.audio)
    return {
        owner: [each for each in in_force(corrections) if each.burst is not None and each.voicing_onset is not None]
        for owner, corrections in by_owner.items()
    }


def _as_mark(entry: Correction) -> Mark:
    assert entry.burst is not None
    return Mark(entry.burst, entry.voicing_onset, entry.note, signed=bool(entry.sign))


def _metadata_of(studies: list[Path]) -> list[Join]:
    saved = [Study(folder).read_index().metadata for folder in studies]
    return [Join(Metadata(**fields)) for fields in saved if fields]


def common_folder(paths: list[Path]) -> str:
    folders = [path.resolve().parent for path in paths]
    return os.path.commonpath([folder for folder in folders if folder.anchor == folders[0].anchor])


def read_marked(paths: Sequence[Path], options: Options, models: Models, with_accepted: bool) -> Marked:
    """Read the marks in the tiers `options.marks` under `paths`, and the corrections of any results folder there.

    A stop that was accepted there has stopnet's own times. It is a mark only `with_accepted`.
    """
    vocabulary_of(options)  # This refuses a bad vocabulary before any work is done.
    tally = Tally(keep_rows=False)
    studies = [path for path in paths if is_results_folder(path)]
    others = [path for path in paths if path not in studies]
    require(options.marks or not others, "Name the tier that holds your marks, with --marks TIER.")
    found = find(others, None)
    jobs = surveyed([Job(recording=recording, options=options) for recording in found.recordings], tally)
    jobs += [job for folder in studies for job in _study_jobs(folder, options, tally)]

    sources: list[UtteranceAudio] = []
    unmarked = []
    notices = []
    incomplete = 0
    accepted = 0
    corrections: set[tuple[Path, tuple[int, int]]] = set()
    wanted = ("marked", "accepted") if with_accepted else ("marked",)
    naming = Speakers(_metadata_of(studies))
    for job in track(jobs, "Reading marks"):
        try:
            (loaded,) = aligned([load(job, job.options)], models)
        except (StopnetError, OSError) as error:
            tally.skip(job.recording.audio, error)
            continue
        voices = []
        decisions = _timed_decisions(job, loaded)
        accepted += sum(each.decision == "accepted" for entries in decisions.values() for each in entries)
        for owner, utterance in loaded.labels.utterances.items():
            fixes = [_as_mark(each) for each in decisions.get(owner, []) if each.decision in wanted]
            in_tier = [
                each for each in utterance.marks or () if all(overlap(each.span, mark.span) <= 0 for mark in fixes)
            ]
            incomplete += sum(mark.voicing_onset is None for mark in in_tier)
            corrections.update((job.recording.audio, mark.span) for mark in fixes)
            marks = [each for each in in_tier + fixes if each.voicing_onset is not None and not is_excluded(each.note)]
            if marks:
                ordered = tuple(sorted(marks, key=lambda mark: mark.span))
                marked = replace(utterance, path=job.recording.audio, marks=ordered)
                sources.append(UtteranceAudio(marked, job.phones, loaded.audio.channel(utterance.channel)))
                voices.append((owner, utterance.speaker))
        if voices:
            naming.add(voices, job.options, job.recording.labels)
            notices += loaded.notices
        else:
            unmarked.append(job.recording.audio)

    places = ", ".join(map(str, paths))
    tiers = " and ".join(map(repr, options.marks))
    advice = "Give --marks again, for a tier of voicing onsets."
    require(sources or not incomplete, f"The {incomplete:,} mark(s) in {tiers} are bursts only. {advice}")
    require(sources or not tally.skipped, f"No marks could be read. {next(iter(tally.skipped), '')}")
    require(
        sources or options.marks or not accepted,
        f"{places}: has {accepted:,} accepted stop(s), and no corrected times. An accepted stop keeps stopnet's own "
        "times, so it cannot test them. For agreement, make blind ratings with stopnet review --blind 100.",
    )
    require(sources or options.marks, f"No corrections were found in {places}. Make some with stopnet review.")
    require(sources, f"No marks in a tier {tiers} were found in {places}, among {len(jobs):,} recording(s).")
    say_some("Notices", notices)
    say_some("Recordings without marks", unmarked)
    say_some("Label files left unused", list(map(with_remedy, found.unused)))
    warnings = [FROM_CORRECTIONS] if corrections else []
    if accepted and not with_accepted:
        warnings.append(f"{accepted:,} accepted stop(s) are not counted as marks, since stopnet gave their times.")
    if incomplete:
        warnings.append(f"{incomplete:,} mark(s) have a burst and no voicing onset, so they are left out.")
    utterances = [source.utterance for source in sources]
    speakers = identify_speakers(utterances, common_folder([each.path for each in utterances]))
    return Marked(sources, speakers, naming, corrections, tally.skipped, warnings)
