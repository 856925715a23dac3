"""The input scaling that a head carries with it."""

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Gives each of `size` features zero mean and unit variance over the training rows."""

    mean: Tensor
    scale: Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("scale", torch.ones(size))

    def fit(self, features: Tensor) -> Tensor:
        """Learn from training rows `(rows, size)`, and return them standardised. A constant column becomes zero."""
        deviation, mean = torch.std_mean(features, dim=0, correction=0)
        self.mean = mean
        self.scale = torch.where(deviation > 1e-6, 1 / deviation, 0.0)
        return self(features)

    def forward(self, features: Tensor) -> Tensor:
        return torch.addcmul(-self.mean * self.scale, features, self.scale)


class Standardised(nn.Module):
    """A head, `part`, that is given its `size` features standardised."""

    def __init__(self, size: int, part: nn.Module) -> None:
        super().__init__()
        self.settings = {"size": size, "part": part}
        self.standardise = Standardise(size)
        self.part = part

    def forward(self, features: Tensor) -> Tensor:
        return self.part(self.standardise(features))
