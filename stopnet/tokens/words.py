"""Which tokens belong to one word, where words are held out in place of speakers."""

import itertools
import re
from dataclasses import replace

from stopnet.labels.transcripts import split_words, word_key
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop, label_at
from stopnet.phonetics.utterance import Interval, Utterance


def word_name(label: str) -> str:
    """Return what the readings of a word share, as `Pat,` and `pat_2` share `pat`. It is empty without a word."""
    spelling = word_key(" ".join(split_words(label)))
    return re.sub(r"[\W\d]*\d$", "", spelling) or spelling


def word_of(stop: Stop) -> str:
    return word_name(stop.word)


def _between_pauses(utterance: Utterance, phones: PhoneSet) -> list[Interval]:
    """Return each stretch of speech that has no pause or gap in its labels, with its phones as its label."""
    stretches: list[Interval] = []
    for phone in (each for each in utterance.phones if phones[each.label].kind != "silence"):
        if stretches and phone.start <= stretches[-1].end:
            stretches[-1] = Interval(stretches[-1].start, phone.end, stretches[-1].label + phone.label)
        else:
            stretches.append(phone)
    return stretches


def with_words(stops: list[Stop], phones: PhoneSet) -> list[Stop]:
    """Return the stops. If none has a word's label, the phones between two pauses count as a word, as in a list."""
    if any(stop.word for stop in stops):
        return stops
    worded = []
    for utterance, own in itertools.groupby(stops, lambda stop: stop.utterance):
        words = _between_pauses(utterance, phones)
        worded += [replace(stop, word=label_at(words, stop.start)) for stop in own]
    return worded
