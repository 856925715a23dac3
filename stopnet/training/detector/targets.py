"""What a detector should give at each millisecond of an utterance."""

from typing import NamedTuple

import torch
from torch import Tensor

from stopnet.audio.units import MS
from stopnet.landmarks import detector
from stopnet.landmarks.detector import CHANNELS, SPREAD, VOICING_CHANNELS
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop
from stopnet.phonetics.utterance import Utterance
from stopnet.training.detector.voice_bars import UNKNOWN, label_voicing, low_band_levels, quiet_level

EVENTS = slice(0, detector.RELEASE)
STATES = slice(detector.RELEASE, len(CHANNELS))
_STATES_OF_KIND = {
    "vowel": [detector.SONORANT, detector.VOWEL],
    "semivowel": [detector.SONORANT],
    "nasal": [detector.SONORANT],
    "fricative": [detector.FRICATIVE],
    "affricate": [detector.FRICATIVE],
    "silence": [detector.SILENCE],
    "closure": [detector.CLOSURE],
}
_AT_BURST = 10 * MS  # on each side of a burst, where the detector says whether its stop is prevoiced
_UNSURE = 15 * MS  # on each side of an aligner's stop whose landmarks are not known


class Marked(NamedTuple):
    """An utterance's stops with the landmarks to learn. With `exact` labels, a stop without a burst has none."""

    utterance: Utterance
    stops: list[Stop]
    phones: PhoneSet
    exact: bool


def _milliseconds(start: int, end: int) -> slice:
    return slice(max(round(start / MS), 0), max(round(end / MS), 0))


def landmark_targets(marked: Marked, milliseconds: int) -> Tensor:
    """`(milliseconds, channels)`, from the phones and from the landmarks that the stops carry."""
    targets = torch.zeros(milliseconds, len(CHANNELS))
    events = set()
    for start, end, label in marked.utterance.phones:
        kind = marked.phones[label].kind
        targets[_milliseconds(start, end), _STATES_OF_KIND.get(kind, [])] = 1
        if kind == "closure":
            events.add((detector.CLOSURE_START, start))
        elif kind == "affricate":  # some languages release their stops so, and those too end where the voicing starts
            targets[_milliseconds(start, end + _UNSURE), [detector.RELEASE, detector.RELEASE_END]] = UNKNOWN
        elif kind in ("unknown", "other"):
            targets[_milliseconds(start, end)] = UNKNOWN
    for stop in marked.stops:
        if stop.landmarks.burst is None and not marked.exact:
            targets[_milliseconds(stop.start - _UNSURE, stop.end + _UNSURE)] = UNKNOWN
    for stop in marked.stops:
        burst = stop.landmarks.burst
        onset = stop.landmarks.voicing_onset
        if burst is None or onset is None:
            continue
        release_end = burst + 5 * MS if onset < burst else onset
        closure = stop.landmarks.voicing_offset
        if not marked.exact:  # the landmarks overrule an aligner's edges
            targets[_milliseconds(burst if closure is None else closure, release_end), STATES] = 0
            if stop.following and release_end < stop.end:
                following = _STATES_OF_KIND.get(marked.phones[stop.following.label].kind, [])
                targets[_milliseconds(release_end, stop.end), following] = 1
        if closure is None and not marked.exact:
            targets[_milliseconds(stop.start - _UNSURE, burst), [detector.CLOSURE, detector.SILENCE]] = UNKNOWN
        elif closure is not None and closure < burst:
            targets[_milliseconds(closure, burst), detector.CLOSURE] = 1
            events.add((detector.CLOSURE_START, closure))
        targets[_milliseconds(burst, release_end), detector.RELEASE] = 1
        events.add((detector.VOICED if stop.voiced else detector.VOICELESS, burst))
        events.add((detector.RELEASE_END, release_end))
    for channel, time in sorted(events):
        near = torch.arange(time // MS - 12, time // MS + 14).clamp(0, milliseconds - 1)
        targets[near, channel] = torch.exp(-0.5 * ((near - time / MS) / SPREAD).square())
    return targets


def voicing_targets(marked: Marked, samples: Tensor) -> Tensor:
    """`(milliseconds, 2)`: where a voice bar sounds, and at each burst, whether its stop is prevoiced."""
    levels = low_band_levels(samples)
    background = quiet_level(levels)
    bar = torch.zeros(len(levels))
    prevoiced = torch.full_like(bar, UNKNOWN)
    for start, end, label in marked.utterance.phones:
        if marked.phones[label].kind in ("stop", "closure", "affricate", "flap", "unknown", "other"):
            bar[_milliseconds(start, end)] = UNKNOWN
    for stop in marked.stops:
        voicing = label_voicing(stop, marked.phones, levels, background)
        if voicing and stop.landmarks.burst is not None:
            burst = voicing.start + len(voicing.bar)
            bar[voicing.start : burst] = voicing.bar
            bar[burst : round(stop.end / MS)] = 0
            prevoiced[_milliseconds(stop.landmarks.burst - _AT_BURST, stop.landmarks.burst + _AT_BURST)] = (
                voicing.prevoiced
            )
    targets = torch.stack([bar, prevoiced], dim=1)
    assert targets.shape[1] == len(VOICING_CHANNELS)
    return targets
