"""Seven SVMs, beside LIBSVM and scikit-learn-intelex."""

import itertools
from typing import Any

import numpy as np
import speech
import torch
from sklearn.metrics.pairwise import rbf_kernel
from timing import Row, check, timed

from stopnet.training.examples import Examples
from stopnet.training.recipes.svm import SVMRecipe
from stopnet.training.runtime import Runtime

TEST_FRAMES = 20_000


def _votes(model: Any, points: np.ndarray) -> np.ndarray:
    """What `SVC.predict` gives, by matrix products: LIBSVM's own loop would take minutes, and is not what is timed."""
    kernel = rbf_kernel(points, model.support_vectors_.astype(points.dtype), model.gamma)
    ends = model.n_support_.cumsum()
    vectors = [slice(end - count, end) for end, count in zip(ends, model.n_support_, strict=True)]
    votes = np.zeros((len(points), len(ends)))
    for bias, (a, b) in zip(model.intercept_, itertools.combinations(range(len(ends)), 2), strict=True):
        decision = (
            kernel[:, vectors[a]] @ model.dual_coef_[b - 1, vectors[a]]
            + kernel[:, vectors[b]] @ model.dual_coef_[a, vectors[b]]
            + bias
        )
        votes[np.arange(len(points)), np.where((decision > 0) == (len(ends) > 2), a, b)] += 1
    return model.classes_[votes.argmax(1)]


def svm_rows(name: str, train: Examples, test: Examples, frames: int) -> dict[str, Row]:
    """`name` is `svm_libsvm` or `svm_intelex`, which also times prediction."""
    if name == "svm_libsvm":
        from sklearn.svm import SVC
    else:
        from sklearnex.svm import SVC
    train = train.sample(frames, 0)
    test = test.sample(TEST_FRAMES, 0)
    runtime = Runtime(train.device.type)
    ours = timed(lambda: SVMRecipe(frames=None).fit(train, train[:0], runtime), train.device, 15)
    head = ours.result.heads["svm"]
    notes = ours.result.notes
    points, others = (head.standardise(rows.inputs()).cpu().numpy() for rows in (train, test))
    columns = train.truth.T.cpu().numpy()
    peer = timed(lambda: [SVC(C=2, gamma=1 / train.size, cache_size=2000).fit(points, truth) for truth in columns])
    scores = timed(lambda: test.score(head), train.device)
    if name == "svm_libsvm":
        predicted = [
            np.concatenate([_votes(model, part) for part in np.array_split(others, 10)]) for model in peer.result
        ]
    else:
        predictions = timed(lambda: [model.predict(others) for model in peer.result])
        predicted = predictions.result
    theirs = 100 * (test.truth.cpu() == torch.tensor(np.array(predicted)).T).float().mean(0)
    agreement = check(
        float((torch.tensor(speech.accuracies(scores.result, test)) - theirs).abs().max()), 0.4, "accuracies"
    )
    width = train.size + 2
    pairs = len(head.bias)
    rows = {
        name: Row(
            ours, peer, notes["passes"] * len(train) ** 2 * (width + 2 * pairs), f"{len(train):,} frames; {agreement}"
        )
    }
    if name == "svm_intelex":
        rows["svm_predict"] = Row(
            scores,
            predictions,
            2 * len(test) * len(head.vectors) * (width + pairs),
            f"{len(test):,} frames; {agreement}",
        )
    return rows
