"""GMM heads from examples: PCA, whitening, and EM with aggregation."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.heads.gmm import ABSENT, GMM
from stopnet.training.examples import Examples
from stopnet.training.solvers.em import Mixtures, expectation_maximisation, precision_roots, start

EXTRA = "duration"  # a set that skips PCA, and is appended to each of the others


class Setting(NamedTuple):
    dimensions: int
    components: int
    shrinkage: float


def principal_axes(features: Tensor) -> Tensor:
    """`(size, axes)` in float64, by falling variance."""
    centred = (features - features.mean(0)).double()
    if len(centred) < centred.shape[1]:
        return torch.linalg.svd(centred, full_matrices=False).Vh.T
    return torch.linalg.eigh(centred.T @ centred).eigenvectors.flip(1)


def _whitening(points: Tensor, truth: Tensor) -> Tensor:
    """The map that makes the pooled within-class covariance the identity."""
    members = nn.functional.one_hot(truth).to(points)
    class_means = members.T @ points / members.sum(0).clamp(min=1)[:, None]
    within = points - members @ class_means
    pooled = within.T @ within / len(points)
    ridge = 1e-9 * pooled.diagonal().mean() + 1e-12
    return precision_roots(pooled + ridge * torch.eye(len(pooled)).to(pooled))


def _fit_mixtures(
    classes: list[Tensor], settings: list[Setting], aggregation: int, iterations: int, seed: int
) -> list[Mixtures]:
    """For each setting, the components of all its fits in a row. One run of EM serves them all."""
    fits = [aggregation if setting.components > 1 else 1 for setting in settings]  # one Gaussian has one fit
    sizes = [setting.components for setting, count in zip(settings, fits, strict=True) for _ in range(count)]
    widths = [setting.components * count for setting, count in zip(settings, fits, strict=True)]
    shrinkage = [setting.shrinkage for setting, width in zip(settings, widths, strict=True) for _ in range(width)]
    iterations = iterations if max(sizes) > 1 else 1
    first = start(classes, sizes, seed)
    mixtures, _ = expectation_maximisation(classes, first, sizes, iterations, classes[0].new_tensor(shrinkage))
    return [Mixtures(*parts) for parts in zip(*(table.split(widths, 1) for table in mixtures), strict=True)]


def _set_components(head: GMM, mixtures: Mixtures, present: Tensor) -> None:
    """Give the `present` classes of `head` their fitted components."""
    roots = precision_roots(mixtures.covariances)
    head.logits.data[present] = mixtures.log_weights
    head.means.data[present] = mixtures.means
    head.roots.data[present] = roots.triu(1) + torch.diag_embed(roots.diagonal(dim1=-2, dim2=-1).log())


def fit_gmms(
    train: Examples,
    name: str,
    settings: Sequence[Setting],
    seed: int,
    aggregation: int = 4,
    iterations: int = 20,
    priors: bool = True,
) -> list[GMM]:
    """A head on the set of features `name` for each setting. Each is the mean density of `aggregation` fits."""
    spans = train.spans([name, EXTRA] if EXTRA in train.sets else [name])
    columns = [column for span in spans for column in range(*span)]
    features = train.inputs()[:, columns]
    truth = train.truth[:, 0]
    centre = features.mean(0)
    axes = principal_axes(features[:, : train.sets[name]])
    extra = torch.eye(len(columns) - train.sets[name]).to(axes)
    counts = torch.bincount(truth, minlength=train.classes[0])
    present = counts.nonzero()[:, 0]
    log_prior = (counts / len(truth)).log() if priors else torch.zeros_like(counts, dtype=centre.dtype)
    heads = []
    for dimensions, group in itertools.groupby(settings, key=lambda setting: setting.dimensions):
        projection = torch.block_diag(axes[:, :dimensions], extra)
        whitening = _whitening((features - centre).double() @ projection, truth)
        projection = (projection @ whitening).to(features)
        points = (features - centre) @ projection
        classes = [points[truth == label] for label in present]
        for mixtures in _fit_mixtures(classes, list(group), aggregation, iterations, seed):
            head = GMM(columns, projection.shape[1], len(counts), mixtures.means.shape[1]).to(features)
            head.centre = centre
            head.projection = projection
            head.log_prior = log_prior.masked_fill(counts == 0, ABSENT)
            _set_components(head, mixtures, present)
            heads.append(head)
    return heads
