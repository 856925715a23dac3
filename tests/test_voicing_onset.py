"""Where VOT ends, and what may not be `ok`: ejectives, faint voice bars, and closures in fast trains."""

import numpy as np
import pytest
import soundfile
import torch
import yaml
from conftest import ROOT, SAMPLE
from studies import save

import stopnet
from stopnet.audio.audio import Audio
from stopnet.audio.units import MS
from stopnet.labels.textgrid import TextGrid, interval_tier
from stopnet.landmarks import detector
from stopnet.landmarks.constraints import Constraints
from stopnet.landmarks.decoder import DOUBTS, decode
from stopnet.landmarks.periods import first_periods
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.timeline import Timeline
from stopnet.model.storage import load_fold_detectors

BUNDLED = DecoderSettings.of(stopnet.load("landmarks"))
TIMES = torch.arange(1000)  # ms, as are all times here
SECONDS = np.arange(1000 * MS) / 16000
FUNDAMENTAL = np.sin(2 * np.pi * 150 * SECONDS)
FORMANT = np.sin(2 * np.pi * 600 * SECONDS)
VOWEL = FUNDAMENTAL + FORMANT
NOISE = np.random.default_rng(0).normal(size=len(SECONDS))


def sound(*stretches):
    """Return each `(samples, start, end)` over faint noise."""
    mix = 1e-4 * NOISE
    for samples, start, end in stretches:
        mix[start * MS : end * MS] += samples[start * MS : end * MS]
    return Audio.from_array("a", mix / 10, 16000)


def onset_in(audio, detected, settings=BUNDLED):
    onsets = first_periods(audio, torch.tensor([detected * MS]).double(), settings)
    return float(onsets + settings.onset_offset) / MS


def decoded(audio, constraints, events, states):
    """Decode an output with a bump for each `(channel, time, height)`, and each `(channel, start, end)` switched on."""
    probabilities = torch.full((len(TIMES), detector.PREVOICED + 1), 1e-3)
    for channel, time, height in events:
        probabilities[:, channel] += height * torch.exp(-0.5 * ((TIMES - time) / detector.SPREAD).square())
    for channel, start, end in states:
        probabilities[start:end, channel] = 0.98
    return decode(detector.DetectorOutput(probabilities.logit(), Timeline([audio])), constraints, BUNDLED)


def at_bursts(*times):
    return Constraints.of(len(times), burst=torch.tensor(times).double() * MS, speaker=torch.zeros(len(times)).long())


def has_doubt(stops, reason):
    return stops.doubts[:, DOUBTS.index(reason)].tolist()


def test_every_bundled_detector_has_the_settings_of_the_recipe():
    recipe = yaml.safe_load((ROOT / "conf" / "bundle" / "default.yaml").read_text("utf-8"))["decoder"]
    del recipe["_target_"]
    assert {BUNDLED, *map(DecoderSettings.of, load_fold_detectors())} == {DecoderSettings(**recipe)}


def test_a_breathy_vowel_starts_before_its_formants():
    breathy = sound((FUNDAMENTAL, 500, 700), (FORMANT / 2, 508, 700))
    assert onset_in(breathy, 508) == pytest.approx(500, abs=2)


def test_an_abrupt_vowel_does_not_start_a_period_early():
    abrupt = sound((0.3 * VOWEL, 493, 500), (VOWEL, 500, 700))
    assert onset_in(abrupt, 501) == pytest.approx(497, abs=2)


def test_a_detector_that_was_saved_earlier_keeps_its_onsets():
    abrupt = sound((0.3 * VOWEL, 493, 500), (VOWEL, 500, 700))
    assert onset_in(abrupt, 501, DecoderSettings(first_period=True)) == 492
    assert onset_in(abrupt, 501, DecoderSettings()) == 501


def test_voicing_does_not_start_in_hiss():
    aspirated = sound((NOISE, 440, 512), (VOWEL, 512, 700))
    assert onset_in(aspirated, 500) == pytest.approx(512, abs=3)


@pytest.fixture(scope="module")
def annotator():
    return stopnet.Annotator(device="cpu", frames=False)


@pytest.mark.parametrize("phone", ["kʼ", "k"])
def test_a_silent_gap_is_part_of_an_ejective_and_never_gives_a_wrong_vot_as_ok(annotator, tmp_path, phone):
    """The sample's /k/ keeps 25 ms of its release, and its vowel follows 110 ms after the burst."""
    speech = soundfile.read(SAMPLE / "dr2-faem0" / "sx222.flac")[0]
    samples = np.concatenate(
        [np.zeros(8000), speech[9280:9680], np.zeros(85 * MS), speech[10460:12000], np.zeros(4000)]
    )
    seconds = len(samples) / 16000
    grid = TextGrid(0, seconds, (interval_tier("phones", 0, seconds, [(0.45, 0.61, phone), (0.61, 0.7, "ɪ")]),))
    (row,) = annotator(save(tmp_path / "a.wav", samples + 1e-5 * NOISE[: len(samples)], grid=grid), phones="ipa")
    is_right = row["vot_ms"] == pytest.approx(110, abs=8)
    assert is_right if phone == "kʼ" else is_right or row["status"] == "doubtful"


def test_a_vowel_that_starts_within_a_release_is_no_trusted_stop():
    audio = sound((NOISE / 4, 400, 420), (VOWEL, 500, 700))
    events = [(detector.VOICELESS, 400, 0.9), (detector.VOICELESS, 497, 0.6), (detector.RELEASE_END, 502, 0.9)]
    states = [(detector.RELEASE, 400, 420), (detector.SONORANT, 502, 700)]
    assert has_doubt(decoded(audio, at_bursts(400, 497), events, states), "another burst before it") == [False, True]


@pytest.mark.parametrize(("length", "is_doubted"), [(12, True), (30, False)])
def test_a_loud_burst_before_silence_is_not_voicing_but_a_short_vowel_is(length, is_doubted):
    audio = sound((NOISE, 400, 410), (NOISE if is_doubted else VOWEL, 410, 410 + length))
    events = [(detector.VOICELESS, 400, 0.9), (detector.RELEASE_END, 410, 0.9)]
    stops = decoded(audio, at_bursts(400), events, [(detector.SONORANT, 410, 410 + length)])
    assert has_doubt(stops, "unclear voicing") == [is_doubted]


@pytest.mark.parametrize(
    ("closure", "is_doubted"),
    [(FUNDAMENTAL, True), (np.sin(2 * np.pi * 50 * SECONDS), False), (NOISE, False), (0 * NOISE, False)],
    ids=["bar", "hum", "noise", "silence"],
)
def test_a_recording_that_starts_in_a_faint_voice_bar_has_no_trusted_positive_vot(closure, is_doubted):
    audio = sound((0.03 * closure, 0, 60), (NOISE / 4, 60, 66), (VOWEL, 66, 300))
    events = [(detector.VOICED, 60, 0.9), (detector.RELEASE_END, 66, 0.9)]
    stops = decoded(audio, at_bursts(60), events, [(detector.SONORANT, 66, 300)])
    assert has_doubt(stops, "unclear voicing") == [is_doubted]


def test_a_closure_in_a_fast_train_starts_after_the_previous_burst():
    """The first closure's start is much the clearer, and the vowel between the bursts is short."""
    audio = sound((NOISE / 4, 400, 410), (VOWEL, 410, 440), (NOISE / 4, 480, 490), (VOWEL, 490, 600))
    events = [(detector.CLOSURE_START, 340, 0.95), (detector.CLOSURE_START, 440, 0.4)]
    events += [(detector.VOICELESS, burst, 0.9) for burst in (400, 480)]
    events += [(detector.RELEASE_END, end, 0.9) for end in (410, 490)]
    states = [(detector.CLOSURE, 340, 400), (detector.CLOSURE, 440, 480)]
    states += [(detector.SONORANT, 410, 440), (detector.SONORANT, 490, 600)]
    stops = decoded(audio, at_bursts(400, 480), events, states)
    assert (stops.closure_start / MS).tolist() == pytest.approx([340, 440], abs=3)
