"""Audio of any rate, depth and channel count, read as mono at 16 kHz."""

import functools
import itertools
import math
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import soundfile
import torch
from torch import Tensor

from stopnet.corpus.utterance import SAMPLE_RATE, Utterance
from stopnet.errors import StopnetError, require
from stopnet.progress import track

SUFFIXES = (
    *(".wav", ".flac", ".sph", ".nist", ".aiff", ".aif", ".aifc", ".au", ".snd", ".caf", ".w64", ".rf64", ".bwf"),
    *(".voc", ".sf", ".ogg", ".oga", ".opus", ".mp3"),
)
Reader = Callable[[int, int], Tensor]  # from a start and an end to those samples
RATES = range(4000, 768001)
_BLOCK_SECONDS = 20
_ZERO_CROSSINGS = 32  # of the resampling filter: flat to about 7.3 kHz


@contextmanager
def _opened(path: Path) -> Iterator[soundfile.SoundFile]:
    try:
        with path.open("rb") as raw, soundfile.SoundFile(raw.fileno(), closefd=False) as file:
            require(file.frames > 0, f"{path}: holds no audio.")
            require(file.samplerate in RATES, f"{path}: {file.samplerate} Hz is outside 4 to 768 kHz.")
            require(not _truncated(file, path), f"{path}: truncated: the file ends before its audio does.")
            yield file
    except soundfile.LibsndfileError as error:
        raise StopnetError(f"{path}: not readable as audio ({error.error_string.rstrip('.')}).") from None


def _truncated(file: soundfile.SoundFile, path: Path) -> bool:
    """libsndfile reads what is left of a cut file, and tells only its log."""
    if file.format == "NIST":
        with path.open("rb") as raw:
            count = re.search(rb"sample_count -i (\d+)", raw.read(1024))
        return count is not None and int(count[1]) > file.frames
    sizes = re.findall(r"(?im)^\s*(?:data|SSND|Data Size)\s*: (\d+) \(should be (\d+)\)", file.extra_info)
    # Recorders that write to a pipe declare a size of 2 or 4 GB, meaning "unknown".
    return any(int(held) + 1 < int(declared) < 0x7FFF0000 for declared, held in sizes) or (
        "lacks an end-of-stream" in file.extra_info
    )


def probe(path: Path) -> tuple[int, int]:
    """A recording's length in samples at 16 kHz, and its own sample rate."""
    with _opened(path) as file:
        return -(-file.frames * SAMPLE_RATE // file.samplerate), file.samplerate


def band_notice(path: Path, rate: int) -> str | None:
    if rate >= SAMPLE_RATE:
        return None
    return f"{path}: sampled at {rate} Hz, so it lacks the burst's band from {rate // 2} to 8000 Hz."


def _decoded(path: Path) -> Iterator[np.ndarray]:
    """Blocks `(samples, channels)`, decoded in order: seeking is not exact in lossy formats."""
    with _opened(path) as file:
        count = 0
        while len(block := file.read(_BLOCK_SECONDS * file.samplerate, dtype="float32", always_2d=True)):
            require(np.isfinite(block).all(), f"{path}: has samples that are not numbers.")
            count += len(block)
            yield block
        # An MP3's header only estimates its length.
        slack = file.samplerate // 5 if file.format == "MP3" else 0
        require(count >= max(file.frames - slack, 1), f"{path}: truncated: the file ends before its audio does.")


def _mix(path: Path, channels: int, channel: int | None) -> np.ndarray:
    """Weights `(channels,)`. The default mix flips any channel that would cancel the loudest one."""
    if channel is not None:
        require(1 <= channel <= channels, f"{path}: has {channels} channel(s), so no channel {channel}.")
        return np.eye(channels, dtype=np.float32)[channel - 1]
    if channels == 1:
        return np.ones(1, np.float32)
    covariance = np.zeros((channels, channels))
    for block in _decoded(path):
        centred = block - block.mean(0)
        covariance += centred.T @ centred
    return np.where(covariance[covariance.diagonal().argmax()] < 0, -1, 1).astype(np.float32) / channels


@functools.cache
def _low_pass(factor: int) -> np.ndarray:
    from scipy.signal import firwin

    return firwin(2 * _ZERO_CROSSINGS * factor + 1, 1 / factor, window=("kaiser", 9.0))


def _resampled(blocks: Iterator[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Resample a stream exactly as if it were one array."""
    from scipy.signal import resample_poly

    up, down = (value // math.gcd(rate, SAMPLE_RATE) for value in (SAMPLE_RATE, rate))
    margin = down * math.ceil(rate / 50 / down)
    before, block = np.zeros(0, np.float32), next(blocks)
    while len(block):
        after = next(blocks, block[:0])
        padded = np.concatenate([before, block, after[:margin]]).astype(np.float64)
        # Without its offset the signal cannot ring at the filter's phases, or step at the ends.
        offset = padded.mean()
        result = resample_poly(padded - offset, up, down, window=_low_pass(max(up, down)), padtype="edge") + offset
        yield result[len(before) * up // down :][: -(-len(block) * up // down)].astype(np.float32)
        before, block = block[-margin:], after


class Audio:
    """A recording decoded once, for exact random access. Past ten minutes it waits in a temporary file."""

    def __init__(self, path: Path, channel: int | None = None) -> None:
        with _opened(path) as file:
            self.rate, channels = file.samplerate, file.channels
        weights = _mix(path, channels, channel)
        blocks = (block @ weights if channels > 1 else block[:, 0] * weights for block in _decoded(path))
        self._spool = tempfile.SpooledTemporaryFile(max_size=4 * 600 * SAMPLE_RATE)  # noqa: SIM115
        total = 0.0
        for block in blocks if self.rate == SAMPLE_RATE else _resampled(blocks, self.rate):
            self._spool.write(block.tobytes())
            total += float(block.sum(dtype=np.float64))
        self.length = self._spool.tell() // 4
        self.offset = total / self.length

    def __del__(self) -> None:
        if hasattr(self, "_spool"):
            self._spool.close()

    def read(self, start: int, end: int, offset: float = 0.0) -> Tensor:
        """Samples `[start, end)` less `offset`, and zeros beyond either end of the recording."""
        samples = np.zeros(end - start, np.float32)
        first = max(start, 0)
        inside = samples[first - start : max(min(end, self.length), first) - start]
        self._spool.seek(4 * min(first, self.length))
        self._spool.readinto(inside.data)
        inside -= offset
        return torch.from_numpy(samples)

    def centred(self, start: int, end: int) -> Tensor:
        """As `read`, less the recording's DC offset."""
        return self.read(start, end, self.offset)


def read_audio(path: Path, channel: int | None = None) -> Tensor:
    """A whole recording, `(samples,)` float32 at 16 kHz."""
    audio = Audio(path, channel)
    return audio.read(0, audio.length)


def by_recording(utterances: Sequence[Utterance], description: str) -> Iterator[tuple[Audio, slice]]:
    """Decode a recording once for each run of `utterances` that share it, and say where that run lies."""
    runs = [(key, len(list(run))) for key, run in itertools.groupby((each.path, each.channel) for each in utterances)]
    start = 0
    for key, count in track(runs, description):
        yield Audio(*key), slice(start, start + count)
        start += count
