"""A corpus's stop tokens, with their landmarks, segments and features."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from stopnet.cache import cached
from stopnet.corpus.audio import by_recording
from stopnet.corpus.noise import Noise
from stopnet.corpus.source import Corpus
from stopnet.corpus.stops import Stop
from stopnet.errors import require
from stopnet.evaluation.splits import Protocol, number
from stopnet.features.segments import Segments, extract
from stopnet.landmarks.locate import Located, Locator, add_steady_states
from stopnet.landmarks.table import LandmarkTable, edges
from stopnet.model.registry import describe
from stopnet.tokens.selection import Selection
from stopnet.training.examples import Examples
from stopnet.training.recipe import Runtime

BATCH = 512  # segments that are held at once


@dataclass(frozen=True)
class Tokens:
    """Stops with their intervals `(stops, 2)` for training and for testing, in samples.

    Only `scored` stops are ever tested. A test interval is NaN where its landmarks were missed, and `unaided` says
    which were found without the labels' help. `left_out` counts the corpus's other stops by reason.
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
        self, bounds: Tensor, front_end: Any, margin: int = 0, noise: Noise | None = None
    ) -> Iterator[list[Tensor]]:
        """Yield the segments of `bounds`, about `BATCH` at a time."""
        clips: list[Tensor] = []
        for audio, run in by_recording([stop.utterance for stop in self.stops], "Cutting tokens"):
            read = noise.over(audio) if noise else audio.centred
            for part in bounds[run].nan_to_num().split(BATCH):
                clips += self.selection.cut(read, part, front_end, margin)
                if len(clips) >= BATCH:
                    yield clips
                    clips = []
        if clips:
            yield clips

    def padded(self, bounds: Tensor, front_end: Any, margin: int = 0) -> Segments:
        return Segments.pad([clip for clips in self.segments(bounds, front_end, margin) for clip in clips])

    def extract(self, bounds: Tensor, front_end: Any, device: torch.device, noise: Noise | None = None) -> Tensor:
        batches = self.segments(bounds, front_end.to(device).eval(), noise=noise)
        return torch.cat([extract(front_end, Segments.pad(clips), device) for clips in batches])

    def features(self, bounds: Tensor, front_end: Any, device: torch.device) -> Tensor:
        """`(stops, features)`, through the cache."""
        owners = [(stop.utterance.path, stop.utterance.channel) for stop in self.stops]
        recordings = {owner: at for at, owner in enumerate(dict.fromkeys(owners))}
        key = list(recordings), torch.tensor([recordings[owner] for owner in owners]), bounds, self.selection.level
        entry = cached(
            ("tokens", key, describe(front_end), device), lambda: {"features": self.extract(bounds, front_end, device)}
        )
        return entry["features"].to(device)

    def examples(self, sets: dict[str, int]) -> Examples:
        """The tokens' classes and speakers, with no features yet."""
        truth = torch.tensor([self.labels.index(self.selection.label(stop)) for stop in self.stops])[:, None]
        speakers = number([stop.utterance.speaker for stop in self.stops])
        utterances = number([str(stop.utterance.path) for stop in self.stops])
        labels, rows = {self.selection.task: self.labels}, torch.arange(len(truth))
        return Examples(torch.zeros(0), truth, labels, speakers, utterances, rows, sets)


def read_tokens(corpus: Corpus, selection: Selection, locator: Locator, protocol: Protocol, runtime: Runtime) -> Tokens:
    candidates = selection.candidates(corpus)
    objections = [selection.objection(stop, corpus.phones) for stop in candidates]
    labels = selection.labels([stop for stop, why in zip(candidates, objections, strict=True) if not why], corpus)
    reasons = ", ".join(f"{count} {why}" for why, count in Counter(filter(None, objections)).items()) or "none"
    require(
        labels, f"{corpus.title} has no such tokens in the phone set {corpus.phones.name}. Stops left out: {reasons}."
    )
    wanted = [
        at
        for at, (stop, why) in enumerate(zip(candidates, objections, strict=True))
        if not why or (selection.train_on_all and selection.label(stop) in labels)
    ]
    stops = [candidates[at] for at in wanted]
    if selection.interval == "phone":
        unused = LandmarkTable.from_rows(stop.landmarks for stop in stops)
        located = Located(unused, unused, "the labels")
    else:
        located = locator.locate(corpus, candidates, torch.tensor(wanted), protocol, runtime)

    def bounds(table: LandmarkTable) -> Tensor:
        if selection.needs_steady_states:
            table = add_steady_states(stops, table, runtime.device)
        return selection.bounds(table, edges(stops))

    train = bounds(located.train)
    test = train if located.test is located.train else bounds(located.test)
    keep = ~train.isnan().any(1)
    unaided = None if located.automatic is None else ~bounds(located.automatic).isnan().any(1)[keep]
    scored = torch.tensor([not objections[at] for at in wanted])
    left_out = Counter(filter(None, objections)) + Counter({"no landmarks": int((scored & ~keep).sum())})
    require((scored & keep).any(), f"No token has the landmarks that the interval {selection.interval} needs.")
    stops = [stop for stop, kept in zip(stops, keep.tolist(), strict=True) if kept]
    return Tokens(
        selection, stops, labels, scored[keep], train[keep], test[keep], unaided, located.source, dict(left_out)
    )
