"""Agreement with a user's marks, and adapting the detector to them."""

import json
import shutil
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
import torch
from conftest import refusal
from reviews import Tab, annotated
from studies import GRID, lengthen_mark, marked_corpus, save, table, with_tier

import stopnet
from stopnet.commands import adapt as adapt_command
from stopnet.commands import main
from stopnet.evaluation.agreement import agreement, intraclass_correlation
from stopnet.study.corrections.ledger import RATINGS, Ledger
from stopnet.study.store.folder import Study
from stopnet.training.recipes.adaptation import AdaptationRecipe


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def compare(*arguments):
    main(["compare", *map(str, arguments), "-o", "agreement"])
    return json.loads(Path("agreement/agreement.json").read_text(encoding="utf-8")), table(
        Path("agreement"), "agreement.csv"
    )


def test_the_intraclass_correlation_of_shrout_and_fleisss_example():
    ratings = np.array([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    assert intraclass_correlation(ratings) == pytest.approx(0.29, abs=0.005)
    first = np.random.default_rng(0).normal(size=2000)
    second = first + np.random.default_rng(1).normal(size=2000) / 10
    pearson = scipy.stats.pearsonr(first, second).statistic
    assert intraclass_correlation(np.stack([first, second], 1)) == pytest.approx(pearson, abs=1e-3)
    assert intraclass_correlation(np.stack([first, second + 1], 1)) < 0.7


def test_a_miss_is_an_error_in_every_percentage():
    figures = agreement([10, 20, -50, 40], [12, 26, 10, None])
    assert figures["within_ms"] == {"2": 25, "5": 25, "10": 50, "20": 50}
    assert (figures["count"], figures["missed"], figures["sign_agreement"]) == (4, 1, 50)
    assert figures["bias_ms"] == figures["mean_absolute_error_ms"] == pytest.approx(68 / 3)
    assert agreement([], [])["within_ms"]["5"] is None


@pytest.mark.parametrize("labels", [GRID, None], ids=["labels", "audio"])
def test_compare_gives_what_annotate_does_and_never_looks_at_the_marks(labels):
    rows = stopnet.annotate(save(Path("plain/a.wav"), grid=labels))
    rows = [row for row in rows if row["release_ms"] and row["burst"] > 0.1]
    marks = [(row["burst"], row["burst"] + (row["release_ms"] + 7) / 1000, "vot <b>") for row in rows]
    grid = with_tier("mine", [(0.01, 0.03, "pos"), *marks], labels or replace(GRID, tiers=()))
    audio = save(Path("corpus/a.wav"), grid=grid)
    summary, tokens = compare(audio.parent, "--marks", "mine")
    assert summary["measure"] == "release_ms" and (summary["count"], summary["missed"]) == (len(rows) + 1, 1)
    assert [token["automatic_ms"] for token in tokens] == ["", *(str(row["release_ms"]) for row in rows)]
    assert summary["bias_ms"] == pytest.approx(-7) and summary["within_ms"]["5"] == 0 < summary["within_ms"]["10"]
    page = Path("agreement/report.html").read_text("utf-8")
    assert "never negative" in page and "Bland-Altman" in page and "<audio" in page and "<b>" not in page


def test_signed_marks_are_compared_with_vot_by_a_detector_that_lacks_their_speaker():
    marked_corpus(Path("corpus"), speakers=2, negative_first=True)
    summary, tokens = compare("corpus", "--marks", "vot")
    assert summary["measure"] == "vot_ms" and len(summary["by_speaker"]) == 2
    assert summary["sign_agreement"] < 100 and summary["count"] == len(tokens) == sum(
        figures["count"] for figures in summary["by_phone"].values()
    )
    assert "speaker(s)" not in summary["methods"] and "--speaker-pattern" in " ".join(summary["warnings"])
    assert "By folder" in Path("agreement/report.html").read_text("utf-8")
    assert (
        "from 2 speaker(s)" in compare("corpus", "--marks", "vot", "--speaker-pattern", r"corpus.(\w+)")[0]["methods"]
    )
    assert "'nothing'" in refusal("compare", "corpus", "--marks", "nothing", "-o", "agreement")


def test_a_results_folder_gives_its_corrections(capsys, monkeypatch):
    stopnet.annotate(save(Path("corpus/a.wav")), output="results", frames=False)
    assert "No corrections" in refusal("compare", "results", "-o", "agreement")
    lengthen_mark(Path("results/a.TextGrid"))
    summary, _ = compare("results")
    assert summary["count"] == 1 and "own guesses" in capsys.readouterr().err
    assert "The marks were corrections of stopnet's own guesses" in summary["methods"]
    assert "Of 1 corrected stops" in summary["methods"] and "manually marked" not in summary["methods"]
    assert "would be lost" in refusal("compare", "results", "-o", "results")
    monkeypatch.chdir("corpus")
    assert compare("../results")[0]["count"] == 1


def test_accepted_stops_are_marks_to_adapt_to_but_not_to_compare_with(annotator):
    annotated(annotator)
    tab = Tab()
    first, *others = tab.with_lag()[:3]
    for stop in others:
        tab.decide(stop)
    message = refusal("compare", "results")
    assert "2 accepted stop(s)" in message and "--blind" in message
    tab.decide(first, voicing=first["marks"]["voicing"] + 0.02)
    summary, _ = compare("results")
    assert (summary["count"], summary["corrections"], summary["within_ms"]["10"]) == (1, 1, 0)
    assert "there are 3." in refusal("adapt", "results", "-o", "lab")


def test_the_blind_sentences_say_who_rated_what(annotator):
    annotated(annotator)
    tab = Tab()
    for stop in tab.with_lag()[:4]:
        tab.decide(stop, voicing=stop["marks"]["voicing"] + 0.001)
    study = Study(Path("results"))
    first, second, third, fourth = Ledger(study).entries
    ratings = Ledger(study, RATINGS)

    def rate(rater, through, *entries):
        ratings.add([replace(each, through=through) for each in entries], rater)

    rate("Ann", "review where status=ok; phone=p,t", first, second)
    rate("Bo", "review", third)
    methods = compare("results")[0]["methods"]
    assert "Ann rated 2 stop(s), drawn from those where status=ok and phone=p,t. Bo rated 1 stop(s)." in methods
    assert "Ann and Bo had 0 stop(s) in common" in methods and "by Bo" not in methods and "sample" not in methods
    rate("Bo", "review where status=ok", first, fourth)
    methods = compare("results")[0]["methods"]
    assert "Bo rated 3 stop(s), 2 of them drawn from those where status=ok." in methods
    assert "had 1 stop(s) in common" in methods and "Of 1 shared stop(s) to which Ann gave a VOT" in methods


def test_adapting_learns_a_convention_and_its_model_is_not_scored_on_its_speakers(monkeypatch):
    monkeypatch.setattr(adapt_command, "AdaptationRecipe", partial(AdaptationRecipe, crops=320, epochs=(2, 2)))
    corpus = marked_corpus(Path("corpus"), speakers=3, later=0.012)
    unseen = shutil.move(sorted(corpus.iterdir())[-1], "unseen")
    main(["adapt", "corpus", "--marks", "vot", "-o", "lab"])
    metrics = json.loads(Path("lab/metrics.json").read_text(encoding="utf-8"))
    assert metrics["adapted"] and metrics["folds_by"] == "speakers"
    before, _ = compare(unseen, "--marks", "vot")
    after, _ = compare(unseen, "--marks", "vot", "--model", "lab")
    assert abs(after["bias_ms"]) < abs(before["bias_ms"]) - 4
    assert min(row["vot_ms"] or 0 for row in stopnet.annotate(unseen, models="lab")) >= 0
    assert "was trained on" in refusal("compare", "corpus", "--marks", "vot", "--model", "lab", "-o", "agreement")
    assert "would be lost" in refusal("adapt", "corpus", "--marks", "vot", "--model", "lab", "-o", "lab")
    assert "30 to 10,000 marks" in refusal("adapt", next(Path(unseen).glob("*.flac")), "--marks", "vot", "-o", "few")


def test_adapting_never_returns_a_detector_that_did_worse(monkeypatch):
    def ruin(self, start, *_):
        model = stopnet.load("landmarks")
        model.heads[model.default].layers[0].weight.data.zero_()
        return model

    monkeypatch.setattr(AdaptationRecipe, "fit", ruin)
    corpus = marked_corpus(Path("corpus"), speakers=2)
    main(["adapt", str(corpus), "--marks", "vot", "-o", "lab"])
    metrics = json.loads(Path("lab/metrics.json").read_text(encoding="utf-8"))
    assert metrics["changed"] != "network" and metrics["after"] == metrics["tried"][metrics["changed"]]
    weights = [stopnet.load(name).state_dict() for name in ("lab", "landmarks-0")]
    torch.testing.assert_close(*weights)
    assert sum(metrics["after"]["within_ms"].values()) >= sum(metrics["before"]["within_ms"].values())
