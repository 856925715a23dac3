"""From a group of loaded recordings to their results, as they are before any correction."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stopnet.alignment.scripts import PHONE_TIER, expected_phones
from stopnet.audio.excerpts import AudioFacts
from stopnet.features.chunks import scan_whole
from stopnet.labels.tiers import text_tiers
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.columns import Row, choose_columns
from stopnet.measuring.models import Models
from stopnet.measuring.rows import rows_by_source
from stopnet.measuring.targets import is_target
from stopnet.measuring.timing import time_stops
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.measuring.trials import find_trials, long_labels
from stopnet.measuring.words import TimedWord, aligned_words, listed_words, word_columns
from stopnet.phonetics.alphabets import unknown_labels
from stopnet.runtime.cache import fingerprint
from stopnet.study.corrections.sounds import envelope
from stopnet.study.loading import Loaded, aligned
from stopnet.study.plan import result_key
from stopnet.study.store.grids import tier_checksum
from stopnet.study.store.records import Result, SpeakerLabels
from stopnet.study.tables.items import pronunciation_lines

_IN_THE_GRID = ("start", "end", "burst", "voicing_onset", "place", "place_status", "doubt", "note")


@dataclass(frozen=True)
class Measured:
    """One recording's result, not yet saved. `frame_table` is `(frames, columns)`, if any output needs it."""

    loaded: Loaded
    result: Result
    frame_table: np.ndarray | None


def _sources(loaded: Loaded) -> dict[str, UtteranceAudio]:
    """By the owners of their tiers. Speakers on one channel share its audio."""
    job = loaded.job
    utterances = loaded.labels.utterances
    channels = {each.channel: loaded.audio.channel(each.channel) for each in utterances.values()}
    return {
        owner: UtteranceAudio(each, job.phones, channels[each.channel], wants_vowels=job.options.trials)
        for owner, each in utterances.items()
    }


def _words(loaded: Loaded) -> dict[str, list[TimedWord]]:
    word_list = loaded.job.vocabulary.word_list
    if loaded.alignments:
        return {owner: aligned_words(alignment) for owner, alignment in loaded.alignments.items()}
    utterances = loaded.labels.utterances
    return {owner: listed_words(utterance, word_list) for owner, utterance in utterances.items()} if word_list else {}


def _with_words(result: Result, loaded: Loaded) -> Result:
    """With all that comes of what was said."""
    job = loaded.job
    sources = [alignment.script.source for alignment in loaded.alignments.values()]
    grid = loaded.labels.grid
    has_text = (
        job.recording.transcript or job.vocabulary.word_list or (grid and text_tiers(grid, job.options.word_tier))
    )
    result = replace(
        result,
        said=next(iter(sources), PHONE_TIER if result.label_counts else ""),
        unused_text=bool(has_text) and not result.label_counts and job.vocabulary.lexicon.is_empty,
        vocabulary=job.vocabulary.checksum,
        script_counts=dict(expected_phones(loaded.scripts, job.vocabulary)),
        pronunciations=pronunciation_lines(word for script in loaded.scripts.values() for word in script.words),
        word_columns=word_columns(bool(loaded.alignments), job.vocabulary.word_list),
        words=_words(loaded),
    )
    if not job.options.target:
        return result
    rows = (
        result.row(index) | result.added_cells(owner, result.row(index)) for index, owner in enumerate(result.owners)
    )
    untargeted = [index for index, row in enumerate(rows) if not is_target(row, job.options.target, job.phones)]
    return replace(result, untargeted=untargeted)


def _with_trials(result: Result, sources: dict[str, UtteranceAudio], stops: StopBatch) -> Result:
    bursts = result.bursts()
    trials = {}
    for owner, source in sources.items():
        labels = long_labels(source.utterance.words, source.phones)
        trials[owner] = find_trials(stops.is_vowel[id(source)], bursts.get(owner, []), labels)
    notices = [] if any(trials.values()) else [f"{source.utterance.path}: no train of syllables was found in it."]
    return replace(result, trials=trials, notices=[*result.notices, *notices])


def _result(loaded: Loaded, rows: dict[str, list[Row]], models: Models) -> Result:
    job = loaded.job
    columns = [column.name for column in choose_columns(models.places, job.options.features)]
    owned = sorted(((owner, row) for owner, own in rows.items() for row in own), key=lambda pair: pair[1]["start"])
    counts = loaded.labels.counts
    checksum = job.known.checksum if job.known else ""
    shown = [[row[name] for name in _IN_THE_GRID] for _, row in owned]
    label_tiers = [tier_checksum(tier) for tier in loaded.labels.grid.tiers] if loaded.labels.grid else []
    utterances = loaded.labels.utterances.items()
    aligned_labels = [(each.utterance.words, each.utterance.phones) for each in loaded.alignments.values()]
    in_the_grid = [label_tiers, aligned_labels, shown, job.options.target]
    result = Result(
        columns=columns,
        rows=[[row[column] for column in columns] for _, row in owned],
        owners=[owner for owner, _ in owned],
        key=result_key(job, counts, models) if job.known else "",
        checksum=checksum,
        labels_key=job.labels_key,
        models=models.version,
        basis=fingerprint(checksum, models.version, job.options.frames, repr(in_the_grid))[:12],
        options=job.options.choices,
        audio=AudioFacts.of(loaded.audio),
        envelope=envelope(loaded.audio) if job.known else "",
        speakers=[
            SpeakerLabels(owner, each.speaker, each.channel, each.phones, each.words) for owner, each in utterances
        ],
        label_counts=dict(counts),
        phones=job.phones.name,
        unknown_labels=list(unknown_labels(job.phones, counts)),
        notices=loaded.notices,
        is_positive_only=models.decoder.positive_only,
    )
    return _with_words(result, loaded)


def measure(group: Sequence[Loaded], models: Models) -> list[Measured]:
    """Run the networks over all of `group` at once, and then measure all its stops at once."""
    group = aligned(group, models)
    by_recording = [_sources(loaded) for loaded in group]
    sources = [source for owners in by_recording for source in owners.values()]
    columns = choose_columns(models.places, features=any(loaded.job.options.features for loaded in group))
    stops = time_stops(sources, models)
    rows = iter(rows_by_source(sources, stops, columns))

    framed = [each for each in group if each.job.known and (each.job.options.frames or each.job.options.plot)]
    mixes = [each.audio.channel(each.job.options.channel) for each in framed]
    tables = scan_whole(models.frame_columns, mixes, models.device, repeatable=True)
    frame_tables = {id(loaded): table.numpy() for loaded, table in zip(framed, tables, strict=True)}
    measured = []
    for loaded, owners in zip(group, by_recording, strict=True):
        result = _result(loaded, {owner: next(rows) for owner in owners}, models)
        result = _with_trials(result, owners, stops) if loaded.job.options.trials else result
        measured.append(Measured(loaded, result, frame_tables.get(id(loaded))))
    return measured
