"""Utterances end to end, for networks that train on crops."""

from collections.abc import Callable

import torch
from torch import Tensor

from stopnet.corpus.audio import by_recording
from stopnet.corpus.utterance import MS, Utterance
from stopnet.features.level import normalise


def record(utterances: list[Utterance], label: Callable[[Utterance, int], Tensor]) -> tuple[Tensor, Tensor]:
    """Audio `(samples,)` with each utterance at level 1, and `label(utterance, milliseconds)` for each millisecond."""
    waveforms, targets = [], []
    for audio, run in by_recording(utterances, "Reading audio"):
        milliseconds = max(audio.length // MS, 25)
        for utterance in utterances[run]:
            waveforms.append(normalise(audio.centred(0, milliseconds * MS)[None])[0])
            targets.append(label(utterance, milliseconds))
    return torch.cat(waveforms), torch.cat(targets)
