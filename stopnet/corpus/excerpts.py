"""A few seconds from anywhere in a recording, without decoding all of a long one."""

import contextlib
import functools
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from stopnet.corpus.audio import Audio
from stopnet.corpus.decoding import Decoder
from stopnet.corpus.resampling import resample_array
from stopnet.corpus.track import open_track
from stopnet.corpus.utterance import SAMPLE_RATE

REACH = 3  # seconds on each side of a time, which is more than any network hears
_LONG = 120 * SAMPLE_RATE


@dataclass(frozen=True)
class AudioFacts:
    """What one whole reading of a file has shown.

    Args:
        length: In samples.
        mix: The weight of each channel in the mix.
        keeps_time: Whether its timestamps agree with its samples, so that a seek finds the right sound.
    """

    length: int
    mix: list[float]
    keeps_time: bool

    @classmethod
    def of(cls, audio: Audio) -> "AudioFacts":
        return cls(audio.length, audio.weights.tolist(), audio.keeps_time)


class Excerpts(contextlib.ExitStack):
    """Reads excerpts of one file while it is open, as a context. `whole` is its audio, if that is decoded already.

    A long file is always read by seeking, so that an excerpt is the same with `whole` and without.
    """

    def __init__(self, path: Path, facts: AudioFacts, whole: Audio | None = None) -> None:
        super().__init__()
        self.path = path
        self.facts = facts
        self.whole = whole

    @functools.cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.enter_context(open_track(self.path)))

    def everything(self) -> Audio:
        self.whole = self.whole or Audio.open(self.path)
        return self.whole

    def _sought(self, start: int, end: int, channel: int | None) -> np.ndarray | None:
        with contextlib.suppress(av.FFmpegError):
            if (samples := self._decoder.span(start, end)) is not None:
                channels = np.concatenate(list(resample_array(samples, self._decoder.codec.sample_rate)))
                return channels[:, channel - 1] if channel else channels @ np.array(self.facts.mix, np.float32)
        return None

    def around(self, first: int, last: int, channel: int | None) -> tuple[Audio, int]:
        """Mono audio that holds the samples from `first` to `last`, and the sample at which it starts."""
        final_second = (self.facts.length - 1) // SAMPLE_RATE
        start = min(max(first // SAMPLE_RATE - REACH, 0), final_second)
        end = max(min(last // SAMPLE_RATE + REACH, final_second), start) + 1
        can_seek = self.facts.keeps_time and self.facts.length > _LONG
        samples = self._sought(start, end, channel) if can_seek else None
        if samples is None:
            until = min(end * SAMPLE_RATE, self.facts.length)
            samples = self.everything().channel(channel).read(start * SAMPLE_RATE, until).numpy()
        return Audio.from_array(str(self.path), samples, SAMPLE_RATE), start * SAMPLE_RATE
