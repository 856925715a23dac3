"""Telling whether two models compute the same, by running both on seeded noise."""

import copy

import torch
from torch import Tensor

from stopnet.model.intervals import parse_interval
from stopnet.model.model import Model
from stopnet.runtime.devices import full_precision

_PROBE = 4000  # samples


def _probe_length(model: Model) -> int:
    """Return a number of samples that the model is sure to take."""
    if "tokens" not in model.settings:
        return _PROBE
    interval = parse_interval(model.settings["tokens"]["interval"])
    length = interval.before + interval.after if interval.has_one_length else _PROBE
    return max(length + model.window, model.segment_front_end.shortest)


@torch.no_grad()
def _outputs(original: Model, device: torch.device) -> Tensor:
    """Return the scores of every head for two clips of seeded noise, `(scores,)`. The `original` is left as it is."""
    model = copy.deepcopy(original).to(device).eval()
    length = _probe_length(model)
    clips = torch.randn(2, length, generator=torch.Generator().manual_seed(0))
    with full_precision(device):
        features = model.front_end(clips.to(device), torch.full((2,), length, device=device))
        return torch.cat([head(features).flatten() for head in [*model.heads.values(), *model.extra_heads.values()]])


def give_the_same(model: Model, other: Model, tolerance: float) -> bool:
    """Return whether no score differs by more than `tolerance`, as a share of the largest.

    Both run where the heads of `model` were trained, since a user's module may run nowhere else.
    """
    device = next(model.heads.parameters(), torch.empty(0)).device
    expected = _outputs(model, device)
    scale = float(expected.nan_to_num(0, 0, 0).abs().max().clamp(min=1))
    return torch.allclose(_outputs(other, device), expected, rtol=0, atol=tolerance * scale, equal_nan=True)
