"""The probability that a VOT is right."""

import math
from pathlib import Path

import pytest
import torch
from sklearn.linear_model import LogisticRegression
from studies import lengthen_mark, save

import stopnet
from stopnet.experiments.bundle.doubt import _answers, _Truth
from stopnet.landmarks.calibration import CUES, QUESTIONS, Calibration
from stopnet.model import storage
from stopnet.model.storage import save_model
from stopnet.phonetics.stops import Landmarks, Stop

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def detector_that_believes(**probabilities):
    model = stopnet.load("landmarks")
    log_odds = {question: torch.tensor(probabilities.get(question, 0.999)).logit() for question in QUESTIONS}
    model.settings["calibration"] = {question: {"constant": float(value)} for question, value in log_odds.items()}
    save_model(model, Path("detector.safetensors"))
    return "detector.safetensors"


def test_each_question_is_scikit_learns_logistic_regression_on_the_rows_that_answer_it():
    cues = 2 * torch.randn(600, len(CUES), dtype=torch.float64)
    answers = torch.bernoulli((cues @ torch.randn(len(CUES), 3).double() / 3).sigmoid())
    answers[:200, 2] = torch.nan
    weights = torch.rand(600).double() + 0.5
    calibration = Calibration.fit(cues, answers, weights)
    for question, known in enumerate(~answers.isnan().T):
        oracle = LogisticRegression(fit_intercept=False, tol=1e-10, max_iter=1000)
        oracle.fit(cues[known], answers[known, question], weights[known])
        expected = oracle.predict_proba(cues)[:, 1]
        assert calibration.probabilities(cues)[:, question].numpy() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(("question", "doubt"), QUESTIONS.items())
def test_ok_rests_on_the_product_of_the_answers_and_the_weakest_names_the_doubt(question, doubt):
    audio = save(Path("a.wav"))
    beliefs = dict.fromkeys(QUESTIONS, 0.8) | {question: 0.75}
    rows = [row for row in stopnet.annotate(audio, models=detector_that_believes(**beliefs)) if row["vot_ms"]]
    assert len(rows) >= 3 and {(row["vot_probability"], row["status"]) for row in rows} == {(0.48, "doubtful")}
    assert all(row["doubt"].startswith(doubt) for row in rows)
    rows = stopnet.annotate(audio, models=detector_that_believes(**{question: 0.9}))
    assert sum(row["status"] == "ok" for row in rows) >= 3
    assert all((row["vot_probability"] is None) == (row["vot_ms"] is None) for row in rows)


def test_a_detector_without_a_calibration_needs_no_bundled_model(monkeypatch, tmp_path):
    models = [stopnet.load(kind) for kind in ("stops", "frames", "landmarks")]
    for model in models:
        model.settings.pop("calibration", None)
        save_model(model, Path(f"{model.kind}.safetensors"))
    monkeypatch.setattr(storage, "BUNDLED", tmp_path / "none")
    rows = stopnet.annotate(save(Path("a.wav")), models=[f"{model.kind}.safetensors" for model in models])
    assert "ok" in {row["status"] for row in rows}


def test_what_the_user_gave_is_not_doubted():
    audio = save(Path("in/a.wav"))
    detector = detector_that_believes(sign=0.1)
    assert "ok" in {row["status"] for row in stopnet.annotate(audio, models=detector, vot="positive")}
    stopnet.annotate(audio, output="out", frames=False)
    lengthen_mark(Path("out/a.TextGrid"))
    rows = stopnet.annotate(audio, output="out", models=detector)
    assert [(row["source"], row["vot_probability"]) for row in rows if row["status"] == "ok"] == [("marks", None)]


@pytest.mark.parametrize(
    ("burst", "vot", "is_labelled", "expected"),
    [
        (8000, 480, False, [1, 1, 1]),
        (8100, 800, False, [1, 1, 0]),
        (8000, -900, True, [1, 0, None]),
        (7100, 480, True, [0, None, None]),
        (7100, 480, False, [None, None, None]),
        (3000, 480, False, [0, None, None]),
    ],
)
def test_a_row_is_judged_only_as_far_as_the_truth_is_known(burst, vot, is_labelled, expected):
    truth = _Truth(Stop(None, 7000, 8500, landmarks=Landmarks(8000, 8400)), 400)
    answers = _answers([truth], burst, vot, is_labelled)
    assert [None if math.isnan(answer) else answer for answer in answers] == expected
