"""The whole way from recordings to measurements: load, align, time and measure. It writes no file."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from stopnet.alignment.scripts import PHONE_TIER, expected_phones
from stopnet.alignment.vocabulary import pronunciation_lines
from stopnet.audio.excerpts import AudioFacts
from stopnet.features.chunks import scan_whole
from stopnet.labels.tiers import text_tiers
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.ceilings import speaker_ceilings
from stopnet.measuring.columns import Row, choose_columns
from stopnet.measuring.findings import Findings, SpeakerLabels
from stopnet.measuring.inputs import Input
from stopnet.measuring.loading import Loaded, aligned, load
from stopnet.measuring.models import Models
from stopnet.measuring.options import Options
from stopnet.measuring.requested.pipeline import Measured, vowel_tracks, with_segments
from stopnet.measuring.requested.vowel_tracks import VowelTracks
from stopnet.measuring.rows import rows_by_source
from stopnet.measuring.targets import is_target
from stopnet.measuring.task_columns import check_list_columns, task_columns
from stopnet.measuring.timing import time_stops
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.measuring.trials import find_trials, long_labels
from stopnet.measuring.words import TimedWord, aligned_words, listed_words, word_columns
from stopnet.phonetics.alphabets import unknown_labels


@dataclass(frozen=True)
class Measurement:
    """A recording as it was `loaded`, its `findings`, and the `tracks` through its stops' vowels, if they were wanted.

    `frame_table` is `(frames, columns)`, if one was wanted.
    """

    loaded: Loaded
    findings: Findings
    frame_table: np.ndarray | None
    tracks: VowelTracks


def _sources(loaded: Loaded) -> dict[str, UtteranceAudio]:
    """Return each speaker's labels and audio, by the owner of their tiers. Speakers on one channel share its audio."""
    utterances = loaded.labels.utterances
    channels = {each.channel: loaded.audio.channel(each.channel) for each in utterances.values()}
    return {
        owner: UtteranceAudio(
            each, loaded.given.phones, channels[each.channel], wants_vowels=loaded.options.trials or not each.phones
        )
        for owner, each in utterances.items()
    }


def _words(loaded: Loaded) -> dict[str, list[TimedWord]]:
    word_list = loaded.given.vocabulary.word_list
    if loaded.alignments:
        return {owner: aligned_words(alignment) for owner, alignment in loaded.alignments.items()}
    utterances = loaded.labels.utterances
    return {owner: listed_words(utterance, word_list) for owner, utterance in utterances.items()} if word_list else {}


def _findings(loaded: Loaded, rows: dict[str, list[Row]], columns: list[str], models: Models) -> Findings:
    """Gather each owner's `rows` in the order of time, with the facts of how they were measured."""
    given = loaded.given
    vocabulary = given.vocabulary
    check_list_columns(models, vocabulary.word_list)
    owned = sorted(((owner, row) for owner in rows for row in rows[owner]), key=lambda pair: pair[1]["start"])
    counts = loaded.labels.counts
    grid = loaded.labels.grid
    utterances = loaded.labels.utterances.items()
    transcript = loaded.labels.transcript or given.recording.transcript
    texts = [transcript, vocabulary.word_list, grid and text_tiers(grid, loaded.options.word_tier)]
    sources = [alignment.script.source for alignment in loaded.alignments.values()]
    return Findings(
        columns=columns,
        rows=[list(row.values()) for _, row in owned],
        owners=[owner for owner, _ in owned],
        word_columns=word_columns(bool(loaded.alignments), vocabulary.word_list),
        words=_words(loaded),
        models=models.version,
        audio=AudioFacts.of(loaded.audio),
        speakers=[
            SpeakerLabels(owner, each.speaker, each.channel, each.phones, each.words) for owner, each in utterances
        ],
        label_counts=dict(counts),
        phones=given.phones.name,
        unknown_labels=list(unknown_labels(given.phones, counts)),
        notices=loaded.notices,
        said=next(iter(sources), PHONE_TIER if counts else ""),
        unused_text=any(texts) and not counts and vocabulary.lexicon.is_empty,
        vocabulary=vocabulary.checksum,
        script_counts=dict(expected_phones(loaded.scripts, vocabulary)),
        pronunciations=pronunciation_lines(word for script in loaded.scripts.values() for word in script.words),
        is_positive_only=models.decoder.positive_only,
    )


def _with_target(findings: Findings, loaded: Loaded) -> Findings:
    """Note the rows that the option `target` leaves out."""
    untargeted = []
    for index, owner in enumerate(findings.owners):
        row = findings.row(index)
        if not is_target(row | findings.added_cells(owner, row), loaded.options.target, loaded.given.phones):
            untargeted.append(index)
    return replace(findings, untargeted=untargeted)


def _with_trials(findings: Findings, loaded: Loaded, sources: dict[str, UtteranceAudio], stops: StopBatch) -> Findings:
    """Add the trains of syllables. Words that stopnet aligned are no labels of trials, however long they are."""
    bursts = findings.bursts()
    trials = {}
    for owner, source in sources.items():
        labels = () if loaded.alignments else long_labels(source.utterance.words, source.phones)
        trials[owner] = find_trials(stops.is_vowel[source], bursts.get(owner, []), labels)
    notice = f"{source.utterance.path}: no train of syllables was found in it."
    if loaded.alignments:
        notice += " Only the stops of its text were sought. To seek them all, label the trials, or give no text."
    notices = [] if any(trials.values()) else [notice]
    return replace(findings, trials=trials, notices=[*findings.notices, *notices])


def _frame_tables(group: Sequence[Loaded], options: Options, models: Models) -> Sequence[np.ndarray | None]:
    if not (options.frames or options.plot):
        return [None] * len(group)
    mixes = [each.audio.channel(options.channel) for each in group]
    return [table.numpy() for table in scan_whole(models.frame_columns, mixes, models.device, repeatable=True)]


def _measure_together(group: Sequence[Loaded], options: Options, models: Models) -> list[Measurement]:
    """Run the networks over all of `group` at once, and then measure all its stops at once."""
    group = aligned(group, models)
    by_recording = [_sources(loaded) for loaded in group]
    sources = [source for owners in by_recording for source in owners.values()]
    columns = choose_columns(models.places, options.features, options.tracks)
    columns += task_columns(models)
    names = [column.name for column in columns]
    stops = time_stops(sources, models)
    ceilings = speaker_ceilings(sources, stops, options.formant_ceiling)
    stops = replace(stops, ceilings=ceilings, burst_band=options.moment_band)
    rows = iter(rows_by_source(sources, stops, columns))
    measured = []
    for loaded, owners in zip(group, by_recording, strict=True):
        findings = _findings(loaded, {owner: next(rows) for owner in owners}, names, models)
        findings = replace(findings, ceilings={owner: ceilings[source] for owner, source in owners.items()})
        findings = _with_target(findings, loaded) if options.target else findings
        findings = _with_trials(findings, loaded, owners, stops) if options.trials else findings
        measured.append(Measured(loaded, owners, findings))
    frame_tables = _frame_tables(group, options, models)
    return list(map(Measurement, group, with_segments(measured, stops), frame_tables, vowel_tracks(measured, stops)))


def _measure_or_divide(group: Sequence[Loaded], options: Options, models: Models) -> list[Measurement | Exception]:
    """If a group fails, as when it is too big for the memory or one alignment does not fit, try each of it alone."""
    if len(group) == 1:
        try:
            return [*_measure_together(group, options, models)]
        except Exception as error:
            return [error]
    with contextlib.suppress(Exception):
        return [*_measure_together(group, options, models)] if group else []
    return [outcome for loaded in group for outcome in _measure_or_divide([loaded], options, models)]


def _load_or_fail(given: Input, options: Options) -> Loaded | Exception:
    try:
        return load(given, options)
    except Exception as error:
        return error


def measure(recordings: Sequence[Input], options: Options, models: Models) -> list[Measurement | Exception]:
    """Load, align, time and measure the recordings, which are all in memory at once. The results are in their order.

    A recording that cannot be measured has its error in place of a measurement, and changes no other's.

    Example:
        >>> import torch
        >>> from pathlib import Path
        >>> from stopnet.corpus.pairing import Recording
        >>> from stopnet.corpus.timit import SAMPLE
        >>> from stopnet.measuring.models import load_models
        >>> from stopnet.measuring.pipeline import Input, Options, measure
        >>> sentence = Input(recording=Recording(SAMPLE / "dr2-faem0" / "sx222.flac", Path()))
        >>> (measurement,) = measure([sentence], Options(), load_models([], torch.device("cpu")))
        >>> measurement.findings.row(0)["place"]
        'velar'
    """
    loadings = [_load_or_fail(given, options) for given in recordings]
    outcomes = iter(_measure_or_divide([each for each in loadings if isinstance(each, Loaded)], options, models))
    return [next(outcomes) if isinstance(each, Loaded) else each for each in loadings]
