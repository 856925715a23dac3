"""Splits, statistics and the cache."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.optimize
import scipy.stats
import torch

from stopnet.evaluation import frames, metrics
from stopnet.evaluation.splits import SplitPolicy, hold_out, number
from stopnet.experiments.stops.spectrograms import factorise, normalise_time
from stopnet.experiments.stops.studies import condition_numbers
from stopnet.runtime import cache


@pytest.mark.parametrize("protocol", [SplitPolicy(), SplitPolicy(folds=4), SplitPolicy("speakers_words", 3)])
def test_every_row_is_tested_once_by_a_fold_that_never_heard_it(protocol):
    speakers, words = ([str(value) for value in torch.randint(size, (200,)).tolist()] for size in (9, 30))
    folds = protocol.split(speakers, [None] * 200, 0, words)
    assert (sum(fold.test.int() for fold in folds) == 1).all()
    for fold in folds:
        for names in [speakers, words] if protocol.name == "speakers_words" else [speakers]:
            assert fold.train.any() and not torch.isin(number(names)[fold.test], number(names)[fold.train]).any()


def test_validation_is_about_100_utterances_of_whole_speakers():
    utterances = torch.arange(3696)
    held = hold_out(utterances // 8, utterances, 0)
    assert 96 <= held.sum() <= 104 and (held.view(-1, 8).all(1) == held.view(-1, 8).any(1)).all()


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (181, 214), (7, 7), (4, 8)])
def test_wilson_and_mcnemar_match_scipy(hits, count):
    first = torch.arange(count + 5) < hits
    oracle = scipy.stats.binomtest(hits, count)
    ends = [100 * end for end in oracle.proportion_ci(method="wilson")]
    assert metrics.wilson(hits, count) == pytest.approx(ends, abs=1e-9)
    assert metrics.mcnemar(first, ~first & (torch.arange(count + 5) < count)) == pytest.approx(oracle.pvalue)


def test_statistics_by_utterance_do_not_count_its_frames_as_independent():
    first = torch.rand(60) < 0.8
    second = torch.rand(60) < 0.6
    groups = torch.arange(60).repeat_interleave(50)
    assert metrics.permutation_test(first[groups], second[groups], groups) == pytest.approx(
        metrics.mcnemar(first, second), abs=0.015
    )
    assert metrics.accuracy(first[groups], groups)["interval"] == pytest.approx(
        metrics.accuracy(first)["interval"], abs=4
    )


@pytest.mark.parametrize("groups", [1, 2, 10])
@pytest.mark.parametrize("pattern", [[True], [False], [True, False]])
def test_an_interval_over_groups_never_claims_certainty(groups, pattern):
    correct = torch.tensor(pattern).repeat(1000 * groups)
    low, high = metrics.accuracy(correct, torch.arange(groups).repeat_interleave(1000 * len(pattern)))["interval"]
    assert high - low > (1 if len(pattern) > 1 else 25)


def test_a_perfect_score_gains_nothing_from_more_rows_of_the_same_groups():
    few, many = (metrics.accuracy(torch.ones(size, dtype=torch.bool), torch.arange(size) % 10) for size in (10, 9000))
    assert few["interval"] == pytest.approx(many["interval"])


def test_temperature_is_recovered():
    logits = 2 * torch.randn(5000, 3)
    truth = torch.multinomial(logits.softmax(1), 1)[:, 0]
    assert metrics.fit_temperature(7 * logits, truth)[0] == pytest.approx(7, rel=0.1)
    assert (
        metrics.calibration_error(logits.softmax(1), truth)
        < 3
        < metrics.calibration_error((7 * logits).softmax(1), truth)
    )


def test_bhattacharyya_matches_its_integral():
    first = torch.randn(99, 1).double()
    second = 2 * torch.randn(99, 1).double() + 1
    x = np.linspace(-30, 30, 6001)
    overlap = (
        np.sqrt(
            np.prod([scipy.stats.norm(values.mean(), values.std()).pdf(x) for values in (first, second)], axis=0)
        ).sum()
        / 100
    )
    assert float(metrics.bhattacharyya(first, second)) == pytest.approx(-np.log(overlap))


def test_the_crossover_is_where_two_densities_meet():
    above, below = 2 + 2 * torch.randn(100_000), torch.randn(30_000)
    meeting = scipy.optimize.brentq(lambda x: scipy.stats.norm.pdf(x, 2, 2) - scipy.stats.norm.pdf(x), 0, 2)
    expected = [100 * scipy.stats.norm.sf(meeting, 2, 2), 100 * scipy.stats.norm.cdf(meeting)]
    assert list(metrics.crossover(above, below)) == pytest.approx(expected, abs=1.5)


def test_transitions_are_normalised_in_time_by_interpolation():
    logmel, frames = torch.randn(2, 3, 30), torch.tensor([30, 21])
    for rows, count, found in zip(logmel, frames.tolist(), normalise_time(logmel, frames, 8), strict=True):
        expected = [np.interp(np.linspace(0, count - 1, 8), np.arange(count), row[:count]) for row in rows]
        np.testing.assert_allclose(found, expected, atol=1e-4)


def test_frame_measures():
    truth = torch.tensor([0, 0, 0, 1, 1, 2, 2])
    utterances = torch.tensor([0, 0, 0, 0, 0, 1, 1])
    predicted = torch.tensor([1, 1, 1, 1, 2, 1, 2])
    assert frames.forgiven(truth, predicted, torch.arange(7), utterances, 2).tolist() == [0, 1, 1, 1, 0, 0, 1]
    assert frames.changes(predicted, utterances) == 2
    assert frames.chance(truth, truth != 0) == 50


def test_studies_numerics():
    assert condition_numbers(5)["orthonormal"] == pytest.approx(1) and condition_numbers(5)["monomial"] > 1000
    rows = torch.rand(30, 2) @ torch.rand(2, 20)
    weights, bases = factorise(rows, 2, 2000)
    assert bases.min() >= 0 and (weights @ bases - rows).abs().max() < 0.02


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setenv("STOPNET_CACHE", str(tmp_path))
    monkeypatch.setenv("STOPNET_CACHE_GB", "1e-5")
    computed = []
    for key in "abacab":
        cache.cached(key, lambda key=key: computed.append(key) or {"value": torch.zeros(1000)})
        for entry in tmp_path.glob("*.safetensors"):  # as if a while had passed
            os.utime(entry, (0, entry.stat().st_mtime - 10))
    assert computed == list("abcb") and sum(entry.stat().st_size for entry in tmp_path.iterdir()) <= 10_000


def test_the_caches_key_covers_every_package(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "__file__", str(tmp_path / "cache.py"))
    versions = {cache.code_version.__wrapped__()}
    for name in ("model/model.py", "experiments/bundle/recipe.py"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("changed = True")
        versions.add(cache.code_version.__wrapped__())
    assert len(versions) == 3


def test_cache_follows_contents_and_survives_damage_and_races(tmp_path, monkeypatch):
    monkeypatch.setenv("STOPNET_CACHE", str(tmp_path / "cache"))
    source = tmp_path / "audio"
    calls = []

    def get(_=None):
        return int(
            cache.cached([source, {"hop": 80}], lambda: calls.append(1) or {"value": torch.tensor(len(calls))})["value"]
        )

    source.write_bytes(b"one")
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(get, range(4))) == [1] * 4
    source.write_bytes(b"two")
    assert get() == 2
    for entry in cache.directory().glob("*.safetensors"):
        entry.write_bytes(entry.read_bytes()[:20])
    assert (get(), get()) == (3, 3)
