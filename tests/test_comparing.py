"""Comparing finished runs, and a sweep's nested result."""

import csv
import json
import shutil

import numpy as np
import pytest
import scipy.stats
import torch
from conftest import QUICK_GMM, refusal, train

from stopnet.commands import main
from stopnet.evaluation import metrics
from stopnet.experiments.sweep import summarise

QUICK = [*QUICK_GMM, "head.schedule.epochs=0", "protocol.folds=3", "save_model=false"]


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def write_rows(path, table, **options):
    with path.open("w", encoding=options.pop("encoding", "utf-8"), newline="") as file:
        writer = csv.DictWriter(file, list(table[0]), **options)
        writer.writeheader()
        writer.writerows(table)


def tokens(speakers=6, wrong=(), root="/corpus", **changes):
    """Four tokens of each speaker, who is a fold. The system errs on the `wrong` pairs of a speaker and a token."""
    return [
        {
            **{"file": f"{root}/s{speaker}/a.wav", "speaker": f"s{speaker}", "fold": str(speaker)},
            **{"start": token + 0.05, "end": token + 0.11, "phone_start": token, "phone_end": token + 0.1},
            **{"phone": "p", "word": "pa", "label": "labial"},
            "mlp": "velar" if (speaker, token) in wrong else "labial",
        }
        | changes
        for speaker in range(speakers)
        for token in range(4)
    ]


def saved(folder, table, labels=("labial", "velar"), task="place", **about):
    """A run's folder with these predictions."""
    folder.mkdir(parents=True, exist_ok=True)
    write_rows(folder / "predictions.csv", table)
    accuracy = 100 * sum(row["mlp"] == row["label"] for row in table) / len(table)
    scores = {task: {"mlp": {"accuracy": accuracy, "count": len(table), "labels": labels}}}
    content = {"corpus": "a corpus", "seed": 0, "overrides": [], "default": "mlp", "scores": scores} | about
    (folder / "metrics.json").write_text(json.dumps(content))
    return folder


@pytest.fixture
def compare(tmp_path):
    def run(*paths):
        main(["compare", *map(str, paths), "-o", str(tmp_path / "comparison")])
        return json.loads((tmp_path / "comparison" / "comparison.json").read_text())

    return run


def uneven_speakers(count):
    speakers = torch.arange(count).repeat_interleave(torch.randint(3, 30, (count,)))
    return torch.rand(len(speakers)) < 0.8, torch.rand(len(speakers)) < 0.72, speakers


def scipys_p(differences):
    options = {"permutation_type": "samples", "n_resamples": 20_000, "random_state": 0}
    return scipy.stats.permutation_test([differences], np.sum, **options).pvalue


@pytest.mark.parametrize(("count", "tolerance"), [(2, 1e-12), (7, 1e-12), (12, 1e-12), (40, 0.02)])
def test_the_paired_test_matches_scipy(count, tolerance):
    first, second, speakers = uneven_speakers(count)
    differences = np.bincount(speakers, first.int() - second.int())
    assert metrics.paired_difference(first, second, speakers)["p"] == pytest.approx(
        scipys_p(differences), abs=tolerance
    )


def test_the_interval_of_a_difference_holds_what_scipys_test_does_not_reject():
    first, second, speakers = uneven_speakers(10)
    differences = 100 * np.bincount(speakers, first.int() - second.int())
    sizes = np.bincount(speakers)
    low, high = metrics.paired_difference(first, second, speakers)["interval"]
    rejected = [scipys_p(differences - each * sizes) <= 0.05 for each in np.add.outer([low, high], [-1e-6, 1e-6]).flat]
    assert rejected == [True, False, False, True]


def test_more_tokens_of_the_same_speakers_add_no_evidence():
    first, second, speakers = uneven_speakers(9)
    repeated = [each.repeat(50) for each in (first, second, speakers)]
    assert metrics.paired_difference(*repeated) == metrics.paired_difference(first, second, speakers)


def test_the_interval_over_speakers_is_students_where_they_differ_and_is_never_empty():
    shares = torch.linspace(0.3, 0.7, 30)
    correct = (torch.arange(1000) < 1000 * shares[:, None]).flatten()
    speakers = torch.arange(30).repeat_interleave(1000)
    oracle = scipy.stats.ttest_1samp(100 * shares.numpy(), 0).confidence_interval()
    assert metrics.accuracy(correct, speakers)["interval"] == pytest.approx(list(oracle), abs=0.1)
    assert metrics.accuracy(torch.ones(20, dtype=torch.bool), torch.arange(20) // 5)["interval"][0] < 70
    assert metrics.accuracy_over("speakers", correct[:1000], speakers[:1000])["interval"] is None


def test_holms_correction():
    assert metrics.holm([0.04, 0.01, 0.03, 0.6, 0.005]) == pytest.approx([0.09, 0.04, 0.09, 0.6, 0.025])


def test_runs_of_one_name_are_compared_on_the_tokens_that_they_share(tmp_path, compare, capsys):
    first = saved(tmp_path / "a" / "run", tokens(7, wrong=[(6, 0)]))
    others = tokens(wrong=[(speaker, 1) for speaker in range(6)], root="D:\\moved", start=9, fold="x")
    figures = compare(first, saved(tmp_path / "b" / "run", others[:0:-1]))
    scores = figures["scores"]["place"]
    assert [(score["count"], score["left_out"]) for score in scores.values()] == [(23, 5), (23, 0)]
    assert (scores["a/run"]["accuracy"], scores["b/run"]["accuracy"]) == pytest.approx((100, 100 * 17 / 23))
    assert figures["pairs"][0]["p"] == figures["pairs"][0]["corrected_p"] == 2 / 2**6
    assert "different places" in capsys.readouterr().out


def test_few_speakers_prove_nothing(tmp_path, compare):
    figures = compare(saved(tmp_path / "a", tokens(5)), saved(tmp_path / "b", tokens(5, mlp="velar")))
    assert figures["pairs"][0]["interval"] is None and figures["pairs"][0]["p"] > 0.05
    assert "fewer than six speakers" in figures["warnings"][0]


def test_runs_that_never_differ_are_not_certainly_equal(tmp_path, compare):
    figures = compare(saved(tmp_path / "a", tokens(8)), saved(tmp_path / "b", tokens(8)))
    assert figures["pairs"][0]["interval"] is None and "the same for all speakers" in figures["warnings"][0]


def readings(wrong_words=0):
    """One speaker's four readings of each of eight words. Each word is a fold."""
    table = tokens(8, wrong=[(word, 0) for word in range(wrong_words)])
    table = [row | {"speaker": "ann"} for row in table]
    return [row | {"word": f"p{'aeiouwyr'[index // 4]}_{index % 4}"} for index, row in enumerate(table)]


def test_runs_within_speakers_are_compared_over_words_and_only_with_each_other(tmp_path, compare, capsys):
    first = saved(tmp_path / "a", readings(), within_speakers=True)
    figures = compare(first, saved(tmp_path / "b", readings(7), within_speakers=True))
    assert figures["within_speakers"] and figures["pairs"][0]["p"] == 2 / 2**7
    assert figures["scores"]["place"]["a"]["words"] == 8 and figures["scores"]["place"]["a"]["interval"][0] < 70
    for text in (capsys.readouterr().out, (tmp_path / "comparison" / "report.html").read_text("utf-8")):
        assert "are within speakers" in text and "whole words swap" in text and "over speakers" not in text
    assert f"{first} holds out words" in refusal("compare", first, saved(tmp_path / "c", readings()))


def test_recordings_of_one_name_in_two_sessions_stay_apart(tmp_path, compare):
    both = saved(tmp_path / "a", tokens(root="/monday") + tokens(root="/friday", mlp="velar"))
    score = compare(both, saved(tmp_path / "b", tokens(root="/monday")))["scores"]["place"]["a"]
    assert (score["accuracy"], score["count"], score["left_out"]) == (100, 24, 24)


def test_tokens_of_another_class_in_a_larger_set_are_left_out_with_a_warning(tmp_path, compare):
    table = tokens()
    table[0]["label"] = "dental"
    figures = compare(saved(tmp_path / "a", tokens()), saved(tmp_path / "b", table, ("labial", "dental", "velar")))
    assert figures["scores"]["place"]["a"]["count"] == 23 and "different classes" in figures["warnings"][0]


@pytest.mark.parametrize(
    ("table", "about", "cause"),
    [
        (tokens(file="/other/b.wav"), {}, "no recording has the same speaker and name"),
        (tokens(phone_end=7), {}, "select other stops"),
        (tokens(1, root="/other")[:3] + tokens(1, root="/other", phone="k")[3:], {}, "other labels"),
        (tokens(), {"task": "identity"}, "no task in common"),
        (tokens()[:12] + tokens(label="velar")[12:], {}, "shuffle_labels"),
        (tokens(), {"scores": {}}, "classifies stops or frames"),
    ],
)
def test_runs_that_share_nothing_are_refused(tmp_path, table, about, cause):
    assert cause in refusal("compare", saved(tmp_path / "a", tokens()), saved(tmp_path / "b", table, **about))


def test_a_run_of_an_earlier_release_is_matched_by_where_its_interval_starts(tmp_path, compare):
    table = [{name: cell for name, cell in row.items() if not name.startswith("phone_")} for row in tokens()]
    earlier = saved(tmp_path / "earlier", table)
    assert compare(earlier, saved(tmp_path / "longer", tokens(end=8)))["scores"]["place"]["earlier"]["count"] == 24
    shifted = tokens()[:4] + [row | {"start": row["start"] + 0.001} for row in tokens()[4:]]
    assert "lack phone_start" in refusal("compare", earlier, saved(tmp_path / "shifted", shifted))


def test_predictions_may_be_saved_by_a_spreadsheet_but_not_edited(tmp_path, compare):
    first, second = saved(tmp_path / "a", tokens()), saved(tmp_path / "b", tokens(wrong=[(0, 0)]))
    expected = compare(first, second)
    table = [row | {"phone_end": row["phone_end"].replace(".", ",")} for row in rows(second / "predictions.csv")]
    write_rows(second / "predictions.csv", table, delimiter=";", encoding="utf-8-sig")
    assert compare(first, second / "metrics.json") == expected
    write_rows(second / "predictions.csv", table[1:])
    assert "Was it edited?" in refusal("compare", first, second)


def test_mistaken_arguments_are_refused(tmp_path):
    first, second = saved(tmp_path / "a", tokens()), saved(tmp_path / "b", tokens())
    (tmp_path / "killed" / ".hydra").mkdir(parents=True)
    assert "has not finished" in refusal("compare", first, tmp_path / "killed")
    assert "no such run" in refusal("compare", first, tmp_path / "nope")
    assert "at least two" in refusal("compare", first)
    assert "given twice" in refusal("compare", first, first)
    assert "Name one of mlp" in refusal("compare", first, f"{second}:svm")
    assert "would be lost" in refusal("compare", first, second, "-o", second)
    assert "--model is for recordings" in refusal("compare", first, second, "--model", "stops")


def test_real_runs_with_other_intervals_and_folds_share_their_tokens(main_run, tmp_path, compare, capsys):
    other = train(tmp_path / "run", *QUICK, "tokens.interval=cv-tv", "seed=3")
    assert "McNemar's test" in capsys.readouterr().out
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    facts = ["<td>seed</td><td>3</td>", "3, speakers held out", "tokens.interval=cv-tv seed=3", "product (the default)"]
    assert all(fact in page for fact in [*facts, "from the onset of voicing to the start of the next vowel", "Wilson"])
    figures = compare(tmp_path / "run", main_run, f"{main_run}:dct")
    scores = figures["scores"]["place"]
    assert [score["count"] for score in scores.values()] == [other["scores"]["place"]["product"]["count"]] * 3
    assert next(iter(scores.values()))["accuracy"] == pytest.approx(other["scores"]["place"]["product"]["accuracy"])
    assert [pair["corrected_p"] for pair in figures["pairs"]] == metrics.holm([pair["p"] for pair in figures["pairs"]])


def test_runs_on_frames(frame_run, tmp_path, compare):
    own = json.loads((frame_run / "metrics.json").read_text())["scores"]
    figures = compare(f"{frame_run}:svm", shutil.copytree(frame_run, tmp_path / "copy"))
    assert figures["unit"] == "frames" and list(figures["scores"]) == list(own)
    for task, scores in figures["scores"].items():
        expected = [own[task][system]["accuracy"] for system in ("svm", "mlp")]
        assert [score["accuracy"] for score in scores.values()] == pytest.approx(expected)
    assert "runs on frames" in refusal("compare", frame_run, saved(tmp_path / "stops", tokens()))


def job(folder, table, validation, *overrides, **about):
    """A sweep's job with this `validation` accuracy in each fold."""
    scores = [{"place": {"mlp": {"accuracy": accuracy, "count": 8}}} for accuracy in validation]
    return saved(folder, table, validation_by_fold=dict(enumerate(scores)), overrides=overrides, **about)


def test_each_fold_chooses_by_its_own_validation_alone(tmp_path, capsys):
    job(tmp_path / "0", tokens(3), [100, 50, 70], "head.C=1")
    job(tmp_path / "1", tokens(3, mlp="velar", start=9), [0, 51, 70], "head.C=10")
    (tmp_path / "2" / ".hydra").mkdir(parents=True)
    (tmp_path / "2" / ".hydra" / "config.yaml").touch()
    summarise(tmp_path, 0, is_adaptive=True)
    nested = json.loads((tmp_path / "nested" / "result" / "metrics.json").read_text())
    assert nested["choices"] == {"0": "0", "1": "1", "2": "0"}
    assert nested["scores"]["place"]["nested"]["accuracy"] == pytest.approx(200 / 3)
    output = capsys.readouterr().out
    assert "did not finish, and are left out: 2" in output and "optimistic" in output


def test_a_sweep_within_speakers_has_a_result_over_words(tmp_path, compare, capsys):
    job(tmp_path / "0", readings(2), [60] * 8, "a=0", within_speakers=True)
    job(tmp_path / "1", readings(), [50] * 8, "a=1", within_speakers=True)
    summarise(tmp_path, 0)
    for text in (capsys.readouterr().out, (tmp_path / "report.html").read_text("utf-8")):
        assert "are within speakers" in text and "interval is over words" in text and "test speakers" not in text
    nested = json.loads((tmp_path / "nested" / "result" / "metrics.json").read_text())["scores"]["place"]["nested"]
    compared = compare(tmp_path / "nested", tmp_path / "1")["scores"]["place"]["nested/result"]
    assert nested["words"] == 8 and nested["interval"] == compared["interval"]


def test_jobs_with_other_seeds_tokens_or_folds_are_not_nested_together(tmp_path):
    job(tmp_path / "0", tokens(3), [1, 1, 1], "a=0")
    job(tmp_path / "1", tokens(3), [2, 2, 2], "a=1")
    summarise(tmp_path, 0)
    job(tmp_path / "2", tokens(3), [9, 9, 9], "a=2", seed=1)
    job(tmp_path / "3", tokens(3)[1:], [9, 9, 9], "a=3")
    job(tmp_path / "4", [row | {"fold": str(2 - int(row["fold"]))} for row in tokens(3)], [9, 9, 9], "a=4")
    saved(tmp_path / "5", tokens(3))
    summarise(tmp_path, 0)
    groups = [json.loads(path.read_text())["jobs"] for path in sorted(tmp_path.glob("nested/*/metrics.json"))]
    assert groups == [["0", "1"], ["2"], ["3"], ["4"]]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "cannot choose among them all" in page and "no validation: 5" in page


def test_a_real_sweep_has_a_nested_result_and_each_job_a_mean_validation(tmp_path, compare):
    sweep = tmp_path / "sweep"
    main(["train", "-m", *QUICK, "tokens.interval=cv-full-b20,cv-full-b60", f"hydra.sweep.dir={sweep}"])
    jobs = {name: json.loads((sweep / name / "metrics.json").read_text()) for name in "01"}
    assert sorted(path.parent.name for path in sweep.glob("*/metrics.json")) == ["0", "1"]
    for row in rows(sweep / "summary.csv"):
        folds = [scores["place"][row["system"]] for scores in jobs[row["job"]]["validation_by_fold"].values()]
        assert float(row["validation_accuracy"]) == pytest.approx(
            np.mean([each["accuracy"] for each in folds]), abs=0.01
        )
    hits = 0
    for fold in "012":
        best = max(jobs, key=lambda name: jobs[name]["validation_by_fold"][fold]["place"]["product"]["accuracy"])
        table = rows(sweep / best / "predictions.csv")
        hits += sum(row["product"] == row["label"] for row in table if row["fold"] == fold)
    figures = compare(*sweep.iterdir())
    assert figures["scores"]["place"]["nested/result"]["accuracy"] == pytest.approx(100 * hits / 214)
    assert compare(sweep)["scores"] == figures["scores"] and "picked on its test speakers" in figures["warnings"][0]
    page = (sweep / "report.html").read_text("utf-8")
    assert f"{100 * hits / 214:.1f}" in page and page.count("data:image/png") == 1
