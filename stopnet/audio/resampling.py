"""Audio of any rate and depth, as blocks of samples at 16 kHz."""

import gc
import itertools
from collections.abc import Iterable, Iterator

import av
import numpy as np

from stopnet.audio.units import SAMPLE_RATE

RATES = range(4000, 768001)
BLOCK = 20 * SAMPLE_RATE
_FILTER_OPTIONS = {"filter_size": "64", "kaiser_beta": "9", "cutoff": "1"}  # flat to about 7.3 kHz


def _joined(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """Join frames of one kind into long ones, since each call of the resampler costs more than a short frame's work."""
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # time is counted in samples, and the stamps are ignored
        queue.write(frame)
        if queue.samples >= BLOCK and (joined := queue.read()):
            yield joined
    if joined := queue.read():
        yield joined


def resample(frames: Iterable[av.AudioFrame]) -> Iterator[np.ndarray]:
    """Yield float32 `(samples, channels)` blocks at 16 kHz. Files that were joined all get the first one's channels."""
    layout = None
    for (_, run_layout), run in itertools.groupby(frames, lambda frame: (frame.sample_rate, frame.layout.name)):
        layout = layout or run_layout
        target = None if layout == run_layout else layout
        resampler = av.AudioResampler("flt", target, SAMPLE_RATE, BLOCK, options=_FILTER_OPTIONS, threads=1)
        for frame in itertools.chain(_joined(run), [None]):
            for block in resampler.resample(frame):
                yield block.to_ndarray().reshape(block.samples, -1)
        del resampler
        gc.collect(0)  # PyAV's filter graph refers to itself, so its megabyte of buffers would pile up, file after file


def resample_array(samples: np.ndarray, rate: int) -> Iterator[np.ndarray]:
    """Yield the same blocks as `resample`, given float32 `samples` `(samples, channels)` at `rate` Hz."""

    def frames() -> Iterator[av.AudioFrame]:
        for start in range(0, len(samples), BLOCK):
            interleaved = np.ascontiguousarray(samples[start : start + BLOCK]).reshape(1, -1)
            frame = av.AudioFrame.from_ndarray(interleaved, "flt", f"{samples.shape[1]} channels")
            frame.sample_rate = rate
            yield frame

    return resample(frames())
