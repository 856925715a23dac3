"""Tiles of a kernel matrix, in the form `K[i, j] = scale[i] · scale[j] · (offset + tile[i, j])`."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from stopnet.heads.svm import activate, lift


@dataclass
class Kernel:
    """Tiles at the points' own precision."""

    name: str
    gamma: float
    degree: int = 3
    offset = 0.0

    def tile_type(self, points: Tensor) -> torch.dtype:
        return points.dtype

    def lift(self, points: Tensor, left: bool) -> Tensor:
        return lift(points, self.name, self.gamma, left)

    def scale(self, points: Tensor) -> Tensor:
        return torch.ones_like(points[:, 0])

    def tile(self, first: Tensor, second: Tensor, out: Tensor) -> Tensor:
        """Fill `out` from points that were lifted one on the left and one on the right."""
        return activate(torch.mm(first, second.T, out=out), self.name, self.degree)

    def gram(self, points: Tensor) -> Tensor:
        """The whole kernel among a few points, always at their own precision."""
        left, right = (lift(points, self.name, self.gamma, side) for side in (True, False))
        return activate(left @ right.T, self.name, self.degree)


class BFloat16RBF(Kernel):
    """RBF tiles in bfloat16.

    Its 8 bits are spent on `exp(2 gamma x·y) - 1` alone, which is small for most pairs. The norms and the 1 stay in
    float32, so a kernel value is good to about one part in a thousand.
    """

    offset = 1.0
    scratch = torch.empty(0)

    def suits(self, points: Tensor) -> bool:
        """Narrow kernels have large exponents, which bfloat16 rounds too coarsely."""
        exponents = self.gamma * torch.linalg.vector_norm(points, dim=1).square()
        return self.name == "rbf" and bool(exponents.mean() <= 1.5) and bool(exponents.max() <= 30)

    def tile_type(self, points: Tensor) -> torch.dtype:
        return torch.bfloat16

    def lift(self, points: Tensor, left: bool) -> Tensor:
        """Scale the points so that their product is the exponent: of 2 on a CPU, and of e elsewhere."""
        lifted = (points * math.sqrt(2 * self.gamma / (math.log(2) if points.is_cpu else 1))).bfloat16()
        return nn.functional.pad(lifted, (0, -points.shape[1] % 32))

    def scale(self, points: Tensor) -> Tensor:
        return torch.exp(-self.gamma * torch.linalg.vector_norm(points, dim=1).square())

    def tile(self, first: Tensor, second: Tensor, out: Tensor) -> Tensor:
        """A GPU makes one pass over the product, in float32 registers. A CPU is 20 times as quick without `expm1`."""
        if not out.is_cpu:
            return torch.mm(first, second.T, out=out).expm1_()
        if self.scratch.shape != out.shape:  # allocating for every tile would cost as much as its product
            self.scratch = torch.empty_like(out, dtype=torch.float32)
        return out.copy_(self.scratch.copy_(torch.mm(first, second.T, out=out)).exp2_().sub_(1))


@dataclass
class Int8RBF(BFloat16RBF):
    """As `BFloat16RBF`, for points that are multiples of `step`, up to 127. Their products in int8 are exact."""

    step: float = 1.0
    products = torch.empty(0)

    def lift(self, points: Tensor, left: bool) -> Tensor:
        return nn.functional.pad((points / self.step).round().to(torch.int8), (0, -points.shape[1] % 32))

    def tile(self, first: Tensor, second: Tensor, out: Tensor) -> Tensor:
        if self.scratch.shape != out.shape:
            self.scratch = torch.empty_like(out, dtype=torch.float32)
            self.products = torch.empty_like(out, dtype=torch.int32)
        self.scratch.copy_(torch._int_mm(first, second.T, out=self.products))
        return out.copy_(self.scratch.mul_(2 * self.gamma * self.step**2 / math.log(2)).exp2_().sub_(1))
