"""Audio as phones, messaging apps and crashed recorders leave it."""

import io
import socket

import av
import numpy as np
import pytest
import scipy.signal
import soundfile
from conftest import ROOT
from studies import SPEECH

from stopnet import StopnetError
from stopnet.corpus.audio import probe, read_audio


class Pipe(io.BytesIO):
    """A writer cannot go back in it to finish a header."""

    seek = None

    def seekable(self):
        return False


def encode(container, codec, rate=48000, piped=False, samples=SPEECH, **options):
    target = Pipe() if piped else io.BytesIO()
    with av.open(target, "w", container, options) as output:
        stream = output.add_stream(codec, rate, layout="mono")
        stream.bit_rate = 64000
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
        frame.sample_rate = 16000
        frame.pts = 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return target.getvalue()


def saved(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    return tmp_path / name


def lag(samples):
    return int(scipy.signal.correlate(samples.numpy(), SPEECH).argmax()) - len(SPEECH) + 1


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
    assert abs(probe(path)[0] - len(samples)) < 1100


@pytest.mark.parametrize("name", [name for name in FORMATS if name not in ("piped.wav", "narrow.webm")])
def test_a_cut_file_is_called_truncated(tmp_path, name):
    content = FORMATS[name]()
    with pytest.raises(StopnetError, match=f"{name}: truncated"):
        read_audio(saved(tmp_path, name, content[: len(content) * 2 // 3]))


def test_a_voice_note_needs_no_end_flag(tmp_path):
    content = FORMATS["a.opus"]()
    whole_pages = content[: content.rindex(b"OggS")]
    assert lag(read_audio(saved(tmp_path, "note.opus", whole_pages))) == 0


def test_an_mp3_without_a_length_is_read_past_its_estimate(tmp_path):
    dense = encode("mp3", "libmp3lame", 44100, samples=SPEECH[:8000], write_xing="0", id3v2_version="0")
    soundfile.write(tmp_path / "sparse.mp3", np.zeros(44100 * 8), 44100, bitrate_mode="VARIABLE")
    content = dense + (tmp_path / "sparse.mp3").read_bytes() + b"TAG" + bytes(125)
    assert len(read_audio(saved(tmp_path, "a.mp3", content))) > 8.5 * 16000


@pytest.mark.parametrize("kind", ["WAV", "AIFF", "RF64"])
def test_a_stale_header_is_named_but_tags_are_not_audio(tmp_path, kind):
    path = tmp_path / "a.audio"
    soundfile.write(path, SPEECH[:16000], 16000, format=kind)
    content = path.read_bytes()
    for extra in (b"LIST" + (9000).to_bytes(4, "little") + b"x" * 9000, b"ID3" + b"x" * 9000, bytes(9000)):
        assert len(read_audio(saved(tmp_path, "tagged.audio", content + extra))) == 16000
    path.write_bytes(content + (SPEECH[16000:48000] * 32768).astype(np.int16).tobytes())
    with pytest.raises(StopnetError, match=r"header is stale.*1\.00 s.*3\.00 s"):
        read_audio(path)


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
