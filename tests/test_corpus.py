"""Audio, labels and phone sets as users have them."""

import json
import unicodedata
from collections import Counter

import numpy as np
import pytest
import scipy.signal
import soundfile
import torch
from conftest import SENTENCE

from stopnet import StopnetError
from stopnet.audio.audio import Audio, read_audio
from stopnet.audio.clock import Clock
from stopnet.corpus.reading import by_recording
from stopnet.corpus.source import Source
from stopnet.corpus.timit import read_labels, read_timit
from stopnet.features import SurfaceFeatures
from stopnet.labels.aligned import Layout, read_aligned
from stopnet.labels.fit import check_overrun
from stopnet.labels.textgrid import TextGrid, Tier, interval_tier, read_textgrid, write_textgrid
from stopnet.landmarks.table import LandmarkTable
from stopnet.phonetics.articulation import read_feature_table
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.utterance import Interval, Utterance
from stopnet.tokens.selection import Selection
from stopnet.tokens.spans import Span


@pytest.mark.parametrize(
    ("context", "include_sa", "total"), [("cv", False, 214), ("cv", True, 243), ("vc", False, 215), ("vc", True, 282)]
)
def test_token_counts(context, include_sa, total):
    corpus = Source(include_sa=include_sa).read()
    selection = Selection(context=context)
    assert sum(not selection.objection(stop, corpus.phones) for stop in selection.candidates(corpus)) == total


def test_timit_tree_is_read_once_with_its_split(timit_tree):
    utterances = read_timit(timit_tree)
    assert Counter(each.split for each in utterances) == {"train": 40, "development": 8, "core": 8, "test": 8}
    sentence = next(each for each in utterances if each.speaker == "fvmh0" and each.path.name == "SX26.WAV")
    assert torch.equal(read_audio(sentence.path), read_audio(SENTENCE))


def test_the_ldcs_own_sphere_file(data):
    assert torch.equal(read_audio(data / "sphere" / "SX26.WAV"), read_audio(SENTENCE))


@pytest.mark.parametrize(
    ("text", "cause"), [("0 10 h#\nten 20 p\n", "line 2"), ("0 10 h#\n5 20 p\n", "backwards"), ("", "no labels")]
)
def test_broken_label_files_are_named(tmp_path, text, cause):
    (tmp_path / "a.phn").write_text(text)
    with pytest.raises(StopnetError, match=f"a.phn.*{cause}"):
        read_labels(tmp_path / "a.phn")


def test_resampling_a_stream_matches_the_tone(tmp_path):
    soundfile.write(tmp_path / "a.wav", 0.5 * np.sin(2 * np.pi * 997 * np.arange(44100 * 21) / 44100), 44100, "FLOAT")
    expected = 0.5 * np.sin(2 * np.pi * 997 * np.arange(16000 * 21) / 16000)
    np.testing.assert_allclose(read_audio(tmp_path / "a.wav")[200:-200], expected[200:-200], atol=2e-4)


def test_channels_neither_cancel_nor_vanish(tmp_path):
    speech = read_audio(SENTENCE).numpy()
    for other in (-speech, 0 * speech):
        soundfile.write(tmp_path / "a.wav", np.stack([other, speech], 1), 16000, "FLOAT")
        assert read_audio(tmp_path / "a.wav").std() > 0.49 * speech.std()
        np.testing.assert_array_equal(read_audio(tmp_path / "a.wav", 2), speech)
    with pytest.raises(StopnetError, match="no channel 3"):
        read_audio(tmp_path / "a.wav", 3)


@pytest.mark.parametrize("kind", ["WAV", "FLAC", "NIST", "AIFF", "OGG"])
def test_training_refuses_truncated_audio(tmp_path, kind):
    path = tmp_path / "cut.audio"
    soundfile.write(path, scipy.signal.resample_poly(read_audio(SENTENCE), 3, 1), 48000, format=kind)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(StopnetError, match=r"cut\.audio: truncated"):
        next(by_recording([Utterance("ann", path, ())], "Reading"))


def test_reading_past_the_ends_gives_zeros():
    audio = Audio.open(SENTENCE)
    whole = read_audio(SENTENCE)
    assert torch.equal(audio.read(-5, audio.length + 7), torch.nn.functional.pad(whole, (5, 7)))
    assert not audio.read(-50, -10).any() and not audio.read(audio.length + 5, audio.length + 9).any()


def test_textgrids_read_as_praat_reads_them(data):
    expected = json.loads((data / "textgrids" / "expected.json").read_text("utf-8"))
    assert len(expected) == 68
    for name, tiers in expected.items():
        found = read_textgrid(data / "textgrids" / name).tiers
        assert [tier.name for tier in found] == [tier["name"] for tier in tiers], name
        for read, tier in zip(found, tiers, strict=True):
            entries = tier.get("intervals") or [[time, time, text] for time, text in tier.get("points", [])]
            assert [entry[2] for entry in read.entries] == [entry[2] for entry in entries], name
            np.testing.assert_allclose(
                [entry[:2] for entry in read.entries], [entry[:2] for entry in entries], atol=1e-6
            )


def test_textgrid_round_trip_and_short_layout(tmp_path):
    words = interval_tier('a "b"', -0.1, 1.0, [(1e-05, 1 / 3, 'ʈ "x" = 3\n! [1]')])
    grid = TextGrid(-0.1, 1.0, (words, Tier("points", -0.1, 1.0, ((0.5, 0.5, ""),), True)))
    write_textgrid(tmp_path / "long", grid)
    assert read_textgrid(tmp_path / "long") == grid
    header = 'File type = "ooTextFile"\nObject class = "TextGrid"\n\n'
    short = header + '0\n2\n<exists>\n1\n"IntervalTier"\n"p"\n0\n2\n1\n0\n2\n"é"\n'
    (tmp_path / "short").write_text(short, "utf-16", newline="\r\n")
    assert read_textgrid(tmp_path / "short").tiers[0].entries == ((0, 2, "é"),)
    (tmp_path / "short").write_text(short[:-5])
    with pytest.raises(StopnetError, match="broken"):
        read_textgrid(tmp_path / "short")


def aligned(names, end=1.0, **layout):
    grid = TextGrid(0, end, tuple(interval_tier(name, 0, end, [(0, end, name)]) for name in names))
    return list(read_aligned([SENTENCE], SENTENCE, grid, Layout(**layout)).values())


@pytest.mark.parametrize(
    ("names", "layout", "expected"),
    [
        (["words", " phones "], {}, [("dr1-fvmh0", "phones", "words")]),
        (["ORT-MAU", "KAN-MAU", "MAU"], {"speaker_pattern": r"-(\w+)/"}, [("fvmh0", "MAU", "ORT-MAU")]),
        (
            ["A - phone", "A - word", "B - phone", "B - word"],
            {},
            [("A", "A - phone", "A - word"), ("B", "B - phone", "B - word")],
        ),
        (["p", "word"], {"tier": "p"}, [("dr1-fvmh0", "p", "word")]),
        (["ORT-MAU", "KAS-MAU", "MAU"], {"tier": "MAU"}, [("dr1-fvmh0", "MAU", "ORT-MAU")]),
        (["phone", "word", "phone ", "text"], {"tier": "3", "word_tier": "4"}, [("dr1-fvmh0", "phone", "text")]),
    ],
)
def test_tiers_and_speakers_are_found(names, layout, expected):
    assert [(each.speaker, each.phones[0].label, each.words[0].label) for each in aligned(names, **layout)] == expected


def test_tier_and_length_errors_give_the_facts():
    for names, tier in ((["one", "two"], "three"), (["phones", "segments"], None)):
        with pytest.raises(StopnetError, match=f"Tiers found: 1 '{names[0]}', 2 '{names[1]}'"):
            aligned(names, tier=tier)
    with pytest.raises(StopnetError, match=r"3\.00 s.*1\.00 s"):
        check_overrun(SENTENCE, aligned(["phones"], 3.0)[0].phones, Clock(16000))


@pytest.mark.parametrize(
    ("name", "label", "kind", "place"),
    [
        *[("arpabet", "K", "stop", "velar"), ("arpabet", "Ah0", "vowel", ""), ("timit", "tcl", "closure", "alveolar")],
        *[("ipa", "t̪ʰː", "stop", "dental"), ("ipa", "ʈː", "stop", "retroflex"), ("ipa", "tʃ", "affricate", "")],
        *[("ipa", "ṭ", "stop", "retroflex"), ("ipa", "ˈãɪ", "vowel", ""), ("xsampa", "t_d_h", "stop", "dental")],
        *[("xsampa", "t`", "stop", "retroflex"), ("xsampa", "{:", "vowel", ""), ("marathi", "kʰ", "unknown", "")],
    ],
)
def test_phone_sets(name, label, kind, place):
    for form in ("NFC", "NFD"):
        assert load_phones(name)[unicodedata.normalize(form, label)][:2] == (kind, place)


def test_a_users_phone_set_and_feature_table(tmp_path):
    (tmp_path / "own.yaml").write_text("classes: {front: [no, 2], back: [q]}\nvowels: [a]\n")
    phones = load_phones(str(tmp_path / "own.yaml"))
    assert phones.places == ["front", "back"] and phones["no"].place == "front"
    (tmp_path / "own.csv").write_text("phone;open\nq;no\na;yes\n", "utf-8-sig")
    table = read_feature_table(tmp_path / "own.csv")
    utterance = Utterance("s", SENTENCE, (Interval(0, 10, "a"), Interval(20, 30, "q")))
    assert table.targets()[table.phones_at(utterance, torch.tensor([5, 15, 20]), phones)][:, 0].tolist() == [1, -1, 0]
    with pytest.raises(StopnetError, match=r"sx26\.flac.*'zz'"):
        table.phones_at(Utterance("s", SENTENCE, (Interval(0, 10, "zz"),)), torch.tensor([5]), phones)


@pytest.mark.parametrize(
    ("interval", "expected"),
    [
        ("cv-full-b60", [1000, 1960]),
        ("cv-full-bt20", [1000, 1820]),
        ("cv-tv", [1500, 2000]),
        ("vc-tv", [100, 500]),
        ("clip-10-20", [840, 1320]),
    ],
)
def test_intervals(interval, expected):
    assert (
        Span(interval).bounds(LandmarkTable.from_rows([(1000, 1500, 500, 2000, 100)]), torch.zeros(1, 2))[0].tolist()
        == expected
    )


def test_a_segment_is_widened_by_half_a_window_and_to_four_frames():
    audio = Audio.open(SENTENCE)
    segments = Span().cut(audio, torch.tensor([[9000.0, 9960], [9000, 9016]]), SurfaceFeatures())
    assert segments.lengths.tolist() == [1200, 480]
    assert np.corrcoef(segments.waveforms[0], audio.read(8880, 10080))[0, 1] > 0.999999
