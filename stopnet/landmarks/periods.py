"""The first period of voicing, which is where phoneticians end a VOT.

A detector learns from phone labels, which start a breathy vowel only where its formants appear. The earlier onset is
not taught to it, since it would then also hear voicing under loud aspiration, where no one marks it.

Two things in the waveform say how far back the first period lies: for how long it is already periodic, and how long
after the voice the formants rise. Alone, the first often goes one period too far in a voice that starts abruptly, and
misses the faint periods of a breathy one. A detector's settings give each its weight.
"""

import torch
from torch import Tensor, nn

from stopnet.audio.audio import Signal
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.audio.windows import centred_windows
from stopnet.landmarks.settings import DecoderSettings

_FURTHEST_BACK = 25  # ms for which periods are sought before an onset
_FURTHEST_ON = 15  # ms for which hiss is sought after it
_RISE = (-10, 15)  # ms from an onset, between which the voice and its formants rise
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
_FORMANTS = 300  # Hz, above which they lie
_HISS = 2000  # Hz, above which aspiration is loud and a vowel is not
_HISS_SHARE = 0.25  # of the energy, from which a sound that is not periodic is aspiration


def _sums(values: Tensor, starts: Tensor, lengths: Tensor) -> Tensor:
    """The sums of `values` `(..., samples)` over windows, whose `starts` and `lengths` fit `(..., windows)`."""
    totals = nn.functional.pad(values.cumsum(-1), (1, 0))
    starts, ends = (each.expand(*values.shape[:-1], -1) for each in torch.broadcast_tensors(starts, starts + lengths))
    return totals.gather(-1, ends) - totals.gather(-1, starts)


def _high_passed(clips: Tensor, *cutoffs: float) -> list[Tensor]:
    """Return what lies above each of the `cutoffs` in Hz, with no delay."""
    hertz = torch.fft.rfftfreq(clips.shape[1], 1 / SAMPLE_RATE, device=clips.device).clamp(min=1)
    spectra = torch.fft.rfft(clips)
    return [torch.fft.irfft(spectra / (1 + (cutoff / hertz) ** 8)) for cutoff in cutoffs]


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


def vowel_periods(audio: Signal, onsets: Tensor) -> Tensor:
    """Return the period of the voicing after each of `onsets` `(stops,)`, in samples."""
    (clips,) = _high_passed(centred_windows(audio, onsets, _BEFORE, _AFTER), _RUMBLE)
    return _periods(clips)


def _is_like_next(clips: Tensor, starts: Tensor, periods: Tensor) -> Tensor:
    """Say whether the period from each of `starts` `(windows,)` is like the one after it, `(stops, windows)`."""
    length = (_BEFORE + _FURTHEST_ON) * MS + _PERIODS[1]
    lags = periods + torch.arange(-_JITTER, _JITTER + 1, device=clips.device)
    later = clips.unfold(1, length, 1)[torch.arange(len(clips), device=clips.device)[:, None], lags]
    energy = _sums(clips.square(), starts, periods)
    later_energy = _sums(clips.square(), (starts + lags[:, :, None]).flatten(1), periods).view(*lags.shape, -1)
    products = _sums(later.mul_(clips[:, None, :length]), starts, periods[:, None])
    return (products / (energy[:, None] * later_energy).sqrt() > _LIKENESS).any(1)


def _power_against_vowel(clips: Tensor, starts: Tensor, periods: Tensor) -> Tensor:
    """Return the power of the period from each of `starts` as a share of the vowel's, `(stops, windows)`."""
    squares = clips.square()
    return _sums(squares, starts, periods) / periods / squares[:, _VOWEL].mean(1, keepdim=True)


def _rise_time(clips: Tensor, periods: Tensor) -> Tensor:
    """Return when each clip reaches its vowel's power, as the ms of that power that it lacks around the onset."""
    centres = (_BEFORE + torch.arange(*_RISE, device=clips.device)) * MS
    return (1 - _power_against_vowel(clips, centres - periods // 2, periods)).clamp(min=0).sum(1)


def first_periods(audio: Signal, onsets: Tensor, settings: DecoderSettings) -> Tensor:
    """Move each of a detector's `onsets` `(stops,)` of voicing, in samples, to the first period in the waveform."""
    if not settings.first_period:
        return onsets
    clips, formants, hiss = _high_passed(centred_windows(audio, onsets, _BEFORE, _AFTER), _RUMBLE, _FORMANTS, _HISS)
    periods = _periods(clips)[:, None]
    starts = (_BEFORE + torch.arange(-_FURTHEST_BACK, _FURTHEST_ON, device=clips.device)) * MS
    is_periodic = _is_like_next(clips, starts, periods)
    is_loud = _power_against_vowel(clips, starts, periods) > 10 ** (-_UNDER_VOWEL / 10)
    periodic_time = (is_periodic & is_loud)[:, :_FURTHEST_BACK].flip(1).cumprod(1).sum(1)
    periodic_lead = (periodic_time - _INTO_PERIOD).clamp(min=1)  # a detector's peak lies just after a pulse begins
    formant_lag = (_rise_time(formants, periods) - _rise_time(clips, periods)).nan_to_num().clamp(min=0)
    shifts = -settings.period_weight * periodic_lead.double() - settings.formant_lag_weight * formant_lag
    if settings.after_hiss:
        is_hiss = _sums(hiss.square(), starts, periods) > _HISS_SHARE * _sums(clips.square(), starts, periods)
        hiss_time = (is_hiss & ~is_periodic)[:, _FURTHEST_BACK:].cumprod(1).sum(1)
        shifts = shifts.where(hiss_time == 0, hiss_time)
    return onsets + shifts.round() * MS
