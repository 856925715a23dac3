"""One-dimensional bases on grids of any length, in closed form so that no segment needs its own solve.

Each returns `(batch, points, order)` for grids of `counts` `(batch,)` points, and is zero past a grid's end. They are
computed with the batch last, since a CPU is several times slower over a short last dimension.
"""

import math

import torch
from torch import Tensor


def _column(size: int, like: Tensor) -> Tensor:
    """`(size, 1)`: 0 to `size - 1`."""
    return torch.arange(size, device=like.device, dtype=like.dtype)[:, None]


def _inside(index: Tensor, counts: Tensor) -> Tensor:
    """1 where `index < counts`, or else 0."""
    return (counts - index).clamp(0, 1)


def cosines(counts: Tensor, points: int, order: int) -> Tensor:
    """The orthonormal DCT-II. `counts` is floating point."""
    index = _column(points, counts)
    rank = _column(order, counts)
    scale = torch.sqrt((1 + rank.clamp(max=1)) / counts) * _inside(rank, counts)
    waves = torch.cos((index + 0.5) * (math.pi * rank / counts)[:, None])
    return (waves * scale[:, None] * _inside(index, counts)).permute(2, 1, 0)


def dct_matrix(points: int, order: int) -> Tensor:
    """`cosines` for a single whole grid, `(points, order)`, in float64."""
    return cosines(torch.tensor([float(points)], dtype=torch.float64), points, order)[0]


def _steps(counts: Tensor, order: int) -> Tensor:
    """`(order, batch)`: the `s` in Gram's recurrence, `s[n + 1] p[n + 1] = (x - 1/2) p[n] - s[n] p[n - 1]`."""
    rank = _column(order, counts).square()
    ratio = rank * (counts.square() - rank).clamp(min=0) / (4 * rank - 1).abs()
    return ratio.sqrt() / (2 * (counts - 1).clamp(min=1))


def _recur(first: Tensor, steps: Tensor, grid: Tensor, shift: bool) -> Tensor:
    """Run the recurrence on values at `grid` `(points, batch)`, or with `shift` on monomial coefficients."""
    inverse = steps.sign() / steps.clamp(min=1e-6)  # a degree that the grid cannot hold is zero
    degrees = [first]
    previous = torch.zeros_like(first)
    for degree in range(1, steps.shape[0]):
        current = degrees[-1]
        product = current.roll(1, 0) - 0.5 * current if shift else grid * current
        degrees.append((product - steps[degree - 1] * previous) * inverse[degree])
        previous = current
    return torch.stack(degrees).permute(2, 1, 0)


def polynomials(counts: Tensor, points: int, order: int) -> Tensor:
    """Polynomials of degree 0 to `order - 1`, orthonormal under the mean over the grid."""
    index = _column(points, counts)
    centred_grid = index / (counts - 1).clamp(min=1) - 0.5
    return _recur(_inside(index, counts), _steps(counts, order), centred_grid, shift=False)


def monomial_coefficients(counts: Tensor, order: int) -> Tensor:
    """`(batch, power, degree)`: `polynomials` written out in powers of a grid that is scaled to [0, 1]."""
    one = _inside(_column(order, counts), torch.ones_like(counts))
    return _recur(one, _steps(counts, order), one, shift=True)
