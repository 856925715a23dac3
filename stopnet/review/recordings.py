"""A recording under review: its stops' entries in the ledger, and what is heard and labelled at any time."""

import base64
import functools
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from stopnet.audio.audio import Audio
from stopnet.audio.excerpts import AudioFacts, Excerpts
from stopnet.audio.units import SAMPLE_RATE
from stopnet.measuring.findings import SpeakerLabels
from stopnet.phonetics.stops import intervals_near
from stopnet.runtime.errors import require
from stopnet.study.corrections.entries import Correction
from stopnet.study.corrections.placing import place_entries
from stopnet.study.store.folder import Stamp, stamp_of
from stopnet.study.store.records import KnownRecording, Result

LONGEST_EXCERPT = 10  # seconds


@functools.lru_cache(8)
def _decoded(path: Path, stamp: tuple[int, ...]) -> Audio:
    return Audio.open(path)


@dataclass(eq=False)
class ReviewedRecording:
    """`shifts` are as in `Corrected`. `copy` is the WAV that the results folder has of it, if there is one."""

    known: KnownRecording
    result: Result
    shifts: dict[str, int | None]
    copy: Path | None
    stamp: Stamp | None = field(init=False)

    def __post_init__(self) -> None:
        self.stamp = stamp_of(Path(self.known.path))

    @property
    def facts(self) -> AudioFacts:
        assert self.result.audio
        return self.result.audio

    def speaker(self, owner: str) -> SpeakerLabels:
        return next(each for each in self.result.speakers if each.owner == owner)

    def _whole(self) -> Audio:
        return _decoded(Path(self.known.path), tuple(self.stamp or ()))

    def targets(self, entries: Sequence[Correction]) -> list[tuple[Correction, int | None]]:
        """The `entries` that hold, each with the index of its automatic row, or None."""
        placing = place_entries(self.result, entries, self.shifts, self._whole)
        self.shifts = placing.shifts
        return placing.targets

    @functools.cached_property
    def _bursts(self) -> dict[str, list[int]]:
        return self.result.bursts()

    def _bursts_between(self, owner: str, start: int, end: int) -> list[float]:
        """The automatic ones. All times are seconds."""
        bursts = self._bursts.get(owner, [])
        first, last = (bisect_left(bursts, time * SAMPLE_RATE) for time in (start, end))
        return [burst / SAMPLE_RATE for burst in bursts[first:last]]

    def _excerpts(self, channel: int | None) -> tuple[Excerpts, int | None]:
        """And the channel to read there. Where a seek cannot find the sound, the copy saves decoding all the audio."""
        if self.copy and not self.facts.keeps_time and channel == self.result.options.get("channel"):
            return Excerpts(self.copy, AudioFacts(self.facts.length, [1.0], keeps_time=True)), None
        return Excerpts(Path(self.known.path), self.facts, None if self.facts.keeps_time else self._whole()), channel

    def excerpt(self, owner: str, start: int, end: int) -> dict[str, Any]:
        """One speaker's sound, labels and bursts between two whole seconds. The samples are float32, in base64."""
        require(0 <= start < end <= start + LONGEST_EXCERPT, f"An excerpt may last {LONGEST_EXCERPT} s at most.")
        require(start * SAMPLE_RATE < self.facts.length, "The recording ends before that.")
        is_unchanged = stamp_of(Path(self.known.path)) == self.stamp
        require(is_unchanged, f"{self.known.file}: has changed or moved. Start the review again.")
        speaker = self.speaker(owner)
        excerpts, channel = self._excerpts(speaker.channel)
        with excerpts:
            samples, rate = excerpts.at_own_rate(start, end, channel)
        tiers = {
            name: [
                {"start": each.start / SAMPLE_RATE, "end": each.end / SAMPLE_RATE, "label": each.label}
                for each in intervals_near(intervals, start * SAMPLE_RATE, end * SAMPLE_RATE)
                if each.label
            ]
            for name, intervals in (("words", speaker.words), ("phones", speaker.phones))
        }
        bursts = self._bursts_between(owner, start, end)
        encoded = base64.b64encode(samples.astype("<f4").tobytes()).decode()
        return {"start": start, "end": end, "rate": rate, "samples": encoded, "bursts": bursts, **tiers}
