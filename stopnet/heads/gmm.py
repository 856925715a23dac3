"""A full-covariance Gaussian mixture for each class."""

import math

import torch
from torch import Tensor, nn

ABSENT = -1e4  # the log-probability of a class that training never saw


class GMM(nn.Module):
    """Projects the features, and scores each class by log-likelihood plus log-prior.

    Aggregating several fits is one mixture with all their components. Every parameter is unconstrained, so any
    optimiser keeps the densities valid.

    Args:
        columns: The features that it uses.
        dimensions: What they are projected to.
        classes: The number of mixtures.
        components: Gaussians in each mixture.

    Example:
        >>> GMM(columns=list(range(60)), dimensions=20, classes=3, components=4)(torch.randn(5, 120)).shape
        torch.Size([5, 3])
    """

    columns: Tensor
    centre: Tensor
    projection: Tensor
    log_prior: Tensor

    def __init__(self, columns: list[int], dimensions: int, classes: int, components: int) -> None:
        super().__init__()
        self.settings = {"columns": columns, "dimensions": dimensions, "classes": classes, "components": components}
        self.constant = -0.5 * dimensions * math.log(2 * math.pi)
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.register_buffer("centre", torch.zeros(len(columns)))
        self.register_buffer("projection", torch.eye(len(columns), dimensions))
        self.register_buffer("log_prior", torch.zeros(classes))
        self.logits = nn.Parameter(torch.zeros(classes, components))
        self.means = nn.Parameter(torch.randn(classes, components, dimensions))
        # Upper-triangular roots U of the precisions, U Uᵀ, with the diagonal stored as its logarithm.
        self.roots = nn.Parameter(torch.zeros(classes, components, dimensions, dimensions))

    def project(self, features: Tensor) -> Tensor:
        return (features.index_select(-1, self.columns) - self.centre) @ self.projection

    def forward(self, features: Tensor) -> Tensor:
        """`(..., features)` to `(..., classes)`."""
        classes, components, dimensions = self.means.shape
        log_diagonal = self.roots.diagonal(dim1=2, dim2=3)
        roots = self.roots.triu(1) + torch.diag_embed(log_diagonal.exp())
        offsets = -(self.means[:, :, :, None] * roots).sum(2)
        # The roots lie side by side, so that one product whitens the points for every component.
        whitened = nn.functional.linear(self.project(features), roots.transpose(2, 3).flatten(0, 2), offsets.flatten())
        distances = whitened.unflatten(-1, (classes, components, dimensions)).square().sum(-1)
        joint = torch.sub(self.logits.log_softmax(1) + log_diagonal.sum(2), distances, alpha=0.5)
        return joint.logsumexp(-1) + (self.log_prior + self.constant)
