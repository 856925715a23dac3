"""Word lists, dictionaries and sessions that are made from the sample."""

import functools
from pathlib import Path

import numpy as np
import soundfile
from studies import UTTERANCE, UTTERANCES, save


def transcription(utterance, word):
    phones = [phone.label for phone in utterance.phones if word.start <= (phone.start + phone.end) // 2 < word.end]
    return " ".join(phone.upper() for phone in phones if phone not in ("pau", "epi", "q") and not phone.endswith("cl"))


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True, parents=True)
    Path(name).write_text(text, "utf-8")
    return name


def dictionary(*utterances):
    lines = [f"{word.label} {transcription(each, word)}\n" for each in utterances or [UTTERANCE] for word in each.words]
    return write("words.dict", "".join(lines))


@functools.cache
def spoken_words():
    """Eight long words with a stop before a vowel: each one's label, phones and samples."""
    words = {}
    for utterance in UTTERANCES[:40]:
        for word in utterance.words:
            phones = transcription(utterance, word)
            if len(phones.split()) >= 6 and phones[:2] in ("P ", "T ", "K ") and phones[2] in "AEIOU":
                samples = soundfile.read(utterance.path, start=word.start, stop=word.end)[0]
                words.setdefault(word.label, (word.label, phones, 0.05 * samples / samples.std()))
    return list(words.values())[:8]


def word_list(name="list.csv", order=range(8)):
    lines = [f"{spoken_words()[index][0]},{spoken_words()[index][1]},={index},x\n" for index in order]
    return write(name, "word,phones,condition,place\n" + "".join(lines))


def session(path, *events):
    """Each event is the index of a word, or other samples."""
    parts = [spoken_words()[event][2] if isinstance(event, int) else event for event in events]
    samples = np.concatenate([np.pad(part, 4000) for part in parts])
    return save(Path(path), samples + 2e-4 * np.random.default_rng(0).normal(size=len(samples)), grid=None)
