"""`--tracks`: the table of frames, how it follows a study, and its figures."""

import shutil
from pathlib import Path

import numpy as np
import pandas
import pytest
import scipy.stats
import torch
from reviews import Tab
from studies import SPEECH, UTTERANCE, save, snapshot, table
from study_steps import RESULTS, run, ten_recordings, two_speakers
from word_lists import session, spoken_words, word_list, write

import stopnet
from stopnet.acoustics.tracks import Tracks, track_spans
from stopnet.audio.audio import Audio
from stopnet.report import line_plots
from stopnet.report.charts import Curve, LinePlot
from stopnet.study import dispatch
from stopnet.study.report.contours import mean_contour
from stopnet.study.report.loci import locus_equations
from stopnet.study.tables import tracks as track_table

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
DRAW = line_plots.draw


@pytest.fixture(autouse=True)
def curves(monkeypatch):
    """The plots of curves that are drawn. Their files hold only their data, which saves seconds."""
    drawn = []
    monkeypatch.setattr(
        line_plots, "draw", lambda plot, _: drawn.append(plot) or dict.fromkeys(("svg", "pdf"), repr(plot).encode())
    )
    return drawn


def frames():
    return pandas.read_csv(RESULTS / "tracks.csv")


def assert_tracks_are_those_of_the_stops(path):
    """Each stop before a vowel has the tracker's frames, from its voicing to that vowel's end."""
    stops = pandas.read_csv(RESULTS / "stops.csv", index_col="token_id").dropna(subset="vowel_end")
    by_stop = dict(list(frames().groupby("token_id")))
    assert stops.index.is_unique and set(by_stop) == set(stops.index)
    for token, stop in stops.dropna(subset="release_ms").iterrows():
        own = by_stop[token]
        onset = stop.burst + stop.release_ms / 1000
        spans = (16000 * torch.tensor([[onset, stop.vowel_end]], dtype=torch.float64)).round()
        tracks, _ = track_spans(
            Audio.open(path), spans, torch.tensor([int(stop.formant_ceiling_hz)]), torch.device("cpu")
        )
        assert list(own.time_ms) == [5 * frame for frame in range(len(tracks.f0_hz))]
        assert list(own.time) == pytest.approx(list(onset + own.time_ms / 1000), abs=1e-4)
        assert list(own.time_normalised) == pytest.approx(list((own.time - onset) / (stop.vowel_end - onset)), abs=2e-3)
        for name in ("f0_hz", "intensity_db", "f2_hz", "h1h2_db"):
            assert list(own[name]) == pytest.approx(getattr(tracks, name).tolist(), rel=1e-3, abs=0.06, nan_ok=True)
        assert set(zip(own.phone.fillna(""), own.status, strict=True)) == {(stop.fillna("").phone, stop.status)}


def test_the_table_joins_the_stops_and_python_has_the_same_rows(annotator, monkeypatch):
    monkeypatch.setattr(track_table, "_STOPS_IN_A_PART", 3)
    path = save(Path("ann/a.wav"))
    metadata = write("speakers.csv", 'speaker,time,group\nann,"nan, 5% ""x""\ny",=A1\n')
    run(annotator, path, tracks=True, metadata=metadata)
    assert_tracks_are_those_of_the_stops(path)
    written = frames()
    assert set(written.metadata_time) == {'nan, 5% "x"\ny'} and set(written.group) == {"'=A1"}
    assert [row["column"] for row in table(RESULTS, "tracks_columns.csv")] == list(written)
    assert list(written)[-len(Tracks._fields) :] == list(Tracks._fields)
    rows = annotator(path, table="tracks", metadata=metadata)
    assert rows == annotator(path, table="tracks", output=RESULTS) and list(rows[0]) == list(written)
    numbers = written.select_dtypes("number")
    np.testing.assert_allclose(pandas.DataFrame(rows)[list(numbers)].astype(float), numbers)
    assert {row["phone"] for row in annotator(path, table="tracks", target="k")} == {"K"}
    assert any(row["f0_hz"] for row in annotator(SPEECH, sample_rate=16000, table="tracks"))


def test_tracks_follow_moved_added_and_excluded_stops(annotator):
    path = save(Path("ann/a.wav"))
    run(annotator, path, tracks=True)
    before = frames()
    tab = Tab()
    moved, excluded, *_ = (stop for stop in tab.with_lag() if stop["labels"]["following_phone"][0] in "AEIOU")
    moved = tab.decide(moved, voicing=moved["marks"]["voicing"] + 0.007)
    tab.decide(excluded, "excluded")
    vowel = next(each for each in UTTERANCE.phones if each.label in ("aa", "ao", "ae", "ow"))
    assert tab.add(moved, vowel.start / 16000 - 0.01, vowel.start / 16000 + 0.01).status_code == 200
    run(annotator)
    assert_tracks_are_those_of_the_stops(path)
    after = frames()
    assert "excluded" in set(after.status) and len(set(after.token_id) - set(before.token_id)) == 1
    starts = [each.groupby("token_id").time.min() for each in (before, after)]
    assert [shift for shift in (starts[1] - starts[0]).dropna() if shift] == pytest.approx([0.007], abs=1e-4)
    tab.undo(moved)
    run(annotator)
    assert_tracks_are_those_of_the_stops(path)


def test_frames_have_the_item_of_a_corrected_word(annotator):
    first, _, other = (label for label, _, _ in spoken_words()[:3])
    run(annotator, session("ann/a.wav", 0, 1), words=word_list(order=range(3)), target="initial", tracks=True)
    tab = Tab()
    tab.set_word(next(stop for stop in tab.stops() if stop["labels"]["word"] == first), other)
    run(annotator)
    assert list(frames().loc[0, ["word", "item", "condition", "list_place"]]) == [other, 3, "'=2", "x"]


def test_tracks_are_reused_mended_pruned_and_reset(annotator):
    ann, bob = two_speakers()
    run(annotator, ann, bob, tracks=True)
    before = snapshot(RESULTS)
    whole = frames()
    assert run(annotator, ann, bob) == 0 and snapshot(RESULTS) == before
    min(RESULTS.rglob("*-tracks-*")).write_bytes(b"")
    assert "The cache has lost their tracks" in annotator.run([ann, bob], output=RESULTS).tally.warnings[0]
    assert run(annotator, ann, bob) == 1 and frames().equals(whole)
    assert "measured without --tracks" in annotator.run([bob], output=RESULTS, tracks=False).tally.warnings[0]
    run(annotator, bob, tracks=True)
    bob.unlink()
    run(annotator, ann, prune=True)
    assert set(frames().speaker) == {"ann"}
    run(annotator, reset="tracks")
    assert not [*RESULTS.glob("tracks*"), *RESULTS.glob("figures"), *RESULTS.rglob("0-tracks-*")]
    assert "token_id" not in table(RESULTS)[0]


def test_rows_outlive_both_their_audio_and_the_cache(annotator):
    ann, bob = two_speakers()
    run(annotator, ann, bob, tracks=True, segments=True)
    before = [table(RESULTS, name) for name in ("tracks.csv", "segments.csv")]
    bob.unlink()
    shutil.rmtree(RESULTS / ".stopnet")
    assert not annotator.run([ann], output=RESULTS).tally.warnings
    assert [table(RESULTS, name) for name in ("tracks.csv", "segments.csv")] == before


def test_workers_and_shards_give_the_same_tables(annotator, monkeypatch):
    monkeypatch.setattr(dispatch, "group_samples", lambda device: 60_000)
    paths = ten_recordings()[:4]
    annotator(*paths, output="clean", tracks=True, segments=True)
    shared = stopnet.Annotator("landmarks", "cpu", jobs=2, frames=False, tracks=True, segments=True)
    for shard in ("2/2", "1/2"):
        run(shared, *paths, shard=shard)
    for name in ("tracks.csv", "segments.csv"):
        assert table(RESULTS, name) == table(Path("clean"), name) != []
    assert shared(*paths, table="tracks") == annotator(*paths, table="tracks")


def test_a_gpu_gives_the_same_rows(gpu):
    path = save(Path("a.wav"), scipy.signal.resample_poly(SPEECH, 2, 1), 32000)
    for device in ("cuda", "cpu"):
        stopnet.Annotator("landmarks", device, frames=False)(path, output=device, tracks=True, segments=True)
    for name in ("tracks.csv", "segments.csv"):
        ours, expected = (pandas.read_csv(Path(device, name)).select_dtypes("number") for device in ("cuda", "cpu"))
        assert len(ours) > 20 and np.isclose(ours, expected, rtol=0.01, atol=0.1, equal_nan=True).mean() > 0.99


def test_a_speakers_mean_counts_once_and_one_with_a_gap_is_left_out():
    speakers = {"a": [100, 110, 120], "b": [200], "c": [np.r_[np.nan, [400] * 9]]}
    contours = {(name, at): np.broadcast_to(f0, (2, 10)) for name in speakers for at, f0 in enumerate(speakers[name])}
    rows = [{"token_id": token, "speaker": token[0]} for token in [*contours, ("a", "not ok")]]
    estimates, stops, count = mean_contour(rows, contours, "f0_hz")
    low, high = scipy.stats.ttest_1samp([110, 200], 0).confidence_interval()
    assert (stops, count) == (4, 2) and estimates == [pytest.approx((155, low, high))] * 10


def test_locus_equations_are_scipys():
    middles = np.linspace(900, 2400, 30)
    onsets = 0.6 * middles + 700 + np.random.default_rng(0).normal(0, 90, 30)
    stop = {"speaker": "a", "status": "ok", "doubt": "", "labelled_place": "", "place": "velar", "place_status": "ok"}
    rows = [stop | {"f2_mid_hz": x, "f2_onset_hz": y} for x, y in zip(middles.tolist(), onsets.tolist(), strict=True)]
    others = [{"status": "doubtful"}, {"place_status": "unsure"}, {"f2_mid_hz": None}, {"labelled_place": "labial"}]
    (locus,) = locus_equations(rows + [rows[0] | other for other in others * 3])
    fit = scipy.stats.linregress(middles, onsets)
    assert (locus.place, len(locus.middles), locus.speakers) == ("velar", 30, 1)
    assert locus[-3:] == pytest.approx((fit.slope, fit.intercept, fit.rvalue**2))


def test_the_report_draws_each_groups_contours_and_the_loci(annotator, curves, plots):
    run(annotator, *ten_recordings()[1:4], save(Path("corpus/ann/a.wav")), tracks=True)
    pitch, _, loci = curves
    assert pitch.legend == "labelled laryngeal" and {curve.label.split()[0] for curve in pitch.curves} == {
        "voiced",
        "voiceless",
    }
    names = ("tracks_f0_hz", "tracks_h1h2_db", "locus_equations")
    assert {path.name for path in (RESULTS / "figures").iterdir()} == {
        f"{name}.{end}" for name in names for end in ("svg", "pdf")
    }
    assert loci.curves and "<h2>Locus equations</h2>" in (RESULTS / "report.html").read_text("utf-8")
    curves.clear()
    run(annotator, by=["speaker", "status"])
    assert len(curves) == 2 and list(curves[0].panels) == ["status: ok"]
    ok = frames().query("speaker == 'ann' and status == 'ok'")
    nearest = ok.loc[(ok.time_normalised - 0.45).abs().groupby(ok.token_id).idxmin()]
    assert curves[0].curves[0].line[4] == pytest.approx((0.45, nearest.f0_hz.mean()), abs=0.1)


def test_curves_are_drawn_as_svg_and_pdf():
    line = [(0, 1), (1, 2)]
    drawn = [Curve("$t̪ʰ$", 0, "a", line, [(0, 2), (1, 3)], []), Curve("b", 1, "b", line, [], line)]
    files = DRAW(LinePlot(drawn, "across", "up", "legend", ["A note."]), ["DejaVu Sans"])
    assert files["pdf"].startswith(b"%PDF") and "<!-- $t̪ʰ$ -->".encode() in files["svg"]
