"""The first period of voicing, which is where phoneticians end a VOT.

A detector learns from phone labels, which start a breathy vowel only where its formants appear. The earlier onset is
not taught to it, since it would then also hear voicing under loud aspiration, where no one marks it.
"""

import torch
from torch import Tensor, nn

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.audio.windows import centred_windows

_FURTHEST = 25  # ms that an onset moves back
_BEFORE = 32  # ms that are read on each side of it
_AFTER = 48
_VOWEL = slice((_BEFORE + 4) * MS, (_BEFORE + 24) * MS)
_PERIODS = (36, 230)  # samples: the shortest and the longest
_OCTAVE_COST = 0.0008  # of each sample of a period, against its correlation
_UNDER_VOWEL = 14.0  # dB, down to which a period counts
_LIKENESS = 0.7  # the correlation with the next period that one needs
_JITTER = 4  # samples by which the next period may come early or late
_INTO_PERIOD = 2  # ms that a window may start before its period does, and still be like the next
_RUMBLE = 100  # Hz, under which a puff of air lies


def _sums(values: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    """The sums of `values` `(..., samples)` over windows, whose `starts` and `lengths` fit `(..., windows)`."""
    totals = nn.functional.pad(values.cumsum(-1), (1, 0))
    starts, ends = (each.expand(*values.shape[:-1], -1) for each in torch.broadcast_tensors(starts, starts + lengths))
    return totals.gather(-1, ends) - totals.gather(-1, starts)


def _periods(clips: Tensor) -> Tensor:
    """`(stops,)` in samples: the lag at which each vowel's start is most like itself."""
    shortest, longest = _PERIODS
    vowel = clips[:, _VOWEL]
    following = clips[:, _VOWEL.start : _VOWEL.stop + longest]
    spectrum = torch.fft.rfft(following, 1024) * torch.fft.rfft(vowel, 1024).conj()
    lags = torch.arange(shortest, longest, device=clips.device)
    energies = _sums(following.square(), lags, torch.full_like(lags, vowel.shape[1]))
    likeness = torch.fft.irfft(spectrum)[:, shortest:longest] / (energies * vowel.square().sum(1, keepdim=True)).sqrt()
    return shortest + (likeness.nan_to_num() - _OCTAVE_COST * lags).argmax(1)


def first_periods(audio: Signal, onsets: Tensor) -> Tensor:
    """Each of the voicing's `onsets` `(stops,)` in samples, moved back while the waveform is plainly periodic."""
    clips = centred_windows(audio, onsets, _BEFORE, _AFTER)
    hertz = torch.fft.rfftfreq(clips.shape[1], 1 / SAMPLE_RATE, device=clips.device).clamp(min=1)
    clips = torch.fft.irfft(torch.fft.rfft(clips) / (1 + (_RUMBLE / hertz) ** 8))
    periods = _periods(clips)[:, None, None]
    lags = periods + torch.arange(-_JITTER, _JITTER + 1, device=clips.device)[:, None]
    own = clips[:, None, : _VOWEL.stop]
    later = clips.unfold(1, _VOWEL.stop, 1)[torch.arange(len(clips), device=clips.device)[:, None], lags[:, :, 0]]
    starts = (_BEFORE - 1 - torch.arange(_FURTHEST, device=clips.device)) * MS  # going back in time
    energy = _sums(own.square(), starts, periods)
    later_energy = _sums(clips.square(), (starts + lags).flatten(1), periods[:, 0]).view(len(clips), -1, _FURTHEST)
    likeness = _sums(later.mul_(own), starts, periods) / (energy * later_energy).sqrt()
    least_power = clips[:, _VOWEL].square().mean(1, keepdim=True) / 10 ** (_UNDER_VOWEL / 10)
    is_periodic = (likeness > _LIKENESS).any(1) & ((energy / periods)[:, 0] > least_power)
    lead = is_periodic.cumprod(1).sum(1) - _INTO_PERIOD
    return onsets - lead.clamp(min=1) * MS  # a detector's peak lies just after the first pulse begins
