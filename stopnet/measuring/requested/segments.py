"""Every column of `segments.csv` is a function of a `SegmentBatch`, which holds phones of any kind with their audio."""

import contextlib
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.acoustics.dips import Dips, dips
from stopnet.acoustics.frication import releases
from stopnet.acoustics.intensity import WINDOW
from stopnet.acoustics.tracks import track_spans
from stopnet.acoustics.voicing import voiced_shares
from stopnet.audio.excerpts import Excerpts
from stopnet.audio.units import MS
from stopnet.features.chunks import scan_whole
from stopnet.landmarks.table import as_times
from stopnet.landmarks.timeline import Timeline
from stopnet.measuring.models import Models
from stopnet.measuring.requested.fricatives import SHORTEST, SPECTRUM, fricative_spectra
from stopnet.measuring.tokens import UtteranceAudio
from stopnet.phonetics.ipa import CLASSES
from stopnet.phonetics.notation import SONORANTS
from stopnet.phonetics.segments import Segment
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.devices import batch_stops
from stopnet.runtime.grouping import grouped
from stopnet.runtime.threads import cached, for_each_batch

SILENCE = 30  # dB under a speaker's level, from which a frame does not count as voiced
_MOST_PHONES = 200  # of a speaker in one recording, by which their level is taken


@dataclass(frozen=True, eq=False)
class Voice:
    """One speaker's `source`, which lies at `offset` on a timeline, and their formant `ceiling` in Hz.

    `excerpts` reads their recording at its own rate. It is None for audio that came as an array.
    """

    source: UtteranceAudio
    offset: int
    ceiling: int
    excerpts: Excerpts | None

    def on_timeline(self, time: int) -> int:
        """Put a time on the timeline, inside the recording, since labels may outlast a truncated file."""
        return self.offset + min(max(time, 0), self.source.audio.length)

    def kind_of(self, interval: Interval | None) -> str:
        """Return the kind of a phone's label. Where there is no label, there is silence."""
        return self.source.phones[interval.label].kind if interval else "silence"


class Spoken(NamedTuple):
    """A `segment` that a `voice` said."""

    voice: Voice
    segment: Segment


def _flags(values: Iterable[bool]) -> Tensor:
    return torch.tensor(list(values), dtype=torch.bool)


def _span_means(table: Tensor, spans: Tensor) -> Tensor:
    """Return the mean of `table` `(frames, size)` in each of `spans` `(spans, 2)`, over one frame at least."""
    totals = nn.functional.pad(table.double().cumsum(0), (0, 0, 1, 0))
    starts = spans[:, 0].clamp(max=len(table) - 1).clamp(min=0)
    ends = spans[:, 1].maximum(starts + 1).clamp(max=len(table))
    return (totals[ends] - totals[starts]) / (ends - starts)[:, None]


@dataclass(frozen=True)
class SegmentBatch:
    """Some `phones` from any recordings of a `timeline`. Each measure is on the CPU, and NaN where it is unknown."""

    phones: list[Spoken]
    timeline: Timeline
    models: Models

    @property
    def device(self) -> torch.device:
        return self.models.device

    @cached
    def spans(self) -> Tensor:
        """The start and the end of each phone on the timeline, `(phones, 2)`."""
        edges = (voice.on_timeline(time) for voice, segment in self.phones for time in (segment.start, segment.end))
        return as_times(edges).view(-1, 2)

    @cached
    def is_damaged(self) -> Tensor:
        """Whether each phone lies past the end of its audio, or within a window's reach of audio that is lost."""
        is_past = _flags(segment.middle > voice.source.audio.length for voice, segment in self.phones)
        reach = WINDOW * MS // 2
        return is_past | self.timeline.touches_untrusted(self.spans[:, 0] - reach, self.spans[:, 1] + reach)

    @cached
    def follows_pause(self) -> Tensor:
        return _flags(voice.kind_of(segment.previous) == "silence" for voice, segment in self.phones)

    def _is_of_kind(self, *kinds: str) -> Tensor:
        return _flags(segment.kind in kinds for _, segment in self.phones)

    def _measured(self, is_wanted: Tensor, measure: Callable[[Tensor], Tensor], *shape: int) -> Tensor:
        """Return `(phones, *shape)`, which has the `measure` of the indices of the wanted phones that are undamaged."""
        values = torch.full((len(self.phones), *shape), torch.nan, dtype=torch.float64)
        indices = (is_wanted & ~self.is_damaged).nonzero()[:, 0]
        if len(indices):
            values[indices] = measure(indices).double()
        return values

    def _in_batches(self, measure: Callable[[Tensor], Tensor], spans: Tensor) -> Tensor:
        return torch.cat(list(for_each_batch(measure, spans.split(batch_stops(self.device)), self.device)))

    def _dips(self, spans: Tensor) -> Dips:
        return dips(self.timeline, spans[:, 0], spans[:, 1], self.device)

    def _floors(self) -> Tensor:
        """Return the intensity in dB `(phones,)` that is silence for each phone's speaker.

        A speaker's level is the upper quartile of the peaks after all their labels, so no target changes it.
        """
        ends = {}
        for voice in dict.fromkeys(voice for voice, _ in self.phones):
            spoken = [each for each in voice.source.utterance.phones if voice.kind_of(each) != "silence"]
            ends[voice] = [voice.on_timeline(each.end) for each in spoken[:: len(spoken) // _MOST_PHONES + 1]]
        times = as_times(itertools.chain.from_iterable(ends.values()))
        peaks = self._in_batches(lambda spans: self._dips(spans).peak, times[:, None].expand(-1, 2))
        by_voice = zip(ends, peaks.split(list(map(len, ends.values()))), strict=True)
        levels = {voice: float(own.nanquantile(0.75)) for voice, own in by_voice}
        return torch.tensor([levels[voice] - SILENCE for voice, _ in self.phones])

    def voiced_share(self) -> Tensor:
        def measure(indices: Tensor) -> Tensor:
            return voiced_shares(self.timeline, self.spans[indices], self._floors()[indices], self.device)

        return self._measured(self.spans[:, 0] < self.spans[:, 1], measure)

    def dip(self) -> Tensor:
        """Return by how many dB each phone lies under the sonorant after it. After a pause, that would be noise."""

        def measure(indices: Tensor) -> Tensor:
            return self._in_batches(lambda spans: self._dips(spans).depth, self.spans[indices])

        opens = _flags(voice.kind_of(segment.following) in SONORANTS for voice, segment in self.phones)
        return self._measured(opens & ~self.follows_pause, measure)

    @cached
    def release(self) -> Tensor:
        """Where each affricate's frication starts on the timeline, by its labels or else by its sound."""

        def measure(indices: Tensor) -> Tensor:
            return self._in_batches(lambda spans: releases(self.timeline, spans, self.device), self.spans[indices])

        labelled = as_times(each.release and voice.on_timeline(each.release) for voice, each in self.phones)
        is_affricate = self._is_of_kind("affricate")
        heard = self._measured(is_affricate & labelled.isnan(), measure)
        return labelled.where(is_affricate & ~labelled.isnan(), heard)

    @cached
    def spectra(self) -> Tensor:
        """The measures of `SPECTRUM` for each fricative, and for each affricate's frication, `(phones, measures)`."""
        spans = torch.stack([self.spans[:, 0].fmax(self.release), self.spans[:, 1]], dim=1)

        def measure(indices: Tensor) -> Tensor:
            parts = []
            for voice, own in grouped(indices.tolist(), lambda index: self.phones[index].voice).items():
                with voice.excerpts or contextlib.nullcontext():
                    parts.append(
                        fricative_spectra(voice.source, voice.excerpts, spans[own] - voice.offset, self.device)
                    )
            return torch.cat(parts).cpu()

        is_long_enough = spans[:, 1] - spans[:, 0] >= SHORTEST * MS
        return self._measured(self._is_of_kind("fricative", "affricate") & is_long_enough, measure, len(SPECTRUM))

    @cached
    def formants(self) -> Tensor:
        """F1 to F3 in the middle of each vowel, `(phones, 3)`."""

        def measure(indices: Tensor) -> Tensor:
            middles = self.spans[indices].mean(1, keepdim=True).expand(-1, 2)
            ceilings = torch.tensor([voice.ceiling for voice, _ in self.phones])
            tracks, _ = track_spans(self.timeline, middles, ceilings[indices], self.device)
            return torch.stack([tracks.f1_hz, tracks.f2_hz, tracks.f3_hz], dim=1)

        return self._measured(self._is_of_kind("vowel"), measure, 3)

    @cached
    def class_probabilities(self) -> Tensor:
        """The mean probability of each broad class over the frames that are centred in a phone, `(phones, classes)`.

        A phone that is too short to hold a frame's centre takes the next frame.
        """
        network = self.models.class_posteriors

        def measure(indices: Tensor) -> Tensor:
            by_voice = grouped(indices.tolist(), lambda index: self.phones[index].voice)
            tables = scan_whole(network, [voice.source.audio for voice in by_voice], self.device, repeatable=True)
            means = []
            for (voice, own), table in zip(by_voice.items(), tables, strict=True):
                frames = ((self.spans[own] - voice.offset - network.window / 2) / network.hop).ceil().long()
                means.append(_span_means(table, frames))
            return torch.cat(means)

        return self._measured(self.spans[:, 0] < self.spans[:, 1], measure, len(CLASSES))
