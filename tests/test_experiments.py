"""The commands that train, sweep and evaluate."""

import csv
import json
import re
import shutil
import subprocess
import sys

import pytest
import torch
from conftest import QUICK_GMM, ROOT, refusal, train

import stopnet
from stopnet.commands import main
from stopnet.commands import train as train_command
from stopnet.commands.configuration import CONF, compose
from stopnet.corpus.identity import Speaker
from stopnet.corpus.timit import SAMPLE
from stopnet.experiments import pipelines
from stopnet.experiments.stops import studies

QUICK = [*QUICK_GMM, "head.schedule.epochs=0", "protocol.folds=2"]


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_main_job(main_run):
    scores = json.loads((main_run / "metrics.json").read_text())["scores"]["place"]
    predictions = rows(main_run / "predictions.csv")
    assert list(scores) == ["dct", "bvp", "product", "tuned"] and scores["product"]["accuracy"] >= 83
    assert list(predictions[0])[:10] == ["file", "speaker", "start", "end", "label", "fold", *scores]
    assert (
        len({(row["speaker"], row["fold"]) for row in predictions}) == len({row["fold"] for row in predictions}) == 16
    )
    for system, score in scores.items():
        assert score["count"] == 214
        assert score["accuracy"] == pytest.approx(100 * sum(row[system] == row["label"] for row in predictions) / 214)
    page = (main_run / "report.html").read_text("utf-8")
    assert (
        "McNemar" in page
        and "Loss curves" in page
        and page.count("data:image/png") == 3
        and "<script" not in page
        and "<link" not in page
    )
    assert len(stopnet.load(main_run).speakers) == 16


def test_shuffled_labels_fall_to_chance(tmp_path):
    assert train(tmp_path, *QUICK, "shuffle_labels=true")["scores"]["place"]["product"]["accuracy"] < 50


def test_the_same_seed_gives_the_same_files(tmp_path):
    for name in "ab":
        train(tmp_path / name, *QUICK, "head.components=[2]", "head.schedule.epochs=2")
    for name in ("predictions.csv", "model.safetensors", "metrics.json"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()


def test_a_users_timit_takes_the_papers_split(tmp_path, timit_tree):
    corpus = ["corpus=timit", f"corpus.root={timit_tree}", *QUICK]
    train(tmp_path / "standard", *corpus)
    assert {row["speaker"] for row in rows(tmp_path / "standard" / "predictions.csv")} == {"mdab0", "mzzz0"}
    assert stopnet.load(tmp_path / "standard").speakers == ["faem0", "faks0", "falk0", "fvmh0", "marc0", "mcpm0"]
    train(tmp_path / "folds", *corpus, "protocol=speakers")
    assert len({row["speaker"] for row in rows(tmp_path / "folds" / "predictions.csv")}) == 8
    main(["evaluate", str(tmp_path / "standard"), str(timit_tree), "-o", str(tmp_path / "again"), "--snr", "0"])
    first, again = (json.loads((tmp_path / name / "metrics.json").read_text()) for name in ("standard", "again"))
    assert again["scores"]["place"]["product"]["confusions"] == first["scores"]["place"]["product"]["confusions"]
    assert again["noise"]["0"]["place"]["product"]["accuracy"] < again["scores"]["place"]["product"]["accuracy"]


def test_a_model_is_never_scored_on_its_speakers(main_run, tmp_path):
    assert "trained on every speaker" in refusal("evaluate", main_run, "sample", "-o", tmp_path)


@pytest.mark.parametrize("name", sorted(path.stem for path in (CONF / "experiment").glob("*.yaml")))
def test_every_experiment_composes(name):
    settings = compose([f"experiment={name}"])
    assert settings.name == name and settings.kind in pipelines.PIPELINES
    assert "encoder" in name or settings.features().sets


@pytest.mark.parametrize(
    "arguments",
    [
        "experiment=timit_vc",
        "experiment=timit_cv_tv landmarks=paper",
        "experiment=timit_all_identity",
        "experiment=timit_patches",
        "experiment=timit_cv landmarks=learned +landmarks.training.schedule.epochs=1",
    ],
)
def test_stop_experiments_run_and_their_models_open(tmp_path, timit_tree, arguments):
    metrics = train(tmp_path, "corpus=timit", f"corpus.root={timit_tree}", *QUICK, *arguments.split())
    model = stopnet.load(tmp_path)
    assert (
        model.default == metrics["default"] and model(torch.randn(2, 1500), torch.tensor([1500, 1300])).isfinite().all()
    )
    assert ("place_automatic" in metrics["scores"]) == ("landmarks=paper" in arguments)


def test_a_start_is_used_only_where_it_suits_and_its_speakers_are_recorded(tmp_path, timit_tree, main_run, capsys):
    options = ["experiment=timit_cv_learned", "corpus=timit", f"corpus.root={timit_tree}", *QUICK]
    cases = {"seed=0": "", f"head.start={main_run}": "these speakers", "features.degree=2": "other features"}
    for override, objection in cases.items():
        metrics = train(tmp_path, *options, "head.schedule.epochs=1", override)
        output = capsys.readouterr()
        assert f"{objection}, so training starts from EM" in output.err if objection else "from EM" not in output.err
        assert metrics["folds"]["test"]["learned"]["start"] == (None if objection else "surfaces")
        assert len(stopnet.load(tmp_path).speakers) == (6 if objection else 6 + 28)
        assert "95.4 on full TIMIT, from 6,993 training tokens" in output.out


def test_a_rival_is_scored_through_its_own_front_end(tmp_path, timit_tree):
    options = ["corpus=timit", f"corpus.root={timit_tree}", *QUICK]
    train(tmp_path / "alone", *options, "head=end_to_end", "head.schedule.epochs=2")
    rival = [option.replace("head.", "rival.") for option in QUICK_GMM]
    train(tmp_path / "rival", *options, "+head@rival=end_to_end", *rival, "rival.schedule.epochs=2")
    alone, both = (rows(tmp_path / name / "predictions.csv") for name in ("alone", "rival"))
    assert alone == both and list(stopnet.load(tmp_path / "rival").heads) == ["dct", "bvp", "product"]


@pytest.mark.parametrize("landmarks", ["learned", "paper"])
def test_a_textgrid_corpus(tmp_path, aligned_corpus, landmarks):
    options = ["corpus=textgrid", f"corpus.root={aligned_corpus}", "protocol=speakers_words", "baselines=true"]
    metrics = train(tmp_path, *options, *QUICK, "protocol.folds=6", f"landmarks={landmarks}", "head.dimensions=[10]")
    scores = metrics["scores"]["place"]
    assert (
        scores["product"]["accuracy"] > scores["no_audio_commonest"]["accuracy"] + 10
        and metrics["left_out"]["voiced"] > 0
    )


@pytest.mark.parametrize(("marks", "source"), [("vot", "own marks"), ("null", "rules inside")])
def test_marathi_takes_the_users_marks_or_else_the_papers_rules(tmp_path, marathi, marks, source, capsys):
    metrics = train(tmp_path, "experiment=marathi_cv", f"corpus.root={marathi}", f"corpus.marks={marks}", *QUICK)
    assert metrics["scores"]["place"]["product"]["labels"] == ["labial", "dental", "retroflex", "velar"]
    assert source in capsys.readouterr().err


def test_frame_experiment_with_the_papers_proposals(frame_run, timit_tree, tmp_path):
    metrics = json.loads((frame_run / "metrics.json").read_text())
    model = stopnet.load(frame_run)
    manner = metrics["scores"]["manner"]["mlp"]
    assert (
        len(metrics["scores"]) == 7
        and "stop-closure" in manner["labels"]
        and "mlp_vs_svm" in metrics["significance"]["voice"]
    )
    assert manner["forgiving"]["accuracy"] > manner["accuracy"] > manner["chance"] + 15
    predictions = rows(frame_run / "predictions.csv")
    height = {
        value: torch.tensor([float(row["height_mlp"]) for row in predictions if row["high-low"] == value]).mean()
        for value in ("low", "mid", "high")
    }
    assert height["low"] < height["mid"] < height["high"] and len(predictions) == manner["count"]
    assert set(model.continuous(model(torch.randn(1, 800), torch.tensor([800])))) == {"height", "backness"}
    main(["evaluate", str(frame_run), str(timit_tree), "-o", str(tmp_path), "--snr", "10"])
    assert (
        json.loads((tmp_path / "metrics.json").read_text())["scores"]["manner"]["mlp"]["confusions"]
        == manner["confusions"]
    )


def test_frames_of_a_textgrid_corpus(tmp_path, aligned_corpus):
    options = [
        "corpus=textgrid",
        f"corpus.root={aligned_corpus}",
        "protocol.folds=2",
        "head.schedule.epochs=4",
        "head.vectors=64",
    ]
    assert (
        train(tmp_path, "experiment=af_hinge", *options, "save_model=false")["scores"]["voice"]["hinge"]["accuracy"]
        > 80
    )


@pytest.mark.parametrize("development", ["tune", "score"])
def test_a_sweeps_score_never_depends_on_the_test_speakers(tmp_path, timit_tree, monkeypatch, development):
    """Swapping the test speakers' /p/ and /k/ ruins the accuracy, and must leave what a sweeper is given."""
    returned = []
    job = train_command.job
    monkeypatch.setattr(train_command, "job", lambda config: returned.append(job(config)))
    root = shutil.copytree(timit_tree, tmp_path / "timit")
    options = ["corpus=timit", f"corpus.root={root}", f"protocol.development={development}", "save_model=false"]
    summaries = []
    for name in ("right", "wrong"):
        main(["train", "-m", *options, *QUICK_GMM, "head.schedule.epochs=0", f"hydra.sweep.dir={tmp_path / name}"])
        summaries += [row for row in rows(tmp_path / name / "summary.csv") if row["task"] == "place"][-1:]
        for path in (path for path in root.rglob("*.PHN") if path.parent.name in ("MDAB0", "MZZZ0")):
            swapped = re.sub(
                r" ([pk])(?=(cl)?$)", lambda m: " p" if m[1] == "k" else " k", path.read_text(), flags=re.M
            )
            path.write_text(swapped)
    assert float(summaries[0]["accuracy"]) > float(summaries[1]["accuracy"]) + 10
    assert returned[0] == returned[1] == pytest.approx(float(summaries[0]["validation_accuracy"]), abs=0.01)


@pytest.mark.parametrize("launcher", ["basic", "joblib", "submitit_local"])
def test_sweeps(tmp_path, launcher):
    command = [sys.executable, ROOT / "train.py", "-m", f"hydra/launcher={launcher}", *QUICK, "save_model=false"]
    done = subprocess.run(
        [*command, "features.basis=monomial,orthonormal", "hydra.sweep.dir=sweep"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    summary = [row for row in rows(tmp_path / "sweep" / "summary.csv") if row["system"] == "bvp"]
    assert [row["features.basis"] for row in summary] == ["monomial", "orthonormal"]
    for row in summary:
        folds = json.loads((tmp_path / "sweep" / row["job"] / "metrics.json").read_text())["validation_by_fold"]
        accuracies = [scores["place"]["bvp"]["accuracy"] for scores in folds.values()]
        assert float(row["validation_accuracy"]) == pytest.approx(sum(accuracies) / len(folds), abs=0.01)
    assert json.loads((tmp_path / "sweep" / "nested" / "result" / "metrics.json").read_text())["jobs"] == ["0", "1"]
    assert (
        float(summary[0]["accuracy"]) < float(summary[1]["accuracy"])
        and (tmp_path / "sweep" / "1" / "report.html").exists()
    )


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("experiment=nope", "experiment/nope"),
        ("nope=1", "nope"),
        ("experiment=timit_cv kind=places", "Give experiment=places"),
        ("+head.nope=1", "head.nope"),
        ("seed=x", "seed"),
        ("head.dimensions=20", "head.dimensions"),
        ("head.schedule.epochs=many", "head.schedule.epochs"),
        ("head._target_=no.Such", "PYTHONPATH"),
        ("head=mlp trainer.nope=1", "nope"),
        ("head=mlp trainer.precision=7", "recision"),
        ("features.basis=x", "orthonormal or monomial"),
        ("tokens.interval=x", "cv-full-bN"),
        ("corpus=timit", "corpus.root"),
        ("corpus=timit corpus.root=/no/such", "no such folder"),
        ("corpus=timit corpus.root={empty}", "no TIMIT sentences"),
        (f"corpus=timit corpus.root={SAMPLE}", "protocol=speakers"),
        ("experiment=marathi_vc", "never published"),
        ("experiment=af_mlp features=surfaces", "for segments"),
        ("trainer.accelerator=cuda trainer.devices=99", "GPU"),
    ],
)
def test_bad_settings_get_a_short_message(tmp_path, arguments, cause):
    message = refusal("train", *arguments.format(empty=tmp_path).split(" "), f"hydra.run.dir={tmp_path / 'run'}")
    assert cause in message and len(message) < 600


def test_a_run_into_a_used_folder_leaves_nothing_of_the_earlier_one(tmp_path, main_run):
    shutil.copytree(main_run, tmp_path, dirs_exist_ok=True)
    train(tmp_path, "experiment=timit_analysis", "kind=stop_counts", render=True)
    assert {path.name for path in tmp_path.iterdir() if path.is_file()} <= {
        "metrics.json",
        "report.html",
        "stopnet.log",
    }
    assert stopnet.load(tmp_path / "earlier").version == stopnet.load(main_run).version


def test_the_analysis_of_surfaces(tmp_path, timit_tree, monkeypatch):
    monkeypatch.setattr(studies, "DURATIONS", (20, 60))
    monkeypatch.setattr(studies, "DEGREES", (2,))
    monkeypatch.setattr(studies, "LAYOUTS", {4: studies.LAYOUTS[4]})
    options = ["corpus=timit", f"corpus.root={timit_tree}", *QUICK]
    metrics = train(tmp_path, "experiment=timit_analysis", *options, "head.dimensions=[2,8,20]", render=True)
    assert set(metrics["scores"]) == {
        "blocks_4",
        "degree_2_monomial",
        "degree_2_orthonormal",
        "duration_20",
        "duration_60",
    }
    assert metrics["counts"]["cv"]["test"]["total"] == metrics["scores"]["duration_60"]["dct"]["count"]
    assert metrics["vot"]["labial"]["mean"] < metrics["vot"]["velar"]["mean"]
    errors = metrics["reconstruction"]["CV, from the burst"]
    assert 0 < errors["bvp"]["20"] < errors["bvp"]["60"] < 1
    assert metrics["folds"]["duration_20"] == metrics["folds"]["duration_60"]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Fig. 1" in page and f"On {metrics['counts']['cv']['train']['total']} CV and" in page


def renamed(source, target, names):
    """A copy of some of a corpus's speakers under other `names`, which are by position."""
    for position, name in names.items():
        shutil.copytree(sorted(source.iterdir())[position], target / name)
    return ["corpus=textgrid", f"corpus.root={target}"]


def test_a_model_knows_its_speakers_by_more_than_their_names(tmp_path, aligned_corpus):
    corpus = renamed(aligned_corpus, tmp_path / "first", {0: "32", 1: "118", 2: "s3"})
    metrics = train(tmp_path / "run", *corpus, *QUICK, "protocol.folds=3", "head.dimensions=[5]")
    assert metrics["scores"] and "paper's rules" not in (tmp_path / "run" / "report.html").read_text("utf-8")
    renamed(aligned_corpus, tmp_path / "second", {3: "32", 4: "118", 2: "someone else"})
    main(["evaluate", str(tmp_path / "run"), str(tmp_path / "second"), "-o", str(tmp_path), "--snr", "20"])
    assert json.loads((tmp_path / "metrics.json").read_text())["speakers_left_out"] == ["someone else"]
    detector = stopnet.load("landmarks")
    assert detector.was_trained_on(Speaker("32", frozenset(["another chapter"]), frozenset(["32-#-#"])))
    assert not detector.was_trained_on(Speaker("32", frozenset(["a user's"]), frozenset(["32_#"])))


def test_a_class_with_too_few_tokens_is_named(tmp_path):
    shutil.copytree(SAMPLE, tmp_path / "corpus")
    for path in sorted((tmp_path / "corpus").rglob("*.phn"))[10:]:
        path.write_text(path.read_text().replace(" p\n", " f\n"))
    message = refusal(
        "train", "corpus=timit", f"corpus.root={tmp_path / 'corpus'}", "protocol=speakers", f"hydra.run.dir={tmp_path}"
    )
    assert "Too few tokens" in message and "labial" in message
