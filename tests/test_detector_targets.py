"""What a detector is taught, on signals and labels whose answer is known."""

from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import signal

from stopnet.audio.audio import Audio
from stopnet.audio.units import MS
from stopnet.landmarks import detector
from stopnet.landmarks.periods import first_periods
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.stops import Landmarks, Stop
from stopnet.phonetics.utterance import Interval, Utterance
from stopnet.training.detector import syllables
from stopnet.training.detector.onsets import with_first_onsets
from stopnet.training.detector.targets import Marked, landmark_targets, voicing_targets
from stopnet.training.detector.voice_bars import UNKNOWN, low_band_levels
from stopnet.training.labelled_audio import LabelledAudio

LENGTH = 2000  # ms, as are all times here
CLOSURE, BURST, ONSET, VOWEL_END = 900, 1000, 1030, 1300


def syllable(phone, before="AA", landmarks=(BURST, ONSET, CLOSURE), exact=False):
    spans = [(0, 700, "sil"), (700, CLOSURE, before), (CLOSURE, ONSET, phone), (ONSET, VOWEL_END, "AA")]
    labels = [Interval(start * MS, end * MS, label) for start, end, label in [*spans, (VOWEL_END, LENGTH, "sil")]]
    utterance = Utterance("ann", Path("a.wav"), tuple(labels))
    times = Landmarks(*(time * MS for time in landmarks))
    stop = Stop(utterance, *labels[2][:2], phone, "labial", phone == "B", labels[1], labels[3], landmarks=times)
    return Marked(utterance, [stop], load_phones("arpabet"), exact)


def voice(*stretches):
    """A 150 Hz tone in each `(start, end, dB)`, over faint noise."""
    samples = 1e-4 * torch.randn(LENGTH * MS)
    tone = torch.sin(2 * torch.pi * 150 * torch.arange(LENGTH * MS) / 16000)
    for start, end, decibels in stretches:
        samples[start * MS : end * MS] += 10 ** (decibels / 20) * tone[start * MS : end * MS]
    return samples


def extent(mask):
    times = mask.nonzero()[:, 0].tolist()
    assert times == list(range(times[0], times[-1] + 1))
    return times[0], times[-1] + 1


@pytest.mark.parametrize(("phone", "burst", "other"), [("P", detector.VOICELESS, 1), ("B", detector.VOICED, 0)])
def test_events_are_gaussians_at_the_landmarks_and_states_fill_the_gaps(phone, burst, other):
    targets = landmark_targets(syllable(phone), LENGTH)
    for channel, time in [(burst, BURST), (detector.RELEASE_END, ONSET), (detector.CLOSURE_START, CLOSURE)]:
        expected = np.pad(signal.windows.gaussian(25, detector.SPREAD), (time - 12, LENGTH - time - 13))
        np.testing.assert_allclose(targets[:, channel], expected, atol=1e-4)
    assert not targets[:, other].any()
    assert extent(targets[:, detector.CLOSURE] == 1) == (CLOSURE, BURST)
    assert extent(targets[:, detector.RELEASE] == 1) == (BURST, ONSET)
    assert extent(targets[CLOSURE:, detector.VOWEL] == 1) == (ONSET - CLOSURE, VOWEL_END - CLOSURE)


def test_a_stop_without_landmarks_is_unknown_unless_its_labels_are_exact():
    aligned = landmark_targets(syllable("P", landmarks=()), LENGTH)
    assert extent((aligned == UNKNOWN).all(1)) == (CLOSURE - 15, ONSET + 15)
    assert not landmark_targets(syllable("P", landmarks=(), exact=True), LENGTH)[:, detector.BURSTS].any()


def test_the_low_band_holds_a_voice_and_neither_rumble_nor_hiss():
    seconds = torch.arange(16000) / 16000
    level = {hertz: low_band_levels(torch.sin(2 * torch.pi * hertz * seconds))[300:700] for hertz in (30, 200, 2000)}
    assert level[200].mean() == pytest.approx(10 * np.log10(0.5), abs=0.2)
    assert level[30].max() < -50 > level[2000].max()


@pytest.mark.parametrize("lead", [40, 90, 160])
def test_a_voice_bar_after_a_pause_is_timed(lead):
    samples = voice((BURST - lead, BURST, -15), (ONSET, VOWEL_END, 0))
    bar, prevoiced = voicing_targets(syllable("B", before="sil"), samples).T
    assert extent(bar == 1) == pytest.approx((BURST - lead, BURST), abs=4)
    assert extent(prevoiced == 1) == (BURST - 10, BURST + 10)


@pytest.mark.parametrize(
    ("phone", "before", "voiced_until", "expected"),
    [
        ("B", "sil", CLOSURE, 0),
        ("B", "AA", BURST, 1),
        ("B", "AA", CLOSURE + 15, 0),
        ("B", "AA", CLOSURE + 50, UNKNOWN),
        ("P", "AA", BURST, 0),
    ],
)
def test_a_stop_is_prevoiced_only_where_its_label_and_its_closure_agree(phone, before, voiced_until, expected):
    previous = [(700, CLOSURE, 0)] if before == "AA" else []
    samples = voice(*previous, (CLOSURE, voiced_until, -12), (ONSET, VOWEL_END, 0))
    bar, prevoiced = voicing_targets(syllable(phone, before), samples).T
    assert prevoiced[BURST] == expected and (bar[BURST - 20] == 1) == (expected == 1)


@pytest.mark.parametrize("seed", range(5))
def test_a_spliced_syllables_targets_lie_on_its_sounds(seed):
    marked = syllable("B")
    samples = voice((700, CLOSURE, 0), (ONSET, VOWEL_END, 0))
    samples[BURST * MS : ONSET * MS] = 3 * torch.randn((ONSET - BURST) * MS)
    targets = torch.cat([landmark_targets(marked, LENGTH), voicing_targets(marked, samples)], dim=1)
    spliced = syllables.isolated_syllables(LabelledAudio(samples.half(), targets), seed, most=2)
    prevoiced = []
    sounds = spliced.samples.float().view(2, -1)
    for sound, own in zip(sounds, spliced.targets.view(2, syllables.LENGTH, -1), strict=True):
        change = sound.diff(prepend=sound[:1]).view(-1, MS).std(1)
        assert extent(change > 1) == extent(own[:, detector.RELEASE] == 1)
        assert own[:, detector.VOICED].argmax() == extent(change > 1)[0] == pytest.approx(syllables.ONSET, abs=1)
        prevoiced.append(int(own[syllables.ONSET, detector.PREVOICED]))
        before_burst = sound[: (syllables.ONSET - 4) * MS].view(-1, MS).square().mean(1)
        in_bar = own[: len(before_burst), detector.VOICE_BAR] == 1
        assert before_burst[~in_bar].median() < 2e-4
        assert before_burst[in_bar].mean() > 5e-4 if prevoiced[-1] else not in_bar.any()
    assert sorted(prevoiced) == [0, 1]


def moved(samples, burst, onset):
    table = LandmarkTable.from_rows([Landmarks(burst * MS, onset * MS), Landmarks()])
    first, unknown = with_first_onsets(Audio.from_array("a", samples, 16000), table).rows()
    assert unknown == Landmarks()
    return first.burst / MS


@pytest.mark.parametrize("lead", [0, 8, 18])
def test_a_burst_that_begins_weakly_is_marked_at_its_start(lead):
    samples = voice((ONSET, VOWEL_END, 0))
    samples[(BURST - lead) * MS : BURST * MS] += 0.03 * torch.randn(lead * MS)
    samples[BURST * MS : ONSET * MS] += 0.3 * torch.randn((ONSET - BURST) * MS)
    assert moved(samples, BURST, ONSET) == pytest.approx(BURST - lead, abs=1)


@pytest.mark.parametrize(("noise", "expected"), [(0.01, ONSET), (0.6, ONSET + 20)])
def test_voicing_starts_where_the_waveform_is_plainly_periodic(noise, expected):
    samples = voice((ONSET, ONSET + 20, -8), (ONSET + 20, VOWEL_END, 0))
    samples[BURST * MS : (ONSET + 20) * MS] += noise * torch.randn((ONSET + 20 - BURST) * MS)
    detected = torch.tensor([(ONSET + 20) * MS, torch.nan]).double()
    onsets = first_periods(Audio.from_array("a", samples, 16000), detected, DecoderSettings(first_period=True))
    assert float(onsets[0]) / MS == pytest.approx(expected, abs=3) and onsets[1].isnan()
