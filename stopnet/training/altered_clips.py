"""Copies of clips around a burst, as they would be in recordings that the corpora lack."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.audio.units import MS
from stopnet.training.codec import through_opus
from stopnet.training.detector.syllables import faded


def as_voice_notes(clips: Tensor) -> Tensor:
    """`(clips, samples)` after Opus, a third each at 8, 12 and 16 kb/s."""
    thirds = zip(clips.tensor_split(3), (8000, 12000, 16000), strict=True)
    return torch.cat([through_opus(part.flatten(), rate).view_as(part) if len(part) else part for part, rate in thirds])


def in_syllable_trains(clips: Tensor, burst: int, seed: int) -> Tensor:
    """`(clips, samples)` with another clip's vowel ending 30 to 110 ms before the sample `burst`, as in pa-ta-ka.

    Fast syllables leave little of a vowel's way into the next stop, so place must be heard in the release.
    The clip's own vowel is cut short too.
    """
    chance = random.Random(seed)
    trains = clips.clone()
    for train, other in zip(trains, clips.roll(1, 0), strict=True):
        vowel_end = max(burst - chance.randint(30, 110) * MS, 0)
        other_end = max(min(burst + chance.randint(70, 150) * MS, len(other)), vowel_end)
        train[:burst] *= ((torch.arange(burst) - vowel_end) / (burst - vowel_end) * 2 - 0.5).clamp(0.02, 1)
        own_end = burst + chance.randint(80, 220) * MS
        train[own_end:] *= (1 - torch.arange(len(train[own_end:])) / (15 * MS)).clamp(min=0.02)
        train[:vowel_end] += faded(other[other_end - vowel_end : other_end], 1, chance.randint(5, 30))
    return trains


def as_cut_stimuli(clips: Tensor, burst: int, seed: int) -> Tensor:
    """`(clips, samples)` that are silent until 2 to 20 ms before the sample `burst`."""
    leads = torch.randint(2 * MS, 20 * MS, (len(clips), 1), generator=torch.Generator().manual_seed(seed))
    return clips * (torch.arange(clips.shape[1]) >= burst - leads)


@dataclass(frozen=True)
class Alterations:
    """The shares of clips that are also heard through a messaging app, in fast syllables, and cut at the burst."""

    voice_notes: float = 0.0
    syllable_trains: float = 0.0
    cut_stimuli: float = 0.0

    def __call__(self, clips: Tensor, burst: int, seed: int) -> tuple[Tensor, Tensor]:
        """`clips` `(clips, samples)` and then their altered copies, and the row of `clips` that each came from."""
        generator = torch.Generator().manual_seed(seed)
        coded, spliced, cut = (
            torch.randperm(len(clips), generator=generator)[: round(share * len(clips))]
            for share in (self.voice_notes, self.syllable_trains, self.cut_stimuli)
        )
        copies = [
            as_voice_notes(clips[coded]),
            in_syllable_trains(clips[spliced], burst, seed),
            as_cut_stimuli(clips[cut], burst, seed),
        ]
        return torch.cat([clips, *copies]), torch.cat([torch.arange(len(clips)), coded, spliced, cut])
