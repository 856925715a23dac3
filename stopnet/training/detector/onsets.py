"""Moving a detector's targets to where phoneticians mark VOT: the start of the burst, and the first period of voicing.

Phone labels put both too late. A burst that begins weakly is labelled at its loudest part, and a breathy vowel where
its formants appear. These rules need clean audio and a good first guess, so they only correct targets.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from stopnet.corpus.audio import Signal
from stopnet.corpus.utterance import MS, SAMPLE_RATE
from stopnet.landmarks.bursts import click_energy, sharpen_bursts
from stopnet.landmarks.settings import DecoderSettings
from stopnet.landmarks.table import LandmarkTable, centred_windows
from stopnet.measuring.pitch import f0

_FURTHEST = 25  # ms that either landmark moves back
_OVER_FLOOR = 15.0  # dB over the closure, from which a sound is part of the burst
_UNDER_PEAK = 35.0  # dB under the burst's peak, down to which it is
_UNDER_VOWEL = 14.0  # dB under the vowel's first 20 ms, down to which a period counts
_LIKENESS = 0.7  # the correlation with the next period that one needs
_JITTER = 4  # samples by which the next period may come early or late
_LONGEST_PERIOD = 272  # samples
_INTO_PERIOD = 2  # ms that a window may start before its period does, and still be like the next
_RUMBLE = 100  # Hz, under which a puff of air lies
_SHORTEST_RELEASE = 4 * MS


def _run_at_the_end(mask: Tensor) -> Tensor:
    """How many steps at the end of each row of `mask` `(stops, steps)` are all true."""
    return mask.flip(1).cumprod(1).sum(1)


def burst_onsets(audio: Signal, bursts: Tensor) -> Tensor:
    """Each of `bursts` `(stops,)` at the start of its sound, in samples."""
    bursts = sharpen_bursts(audio, bursts, DecoderSettings().clear_rise)
    levels = 10 * click_energy(audio, bursts, 46, 15).unfold(1, 2, 1).mean(2).log10()
    before, after = levels.split([45, 15], dim=1)
    floor = before[:, :40].quantile(0.3, dim=1)
    threshold = torch.maximum(floor + _OVER_FLOOR, after.amax(1) - _UNDER_PEAK)
    lead = _run_at_the_end(before > threshold[:, None])
    return bursts - lead.where(lead <= _FURTHEST, 0) * MS


def first_periods(audio: Signal, onsets: Tensor) -> Tensor:
    """Each of the voicing's `onsets` `(stops,)`, moved back while the waveform is plainly periodic."""
    periods = (SAMPLE_RATE / f0(audio, onsets)).round()
    clips = centred_windows(audio, onsets, 50, 50)
    hertz = torch.fft.rfftfreq(clips.shape[1], 1 / SAMPLE_RATE).clamp(min=1)
    clips = torch.fft.irfft(torch.fft.rfft(clips) / (1 + (_RUMBLE / hertz) ** 8))
    windows = clips.unfold(1, _LONGEST_PERIOD, 1)
    lengths = periods.nan_to_num(1).long()
    in_period = (torch.arange(_LONGEST_PERIOD) < lengths[:, None])[:, None, None]
    stops = torch.arange(len(clips))[:, None, None]
    starts = (50 + torch.arange(-_FURTHEST, 0)[:, None]) * MS
    next_starts = starts + lengths[:, None, None] + torch.arange(-_JITTER, _JITTER + 1)
    own = windows[stops, starts] * in_period
    likeness = nn.functional.cosine_similarity(own, windows[stops, next_starts] * in_period, dim=3).amax(2)
    power = own.square().sum((2, 3)) / lengths[:, None]
    vowel = clips[:, 54 * MS : 74 * MS].square().mean(1, keepdim=True)
    is_periodic = (likeness > _LIKENESS) & (power > vowel / 10 ** (_UNDER_VOWEL / 10)) & ~periods.isnan()[:, None]
    return onsets - (_run_at_the_end(is_periodic) - _INTO_PERIOD).clamp(min=0) * MS


def with_first_onsets(audio: Signal, table: LandmarkTable) -> LandmarkTable:
    """Both landmarks moved, but never so that a release is left no time. A prevoiced stop's onset stays."""
    latest_burst = (table.voicing_onset - _SHORTEST_RELEASE).fmax(table.burst)
    bursts = burst_onsets(audio, table.burst).minimum(latest_burst).clamp(min=0)
    earliest_onset = (bursts + _SHORTEST_RELEASE).fmin(table.voicing_onset)
    return replace(table, burst=bursts, voicing_onset=first_periods(audio, table.voicing_onset).maximum(earliest_onset))
