"""Audio as phones, messaging apps and laboratories leave it."""

import os
import socket

import numpy as np
import parselmouth
import pytest
import soundfile
from conftest import ROOT
from encoding import encode, lag, saved
from studies import SPEECH, UTTERANCES

from stopnet import StopnetError
from stopnet.audio import track
from stopnet.audio.audio import Audio, probe, read_audio
from stopnet.audio.decoding import Decoder

FORMATS = {
    "a.m4a": lambda: encode("ipod", "aac", 44100),
    "a.mp4": lambda: encode("mp4", "aac", movflags="frag_keyframe+empty_moov"),
    "a.mov": lambda: encode("mov", "aac"),
    "a.aac": lambda: encode("adts", "aac", 16000),
    "a.webm": lambda: encode("webm", "libopus"),
    "narrow.webm": lambda: encode("webm", "libopus", 16000, piped=True),
    "a.opus": lambda: encode("ogg", "libopus", 16000),
    "a.wma": lambda: encode("asf", "wmav2", 44100),
    "a.mp3": lambda: encode("mp3", "libmp3lame", 44100),
    "a.caf": lambda: encode("caf", "pcm_s24le"),
    "piped.flac": lambda: encode("flac", "flac", piped=True),
    "piped.wav": lambda: encode("wav", "pcm_s16le", piped=True),
    "a.amr": lambda: (ROOT / "tests" / "si836.amr").read_bytes(),  # by SoX, with pauses that hold no frames of speech
}


@pytest.mark.parametrize("name", FORMATS)
def test_a_format_is_read_whole_and_on_time(tmp_path, name):
    path = saved(tmp_path, name, FORMATS[name]())
    samples = read_audio(path)
    assert abs(lag(samples)) <= 2 and -16 <= len(samples) - len(SPEECH) < 1100
    assert abs(probe(path)[0].length - len(samples)) < 1100


CODECS = [
    *(("ogg", "libopus", rate) for rate in (48000, 16000, 8000)),
    *((container, "libopus", rate) for container in ("webm", "mp4") for rate in (48000, 16000)),
    *((container, "aac", rate) for container in ("ipod", "adts", "matroska") for rate in (44100, 16000)),
    *((container, "libmp3lame", rate) for container in ("mp3", "matroska") for rate in (44100, 16000)),
    ("asf", "wmav2", 44100),
    ("ipod", "alac", 44100),
    ("flac", "flac", 22050),
    ("wv", "wavpack", 96000),
]


@pytest.mark.parametrize(("container", "codec", "rate"), CODECS)
def test_a_click_keeps_its_time(tmp_path, container, codec, rate):
    click = np.zeros(16000)
    click[7992:8009] = 0.5 * np.hanning(17)
    for piped in (False, True) if container in ("ogg", "webm", "matroska", "flac") else (False,):
        audio = Audio.open(saved(tmp_path, "click", encode(container, codec, rate, piped, click)))
        assert abs(int(audio.read(0, audio.length).argmax()) - 8000) <= 2 and not audio.notices


def test_tags_need_not_be_unicode(tmp_path):
    tag = b"INFOINAM" + (4).to_bytes(4, "little") + b"\xe9t\xe9\0"
    content = encode("wav", "pcm_s16le", 16000) + b"LIST" + len(tag).to_bytes(4, "little") + tag
    assert lag(read_audio(saved(tmp_path, "a.wav", content))) == 0


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in ("piped.wav", "narrow.webm", "piped.flac")])
def test_a_cut_file_is_read_to_the_cut_and_called_truncated(tmp_path, name):
    content = FORMATS[name]()
    path = saved(tmp_path, name, content[: len(content) * 2 // 3])
    if name in ("a.m4a", "a.mov"):  # whose index comes last
        with pytest.raises(StopnetError, match=f"{name}: truncated"):
            read_audio(path)
        return
    audio = Audio.open(path)
    assert abs(lag(audio.read(0, audio.length))) <= 2 and audio.length > len(SPEECH) / 3
    assert [notice.split(": ")[1] for notice in audio.notices] == ["truncated"]


def test_a_voice_note_needs_no_end_flag(tmp_path):
    content = FORMATS["a.opus"]()
    whole_pages = content[: content.rindex(b"OggS")]
    assert lag(read_audio(saved(tmp_path, "note.opus", whole_pages))) == 0


def test_an_mp3_without_a_length_is_read_past_its_estimate(tmp_path):
    dense = encode("mp3", "libmp3lame", 44100, samples=SPEECH[:8000], write_xing="0", id3v2_version="0")
    soundfile.write(tmp_path / "sparse.mp3", np.zeros(44100 * 8), 44100, bitrate_mode="VARIABLE")
    content = dense + (tmp_path / "sparse.mp3").read_bytes() + b"TAG" + bytes(125)
    assert len(read_audio(saved(tmp_path, "a.mp3", content))) > 8.5 * 16000


@pytest.mark.parametrize("stated", [0, 16000])
@pytest.mark.parametrize("kind", ["WAV", "AIFF", "RF64", "CAF"])
def test_audio_past_a_stale_header_is_read_but_tags_are_not(tmp_path, kind, stated):
    path = tmp_path / "a.audio"
    soundfile.write(path, SPEECH[:stated], 16000, format=kind)
    content = path.read_bytes()
    for extra in (b"LIST" + (9000).to_bytes(4, "little") + b"x" * 9000, b"ID3" + b"x" * 9000, bytes(9000)):
        assert not stated or len(read_audio(saved(tmp_path, "tagged.audio", content + extra))) == stated
    order = ">i2" if kind in ("AIFF", "CAF") else "<i2"
    path.write_bytes(content + (SPEECH[stated:] * 32768).astype(order).tobytes())
    np.testing.assert_array_equal(read_audio(path), SPEECH)
    assert probe(path)[0].length == len(SPEECH)
    assert not stated or "header is stale" in Audio.open(path).notices[0]


def test_a_recording_past_the_limit_is_refused_without_being_decoded(tmp_path, monkeypatch):
    monkeypatch.setattr(Decoder, "blocks", None)
    path = saved(tmp_path, "long.wav", encode("wav", "pcm_u8", 8000, piped=True))
    os.truncate(path, 31 * 3600 * 8000)
    with pytest.raises(StopnetError, match=r"long\.wav: lasts over 30 hours"):
        read_audio(path)
    monkeypatch.setattr(track, "LONGEST_HOURS", 1 / 3600)
    for name in ("a.opus", "a.aac", "piped.flac", "narrow.webm"):
        with pytest.raises(StopnetError, match="lasts over"):
            read_audio(saved(tmp_path, name, FORMATS[name]()))


def glottograph(speech, shape):
    """A wave at Praat's pitch of the speech, wherever that is voiced, with noise and the larynx's slow movement."""
    pitch = parselmouth.Sound(speech, 16000).to_pitch(0.005)
    hertz = pitch.selected_array["frequency"]
    times = np.arange(len(speech)) / 16000
    phase = np.cumsum(np.interp(times, pitch.xs()[hertz > 0], hertz[hertz > 0])) / 16000 % 1
    wave = shape(phase) - shape(phase).mean()
    noise = 0.002 * np.random.default_rng(0).normal(size=len(speech))
    return 0.3 * wave * np.interp(times, pitch.xs(), hertz > 0) + 0.1 * np.sin(20 * times) + noise


@pytest.mark.parametrize("shape", [lambda phase: 1 - phase, lambda phase: (1 - 4 * phase**2).clip(min=0)])
def test_a_glottograph_is_left_out_of_the_mix(shape):
    audio = Audio.from_array("a", np.stack([glottograph(SPEECH, shape), SPEECH]), 16000)
    np.testing.assert_array_equal(audio.read(0, audio.length), SPEECH)
    assert "channel 1 is like a glottograph" in audio.notices[0] and not audio.channel(2).notices


def test_a_second_speaker_or_microphone_stays_in_the_mix():
    other = np.resize(soundfile.read(UTTERANCES[21].path)[0], len(SPEECH))
    echoes = 0.05 * np.random.default_rng(0).normal(size=4000) * np.exp(-np.arange(4000) / 700)
    for second in (other, SPEECH + np.convolve(SPEECH, echoes)[: len(SPEECH)]):
        assert Audio.from_array("a", np.stack([SPEECH, second]), 16000).microphones == [1, 2]


def test_a_playlist_is_never_followed(tmp_path):
    saved(tmp_path, "a.mp3", FORMATS["a.mp3"]())
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in ("a.mp3", tmp_path / "a.mp3", f"http://127.0.0.1:{server.getsockname()[1]}/a.mp3"):
            lists = [
                f"ffconcat version 1.0\nfile {target}\n",
                f"#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:4,\n{target}\n#EXT-X-ENDLIST\n",
            ]
            for name, text in zip(("list.wav", "list.m3u8"), lists, strict=True):
                with pytest.raises(StopnetError, match="not readable as audio"):
                    read_audio(saved(tmp_path, name, text.encode()))
        with pytest.raises(BlockingIOError):
            server.accept()
