"""A recording's samples at 16 kHz, kept for random access."""

import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from stopnet.audio.resampling import BLOCK
from stopnet.audio.track import check_duration
from stopnet.audio.units import MS, SAMPLE_RATE
from stopnet.runtime.errors import require

_BYTES_IN_MEMORY = 4 * 600 * SAMPLE_RATE


class Samples:
    """Every channel of a recording, with its statistics. Past ten minutes of mono, it is kept in a temporary file.

    Samples that are not numbers become silence, and `unreadable` has the start and the end of each such stretch.
    `zeros` has the start and the end of each stretch of digital silence.
    """

    def __init__(self, name: str, blocks: Iterable[np.ndarray]) -> None:
        self._open_spool()
        self.length = 0
        self.unreadable: list[tuple[int, int]] = []
        self.zeros: list[tuple[int, int]] = []
        sums = []
        products = []
        for block in map(self._readable, blocks):
            self.spool.write(block.tobytes())
            self._note_zeros(block)
            self.length += len(block)
            check_duration(name, self.length / SAMPLE_RATE)
            precise = block.astype(np.float64)
            sums.append(precise.sum(0))
            products.append(np.einsum("ti,tj->ij", precise, precise))
        require(self.length, f"{name}: holds no audio.")
        unreadable = sum(end - start for start, end in self.unreadable)
        require(unreadable < self.length, f"{name}: its samples are not numbers.")
        self.means = np.sum(sums, axis=0) / self.length
        self.covariance = np.sum(products, axis=0) / self.length - np.outer(self.means, self.means)
        self.channels = len(self.means)

    def _open_spool(self) -> None:
        self.spool = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self.spool.close)
        self.reading = threading.Lock()

    def __getstate__(self) -> tuple[dict[str, object], np.ndarray]:
        """Return the state with the samples in place of their file, which cannot be sent to another process."""
        statistics = {name: value for name, value in vars(self).items() if name not in ("spool", "reading")}
        return statistics, self.read(0, self.length)

    def __setstate__(self, state: tuple[dict[str, object], np.ndarray]) -> None:
        statistics, samples = state
        vars(self).update(statistics)
        self._open_spool()
        self.spool.write(samples.tobytes())

    def _readable(self, block: np.ndarray) -> np.ndarray:
        finite = np.isfinite(block)
        if finite.all():
            return block
        edges = np.flatnonzero(np.diff(finite.all(1), prepend=True, append=True)) + self.length
        self.unreadable += [(start, end) for start, end in edges.reshape(-1, 2).tolist()]
        return np.where(finite, block, np.float32(0))

    def _note_zeros(self, block: np.ndarray) -> None:
        is_zero = ~block.any(1)
        runs = np.flatnonzero(np.diff(is_zero, prepend=False, append=False)).reshape(-1, 2)
        may_go_on = (runs[:, 0] == 0) | (runs[:, 1] == len(block))
        for start, end in (runs[may_go_on | (runs[:, 1] - runs[:, 0] >= MS)] + self.length).tolist():
            goes_on = self.zeros and self.zeros[-1][1] == start
            self.zeros.append((self.zeros.pop()[0] if goes_on else start, end))

    def read(self, start: int, end: int) -> np.ndarray:
        """Return the samples `(end - start, channels)` of a span that lies inside the recording."""
        block = np.empty((end - start, self.channels), np.float32)
        with self.reading:
            self.spool.seek(4 * self.channels * start)
            self.spool.readinto(block.reshape(-1).data)
        return block

    def with_silences(self, silences: Sequence[tuple[int, int]]) -> Iterator[np.ndarray]:
        """Yield the samples in blocks, with `silences` inserted. Each is a start and an end in the result, in order."""
        written = 0
        taken = 0
        total = self.length + sum(end - start for start, end in silences)
        for start, end in [*silences, (total, total)]:
            last = min(taken + start - written, self.length)
            for first in range(taken, last, BLOCK):
                yield self.read(first, min(first + BLOCK, last))
            for first in range(start, end, BLOCK):
                yield np.tile(self.means.astype(np.float32), (min(BLOCK, end - first), 1))
            taken = last
            written = end
