"""What is heard and labelled around any time in a recording under review."""

import base64
import functools
from bisect import bisect_left
from dataclasses import dataclass, field
from pathlib import Path

from stopnet.audio.audio import Audio
from stopnet.audio.excerpts import AudioFacts, Excerpts
from stopnet.audio.units import SAMPLE_RATE
from stopnet.measuring.findings import SpeakerLabels
from stopnet.phonetics.stops import intervals_near
from stopnet.review.verdicts import Json
from stopnet.runtime.errors import require
from stopnet.study.store.folder import Stamp, stamp_of
from stopnet.study.store.records import KnownRecording, Result

LONGEST_EXCERPT = 10  # seconds


@functools.lru_cache(8)
def _decoded(path: Path, stamp: tuple[int, ...]) -> Audio:
    return Audio.open(path)


@dataclass(eq=False)
class RecordingSound:
    """A recording's sound and labels. `copy` is the WAV that the results folder has of it, if there is one."""

    known: KnownRecording
    result: Result
    copy: Path | None
    stamp: Stamp | None = field(init=False)

    def __post_init__(self) -> None:
        self.stamp = stamp_of(Path(self.known.path))

    @property
    def facts(self) -> AudioFacts:
        assert self.result.audio
        return self.result.audio

    def whole(self) -> Audio:
        return _decoded(Path(self.known.path), tuple(self.stamp or ()))

    @functools.cached_property
    def bursts(self) -> dict[str, list[int]]:
        """Each owner's automatic bursts, in samples."""
        return self.result.bursts()

    def _bursts_between(self, owner: str, start: int, end: int) -> list[float]:
        """Return the automatic bursts between two times. All times are seconds."""
        bursts = self.bursts.get(owner, [])
        first, last = (bisect_left(bursts, time * SAMPLE_RATE) for time in (start, end))
        return [burst / SAMPLE_RATE for burst in bursts[first:last]]

    def _excerpts(self, channel: int | None) -> tuple[Excerpts, int | None]:
        """Return a reader and its channel. Where a seek cannot find the sound, the copy saves decoding it all."""
        if self.copy and not self.facts.keeps_time and channel == self.result.options.get("channel"):
            return Excerpts(self.copy, AudioFacts(self.facts.length, [1.0], keeps_time=True)), None
        return Excerpts(Path(self.known.path), self.facts, None if self.facts.keeps_time else self.whole()), channel

    def excerpt(self, speaker: SpeakerLabels, start: int, end: int) -> Json:
        """Return a speaker's sound, labels and bursts between two whole seconds. The samples are float32, in base64."""
        require(0 <= start < end <= start + LONGEST_EXCERPT, f"An excerpt may last {LONGEST_EXCERPT} s at most.")
        require(start * SAMPLE_RATE < self.facts.length, "The recording ends before that.")
        is_unchanged = stamp_of(Path(self.known.path)) == self.stamp
        require(is_unchanged, f"{self.known.file}: has changed or moved. Start the review again.")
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
        bursts = self._bursts_between(speaker.owner, start, end)
        encoded = base64.b64encode(samples.astype("<f4").tobytes()).decode()
        return {"start": start, "end": end, "rate": rate, "samples": encoded, "bursts": bursts, **tiers}
