"""Moving the bursts that a detector learns to their first onsets. One that begins weakly is labelled at a louder part.

The rule needs clean audio and a good first guess, so it only corrects targets.
"""

from dataclasses import replace

import torch

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS
from stopnet.landmarks.bursts import click_energy, sharpen_bursts
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable

_FURTHEST = 25  # ms that a burst moves back
_BEFORE = 45  # ms before a burst that are read
_FLOOR = 40  # the first ms of those, which give the closure's level
_AFTER = 15  # ms that hold its peak
_OVER_FLOOR = 15.0  # dB over the closure, from which a sound is part of the burst
_UNDER_PEAK = 35.0  # dB under the burst's peak, down to which it is


def with_first_onsets(audio: Signal, table: LandmarkTable) -> LandmarkTable:
    """With each burst at the start of its sound, unless that would leave its release no time."""
    settings = DecoderSettings()
    bursts = sharpen_bursts(audio, table.burst, settings.clear_rise)
    energy = click_energy(audio, bursts, _BEFORE + 1, _AFTER)
    levels = 10 * energy.unfold(1, 2, 1).mean(2).log10()  # in dB, over each ms and the one before
    before, after = levels.split([_BEFORE, _AFTER], dim=1)
    floor = before[:, :_FLOOR].quantile(0.3, dim=1)
    threshold = torch.maximum(floor + _OVER_FLOOR, after.amax(1) - _UNDER_PEAK)
    lead = (before.flip(1) > threshold[:, None]).cumprod(1).sum(1)
    onsets = bursts - lead.where(lead <= _FURTHEST, 0) * MS
    latest = (table.voicing_onset - settings.shortest_release * MS).fmax(table.burst)
    return replace(table, burst=onsets.minimum(latest).clamp(min=0))
