"""Judging the words of an alignment once they are timed: whose they are, and whether they may be other words."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from stopnet.alignment.alignments import Alignment
from stopnet.alignment.scores import ANYTHING, SILENT
from stopnet.alignment.scripts import TRANSCRIPT, WORD_LIST
from stopnet.alignment.trust import against_impostors, count_lone_words
from stopnet.alignment.vocabulary import Vocabulary
from stopnet.alignment.voices import Voices, find_voices
from stopnet.alignment.words import ANOTHER_VOICE, ANOTHER_WORD, GOOD_FIT, AlignedWord
from stopnet.audio.audio import Audio
from stopnet.audio.units import SAMPLE_RATE
from stopnet.phonetics.stops import any_between
from stopnet.runtime.grouping import grouped

_PHONE_EVIDENCE = 1.5  # nats by which a phone that fits perfectly speaks for its text
_TEXT_LEAD = 3.0  # nats by which a text is likelier to lie where it fits best than somewhere else
_PLACES_A_SECOND = 10  # at which a text could start in other speech


def _voice_notice(alignment: Alignment, voices: Voices) -> str:
    start = f"{alignment.script.utterance.path}: its items seem to be said in two voices."
    if voices.is_clear:
        return f"{start} The {voices.is_other.sum():,} readings of the one that prompts, or is quieter, are doubtful."
    return f"{start} All are doubtful, since either could be the participant's. Give each speaker a tier of words."


def judge_readings(alignment: Alignment, scores: Tensor, audio: Audio, vocabulary: Vocabulary) -> Alignment:
    """Doubt the readings of a list that are in another voice, or may be of another word, and count the repetitions.

    Until now, a word's `repetition` numbers its reading among all. Those that are probably wrong are counted last.
    """
    by_number = grouped((word for word in alignment.words if word.item), lambda word: word.repetition)
    readings = list(by_number.values())
    voices = find_voices(readings, audio, vocabulary.lexicon.phones) if readings else None
    is_other = voices.is_other if voices else np.zeros(len(readings), bool)
    own = [reading for reading, other in zip(readings, is_other, strict=True) if not other]
    chances = np.ones(len(readings))
    if own and alignment.script.source == WORD_LIST:
        is_speech = (scores[SILENT] < scores[ANYTHING]).numpy()
        lone_words = 0 if voices else count_lone_words(alignment.stray, alignment.words)
        chances[~is_other] = against_impostors(own, is_speech, lone_words, vocabulary)
    faults = np.where(is_other, ANOTHER_VOICE, np.where(chances < 0.5, ANOTHER_WORD, "")).tolist()

    repetitions = Counter[int]()
    judged = {}
    for index in sorted(range(len(readings)), key=lambda index: bool(faults[index])):
        for word in readings[index]:
            assert word.item
            repetitions[word.item.number] += word is readings[index][0]
            probability = min(word.probability, float(chances[index]))
            verdict = {"repetition": repetitions[word.item.number], "probability": probability, "fault": faults[index]}
            judged[word.interval] = replace(word, **verdict)
    words = [judged.get(word.interval, word) for word in alignment.words]
    return replace(alignment, words=words, notices=(_voice_notice(alignment, voices),) if voices else ())


def _runs(alignment: Alignment) -> Iterator[list[AlignedWord]]:
    """Yield the runs of words that have no stray speech between them."""
    stray_starts = [each.start for each in alignment.stray]
    run: list[AlignedWord] = []
    for word in alignment.words:
        if run and any_between(stray_starts, run[-1].interval.end, word.interval.start):
            yield run
            run = []
        run.append(word)
    yield run


def _run_probability(run: Sequence[AlignedWord], stray_seconds: float) -> float:
    """Return the probability that a run of words lies where it was said, and not on other speech that resembles it."""
    known = [word for word in run if word.word.pronunciations]
    evidence = sum(len(word.phones) * max(_PHONE_EVIDENCE + math.log(word.fit), 0) for word in known)
    rivals = _PLACES_A_SECOND * stray_seconds * math.exp(-evidence - _TEXT_LEAD)
    return 1 / (1 + rivals)


def judge_text(alignment: Alignment) -> Alignment:
    """Doubt the few words of a transcript that lie amid other speech, and all those of a text that does not fit."""
    if alignment.fit < GOOD_FIT:
        return replace(alignment, words=[replace(word, probability=0.0) for word in alignment.words])
    if alignment.script.source != TRANSCRIPT or not alignment.stray:
        return alignment
    runs = list(_runs(alignment))
    stray_seconds = sum(end - start for start, end, _ in alignment.stray) / SAMPLE_RATE / len(runs)
    probabilities = [_run_probability(run, stray_seconds) for run in runs]
    words = [replace(word, probability=each) for run, each in zip(runs, probabilities, strict=True) for word in run]
    return replace(alignment, words=words)
