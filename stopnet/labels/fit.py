"""Catching labels that cannot belong to their audio."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from stopnet.audio.clock import Clock
from stopnet.audio.units import SAMPLE_RATE
from stopnet.labels.textgrid import Tier
from stopnet.labels.tiers import is_phone_tier, is_word_tier
from stopnet.labels.timed import TimedTranscript
from stopnet.phonetics.alphabets import count_known, guess_alphabet
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.errors import require

OVERRUN = 0.25  # seconds: aligners round the last interval up by a few frames
_LATE = 0.02
_SHORT_SECONDS = 0.5
_SHORT_SHARE = 0.2
_WORD_LETTERS = 2.5


def check_overrun(path: Path, intervals: Iterable[Interval], clock: Clock) -> None:
    """Refuse labels that run well past their audio, unless that is known to be cut short."""
    end = max((interval.end for interval in intervals if interval.label), default=0) / SAMPLE_RATE
    fits = clock.is_cut or end <= clock.duration + OVERRUN
    require(fits, f"{path}: the labels run to {end:.2f} s, but the audio lasts {clock.duration:.2f} s.")


def check_transcript(transcript: TimedTranscript, clock: Clock) -> None:
    """Refuse a transcript with text that starts after its audio. Its ends say little, since subtitles linger."""
    last = max((start for _, tier in transcript.tiers for start, _, _ in tier.entries), default=0.0)
    require(
        clock.is_cut or last <= clock.duration + OVERRUN,
        f"{transcript.path}: has text that starts at {last:.2f} s, but the audio lasts {clock.duration:.2f} s. "
        "It may be another recording's, or be timed for a longer one.",
    )


def check_span(path: Path, start: float, end: float, clock: Clock) -> str | None:
    """Refuse a label file from `start` to `end` seconds that does not fit the audio. A small misfit gives a notice."""
    duration = clock.duration
    facts = f"{path}: runs from {start:.2f} to {end:.2f} s, but the audio lasts {duration:.2f} s"
    require(
        start <= _LATE or end <= duration + start / 2,
        f"{facts}: it starts late, like an extract that kept its times. In Praat, use 'Shift times to' 0.",
    )
    uncovered = duration - (end - max(start, 0))
    require(
        uncovered <= max(_SHORT_SECONDS, _SHORT_SHARE * duration),
        f"{facts}: it is far shorter, so it may be another recording's. If it is right, 'Extend time' in Praat.",
    )
    if start > _LATE or uncovered > OVERRUN:
        return f"{facts}. Its times were used as they are: check that it is this recording's."
    return None


def check_not_words(path: Path, tier: Tier, phones: PhoneSet | None) -> None:
    """Refuse a phone tier that holds words. `phones` is the user's phone set, if they gave one."""
    labels = Counter(text.strip() for _, _, text in tier.entries)
    alphabet = guess_alphabet(labels)
    speech = Counter({label: count for label, count in labels.items() if alphabet[label].kind != "silence"})
    if not speech or is_phone_tier(tier):
        return
    known = max(count_known(phone_set, speech) for phone_set in (alphabet, phones or alphabet)) / speech.total()
    letters = sum(len(alphabet.bare(label)) * count for label, count in speech.items()) / speech.total()
    has_stops = any((phones or alphabet)[label].kind == "stop" for label in speech)
    unlike_phones = phones is None and known < 0.5 and letters > _WORD_LETTERS and (known < 0.2 or not has_stops)
    examples = ", ".join(repr(label) for label, _ in speech.most_common(3))
    require(
        not unlike_phones and not (is_word_tier(tier) and known < 0.8),
        f"{path}: the tier {tier.name!r} seems to hold words, not phones: {examples}. "
        "Choose another tier, or give a phone set that has these labels.",
    )
