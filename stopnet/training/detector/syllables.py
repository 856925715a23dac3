"""Syllables in isolation and in fast trains, cut from running speech, since corpora have few of them."""

import random
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.landmarks import detector
from stopnet.training.detector.voice_bars import UNKNOWN
from stopnet.training.labelled_audio import LabelledAudio

LENGTH = 600  # ms of a syllable with its silence
ONSET = 220  # ms into that, where its burst or other onset lies
_LONG_RELEASE = 35  # ms, from which a stop is aspirated
_ACTIVE = 0.9  # a target above this is true
_AT_BURST = slice(ONSET - 10, ONSET + 10)
_VOICE_BAR = slice(detector.VOICE_BAR, detector.VOICE_BAR + 1)  # no columns, in targets without voicing
_PREVOICED = slice(detector.PREVOICED, detector.PREVOICED + 1)


class _Onset(NamedTuple):
    """A `time` in ms, and the `kind` of syllable: `voiceless`, `voiced`, `prevoiced`, `click` or `other`."""

    time: int
    kind: str


class _Added(NamedTuple):
    """A syllable's `release` in ms, and the `peak` of its sound."""

    release: int
    peak: float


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


def _choose_onsets(active: Tensor, most: int, chance: random.Random) -> list[_Onset]:
    stops = [(time, "voiceless") for time in _onsets(active[:, detector.VOICELESS])]
    stops += [(time, kind) for time in _onsets(active[:, detector.VOICED]) for kind in ("voiced", "prevoiced")]
    stops = chance.sample(stops, min(len(stops), most))
    consonantal = active[:, detector.SONORANT] & ~active[:, detector.VOWEL]
    others = _onsets(active[:, detector.FRICATIVE]) + _onsets(consonantal)
    onsets = stops + [(time, "other") for time in chance.sample(others, min(len(others), len(stops) // 3))]
    unaspirated = [time for time, _ in stops if not active[time + _LONG_RELEASE, detector.RELEASE]]
    onsets += [(time, "click") for time in chance.sample(unaspirated, len(unaspirated) // 10)]
    chance.shuffle(onsets)
    return [_Onset(time, kind) for time, kind in onsets]


def _add_syllable(syllable: LabelledAudio, speech: LabelledAudio, onset: _Onset, chance: random.Random) -> _Added:
    """Copy what follows the `onset` from the `speech` into the silence of `syllable`."""
    time, kind = onset
    is_stop = kind != "other"
    release_ends = speech.targets[time + 2 : time + 150, detector.RELEASE_END] > _ACTIVE
    release = int(release_ends.byte().argmax()) + 2 if is_stop else 60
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
    sound = faded(piece, 2 if is_stop else 25, chance.randint(1, 30))
    syllable.samples[_samples(ONSET - lead, ONSET + length)] += sound
    syllable.targets[ONSET : ONSET + length] = speech.targets[times[lead:]]
    return _Added(release, float(piece.abs().max()))


def _add_click(syllable: LabelledAudio, added: _Added, chance: random.Random, generator: torch.Generator) -> None:
    """Just before the burst, which is then no stop's."""
    start = ONSET - chance.randint(3, 25)
    end = ONSET + added.release + 12
    syllable.samples[_samples(start, start + 60)] += _click(added.peak, chance, generator)
    syllable.targets[start:end] = UNKNOWN
    syllable.targets[start:end, detector.BURSTS] = 0


def _add_prevoicing(syllable: LabelledAudio, speech: LabelledAudio, voicing: int, chance: random.Random) -> None:
    """A voice bar, made of the vowel that starts at the ms `voicing` in the `speech`, if there is one."""
    if not (speech.targets[voicing + 5 : voicing + 50, detector.SONORANT] > _ACTIVE).all():
        return
    gap = chance.choice([0, 0, 0, chance.randint(5, 30)])  # a bar may fade before its burst
    end = ONSET - gap
    start = end - chance.randint(30, 170)
    vowel = speech.samples[_samples(voicing + 10, voicing + 50)].float()
    syllable.samples[_samples(start, end)] += _voice_bar(vowel, end - start, chance)
    syllable.targets[start + 2 : end, _VOICE_BAR] = 1
    syllable.targets[_AT_BURST, _PREVOICED] = 1
    syllable.targets[start:ONSET, detector.CLOSURE] = 1
    syllable.targets[start:ONSET, detector.SILENCE] = 0


def isolated_syllables(speech: LabelledAudio, seed: int, most: int) -> LabelledAudio:
    """From speech with a detector's targets, syllables between silences, with up to `most` stops.

    Most start at a burst, some with prevoicing or a puff of air on the microphone. The rest start with a click or
    another consonant, so that not every onset is a stop.
    """
    chance = random.Random(seed)
    generator = torch.Generator().manual_seed(seed)
    onsets = _choose_onsets(speech.targets > _ACTIVE, most, chance)
    sounds = torch.randn(len(onsets), LENGTH * MS, generator=generator)
    sounds *= 10 ** (-2 - 2 * torch.rand(len(onsets), 1, generator=generator))
    targets = speech.targets.new_zeros(len(onsets), LENGTH, speech.targets.shape[1])
    targets[:, :, detector.SILENCE] = 1
    targets[:, :, _PREVOICED] = UNKNOWN
    for syllable, onset in zip(map(LabelledAudio, sounds, targets), onsets, strict=True):
        added = _add_syllable(syllable, speech, onset, chance)
        if onset.kind == "click":
            _add_click(syllable, added, chance, generator)
        elif onset.kind != "other":
            rising_bursts = speech.targets[onset.time - 12 : onset.time, detector.BURSTS]
            syllable.targets[ONSET - 12 : ONSET, detector.BURSTS] = rising_bursts
            syllable.targets[_AT_BURST, _PREVOICED] = 0
            if onset.kind == "prevoiced":
                _add_prevoicing(syllable, speech, onset.time + added.release, chance)
            if chance.random() < 0.3:
                syllable.samples[_samples(ONSET, ONSET + 100)] += _puff(chance)
    return LabelledAudio(sounds.flatten().half(), targets.flatten(0, 1))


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
