"""Heads made of other heads."""

import torch
from torch import Tensor, nn


class Parallel(nn.Module):
    """A head for each task, with their scores side by side."""

    def __init__(self, parts: list[nn.Module]) -> None:
        super().__init__()
        self.settings = {"parts": parts}
        self.parts = nn.ModuleList(parts)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([part(features) for part in self.parts], dim=-1)


class Select(nn.Module):
    """A head, `part`, that is given only some `spans` of the features, each as `[start, stop]`."""

    def __init__(self, spans: list[list[int]], part: nn.Module) -> None:
        super().__init__()
        self.settings = {"spans": spans, "part": part}
        self.spans = spans
        self.part = part

    def forward(self, features: Tensor) -> Tensor:
        return self.part(torch.cat([features[..., span[0] : span[1]] for span in self.spans], dim=-1))


class Sum(nn.Module):
    """The scores of several heads, added with these `weights`."""

    def __init__(self, parts: list[nn.Module], weights: list[float]) -> None:
        super().__init__()
        self.settings = {"parts": parts, "weights": weights}
        self.parts = nn.ModuleList(parts)
        self.weights = weights

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([part(features) * self.weights[index] for index, part in enumerate(self.parts)]).sum(0)


class Product(nn.Module):
    """The product rule over GMMs: their log-likelihoods add, and the prior that they share counts once."""

    surplus: Tensor

    def __init__(self, parts: list[nn.Module]) -> None:
        super().__init__()
        self.settings = {"parts": parts}
        self.parts = nn.ModuleList(parts)
        self.register_buffer("surplus", (len(parts) - 1) * parts[0].get_buffer("log_prior"))

    def forward(self, features: Tensor) -> Tensor:
        return torch.stack([part(features) for part in self.parts]).sum(0) - self.surplus
