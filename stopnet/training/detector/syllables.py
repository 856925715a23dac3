"""Syllables in isolation and in fast trains, cut from running speech, since corpora have few of them."""

import random

import torch
from torch import Tensor

from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.landmarks import detector
from stopnet.training.detector.voice_bars import UNKNOWN
from stopnet.training.labelled_audio import LabelledAudio

LENGTH = 600  # ms of a syllable with its silence
ONSET = 220  # ms into that, where its burst or other onset lies
_LONG_RELEASE = 35  # ms, from which a stop is aspirated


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


def _click(peak: float, chance: random.Random, generator: torch.Generator) -> Tensor:
    """60 ms of a made-up click, as loud as a vowel with this `peak` or louder: abrupt like [ǃ], or noisy like [ǀ]."""
    is_abrupt = chance.random() < 0.5
    decay = chance.uniform(1, 4) if is_abrupt else chance.uniform(5, 12)  # ms
    centre = chance.uniform(900, 3500) if is_abrupt else chance.uniform(2500, 6000)  # Hz
    width = chance.uniform(50, 250) if is_abrupt else chance.uniform(600, 2000)
    noise = torch.randn(60 * MS, generator=generator) * torch.exp(-torch.arange(60 * MS) / (decay * MS))
    hertz = torch.fft.rfftfreq(len(noise), 1 / SAMPLE_RATE)
    click = torch.fft.irfft(torch.fft.rfft(noise) / (1 + 1j * (hertz - centre) / width))
    return click / click.abs().max() * peak * chance.uniform(1, 3)


def _with_longer_aspiration(times: Tensor, voicing: int, release: int, added: int) -> Tensor:
    """A syllable's `times` in ms, with the later half of its `release` heard again for `added` ms before the `voicing`.

    Careful speech has longer VOTs than any corpus of sentences.
    """
    end = voicing - 10
    repeated = times[voicing - release // 2 - 10 : end]
    repeats = repeated.repeat(added // len(repeated) + 1)[-added:]
    return torch.cat([times[:end], repeats, times[end:]])


def _choose_onsets(active: Tensor, most: int, chance: random.Random) -> list[tuple[int, str]]:
    """Times in ms, each with its kind: `voiceless`, `voiced`, `prevoiced`, `click` or `other`."""
    stops = [(time, "voiceless") for time in _onsets(active[:, detector.VOICELESS])]
    stops += [(time, kind) for time in _onsets(active[:, detector.VOICED]) for kind in ("voiced", "prevoiced")]
    stops = chance.sample(stops, min(len(stops), most))
    consonantal = active[:, detector.SONORANT] & ~active[:, detector.VOWEL]
    others = _onsets(active[:, detector.FRICATIVE]) + _onsets(consonantal)
    onsets = stops + [(time, "other") for time in chance.sample(others, min(len(others), len(stops) // 3))]
    unaspirated = [time for time, _ in stops if not active[time + _LONG_RELEASE, detector.RELEASE]]
    onsets += [(time, "click") for time in chance.sample(unaspirated, len(unaspirated) // 10)]
    chance.shuffle(onsets)
    return onsets


def isolated_syllables(speech: LabelledAudio, seed: int, most: int) -> LabelledAudio:
    """From speech with a detector's targets, syllables between silences, with up to `most` stops.

    Most start at a burst, some with prevoicing or a puff of air on the microphone. The rest start with a click or
    another consonant, so that not every onset is a stop.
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
        times = torch.arange(time - lead, time + length)
        is_aspirated = kind == "voiceless" and release >= _LONG_RELEASE
        if is_aspirated and chance.random() < 0.5:
            added = chance.randint(10, min(110, LENGTH - ONSET - length))
            times = _with_longer_aspiration(times, lead + release, release, added)
            release += added
            length += added
        piece = speech.samples.view(-1, MS)[times].flatten().float()
        if is_aspirated and chance.random() < 0.3:  # as weak as a /p/ can be
            rise = torch.linspace(chance.uniform(0.25, 0.6), 1, chance.randint(15, _LONG_RELEASE) * MS)
            piece[: len(rise)] *= rise.square()
        sound[_samples(ONSET - lead, ONSET + length)] += faded(piece, 2 if is_stop else 25, chance.randint(1, 30))
        targets[ONSET : ONSET + length] = speech.targets[times[lead:]]
        if not is_stop:
            continue
        if kind == "click":
            start = ONSET - chance.randint(3, 25)
            sound[_samples(start, start + 60)] += _click(float(piece.abs().max()), chance, generator)
            targets[start : ONSET + release + 12] = UNKNOWN
            targets[start : ONSET + release + 12, detector.BURSTS] = 0
            continue
        targets[ONSET - 12 : ONSET, detector.BURSTS] = speech.targets[time - 12 : time, detector.BURSTS]
        targets[ONSET - 10 : ONSET + 10, prevoiced] = 0
        voicing = time + release  # of a voiced stop, whose release keeps its length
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


def in_trains(syllables: LabelledAudio, seed: int) -> LabelledAudio:
    """`isolated_syllables` with only 25 to 120 ms between them, as when pa-ta-ka is said as fast as possible."""
    chance = random.Random(seed)
    parts = [LabelledAudio(syllables.samples[:0], syllables.targets[:0])]
    for sound, whole in zip(syllables.samples.split(LENGTH * MS), syllables.targets.split(LENGTH), strict=False):
        if len(sounding := (whole[ONSET:, detector.SILENCE] != 1).nonzero()):
            start = ONSET - chance.randint(25, 120)
            end = ONSET + int(sounding[-1])
            targets = whole[start:end].clone()
            targets[: ONSET - start, [detector.CLOSURE_START, detector.CLOSURE, detector.SILENCE]] = UNKNOWN
            parts.append(LabelledAudio(sound[_samples(start, end)], targets))
    return LabelledAudio.concatenate(parts)
