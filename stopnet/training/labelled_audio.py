"""Utterances end to end, for networks that train on crops."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.corpus.audio import by_recording
from stopnet.corpus.utterance import MS, Utterance
from stopnet.features.level import LEVEL_FRAME, normalise


@dataclass(frozen=True)
class LabelledAudio:
    """`samples` `(samples,)` of speech at level 1, and `targets` with a row for each millisecond."""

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


def concatenate_utterances(utterances: list[Utterance], label: Callable[[Utterance, int], Tensor]) -> LabelledAudio:
    """Each utterance at level 1, with the targets `label(utterance, milliseconds)`."""
    parts = []
    for audio, run in by_recording(utterances, "Reading audio"):
        milliseconds = max(audio.length, LEVEL_FRAME) // MS
        samples = normalise(audio.centred(0, milliseconds * MS)[None])[0]
        parts += [LabelledAudio(samples, label(utterance, milliseconds)) for utterance in utterances[run]]
    return LabelledAudio.concatenate(parts)
