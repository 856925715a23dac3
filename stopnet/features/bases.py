"""One-dimensional bases on grids of any length, in closed form so that no segment needs its own solve.

Each returns `(batch, points, order)` for grids of `counts` `(batch,)` points, and is zero past a grid's end.
"""

import math

import torch
from torch import Tensor


def cosines(counts: Tensor, points: int, order: int) -> Tensor:
    """The orthonormal DCT-II. `counts` is floating point."""
    count = counts[:, None, None]
    index = torch.arange(points, device=counts.device, dtype=counts.dtype)[:, None]
    rank = torch.arange(order, device=counts.device, dtype=counts.dtype)
    scale = torch.sqrt((1 + rank.clamp(max=1)) / count) * (rank < count)
    return torch.cos((index + 0.5) * (math.pi * rank / count)) * scale * (index < count)


def _steps(counts: Tensor, order: int) -> Tensor:
    """`(batch, order)`: the `s` in Gram's recurrence, `s[n + 1] p[n + 1] = (x - 1/2) p[n] - s[n] p[n - 1]`."""
    rank = torch.arange(order, device=counts.device, dtype=counts.dtype).square()
    count = counts[:, None]
    ratio = rank * (count.square() - rank).clamp(min=0) / (4 * rank - 1).abs()
    return ratio.sqrt() / (2 * (count - 1).clamp(min=1))


def _recur(first: Tensor, steps: Tensor, grid: Tensor, shift: bool) -> Tensor:
    """Run the recurrence on values at `grid`, or with `shift` on monomial coefficients."""
    inverse = (steps > 0) / steps.clamp(min=1e-6)  # a degree that the grid cannot hold is zero
    columns, previous, current = [first], torch.zeros_like(first), first
    for degree in range(1, steps.shape[1]):
        product = torch.nn.functional.pad(current[:, :-1], (1, 0)) - 0.5 * current if shift else grid * current
        previous, current = current, (product - steps[:, degree - 1, None] * previous) * inverse[:, degree, None]
        columns.append(current)
    return torch.stack(columns, dim=2)


def polynomials(counts: Tensor, points: int, order: int) -> Tensor:
    """Polynomials of degree 0 to `order - 1`, orthonormal under the mean over the grid."""
    index = torch.arange(points, device=counts.device, dtype=counts.dtype)
    grid = index / (counts[:, None] - 1).clamp(min=1) - 0.5
    return _recur((index < counts[:, None]).to(counts.dtype), _steps(counts, order), grid, False)


def monomial_coefficients(counts: Tensor, order: int) -> Tensor:
    """`(batch, power, degree)`: `polynomials` written out in powers of a grid that is scaled to [0, 1]."""
    one = (torch.arange(order, device=counts.device) == 0).to(counts.dtype) * torch.ones_like(counts)[:, None]
    return _recur(one, _steps(counts, order), one, True)
