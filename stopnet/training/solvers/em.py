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
    return torch.cat([lifted[at] * lifted[: at + 1] for at in range(len(lifted))])


def precision_roots(covariances: Tensor) -> Tensor:
    """Upper-triangular U, with `U Uᵀ` the inverse of each covariance."""
    identity = torch.eye(covariances.shape[-1], device=covariances.device, dtype=covariances.dtype)
    return torch.linalg.solve_triangular(torch.linalg.cholesky_ex(covariances).L, identity, upper=False).mT


def _coefficients(mixtures: Mixtures, lower: Tensor) -> Tensor:
    """`(classes, components, statistics)`: each component's weighted log-density, as a linear form."""
    roots, size = precision_roots(mixtures.covariances), mixtures.means.shape[-1]
    whitening = torch.cat([-mixtures.means[..., None, :] @ roots, roots], dim=-2)
    form = (whitening @ whitening.mT).flatten(-2)[..., lower[0] * (size + 1) + lower[1]]
    form *= torch.where(lower[0] == lower[1], -0.5, -1.0)
    form[..., 0] += (
        mixtures.log_weights + roots.diagonal(dim1=-2, dim2=-1).log().sum(-1) - size / 2 * math.log(2 * math.pi)
    )
    return form


def start(classes: Sequence[Tensor], sizes: Sequence[int], seed: int) -> Mixtures:
    """Unit Gaussians, halfway from each class's mean to rows drawn at random."""
    generator, total = torch.Generator().manual_seed(seed), sum(sizes)
    draws = [torch.randperm(len(rows), generator=generator)[torch.arange(total) % len(rows)] for rows in classes]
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
    like, size = mixtures.means, mixtures.means.shape[-1]
    lower = torch.tril_indices(size + 1, size + 1, device=like.device)
    index = torch.arange(size + 1, device=like.device)
    high, low = torch.maximum(index[:, None], index), torch.minimum(index[:, None], index)
    square = (high * (high + 1) // 2 + low).flatten()
    hold = sum(map(len, classes)) * lower.shape[1] <= _HELD
    chunks = [[_expand(part) if hold else part for part in rows.split(_CHUNK)] for rows in classes]
    counts = like.new_tensor([len(rows) for rows in classes])[:, None]
    pull = (like.new_zeros(sum(sizes)) if shrinkage is None else shrinkage)[:, None, None]
    identity = torch.eye(size, device=like.device, dtype=like.dtype)
    runs = [(width, len(list(run))) for width, run in itertools.groupby(sizes)]
    likelihoods = like.new_zeros(len(classes), len(sizes))
    for iteration in range(iterations):
        forms = _coefficients(mixtures, lower)
        sums = torch.zeros_like(forms)
        for form, total, likelihood, own in zip(forms, sums, likelihoods, chunks, strict=True):
            for chunk in own:
                statistics = chunk if hold else _expand(chunk)
                parts = (form @ statistics).split([width * count for width, count in runs])
                joint = [part.unflatten(0, (count, width)) for part, (width, count) in zip(parts, runs, strict=True)]
                shares = torch.cat([part.softmax(1).flatten(0, 1) for part in joint])
                total.addmm_(torch.threshold_(shares, 1e-12, 0), statistics.T)  # denormal numbers would stall a CPU
                if iteration == iterations - 1:
                    likelihood += torch.cat([part.logsumexp(1).sum(1) for part in joint])
        mass = sums[..., :1] + 1e-10
        moments = (sums / mass)[..., square].unflatten(-1, (size + 1, size + 1))
        means = moments[..., 1:, 0]
        scatter = moments[..., 1:, 1:] - means[..., None] * means[..., None, :]
        mixtures = Mixtures((mass[..., 0] / counts).log(), means, (1 - pull) * scatter + (pull + floor) * identity)
    return mixtures, likelihoods / counts
