"""Syllables in isolation, cut from running speech: laboratories record them, and read corpora hardly have any."""

import random

import torch
from torch import Tensor

from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.landmarks import detector
from stopnet.training.detector.voice_bars import UNKNOWN
from stopnet.training.labelled_audio import LabelledAudio

LENGTH = 600  # ms of a syllable with its silence
ONSET = 220  # ms into that, where its burst or other onset lies


def _samples(start: int, end: int) -> slice:
    return slice(start * MS, end * MS)


def _onsets(mask: Tensor) -> list[int]:
    rising = (mask[1:] & ~mask[:-1]).nonzero()[:, 0] + 1
    return rising[(rising > LENGTH) & (rising < len(mask) - LENGTH)].tolist()


def faded(samples: Tensor, rise: int, fall: int) -> Tensor:
    """With a linear rise and fall of so many ms."""
    index = torch.arange(len(samples))
    return samples * (index / (rise * MS)).clamp(max=1) * (index.flip(0) / (fall * MS)).clamp(max=1)


def _voice_bar(vowel: Tensor, milliseconds: int, chance: random.Random) -> Tensor:
    """A vowel as it would sound through closed lips: low-passed, and 4 to 24 dB weaker."""
    looped = torch.cat([vowel, vowel.flip(0)] * 3)[: milliseconds * MS]
    hertz = torch.fft.rfftfreq(len(looped), 1 / SAMPLE_RATE)
    low_pass = 1 / (1 + (hertz / chance.uniform(220, 450)) ** chance.uniform(3, 6))
    bar = torch.fft.irfft(torch.fft.rfft(looped) * low_pass)
    gain = vowel.std() / (bar.std() + 1e-9) * 10 ** (-chance.uniform(4, 24) / 20)
    return faded(bar * gain, 12, chance.choice([3, 3, milliseconds // 2]))


def _puff(chance: random.Random) -> Tensor:
    """100 ms of air hitting the microphone."""
    seconds = torch.arange(100 * MS) / SAMPLE_RATE
    wave = torch.sin(2 * torch.pi * chance.uniform(20, 90) * seconds)
    return chance.uniform(-2, 2) * wave * torch.exp(-seconds / 0.025)


def _choose_onsets(active: Tensor, most: int, chance: random.Random) -> list[tuple[int, str]]:
    """Times in ms, each with its kind: `voiceless`, `voiced`, `prevoiced` or `other`."""
    stops = [(time, "voiceless") for time in _onsets(active[:, detector.VOICELESS])]
    stops += [(time, kind) for time in _onsets(active[:, detector.VOICED]) for kind in ("voiced", "prevoiced")]
    stops = chance.sample(stops, min(len(stops), most))
    consonantal = active[:, detector.SONORANT] & ~active[:, detector.VOWEL]
    others = _onsets(active[:, detector.FRICATIVE]) + _onsets(consonantal)
    onsets = stops + [(time, "other") for time in chance.sample(others, min(len(others), len(stops) // 3))]
    chance.shuffle(onsets)
    return onsets


def isolated_syllables(speech: LabelledAudio, seed: int, most: int) -> LabelledAudio:
    """From speech with a detector's targets, syllables between silences, with up to `most` stops.

    Most start at a burst, some with prevoicing or a puff of air on the microphone. The rest start with another
    consonant, so that not every onset is a stop.
    """
    chance = random.Random(seed)
    generator = torch.Generator().manual_seed(seed)
    active = speech.targets > 0.9
    onsets = _choose_onsets(active, most, chance)
    sounds = torch.randn(len(onsets), LENGTH * MS, generator=generator)
    sounds *= 10 ** (-2 - 2 * torch.rand(len(onsets), 1, generator=generator))
    all_targets = speech.targets.new_zeros(len(onsets), LENGTH, speech.targets.shape[1])
    all_targets[:, :, detector.SILENCE] = 1
    voice_bar = slice(detector.VOICE_BAR, detector.VOICE_BAR + 1)  # no columns, in targets without voicing
    prevoiced = slice(detector.PREVOICED, detector.PREVOICED + 1)
    all_targets[:, :, prevoiced] = UNKNOWN
    for sound, targets, (time, kind) in zip(sounds, all_targets, onsets, strict=True):
        is_stop = kind != "other"
        release = int(active[time + 2 : time + 150, detector.RELEASE_END].byte().argmax()) + 2 if is_stop else 60
        length = release + chance.randint(40, 200)
        lead = 4 if is_stop else 0
        piece = speech.samples[_samples(time - lead, time + length)].float()
        sound[_samples(ONSET - lead, ONSET + length)] += faded(piece, 2 if is_stop else 25, chance.randint(1, 30))
        targets[ONSET : ONSET + length] = speech.targets[time : time + length]
        if not is_stop:
            continue
        targets[ONSET - 12 : ONSET, detector.BURSTS] = speech.targets[time - 12 : time, detector.BURSTS]
        targets[ONSET - 10 : ONSET + 10, prevoiced] = 0
        voicing = time + release
        if kind == "prevoiced" and active[voicing + 5 : voicing + 50, detector.SONORANT].all():
            gap = chance.choice([0, 0, 0, chance.randint(5, 30)])  # a bar may fade before its burst
            lead = chance.randint(30, 170) + gap
            vowel = speech.samples[_samples(voicing + 10, voicing + 50)].float()
            sound[_samples(ONSET - lead, ONSET - gap)] += _voice_bar(vowel, lead - gap, chance)
            targets[ONSET - lead + 2 : ONSET - gap, voice_bar] = 1
            targets[ONSET - 10 : ONSET + 10, prevoiced] = 1
            targets[ONSET - lead : ONSET, detector.CLOSURE] = 1
            targets[ONSET - lead : ONSET, detector.SILENCE] = 0
        if chance.random() < 0.3:
            sound[_samples(ONSET, ONSET + 100)] += _puff(chance)
    return LabelledAudio(sounds.flatten().half(), all_targets.flatten(0, 1))
