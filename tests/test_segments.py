"""`--segments`: a row for every phone, held to Praat and to sounds whose answers are known."""

from pathlib import Path

import numpy as np
import pandas
import parselmouth
import pytest
import scipy.signal
from conftest import refusal
from parselmouth.praat import call
from reviews import Tab
from studies import SPEECH, UTTERANCE, save, snapshot, table
from study_steps import RESULTS, run, two_speakers
from word_lists import session, spoken_words, word_list, write

import stopnet
from stopnet.alignment import words as aligned_words
from stopnet.audio.decoding import Decoder
from stopnet.commands import main
from stopnet.labels.textgrid import TextGrid, interval_tier
from stopnet.measuring.requested import fricatives
from stopnet.study.tables.segment_summary import summarise_segments

pytestmark = pytest.mark.usefixtures("in_scratch_folder")
RATE = 44100


def voice(seconds=0.2, level=0.1):
    pulses = (np.arange(round(seconds * RATE)) % 350 == 0).astype(float)
    samples = scipy.signal.lfilter(*scipy.signal.butter(2, [100, 1500], "band", fs=RATE), pulses)
    return level * samples / samples.std()


def noise(low, high, seconds=0.12):
    white = np.random.default_rng(low).normal(size=round(seconds * RATE))
    return 0.1 * scipy.signal.sosfilt(scipy.signal.butter(4, [low, high], "band", fs=RATE, output="sos"), white)


def pause(seconds=0.1):
    return np.zeros(round(seconds * RATE))


def spoken(*phones, name="a.wav", channels=lambda samples: samples):
    """Save pairs of a label and its samples, over a faint hiss."""
    edges = np.cumsum([0, *(len(samples) for _, samples in phones)]) / RATE
    entries = [(start, end, label) for start, end, (label, _) in zip(edges, edges[1:], phones, strict=False)]
    samples = np.concatenate([samples for _, samples in phones])
    samples += 1e-4 * np.random.default_rng(0).normal(size=len(samples))
    grid = TextGrid(0.0, edges[-1], (interval_tier("phones", 0.0, edges[-1], entries),))
    return save(Path(name), channels(samples), RATE, grid=grid)


def sibilants(**more):
    phones = [("s", noise(7000, 14000)), ("ʃ", noise(2500, 7000, 0.3)), ("z", noise(5000, 12000) + voice(0.12, 0.03))]
    return spoken(("", pause()), *(each for phone in phones for each in (phone, ("a", voice()))), **more)


def praats_moments(path, row):
    middle = (row["start"] + row["end"]) / 2
    reach = min((row["end"] - row["start"]) / 4, 0.05)
    part = parselmouth.Sound(str(path)).extract_part(middle - reach, middle + reach, parselmouth.WindowShape.HAMMING)
    spectrum = part.to_spectrum()
    call(spectrum, "Filter (pass Hann band)", 550, row["band_high_hz"], 1)
    return [
        getattr(spectrum, f"get_{name}")(2)
        for name in ("centre_of_gravity", "standard_deviation", "skewness", "kurtosis")
    ]


@pytest.mark.parametrize("name", ["a.wav", "a.flac"])
def test_moments_are_praats_at_the_recordings_own_rate(annotator, monkeypatch, name):
    monkeypatch.setattr(fricatives, "_STRETCH", 16000 * 0.8)
    seeks = []
    span = Decoder.span
    monkeypatch.setattr(Decoder, "span", lambda *given: seeks.append(given) or span(*given))
    path = sibilants(name=name)
    rows = annotator(path, table="segments", target="s,ʃ,z")
    assert [row["phone"] for row in rows] == ["s", "ʃ", "z"] and len(seeks) == 2
    for row in rows:
        ours = [row[name] for name in ("cog_hz", "sd_hz", "skewness", "kurtosis")]
        assert ours == pytest.approx(praats_moments(path, row), rel=0.002, abs=0.01) and row["band_high_hz"] == 22050
    assert rows[0]["cog_hz"] > 9500 and 7000 < rows[0]["peak_hz"] < 14000 and 2500 < rows[1]["peak_hz"] < 7000


def test_the_chosen_channel_is_measured_and_a_failed_seek_shows_in_the_band(annotator, monkeypatch):
    expected = annotator(sibilants(), table="segments")[0]["cog_hz"]
    path = sibilants(name="b.wav", channels=lambda samples: np.stack([samples[::-1], samples], axis=1))
    assert annotator(path, table="segments", channel=2)[0]["cog_hz"] == expected
    monkeypatch.setattr(Decoder, "span", lambda *_: None)
    _, _, hush, *_ = annotator("a.wav", table="segments")
    assert hush["band_high_hz"] == 7200 and hush["cog_hz"] == pytest.approx(praats_moments("a.wav", hush)[0], rel=0.02)


def test_voicing_dips_closures_and_formants_of_known_sounds(annotator):
    affricate = np.concatenate([pause(0.06), noise(2500, 7000, 0.09)])
    between = [("β", voice(0.15, 0.1 / 10 ** (12 / 20))), ("p", voice(0.3, 0.001)), ("tʃ", affricate)]
    between += [("dʒ", noise(2500, 7000)), ("f", noise(1000, 9000, 0.01))]
    path = spoken(("tʃ", affricate), *(each for phone in between for each in (("a", voice()), phone)), ("a", voice()))
    first, vowel, lenited, _, hum, _, closed, _, unclosed, _, short, _ = annotator(path, table="segments")
    assert (vowel["kind"], vowel["duration_ms"], vowel["previous_phone"], vowel["cog_hz"]) == ("vowel", 200, "tʃ", None)
    assert vowel["voiced_share"] > 0.95 and vowel["formant_ceiling_hz"] == 5000 and lenited["f1_mid_hz"] is None
    assert lenited["voiced_share"] == 1 and lenited["dip_db"] == pytest.approx(12, abs=0.5)
    assert hum["voiced_share"] < 0.15 and hum["dip_db"] == pytest.approx(40, abs=1)
    assert [closed["closure_ms"], closed["frication_ms"]] == pytest.approx([60, 90], abs=4) and closed["cog_hz"] > 4000
    assert (first["closure_ms"], first["dip_db"], first["after_pause"]) == (None, None, True) and first["frication_ms"]
    assert (unclosed["closure_ms"], unclosed["frication_ms"], short["cog_hz"]) == (None, None, None)


def test_a_closure_joins_its_release_and_vowels_have_the_formants_of_stops_csv(annotator):
    rows = annotator(UTTERANCE.path, table="segments")
    stops = annotator(UTTERANCE.path)
    labels = ("start", "end", "phone", "word", "word_position", "previous_phone", "following_phone", "after_pause")
    assert [[*map(row.get, labels)] for row in rows if row["kind"] == "stop"] == [
        [*map(row.get, labels)] for row in stops
    ]
    vowels = {row["start"]: row["f2_mid_hz"] for row in rows if row["kind"] == "vowel"}
    pairs = [(vowels[stop["end"]], stop["f2_mid_hz"]) for stop in stops if stop["vowel_ms"] and stop["f2_mid_hz"]]
    assert len(pairs) > 2 and all(ours == pytest.approx(theirs, abs=1) for ours, theirs in pairs)
    path = spoken(("aa", voice()), ("tcl", pause(0.05)), ("ch", noise(2500, 7000)), ("aa", voice()))
    _, affricate, _ = annotator(path, table="segments", phones="timit")
    assert (affricate["phone"], affricate["closure_ms"], affricate["frication_ms"]) == ("ch", 50, 120)


def test_a_phone_in_audio_that_is_cut_off_has_no_measures(annotator):
    path = sibilants()
    path.write_bytes(path.read_bytes()[: 2 * round(0.8 * RATE)])
    rows = annotator(path, table="segments")
    assert [row["status"] for row in rows] == ["ok"] * 3 + ["doubtful"] * 3 and rows[-1]["doubt"] == "damaged audio"
    assert not any(row[name] is not None for row in rows[3:] for name in ("cog_hz", "voiced_share", "f1_mid_hz"))


@pytest.mark.parametrize("rate", [16000, 48000])
def test_a_muted_stretch_has_no_dip_spectrum_or_tracks(annotator, rate):
    """A dip of 0 dB would be that of a fully lenited stop."""
    samples = scipy.signal.resample_poly(SPEECH + 0.003, rate, 16000)
    samples[rate // 2 : 3 * rate] = 0
    path = save(Path("a.wav"), samples, rate)
    measures = {"stops": ["closure_dip_db"], "segments": ["dip_db", "cog_hz"], "tracks": ["intensity_db", "cpp_db"]}
    for name, columns in measures.items():
        muted = [row for row in annotator(path, table=name) if 0.6 < row.get("start", row.get("time")) < 2.6]
        assert {row[column] for row in muted for column in columns} == {None}


def test_a_target_switches_the_table_on_and_changes_no_value(annotator, capsys):
    path = sibilants()
    everything = annotator(path, table="segments")
    main(["annotate", str(path), "-o", str(RESULTS), "--target", "s,z,ɣ", "--no-frames", "--model", "landmarks"])
    printed = capsys.readouterr()
    assert "segments.csv has 2 phones" in printed.out and "'ɣ' is a phone, but none" in printed.err
    page = (RESULTS / "report.html").read_text("utf-8")
    assert "segments.csv has 2 phones, of which 2 are ok" in page and "f1_mid_hz" not in page
    assert all(f"<td>{row['cog_hz']:.1f}</td>" in page for row in everything if row["phone"] in "sz")
    as_text = [{name: "" if value is None else str(value) for name, value in row.items()} for row in everything]
    assert table(RESULTS, "segments.csv") == [row for row in as_text if row["phone"] in "sz"]
    assert [row["column"] for row in table(RESULTS, "segments_columns.csv")] == list(everything[0])
    assert "The other phones are a s z ʃ." in refusal("annotate", path, "-o", RESULTS, "--target", "x")
    run(annotator, reset="target")
    assert not list(RESULTS.glob("segments*")) and "segments.csv" not in (RESULTS / "report.html").read_text("utf-8")


def test_the_summary_of_phones_counts_every_row_and_takes_values_only_from_those_that_are_ok():
    lines = "phone,status,duration_ms,cog_hz,f1_mid_hz\ns,ok,90,7000,\ns,doubtful,5,100,\n'@:,ok,60,,500\n"
    phones = summarise_segments(Path(write("segments.csv", lines)))
    assert [(name, phone.count, phone.ok) for name, phone in phones.items()] == [("s", 2, 1), ("@:", 1, 1)]
    assert [values.tolist() for values in phones["s"].values.values()] == [[90], [7000], [], []]


def test_the_table_is_reused_and_says_what_it_lacks(annotator):
    ann, bob = two_speakers()
    metadata = write("speakers.csv", "speaker,kind\nann,=1+1\n")
    assert run(annotator, ann, segments=True, metadata=metadata) == 1
    before = snapshot(RESULTS)
    assert run(annotator, ann) == 0 and snapshot(RESULTS) == before
    phones = pandas.read_csv(RESULTS / "segments.csv")
    assert set(phones.metadata_kind) == {"'=1+1"} and "vowel" in set(phones.kind)
    assert len(annotator(ann, output=RESULTS, table="segments")) == len(phones)
    bob.with_suffix(".TextGrid").unlink()
    (warning,) = annotator.run([bob], output=RESULTS).tally.warnings
    assert warning.startswith(f"segments.csv lacks 1 recording(s), such as {bob}. They have neither")
    with pytest.raises(stopnet.StopnetError, match="There is no table 'phones'"):
        annotator(ann, table="phones")


def test_python_says_why_a_recording_has_no_phones(annotator, capsys):
    assert annotator(SPEECH, sample_rate=16000, table="segments") == []
    assert "neither phone labels nor aligned words (1):\n  array 1" in capsys.readouterr().err


def test_phones_have_their_items_and_follow_the_users_words(annotator, monkeypatch):
    monkeypatch.setattr(aligned_words, "SURE_ITEM", 2)
    confirmed, corrected, untouched, heard = (label for label, _, _ in spoken_words()[:4])
    run(annotator, session("ann/a.wav", 0, 1, 2), words=word_list(order=range(4)), segments=True)
    tab = Tab()
    for word, text in ((confirmed, confirmed), (corrected, heard)):
        tab.set_word(next(stop for stop in tab.stops() if stop["labels"]["word"] == word), text)
    run(annotator)
    cells = {(row["word"], row["condition"], row["status"], row["doubt"]) for row in table(RESULTS, "segments.csv")}
    assert cells == {
        (confirmed, "'=0", "ok", ""),
        (heard, "'=3", "doubtful", "aligned as another word"),
        (untouched, "'=2", "doubtful", "may be another item"),
    }
