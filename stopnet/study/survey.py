"""Reading every recording's labels and duration before any is measured, since a corpus decides its phone set."""

import functools
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stopnet.alignment.scripts import expected_phones
from stopnet.alignment.vocabulary import load_vocabulary
from stopnet.audio.track import expected_length
from stopnet.labels.word_lists import VocabularyNames
from stopnet.measuring.inputs import MarkTiers
from stopnet.measuring.options import Shard
from stopnet.measuring.targets import Inventory
from stopnet.phonetics.alphabets import LabelCounts, guess_alphabets
from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.phonetics.places import count_coronals, guess_places
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.parallel import map_on_cores
from stopnet.runtime.progress import say
from stopnet.study.jobs import Job, marks_in_output
from stopnet.study.keys import labels_key
from stopnet.study.opening import OpenStudy
from stopnet.study.tally import Tally


class _Survey(NamedTuple):
    """The `counts` of a recording's phone labels, or if it `is_aligned`, of the phones of its words.

    `has_words` says whether its stops will lie in known words. The other fields are those of its `Job`.
    """

    counts: LabelCounts
    is_aligned: bool
    has_words: bool
    mark_tiers: MarkTiers | None
    labels_key: str
    packed_labels: bytes
    length: int


def _survey(job: Job, opened: OpenStudy | None) -> _Survey:
    """Read a recording's labels and its header, unless its cached result says as much."""
    saved = None
    key = ""
    if opened and job.known:
        saved = opened.study.read_result(job.known)
        job = replace(job, mark_tiers=marks_in_output(opened.study.directory / job.known.grid, job))
        key = labels_key(job, opened.checksums)
    if saved and saved.audio and job.known and saved.checksum == job.known.checksum:
        length = saved.audio.length
    else:
        length = job.samples.length if job.samples else expected_length(job.recording.audio)
    if saved and saved.labels_key == key:
        counts = saved.script_counts or saved.label_counts
        has_words = bool(saved.script_counts) or any(speaker.words for speaker in saved.speakers)
        return _Survey(counts, bool(saved.script_counts), has_words, job.mark_tiers, key, b"", length)
    parsed = job.parse(job.options)
    expected = expected_phones(parsed.scripts, job.vocabulary)
    counts = expected or parsed.labels.counts
    has_words = bool(expected) or any(utterance.words for utterance in parsed.labels.utterances.values())
    return _Survey(counts, bool(expected), has_words, job.mark_tiers, key, parsed.packed(), length)


def _check_and_tell(jobs: list[Job], inventory: Inventory) -> None:
    """Show how the list of each job was read, and refuse a target that matches nothing in the study's `inventory`."""
    word_lists = {job.options.words: job.vocabulary.word_list for job in jobs}
    for word_list in filter(None, word_lists.values()):
        say(word_list.describe())
    for terms, has_list in dict.fromkeys((tuple(job.options.target), bool(job.options.words)) for job in jobs):
        inventory.check(terms, has_list)
        if notice := inventory.palatal_notice(terms):
            say(notice)


def surveyed(
    jobs: list[Job], tally: Tally, opened: OpenStudy | None = None, shard: Shard | None = None, cores: int = 1
) -> list[Job]:
    """Return the jobs of this `shard` whose labels can be read, each with its labels, phone set, places and length.

    Other shards' labels are counted too, so that all shards guess the same, and refuse the same targets.
    """
    read_phones = functools.cache(load_phones)
    read_vocabulary = functools.cache(load_vocabulary)

    def with_named_files(job: Job) -> Job:
        phones = read_phones(job.options.phones) if job.options.phones else job.phones
        return replace(job, phones=phones, vocabulary=read_vocabulary(VocabularyNames.of(job.options)))

    def survey_or_fail(job: Job) -> _Survey | Exception:
        try:
            return _survey(with_named_files(job), opened)
        except (StopnetError, OSError) as error:
            return error

    counts: dict[Path, LabelCounts] = {}
    labelled: dict[Path, LabelCounts] = {}
    chosen: dict[Path, PhoneSet] = {}
    readable: list[tuple[Path, Job, _Survey]] = []
    mine: list[tuple[Path, Job, _Survey]] = []
    for position, survey in enumerate(map_on_cores(survey_or_fail, jobs, "Reading labels", cores)):
        job = jobs[position]
        is_mine = shard is None or shard.takes(job.known.number if job.known else position)
        if isinstance(survey, Exception):
            if is_mine:
                tally.skip(job.recording.audio, survey, job.asked_for)
            continue
        job = with_named_files(job)
        path = job.known_as[-1]
        counts[path] = survey.counts
        if survey.is_aligned:
            chosen[path] = job.vocabulary.lexicon.read_as(job.chosen_phones(job.options))
        else:
            labelled[path] = survey.counts
            if job.options.phones:
                chosen[path] = job.phones
        readable.append((path, job, survey))
        if is_mine:
            mine.append((path, job, survey))
    phone_sets = guess_alphabets(labelled) | chosen
    inventory = Inventory()
    for path, job, survey in readable:
        inventory.add(survey.counts, phone_sets[path], survey.has_words, bool(job.options.marks))
    _check_and_tell([job for _, job, _ in readable if job.asked_for], inventory)
    places = guess_places({path: count_coronals(phone_sets[path], counts[path]) for path in counts})
    return [
        replace(
            job,
            phones=phone_sets[path],
            labelled_places=places[path],
            mark_tiers=survey.mark_tiers,
            labels_key=survey.labels_key,
            packed_labels=survey.packed_labels,
            length=survey.length,
        )
        for path, job, survey in mine
    ]
