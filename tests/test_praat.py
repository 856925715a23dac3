"""Praat itself is the oracle for its files, its times and its pitch."""

from pathlib import Path

import av
import numpy as np
import parselmouth
import pytest
import scipy.signal
import soundfile
import torch
from encoding import encode, lag, saved
from parselmouth.praat import call
from studies import GRID, SPEECH, UTTERANCES

from stopnet import StopnetError
from stopnet.acoustics.pitch import f0
from stopnet.audio.audio import Audio
from stopnet.labels.praat_times import on_clock
from stopnet.labels.textgrid import TextGrid, Tier, interval_tier, read_textgrid, write_textgrid


@pytest.mark.parametrize("layout", ["binary file", "chronological text file", "short text file"])
def test_every_layout_of_a_textgrid(tmp_path, layout):
    odd = interval_tier("ʈ é", 0, GRID.end, [(0.5, 1 / 1.5, 'a "b"\n! 1 𝄞'), (1, 2, "é")])
    points = Tier("points", 0, GRID.end, ((0.5, 0.5, ""), (1.25, 1.25, "kʰ")), points=True)
    grid = TextGrid(0, GRID.end, (*GRID.tiers, odd, points, Tier("none", 0, GRID.end, (), points=True)))
    path = tmp_path / "a.TextGrid"
    write_textgrid(path, grid)
    call(parselmouth.read(str(path)), f"Save as {layout}", str(path))
    assert read_textgrid(path) == grid
    path.write_bytes(path.read_bytes()[:301])
    with pytest.raises(StopnetError, match=r"a\.TextGrid"):
        read_textgrid(path)


def from_its_tenth_frame(path):
    with av.open(str(path)) as container:
        return path.read_bytes()[[packet.pos for packet in container.demux()][10] :]


@pytest.mark.parametrize("kind", ["xing", "bare", "tagged", "cut", "stray"])
@pytest.mark.parametrize("rate", [8000, 16000, 22050, 44100, 48000])
def test_marks_made_on_an_mp3_land_on_the_same_sound(tmp_path, rate, kind):
    options = {"write_xing": "0", "id3v2_version": "0"} if kind in ("bare", "cut") else {}
    content = encode("mp3", "libmp3lame", rate, bit_rate=32000, **options)
    path = saved(tmp_path, "a.mp3", content + b"TAG" + bytes(125) if kind == "tagged" else content)
    if kind == "cut":
        path.write_bytes(from_its_tenth_frame(path))
    if kind == "stray":
        path.write_bytes(content.replace(from_its_tenth_frame(path), b"x" * 333 + from_its_tenth_frame(path)))
    sound = parselmouth.Sound(str(path))
    audio = Audio.open(path)
    grid = TextGrid(0, sound.duration, (interval_tier("vot", 0, sound.duration, [(1.5, 2.5, "pos")]),))
    adopted, notices = on_clock(audio.clock, Path("a.TextGrid"), grid)
    start, end, _ = adopted.tiers[0].entries[1]
    marked = scipy.signal.resample_poly(sound.values[0], 16000, rate)[24000:40000]
    assert abs(lag(audio.read(round(16000 * start), round(16000 * end)), marked)) <= 1
    assert adopted.end == audio.clock.duration and "Praat's times" in notices[0] and not audio.fits_praat
    assert on_clock(audio.clock, Path("a.TextGrid"), adopted) == (adopted, [])


@pytest.mark.parametrize("is_cut", [False, True])
def test_marks_are_doubtful_where_praats_times_for_an_mp3_cannot_be_known(annotator, tmp_path, is_cut):
    path = saved(tmp_path, "a.mp3", encode("mp3", "libmp3lame", 44100, bit_rate=64000))
    if is_cut:
        with av.open(str(path)) as container:
            first_byte = next(container.demux()).pos
        path.write_bytes(path.read_bytes()[:first_byte] + from_its_tenth_frame(path))
    duration = parselmouth.Sound(str(path)).duration
    grid = TextGrid(0, duration, (interval_tier("vot", 0, duration, [(1.5, 1.55, "pos")]),))
    write_textgrid(tmp_path / "a.TextGrid", grid)
    (row,) = annotator(path, marks="vot")
    assert (row["status"], row["doubt"]) == (("doubtful", "marked in a cut MP3") if is_cut else ("ok", ""))


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "AU", "NIST", "FLAC", "CAF", "W64"])
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
def test_which_files_praat_opens(tmp_path, kind, subtype):
    path = tmp_path / "a.audio"
    soundfile.write(path, SPEECH, 16000, subtype, format=kind)
    try:
        opens = np.allclose(parselmouth.Sound(str(path)).values[0], SPEECH, atol=1e-4)
    except parselmouth.PraatError:
        opens = False
    assert Audio.open(path).fits_praat == opens


def test_praat_cannot_open_a_wav_whose_recorder_never_wrote_its_size(tmp_path):
    path = tmp_path / "a.wav"
    soundfile.write(path, SPEECH, 16000)
    path.write_bytes(path.read_bytes()[:40] + bytes(4) + path.read_bytes()[44:])
    with pytest.raises(parselmouth.PraatError):
        parselmouth.Sound(str(path))
    assert not Audio.open(path).fits_praat


def test_pitch_at_the_start_of_vowels():
    octaves = []
    for utterance in UTTERANCES[::4]:
        pitch = parselmouth.Sound(str(utterance.path)).to_pitch()
        onsets = [start for start, end, label in utterance.phones if label[0] in "aeiou" and end - start > 960]
        ours = f0(Audio.open(utterance.path), torch.tensor(onsets).double()).numpy()
        praats = np.array([pitch.get_value_at_time(onset / 16000 + 0.02) for onset in onsets])
        octaves += list(np.abs(np.log2(ours / praats))[~np.isnan(praats)])
    given = np.array(octaves)[~np.isnan(octaves)]
    assert len(given) > 0.85 * len(octaves) > 150 and (given > 0.5).mean() <= 0.02 and np.median(given) < 0.01
