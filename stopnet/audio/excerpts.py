"""A few seconds from anywhere in a recording, without decoding all of a long one."""

import contextlib
import functools
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from stopnet.audio.audio import Audio
from stopnet.audio.decoding import Decoder
from stopnet.audio.resampling import resample_array
from stopnet.audio.track import open_track
from stopnet.audio.units import SAMPLE_RATE

REACH = 3  # seconds on each side of a time, which is more than any network hears
_LONG = 120 * SAMPLE_RATE


@dataclass(frozen=True)
class AudioFacts:
    """The facts that are known about a file once all of it has been decoded.

    Args:
        length: The number of samples at 16 kHz.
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
    """A context manager that reads excerpts of one file. `whole` is the file's audio, if that is already decoded.

    A long file is always read by seeking, so that an excerpt is the same whether or not `whole` is given.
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

    def _sought(self, start: int, end: int) -> np.ndarray | None:
        """Return `(samples, channels)` at the file's rate from `start` to `end` seconds, or None if seeking fails."""
        with contextlib.suppress(av.FFmpegError):
            return self._decoder.span(start, end) if self.facts.keeps_time else None
        return None

    def _mono(self, channels: np.ndarray, channel: int | None) -> np.ndarray:
        return channels[:, channel - 1] if channel else channels @ np.array(self.facts.mix, np.float32)

    def _from_whole(self, start: int, end: int, channel: int | None) -> np.ndarray:
        until = min(end * SAMPLE_RATE, self.facts.length)
        return self.everything().channel(channel).read(start * SAMPLE_RATE, until).numpy()

    def at_own_rate(self, start: int, end: int, channel: int | None) -> tuple[np.ndarray, int]:
        """Return mono samples from `start` to `end` seconds, and their rate: the file's, or 16 kHz if seeking fails."""
        channels = self._sought(start, end)
        if channels is None:
            return self._from_whole(start, end, channel), SAMPLE_RATE
        return self._mono(channels, channel), self._decoder.codec.sample_rate

    def around(self, first: int, last: int, channel: int | None) -> tuple[Audio, int]:
        """Return mono audio that holds the samples from `first` to `last`, and the sample at which it starts."""
        final_second = (self.facts.length - 1) // SAMPLE_RATE
        start = min(max(first // SAMPLE_RATE - REACH, 0), final_second)
        end = max(min(last // SAMPLE_RATE + REACH, final_second), start) + 1
        channels = self._sought(start, end) if self.facts.length > _LONG else None
        if channels is None:
            samples = self._from_whole(start, end, channel)
        else:
            resampled = np.concatenate(list(resample_array(channels, self._decoder.codec.sample_rate)))
            samples = self._mono(resampled, channel)
        return Audio.from_array(str(self.path), samples, SAMPLE_RATE), start * SAMPLE_RATE
