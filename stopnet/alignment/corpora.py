"""A training corpus whose phones are aligned from its words."""

import functools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import torch

from stopnet.alignment.graph import UNKNOWN_WORD
from stopnet.alignment.labelling import Unaligned, align_recordings, alignment_notices
from stopnet.alignment.scores import ClassScores
from stopnet.alignment.scripts import read_scripts
from stopnet.alignment.vocabulary import Vocabulary, vocabulary_of
from stopnet.audio.audio import Audio
from stopnet.corpus.labels import check_fit, on_audio_clock, read_labels
from stopnet.corpus.pairing import Recording
from stopnet.corpus.source import Corpus, Source
from stopnet.labels.aligned import Layout
from stopnet.landmarks.timeline import group_samples, group_share
from stopnet.model.storage import load_bundled
from stopnet.phonetics.stops import label_at
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.devices import in_groups
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say_once, say_some, track


def _trusted(utterance: Utterance) -> Utterance:
    """Training has no way to doubt a token, so the phones of doubtful words count as unknown."""
    phones = [
        phone._replace(label=UNKNOWN_WORD) if label_at(utterance.doubts, phone.start) else phone
        for phone in utterance.phones
    ]
    return replace(utterance, phones=tuple(phones))


def _unaligned(recordings: list[Recording], layout: Layout, vocabulary: Vocabulary) -> Iterator[Unaligned]:
    for recording in track(recordings, "Aligning"):
        audio = Audio.open(recording.audio)
        labels = read_labels(recording, [recording.audio], layout, None)
        labels = on_audio_clock(labels, recording, [recording.audio], layout, None, audio.clock)
        if scripts := read_scripts(recording, labels, [recording.audio], layout, vocabulary):
            check_fit(labels, audio.clock)
            for notice in labels.transcript_notices:
                say_once(notice)
            yield Unaligned(audio, scripts)


def _align(
    vocabulary: Vocabulary, device: torch.device, recordings: list[Recording], layout: Layout
) -> dict[Path, dict[str, Utterance]]:
    model = ClassScores(load_bundled("aligner").to(device))
    unaligned = _unaligned(recordings, layout, vocabulary)
    utterances: dict[Path, dict[str, Utterance]] = {}
    notices = []
    for group in in_groups(unaligned, lambda each: group_share(each.audio), group_samples(device)):
        for alignments in align_recordings(group, vocabulary, model):
            for owner, alignment in alignments.items():
                alignment.check_fit()
                notices += alignment_notices(alignment)
                by_owner = utterances.setdefault(alignment.utterance.path, {})
                by_owner |= {owner: _trusted(alignment.utterance)} if alignment.utterance.phones else {}
    say_some("Notices of aligning", notices)
    return utterances


def read_corpus(source: Source, device: torch.device) -> Corpus:
    """As `source.read`, aligning the recordings that have words but no phones, if the source says how."""
    if not source.has_vocabulary:
        return source.read()
    vocabulary = vocabulary_of(source)
    advice = "Give corpus.language or corpus.dictionary, or give the list a column `phones`."
    require(not vocabulary.lexicon.is_empty, f"corpus.words needs pronunciations. {advice}")
    return source.read(functools.partial(_align, vocabulary, device))
