"""Which recordings need work, given what the folder holds."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from stopnet.alignment.scripts import expected_phones
from stopnet.alignment.vocabulary import load_vocabulary
from stopnet.corpus.pairing import Recording, with_earlier
from stopnet.labels.word_lists import VocabularyNames
from stopnet.measuring.models import Models
from stopnet.measuring.options import Options, Shard
from stopnet.phonetics.alphabets import LabelCounts, guess_alphabets
from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.phonetics.places import count_coronals, guess_places
from stopnet.runtime.cache import code_version, fingerprint
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.progress import track
from stopnet.study.corrections.correcting import corrections_key
from stopnet.study.jobs import Job, marks_in_output
from stopnet.study.opening import OpenStudy
from stopnet.study.store.grids import tier_checksum
from stopnet.study.store.migration import earlier_rows, was_measured
from stopnet.study.store.names import location
from stopnet.study.store.records import KnownRecording, Result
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
    return Job(recording, options, known, corrections=corrections, asked_for=named is not None)


def _labels_key(opened: OpenStudy, job: Job) -> str:
    """A checksum of the label files, and of all else that decides the utterances and their speakers."""
    files = {suffix: opened.checksums.of(location(path)) for suffix, path in job.recording.labels.items()}
    marks = job.output_marks and [tier_checksum(tier) for tier in job.output_marks.grid.tiers]
    layout = job.options.layout
    speaker = layout.speaker(job.known_as) if layout.speaker_pattern else job.known_as[-1].parent.name
    return fingerprint(repr([files, marks, layout, speaker, job.vocabulary.checksum]))


class _Phones(NamedTuple):
    """The `counts` of a recording's phone labels, or if it `is_aligned`, of the phones of its words."""

    counts: LabelCounts
    is_aligned: bool


def _count_phones(job: Job, opened: OpenStudy | None) -> _Phones:
    saved = opened.study.read_result(job.known) if opened and job.known else None
    if saved and saved.labels_key == job.labels_key:
        return _Phones(saved.script_counts or saved.label_counts, bool(saved.script_counts))
    labels = job.read_labels()
    expected = expected_phones(job.read_scripts(labels), job.vocabulary)
    return _Phones(expected or labels.counts, bool(expected))


def _with_labels_key(job: Job, opened: OpenStudy | None) -> Job:
    if not (opened and job.known):
        return job
    job = replace(job, output_marks=marks_in_output(opened.study.directory / job.known.grid, job))
    return replace(job, labels_key=_labels_key(opened, job))


def with_phones(
    jobs: list[Job], tally: Tally, opened: OpenStudy | None = None, shard: Shard | None = None
) -> list[Job]:
    """The jobs of this `shard` whose labels can be read, each with the phone set and the places of its labels.

    Other shards' labels are counted too, so that all shards guess the same.
    """
    read_phones = functools.cache(load_phones)
    read_vocabulary = functools.cache(load_vocabulary)
    counted: dict[Path, _Phones] = {}
    chosen: dict[Path, PhoneSet] = {}
    mine: list[tuple[Path, Job]] = []
    for position, job in enumerate(track(jobs, "Reading labels")):
        is_mine = shard is None or shard.takes(job.known.number if job.known else position)
        path = job.known_as[-1]
        try:
            phones = read_phones(job.options.phones) if job.options.phones else job.phones
            job = replace(job, phones=phones, vocabulary=read_vocabulary(VocabularyNames.of(job.options)))
            job = _with_labels_key(job, opened)
            counted[path] = _count_phones(job, opened)
        except (StopnetError, OSError) as error:
            if is_mine:
                tally.skip(job.recording.audio, error, job.asked_for)
            continue
        if counted[path].is_aligned:
            chosen[path] = job.vocabulary.lexicon.read_as(job.chosen_phones)
        elif job.options.phones:
            chosen[path] = job.phones
        if is_mine:
            mine.append((path, job))
    phone_sets = guess_alphabets({path: own.counts for path, own in counted.items() if not own.is_aligned}) | chosen
    places = guess_places({path: count_coronals(phone_sets[path], own.counts) for path, own in counted.items()})
    return [replace(job, phones=phone_sets[path], labelled_places=places[path]) for path, job in mine]


def result_key(job: Job, counts: LabelCounts, models: Models) -> str:
    """A checksum of all that a result depends on."""
    assert job.known
    meanings = [(label, job.phones[label]) for label in sorted(counts)]
    parts = [job.known.checksum, job.labels_key, meanings, job.phones.any_case, replace(job.options, phones=None)]
    return fingerprint(code_version(), models.version, models.places, repr(parts))


def _corrections_changed(opened: OpenStudy, job: Job, result: Result) -> bool:
    assert job.known
    applied = opened.study.read_corrected(job.known, result).key
    return applied != corrections_key(result, job.corrections) or job.known.number in opened.grid_scan.bases


def _is_current(opened: OpenStudy, job: Job, result: Result, models: Models) -> bool:
    """Whether nothing that the result depends on has changed, and its files are all there."""
    assert job.known
    paths = [job.known.grid, *result.files]
    is_intact = all((opened.study.directory / path).exists() for path in paths)
    is_this_grid = opened.grid_scan.bases.get(job.known.number, result.basis) == result.basis
    return is_intact and is_this_grid and result.key == result_key(job, result.label_counts, models)


def _jobs_in_study(opened: OpenStudy, choose: Callable[[KnownRecording], Options]) -> list[Job]:
    """A job for each recording whose audio is there. One whose audio and cache are both gone keeps the table's rows."""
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


def plan_study(
    opened: OpenStudy,
    choose: Callable[[KnownRecording], Options],
    models_for: Callable[[Job], Models],
    shard: Shard,
    tally: Tally,
) -> Plan:
    """What needs no work goes straight into the `tally`. `choose` gives the options of a recording that is named.

    One that is not named keeps its rows, unless its audio or its corrections have changed, or its cache is gone.
    """
    plan = Plan()
    jobs = with_phones(_jobs_in_study(opened, choose), tally, opened, shard)
    for job in track(jobs, "Looking for changes"):
        assert job.known
        if error := opened.grid_scan.unreadable.get(job.known.number):
            tally.skip(job.recording.audio, error, job.asked_for)
            continue
        result = opened.study.read_result(job.known)
        is_changed = result is None or _corrections_changed(opened, job, result)
        if result and not is_changed and not job.asked_for and result.checksum in ("", job.known.checksum):
            continue
        if result is None or not _is_current(opened, job, result, models_for(job)):
            plan.measure.append(job)
        elif is_changed:
            (plan.measure if job.options.plot else plan.correct).append(job)
        else:
            tally.add(job, result, opened.study.read_corrected(job.known, result), reused=True)
    with opened.study.locked():
        opened.checksums.save()
    return plan
