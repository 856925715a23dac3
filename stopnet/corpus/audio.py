"""Audio of any rate, depth and channel count, read as mono at 16 kHz."""

import contextlib
import copy
import functools
import itertools
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from stopnet.corpus.containers import stated_seconds
from stopnet.corpus.decoding import RATES, open_audio, resample_array
from stopnet.corpus.utterance import SAMPLE_RATE, Utterance
from stopnet.errors import require
from stopnet.progress import track

SUFFIXES = (
    *(".wav", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".snd", ".caf", ".w64", ".rf64", ".bwf"),
    *(".voc", ".sf", ".wv", ".ogg", ".oga", ".opus", ".mp3", ".m4a", ".m4b", ".aac", ".wma", ".amr", ".awb", ".3ga"),
    *(".mka", ".weba", ".mp4", ".m4v", ".mov", ".3gp", ".webm", ".mkv", ".wmv"),
)
MOST_CHANNELS = 64
Reader = Callable[[int, int], Tensor]  # from a start and an end to those samples
_BYTES_IN_MEMORY = 4 * 600 * SAMPLE_RATE


class Signal(Protocol):
    """Anything from which spans of mono audio at 16 kHz can be read."""

    def centred(self, start: int, end: int) -> Tensor:
        """Samples `[start, end)` less their recording's DC offset, and zeros where there is no recording."""


class _Samples:
    """Every channel of a recording, with its statistics. Past ten minutes of mono, it waits in a temporary file."""

    def __init__(self, name: str, blocks: Iterable[np.ndarray]) -> None:
        self.spool = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self.spool.close)
        self.reading = threading.Lock()
        self.length = 0
        sums = []
        products = []
        for block in blocks:
            require(np.isfinite(block).all(), f"{name}: has samples that are not numbers.")
            self.spool.write(block.tobytes())
            self.length += len(block)
            precise = block.astype(np.float64)
            sums.append(precise.sum(0))
            products.append(np.einsum("ti,tj->ij", precise, precise))
        require(self.length, f"{name}: holds no audio.")
        self.means = np.sum(sums, axis=0) / self.length
        self.covariance = np.sum(products, axis=0) / self.length - np.outer(self.means, self.means)
        self.channels = len(self.means)

    def read(self, start: int, end: int) -> np.ndarray:
        """`(end - start, channels)`, for a span inside the recording."""
        block = np.empty((end - start, self.channels), np.float32)
        with self.reading:
            self.spool.seek(4 * self.channels * start)
            self.spool.readinto(block.reshape(-1).data)
        return block


class Audio:
    """A recording decoded once, for exact random access to one channel or to the mix of all.

    `length` is in samples at 16 kHz, and `rate` is the recording's own rate. `notices` are for the user.

    Example:
        >>> audio = Audio.open(Path("interview.m4a"))
        >>> first_second = audio.channel(2).centred(0, 16000)
    """

    def __init__(self, name: str, blocks: Iterable[np.ndarray], rate: int) -> None:
        self.name = name
        self.rate = rate
        self.notices = list(filter(None, [band_notice(name, rate)]))
        self._samples = _Samples(name, blocks)
        self.length = self._samples.length
        self.channels = self._samples.channels
        covariance = self._samples.covariance
        opposed = covariance[covariance.diagonal().argmax()] < 0  # such a channel would cancel the loudest one
        self._weights = np.where(opposed, -1, 1).astype(np.float32) / self.channels

    @classmethod
    def open(cls, path: Path, channel: int | None = None) -> "Audio":
        with open_audio(path) as file:
            audio = cls(str(path), file.blocks(), file.rate)
            if file.tracks > 1:
                audio.notices.append(f"{path}: has {file.tracks} audio tracks, and only the first is read.")
        return audio.channel(channel)

    @classmethod
    def from_array(cls, name: str, samples: np.ndarray | Tensor, rate: int) -> "Audio":
        """`samples` is `(samples,)`, or has channels on its shorter axis. Integers span their type's range."""
        require(rate in RATES, f"{name}: sample_rate={rate} is not a whole number from 4 to 768 kHz.")
        if isinstance(samples, Tensor):
            samples = samples.detach().cpu()
            samples = (samples.float() if samples.is_floating_point() else samples).numpy()
        require(samples.dtype.kind in "fiu", f"{name}: samples must be real numbers, not {samples.dtype}.")
        require(samples.ndim in (1, 2), f"{name}: expected samples, or channels of samples, not {samples.shape}.")
        require(samples.size, f"{name}: holds no audio.")
        scale = 1 if samples.dtype.kind == "f" else 2.0 ** (1 - 8 * samples.itemsize)
        columns = np.atleast_2d(samples).astype(np.float32) * np.float32(scale)
        if columns.shape[0] < columns.shape[1]:
            columns = columns.T
        require(columns.shape[1] <= MOST_CHANNELS, f"{name}: has more than {MOST_CHANNELS} channels.")
        return cls(name, resample_array(columns, int(rate)), int(rate))

    def channel(self, number: int | None) -> "Audio":
        """The same recording as heard on one channel, counted from 1. None changes nothing."""
        if number is None:
            return self
        require(1 <= number <= self.channels, f"{self.name}: has {self.channels} channel(s), so no channel {number}.")
        single = copy.copy(self)
        single._weights = np.eye(self.channels, dtype=np.float32)[number - 1]
        return single

    def read(self, start: int, end: int, offset: float = 0.0) -> Tensor:
        """Samples `[start, end)` less `offset`, and zeros beyond either end of the recording."""
        samples = np.zeros(end - start, np.float32)
        first = max(start, 0)
        last = min(end, self.length)
        if first < last:
            block = self._samples.read(first, last)
            mixed = block[:, 0] if self.channels == 1 else np.einsum("tc,c->t", block, self._weights)
            np.subtract(mixed, np.float32(offset), out=samples[first - start : last - start])
        return torch.from_numpy(samples)

    def centred(self, start: int, end: int) -> Tensor:
        """As `read`, less the recording's DC offset."""
        return self.read(start, end, float(self._samples.means @ self._weights))

    def frame_powers(self, frame: int) -> np.ndarray:
        """The mean square of each `frame` samples. The last frame is completed with zeros."""
        end = -(-self.length // frame) * frame
        step = 1000 * frame
        blocks = (self.centred(start, min(start + step, end)).numpy() for start in range(0, end, step))
        return np.concatenate([np.square(block).reshape(-1, frame).mean(1) for block in blocks])


_opener: ContextVar[Callable[[Path, int | None], Audio]] = ContextVar("opener")


def band_notice(name: Path | str, rate: int) -> str | None:
    if rate >= SAMPLE_RATE:
        return None
    return f"{name}: sampled at {rate} Hz, so it lacks the burst's band from {rate // 2} to 8000 Hz."


def probe(path: Path) -> tuple[int, int]:
    """A recording's length in samples at 16 kHz, and its own rate. It is decoded only if it states no length."""
    with open_audio(path) as file:
        has_video = len(file.container.streams) > 1  # which may outlast the audio
        seconds = None if has_video else stated_seconds(file.container)
        length = sum(map(len, file.blocks())) if seconds is None else round(seconds * SAMPLE_RATE)
        return length, file.rate


def read_audio(path: Path, channel: int | None = None) -> Tensor:
    """A whole recording, `(samples,)` float32 at 16 kHz."""
    audio = Audio.open(path, channel)
    return audio.read(0, audio.length)


@contextlib.contextmanager
def keeping_decoded() -> Iterator[None]:
    """Within this, `by_recording` decodes each recording only once, at 4 MB of memory for a minute."""
    token = _opener.set(functools.cache(Audio.open))
    try:
        yield
    finally:
        _opener.reset(token)


def by_recording(utterances: Sequence[Utterance], description: str) -> Iterator[tuple[Audio, slice]]:
    """Decode a recording once for each run of `utterances` that share it, and say where that run lies."""
    sources = [(utterance.path, utterance.channel) for utterance in utterances]
    runs = [(source, len(list(run))) for source, run in itertools.groupby(sources)]
    start = 0
    for (path, channel), count in track(runs, description):
        yield _opener.get(Audio.open)(path, channel), slice(start, start + count)
        start += count
