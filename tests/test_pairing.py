"""Which labels belong to which recording, speaker and channel."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile
from conftest import as_textgrid
from studies import GRID, SPEECH, UTTERANCES, save, with_phones

import stopnet
from stopnet.corpus.pairing import find_recordings
from stopnet.corpus.source import Source
from stopnet.labels.textgrid import TextGrid, Tier, interval_tier, write_textgrid

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(scope="module")
def clean(annotator, tmp_path_factory):
    return annotator(save(tmp_path_factory.mktemp("clean") / "a.wav"))


def measures(rows):
    return [(row["burst"], row["vot_ms"], row["place"]) for row in rows]


@pytest.mark.parametrize(
    ("files", "pairs"),
    [
        (
            "in/Ta.wav in/ta.wav in/Ta.TextGrid in/ta.TextGrid",
            {"in/Ta.wav": "in/Ta.TextGrid", "in/ta.wav": "in/ta.TextGrid"},
        ),
        ("in/Ta.wav in/ta.wav in/ta.TextGrid", {"in/ta.wav": "in/ta.TextGrid"}),
        ("in/A.WAV in/a.textgrid", {"in/A.WAV": "in/a.textgrid"}),
        ("in/Ta.wav in/ta.wav in/TA.TextGrid", {}),
        (
            "in/x/a.wav in/y/a.wav al/x/a.TextGrid al/y/a.TextGrid",
            {"in/x/a.wav": "al/x/a.TextGrid", "in/y/a.wav": "al/y/a.TextGrid"},
        ),
        ("in/x/a.wav in/x/a.lab al/a.TextGrid", {"in/x/a.wav": "al/a.TextGrid"}),
        ("in/x/a.wav in/y/a.wav al/a.TextGrid", {}),
        ("in/x/a.wav in/y/a.wav in/y/a.TextGrid al/z/a.TextGrid", {"in/y/a.wav": "in/y/a.TextGrid"}),
        ("in/a.wav in/a.TextGrid al/a.TextGrid in/a.eaf", {"in/a.wav": "in/a.TextGrid"}),
        (
            "in/a.wav al/in/a.TextGrid al/x/a.TextGrid",
            {"in/a.wav": "al/in/a.TextGrid"},
        ),
        ("in/a.wav x/a.wav al/x/a.TextGrid", {}),
        ("in/é.wav al/e\u0301.TextGrid", {"in/é.wav": "al/e\u0301.TextGrid"}),
    ],
)
def test_pairing(files, pairs):
    for path in map(Path, files.split()):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    found = find_recordings(path for path in (Path("in"), Path("al")) if path.exists())
    assert {str(each.audio): str(each.labels[".textgrid"]) for each in found.recordings if each.labels} == pairs
    labels = {name for name in files.split() if not name.lower().endswith((".wav", ".lab", ".eaf"))}
    assert set(map(str, found.unused)) == labels - set(pairs.values())
    assert any(each.transcript for each in found.recordings) == (".lab" in files)


def test_an_aligners_two_folders_and_the_account_of_a_run(annotator, clean, capsys):
    save(Path("corpus/ann/a.wav"), grid=None)
    save(Path("corpus/ann/b.wav"), grid=None)
    save(Path("corpus/ann/quiet.wav"), 0 * SPEECH, grid=None)
    Path("corpus/ann/b.eaf").touch()
    write_textgrid(Path("aligned/ann/a.TextGrid"), GRID)
    write_textgrid(Path("aligned/ann/lost.TextGrid"), GRID)
    rows = annotator("corpus", "aligned", output="results")
    assert measures(row for row in rows if row["phone"]) == measures(clean) and Path("results/ann/a.TextGrid").exists()
    tally = capsys.readouterr().err
    assert "1 measured with labels, 2 from audio alone, 0 skipped" in tally and "read as arpabet" in tally
    assert all(name in tally for name in ("quiet.wav", "b.eaf", "lost.TextGrid"))
    assert annotator("corpus", output="results") == annotator("corpus", "aligned", "results", output="results") == rows
    assert len(Source("textgrid", "corpus", labels="aligned").read().utterances) == 1


def shifted(grid, seconds):
    tiers = [
        Tier(
            tier.name,
            seconds,
            grid.end + seconds,
            tuple((a + seconds, b + seconds, text) for a, b, text in tier.entries),
        )
        for tier in grid.tiers
    ]
    return TextGrid(seconds, grid.end + seconds, tuple(tiers))


@pytest.mark.parametrize(
    ("grid", "options", "cause"),
    [
        (shifted(GRID, 0.1), {}, "starts late"),
        (TextGrid(0, 1.0, (interval_tier("phones", 0, 1.0, list(GRID.tiers[1].entries)),)), {}, "far shorter"),
        (GRID, {"tier": "words"}, "words, not phones"),
        (replace(GRID, tiers=(replace(GRID.tiers[0], name="text"),)), {"tier": 1}, "words, not phones"),
        (GRID, {"tier": "7"}, "no interval tier"),
        (GRID, {"word_tier": "text"}, "no interval tier"),
    ],
)
def test_labels_that_cannot_belong_are_refused(annotator, grid, options, cause):
    save(Path("in/a.wav"), grid=grid)
    with pytest.raises(stopnet.SkippedFiles, match=f"a.TextGrid.*{cause}"):
        annotator("in", **options)
    with pytest.raises(stopnet.StopnetError, match=cause):
        Source("textgrid", "in", **{key: str(value) for key, value in options.items()}).read()


def test_an_empty_phone_tier_is_named(annotator, capsys):
    assert annotator(save(Path("a.wav"), grid=with_phones(lambda _: "")))
    assert "a.TextGrid: its phone tier is empty" in capsys.readouterr().err


@pytest.mark.parametrize(("gain", "bleed"), [(1.0, 0.0), (0.05, 0.1)])
def test_each_speaker_is_measured_on_their_own_channel(annotator, clean, gain, bleed, capsys):
    other = UTTERANCES[21]
    voice = np.zeros_like(SPEECH)
    samples = soundfile.read(other.path, frames=len(SPEECH))[0]
    voice[: len(samples)] = samples * SPEECH.std() / samples.std()
    tiers = [
        replace(GRID.tiers[1], name="A - phones"),
        replace(as_textgrid(other, GRID.end).tiers[1], name="B - phones"),
    ]
    stereo = np.stack([gain * (voice + bleed * SPEECH), SPEECH + bleed * voice], 1)
    audio = save(Path("in/a.wav"), stereo, subtype="FLOAT", grid=replace(GRID, tiers=tuple(tiers)))
    rows = annotator(audio)
    assert bleed or measures(row for row in rows if row["speaker"] == "A") == measures(clean)
    assert annotator(audio, channel=1) == [row for row in rows if row["speaker"] == "B"]
    assert "A speaks on channel 2" in capsys.readouterr().err
    assert [each.channel for each in Source("textgrid", "in").read().utterances] == [2, 1]
    save(audio, np.stack([SPEECH + voice] * 2, 1), subtype="FLOAT", grid=None)
    assert [each.channel for each in Source("textgrid", "in").read().utterances] == [None, None]
