"""Voicing, doubt, and sounds that are not stops: a row that is `ok` can be trusted."""

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
from encoding import encode, saved
from studies import GRID, SPEECH, UTTERANCES, marks_in, save, save_marks, table, with_phones

import stopnet
from stopnet.audio.audio import Audio
from stopnet.labels.textgrid import TextGrid, interval_tier, write_textgrid
from stopnet.landmarks.constraints import Constraints
from stopnet.landmarks.decoder import decode
from stopnet.landmarks.detector import CHANNELS, PREVOICED, VOICE_BAR, VOICING_CHANNELS, DetectorOutput
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.timeline import Timeline
from stopnet.model.storage import save_model
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.stops import find_stops

THREE = "labial,alveolar,velar"
STOPS = [stop for utterance in UTTERANCES for stop in find_stops(utterance, load_phones("timit"))]


@pytest.fixture(scope="module")
def annotator():
    return stopnet.Annotator(device="cpu", frames=False)


def from_the_burst(letters, count=12):
    """Syllables from the sample, each from its stop's burst to a quarter of a second later."""
    stops = [stop for stop in STOPS if stop.phone in letters and stop.following and stop.following.label[0] in "aeiou"]
    stops = [stop for stop in stops if stop.following.end - stop.following.start > 1500][:count]
    clips = [soundfile.read(stop.utterance.path, 4000, stop.landmarks.burst - 16)[0] for stop in stops]
    return [clip / clip.std() / 10 for clip in clips]


def after_a_pause(clip):
    """The clip from 0.5 s, in quiet noise."""
    samples = np.concatenate([np.zeros(8000), clip, np.zeros(4000)])
    return samples + 2e-4 * np.random.default_rng(0).normal(size=len(samples))


def harmonics(hertz, length, count):
    seconds = np.arange(length) / 16000
    sound = sum(np.sin(2 * np.pi * hertz * order * seconds) / order**2 for order in range(1, count + 1))
    return sound / sound.std()


def vots_at(annotator, recordings, burst=0.5):
    rows = [annotator(samples, sample_rate=16000) for samples in recordings]
    near = [next((row for row in found if abs(row["burst"] - burst) < 0.02), None) for found in rows]
    return np.array([np.nan if row is None or row["vot_ms"] is None else row["vot_ms"] for row in near])


def test_a_voice_bar_makes_vot_negative_even_if_it_fades_before_the_burst(annotator):
    plain = [after_a_pause(clip) for clip in from_the_burst(("b", "d", "g"))]
    assert (vots_at(annotator, plain) > 0).mean() > 0.7
    for gap in (0, 240):
        bar = 0.02 * harmonics(125, 1600 - gap, 3) * scipy.signal.windows.tukey(1600 - gap, 0.15)
        prevoiced = [samples + np.pad(bar, (6400, len(samples) - 6400 - len(bar))) for samples in plain]
        assert (np.abs(vots_at(annotator, prevoiced) + 100) < 15).mean() > 0.7


@pytest.mark.parametrize("mains", [50, 60])
def test_hum_is_not_a_voice_bar(annotator, mains):
    plain = [after_a_pause(clip) for clip in from_the_burst(("p", "t", "k", "b", "d", "g"))]
    vots = vots_at(annotator, [samples + 0.01 * harmonics(mains, len(samples), 8) for samples in plain])
    assert (vots > 0).mean() > 0.7 and not (vots < 0).any()


def test_a_bar_that_starts_beyond_the_search_has_no_start():
    logits = torch.full((3000, len(CHANNELS) + len(VOICING_CHANNELS)), -8.0)
    logits[:, PREVOICED] = 8
    logits[900:980, VOICE_BAR] = 8
    logits[1200:2000, VOICE_BAR] = 8
    output = DetectorOutput(logits, Timeline([Audio.from_array("silence", np.zeros(48000), 16000)]))
    stops = decode(output, Constraints.at_bursts(16 * torch.tensor([1000.0, 2000.0]).double()), DecoderSettings())
    assert stops.voicing_onset[0] == 16 * 900 and stops.voicing_onset[1].isnan()
    assert float(stops.closure_voicing[0]) == pytest.approx(0.8, abs=0.01)


def test_a_detectors_file_holds_the_decoders_settings(annotator, tmp_path):
    detector = stopnet.load("landmarks")
    assert DecoderSettings.of(detector) == DecoderSettings(**detector.settings["decoder"]) != DecoderSettings()
    detector.settings = {"convention": {"positive_only": True, "burst_offset": -3}}  # as 0.2's adapt left it
    assert DecoderSettings.of(detector) == DecoderSettings(positive_only=True, burst_offset=-3)
    detector.settings = DecoderSettings(listed_burst=0.9).saved()
    save_model(detector, tmp_path / "model.safetensors")
    rows = annotator(SPEECH, sample_rate=16000)
    surest = stopnet.annotate(SPEECH, sample_rate=16000, models=tmp_path)
    assert 0 < len(surest) < len(rows) and min(row["burst_probability"] for row in surest) > 0.85


def test_a_closure_never_starts_inside_the_stop_before_it(annotator, tmp_path):
    stop = max(
        (row for row in annotator(save(tmp_path / "a.wav")) if row["closure_ms"]), key=lambda row: row["closure_ms"]
    )
    late = stop["burst"] - 0.01
    assert late - (stop["burst"] - stop["closure_ms"] / 1000) > DecoderSettings().closure_before_label / 1000
    labels = [
        (stop["start"] - 0.05, stop["start"], "AA"),
        (stop["start"], late, "K"),
        (late, stop["end"], stop["phone"]),
    ]
    cluster = TextGrid(0, GRID.end, (interval_tier("phones", 0, GRID.end, labels),))
    _, second = annotator(save(tmp_path / "a.wav", grid=cluster))
    assert (second["burst"], second["closure_ms"]) == (stop["burst"], None)


def test_stops_that_touch_lost_audio_are_doubtful_and_later_ones_keep_their_times(annotator, tmp_path):
    clean = annotator(save(tmp_path / "clean.wav"))
    struck = next(row for row in clean if row["status"] == "ok")
    write_textgrid(tmp_path / "a.TextGrid", GRID)
    call = saved(tmp_path, "a.webm", encode("webm", "libopus", lost=(struck["start"] - 0.1, struck["burst"] + 0.02)))
    cut = saved(tmp_path, "a.wav", (tmp_path / "clean.wav").read_bytes()[:32000])
    for path in (call, cut):
        for before, after in zip(clean, annotator(path), strict=True):
            is_lost = before is struck if path == call else before["end"] > 1
            assert not is_lost or (after["status"] == "doubtful" and "damaged audio" in after["doubt"])
            assert after["status"] != "ok" or after["burst"] == pytest.approx(before["burst"], abs=0.003)
    assert sum(row["status"] == "ok" for row in annotator(call)) >= 2


def test_the_columns_agree_and_no_two_rows_share_a_release(annotator):
    arrays = [soundfile.read(utterance.path)[0] for utterance in UTTERANCES[:24]]
    labelled = annotator(*(utterance.path for utterance in UTTERANCES[:24]))
    rows = [row for row in [*labelled, *annotator(*arrays, sample_rate=16000)] if row["burst"] is not None]
    assert sum(row["vot_ms"] < 0 for row in rows if row["status"] == "ok") > 10
    for row in rows:
        assert row["status"] != "ok" or (row["vot_ms"] is not None and not row["doubt"])
        assert row["status"] != "doubtful" or row["doubt"]
        assert 0 <= row["closure_voicing"] <= 1 and (row["release_ms"] or 0) >= 0
        assert (row["vot_ms"] or 0) <= 0 or row["vot_ms"] == row["release_ms"]
        assert row["release_ms"] is not None or row["f0_hz"] is None
    releases = [(row["file"], round(1000 * row["burst"] + row["release_ms"])) for row in rows if row["release_ms"]]
    assert len(set(releases)) == len(releases) > 100


def test_a_telephone_band_is_doubtful_until_the_user_vouches_for_it(annotator, tmp_path):
    narrow = scipy.signal.resample_poly(SPEECH, 1, 2)
    audio = save(tmp_path / "in" / "a.wav", narrow, 8000)
    rows = [row for row in annotator(audio, output=tmp_path / "out") if row["vot_ms"] is not None]
    assert len(rows) >= 3 and all(row["status"] == "doubtful" and "narrow band" in row["doubt"] for row in rows)
    grid = tmp_path / "out" / "a.TextGrid"
    assert all(label.endswith("?") for tier in ("VOT", "stop place") for _, _, label in marks_in(grid, tier))
    (start, end, label), *others = marks_in(grid)
    save_marks(grid, [(start, end, label.removesuffix("?")), *others])
    annotator(audio, output=tmp_path / "out")
    vouched = [(row["vot_ms"], row["source"]) for row in table(tmp_path / "out") if row["status"] == "ok"]
    assert vouched == [(str(rows[0]["vot_ms"]), "marks")]


def test_a_finer_place_than_the_model_knows_gives_its_region(annotator, tmp_path):
    names = {"P": "p", "B": "b", "T": "ʈ", "D": "d̪", "K": "q", "G": "ɟ"}
    plain = annotator(save(tmp_path / "plain.wav"))
    finer = annotator(save(tmp_path / "finer.wav", grid=with_phones(lambda label: names.get(label, "a"))), places=THREE)
    regions = {"alveolar": "coronal", "velar": "dorsal"}
    pairs = [(old, new) for old, new in zip(plain, finer, strict=True) if old["place"] and new["place"]]
    assert len(pairs) >= 3 and {new["place"] for _, new in pairs} >= {"coronal"}
    for old, new in pairs:
        assert new["labelled_place"] in ("labial", "dental", "retroflex", "palatal", "uvular")
        assert new["place"] == (old["place"] if old["phone"] in "PB" else regions.get(old["place"], old["place"]))


def test_a_stop_that_opens_into_a_vowel_without_a_burst_gets_an_unsure_place(annotator, tmp_path):
    without_bursts = with_phones({"M": "B", "N": "D", "V": "B", "W": "B", "L": "D"})
    rows = [
        row for row in annotator(save(tmp_path / "a.wav", grid=without_bursts), features=True) if row["burst"] is None
    ]
    placed = [row for row in rows if row["place"]]
    assert placed and {(row["status"], row["place_status"], row["dct_1_1"]) for row in placed} == {
        ("no burst", "unsure", None)
    }


def test_a_clip_may_start_at_its_burst(annotator):
    assert (vots_at(annotator, from_the_burst(("p", "t", "k")), burst=0) > 0).mean() > 0.7


def test_music_and_clicks_give_no_ok_rows(annotator):
    random = np.random.default_rng(0)
    decay = np.exp(-np.arange(6000) / 1500)
    notes = [harmonics(110 * 2 ** (step / 12), 6000, 6) * decay for step in random.integers(0, 36, 40)]
    clicks = [np.pad(random.normal(size=80), (0, gap)) for gap in random.integers(2000, 8000, 40)]
    for sounds in (notes, clicks):
        rows = annotator(after_a_pause(0.1 * np.concatenate(sounds)), sample_rate=16000)
        assert "ok" not in [row["status"] for row in rows]
