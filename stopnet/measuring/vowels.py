"""What the tracks say around each stop: of the voice after its release, of its vowel, and of its closure's dip."""

import math

import torch
from torch import Tensor

from stopnet.acoustics.dips import Dips, dips
from stopnet.acoustics.spectra import burst_intensity
from stopnet.acoustics.tracks import Tracker, Tracks, clips_for
from stopnet.audio.units import MS
from stopnet.landmarks.table import as_times
from stopnet.measuring import context
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.tokens import Token
from stopnet.phonetics.stops import before_sonorant, is_vowel
from stopnet.runtime.threads import cached

_FIRST_FRAME = 5  # ms after the onset of voicing, on which the first frame is centred
_ONSET_FRAMES = 7  # so that the last is centred 5 ms before the end of the first 40
_SETTLING_FRAMES = 3  # after those, which settle the octave of the pitch
_FORMANT_FRAME = 2  # which is 15 ms into the voicing
_LEAST_FRAMES = 4  # of the onset's, that a mean needs
_LONGEST_VOWEL = 600  # ms that the detector's vowel is followed
_VOWEL_DELAY = 30  # ms after the onset of voicing, within which the detector must hear a vowel


def _heard_vowel(token: Token, onset: float, is_vowel: Tensor | None) -> tuple[float, float]:
    """Return the vowel that the detector hears from an onset of voicing, by `is_vowel` `(milliseconds,)`."""
    if is_vowel is None or math.isnan(onset):
        return torch.nan, torch.nan
    first = max(int(onset - token.offset - token.source.first) // MS, 0)
    flags = is_vowel[first : first + _LONGEST_VOWEL].numpy().tobytes() + b"\0"
    start = flags.find(1, 0, _VOWEL_DELAY)
    return (onset, onset + flags.find(0, start) * MS) if start >= 0 else (torch.nan, torch.nan)


def vowel_spans(stops: StopBatch) -> Tensor:
    """Return the vowel after each stop on the timeline, `(stops, 2)`: its label's, or else the detector's, or NaN."""
    times: list[float | None] = []
    for token, onset in zip(stops.tokens, stops.table.voicing_after.tolist(), strict=True):
        following = token.stop.following
        if following and is_vowel(following, token.source.phones):
            times += map(token.on_timeline, following[:2])
        else:
            times += (None, None) if token.is_aligned else _heard_vowel(token, onset, stops.is_vowel.get(token.source))
    return as_times(times).view(-1, 2)


class Surroundings:
    """The tracks around a batch of `stops`. Each measure is `(stops,)`, and NaN where it cannot be trusted."""

    def __init__(self, stops: StopBatch) -> None:
        self.stops = stops
        self.ceilings = torch.tensor([stops.ceilings.get(token.source, 0) for token in stops.tokens])

    def _tracks(self, firsts: Tensor, frames: int) -> Tracks:
        """Return tracks `(stops, frames)` from frames that are centred on `firsts`. Only known ones are measured."""
        is_known = ~firsts.isnan()
        tracks = torch.full((len(Tracks._fields), len(firsts), frames), torch.nan)
        if is_known.any():
            clips = clips_for(self.stops.timeline, firsts[is_known], frames, self.stops.models.device)
            tracks[:, is_known] = torch.stack(Tracker()(clips, self.ceilings[is_known])).cpu()
        return Tracks(*tracks)

    @cached
    def _after_release(self) -> Tracks:
        return self._tracks(self.stops.table.voicing_after + _FIRST_FRAME * MS, _ONSET_FRAMES + _SETTLING_FRAMES)

    @cached
    def _in_the_middle(self) -> Tracks:
        return self._tracks(vowel_spans(self.stops).mean(1), 1)

    def early_mean(self, track: str) -> Tensor:
        """Return a track's mean over the first 40 ms of voicing after the release."""
        frames = getattr(self._after_release, track)[:, :_ONSET_FRAMES]
        return frames.nanmean(1).where((~frames.isnan()).sum(1) >= _LEAST_FRAMES, torch.nan)

    def at_onset(self, track: str) -> Tensor:
        return getattr(self._after_release, track)[:, _FORMANT_FRAME]

    def at_middle(self, track: str) -> Tensor:
        return getattr(self._in_the_middle, track)[:, 0]

    @cached
    def _dips(self) -> Dips:
        stops = self.stops
        table = stops.table
        is_labelled = torch.tensor([token.is_aligned for token in stops.tokens])
        opens = torch.tensor([before_sonorant(token.stop, token.source.phones) for token in stops.tokens])
        starts = stops.edges[:, 0].where(is_labelled, torch.nan).fmin(table.closure_start)
        ends = table.voicing_after.where(~table.voicing_after.isnan(), stops.edges[:, 1].where(opens, torch.nan))
        return dips(stops.timeline, starts, ends, stops.models.device)

    def burst_level(self) -> Tensor:
        """Return each burst's intensity less the peak of the sound after it, in dB."""
        bursts = self.stops.table.burst
        levels = burst_intensity(self.stops.timeline, bursts.to(self.stops.models.device)).cpu()
        return (levels - self._dips.peak).masked_fill(bursts.isnan(), torch.nan)

    def dip(self) -> Tensor:
        """Return by how many dB each stop lies under the peak after it. After a pause, that would be the noise's."""
        follows_pause = torch.tensor([bool(answer) for answer in context.after_pause(self.stops)])
        return self._dips.depth.masked_fill(follows_pause, torch.nan)
