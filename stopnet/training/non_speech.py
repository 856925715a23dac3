"""Sounds with sharp onsets that are not stops: synthetic notes, and recorded noise."""

import math
import random
from pathlib import Path

import torch
from torch import Tensor

from stopnet.audio.audio import read_audio
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.corpus.discovery import is_audio, walk
from stopnet.features.level import normalise
from stopnet.runtime.errors import require

_PIECE = 4 * SAMPLE_RATE  # samples that are played on one instrument
_SHORTEST_AMBIENCE = 5 * SAMPLE_RATE


def read_ambience(folder: Path) -> Tensor:
    """Every long recording under `folder`, each at level 1, end to end: `(samples,)`."""
    recordings = [read_audio(path) for path in walk(folder) if is_audio(path)]
    long = [samples[: len(samples) // MS * MS] for samples in recordings if len(samples) >= _SHORTEST_AMBIENCE]
    require(long, f"{folder}: holds no recording of noise that lasts 5 s.")
    return torch.cat([(samples - samples.mean()) / samples.std() for samples in long])


def _piece(chance: random.Random, generator: torch.Generator) -> Tensor:
    """Struck or plucked notes and chords on one made-up instrument."""
    orders = torch.arange(1, chance.randint(2, 14) + 1)[:, None]
    timbre = torch.rand(len(orders), 1, generator=generator).sqrt() * orders ** -chance.uniform(0.3, 2.0)
    decay = chance.uniform(1.5, 14) * orders ** chance.uniform(0, 0.8)
    attack = chance.choice([0.0001, 0.001, 0.005, 0.02])
    knock = chance.choice([0.0, 0.0, 0.1, 0.4])
    piece = torch.randn(_PIECE, generator=generator) * 10 ** chance.uniform(-5, -2)
    start = 0
    while (start := start + round(chance.uniform(0.1, 0.7) * SAMPLE_RATE)) < _PIECE - 400:
        seconds = torch.arange(min(_PIECE - start, round(chance.uniform(0.2, 1.5) * SAMPLE_RATE))) / SAMPLE_RATE
        for _ in range(chance.choice([1, 1, 2, 3])):
            hertz = 55 * 2 ** (chance.randint(0, 54) / 12) * orders
            partials = timbre * (hertz < 7800) * torch.sin(2 * math.pi * hertz * seconds) * torch.exp(-decay * seconds)
            note = partials.sum(0) + knock * torch.randn(len(seconds), generator=generator) * torch.exp(-200 * seconds)
            piece[start : start + len(note)] += chance.uniform(0.3, 1) * note * (seconds / attack).clamp(max=1)
    return normalise(piece[None])[0]


def synthetic_music(seconds: int, seed: int) -> Tensor:
    """`(samples,)` at level 1."""
    chance = random.Random(seed)
    generator = torch.Generator().manual_seed(seed)
    return torch.cat([_piece(chance, generator) for _ in range(math.ceil(seconds * SAMPLE_RATE / _PIECE))])
