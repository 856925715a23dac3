"""The columns by which stops are chosen: where each lies in its word, and in the flow of speech."""

from bisect import bisect_left

import torch
from torch import Tensor

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.audio.windows import centred_windows
from stopnet.features.level import frame_power
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.tokens import Token
from stopnet.phonetics.laryngeal import series_of
from stopnet.phonetics.stops import interval_at
from stopnet.phonetics.utterance import Interval

RATE_REACH = SAMPLE_RATE  # samples on each side of a stop over which the rate of speech is taken
PAUSE_DEPTH = 20.0  # dB
_LABEL_SLACK = 10 * MS  # between the edges of a word and of its outer phones
_AUDIO_SLACK = 40 * MS  # between a word's edge and a landmark
_UNHEARD_CLOSURE = 80 * MS


def position_in_word(word: Interval | None, start: float, end: float, slack: int = _LABEL_SLACK) -> str:
    """Return the position in its `word` of a sound from the sample `start` to `end`."""
    if word is None:
        return ""
    if start <= word.start + slack:
        return "initial"
    return "final" if end >= word.end - slack else "medial"


def _word_position(token: Token, heard_start: float, heard_end: float) -> str:
    """Return a stop's position in its word, judged by its label, or else by where it was heard."""
    stop = token.stop
    start, end = stop.edges if token.is_aligned else (heard_start, heard_end)
    inside = (stop.start + stop.end) // 2 if stop.phone else stop.end - 1
    word = interval_at(stop.utterance.words, inside) or interval_at(stop.utterance.words, stop.start)
    return position_in_word(word, start, end, _LABEL_SLACK if token.is_aligned else _AUDIO_SLACK)


def word_position(stops: StopBatch) -> list[str]:
    table = stops.table
    unheard = (table.start - _UNHEARD_CLOSURE).fmin(table.voicing_onset)
    starts = table.start.where(~table.closure_start.isnan(), unheard) - stops.offsets
    return list(map(_word_position, stops.tokens, starts.tolist(), (table.end - stops.offsets).tolist()))


def _is_voiced(token: Token) -> bool:
    """Say whether a stop's label is voiced. A mark may name its stop in another alphabet than the study's."""
    return token.stop.voiced or token.source.phones.is_voiced(token.stop.phone)


def labelled_voicing(stops: StopBatch) -> list[str]:
    return [("voiced" if _is_voiced(token) else "voiceless") if token.stop.phone else "" for token in stops.tokens]


def labelled_laryngeal(stops: StopBatch) -> list[str]:
    return [series_of(token.stop.phone, _is_voiced(token)) if token.stop.phone else "" for token in stops.tokens]


def _is_quiet_before(audio: Signal, onsets: Tensor, bursts: Tensor) -> Tensor:
    """Say whether the 250 ms before each onset stay `PAUSE_DEPTH` below the loudest 10 ms after its burst."""
    before = centred_windows(audio, onsets, 260, -10)
    after = centred_windows(audio, bursts.to(onsets.device), 0, 200)
    quiet, loud = (frame_power(clips, 10 * MS, 10 * MS).amax(1) for clips in (before, after))
    return quiet < loud / 10 ** (PAUSE_DEPTH / 10)


def after_pause(stops: StopBatch) -> list[bool | None]:
    """Say whether each stop follows a pause, judged by the label before it, or else by the audio."""
    bursts = stops.table.burst
    onsets = torch.fmin(bursts, stops.table.voicing_onset).to(stops.models.device)
    quiet = _is_quiet_before(stops.timeline, onsets, bursts).tolist()
    answers: list[bool | None] = []
    for token, is_quiet, lacks_burst in zip(stops.tokens, quiet, bursts.isnan().tolist(), strict=True):
        previous = token.stop.previous
        if token.is_aligned:
            answers.append(previous is None or token.source.phones[previous.label].kind == "silence")
        else:
            answers.append(None if lacks_burst else is_quiet)
    return answers


def _speech_rate(token: Token) -> float | None:
    phones = token.source.utterance.phones
    first = bisect_left(phones, token.stop.start - RATE_REACH, key=lambda phone: phone.start)
    last = bisect_left(phones, token.stop.end + RATE_REACH, key=lambda phone: phone.start)
    kinds = [(token.source.phones[label].kind, end - start) for start, end, label in phones[first:last]]
    vowels = sum(kind == "vowel" for kind, _ in kinds)
    spoken = sum(length for kind, length in kinds if kind not in ("silence", "other"))
    return vowels * SAMPLE_RATE / spoken if vowels and spoken else None


def speech_rate(stops: StopBatch) -> list[float | None]:
    """Return the vowel labels per second of speech within a second of each stop, leaving out pauses and noises."""
    return list(map(_speech_rate, stops.tokens))
