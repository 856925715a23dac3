"""Levels of speech that follow the recording locally, so that gain, distant noise and chunking change nothing."""

import torch
from torch import Tensor, nn

REACH = 8000  # samples on each side of a segment's centre that set its level
LEVEL_FRAME = 400  # samples in each frame whose power is measured
RULES = ("speech", "peak")


def normalise(context: Tensor, rule: str = "speech", skip: int = 0, frame: int = LEVEL_FRAME) -> Tensor:
    """Remove the mean of `context` `(batch, samples)` and divide it by its level, both measured `skip` from its ends.

    `speech` is `sqrt(Σp² / Σp)` over the powers p of each `frame` samples: an RMS that pauses do not lower.
    `peak` is the largest magnitude, as in the paper's Marathi set-up.
    """
    end = context.shape[1] - skip
    centred = context - context[:, skip:end].mean(1, keepdim=True)
    if rule == "peak":
        level = centred[:, skip:end].abs().amax(1)
    else:
        frames = centred[:, skip:end].unfold(1, frame, frame)
        power = torch.linalg.vector_norm(frames, dim=2).double().square() / frame
        level = (power.square().sum(1) / power.sum(1).clamp(min=1e-30)).sqrt()
    return centred / level.clamp(min=1e-7).to(centred.dtype)[:, None]


def frame_power(waveforms: Tensor, window: int, hop: int) -> Tensor:
    """`(batch, samples)` to each frame's variance, `(batch, frames)`."""
    frames = waveforms.unfold(1, window, hop)
    return torch.linalg.vector_norm(frames - frames.mean(2, keepdim=True), dim=2).square() / window


def running_level(power: Tensor, mask: Tensor, reach: int) -> Tensor:
    """`Σp² / Σp` over `reach` frames on each side. `power` and `mask` are `(batch, frames)`."""
    power = torch.where(mask, power * 1e6, 0.0)  # scaled so that a quiet recording's squares stay within float32
    sums = nn.functional.avg_pool1d(torch.stack([power.square(), power], dim=1), 2 * reach + 1, 1, reach)
    return (sums[:, 0] / (sums[:, 1] + 1e-12) + 1e-4) / 1e6
