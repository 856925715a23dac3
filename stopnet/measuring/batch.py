"""Every column is a function of a `StopBatch`, which holds stops with their times and audio."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from stopnet.acoustics.bands import MOMENT_BAND
from stopnet.acoustics.spectra import spectral_moments
from stopnet.features.protocols import SegmentFrontEnd
from stopnet.features.segments import Segments, extract
from stopnet.features.surfaces import SurfaceFeatures
from stopnet.landmarks.calibration import QUESTIONS
from stopnet.landmarks.decoder import DOUBTS, StopTable
from stopnet.landmarks.rules import with_steady_states
from stopnet.landmarks.table import LandmarkTable, as_times
from stopnet.landmarks.timeline import Timeline
from stopnet.measuring.models import Models
from stopnet.measuring.tokens import Token, UtteranceAudio
from stopnet.model.model import Model
from stopnet.runtime.threads import cached
from stopnet.tokens.spans import Span

Analysis = TypeVar("Analysis")


@dataclass(frozen=True)
class StopBatch:
    """A batch of `tokens` from any recordings of a `timeline`, and the `table` of their times on it.

    Args:
        is_vowel: For any source that asks for it, whether each of its milliseconds is a vowel's.
        ceilings: Each source's formant ceiling in Hz. A source without one has no formants.
        burst_band: The band of the bursts' spectral moments, in Hz.
    """

    tokens: list[Token]
    table: StopTable
    timeline: Timeline
    models: Models
    is_vowel: dict[UtteranceAudio, Tensor] = field(default_factory=dict)
    ceilings: dict[UtteranceAudio, int] = field(default_factory=dict)
    burst_band: tuple[int, int] = MOMENT_BAND
    shared: dict[type, Any] = field(default_factory=dict, init=False, repr=False)

    def __getitem__(self, stops: slice) -> "StopBatch":
        return replace(self, tokens=self.tokens[stops], table=self.table[stops])

    def analysed_by(self, analysis: type[Analysis]) -> Analysis:
        """Return this batch's one instance of a class that is made from it, so that several columns share its work."""
        if analysis not in self.shared:
            self.shared[analysis] = analysis(self)  # type: ignore[call-arg]
        return self.shared[analysis]

    @cached
    def offsets(self) -> Tensor:
        """The sample at which each stop's recording starts on the timeline, `(stops,)`."""
        return as_times(token.offset for token in self.tokens)

    @cached
    def answers(self) -> Tensor:
        """The probability of yes to each question, `(stops, questions)`, or NaN if it is marked or has no value."""
        has_burst = ~self.table.burst.isnan()
        has_vot = has_burst & ~self.table.voicing_onset.isnan()
        applies = torch.stack([has_burst if question == "burst" else has_vot for question in QUESTIONS], dim=1)
        probabilities = self.models.calibration.probabilities(self.table.cues)
        return probabilities.where(applies & self.table.open_questions, torch.nan)

    @cached
    def vot_probability(self) -> Tensor:
        """The probability that the VOT is right, `(stops,)`, or NaN if there is none or the user gave all of it."""
        is_estimated = ~self.answers.isnan().all(1) & ~self.table.voicing_onset.isnan()
        return self.answers.nan_to_num(1.0).prod(1).where(is_estimated, torch.nan)

    @cached
    def doubts(self) -> list[list[str]]:
        """Each stop's reasons for doubt. A VOT that is unlikely to be right gets the reason of its weakest answer."""
        answers = self.answers.nan_to_num(1.0)
        is_unlikely = answers.prod(1) < self.models.decoder.trusted_vot
        unlikely = nn.functional.one_hot(answers.argmin(1), len(QUESTIONS)).bool() & is_unlikely[:, None]
        flags = torch.cat([unlikely, self.table.doubts], dim=1).tolist()
        reasons = [itertools.compress([*QUESTIONS.values(), *DOUBTS], stop_flags) for stop_flags in flags]
        return [[*dict.fromkeys(found), *token.doubts] for token, found in zip(self.tokens, reasons, strict=True)]

    @cached
    def _landmarks(self) -> LandmarkTable:
        """The landmarks for a stop model: a user's times, or else the detector's, which the model was trained on.

        A stop that opens into a sonorant without a burst still shows its place, so it gets the best guess in its label.
        """
        table = self.table
        is_marked = torch.tensor([token.mark is not None for token in self.tokens])
        marked_end = table.voicing_after.where(~table.voicing_after.isnan(), table.voicing_onset)
        bursts = table.burst.where(is_marked | table.burst.isnan(), table.likeliest_burst)
        release_ends = marked_end.where(is_marked | table.burst.isnan(), table.likeliest_release_end)
        opens = torch.tensor([token.opens_into_sonorant for token in self.tokens]) & (table.sonorant_probability > 0.1)
        guesses = table.likeliest_burst.clamp(*self.edges.T)
        bursts = guesses.where(opens & bursts.isnan(), bursts)
        return LandmarkTable.of(bursts, voicing_onset=release_ends, voicing_offset=table.likeliest_closure_start)

    @cached
    def edges(self) -> Tensor:
        """The start and end of each stop's interval on the timeline, `(stops, 2)`."""
        return as_times(token.on_timeline(time) for token in self.tokens for time in token.stop.edges).view(-1, 2)

    def _for_each_segment(
        self,
        landmarks: LandmarkTable,
        span: Span,
        front_end: SegmentFrontEnd,
        size: int,
        compute: Callable[[Segments], Tensor],
    ) -> Tensor:
        """Return `compute` of each stop's segment, `(stops, size)`, with NaN where a stop lacks the landmarks."""
        if span.needs_steady_states:
            landmarks = with_steady_states(self.timeline, landmarks.to(self.models.device))
        bounds = span.bounds(landmarks, self.edges)
        usable = ~bounds.isnan().any(1)
        values = torch.full((len(bounds), size), torch.nan, dtype=torch.float64)
        if usable.any():
            segments = span.cut(self.timeline, bounds[usable], front_end)
            values[usable] = compute(segments).cpu()
        return values

    def _heard_by(self, model: Model, classes: int, classify: Callable[[Segments], Tensor]) -> Tensor:
        """Return `classify` of the audio that a stop model hears of each stop, `(stops, classes)`.

        The table's burst is sharpened by a few milliseconds. A model whose settings allow that is given the same one.
        """
        landmarks = self._landmarks
        if model.settings.get("burst") == "reported":
            landmarks = replace(landmarks, burst=self.table.burst.where(~self.table.burst.isnan(), landmarks.burst))
        return self._for_each_segment(landmarks, Span.heard_by(model), model.segment_front_end, classes, classify)

    @cached
    def place_probabilities(self) -> Tensor:
        """The calibrated probability of each place of articulation, `(stops, places)`."""
        return self._heard_by(self.models.stops, len(self.models.places), self.models.place)

    @cached
    def task_probabilities(self) -> dict[str, Tensor]:
        """The calibrated probabilities `(stops, classes)` of each task that the user's models add."""
        return {
            task: self._heard_by(model, model.classes[0], functools.partial(self.models.classify, task))
            for task, model in self.models.tasks.items()
        }

    @cached
    def surfaces(self) -> Tensor:
        """The coefficients of the feature set `cv-full-b60`, `(stops, 120)`."""
        front_end = SurfaceFeatures().to(self.models.device)

        def compute(segments: Segments) -> Tensor:
            return extract(front_end, segments.double(), self.models.device)

        surfaces = self._for_each_segment(self._landmarks, Span(), front_end, sum(front_end.sets.values()), compute)
        return surfaces.masked_fill(self.table.burst.isnan()[:, None], torch.nan)

    @cached
    def moments(self) -> Tensor:
        """The `spectral_moments` of each burst, `(stops, 4)`. A recording that has none of the band has none."""
        moments = spectral_moments(self.timeline, self.table.burst.to(self.models.device), self.burst_band)
        lacks_band = torch.tensor([token.source.audio.rate <= 2 * self.burst_band[0] for token in self.tokens])
        return moments.cpu().masked_fill((self.table.burst.isnan() | lacks_band)[:, None], torch.nan)
