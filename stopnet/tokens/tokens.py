"""A corpus's stop tokens, with their segments and features."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.cache import cached
from stopnet.corpus.audio import by_recording
from stopnet.corpus.noise import Noise
from stopnet.corpus.stops import Stop
from stopnet.devices import batch_samples, in_groups
from stopnet.features.protocols import SegmentFrontEnd
from stopnet.features.segments import Segments, extract
from stopnet.tokens.selection import Selection

_CUT_AT_ONCE = 128  # segments, each of which is read with a second of audio for its level


@dataclass(frozen=True)
class Tokens:
    """Stops with the intervals that a model hears of them.

    Args:
        labels: The classes.
        scored: `(stops,)`: which are ever tested.
        train: `(stops, 2)`: the intervals for training, in samples.
        test: The same for testing, with NaN where the landmarks were missed.
        unaided: `(stops,)`: which test intervals were found without the labels' help, if some needed it.
        landmarks: Where the landmarks came from, in words.
        left_out: The number of the corpus's other stops, by reason.
    """

    selection: Selection
    stops: list[Stop]
    labels: list[str]
    scored: Tensor
    train: Tensor
    test: Tensor
    unaided: Tensor | None
    landmarks: str
    left_out: dict[str, int]

    def segments(
        self, bounds: Tensor, front_end: SegmentFrontEnd, margin: int = 0, noise: Noise | None = None
    ) -> Iterator[Tensor]:
        """The segment of each of `bounds`."""
        span = self.selection.span
        for audio, run in by_recording([stop.utterance for stop in self.stops], "Cutting tokens"):
            read = (noise.over(audio) if noise else audio).centred
            for part in bounds[run].nan_to_num().split(_CUT_AT_ONCE):
                yield from span.cut(read, part, front_end, margin)

    def padded(self, bounds: Tensor, front_end: SegmentFrontEnd, margin: int = 0) -> Segments:
        return Segments.pad(list(self.segments(bounds, front_end, margin)))

    def extract(
        self, bounds: Tensor, front_end: SegmentFrontEnd, device: torch.device, noise: Noise | None = None
    ) -> Tensor:
        """`(stops, features)`, from a front end that is on `device`."""
        batches = in_groups(self.segments(bounds, front_end, noise=noise), len, batch_samples(device))
        return torch.cat([extract(front_end, Segments.pad(clips), device) for clips in batches])

    def features(self, bounds: Tensor, front_end: SegmentFrontEnd, device: torch.device) -> Tensor:
        """As `extract`, through the cache."""
        sources = [(stop.utterance.path, stop.utterance.channel) for stop in self.stops]
        numbers = {source: number for number, source in enumerate(dict.fromkeys(sources))}
        audio = list(numbers), torch.tensor([numbers[source] for source in sources])
        key = ("tokens", audio, bounds, self.selection.level, front_end, device)
        return cached(key, lambda: {"features": self.extract(bounds, front_end, device)})["features"].to(device)
