"""A batch of stops with their times and audio: what every measure is a function of."""

import functools
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.annotation import acoustics
from stopnet.annotation.infer import Timeline
from stopnet.annotation.models import Models
from stopnet.annotation.timed import Speech, TimedStop
from stopnet.features.protocols import SegmentFrontEnd
from stopnet.features.segments import Segments, extract
from stopnet.features.surfaces import SurfaceFeatures
from stopnet.landmarks.rules import with_steady_states
from stopnet.landmarks.table import LandmarkTable, as_times, edges
from stopnet.tokens.spans import Span


@dataclass(frozen=True)
class StopBatch:
    """Stops from any recordings of a `timeline`, each with the speech that it belongs to.

    Times are `(stops,)` float64 samples on the timeline, on the CPU, with NaN for unknown.
    """

    timed: list[TimedStop]
    speeches: list[Speech]
    timeline: Timeline
    models: Models

    @functools.cached_property
    def offsets(self) -> Tensor:
        """Where each stop's recording starts."""
        return as_times(speech.offset for speech in self.speeches)

    def _on_timeline(self, times: Iterable[int | None]) -> Tensor:
        return as_times(times) + self.offsets

    @functools.cached_property
    def edges(self) -> Tensor:
        """`(stops, 2)`: where each stop starts and ends."""
        return edges(each.stop for each in self.timed) + self.offsets[:, None]

    @functools.cached_property
    def burst(self) -> Tensor:
        return self._on_timeline(each.mark.burst if each.mark else None for each in self.timed)

    @functools.cached_property
    def voicing_onset(self) -> Tensor:
        return self._on_timeline(each.mark.voicing_onset if each.mark else None for each in self.timed)

    @functools.cached_property
    def voicing_after(self) -> Tensor:
        return self._on_timeline(each.voicing_after for each in self.timed)

    @functools.cached_property
    def closure_start(self) -> Tensor:
        return self._on_timeline(each.closure_start for each in self.timed)

    def _for_each_segment(
        self, span: Span, front_end: SegmentFrontEnd, size: int, compute: Callable[[Segments], Tensor]
    ) -> Tensor:
        """`(stops, size)`: what `compute` makes of the segments, and NaN where a stop lacks the landmarks for one."""
        table = LandmarkTable.from_rows(each.landmarks for each in self.timed)
        table = LandmarkTable.from_matrix(table.matrix + self.offsets[:, None])
        if span.needs_steady_states:
            table = with_steady_states(self.timeline, table.to(self.models.device))
        bounds = span.bounds(table, self.edges)
        usable = ~bounds.isnan().any(1)
        values = torch.full((len(bounds), size), torch.nan, dtype=torch.float64)
        if usable.any():
            segments = Segments.pad(span.cut(self.timeline.centred, bounds[usable], front_end))
            values[usable] = compute(segments).cpu()
        return values

    @functools.cached_property
    def place_probabilities(self) -> Tensor:
        """`(stops, places)`, calibrated."""
        models = self.models
        return self._for_each_segment(models.span, models.stops.segment_front_end, len(models.places), models.place)

    @functools.cached_property
    def surfaces(self) -> Tensor:
        """`(stops, 120)`: the coefficients of `cv-full-b60`."""
        front_end = SurfaceFeatures().to(self.models.device)

        def compute(segments: Segments) -> Tensor:
            return extract(front_end, segments.double(), self.models.device)

        return self._for_each_segment(Span(), front_end, sum(front_end.sets.values()), compute)

    @functools.cached_property
    def moments(self) -> Tensor:
        """`(stops, 4)`: those of `acoustics.spectral_moments`."""
        moments = acoustics.spectral_moments(self.timeline, self.burst.to(self.models.device))
        return moments.cpu().masked_fill(self.burst.isnan()[:, None], torch.nan)
