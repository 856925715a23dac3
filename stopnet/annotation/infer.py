"""The fourth stage: the networks' outputs for many recordings at once. No recording changes another's."""

import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from stopnet.annotation.frames import FrameColumns
from stopnet.corpus.audio import Audio
from stopnet.corpus.utterance import MS
from stopnet.devices import batch_samples
from stopnet.features.chunks import scan, scan_whole
from stopnet.landmarks.detector import NOTHING, Convention, DetectorOutput
from stopnet.model.model import Model
from stopnet.networks.folding import with_folded_norms

GAP = 2048 * MS  # between recordings on a timeline: more than anything reads beyond a recording's ends


def group_samples(device: torch.device) -> int:
    """The samples in a group of recordings that go through the stages together."""
    return batch_samples(device) * (6 if device.type == "cpu" else 2)


def group_share(audio: Audio) -> int:
    """What a recording counts for in a group. Its gap holds no audio, but does hold the detector's output."""
    return audio.length + GAP // 8


class Timeline:
    """Recordings end to end, with gaps between them, so that all their stops can be measured in one batch.

    The sample `time` of recording `k` lies at `offsets[k] + time`.
    """

    def __init__(self, recordings: Sequence[Audio]) -> None:
        self.recordings = recordings
        self.offsets = []
        self.length = 0
        for audio in recordings:
            self.offsets.append(self.length)
            self.length += math.ceil(audio.length / (2 * MS)) * 2 * MS + GAP  # even, since half a ms rounds to even

    def recording_at(self, time: int) -> int:
        return max(bisect_right(self.offsets, time + GAP // 2) - 1, 0)

    def centred(self, start: int, end: int) -> Tensor:
        index = self.recording_at((start + end) // 2)
        return self.recordings[index].centred(start - self.offsets[index], end - self.offsets[index])


@torch.no_grad()
def detect(detector: Model, timeline: Timeline) -> DetectorOutput:
    """The detector's output along the whole timeline, on its device."""
    logits = torch.full((timeline.length // MS, sum(detector.classes)), NOTHING, device=detector.device)
    chunks = scan(with_folded_norms(detector), timeline.recordings, detector.device, repeatable=True)
    for recording, first_frame, output in chunks:
        start = timeline.offsets[recording] // MS + first_frame
        logits[start : start + len(output)] = output
    return DetectorOutput(logits, Convention.of(detector))


def frame_tables(columns: FrameColumns, recordings: Sequence[Audio]) -> list[np.ndarray]:
    """Each recording's `(frames, columns)`."""
    return [table.numpy() for table in scan_whole(columns, recordings, columns.model.device, repeatable=True)]
