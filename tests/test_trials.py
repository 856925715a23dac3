"""`--trials`, on trains that are spliced from the sample at known times."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import SAMPLE
from studies import SPEECH, marks_in, save, save_marks, table
from study_steps import RESULTS, run

from stopnet.labels.textgrid import TextGrid, interval_tier

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
SYLLABLE = soundfile.read(SAMPLE / "dr2-faem0" / "sx222.flac")[0][8700:11900] * np.hanning(3200) ** 0.1
SLOWING = [0.22] * 3 + [0.25] * 3 + [0.3] * 3  # seconds between syllables
STEADY = [0.24] * 6


def train(intervals):
    return np.concatenate([np.pad(SYLLABLE, (0, round(16000 * each) - len(SYLLABLE))) for each in [*intervals, 1.2]])


def saved(*parts, grid=None):
    samples = np.concatenate([np.zeros(8000), *parts])
    return save(Path("a.wav"), samples + 1e-4 * np.random.default_rng(0).normal(size=len(samples)), grid=grid)


def test_trials_are_found_between_pauses(annotator):
    audio = saved(SPEECH[:24000], np.zeros(16000), train(SLOWING), train(STEADY))
    rows = annotator(audio, trials=True, output=RESULTS)
    slowing, steady = table(RESULTS, "trials.csv")
    assert [row["trial"] for row in rows if row["trial"]] == [1] * 10 + [2] * 7 and rows[0]["trial"] is None
    expected = {
        "syllables": 10,
        "rate_hz": 1 / np.mean(SLOWING),
        "interval_sd_ms": 1000 * np.std(SLOWING, ddof=1),
        "interval_cv": np.std(SLOWING, ddof=1) / np.mean(SLOWING),
        "interval_npvi": 100 * (0.03 / 0.235 + 0.05 / 0.275) / 8,
        "rate_change_hz": 1 / 0.3 - 1 / 0.22,
        "vot_mean_ms": np.mean([row["vot_ms"] for row in rows if row["trial"] == 1]),
    }
    assert {name: float(slowing[name]) for name in expected} == pytest.approx(expected, rel=0.04)
    assert steady["places"].replace("?", "") == " ".join(["velar"] * 7) and float(steady["interval_cv"]) < 0.01
    assert 30 < float(steady["vowel_mean_ms"]) < 120
    assert (RESULTS / "report.html").read_text("utf-8").count("<rect") == 17
    assert "We found 2 trials automatically" in (RESULTS / "report.html").read_text("utf-8")

    marks = marks_in(RESULTS / "a.TextGrid")
    save_marks(RESULTS / "a.TextGrid", [*marks[:-3], *marks[-2:]])
    run(annotator)
    after = table(RESULTS, "trials.csv")[1]
    assert (after["syllables"], after["stops"], after["places"].split()[-3]) == ("7", "6", "-")
    assert after["rate_hz"] == steady["rate_hz"] and float(after["interval_cv"]) < 0.01, "a lost stop is no pause"


@pytest.mark.parametrize("tier", ["phones", "words", "tasks"])
def test_long_labels_are_trials(annotator, tier):
    samples = train([*STEADY, 0.9, *STEADY])
    end = 0.5 + len(samples) / 16000
    labels = interval_tier(tier, 0, end, [(0.4, end, "k" if tier == "phones" else "kakaka")])
    run(annotator, saved(samples, grid=TextGrid(0, end, (labels,))), trials=True)
    (trial,) = table(RESULTS, "trials.csv")
    assert (trial["label"][0], trial["start"], trial["syllables"], trial["stops"]) == ("k", "0.4", "14", "14")
    assert "Labels gave the edges of 1 trial. A syllable" in (RESULTS / "report.html").read_text("utf-8")


def test_a_recording_without_a_trial_gets_a_notice(annotator, capsys):
    run(annotator, saved(SPEECH), trials=True)
    assert "no train of syllables" in capsys.readouterr().err and not (RESULTS / "trials.csv").exists()


def test_a_word_that_stopnet_aligned_is_no_label_of_a_trial(annotator, capsys):
    audio = saved(train(SLOWING), train(STEADY))
    Path("list.csv").write_text(f"word\n{'ka' * 7}\n", "utf-8")
    run(annotator, audio, trials=True, words="list.csv", language="ipa")
    assert [(trial["label"], trial["syllables"]) for trial in table(RESULTS, "trials.csv")] == [("", "10"), ("", "7")]
    Path("a.txt").write_text("kakaka", "utf-8")
    run(annotator, audio)
    assert "Only the stops of its text were sought" in capsys.readouterr().err
