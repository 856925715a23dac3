"""`--by`, against pandas and SciPy, and the methods paragraph."""

from pathlib import Path

import numpy as np
import pandas
import pytest
import scipy.stats
from conftest import refusal
from studies import save_sentence, table
from study_steps import RESULTS, SENTENCES, run
from word_lists import session, word_list

from stopnet.study.report import overview
from stopnet.study.report.groups import Comparison, difference

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


def test_groups_take_each_speakers_mean_first(annotator):
    paths = [save_sentence(Path(f"corpus/s{k % 6}/{k}.wav"), number) for k, number in enumerate(SENTENCES)]
    Path("speakers.csv").write_text("speaker,side\n" + "".join(f"s{k},<{'ab'[k % 2]}>\n" for k in range(6)), "utf-8")
    assert "no column 'side'" in refusal("annotate", "corpus", "-o", RESULTS, "--by", "side")
    run(annotator, *paths, metadata="speakers.csv", by="side")
    run(annotator)
    stops = pandas.read_csv(RESULTS / "stops.csv")
    means = stops.query("status == 'ok'").groupby(["side", "speaker"]).vot_ms.mean()
    groups = pandas.read_csv(RESULTS / "groups.csv", index_col="side")
    for side, group in groups.iterrows():
        interval = scipy.stats.ttest_1samp(means[side], 0).confidence_interval()
        ours = [group.vot_ms_mean, group.vot_ms_low, group.vot_ms_high]
        assert ours == pytest.approx([means[side].mean(), *interval], abs=0.01)
        own = stops[stops.side == side]
        assert [group.expected, group.found, group.ok] == [len(own), own.burst.count(), (own.status == "ok").sum()]
    welch = scipy.stats.ttest_ind(means["<b>"], means["<a>"], equal_var=False).confidence_interval()
    assert list(groups.loc["<b>", ["vot_ms_difference_low", "vot_ms_difference_high"]]) == pytest.approx(
        welch, abs=0.01
    )
    report = (RESULTS / "report.html").read_text("utf-8")
    assert "VOT by side" in report and "<b>" not in report
    assert "10 recordings of 6 speakers" in report and "from existing phone labels" in report
    run(annotator, reset="by")
    assert not (RESULTS / "groups.csv").exists()


def test_the_same_speakers_are_paired():
    first, second = np.random.default_rng(0).normal(size=(2, 5))
    ours = difference(dict(zip("abcde", first, strict=True)), dict(zip("edcba", second[::-1], strict=True)))
    assert ours[1:] == pytest.approx(scipy.stats.ttest_rel(first, second).confidence_interval())


@pytest.mark.parametrize(("size", "lost", "is_uneven"), [(100, 30, True), (100, 15, False), (10, 3, False)])
def test_a_loss_is_uneven_if_it_is_large_and_no_chance(size, lost, is_uneven):
    rows = [{"side": "a", "status": "ok" if k >= size // 10 else "excluded"} for k in range(size)]
    rows += [{"side": "b", "status": "ok" if k >= lost else "doubtful"} for k in range(size)]
    assert [sentence[:2] for sentence in Comparison(["side"], rows).uneven_losses()] == ["b:"] * is_uneven


def test_an_item_that_was_not_said_is_expected(annotator):
    audio = session("ann/a.wav", 0, 0, 1, 1, 2, 4, 4, 5, 5, 6, 6, 7, 7)
    run(annotator, audio, words=word_list(), target="initial", by=["condition"])
    counts = [(line["expected"], line["found"]) for line in table(RESULTS, "groups.csv")]
    assert counts[1:5] == [("2", "2"), ("2", "1"), ("2", "0"), ("2", "2")]
    report = (RESULTS / "report.html").read_text("utf-8")
    assert "alignment of the word list" in report and "target stops (initial)" in report


def test_the_users_column_wins_and_an_unsaid_item_has_no_repetition(annotator):
    audio = session("ann/a.wav", 0, 0, 1, 1, 2, 4, 4, 5, 5, 6, 6, 7, 7)
    run(annotator, audio, words=word_list(), by="place")
    assert [line["list_place"] for line in table(RESULTS, "groups.csv")] == ["x"]
    run(annotator, audio, by="repetition")
    assert [line["repetition"] for line in table(RESULTS, "groups.csv")] == ["1", "2"]


def test_a_recording_whose_stops_are_outside_the_target_is_not_said_to_have_none(annotator):
    run(annotator, save_sentence(Path("ann/a.wav"), 0), target="t")
    assert not table(RESULTS) and "no stop was found" not in (RESULTS / "report.html").read_text("utf-8")


def test_a_stop_without_a_burst_is_listed_where_it_starts():
    row = {"file": "a.wav", "word": "", "phone": "p", "status": "no burst", "start": 1.25, "burst": None}
    _, surest = overview._disagreements([row | {"place": "velar", "labelled_place": "labial", "confidence": 0.9}])
    assert surest.rows[0][:2] == ["a.wav", "1.250"]
