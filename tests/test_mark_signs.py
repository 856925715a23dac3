"""Marks whose labels may not say which edge is the burst."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from studies import GRID, SPEECH, UTTERANCE, save, with_tier

from stopnet.corpus.source import Source
from stopnet.labels.textgrid import Tier
from stopnet.phonetics.phones import load_phones
from stopnet.phonetics.stops import find_stops

pytestmark = pytest.mark.usefixtures("in_scratch_folder")


@pytest.fixture(scope="module")
def prevoiced():
    """The sentence with a voice bar of 90 ms before its first voiced stop's burst, and that burst's time."""
    stop = next(stop for stop in find_stops(UTTERANCE, load_phones("timit")) if stop.voiced and stop.landmarks.burst)
    burst, onset = stop.landmarks[:2]
    pulses = (np.arange(1440) % 80 == 0).astype(float)
    bar = scipy.signal.sosfilt(scipy.signal.butter(4, [120, 350], "band", fs=16000, output="sos"), pulses)
    samples = SPEECH.copy()
    samples[burst - 2400 : burst] *= 0.001
    samples[burst - 1440 : burst] += bar * 0.3 * SPEECH[onset : onset + 800].std() / bar.std()
    return samples, burst / 16000


@pytest.mark.parametrize("labels", ["vot", "mVOT", "neg", ("voicing", "release"), ("voice onset", "Burst"), ("", "")])
def test_marks_of_prevoicing_are_negative_however_they_are_labelled(annotator, prevoiced, labels):
    samples, burst = prevoiced
    grid = with_tier("mine", [(burst - 0.09, burst, labels)])
    if isinstance(labels, tuple):
        points = tuple((time, time, label) for time, label in zip((burst - 0.09, burst), labels, strict=True))
        grid = replace(GRID, tiers=(*GRID.tiers, Tier("mine", 0, GRID.end, points, points=True)))
    (row,) = [row for row in annotator(save(Path("in/a.wav"), samples, grid=grid), marks="mine") if row["burst"]]
    assert (row["burst"], row["vot_ms"], row["note"]) == (pytest.approx(burst), -90, "") and row["phone"]
    (mark,) = Source("textgrid", "in", marks="3").read().utterances[0].marks
    assert mark.voicing_onset - mark.burst == -1440


def test_unsigned_marks_of_releases_stay_positive(annotator):
    releases = [(a / 16000, b / 16000, "vot") for a, b, label in UTTERANCE.phones if label in list("ptkbdg")]
    rows = annotator(save(Path("in/a.wav"), grid=with_tier("vot", releases)), marks="vot")
    assert [row["burst"] for row in rows if row["burst"]] == pytest.approx(
        [start for start, _, _ in releases], abs=1e-6
    )
