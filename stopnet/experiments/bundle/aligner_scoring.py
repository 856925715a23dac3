"""Scoring the aligner on clips of single words. Each speaker's words stand for a list."""

import random
import tempfile
from collections.abc import Sequence
from pathlib import Path

from stopnet.alignment.aligner import align
from stopnet.alignment.scores import ClassScores
from stopnet.alignment.scripts import TRANSCRIPT, WORD_LIST, Script, Text
from stopnet.alignment.vocabulary import Vocabulary, load_vocabulary
from stopnet.audio.audio import Audio
from stopnet.audio.units import MS
from stopnet.corpus.source import Corpus
from stopnet.labels.word_lists import VocabularyNames
from stopnet.phonetics.utterance import Interval, Utterance
from stopnet.runtime.files import write_csv
from stopnet.runtime.grouping import grouped

Hits = dict[str, list[bool]]
SHORT_LIST = 14  # words
_NEAR = 20 * MS


def spoken(utterance: Utterance) -> list[Interval]:
    return [phone for phone in utterance.phones if phone.label]


def transcription(utterance: Utterance) -> str:
    return " ".join(phone.label for phone in spoken(utterance))


def _as_list(transcriptions: Sequence[str]) -> Vocabulary:
    """Its items are in this order, under made-up spellings."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "list.csv")
        write_csv(path, ["word", "phones"], [(f"w{number}", phones) for number, phones in enumerate(transcriptions)])
        return load_vocabulary(VocabularyNames(str(path)))


def _identified(utterances: list[Utterance], transcriptions: list[str], model: ClassScores) -> list[bool]:
    """Whether each clip that has one of the `transcriptions` gets its own from among them."""
    listed = [each for each in utterances if transcription(each) in transcriptions]
    scripts = [Script(WORD_LIST, each.path, each) for each in listed]
    alignments = align(scripts, [Audio.open(each.path) for each in listed], _as_list(transcriptions), model)
    return [
        {transcriptions[word.item.number - 1] for word in alignment.words if word.item} == {transcription(utterance)}
        for utterance, alignment in zip(listed, alignments, strict=True)
    ]


def _add_ends(corpus: Corpus, model: ClassScores, hits: Hits) -> None:
    vocabulary = _as_list(list(map(transcription, corpus.utterances)))
    recordings = [Audio.open(each.path) for each in corpus.utterances]
    scripts = [
        Script(TRANSCRIPT, utterance.path, utterance, (Text(0, audio.length, vocabulary.words_of(item)),))
        for utterance, audio, item in zip(corpus.utterances, recordings, vocabulary.items, strict=True)
    ]
    for utterance, alignment in zip(corpus.utterances, align(scripts, recordings, vocabulary, model), strict=True):
        ends = [phone.end for word in alignment.words for phone in word.phones]
        phones = spoken(utterance)
        kinds = [corpus.phones[phone.label].kind for phone in phones]
        for position, phone in enumerate(phones):
            is_near = len(ends) == len(phones) and abs(ends[position] - phone.end) <= _NEAR
            hits["phone_ends_20ms"].append(is_near)
            if kinds[position] == "stop":
                hits["stop_ends_20ms"].append(is_near)
            if kinds[position : position + 2] == ["stop", "vowel"]:
                hits["prevocalic_stop_ends_20ms"].append(is_near)


def score_aligner(corpus: Corpus, model: ClassScores, hits: Hits) -> None:
    """Add to the `hits` of each task. The short lists are dealt at random from a speaker's words."""
    _add_ends(corpus, model, hits)
    for utterances in grouped(corpus.utterances, lambda each: each.speaker).values():
        words = sorted(set(map(transcription, utterances)))
        random.Random(0).shuffle(words)
        hits["which_word"] += _identified(utterances, words, model)
        for start in range(0, len(words) - SHORT_LIST + 1, SHORT_LIST):
            hits[f"which_word_of_{SHORT_LIST}"] += _identified(utterances, words[start : start + SHORT_LIST], model)
