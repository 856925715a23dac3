"""The exact SVM dual for many binary problems at once, in matrix products.

With `β = yα`, each problem minimises `½ βᵀKβ - yᵀβ` within its box, subject to `Σβ = 0`. That constraint, whose
multiplier is the bias, is held by an augmented Lagrangian. A pass deals the rows into blocks of near neighbours, and
solves each by ADMM, on one inverse that all problems share. The kernel is symmetric, so one strip of it, between a
block and the rows before it, carries their changes to the block and then the block's change back to them. A pass
therefore computes half the matrix, holds one strip, and ends with every decision value up to date. Rows that rest
well outside every margin sit out until the others have converged, and are then checked again.

A tight gap takes many passes. For that, a CPU holds the whole kernel instead, if it fits in `CACHE_BYTES`.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.runtime.devices import usable_memory
from stopnet.runtime.progress import track
from stopnet.training.solvers.tiles import Kernel

BLOCK = 256  # rows that are solved together
TILE = 2048  # rows in each piece of a strip
ADMM_STEPS = 10  # the largest blocks need three times as many
ADMM_RHO = 2.5
ADMM_RELAXATION = 1.7
PENALTY = 0.1  # of the augmented Lagrangian, against the kernel's diagonal
MULTIPLIER_STEP = 0.5
TIGHT_GAP = 0.02  # a smaller one takes many passes, and a kernel in full precision
CACHE_BYTES = 2 << 30
SHRINK_GAP = 0.3  # the duality gap under which rows may rest
SHRINK_SLACK = 0.2  # how far from every margin a resting row lies
SHRINK_SHARE = 0.1  # of the rows, under which resting saves too little


class Solution(NamedTuple):
    """`coefficients` `(rows, problems)` are `yα`. `gap` is the largest relative duality gap of any task."""

    coefficients: Tensor
    bias: Tensor
    gap: float
    passes: int


def _block_rows(rows: int) -> int:
    """Larger blocks save passes, and cost less beside the strips as the `rows` grow."""
    if rows > 1000 * BLOCK:
        return 4 * BLOCK
    return 2 * BLOCK if rows > 32 * BLOCK else BLOCK


def _solve_block(hessian: Tensor, gradient: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """Minimise `½ dᵀHd + gᵀd` over `low <= d <= high` for each row, by over-relaxed ADMM and a line search."""
    rho = ADMM_RHO * hessian.diagonal().mean()
    identity = torch.eye(len(hessian), device=hessian.device, dtype=hessian.dtype)
    inverse = torch.cholesky_inverse(torch.linalg.cholesky_ex(hessian / rho + identity).L)
    state = gradient / -rho
    offset = state @ inverse
    for _ in range(ADMM_STEPS if len(hessian) <= 2 * BLOCK else 3 * ADMM_STEPS):
        step = state.clamp(low, high)
        state.add_(torch.addmm(offset - step, state.lerp(step, 2.0), inverse), alpha=ADMM_RELAXATION)
    step = state.clamp(low, high)
    # So few steps can end uphill, and would in every pass. The projected gradient never does.
    step = torch.where((gradient * step).sum(1, keepdim=True) < 0, step, (gradient / -rho).clamp(low, high))
    best = -(gradient * step).sum(1) / (step * (step @ hessian)).sum(1).clamp(min=1e-30)
    # A whole step leaves multipliers exactly on their bounds, so take it whenever it gains most of what the best does.
    return step * torch.where(best > 0.7, 1.0, best.clamp(min=0))[:, None]


def _best_bias(sides: Tensor, values: Tensor) -> Tensor:
    """The bias that minimises each problem's hinge loss: an order statistic of the hinge's corners."""
    positives = (sides > 0).sum(1)
    negatives = (sides < 0).sum(1)
    corners = torch.where(sides != 0, sides - values, torch.inf).sort(dim=1).values
    around = torch.stack([positives - 1, positives], dim=1).clamp(0, sides.shape[1] - 1)
    one_sided = (positives.sign() - negatives.sign()).to(values.dtype)
    return torch.where((positives > 0) & (negatives > 0), corners.gather(1, around).mean(1), one_sided)


class _Solver:
    """Tables are `(problems, rows)`: the products with a strip run fastest that way round."""

    def __init__(self, points: Tensor, sides: Tensor, costs: Tensor, kernel: Kernel) -> None:
        self.points = points
        self.sides = sides.T
        self.costs = costs[:, None]
        self.kernel = kernel
        self.solvable = (self.sides > 0).any(1, keepdim=True) & (self.sides < 0).any(1, keepdim=True)
        self.beta = torch.zeros_like(self.sides)
        self.values = torch.zeros_like(self.sides)
        self.multiplier = torch.zeros_like(self.costs)
        self.block = _block_rows(len(points))
        self.tile = min(TILE, BLOCK * math.ceil(len(points) / BLOCK / 4))
        if points.is_cuda:  # a strip takes about an eighth of the GPU's free memory at most
            room = usable_memory(points.device) // (32 * len(points))
            self.block = BLOCK * min(max(room // BLOCK, 1), 4)
            self.tile = 24 * TILE
        self.scale = kernel.scale(points)
        self.tile_type = kernel.tile_type(points)

    def by_neighbours(self, rows: Tensor) -> Tensor:
        """Shuffled `rows`, sorted by the nearest of their first few. Neighbours interact most, and belong together."""
        centres = self.points[rows[: math.ceil(len(rows) / self.block)]]
        offsets = -0.5 * centres.square().sum(1)
        nearest = [torch.addmm(offsets, self.points[part], centres.T).argmax(1) for part in rows.split(self.tile)]
        return rows[torch.cat(nearest).argsort(stable=True)]

    def tiled(self, rows: Tensor) -> list[Tensor]:
        """Points lifted on the right, padded to whole tiles so that every product has the same shape."""
        lifted = (self.kernel.lift(self.points[part], left=False) for part in rows.split(self.tile))
        return [nn.functional.pad(part, (0, 0, 0, self.tile - len(part))) for part in lifted]

    def sweep(self, rows: Tensor, description: str) -> None:
        """One pass over `rows`, which keeps their `values` (`Kβ`) up to date."""
        right = self.tiled(rows)
        offset = self.kernel.offset
        strip = right[0].new_empty(len(right), self.tile * self.block, dtype=self.tile_type)
        changes = strip.new_zeros(len(right), len(self.beta), self.tile)  # each times its row's scale
        carried = torch.zeros_like(changes, dtype=self.beta.dtype)  # what later blocks send back
        total = self.beta.sum(1, keepdim=True)
        mass = torch.zeros_like(self.costs)
        for start in track(range(0, len(rows), self.block), description):
            block = rows[start : start + self.block]
            last_tile, position = divmod(start, self.tile)
            points = self.points[block]
            scale = self.scale[block]
            here = slice(position, position + len(block))
            left = self.kernel.lift(points, left=True)
            gram = self.kernel.gram(points)
            tiles_before = math.ceil(start / self.tile)
            tiles = strip[:tiles_before, : self.tile * len(block)].unflatten(1, (self.tile, len(block)))
            received = (offset * mass).repeat(1, len(block))
            for part, change, tile in zip(right, changes, tiles, strict=False):
                received += change @ self.kernel.tile(part, left, tile)
            values = self.values[:, block] + scale * received
            change = self.step(block, gram, values, total)
            weighted = change * scale
            mass += weighted.sum(1, keepdim=True)
            weighted = weighted.to(changes.dtype)
            changes[last_tile, :, here] = weighted
            for sent, tile in zip(carried, tiles, strict=False):
                sent += weighted @ tile.T
            self.values[:, block] = values.addmm_(change, gram)
            carried[last_tile, :, here] = -offset * mass
        sent_back = carried.transpose(0, 1).flatten(1)[:, : len(rows)]
        self.values[:, rows] += self.scale[rows] * (sent_back + offset * mass)

    def step(self, block: Tensor, gram: Tensor, values: Tensor, total: Tensor) -> Tensor:
        """Solve for one block's `beta`, and return its change. `total` is kept at the sum of all `beta`."""
        penalty = PENALTY * gram.diagonal().mean()
        sides = self.sides[:, block]
        beta = self.beta[:, block]
        bound = sides * (self.costs * self.solvable)
        low = bound.clamp(max=0)
        high = bound.clamp(min=0)
        gradient = values + (self.multiplier + penalty * total) - sides
        change = _solve_block(gram + penalty, gradient, low - beta, high - beta)
        self.beta[:, block] = (beta + change).clamp(low, high)
        total += change.sum(1, keepdim=True)
        self.multiplier += MULTIPLIER_STEP * penalty * total
        return change

    def refresh(self, rows: Tensor, changes: Tensor) -> None:
        """Bring the values of `rows`, which sat out, up to date with `changes` in `beta`."""
        moved = changes.any(0).nonzero()[:, 0]
        right = self.tiled(moved)
        weighted = changes[:, moved] * self.scale[moved]
        mass = self.kernel.offset * weighted.sum(1, keepdim=True)
        parts = nn.functional.pad(weighted, (0, len(right) * self.tile - len(moved))).split(self.tile, dim=1)
        parts = tuple(part.to(self.tile_type).contiguous() for part in parts)
        for block in track(rows.split(self.block), "SVM: checking resting rows"):
            left = self.kernel.lift(self.points[block], left=True)
            tile = right[0].new_empty(self.tile, len(block), dtype=self.tile_type)
            received = mass.repeat(1, len(block))
            for part, change in zip(right, parts, strict=True):
                received += change @ self.kernel.tile(part, left, tile)
            self.values[:, block] += self.scale[block] * received

    def assess(self, tasks: Tensor) -> tuple[Tensor, float, Tensor]:
        """Each problem's bias, the largest relative duality gap of any task, and the rows that could rest."""
        bias = _best_bias(self.sides, self.values)
        shortfall = self.sides.abs() - self.sides * (self.values + bias[:, None])
        alpha = self.beta.abs()
        loss = self.costs[:, 0] * shortfall.clamp(min=0).sum(1)
        primal = 0.5 * (self.beta * self.values).sum(1) + loss
        gap = loss - (alpha * shortfall).sum(1) + self.beta.sum(1).abs() * (1 + bias.abs())
        same_task = (tasks[:, None] == tasks).to(gap)
        outside = (alpha == 0) & (shortfall < -SHRINK_SLACK)
        inside = (alpha == self.costs) & (shortfall > SHRINK_SLACK)
        relative = (same_task @ gap) / (same_task @ primal).clamp(min=1e-12)
        return bias, float(relative.max()), (outside | inside | (self.sides == 0)).all(0)


class _CachedSolver(_Solver):
    """Computes the whole kernel once. Few multipliers move in later passes, and only their rows of it are read."""

    def __init__(self, points: Tensor, sides: Tensor, costs: Tensor, kernel: Kernel) -> None:
        super().__init__(points, sides, costs, kernel)
        self.block = BLOCK
        self.matrix = points.new_empty(len(points), len(points))
        left = kernel.lift(points, left=True)
        right = kernel.lift(points, left=False)
        for start in range(0, len(points), BLOCK):
            end = start + BLOCK
            strip = kernel.tile(left[start:end], right[:end], self.matrix[start:end, :end])
            self.matrix[:start, start:end] = strip[:, :start].T

    def sweep(self, rows: Tensor, description: str) -> None:
        total = self.beta.sum(1, keepdim=True)
        for block in track(rows.split(self.block), description):
            change = self.step(block, self.kernel.gram(self.points[block]), self.values[:, block], total)
            problems, moved = change.nonzero(as_tuple=True)
            starts = torch.searchsorted(problems.contiguous(), torch.arange(len(change)))
            self.values += nn.functional.embedding_bag(
                block[moved], self.matrix, starts, mode="sum", per_sample_weights=change[problems, moved]
            )

    def refresh(self, rows: Tensor, changes: Tensor) -> None:
        """A sweep has already brought every row's values up to date."""


@torch.no_grad()
def solve(
    points: Tensor,
    sides: Tensor,
    costs: Tensor,
    kernel: Kernel,
    tasks: Tensor,
    tolerance: float = 0.05,
    max_passes: int = 100,
    seed: int = 0,
) -> Solution:
    """Fit a problem for each column of `sides` `(rows, problems)`: +1, -1, or 0 for a row that takes no part.

    `points` is `(rows, dimensions)`. `costs` `(problems,)` holds each problem's C, and `tasks` its task. Stops when
    each task's summed duality gap is within `tolerance` of its summed primal objective, or after `max_passes`.
    """
    fits = len(points) ** 2 * points.itemsize <= CACHE_BYTES
    full_precision = kernel.tile_type(points) == points.dtype
    cached = fits and full_precision and points.is_cpu and tolerance < TIGHT_GAP
    solver = (_CachedSolver if cached else _Solver)(points, sides, costs, kernel)
    generator = torch.Generator().manual_seed(seed)
    everyone = torch.arange(len(points), device=points.device)
    rows = everyone
    resting = everyone[:0]
    before = solver.beta
    for passes in range(1, max_passes + 1):
        order = torch.randperm(len(rows), generator=generator).to(rows.device)
        solver.sweep(solver.by_neighbours(rows[order]), f"SVM: pass {passes}")
        bias, gap, settled = solver.assess(tasks)
        if len(resting) and (gap <= 0.95 * tolerance or passes % 8 == 0 or passes == max_passes):
            solver.refresh(resting, solver.beta - before)
            rows = everyone
            resting = everyone[:0]
            bias, gap, settled = solver.assess(tasks)
        if len(resting):
            continue
        if gap <= tolerance:
            break
        if gap <= SHRINK_GAP and SHRINK_SHARE <= settled.float().mean() < 1:
            rows = everyone[~settled]
            resting = everyone[settled]
            before = solver.beta.clone()
    return Solution(solver.beta.T, bias, gap, passes)
