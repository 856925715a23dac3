"""Utterances end to end, for networks that train on crops."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.audio.units import MS
from stopnet.corpus.reading import by_recording
from stopnet.features.level import LEVEL_FRAME, normalise
from stopnet.phonetics.utterance import Utterance
from stopnet.training.codec import through_opus


@dataclass(frozen=True)
class LabelledAudio:
    """`samples` `(samples,)` of speech at level 1, in half precision, and `targets` with a row for each millisecond."""

    samples: Tensor
    targets: Tensor

    @classmethod
    def concatenate(cls, parts: Sequence["LabelledAudio"]) -> "LabelledAudio":
        return cls(torch.cat([part.samples for part in parts]), torch.cat([part.targets for part in parts]))

    def at_least(self, length: int, silence: Tensor) -> "LabelledAudio":
        """With enough silence after it, whose targets are `silence`, to last `length` samples."""
        missing = length - len(self.samples)
        if missing <= 0:
            return self
        targets = torch.cat([self.targets, silence.expand(missing // MS, -1)])
        return LabelledAudio(nn.functional.pad(self.samples, (0, missing)), targets)


def concatenate_utterances(
    utterances: list[Utterance], label: Callable[[Utterance, Tensor], Tensor], voice_notes: float = 0.0
) -> LabelledAudio:
    """Each utterance at level 1, with the targets `label(utterance, samples)`.

    The share `voice_notes` of them then go through Opus at 8 to 16 kb/s, and keep the targets of their clean audio.
    """
    chance = random.Random(0)
    parts = []
    for audio, run in by_recording(utterances, "Reading audio"):
        length = max(audio.length, LEVEL_FRAME) // MS * MS
        clean = normalise(audio.centred(0, length)[None])[0]
        heard = through_opus(clean, chance.randint(8000, 16000)) if chance.random() < voice_notes else clean
        parts += [LabelledAudio(heard.half(), label(utterance, clean)) for utterance in utterances[run]]
    return LabelledAudio.concatenate(parts)
