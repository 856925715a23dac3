"""Telling whether two models compute the same, by running both on seeded noise."""

import torch
from torch import Tensor

from stopnet.model.model import Model
from stopnet.runtime.devices import full_precision
from stopnet.tokens.spans import Span

_PROBE = 4000  # samples


def _probe_length(model: Model) -> int:
    """Return a number of samples that the model is sure to take."""
    if "tokens" not in model.settings:
        return _PROBE
    span = Span(model.settings["tokens"]["interval"])
    return max((span.length if span.has_one_length else _PROBE) + model.window, model.segment_front_end.shortest)


@torch.no_grad()
def _outputs(model: Model) -> Tensor:
    """Return the scores of every head for two clips of seeded noise, `(scores,)`."""
    length = _probe_length(model)
    clips = torch.randn(2, length, generator=torch.Generator().manual_seed(0))
    was_training = model.training
    model.eval()
    with full_precision(model.device):
        features = model.front_end(clips.to(model.device), torch.full((2,), length, device=model.device))
        scores = [head(features).flatten() for head in [*model.heads.values(), *model.extra_heads.values()]]
    model.train(was_training)
    return torch.cat(scores)


def give_the_same(model: Model, other: Model, tolerance: float) -> bool:
    """Return whether no score differs by more than `tolerance`, as a share of the largest."""
    expected = _outputs(model)
    scale = float(expected.nan_to_num(0, 0, 0).abs().max().clamp(min=1))
    return torch.allclose(_outputs(other), expected, rtol=0, atol=tolerance * scale, equal_nan=True)
