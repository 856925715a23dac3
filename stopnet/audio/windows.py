"""Gathering short windows of audio around many times at once."""

import torch
from torch import Tensor

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS

BLOCK = 1 << 21  # samples. All the windows that start in one block come from one read


def read_windows(audio: Signal, starts: Tensor, length: int) -> Tensor:
    """Return `(starts, length)`: the samples from each of `starts` `(starts,)`, which are on the CPU."""
    windows = torch.empty(len(starts), length)
    blocks = starts.clamp(min=0) // BLOCK
    for block in blocks.unique().tolist():
        members = (blocks == block).nonzero()[:, 0]
        first, last = map(int, starts[members].aminmax())
        samples = audio.centred(first, last + length)
        windows[members] = samples.unfold(0, length, 1).index_select(0, starts[members] - first)
    return windows


def windows(audio: Signal, times: Tensor, before: int, after: int) -> Tensor:
    """Return the audio from `before` ms ahead of each time to `after` ms past it, `(times, samples)`."""
    starts = times.nan_to_num().long().cpu() - before * MS
    return read_windows(audio, starts, (before + after) * MS).to(times.device)


def centred_windows(audio: Signal, times: Tensor, before: int, after: int) -> Tensor:
    """Return the same as `windows`, in float64 and less each window's mean."""
    clips = windows(audio, times, before, after).double()
    return clips - clips.mean(1, keepdim=True)
