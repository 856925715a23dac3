"""Damage costs only the stretch that is lost."""

import numpy as np
import pytest
import scipy.signal
from encoding import encode, lag, saved
from studies import SPEECH, save

from stopnet.audio.audio import Audio
from stopnet.audio.gaps import Stamps, gaps_in_stamps

LONG = np.concatenate([SPEECH, SPEECH[::-1]])
FILES = {
    "a.mp3": ("mp3", "libmp3lame", 44100, {}),
    "bare.mp3": ("mp3", "libmp3lame", 44100, {"write_xing": "0"}),
    "a.flac": ("flac", "flac", 16000, {}),
    "a.m4a": ("ipod", "aac", 44100, {}),
    "a.opus": ("ogg", "libopus", 48000, {}),
    "a.wma": ("asf", "wmav2", 44100, {}),
}


def encoded(name):
    container, codec, rate, options = FILES[name]
    return encode(container, codec, rate, samples=LONG, **options)


def assert_whole_but_for_its_losses(audio, clean, longest):
    """Every half second away from the losses lies where it does in the `clean` audio."""
    assert audio.lost and sum(end - start for start, end in audio.lost) <= longest * 16000
    assert "damaged or has a gap" in audio.notices[0] and not audio.fits_praat
    starts = [
        start
        for start in range(0, len(LONG) - 8000, 4000)
        if all(end + 1600 < start or start + 9600 < first for first, end in audio.lost)
    ]
    assert starts[-1] > audio.lost[0][1]
    for start in starts:
        assert abs(lag(audio.read(start, start + 8000), clean.read(start, start + 8000).numpy())) <= 16, start


@pytest.mark.parametrize("filling", ["zeros", "noise"])
@pytest.mark.parametrize("name", FILES)
def test_overwritten_bytes(tmp_path, name, filling):
    content = encoded(name)
    clean = Audio.open(saved(tmp_path, name, content))
    for seed, share in enumerate((0.3, 0.5, 0.77)):
        at = int(share * len(content))
        junk = bytes(900) if filling == "zeros" else np.random.default_rng(seed).bytes(900)
        audio = Audio.open(saved(tmp_path, name, content[:at] + junk + content[at + 900 :]))
        assert_whole_but_for_its_losses(audio, clean, longest=1.05 if name == "a.opus" else 0.8)


@pytest.mark.parametrize("name", ["a.mp3", "bare.mp3"])
def test_stray_bytes_in_an_mp3_cost_nothing(tmp_path, name):
    content = encoded(name)
    clean = Audio.open(saved(tmp_path, name, content))
    for seed in range(8):
        random = np.random.default_rng(seed)
        at = content.index(b"\xff\xfb", random.integers(3000, 40000))
        audio = Audio.open(saved(tmp_path, name, content[:at] + random.bytes(100 + 77 * seed) + content[at:]))
        assert audio.length == pytest.approx(clean.length, abs=420)
        assert_whole_but_for_its_losses(audio, clean, longest=0.15)


def test_an_mp3_that_states_its_length_shows_how_much_was_deleted(tmp_path):
    content = encoded("a.mp3")
    clean = Audio.open(saved(tmp_path, "a.mp3", content))
    audio = Audio.open(saved(tmp_path, "a.mp3", content[:20000] + content[23000:]))
    assert_whole_but_for_its_losses(audio, clean, longest=0.45)


@pytest.mark.parametrize(
    ("container", "codec", "longest"), [("webm", "libopus", 0.32), ("mp4", "aac", 0.33), ("ogg", "libopus", 1.35)]
)
def test_a_dropout(tmp_path, container, codec, longest):
    clean = Audio.open(saved(tmp_path, "clean", encode(container, codec, samples=LONG)))
    audio = Audio.open(saved(tmp_path, "call", encode(container, codec, samples=LONG, lost=(1.25, 1.55))))
    assert_whole_but_for_its_losses(audio, clean, longest)
    assert audio.lost[0][0] < 1.28 * 16000 and audio.lost[0][1] > 1.53 * 16000


def test_wavering_stamps_are_no_gap():
    decoded = np.arange(3000) * 0.02
    times = decoded * 1.0001 + np.random.default_rng(0).uniform(0, 0.014, 3000)
    assert gaps_in_stamps(Stamps(decoded, times)) == []
    (gap,) = gaps_in_stamps(Stamps(decoded, times + 0.06 * (decoded >= 20)))
    assert (gap.at, gap.seconds) == pytest.approx((20, 0.06), abs=0.005)


def test_samples_that_are_not_numbers_are_a_lost_stretch():
    samples = SPEECH.copy()
    samples[8000:8100] = np.nan
    audio = Audio.from_array("a", samples, 16000)
    assert audio.lost == [(8000, 8100)] and audio.read(0, audio.length).isfinite().all()


def test_mp3s_of_two_rates_can_be_joined(tmp_path):
    parts = [encode("mp3", "libmp3lame", rate, write_xing="0", id3v2_version="0") for rate in (44100, 22050)]
    assert Audio.open(saved(tmp_path, "a.mp3", b"".join(parts))).length == pytest.approx(2 * len(SPEECH), abs=4000)


@pytest.mark.parametrize("rate", [16000, 44100])
def test_zeros_that_break_into_speech_are_a_dropout_unless_a_gate_makes_them(tmp_path, rate):
    speech = scipy.signal.resample_poly(SPEECH, rate, 16000)
    loudest = int(np.abs(speech).argmax())
    speech[loudest : loudest + rate // 25] = 0
    audio = Audio.open(save(tmp_path / "a.wav", speech, rate, grid=None))
    (span,) = audio.untrusted
    assert span == pytest.approx((loudest * 16000 / rate, loudest * 16000 / rate + 640), abs=40) and audio.notices
    speech[np.arange(len(speech)) % (rate // 3) < rate // 25] = 0
    assert not Audio.open(save(tmp_path / "a.wav", speech, rate, grid=None)).untrusted
