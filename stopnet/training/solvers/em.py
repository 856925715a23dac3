"""EM for many full-covariance mixtures at once.

A Gaussian's log-density is linear in `[1, x, x xᵀ]`. So with those statistics expanded once, the E step of every
component of every mixture is one matrix product, and so is the M step's accumulation.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

FLOOR = 1e-3  # added to each variance; the data's pooled covariance is the identity
_HELD = 1 << 27  # statistics that are kept between iterations; past this they are expanded afresh
_CHUNK = 4096


class Mixtures(NamedTuple):
    """Components in a row: `log_weights` `(classes, components)`, then `means` and `covariances` with more axes."""

    log_weights: Tensor
    means: Tensor
    covariances: Tensor


def _expand(points: Tensor) -> Tensor:
    """`(rows, d)` to `(statistics, rows)`: the lower triangle of `[1, x] [1, x]ᵀ`, row by row."""
    lifted = torch.cat([torch.ones_like(points.T[:1]), points.T])
    return torch.cat([lifted[row] * lifted[: row + 1] for row in range(len(lifted))])


def _columns(table: Tensor, places: Tensor) -> Tensor:
    """`table[..., places]`, several times faster."""
    return table.gather(-1, places.expand(*table.shape[:-1], -1))


def _as_symmetric(triangles: Tensor, size: int) -> Tensor:
    """Lower triangles in the order of `_expand`, `(..., statistics)`, to matrices `(..., size, size)`."""
    index = torch.arange(size, device=triangles.device)
    row = torch.maximum(index[:, None], index)
    column = torch.minimum(index[:, None], index)
    places = (row * (row + 1) // 2 + column).flatten()
    return _columns(triangles, places).unflatten(-1, (size, size))


def precision_roots(covariances: Tensor) -> Tensor:
    """Upper-triangular U, with `U Uᵀ` the inverse of each covariance."""
    identity = torch.eye(covariances.shape[-1], device=covariances.device, dtype=covariances.dtype)
    return torch.linalg.solve_triangular(torch.linalg.cholesky_ex(covariances).L, identity, upper=False).mT


def _coefficients(mixtures: Mixtures) -> Tensor:
    """`(classes, components, statistics)`: each component's weighted log-density, as a linear form."""
    size = mixtures.means.shape[-1]
    roots = precision_roots(mixtures.covariances)
    whitening = torch.cat([-mixtures.means[..., None, :] @ roots, roots], dim=-2)
    rows, columns = torch.tril_indices(size + 1, size + 1, device=roots.device)
    form = _columns((whitening @ whitening.mT).flatten(-2), rows * (size + 1) + columns)
    form *= torch.where(rows == columns, -0.5, -1.0)
    log_determinants = roots.diagonal(dim1=-2, dim2=-1).log().sum(-1)
    form[..., 0] += mixtures.log_weights + log_determinants - size / 2 * math.log(2 * math.pi)
    return form


def _by_mixture(joint: Tensor, sizes: Sequence[int]) -> list[Tensor]:
    """`(components, rows)` to a `(mixtures, components, rows)` for each run of mixtures of one size."""
    shapes = [(len(list(run)), size) for size, run in itertools.groupby(sizes)]
    parts = joint.split([count * size for count, size in shapes])
    return [part.unflatten(0, shape) for part, shape in zip(parts, shapes, strict=True)]


def _maximise(sums: Tensor, counts: Tensor, size: int, shrinkage: Tensor, floor: float) -> Mixtures:
    """The M step, from each component's weighted `sums` of the statistics, and each class's `counts` of rows."""
    mass = sums[..., :1] + 1e-10
    moments = _as_symmetric(sums / mass, size + 1)
    means = moments[..., 1:, 0]
    covariances = torch.addcmul(moments[..., 1:, 1:], means[..., None], means[..., None, :], value=-1)
    covariances *= 1 - shrinkage[:, None, None]
    covariances.diagonal(dim1=-2, dim2=-1).add_(shrinkage[:, None] + floor)
    return Mixtures((mass[..., 0] / counts).log(), means, covariances)


def start(classes: Sequence[Tensor], sizes: Sequence[int], seed: int) -> Mixtures:
    """Unit Gaussians, halfway from each class's mean to rows drawn at random."""
    generator = torch.Generator().manual_seed(seed)
    components = torch.arange(sum(sizes))
    draws = [torch.randperm(len(rows), generator=generator)[components % len(rows)] for rows in classes]
    means = torch.stack([(rows[draw] + rows.mean(0)) / 2 for rows, draw in zip(classes, draws, strict=True)])
    weights = means.new_tensor([-math.log(size) for size in sizes for _ in range(size)]).expand(len(classes), -1)
    return Mixtures(weights, means, torch.diag_embed(torch.ones_like(means)))


@torch.no_grad()
def expectation_maximisation(
    classes: Sequence[Tensor],
    mixtures: Mixtures,
    sizes: Sequence[int],
    iterations: int,
    shrinkage: Tensor | None = None,
    floor: float = FLOOR,
) -> tuple[Mixtures, Tensor]:
    """Fit mixtures of `sizes` components to each of `classes`, which are `(rows, d)` each.

    Each covariance moves its `shrinkage` `(components,)` of the way to the identity. Also returns each mixture's mean
    log-likelihood before the last update, `(classes, mixtures)`.
    """
    like = mixtures.means
    size = like.shape[-1]
    if shrinkage is None:
        shrinkage = like.new_zeros(sum(sizes))
    hold = sum(map(len, classes)) * math.comb(size + 2, 2) <= _HELD
    chunks_by_class = [[_expand(part) if hold else part for part in rows.split(_CHUNK)] for rows in classes]
    counts = like.new_tensor([len(rows) for rows in classes])[:, None]
    likelihoods = like.new_zeros(len(classes), len(sizes))
    for iteration in range(iterations):
        forms = _coefficients(mixtures)
        sums = torch.zeros_like(forms)
        for form, total, likelihood, chunks in zip(forms, sums, likelihoods, chunks_by_class, strict=True):
            for chunk in chunks:
                statistics = chunk if hold else _expand(chunk)
                joint = _by_mixture(form @ statistics, sizes)
                shares = torch.cat([part.softmax(1).flatten(0, 1) for part in joint])
                torch.threshold_(shares, 1e-12, 0)  # denormal numbers would stall a CPU
                total.addmm_(shares, statistics.T)
                if iteration == iterations - 1:
                    likelihood += torch.cat([part.logsumexp(1).sum(1) for part in joint])
        mixtures = _maximise(sums, counts, size, shrinkage, floor)
    return mixtures, likelihoods / counts
