"""A corpus's stop tokens, with their segments and features."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from stopnet.audio.audio import Audio
from stopnet.audio.noise import Noise
from stopnet.corpus.reading import map_recordings
from stopnet.features.protocols import SegmentFrontEnd
from stopnet.features.segments import Segments, extract
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop
from stopnet.runtime.cache import cached, checksums
from stopnet.runtime.devices import in_groups
from stopnet.tokens.selection import Selection

_CUT_AT_ONCE = 128  # segments, each of which is read with a second of audio for its level
_SAMPLES_AT_ONCE = 1 << 24  # of segments that are cut before any is heard, so that the two do not compete for cores


@dataclass(frozen=True)
class Tokens:
    """Stops with the intervals that a model hears of them.

    Args:
        phones: The phone set of the stops' labels.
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
    phones: PhoneSet
    labels: list[str]
    scored: Tensor
    train: Tensor
    test: Tensor
    unaided: Tensor | None
    landmarks: str
    left_out: dict[str, int]

    @property
    def classes(self) -> list[str]:
        """The class of each stop."""
        return [self.selection.label(stop, self.phones) for stop in self.stops]

    def segments(
        self, bounds: Tensor, front_end: SegmentFrontEnd, margin: int = 0, noise: Noise | None = None
    ) -> Iterator[Tensor]:
        """Yield the segment of each of `bounds`. They are cut and levelled where their recording is decoded."""
        span = self.selection.span
        bounds = bounds.nan_to_num()

        def cut(audio: Audio, run: slice) -> list[np.ndarray]:
            heard = noise.over(audio) if noise else audio
            parts = [span.cut(heard, part, front_end, margin) for part in bounds[run].split(_CUT_AT_ONCE)]
            return [
                row[:length]
                for rows, lengths in parts
                for row, length in zip(rows.numpy(), lengths.tolist(), strict=True)
            ]

        for segments in map_recordings(cut, [stop.utterance for stop in self.stops], "Cutting tokens"):
            yield from map(torch.from_numpy, segments)

    def padded(self, bounds: Tensor, front_end: SegmentFrontEnd, margin: int = 0) -> Segments:
        return Segments.pad(list(self.segments(bounds, front_end, margin)))

    def extract(
        self, bounds: Tensor, front_end: SegmentFrontEnd, device: torch.device, noise: Noise | None = None
    ) -> Tensor:
        """`(stops, features)`, from a front end that is on `device`."""
        batches = in_groups(self.segments(bounds, front_end, noise=noise), len, _SAMPLES_AT_ONCE)
        return torch.cat([extract(front_end, Segments.pad(clips), device) for clips in batches])

    def features(self, bounds: Tensor, front_end: SegmentFrontEnd, device: torch.device) -> Tensor:
        """As `extract`, through the cache."""
        sources = [(stop.utterance.path, stop.utterance.channel) for stop in self.stops]
        numbers = {source: number for number, source in enumerate(dict.fromkeys(sources))}
        paths, channels = zip(*numbers, strict=True)
        audio = checksums(paths), channels, torch.tensor([numbers[source] for source in sources])
        key = ("tokens", audio, bounds, self.selection.level, front_end, device)
        return cached(key, lambda: {"features": self.extract(bounds, front_end, device)})["features"].to(device)
