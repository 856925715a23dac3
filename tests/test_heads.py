"""Heads, EM and the dual solver against scikit-learn and SciPy."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.optimize
import scipy.special
import scipy.stats
import torch
from sklearn.decomposition import PCA
from sklearn.mixture import GaussianMixture
from sklearn.svm import SVC

from stopnet.audio.audio import Audio
from stopnet.corpus.source import Source
from stopnet.experiments.frames.labelled import read_frames
from stopnet.heads import GMM, MLP, SVM, Parallel, Product
from stopnet.model.registry import build
from stopnet.phonetics.articulation import read_feature_table
from stopnet.training.examples import Examples
from stopnet.training.recipes import svm
from stopnet.training.recipes.svm import SVMRecipe
from stopnet.training.runtime import Runtime
from stopnet.training.solvers import dual, em
from stopnet.training.solvers.gmm import GMMSolver, Problem, Setting, principal_axes
from stopnet.training.solvers.tiles import BFloat16RBF, Kernel

HEADS = {
    "gmm": lambda: GMM([0, 2, 3], 2, 3, 2),
    "product": lambda: Product([GMM([0, 1], 2, 3, 1), GMM([2, 3], 2, 3, 2)]),
    "mlp": lambda: Parallel([MLP(4, 5, 3), MLP(4, 0, 2)]),
    "svm": lambda: SVM(4, 6, [3, 2], [0.1, 0.3]),
}
CPU = Runtime("cpu")


def blobs(rows=300, size=6, classes=3, spread=1.0):
    truth = torch.arange(rows) % classes
    points = (
        torch.randn(rows, size) @ (torch.eye(size) + 0.3 * torch.randn(size, size))
        + spread * torch.randn(classes, size)[truth]
    )
    index = torch.arange(rows)
    return Examples(points, truth[:, None], {"task": list("abcdefg"[:classes])}, index % 5, index, index, {"all": size})


def fit_gmm(examples, setting, **options):
    return GMMSolver(0, **options).heads([Problem(examples, "all", [setting])])[0][0]


@pytest.fixture(scope="module")
def frames():
    corpus = Source().read().only([True] * 40)
    examples = read_frames(corpus, read_feature_table(), build({"type": "mfcc"}), CPU.device).examples
    examples = Examples(**vars(examples) | {"reach": 3})
    held = examples.speakers[examples.rows] >= 3
    return examples[~held], examples[held]


@pytest.mark.parametrize("name", HEADS)
def test_heads_are_differentiable_batched_and_device_agnostic(name):
    head = HEADS[name]().double()
    inputs = torch.randn(2, 5, 4, dtype=torch.float64, requires_grad=True)
    for parameter in head.parameters():
        parameter.data.normal_(std=0.5)
    assert torch.autograd.gradcheck(head, inputs, fast_mode=True)
    torch.testing.assert_close(head(inputs)[1, 2], head(inputs[1, 2:3])[0])
    assert head.to("meta")(inputs.to("meta")).is_meta


@pytest.mark.parametrize("batch", [1, 1 << 19], ids=["each alone, expanded afresh", "padded together"])
def test_em_matches_scikit_learn_from_the_same_start(batch, monkeypatch):
    monkeypatch.setattr(em, "batch_samples", lambda _: batch)
    monkeypatch.setattr(em, "_HELD", 0)
    monkeypatch.setattr(em, "_CHUNK", 128)
    classes = [blobs(rows).features.double() for rows in (200, 300)]
    sizes = [2, 3, 3]
    samples = em.Samples.pad(classes)
    first = em.start(samples, sizes, em.draw_rows([200, 300], 8, 0))
    found, likelihoods = em.expectation_maximisation(samples, first, sizes, 8)
    covariances = (found.roots @ found.roots.mT).inverse()
    for at, points in enumerate(classes):
        for mixture, components in enumerate(torch.arange(8).split(sizes)):
            starts = {
                "weights_init": first.log_weights[at, components].exp(),
                "means_init": first.means[at, components],
                "precisions_init": first.roots[at, components],
            }
            oracle = GaussianMixture(
                len(components), max_iter=8, tol=0, reg_covar=em.FLOOR, init_params="random", **starts
            )
            with pytest.warns(match="converge"):
                oracle.fit(points)
            np.testing.assert_allclose(found.means[at, components], oracle.means_, atol=1e-7)
            np.testing.assert_allclose(covariances[at, components], oracle.covariances_, atol=1e-7)
            np.testing.assert_allclose(found.log_weights[at, components].exp(), oracle.weights_, atol=1e-7)
            assert likelihoods[at, mixture] == pytest.approx(oracle.lower_bound_)


def test_em_and_the_solver_step_stay_on_their_device():
    samples = em.Samples.pad([torch.randn(50, 4, device="meta")])
    assert em.expectation_maximisation(samples, em.start(samples, [2], [[0, 1]]), [2], 2)[0].means.is_meta
    points = torch.randn(600, 5, device="meta")
    sides = torch.ones(600, 3, device="meta")
    solver = dual._Solver(points, sides, torch.ones(3, device="meta"), Kernel("rbf", 0.2))
    solver.sweep(torch.arange(600, device="meta"), "")
    assert solver.values.is_meta


def test_principal_axes_match_scikit_learn():
    for rows in (300, 5):
        points = blobs(rows).features
        np.testing.assert_allclose(
            principal_axes(points - points.mean(0))[:, :3].T, PCA(3).fit(points.double()).components_, atol=1e-5
        )


def test_shrunk_gaussians_match_scipy():
    examples = blobs()
    head = fit_gmm(examples, Setting(4, 1, 0.3), priors=False)
    points = PCA(4).fit_transform(examples.features.double())
    classes = [points[examples.truth[:, 0] == label] for label in range(3)]
    pooled = np.mean([np.cov(members.T, bias=True) for members in classes], axis=0)
    covariances = [0.7 * np.cov(members.T, bias=True) + (0.3 + em.FLOOR) * pooled for members in classes]
    expected = np.stack(
        [
            scipy.stats.multivariate_normal(members.mean(0), c).logpdf(points)
            for members, c in zip(classes, covariances, strict=True)
        ],
        1,
    )
    np.testing.assert_allclose(examples.score(head).log_softmax(1), scipy.special.log_softmax(expected, 1), atol=2e-3)


def test_problems_that_are_solved_together_get_what_each_gets_alone_and_are_scored_as_their_heads_score():
    examples = replace(blobs(400, size=9), sets={"first": 4, "second": 4, "duration": 1})
    lacking = examples[(examples.truth[:, 0] != 1) & (examples.rows < 300)]
    settings = [Setting(2, 1, 0.5), Setting(2, 3, 0.2), Setting(4, 2, 0.0)]
    problems = [Problem(train, name, settings) for train in (examples[:90], lacking) for name in ("first", "second")]
    held_out = [examples[300:], examples[320:], examples[340:], examples[360:]]
    solver = GMMSolver(seed=1, iterations=5)
    together = zip(solver.heads(problems), solver.held_out_scores(problems, held_out), strict=True)
    for problem, rows, (heads, scores) in zip(problems, held_out, together, strict=True):
        alone = torch.stack([rows.score(head) for head in solver.heads([problem])[0]]).softmax(2)
        torch.testing.assert_close(
            torch.stack([rows.score(head) for head in heads]).softmax(2), alone, atol=1e-3, rtol=0
        )
        torch.testing.assert_close(scores.softmax(2), alone, atol=1e-3, rtol=0)


def test_a_gmm_takes_no_more_dimensions_than_its_rows_can_fill():
    examples = blobs(size=30, spread=3.0)
    head = fit_gmm(examples[:12], Setting(25, 1, 0.5))
    assert head.means.shape[2] == 9 and (examples.score(head).argmax(1) == examples.truth[:, 0]).float().mean() > 0.9


def test_aggregation_is_a_mean_of_four_densities_and_the_prior_counts_once():
    examples = blobs()[torch.arange(300) % 7 != 0]
    head = fit_gmm(examples, Setting(4, 2, 0.1))
    torch.testing.assert_close(head.logits.softmax(1).view(3, 4, 2).sum(2), torch.full((3, 4), 0.25))
    torch.testing.assert_close(examples.score(Product([head, head])), 2 * examples.score(head) - head.log_prior)


@pytest.mark.parametrize("kernel", [Kernel("rbf", 0.2), Kernel("polynomial", 0.1, 2)], ids=["rbf", "polynomial"])
@pytest.mark.parametrize("cache", [0, dual.CACHE_BYTES], ids=["strips", "cached"])
def test_dual_objective_matches_a_qp_solver(kernel, cache, monkeypatch):
    monkeypatch.setattr(dual, "CACHE_BYTES", cache)
    monkeypatch.setattr(dual, "BLOCK", 16)
    examples = blobs(70, classes=2, spread=0.5)
    points = examples.features.double()
    sides = 2.0 * examples.truth.double() - 1
    solution = dual.solve(points, sides, torch.tensor([2.0]).double(), kernel, torch.zeros(1), 1e-6, 2000)
    x = points.numpy()
    y = sides[:, 0].numpy()
    gram = np.exp(-0.2 * ((x[:, None] - x) ** 2).sum(2)) if kernel.name == "rbf" else (0.1 * x @ x.T + 1) ** 2

    def objective(beta):
        return 0.5 * beta @ gram @ beta - y @ beta, gram @ beta - y

    bounds = [sorted([0, 2 * side]) for side in y]
    balance = scipy.optimize.LinearConstraint(np.ones(70), 0, 0)
    oracle = scipy.optimize.minimize(
        objective, 0 * y, jac=True, bounds=bounds, constraints=balance, tol=1e-12, options={"maxiter": 500}
    )
    assert objective(solution.coefficients[:, 0].numpy())[0] == pytest.approx(oracle.fun, rel=1e-5)
    assert abs(solution.coefficients.sum()) < 1e-4


@pytest.mark.parametrize("kernel", ["rbf", "polynomial"])
@pytest.mark.parametrize("cache", [0, dual.CACHE_BYTES], ids=["strips", "cached"])
def test_decisions_match_svc(kernel, cache, monkeypatch):
    monkeypatch.setattr(dual, "CACHE_BYTES", cache)
    examples = blobs(900, spread=1.5)
    recipe = SVMRecipe(kernel, by_feature={"task": {"C": 0.7, "gamma": 0.1}}, tolerance=1e-4, max_passes=1000)
    fit = recipe.fit(examples, examples[:0], CPU)
    head = fit.heads["svm"]
    points = head.standardise(examples.features)
    oracle = SVC(
        C=0.7, gamma=0.1, kernel=kernel.removesuffix("nomial"), coef0=1, tol=1e-6, decision_function_shape="ovo"
    )
    oracle.fit(points, examples.truth[:, 0])
    np.testing.assert_allclose(
        head.decisions(examples.features).detach(), oracle.decision_function(points), atol=0.03, rtol=0.01
    )
    assert fit.notes["support_vectors"]["task"] == pytest.approx(100 * len(oracle.support_) / 900, abs=1)


def test_voting_is_libsvms_also_where_votes_tie():
    examples = blobs(600, classes=5, spread=0.3)
    head = SVMRecipe(tolerance=1e-4, vote=True).fit(examples[:300], examples[:0], CPU).heads["svm"]
    points = head.standardise(examples.features).numpy()
    expected = SVC(C=2, gamma=1 / 6, tol=1e-5).fit(points[:300], examples[:300].truth[:, 0]).predict(points[300:])
    votes = examples[300:].score(head)
    assert (votes.sum(1) == 10).all() and (votes.amax(1) < 4).sum() > 5
    assert (votes.argmax(1).numpy() != expected).sum() <= 1


def test_default_svm_is_as_accurate_as_svc_on_speech(frames):
    train = frames[0].sample(2000, 0)
    test = frames[1]
    head = SVMRecipe().fit(train, train[:0], CPU).heads["svm"]
    points = head.standardise(train.inputs())
    others = head.standardise(test.inputs())
    kernels = [torch.exp(-torch.cdist(rows, points).square() / 273).double() for rows in (points, others)]
    for at, scores in enumerate(test.score(head).split(test.classes, dim=1)):
        theirs = SVC(C=2, kernel="precomputed").fit(kernels[0], train.truth[:, at]).score(kernels[1], test.truth[:, at])
        assert (scores.argmax(1) == test.truth[:, at]).float().mean() == pytest.approx(theirs, abs=0.004)


@pytest.mark.parametrize("precision", ["bfloat16", "int8"])
def test_reduced_tiles_barely_move_the_decisions(frames, precision):
    train = frames[0].sample(2000, 0)
    test = frames[1]
    exact, reduced = (
        SVMRecipe(precision=name).fit(train, train[:0], CPU).heads["svm"] for name in ("float32", precision)
    )
    difference = (exact.decisions(test.inputs()) - reduced.decisions(test.inputs())).abs()
    assert 0 < difference.mean() < 0.005 and difference.max() < 0.08
    assert not BFloat16RBF("rbf", 0.1).suits(exact.standardise(train.inputs()))


def test_a_gpu_with_bfloat16_takes_it_for_a_large_svm_and_decides_as_float32_does(frames, gpu, monkeypatch):
    monkeypatch.setattr(svm, "REDUCED_ROWS", 2000)
    train = frames[0].sample(2000, 0).to(torch.device("cuda"))
    exact, chosen = (SVMRecipe(precision=name).fit(train, train[:0], CPU).heads["svm"] for name in ("float32", "auto"))
    inputs = frames[1].inputs().cuda()
    difference = (exact.decisions(inputs) - chosen.decisions(inputs)).abs()
    assert (difference.mean() > 1e-5) == (torch.cuda.get_device_capability() >= (8, 0))
    assert difference.mean() < 0.005 and difference.max() < 0.08


def test_a_class_that_training_lacks_is_never_predicted():
    examples = blobs()
    train = examples[examples.truth[:, 0] != 1]
    heads = [
        SVMRecipe().fit(train, train[:0], CPU).heads["svm"],
        fit_gmm(train, Setting(3, 2, 0.5)),
    ]
    for head in heads:
        assert examples.score(head).isfinite().all() and set(examples.score(head).argmax(1).tolist()) == {0, 2}


def test_context_is_gathered_within_utterances_as_the_module_does(frames):
    corpus = Source().read()
    examples = frames[0]
    audio = Audio.open(corpus.utterances[1].path)
    expected = build({"type": "context", "frames": {"type": "mfcc"}})(
        audio.centred(0, audio.length)[None], torch.tensor([audio.length])
    )
    rows = (examples.utterances == 1).nonzero()[:, 0]
    torch.testing.assert_close(Examples(**vars(examples) | {"rows": rows}).inputs(), expected[0])


def test_samples_keep_the_classes_in_proportion(frames):
    some = frames[0].sample(500, 1)
    assert len(some.rows.unique()) == 500
    for sampled, whole in zip(some.truth.T, frames[0].truth.T, strict=True):
        torch.testing.assert_close(sampled.bincount() / 500, whole.bincount() / len(whole), atol=0.01, rtol=0)


def test_fits_on_cuda_match_the_cpu(gpu):
    examples = blobs(900)
    for fit in (
        lambda examples: SVMRecipe(tolerance=1e-4, max_passes=1000).fit(examples, examples[:0], CPU).heads["svm"],
        lambda examples: fit_gmm(examples, Setting(4, 2, 0.3)),
    ):
        moved = examples.to(torch.device("cuda"))
        torch.testing.assert_close(
            moved.score(fit(moved)).softmax(1).cpu(), examples.score(fit(examples)).softmax(1), atol=0.02, rtol=0
        )
