"""The exact SVM dual for many binary problems at once, in matrix products.

With `β = yα`, each problem minimises `½ βᵀKβ - yᵀβ` within its box, subject to `Σβ = 0`. That constraint, whose
multiplier is the bias, is held by an augmented Lagrangian. A pass shuffles the rows into blocks and solves each block
by ADMM, on one inverse that all problems share. The kernel is symmetric, so one strip of it, between a block and the
rows before it, carries their changes to the block and then the block's change back to them. A pass therefore
computes half the matrix, holds one strip, and ends with every decision value exact. Rows that rest well outside every
margin sit out until the others have converged, and are then checked again.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.heads.svm import activate, lift
from stopnet.progress import track

BLOCK = 512
TILE = 2048
ADMM_STEPS = 12
RHO = 1.0
PENALTY = 0.02
SLACK = 0.1
RELAX = 1.7


class Solution(NamedTuple):
    """`coefficients` `(rows, problems)` are `yα`. `gap` is the largest relative duality gap of any problem."""

    coefficients: Tensor
    bias: Tensor
    gap: float
    passes: int


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float
    degree: int = 3

    def lift(self, points: Tensor, left: bool) -> Tensor:
        return lift(points, self.name, self.gamma, left)

    def tile(self, left: Tensor, right: Tensor, out: Tensor | None = None) -> Tensor:
        return activate(torch.mm(left, right.T, out=out), self.name, self.degree)


def _solve_block(hessian: Tensor, gradient: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Minimise `½ dᵀHd + gᵀd` over `low <= d <= high` for each column, by over-relaxed ADMM and a line search."""
    rho = RHO * hessian.diagonal().mean()
    identity = torch.eye(len(hessian), device=hessian.device, dtype=hessian.dtype)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky_ex(hessian / rho + identity).L)
    state = gradient / -rho
    offset = inverse @ state
    for _ in range(ADMM_STEPS):
        step = state.clamp(low, high)
        state += RELAX * torch.addmm(offset - step, inverse, state.lerp(step, 2.0))
    step = state.clamp(low, high)
    best = -(gradient * step).sum(0) / (step * (hessian @ step)).sum(0).clamp(min=1e-30)
    # A whole step leaves multipliers exactly on their bounds, so take it whenever it gains most of what the best does.
    return step * torch.where(best > 0.7, 1.0, best.clamp(min=0))


def _best_bias(sides: Tensor, values: Tensor) -> Tensor:
    """The bias that minimises each problem's hinge loss: an order statistic of the hinge's corners."""
    positives, negatives = (sides > 0).sum(0), (sides < 0).sum(0)
    corners = torch.where(sides != 0, sides - values, torch.inf).T.sort(dim=1).values
    around = torch.stack([positives - 1, positives], dim=1).clamp(0, len(sides) - 1)
    one_sided = (positives.sign() - negatives.sign()).to(values.dtype)
    return torch.where((positives > 0) & (negatives > 0), corners.gather(1, around).mean(1), one_sided)


class _Solver:
    def __init__(self, points: Tensor, sides: Tensor, costs: Tensor, kernel: Kernel) -> None:
        self.points, self.sides, self.costs, self.kernel = points, sides, costs, kernel
        self.beta, self.values = torch.zeros_like(sides), torch.zeros_like(sides)
        self.multiplier = torch.zeros_like(costs)
        on_card = points.is_cuda
        self.block, self.tile = (4 * BLOCK, 32 * TILE) if on_card else (BLOCK, TILE)
        self.strip = points.new_empty(len(points), min(self.block, len(points)))

    def sweep(self, rows: Tensor, description: str) -> None:
        """One pass over `rows`, which keeps their `values` (`Kβ`) exact."""
        right = torch.cat([self.kernel.lift(self.points[part], False) for part in rows.split(16 * self.tile)])
        values, changes = self.values[rows], torch.zeros(len(rows), len(self.costs)).to(self.values)
        total = self.beta.sum(0)
        for start in track(range(0, len(rows), self.block), description):
            here = slice(start, start + self.block)
            block = rows[here]
            left = self.kernel.lift(self.points[block], True)
            strip = self.strip.view(-1)[: start * len(block)].view(start, len(block))
            for first in range(0, start, self.tile):
                part = slice(first, min(first + self.tile, start))
                values[here].addmm_(self.kernel.tile(right[part], left, out=strip[part]).T, changes[part])
            gram = self.kernel.tile(left, right[here])
            penalty = PENALTY * gram.diagonal().mean()
            sides, beta = self.sides[block], self.beta[block]
            low, high = (sides * self.costs).clamp(max=0), (sides * self.costs).clamp(min=0)
            gradient = values[here] + (self.multiplier + penalty * total) - sides
            changes[here] = change = _solve_block(gram + penalty, gradient, low - beta, high - beta)
            self.beta[block] = (beta + change).clamp(low, high)
            total += change.sum(0)
            self.multiplier += STEP * penalty * total
            values[here].addmm_(gram, change)
            values[:start].addmm_(strip, change)
        self.values[rows] = values

    def refresh(self, rows: Tensor, changes: Tensor) -> None:
        """Bring the values of `rows`, which sat out, up to date with `changes` in `beta`."""
        moved = changes.any(1).nonzero()[:, 0]
        right, changes = self.kernel.lift(self.points[moved], False), changes[moved]
        for block in track(rows.split(self.block), "SVM: checking resting rows"):
            left, values = self.kernel.lift(self.points[block], True), self.values[block]
            for part, change in zip(right.split(self.tile), changes.split(self.tile), strict=True):
                values.addmm_(self.kernel.tile(left, part), change)
            self.values[block] = values

    def assess(self) -> tuple[Tensor, Tensor, Tensor]:
        """Each problem's bias and relative duality gap, and how far inside its optimality conditions each row is."""
        bias = _best_bias(self.sides, self.values)
        shortfall = self.sides.abs() - self.sides * (self.values + bias)
        alpha = self.beta.abs()
        loss = self.costs * shortfall.clamp(min=0).sum(0)
        primal = 0.5 * (self.beta * self.values).sum(0) + loss
        imbalance = self.beta.sum(0).abs() * (1 + bias.abs())
        gap = (loss - (alpha * shortfall).sum(0) + imbalance) / primal.clamp(min=1e-12)
        ease = torch.where(alpha == 0, -shortfall, torch.where(alpha == self.costs, shortfall, -shortfall.abs()))
        return bias, gap, ease.masked_fill_(self.sides == 0, torch.inf).amin(1)


STEP = 0.1

@torch.no_grad()
def solve(
    points: Tensor,
    sides: Tensor,
    costs: Tensor,
    kernel: Kernel,
    tolerance: float = 0.05,
    max_passes: int = 100,
    seed: int = 0,
    watch: Callable[..., None] | None = None,
) -> Solution:
    """Fit a problem for each column of `sides` `(rows, problems)`: +1, -1, or 0 for a row that takes no part.

    `points` is `(rows, dimensions)`, and `costs` `(problems,)` holds each C. Stops when every problem's duality gap is
    within `tolerance` of its primal objective, or after `max_passes`.
    """
    solver = _Solver(points, sides, costs, kernel)
    generator = torch.Generator().manual_seed(seed)
    active = torch.ones(len(points), dtype=torch.bool, device=points.device)
    for passes in range(1, max_passes + 1):
        before = solver.beta.clone()
        rows = active.nonzero()[:, 0]
        solver.sweep(rows[torch.randperm(len(rows), generator=generator).to(rows.device)], f"SVM: pass {passes}")
        bias, gap, ease = solver.assess()
        watch(solver, bias, gap, ease)
        if gap.max() <= tolerance:
            break
    return Solution(solver.beta, bias, float(gap.max()), passes)
