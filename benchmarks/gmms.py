"""The GMM search, beside scikit-learn."""

import warnings
from collections.abc import Sequence

import numpy as np
import torch
from sklearn.mixture import GaussianMixture
from threadpoolctl import threadpool_limits
from timing import Row, check, timed

from stopnet.features import Segments, SurfaceFeatures, extract
from stopnet.training.solvers import em
from stopnet.training.solvers.gmm import principal_axes

TIMIT_TOKENS = (1533, 2973, 2487)
SIZES = [1] + [size for size in range(2, 7) for _ in range(4)]
ITERATIONS = 20


def started(classes: Sequence[torch.Tensor]) -> tuple[em.Samples, em.Mixtures]:
    """Return the classes' rows, and the mixtures from which EM starts on them."""
    samples = em.Samples.pad(classes)
    return samples, em.start(samples, SIZES, em.draw_rows(samples.counts.tolist(), sum(SIZES), 0))


def gmm_row(clips: list[torch.Tensor], device: torch.device) -> dict[str, Row]:
    """Every dimension and number of components, four fits each, from the same starts on both sides."""
    features = extract(SurfaceFeatures(), Segments.pad(clips[: sum(TIMIT_TOKENS)]), torch.device("cpu"))[:, :60]
    points = (features - features.mean(0)) @ principal_axes(features - features.mean(0)).float()
    problems = [(points / points.std(0))[:, :size].contiguous().split(TIMIT_TOKENS) for size in range(10, 61, 10)]

    def fused() -> torch.Tensor:
        placed = ([rows.to(device) for rows in classes] for classes in problems)
        return torch.stack([em.expectation_maximisation(*started(classes), SIZES, ITERATIONS)[1] for classes in placed])

    def one_by_one() -> list[float]:
        warnings.filterwarnings("ignore", "Best performing initialization did not converge")
        bounds = []
        for classes in problems:
            for rows, *first in zip(classes, *started(classes)[1], strict=True):
                for weights, means, precisions in zip(*(part.split(SIZES) for part in first), strict=True):
                    start = {
                        "weights_init": weights.double().softmax(0),
                        "means_init": means,
                        "precisions_init": precisions,
                    }
                    start = {name: value.numpy() for name, value in start.items()}
                    mixture = GaussianMixture(
                        len(means),
                        tol=0,
                        max_iter=ITERATIONS,
                        reg_covar=em.FLOOR,
                        init_params="random_from_data",
                        **start,
                    )
                    bounds.append(mixture.fit(rows.numpy()).lower_bound_)
        return bounds

    ours = timed(fused, device)
    with threadpool_limits(1):  # its products are small, and a second thread makes it several times slower
        peer = timed(one_by_one)
    operations = (
        sum(2 * (size + 1) * (size + 2) for size in range(10, 61, 10)) * sum(TIMIT_TOKENS) * sum(SIZES) * ITERATIONS
    )
    difference = np.abs(ours.result.cpu().flatten().numpy() - peer.result).mean()
    return {"gmm_sklearn": Row(ours, peer, operations, check(difference, 0.01, "mean log-likelihoods"))}
