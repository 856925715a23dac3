"""The searches through a detector's output. Times here are whole milliseconds `(stops,)`, on the detector's device."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.audio.units import MS
from stopnet.landmarks.detector import (
    BURSTS,
    CLOSURE,
    CLOSURE_START,
    FRICATIVE,
    NOTHING,
    PREVOICED,
    RELEASE,
    RELEASE_END,
    SILENCE,
    SONORANT,
    VOICE_BAR,
    VOICED,
    VOICELESS,
    DetectorOutput,
)
from stopnet.landmarks.settings import DecoderSettings

_CENTROID_REACH = 12  # ms on each side of a burst's peak
_LOWEST_PEAK = 0.05  # of a bump that could have the area of a burst
_VOICING_LAG = 15  # ms after a release's end, by which voicing has set in
_SHORTEST_VOWEL = 20  # ms
_SHORTEST_CLOSURE = 5  # ms
_AT_BURST = 3  # ms on each side, over which prevoicing is read
_IMPOSSIBLE = -1e4
_NEAR = 8  # ms from a landmark, within which a rival would change a VOT little
_AROUND_BURST = 40  # ms on each side
_BAR_SHARPNESS = 0.2  # of each ms's log-odds, since neighbouring ones are far from independent


class Releases(NamedTuple):
    """An end that is `at_limit` is only the last time that was searched. `end_share` is how sure an end is."""

    bursts: Tensor
    ends: Tensor
    at_limit: Tensor
    end_share: Tensor


class Surroundings(NamedTuple):
    """A burst's share of the evidence near it, and the probabilities of a closure before it and friction after."""

    burst_share: Tensor
    closed: Tensor
    friction: Tensor


class VoiceBars(NamedTuple):
    """A start is NaN if it lies beyond the search, and `start_share` is how sure it is."""

    has_bar: Tensor
    starts: Tensor
    start_share: Tensor
    voiced_share: Tensor


def centroids(output: DetectorOutput, peaks: Tensor) -> Tensor:
    """Each burst's expected time, given its peak. It is steadier than the peak, where two lie close together."""
    times, logits = output.around(peaks, _CENTROID_REACH, _CENTROID_REACH)
    weights = logits[:, :, BURSTS].sigmoid().sum(2)
    shifts = (weights * (times - peaks[:, None])).sum(1) / weights.sum(1)
    return peaks + shifts.round().long()


def find_bursts(output: DetectorOutput, settings: DecoderSettings) -> Tensor:
    """Every burst that is likely enough to be listed. These times are float64 samples, on the CPU."""
    spacing = settings.burst_spacing
    height = output.logits[:, VOICELESS].double().sigmoid_()
    height += output.logits[:, VOICED].double().sigmoid_()
    is_peak = height > _LOWEST_PEAK
    is_peak[1:] &= height[1:] >= height[:-1]
    is_peak[:-1] &= height[:-1] >= height[1:]
    peaks = is_peak.nonzero()[:, 0]
    nearby = (peaks[:, None] + torch.arange(-spacing, spacing + 1, device=peaks.device)).clamp(0, len(height) - 1)
    peaks = peaks[height[peaks] == height[nearby].amax(1)]
    peaks = peaks[peaks.diff(prepend=peaks[:1] - spacing - 1) > spacing]  # a flat top counts once
    peaks = peaks[output.event_probabilities(peaks)[:, BURSTS].sum(1) >= settings.listed_burst]
    return centroids(output, peaks).cpu().double() * MS


def _share_near(weights: Tensor, steps: Tensor) -> Tensor:
    """The share of each row of `weights` `(stops, steps)` that lies near its one of `steps` `(stops, 1)`."""
    is_near = (torch.arange(weights.shape[1], device=weights.device) - steps).abs() <= _NEAR
    return (weights * is_near).sum(1) / weights.sum(1)


def releases(
    output: DetectorOutput, starts: Tensor, ends: Tensor, is_known: Tensor, has_gap: Tensor, settings: DecoderSettings
) -> Releases:
    """The best burst and release's end in each label. Where the burst `is_known`, `starts` and `ends` are its time.

    Where a stop `has_gap`, as an ejective may, its release goes on through silence until a sonorant starts.
    """
    last = ends + torch.where(is_known, settings.longest_release, settings.reach)
    width = max(settings.longest_label + 2 * settings.reach, settings.longest_release)
    times, logits = output.around(last, width, 0)
    outside = (starts[:, None] - times).maximum(times - ends[:, None]).clamp(min=0)
    known = is_known[:, None]
    burst_prior = torch.where(known, _IMPOSSIBLE * (outside > 0), -(outside / settings.label_slack).square())
    end_prior = torch.where(known, 0.0, -(times - ends[:, None]).abs() / settings.label_slack)

    in_release = logits[:, :, RELEASE]
    in_release = in_release.maximum(-logits[:, :, SONORANT]).where(has_gap[:, None], in_release)
    released = settings.release_weight * in_release.clamp(-4, 2).cumsum(1)
    voiced_later = nn.functional.pad(logits[:, _VOICING_LAG:, SONORANT].sigmoid(), (0, _VOICING_LAG))
    burst_scores = logits[:, :, BURSTS].sigmoid().sum(2).log() + burst_prior - released
    end_scores = nn.functional.logsigmoid(logits[:, :, RELEASE_END]) + end_prior + released
    end_scores += (voiced_later + settings.unvoiced_end_weight).log()

    shortest = settings.shortest_release
    best_scores, best_steps = burst_scores.cummax(1)
    pair_scores = best_scores[:, :-shortest] + end_scores[:, shortest:]
    step = pair_scores.argmax(1, keepdim=True)
    peaks = times.gather(1, best_steps.gather(1, step))[:, 0]
    release_ends = times.gather(1, step + shortest)[:, 0]
    bursts = torch.where(is_known, starts, centroids(output, peaks).minimum(release_ends - shortest))
    return Releases(bursts, release_ends, release_ends >= last, _share_near(pair_scores.softmax(1), step))


def surroundings(output: DetectorOutput, bursts: Tensor) -> Surroundings:
    _, logits = output.around(bursts, _AROUND_BURST, _AROUND_BURST)
    probabilities = logits.sigmoid()
    before = probabilities[:, _AROUND_BURST - 25 : _AROUND_BURST - 5]
    return Surroundings(
        burst_share=_share_near(probabilities[:, :, BURSTS].sum(2), torch.full_like(bursts[:, None], _AROUND_BURST)),
        closed=(before[:, :, CLOSURE] + before[:, :, SILENCE]).mean(1),
        friction=probabilities[:, _AROUND_BURST:, FRICATIVE].mean(1),
    )


def sonorant_probabilities(output: DetectorOutput, release_ends: Tensor) -> Tensor:
    """That a sonorant follows each release, from 5 to 35 ms after it."""
    _, logits = output.around(release_ends + 20, _VOICING_LAG, _VOICING_LAG)
    return logits[:, :, SONORANT].sigmoid().amax(1)


def is_sustained(output: DetectorOutput, release_ends: Tensor) -> Tensor:
    """Say whether a sonorant goes on for a little after each release, as even the shortest vowel does."""
    _, logits = output.around(release_ends + _SHORTEST_VOWEL, 0, 0)
    return logits[:, 0, SONORANT] > 0


def earlier_bursts(output: DetectorOutput, bursts: Tensor, starts: Tensor, settings: DecoderSettings) -> Tensor:
    """Return the highest peak of another burst between each of `starts` and its burst."""
    times, logits = output.around(bursts - _AROUND_BURST, settings.longest_release, 0)
    return (logits[:, :, BURSTS].sigmoid().sum(2) * (times >= starts[:, None])).amax(1)


def closure_starts(
    output: DetectorOutput, bursts: Tensor, previous_bursts: Tensor, settings: DecoderSettings
) -> tuple[Tensor, Tensor]:
    """The best start of each burst's closure, and its probability. The search's limit is no start, and gets none.

    A closure is sought only after the previous stop's burst. `previous_bursts` are floats, with NaN for none.
    """
    times, logits = output.around(bursts - _SHORTEST_CLOSURE, settings.longest_closure, 0)
    closed_until_burst = logits[:, :, CLOSURE].clamp(-4, 4).flip(1).cumsum(1).flip(1)
    scores = nn.functional.logsigmoid(logits[:, :, CLOSURE_START]) + settings.closure_weight * closed_until_burst
    limits = previous_bursts.fmax(times[:, 0])
    scores.masked_fill_(times < limits[:, None], -torch.inf)
    starts = times.gather(1, scores.argmax(1, keepdim=True))[:, 0]
    return starts, output.event_probabilities(starts)[:, CLOSURE_START].masked_fill(starts <= limits, 0)


def prevoiced_probabilities(output: DetectorOutput, bursts: Tensor) -> Tensor:
    """That a voice bar leads into the burst after a pause, or fills over half of the closure."""
    _, logits = output.around(bursts, _AT_BURST, _AT_BURST)
    return logits[:, :, PREVOICED].mean(1).sigmoid()


def voice_bars(
    output: DetectorOutput,
    bursts: Tensor,
    closures: Tensor,
    previous_bursts: Tensor,
    prevoiced: Tensor,
    settings: DecoderSettings,
) -> VoiceBars:
    """Whether each burst has a voice bar, where that starts, and the share of the closure that is voiced.

    The bar is the stretch with the most log-odds. It ends near the burst, or else inside a closure that is heard.

    Args:
        closures: Where each starts, as floats with NaN for one that cannot be heard.
        previous_bursts: No bar starts before these, which are floats with NaN for none.
        prevoiced: The probability of each stop's being so.
    """
    times, logits = output.around(bursts - 1, settings.longest_bar - 1, 0)
    bar = logits[:, :, VOICE_BAR].masked_fill(times <= previous_bursts[:, None], NOTHING)
    sums = nn.functional.pad(bar.clamp(-settings.bar_log_odds, settings.bar_log_odds).cumsum(1), (1, 0))
    lowest, start_steps = sums[:, :-1].cummin(1)
    earliest_end = (bursts - settings.bar_fade).double().fmin((closures + bursts) / 2)
    gains = (sums[:, 1:] - lowest).masked_fill(times < earliest_end[:, None], -torch.inf)
    gain, end_step = gains.max(1, keepdim=True)
    step = start_steps.gather(1, end_step)
    starts = times.gather(1, step)[:, 0].double()
    has_bar = gain[:, 0] > 0

    unheard = torch.where(has_bar & (prevoiced > 0.5), starts, bursts - settings.unheard_closure)
    in_closure = times >= closures.where(~closures.isnan(), unheard)[:, None]
    share = (bar.sigmoid() * in_closure).sum(1) / in_closure.sum(1).clamp(min=1)
    start_scores = (-_BAR_SHARPNESS * sums[:, :-1]).masked_fill(times > times.gather(1, end_step), -torch.inf)
    start_share = _share_near(start_scores.softmax(1), step)
    return VoiceBars(has_bar, starts.where(has_bar & (step[:, 0] > 0), torch.nan), start_share, share)
