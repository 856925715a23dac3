"""The columns by which stops are chosen: where each lies in its word, and in the flow of speech."""

from bisect import bisect_left

import torch

from stopnet.annotation import acoustics
from stopnet.annotation.batch import StopBatch
from stopnet.annotation.timed import Speech, TimedStop
from stopnet.corpus.stops import word_interval
from stopnet.corpus.utterance import MS, SAMPLE_RATE

RATE_REACH = SAMPLE_RATE  # samples on each side of a stop over which the rate of speech is taken
_LABEL_SLACK = 10 * MS  # between the edges of a word and of its outer phones
_AUDIO_SLACK = 40 * MS  # between a word's edge and a landmark
_UNHEARD_CLOSURE = 80 * MS


def _word_position(timed: TimedStop) -> str:
    stop = timed.stop
    word = word_interval(stop.utterance, (stop.start + stop.end) // 2 if stop.phone else stop.end - 1)
    word = word or word_interval(stop.utterance, stop.start)
    if word is None:
        return ""
    slack = _LABEL_SLACK if stop.phone else _AUDIO_SLACK
    start = stop.start
    if not stop.phone and timed.closure_start is None:
        start = min(start - _UNHEARD_CLOSURE, timed.mark.span[0] if timed.mark else start)
    if start <= word.start + slack:
        return "initial"
    return "final" if stop.end >= word.end - slack else "medial"


def word_position(stops: StopBatch) -> list[str]:
    return [_word_position(timed) for timed in stops.timed]


def labelled_voicing(stops: StopBatch) -> list[str]:
    labels = [timed.stop for timed in stops.timed]
    return [("voiced" if stop.voiced else "voiceless") if stop.phone else "" for stop in labels]


def after_pause(stops: StopBatch) -> list[bool | None]:
    """From the label before the stop, or else from the audio."""
    onsets = torch.fmin(stops.burst, stops.voicing_onset)
    quiet = acoustics.is_quiet_before(stops.timeline, onsets.to(stops.models.device), stops.burst).tolist()
    answers: list[bool | None] = []
    for timed, speech, is_quiet in zip(stops.timed, stops.speeches, quiet, strict=True):
        previous = timed.stop.previous
        if timed.stop.phone:
            answers.append(previous is None or speech.phones[previous.label].kind == "silence")
        else:
            answers.append(is_quiet if timed.mark else None)
    return answers


def _speech_rate(timed: TimedStop, speech: Speech) -> float | None:
    phones = speech.utterance.phones
    first = bisect_left(phones, timed.stop.start - RATE_REACH, key=lambda phone: phone.start)
    last = bisect_left(phones, timed.stop.end + RATE_REACH, key=lambda phone: phone.start)
    kinds = [(speech.phones[label].kind, end - start) for start, end, label in phones[first:last]]
    vowels = sum(kind == "vowel" for kind, _ in kinds)
    spoken = sum(length for kind, length in kinds if kind != "silence")
    return vowels * SAMPLE_RATE / spoken if vowels and spoken else None


def speech_rate(stops: StopBatch) -> list[float | None]:
    """Vowel labels for each second of speech, within a second of the stop. Pauses are left out."""
    return [_speech_rate(timed, speech) for timed, speech in zip(stops.timed, stops.speeches, strict=True)]
