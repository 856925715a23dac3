"""Recordings as phoneticians have them."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import scipy.signal
import torch
from conftest import QUICK_GMM, refusal, train
from studies import GRID, SPEECH, UTTERANCE, save, table, with_phones

import stopnet
from stopnet.acoustics import pitch, spectra
from stopnet.audio.audio import Audio
from stopnet.commands import main
from stopnet.features import chunks
from stopnet.labels.textgrid import interval_tier, read_textgrid, write_textgrid
from stopnet.landmarks import bursts
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.stops import find_stops

FIRST = "file,speaker,word,phone,start,end,burst,voicing_onset,vot_ms,closure_ms,place,confidence,status"


def assert_same(rows, expected, shift=0.0):
    assert [(row["place"], row["status"]) for row in rows] == [(row["place"], row["status"]) for row in expected]
    for name in ("burst", "voicing_onset"):
        assert [row[name] and row[name] - shift for row in rows] == pytest.approx(
            [row[name] for row in expected], abs=0.0021
        )


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return {
        labelled: stopnet.annotate(save(folder / f"{labelled}.wav", grid=labelled and GRID))
        for labelled in (True, False)
    }


def test_outputs(tmp_path, clean):
    save(tmp_path / "in" / "ан на" / "take 1.wav")
    save(tmp_path / "in" / "b" / "take 1.wav", grid=None)
    main(["annotate", str(tmp_path / "in"), "-o", str(tmp_path / "out"), "--features", "--plot"])
    rows = table(tmp_path / "out")
    assert (
        ",".join(rows[0]).startswith(FIRST)
        and "bvp_6_10" in rows[0]
        and {row["speaker"] for row in rows} == {"ан на", "b"}
    )
    assert [row["place"] for row in rows] == [row["place"] or "" for row in clean[False] + clean[True]]
    grid = read_textgrid(tmp_path / "out" / "ан на" / "take 1.TextGrid")
    assert (
        grid.tiers[:2] == GRID.tiers
        and [tier.name for tier in grid.tiers[2:5]] == ["VOT", "stop place", "manner"]
        and len(grid.tiers) == 12
    )
    frames = np.genfromtxt(tmp_path / "out" / "b" / "take 1.frames.csv", delimiter=",", names=True)
    assert len(frames) == 1 + (len(SPEECH) - 400) // 160 and frames["height"].std() > 0.5
    np.testing.assert_allclose(frames["voice_plus_voice"] + frames["voice_minus_voice"], 1, atol=2e-4)
    assert (tmp_path / "out" / "b" / "take 1.plot.png").stat().st_size > 10000


def test_place_comes_from_the_sound(tmp_path, clean):
    swapped = replace(
        GRID.tiers[1],
        entries=tuple((a, b, {"P": "K", "K": "T", "T": "P"}.get(text, text)) for a, b, text in GRID.tiers[1].entries),
    )
    assert_same(stopnet.annotate(save(tmp_path / "a.wav", grid=replace(GRID, tiers=(swapped,)))), clean[True])
    measured = [row for row in clean[True] if row["status"] == "ok"]
    places = {"P": "labial", "B": "labial", "T": "alveolar", "D": "alveolar", "K": "velar", "G": "velar"}
    assert len(measured) >= 3 and all(row["place"] == places[row["phone"]] for row in measured)


VARIANTS = {
    "44.1 kHz": lambda: (scipy.signal.resample_poly(SPEECH, 441, 160), 44100, "PCM_24"),
    "48 kHz": lambda: (scipy.signal.resample_poly(SPEECH, 3, 1), 48000, "FLOAT"),
    "opposed stereo": lambda: (np.stack([SPEECH, -SPEECH], 1), 16000, None),
    "quiet": lambda: (SPEECH / 10, 16000, "PCM_24"),
    "offset": lambda: (SPEECH + 0.1, 16000, None),
}


@pytest.mark.parametrize("labelled", [True, False])
@pytest.mark.parametrize("name", VARIANTS)
def test_the_same_speech_gives_the_same_result(tmp_path, clean, name, labelled):
    assert_same(stopnet.annotate(save(tmp_path / "a.wav", *VARIANTS[name](), grid=labelled and GRID)), clean[labelled])


def test_chunks_leave_no_trace(tmp_path, clean, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK", 8000)
    assert_same(stopnet.annotate(save(tmp_path / "a.wav", grid=None)), clean[False])


def test_silence(tmp_path):
    save(tmp_path / "in" / "zeros.wav", 0 * SPEECH, grid=None)
    save(tmp_path / "in" / "hiss.wav", 1e-3 * np.random.default_rng(0).normal(size=48000), grid=None)
    save(tmp_path / "in" / "tiny.wav", SPEECH[:10], grid=None)
    assert stopnet.annotate(tmp_path / "in", output=tmp_path / "out", plot=True) == table(tmp_path / "out") == []
    rows = stopnet.annotate(save(tmp_path / "labelled.wav", 0 * SPEECH))
    assert rows and {(row["status"], row["place"]) for row in rows} == {("no burst", None)}


def test_bad_files_are_named_and_the_rest_finished(tmp_path, clean, capsys):
    good = save(tmp_path / "in" / "good.wav")
    for name, content in {"empty.wav": b"", "text.wav": b"hello", "cut.wav": good.read_bytes()[:30]}.items():
        (tmp_path / "in" / name).write_bytes(content)
    assert "4 of 5" in refusal("annotate", tmp_path / "in", tmp_path / "absent.wav", "-o", tmp_path / "out")
    notices = capsys.readouterr().err
    assert all(name in notices for name in ("empty.wav", "text.wav", "cut.wav", "absent.wav")) and len(
        table(tmp_path / "out")
    ) == len(clean[True])


def test_inputs_are_never_changed_and_labels_stay_text(tmp_path):
    words = interval_tier("words", 0, GRID.end, [(0, GRID.end, "=1+1")])
    save(tmp_path / "a.wav", grid=replace(GRID, tiers=(words, GRID.tiers[1])))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for _ in range(2):
        stopnet.annotate(tmp_path, output=tmp_path)
    assert all(path.read_bytes() == content for path, content in before.items())
    assert sorted(path.name for path in tmp_path.glob("*.TextGrid")) == ["a.TextGrid", "a.stopnet.TextGrid"]
    assert {row["word"] for row in table(tmp_path)} == {"'=1+1"}


@pytest.mark.parametrize("labels", ["textgrid", "phn", "none"])
def test_the_correction_loop(tmp_path, labels):
    audio = save(tmp_path / "in" / "a.wav", grid=labels == "textgrid" and GRID)
    output = tmp_path / "out"
    if labels == "phn":
        shutil.copy(UTTERANCE.path.with_suffix(".phn"), audio.with_suffix(".phn"))
    first = [row for row in stopnet.annotate(audio, output=output) if row["vot_ms"] is not None]
    grid = read_textgrid(output / "a.TextGrid")
    burst = first[0]["burst"]
    marks = next(tier for tier in grid.tiers if tier.name == "VOT")
    moved = interval_tier(
        "VOT", 0, grid.end, [(burst - 0.03, burst, "neg"), *[entry for entry in marks.entries if entry[2]][1:]]
    )
    write_textgrid(
        output / "a.TextGrid", replace(grid, tiers=tuple(moved if tier is marks else tier for tier in grid.tiers))
    )
    edited = (output / "a.TextGrid").read_bytes()
    second = [row for row in stopnet.annotate(audio, output=output, marks="VOT") if row["vot_ms"] is not None]
    assert [row["vot_ms"] for row in second] == [-30.0, *(row["vot_ms"] for row in first[1:])]
    stopnet.annotate(audio, output=output)
    assert (output / "a.TextGrid").read_bytes() == edited


def test_the_users_own_models(tmp_path, main_run, frame_run, clean):
    rows = stopnet.annotate(save(tmp_path / "a.wav"), output=tmp_path / "out", models=[main_run, frame_run])
    assert rows[0]["model_version"] != clean[True][0]["model_version"] and [row["burst"] for row in rows] == [
        row["burst"] for row in clean[True]
    ]
    assert "manner_stop-closure" in (tmp_path / "out" / "a.frames.csv").read_text()


def test_measures_that_come_from_labels_and_closures(tmp_path):
    stressed = with_phones(lambda label: label + "1" if label[:1] in ("A", "E", "I", "O", "U") else label)
    rows = stopnet.annotate(save(tmp_path / "a.wav", grid=stressed))
    errors = []
    for row, stop in zip(rows, find_stops(UTTERANCE, load_phones("timit")), strict=True):
        before_vowel = row["following_phone"].endswith("1")
        assert row["stress"] == (1 if before_vowel else None)
        duration = (stop.following.end - stop.following.start) / 16
        assert row["vowel_ms"] == (pytest.approx(duration, abs=0.06) if before_vowel else None)
        if row["place"]:
            chances = {name[2:]: value for name, value in row.items() if name.startswith("p_")}
            assert row["confidence"] == chances[row["place"]] == max(chances.values())
            assert sum(chances.values()) == pytest.approx(1, abs=2e-4)
        if row["closure_ms"] and stop.landmarks.burst and stop.landmarks.voicing_offset:
            errors.append(abs(row["closure_ms"] - (stop.landmarks.burst - stop.landmarks.voicing_offset) / 16))
    assert len(errors) >= 3 and np.median(errors) < 8 and any(row["stress"] for row in rows)
    ipa = with_phones(lambda label: {"P": "p", "T": "ˈt", "K": "k", "B": "b", "D": "d", "G": "ɡ"}.get(label, "ˌa"))
    rows = stopnet.annotate(save(tmp_path / "a.wav", grid=ipa))
    assert {row["stress"] for row in rows} - {None} == {2}
    labels = {row[name] for row in rows for name in ("phone", "previous_phone", "following_phone")}
    assert {"a", "t"} <= labels <= {*"ptkbdɡa", ""}


def test_a_model_of_whole_phones_hears_what_it_was_trained_on(tmp_path, timit_tree):
    corpus = ["corpus=timit", f"corpus.root={timit_tree}", "tokens.interval=phone", "head.schedule.epochs=0"]
    train(tmp_path, *corpus, *QUICK_GMM)
    tested = table(tmp_path, "predictions.csv")
    annotator = stopnet.Annotator(tmp_path)
    rows = {(row["file"], round(row["start"] * 16000)): row for row in annotator(*{token["file"] for token in tested})}
    temperature = stopnet.load(tmp_path).temperatures["product"][0]
    for token in tested:
        scores = torch.tensor([float(token[f"product_{place}"]) for place in ("labial", "alveolar", "velar")])
        row = rows[token["file"], round(float(token["start"]) * 16000)]
        assert row["p_labial"] == pytest.approx(float((scores / temperature).softmax(0)[0]), abs=2e-3)


def test_acoustic_measures_on_known_signals(tmp_path):
    time = np.arange(16000) / 16000
    voice = sum(np.sin(2 * np.pi * 123 * harmonic * time) / harmonic for harmonic in range(1, 9))
    level = np.select([time < 0.42, time < 0.5, time < 0.51], [0, 0.05, 0], 0.2)
    burst = np.sin(2 * np.pi * 3000 * time) * ((time > 0.49) & (time < 0.52))
    audio = Audio.open(save(tmp_path / "a.wav", voice * level, grid=None))
    at = torch.tensor([8000.0]).double()
    assert float(pitch.f0(audio, at + 160)) == pytest.approx(123, abs=0.5) and pitch.f0(audio, at - 7000).isnan()
    noise = np.random.default_rng(0).normal(size=16000)
    step = Audio.from_array("step", noise * np.where(time < 0.5, 0.001, 0.1), 16000)
    assert bursts.sharpen_bursts(step, torch.cat([at - 64, at + 16, at + 800]), 6.0).tolist() == [8000, 8000, 8800]
    centre, deviation, *_ = spectra.spectral_moments(Audio.open(save(tmp_path / "b.wav", 0.5 * burst, grid=None)), at)[
        0
    ]
    assert centre == pytest.approx(3000, abs=10) and deviation < 100
