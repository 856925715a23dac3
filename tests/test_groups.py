"""`--by`, against pandas and SciPy."""

from pathlib import Path

import numpy as np
import pandas
import pytest
import scipy.stats
from conftest import refusal
from studies import save_sentence, table
from study_steps import RESULTS, SENTENCES, run
from word_lists import session, spoken_words, word_list

from stopnet.measuring.columns import MEASURES
from stopnet.study.report import overview
from stopnet.study.report.estimates import difference
from stopnet.study.report.groups import PARTS, Comparison
from stopnet.study.report.order import column_orders, in_order

pytestmark = pytest.mark.usefixtures("in_scratch_folder", "plots")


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
        assert group[list(PARTS)].sum() == group.expected and group.no_burst == (own.status == "no burst").sum()
    for measure in MEASURES:
        lacks_only_vot = stops.status.str.startswith("no ") & stops.doubt.isna()
        counted = stops[(stops.status == "ok") | (lacks_only_vot & (measure == "closure_dip_db"))]
        means = counted.groupby(["side", "speaker"])[measure].mean().dropna()
        welch = scipy.stats.ttest_ind(means["<b>"], means["<a>"], equal_var=False).confidence_interval()
        *ends, interval = (groups.loc["<b>", f"{measure}_difference_{name}"] for name in ("low", "high", "interval"))
        assert ends == pytest.approx(welch, abs=0.01) and interval == "Welch"
    report = (RESULTS / "report.html").read_text("utf-8")
    assert "VOT (ms) by side" in report and "<td>Welch</td>" in report and "<b>" not in report
    assert "10 recordings of 6 speakers" in report and "from existing phone labels" in report
    run(annotator, reset="by")
    assert not (RESULTS / "groups.csv").exists()


def test_the_same_speakers_are_paired():
    first, second = np.random.default_rng(0).normal(size=(2, 5))
    ours = difference(dict(zip("abcde", first, strict=True)), dict(zip("edcba", second[::-1], strict=True)))
    assert ours.interval == "paired"
    assert ours.estimate[1:] == pytest.approx(scipy.stats.ttest_rel(first, second).confidence_interval())


@pytest.mark.parametrize(
    ("size", "lost", "is_uneven"), [(100, 30, True), (100, 15, False), (10, 3, False), (2, 2, False)]
)
def test_a_loss_is_uneven_if_it_is_large_and_no_chance(size, lost, is_uneven):
    rows = [{"side": "a", "status": "ok" if k >= size // 10 else "excluded"} for k in range(size)]
    rows += [{"side": "b", "status": "ok" if k >= lost else "doubtful"} for k in range(size)]
    assert [sentence[:2] for sentence in Comparison(["side"], rows, {}).uneven_losses()] == ["b:"] * is_uneven


def test_a_loss_is_compared_with_the_references():
    lost = {("a", "initial"): 5, ("b", "initial"): 5, ("a", "final"): 60, ("b", "final"): 60}

    def warnings():
        rows = [
            {"side": side, "position": position, "status": "ok" if k >= count else "no burst"}
            for (side, position), count in lost.items()
            for k in range(100)
        ]
        return Comparison(["side", "position"], rows, {}).uneven_losses()

    assert not warnings(), "the final stops lose more, but are not compared with the initial ones"
    lost["a", "initial"] = 30
    assert warnings() == ["a, initial: 30% of its stops are not ok, against 5% of b, initial."]


def test_groups_keep_the_order_of_the_users_tables(annotator):
    audio = [session(f"{name}/a.wav", *order) for name, order in (("ann", [0, 1, 2]), ("bob", [1, 0, 2]))]
    Path("speakers.csv").write_text("speaker,age\nbob,young\nann,old\n", "utf-8")
    run(annotator, *audio, words=word_list(order=[2, 0, 1]), metadata="speakers.csv", by=["age", "condition"])
    lines = [(line["age"], line["condition"], line["reference"]) for line in table(RESULTS, "groups.csv")]
    assert lines == [("young", f"'={k}", "") for k in (2, 0, 1)] + [
        ("old", f"'={k}", f"young, ={k}") for k in (2, 0, 1)
    ]
    run(annotator, by="word")
    assert [line["word"] for line in table(RESULTS, "groups.csv")] == [spoken_words()[k][0] for k in (2, 0, 1)]


def test_other_columns_have_a_natural_order():
    assert in_order(["", "s10", "nan", "10", "s2", "-1.5", "9"], ()) == ["-1.5", "9", "10", "nan", "s2", "s10", ""]
    positions = column_orders([], None)["word_position"]
    assert in_order(["final", "", "initial", "medial"], positions) == ["initial", "medial", "final", ""]


def test_an_item_that_was_not_said_is_expected(annotator):
    audio = session("ann/a.wav", 0, 0, 1, 1, 2, 4, 4, 5, 5, 6, 6, 7, 7)
    run(annotator, audio, words=word_list(), target="initial", by=["condition"])
    counts = [(line["expected"], line["found"]) for line in table(RESULTS, "groups.csv")]
    assert counts[1:5] == [("2", "2"), ("2", "1"), ("2", "0"), ("2", "2")]
    groups = pandas.read_csv(RESULTS / "groups.csv")
    assert list(groups.missing[1:5]) == [0, 1, 2, 0] and groups[list(PARTS)].sum(axis=1).equals(groups.expected)
    report = (RESULTS / "report.html").read_text("utf-8")
    assert "alignment of the word list" in report and "target stops (initial)" in report


def test_the_users_column_wins_and_an_unsaid_item_has_no_repetition(annotator):
    audio = session("ann/a.wav", 0, 0, 1, 1, 2, 4, 4, 5, 5, 6, 6, 7, 7)
    run(annotator, audio, words=word_list(), by="place")
    assert [line["list_place"] for line in table(RESULTS, "groups.csv")] == ["x"]
    run(annotator, audio, by="repetition")
    assert [line["repetition"] for line in table(RESULTS, "groups.csv")] == ["1", "2"]


def test_a_recording_whose_stops_are_outside_the_target_is_not_said_to_have_none(annotator):
    run(annotator, save_sentence(Path("ann/a.wav"), 0), target="initial,p")
    assert not table(RESULTS) and "no stop was found" not in (RESULTS / "report.html").read_text("utf-8")


def test_a_stop_without_a_burst_is_listed_where_it_starts():
    row = {"file": "a.wav", "word": "", "phone": "p", "status": "no burst", "start": 1.25, "burst": None}
    _, surest = overview._disagreements([row | {"place": "velar", "labelled_place": "labial", "confidence": 0.9}])
    assert surest.rows[0][:2] == ["a.wav", "1.250"]
