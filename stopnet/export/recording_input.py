"""A stop model that takes a whole recording and the times of its stops, and cuts and levels the segments itself."""

import torch
from torch import Tensor, nn

from stopnet.features.protocols import SegmentFrontEnd
from stopnet.tokens.spans import (
    LONGEST,
    Span,
    centres_and_lengths,
    context_reach,
    interval_bounds,
    levelled_middles,
)


class _OnRecording(nn.Module):
    """Runs `module` on the segments that `span` cuts for `front_end`, from each stop's first landmark to its last.

    Attributes:
        labels: Those of a classifier, and `tasks` likewise. They are empty for a front end.
    """

    def __init__(self, module: nn.Module, span: Span, front_end: SegmentFrontEnd) -> None:
        super().__init__()
        self.module = module
        self.labels = getattr(module, "labels", [])
        self.tasks = getattr(module, "tasks", [])
        self.before = span.before
        self.after = span.after
        self.level = span.level
        self.window = front_end.window
        self.shortest = front_end.shortest
        self.width = max((span.length if span.has_one_length else LONGEST) + self.window, self.shortest)
        self.reach = context_reach(self.width)

    def outputs(self, waveform: Tensor, first: Tensor, last: Tensor) -> Tensor:
        """Return `(stops, size)`. A stop with a landmark outside the recording gets NaN."""
        if waveform.dim() != 1:
            raise ValueError("The recording must have the shape (samples,). Choose one channel, or mix them.")
        count = waveform.shape[0]
        is_inside = (first.minimum(last) >= 0) & (first.maximum(last) <= count)
        # One stop more is added and dropped again, since an FFT refuses an empty batch.
        first = nn.functional.pad(first, (0, 1))
        last = nn.functional.pad(last, (0, 1))
        bounds = interval_bounds(first, last, self.before, self.after)
        centres, lengths = centres_and_lengths(bounds, self.window, self.shortest)
        samples = centres[:, None] + torch.arange(-self.reach, self.reach, device=waveform.device)
        recording = waveform.float()
        contexts = recording[samples.clamp(0, count - 1)] - recording.mean()
        contexts = contexts.masked_fill((samples < 0) | (samples >= count), 0.0)
        outputs = self.module(levelled_middles(contexts, lengths, self.width, self.level), lengths)
        return outputs[:-1].masked_fill(~is_inside[:, None], float("nan"))


class AtOneLandmark(_OnRecording):
    def forward(self, waveform: Tensor, bursts: Tensor) -> Tensor:
        """Map a recording `(samples,)` and its stops' bursts `(stops,)`, in samples, to `(stops, size)`."""
        return self.outputs(waveform, bursts, bursts)


class AtTwoLandmarks(_OnRecording):
    def forward(self, waveform: Tensor, first: Tensor, last: Tensor) -> Tensor:
        """Map a recording `(samples,)` and two landmarks of each stop `(stops,)`, in samples, to `(stops, size)`."""
        return self.outputs(waveform, first, last)
