"""Recordings end to end on one axis of time, so that all their stops can be measured in one batch."""

import math
import threading
from bisect import bisect_right
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor

from stopnet.audio.units import MS
from stopnet.audio.windows import BLOCK
from stopnet.runtime.devices import batch_samples

GAP = 2048 * MS  # between recordings on a timeline: more than anything reads beyond a recording's ends
GROUP_GAP = GAP // 8  # what a gap counts for in a group: it holds no audio, but does hold the detector's output
_KEPT_BLOCKS = 8  # of audio, since each measure of a batch of stops reads the same stretch


class Sound(Protocol):
    """A recording's `length` in samples, its audio, and the spans of it that are `untrusted`."""

    @property
    def length(self) -> int: ...

    @property
    def untrusted(self) -> Sequence[tuple[int, int]]: ...

    def centred(self, start: int, end: int) -> Tensor: ...


def group_samples(device: torch.device) -> int:
    """The samples in a group of recordings that share a timeline."""
    return batch_samples(device) * (6 if device.type == "cpu" else 2)


def group_share(recording: Sound) -> int:
    return recording.length + GROUP_GAP


class Timeline:
    """The sample `time` of recording `k` lies at `offsets[k] + time`. No recording changes another's results."""

    def __init__(self, recordings: Sequence[Sound]) -> None:
        self.recordings = recordings
        self._blocks: dict[int, Tensor] = {}
        self._reading = threading.Lock()
        self.offsets = []
        self.length = 0
        for recording in recordings:
            self.offsets.append(self.length)
            self.length += math.ceil(recording.length / (2 * MS)) * 2 * MS + GAP  # even, since half a ms rounds to even

    def recording_at(self, time: int) -> int:
        return max(bisect_right(self.offsets, time + GAP // 2) - 1, 0)

    def _read(self, start: int, end: int) -> Tensor:
        samples = torch.zeros(end - start)
        for index in range(self.recording_at(start), self.recording_at(end) + 1):
            offset = self.offsets[index]
            first = max(start, offset)
            last = min(end, offset + self.recordings[index].length)
            if first < last:
                samples[first - start : last - start] = self.recordings[index].centred(first - offset, last - offset)
        return samples

    def centred(self, start: int, end: int) -> Tensor:
        """Return the samples from `start` to `end`. They are a view of a block that later reads share."""
        number = max(start, 0) // BLOCK
        first = number * BLOCK - GAP
        last = min((number + 1) * BLOCK, self.length) + GAP
        if start < first or end > last:
            return self._read(start, end)
        with self._reading:
            block = self._blocks.pop(number) if number in self._blocks else self._read(first, last)
            self._blocks = dict([*self._blocks.items(), (number, block)][-_KEPT_BLOCKS:])
        return block[start - first : end - first]

    def extents(self, times: Tensor) -> tuple[Tensor, Tensor]:
        """The start and the end of the recording at each of `times` `(times,)`, which are on the CPU."""
        starts = times.new_tensor(self.offsets)
        ends = starts + times.new_tensor([recording.length for recording in self.recordings])
        indices = (torch.searchsorted(starts, times + GAP // 2, right=True) - 1).clamp(min=0)
        return starts[indices], ends[indices]

    def touches_untrusted(self, starts: Tensor, ends: Tensor) -> Tensor:
        """Which of the spans from `starts` to `ends` `(spans,)` touch audio that is lost or damaged."""
        pairs = zip(self.recordings, self.offsets, strict=True)
        spans = sorted((offset + start, offset + end) for each, offset in pairs for start, end in each.untrusted)
        untrusted_starts, untrusted_ends = starts.new_tensor([(-math.inf, -math.inf), *spans]).T.contiguous()
        latest = torch.searchsorted(untrusted_starts, ends.contiguous(), right=True) - 1
        return untrusted_ends.cummax(0).values[latest] >= starts
