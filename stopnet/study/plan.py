"""Which recordings need work, given what the folder holds."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from stopnet.alignment.vocabulary import Vocabulary, load_vocabulary
from stopnet.corpus.pairing import Recording, with_earlier
from stopnet.labels.word_lists import VocabularyNames
from stopnet.measuring.models import Models
from stopnet.measuring.options import Options, Shard
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.progress import track
from stopnet.study.corrections.correcting import corrections_key
from stopnet.study.jobs import Job
from stopnet.study.keys import result_key
from stopnet.study.opening import OpenStudy
from stopnet.study.store.migration import earlier_rows, was_measured
from stopnet.study.store.records import KnownRecording, Result
from stopnet.study.survey import surveyed
from stopnet.study.tally import Tally


@dataclass
class Plan:
    """The recordings to `measure`, and those that need only their corrections applied again."""

    measure: list[Job] = field(default_factory=list)
    correct: list[Job] = field(default_factory=list)


def job_for(opened: OpenStudy, known: KnownRecording, options: Options) -> Job:
    named = opened.registered.named.get(known.number)
    labels = with_earlier(named.labels if named else {}, {suffix: Path(path) for suffix, path in known.labels.items()})
    recording = Recording(named.audio if named else Path(known.path), Path(), labels)
    corrections = opened.corrections.get(known.number, [])
    return Job(recording=recording, options=options, known=known, corrections=corrections, asked_for=named is not None)


def _corrections_changed(opened: OpenStudy, job: Job, result: Result) -> bool:
    assert job.known
    applied = opened.study.read_corrected(job.known, result).key
    return applied != corrections_key(result, job.corrections) or job.known.number in opened.grid_scan.grid_keys


def _has_old_words(result: Result, vocabulary: Vocabulary) -> bool:
    """Say whether the list or the dictionary has been edited since a result was measured."""
    has_files = bool(vocabulary.names.words or vocabulary.names.dictionary)
    return has_files and result.vocabulary not in ("", vocabulary.checksum)


def _is_current(opened: OpenStudy, job: Job, result: Result, models: Models) -> bool:
    """Say whether nothing that the result depends on has changed, and its files are all there."""
    assert job.known
    paths = [job.known.grid, *result.files]
    is_intact = all((opened.study.directory / path).exists() for path in paths)
    is_this_grid = opened.grid_scan.grid_keys.get(job.known.number, result.grid_key) == result.grid_key
    return is_intact and is_this_grid and result.key == result_key(job, result.label_counts, models)


def _jobs_in_study(opened: OpenStudy, choose: Callable[[KnownRecording], Options]) -> list[Job]:
    """Return a job for each recording whose audio is there. One without audio or cache keeps the table's rows."""
    study = opened.study
    state = opened.registered
    measured = functools.cache(lambda: was_measured(study))
    from_table = functools.cache(lambda: earlier_rows(study, opened.index))
    jobs = []
    for known in (each for each in state.recordings.values() if not each.pruned):
        if known.number in state.named:
            jobs.append(job_for(opened, known, choose(known)))
        elif known.number not in state.missing:
            result = study.read_result(known)
            if result or known.name in measured():
                choices = result.options if result and result.key else known.options  # another run may be under way
                jobs.append(job_for(opened, known, Options(**choices or {})))
        elif study.read_result(known) is None and (result := from_table().get(known.file)):
            study.write_result(known, result)
    return jobs


def name_all(opened: OpenStudy, update: Callable[[Options], Options], tally: Tally) -> None:
    """Name each recording whose options `update` would change, as if the run had given its path.

    One whose audio is gone cannot be measured again, so it goes into the `tally`.
    """
    state = opened.registered
    for known in (each for each in state.recordings.values() if not each.pruned):
        options = Options(**(opened.index.options if known.options is None else known.options))
        if update(options) == options:
            continue
        if known.number not in state.missing:
            state.named[known.number] = Recording(Path(known.path), Path())
        elif known.options is not None:
            tally.others_skipped.append(f"{known.file}: no longer exists, so its rows keep their earlier options.")


def _note_left_behind(opened: OpenStudy, tally: Tally) -> None:
    """Tell the `tally` of each recording that cannot follow an edited list or dictionary, since its audio is gone."""
    read_vocabulary = functools.cache(load_vocabulary)
    state = opened.registered
    for known in (state.recordings[number] for number in sorted(state.missing)):
        if known.pruned or (result := opened.study.read_result(known)) is None:
            continue
        with contextlib.suppress(StopnetError, OSError):  # The list may have gone with the audio.
            if _has_old_words(result, read_vocabulary(VocabularyNames.of(Options(**result.options)))):
                cause = "no longer exists, so its rows keep the earlier version of the list or the dictionary"
                tally.others_skipped.append(f"{known.file}: {cause}.")


def plan_study(
    opened: OpenStudy,
    choose: Callable[[KnownRecording], Options],
    models_for: Callable[[Job], Models],
    shard: Shard,
    tally: Tally,
    cores: int = 1,
) -> Plan:
    """Return the work to do. What needs none goes into the `tally`. `choose` gives a named recording's options.

    One that is not named keeps its rows, unless its audio, its list, its dictionary or its corrections have changed,
    or its cache is gone.
    """
    plan = Plan()
    _note_left_behind(opened, tally)
    jobs = surveyed(_jobs_in_study(opened, choose), tally, opened, shard, cores)
    for job in track(jobs, "Looking for changes"):
        assert job.known
        if error := opened.grid_scan.unreadable.get(job.known.number):
            tally.skip(job.recording.audio, error, job.asked_for)
            continue
        result = opened.study.read_result(job.known)
        is_changed = result is None or _corrections_changed(opened, job, result)
        has_old_audio = result and result.checksum not in ("", job.known.checksum)
        has_old_words = result and _has_old_words(result, job.vocabulary)
        if not (job.asked_for or is_changed or has_old_audio or has_old_words):
            continue
        if result is None or not _is_current(opened, job, result, models_for(job)):
            plan.measure.append(job)
        elif is_changed:
            (plan.measure if job.options.plot else plan.correct).append(job)
        else:
            tally.add(job, result, opened.study.read_corrected(job.known, result), reused=True)
    return plan
