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

TEST_FRAMES = 10_000


def _votes(model: Any, points: np.ndarray) -> np.ndarray:
    """What `SVC.predict` gives, by matrix products: the peers' own loops are slow, and are not what is timed."""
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
    """`name` is `svm_libsvm`, `svm_intelex_tight`, or `svm_intelex`, which also times prediction.

    The peers stop by LIBSVM's rule, near a duality gap of 0.02%. Ours stops at 5%, or in the tight row at 0.1%.
    """
    if name == "svm_libsvm":
        from sklearn.svm import SVC
    else:
        from sklearnex.svm import SVC
    train = train.sample(frames, 0)
    test = test.sample(TEST_FRAMES, 0)
    runtime = Runtime(train.device.type)
    tight = name == "svm_intelex_tight"
    recipe = SVMRecipe(frames=None, tolerance=1e-3) if tight else SVMRecipe(frames=None)
    ours = timed(lambda: recipe.fit(train, train[:0], runtime), train.device, 15)
    head = ours.result.heads["svm"]
    notes = ours.result.notes
    points, others = (head.standardise(rows.inputs()).cpu().numpy() for rows in (train, test))
    columns = train.truth.T.cpu().numpy()
    peer = timed(lambda: [SVC(C=2, gamma=1 / train.size, cache_size=2000).fit(points, truth) for truth in columns])
    scores = timed(lambda: test.score(head), train.device)
    if name != "svm_intelex":
        predicted = [
            np.concatenate([_votes(model, part) for part in np.array_split(others, 10)]) for model in peer.result
        ]
    else:
        predictions = timed(lambda: [model.predict(others) for model in peer.result])
        predicted = predictions.result
    theirs = 100 * (test.truth.cpu() == torch.tensor(np.array(predicted)).T).float().mean(0)
    accuracies = torch.tensor(speech.accuracies(scores.result, test))
    agreement = check(float((accuracies - theirs).abs().max()), 0.4, "accuracies")
    agreement += f", means {accuracies.mean():.2f} and {theirs.mean():.2f}"
    width = train.size + 2
    pairs = len(head.bias)
    operations = None if tight else notes["passes"] * len(train) ** 2 * (width + 2 * pairs)
    about = f"{len(train):,} frames, to a gap of {100 * notes['duality_gap']:.2g}%; {agreement}"
    rows = {name: Row(ours, peer, operations, about)}
    if name == "svm_intelex":
        rows["svm_predict"] = Row(
            scores,
            predictions,
            2 * len(test) * len(head.vectors) * (width + pairs),
            f"{len(test):,} frames; {agreement}",
        )
    return rows
