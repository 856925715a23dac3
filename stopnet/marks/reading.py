"""This module reads a user's marks from a tier of their TextGrids, or from their corrections in a results folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from stopnet.alignment.vocabulary import vocabulary_of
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
from stopnet.study.corrections.entries import in_force
from stopnet.study.corrections.placing import entries_by_owner
from stopnet.study.corrections.vot_tier import overlap
from stopnet.study.find import find
from stopnet.study.jobs import Job
from stopnet.study.opening import open_study
from stopnet.study.plan import job_for
from stopnet.study.store.folder import Study
from stopnet.study.store.migration import is_results_folder
from stopnet.study.survey import surveyed
from stopnet.study.tally import Tally

FROM_CORRECTIONS = (
    "Some marks are corrections from a results folder. They began as stopnet's own guesses, and only those that you "
    "changed count, so they are no independent test of it."
)


@dataclass(frozen=True)
class Marked:
    """The recordings that the user marked. Each mark of the `sources` has both its edges.

    Args:
        speakers_are_folders: Whether any speaker's name is only that of a folder.
        skipped: The reason for each recording that could not be read.
    """

    sources: list[UtteranceAudio]
    speakers: dict[str, Speaker]
    speakers_are_folders: bool
    skipped: list[str]
    warnings: list[str]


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
        chosen = replace(Options(**known.options or {}), marks=options.marks, mark_label=options.mark_label)
        jobs.append(replace(job_for(opened, known, chosen), asked_for=True))
    return surveyed(jobs, tally, opened)


def _corrected_marks(job: Job, loaded: Loaded) -> dict[str, list[Mark]]:
    """Return the marks that the user has placed or vouched for, by the owner of their tier."""
    speakers = [
        SpeakerLabels(owner, each.speaker, each.channel, [], []) for owner, each in loaded.labels.utterances.items()
    ]
    checksum = job.known.checksum if job.known else ""
    by_owner, _, _ = entries_by_owner(job.corrections, checksum, speakers, {}, {}, lambda: loaded.audio)
    return {
        owner: [
            Mark(each.burst, each.voicing_onset, each.note, signed=bool(each.sign))
            for each in in_force(corrections)
            if each.decision in ("marked", "accepted") and each.burst is not None and each.voicing_onset is not None
        ]
        for owner, corrections in by_owner.items()
    }


def common_folder(paths: list[Path]) -> str:
    folders = [path.resolve().parent for path in paths]
    return os.path.commonpath([folder for folder in folders if folder.anchor == folders[0].anchor])


def read_marked(paths: Sequence[Path], options: Options, models: Models) -> Marked:
    """Read the marks in the tiers `options.marks` under `paths`, and the corrections of any results folder there."""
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
    corrected = 0
    speakers_are_folders = False
    for job in track(jobs, "Reading marks"):
        try:
            (loaded,) = aligned([load(job, job.options)], models)
        except (StopnetError, OSError) as error:
            tally.skip(job.recording.audio, error)
            continue
        before = len(sources)
        corrections = _corrected_marks(job, loaded)
        for owner, utterance in loaded.labels.utterances.items():
            fixes = corrections.get(owner, [])
            in_tier = [
                each for each in utterance.marks or () if all(overlap(each.span, mark.span) <= 0 for mark in fixes)
            ]
            incomplete += sum(mark.voicing_onset is None for mark in in_tier)
            corrected += len(fixes)
            marks = [each for each in in_tier + fixes if each.voicing_onset is not None and not is_excluded(each.note)]
            if marks:
                ordered = tuple(sorted(marks, key=lambda mark: mark.span))
                marked = replace(utterance, path=job.recording.audio, marks=ordered)
                sources.append(UtteranceAudio(marked, job.phones, loaded.audio.channel(utterance.channel)))
                speakers_are_folders |= not owner and not job.options.speaker_pattern
        if len(sources) == before:
            unmarked.append(job.recording.audio)
        else:
            notices += loaded.notices

    places = ", ".join(map(str, paths))
    tiers = " and ".join(map(repr, options.marks))
    advice = "Give --marks again, for a tier of voicing onsets."
    require(sources or not incomplete, f"The {incomplete:,} mark(s) in {tiers} are bursts only. {advice}")
    require(sources or not tally.skipped, f"No marks could be read. {next(iter(tally.skipped), '')}")
    require(sources or options.marks, f"No corrections were found in {places}. Make some with stopnet review.")
    require(sources, f"No marks in a tier {tiers} were found in {places}, among {len(jobs):,} recording(s).")
    say_some("Notices", notices)
    say_some("Recordings without marks", unmarked)
    say_some("Label files left unused", found.unused)
    warnings = [FROM_CORRECTIONS] if corrected else []
    if incomplete:
        warnings.append(f"{incomplete:,} mark(s) have a burst and no voicing onset, so they are left out.")
    utterances = [source.utterance for source in sources]
    speakers = identify_speakers(utterances, common_folder([each.path for each in utterances]))
    return Marked(sources, speakers, speakers_are_folders, tally.skipped, warnings)
