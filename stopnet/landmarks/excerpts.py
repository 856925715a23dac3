"""Words in isolation, cut from running speech: laboratories record them, and read corpora hardly have any."""

import random

import torch
from torch import Tensor

from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.landmarks import detector

SLOT, ONSET = 600, 220  # ms: an excerpt's length with its silence, and where its burst or other onset lies
MOST = 900


def _onsets(mask: Tensor) -> list[int]:
    rising = (mask[1:] & ~mask[:-1]).nonzero()[:, 0] + 1
    return rising[(rising > SLOT) & (rising < len(mask) - SLOT)].tolist()


def _faded(samples: Tensor, rise: int, fall: int) -> Tensor:
    index = torch.arange(len(samples))
    return samples * (index / (rise * MS)).clamp(max=1) * (index.flip(0) / (fall * MS)).clamp(max=1)


def _voice_bar(vowel: Tensor, milliseconds: int, chance: random.Random) -> Tensor:
    """A vowel as it would sound through closed lips: low-passed, and 6 to 22 dB weaker."""
    looped = torch.cat([vowel, vowel.flip(0)] * 3)[: milliseconds * MS]
    hertz = torch.fft.rfftfreq(len(looped), 1 / SAMPLE_RATE)
    bar = torch.fft.irfft(torch.fft.rfft(looped) / (1 + (hertz / chance.uniform(220, 450)) ** chance.uniform(3, 6)))
    return _faded(bar * vowel.std() / (bar.std() + 1e-9) * 10 ** (-chance.uniform(6, 22) / 20), 12, 3)


def excerpts(audio: Tensor, targets: Tensor, seed: int) -> tuple[Tensor, Tensor]:
    """From a tape at level 1 and its detector targets, a tape of syllables between silences.

    Most start at a burst, some with prevoicing or a puff of air on the microphone. The rest start with another
    consonant, so that not every onset is a stop.
    """
    chance, generator, on = random.Random(seed), torch.Generator().manual_seed(seed), targets > 0.9
    kinds = [(time, "voiceless") for time in _onsets(on[:, detector.VOICELESS])]
    kinds += [(time, kind) for time in _onsets(on[:, detector.VOICED]) for kind in ("voiced", "prevoiced")]
    others = _onsets(on[:, detector.FRICATIVE]) + _onsets(on[:, detector.SONORANT] & ~on[:, detector.VOWEL])
    kinds = chance.sample(kinds, min(len(kinds), MOST))
    kinds += [(time, "other") for time in chance.sample(others, min(len(others), len(kinds) // 3))]
    chance.shuffle(kinds)
    tape = torch.randn(len(kinds), SLOT * MS, generator=generator)
    tape *= 10 ** (-2 - 1.3 * torch.rand(len(kinds), 1, generator=generator))
    wanted = targets.new_zeros(len(kinds), SLOT, targets.shape[1])
    wanted[:, :, detector.SILENCE] = 1
    for sound, labels, (time, kind) in zip(tape, wanted, kinds, strict=True):
        release = int(on[time + 2 : time + 150, detector.RELEASE_END].byte().argmax()) + 2 if kind != "other" else 60
        length, lead = release + chance.randint(40, 200), 0 if kind == "other" else 4
        piece = audio[(time - lead) * MS : (time + length) * MS]
        sound[(ONSET - lead) * MS : (ONSET + length) * MS] += _faded(
            piece, 25 if kind == "other" else 2, chance.randint(1, 30)
        )
        labels[ONSET : ONSET + length] = targets[time : time + length]
        if kind == "other":
            continue
        labels[ONSET - 12 : ONSET, :2] = targets[time - 12 : time, :2]
        if kind == "prevoiced" and on[time + release : time + release + 50, detector.SONORANT][5:].all():
            lead, vowel = chance.randint(35, 160), audio[(time + release + 10) * MS :][: 40 * MS]
            sound[(ONSET - lead) * MS : ONSET * MS] += _voice_bar(vowel, lead, chance)
            labels[ONSET - lead : ONSET, [detector.CLOSURE, detector.SILENCE]] = labels.new_tensor([1, 0])
        if chance.random() < 0.3:
            seconds = torch.arange(100 * MS) / SAMPLE_RATE
            puff = torch.sin(2 * torch.pi * chance.uniform(20, 90) * seconds) * torch.exp(-seconds / 0.025)
            sound[ONSET * MS : (ONSET + 100) * MS] += chance.uniform(-2, 2) * puff
    return tape.flatten(), wanted.flatten(0, 1)
