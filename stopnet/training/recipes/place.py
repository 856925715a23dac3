"""Training models of the three main places on several corpora: a small network, or a head on a pretrained encoder."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor

from stopnet.cache import cached
from stopnet.corpus.audio import by_recording
from stopnet.corpus.notation import MAIN_PLACES, main_place
from stopnet.corpus.stops import before_sonorant
from stopnet.features.segments import Segments, extract
from stopnet.heads.mlp import MLP
from stopnet.landmarks.table import LandmarkTable, edges
from stopnet.model.model import Model
from stopnet.model.registry import Spec
from stopnet.progress import track
from stopnet.tokens.selection import Selection
from stopnet.training.augment import Augmentation
from stopnet.training.codec import through_opus
from stopnet.training.examples import MARGIN, Clips, Examples
from stopnet.training.mixture import Mixture
from stopnet.training.recipes.detector import MarkedCorpus
from stopnet.training.recipes.networks import SYSTEM, new_model, train_network
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import classification_tasks

LABELS = {"place": list(MAIN_PLACES)}


class _Tokens(NamedTuple):
    """Clips, with each one's place and the number of its corpus."""

    clips: list[Tensor]
    places: Tensor
    sources: Tensor


def _new_model(network: Spec, interval: str, seed: int) -> Model:
    torch.manual_seed(seed)
    return new_model("stops", network, LABELS, {"tokens": asdict(Selection(interval, context="any", voiced=True))})


def _cut_tokens(model: Model, corpora: Sequence[MarkedCorpus], margin: int, most: int | None = None) -> _Tokens:
    """Every stop with a burst and one of the main places. Where a corpus has over `most`, prevocalic ones stay."""
    span = Selection(**model.settings["tokens"]).span
    clips = []
    places = []
    sources = []
    for source, (corpus, all_stops) in enumerate(corpora):
        stops = [stop for stop in all_stops if stop.landmarks.burst is not None and main_place(stop.place)]
        if most and len(stops) > most:
            stops = [stop for stop in stops if before_sonorant(stop, corpus.phones)]
            stops = [stops[index] for index in torch.linspace(0, len(stops) - 1, most).long().unique()]
        bounds = span.bounds(LandmarkTable.from_rows(stop.landmarks for stop in stops), edges(stops))
        for audio, run in by_recording([stop.utterance for stop in stops], "Cutting tokens"):
            clips += span.cut(audio.centred, bounds[run], model.segment_front_end, margin)
        places += [MAIN_PLACES.index(main_place(stop.place)) for stop in stops]
        sources += [source] * len(stops)
    return _Tokens(clips, torch.tensor(places), torch.tensor(sources))


def _examples(features: Tensor, places: Tensor, clips: Clips | None = None) -> Examples:
    rows = torch.arange(len(places))
    return Examples(features, places[:, None], LABELS, rows, rows, rows, clips=clips)


def _with_voice_notes(tokens: _Tokens, share: float, seed: int) -> _Tokens:
    """With copies of some clips that have been through Opus, at 8, 12 and 16 kb/s."""
    order = torch.randperm(len(tokens.clips), generator=torch.Generator().manual_seed(seed))
    chosen = order[: round(share * len(order))]
    clips = list(tokens.clips)
    for bit_rate, part in zip((8000, 12000, 16000), chosen.tensor_split(3), strict=True):
        if originals := [tokens.clips[index] for index in part]:
            clips += through_opus(torch.cat(originals), bit_rate).split([len(clip) for clip in originals])
    return _Tokens(
        clips, torch.cat([tokens.places, tokens.places[chosen]]), torch.cat([tokens.sources, tokens.sources[chosen]])
    )


@dataclass(frozen=True)
class PlaceRecipe:
    """A network on augmented clips. Corpora are drawn by weight, and the places equally within each.

    Args:
        network: Its description.
        interval: The audio that it hears.
        tokens: In an epoch.
        smoothing: Of the labels.
        voice_notes: The share of clips that are also heard through Opus at 8 to 16 kb/s.
    """

    network: Spec = field(default_factory=lambda: {"type": "spectrogram_network"})
    interval: str = "clip-60-140"
    tokens: int = 10_000
    smoothing: float = 0.0
    voice_notes: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def fit(
        self, corpora: Sequence[MarkedCorpus], weights: Sequence[float], ambience: Tensor | None, runtime: Runtime
    ) -> Model:
        """`ambience` is recorded noise at level 1, `(samples,)`."""
        model = _new_model(self.network, self.interval, runtime.seed)

        def read_data() -> dict[str, Any]:
            tokens = _with_voice_notes(_cut_tokens(model, corpora, MARGIN), self.voice_notes, runtime.seed)
            examples = _examples(torch.zeros(0), tokens.places, Clips(Segments.pad(tokens.clips), model.front_end))
            return {
                "train": examples,
                "validation": examples[:0],
                "augmentation": self.augmentation,
                "ambience": ambience,
                "mixture": Mixture(tokens.sources, list(weights), self.tokens, tokens.places),
            }

        return train_network(
            model,
            classification_tasks(LABELS, smoothing=self.smoothing),
            self.schedule,
            runtime,
            data_kind="clips",
            read_data=read_data,
            corpora=[marked.corpus for marked in corpora],
            data_settings=([marked.landmarks for marked in corpora], list(weights), ambience, self),
        )


@dataclass(frozen=True)
class EncoderPlaceRecipe:
    """A linear head on a frozen, pretrained encoder. Tokens are drawn as for `PlaceRecipe`.

    Args:
        most: Tokens that are taken from any one corpus, since the encoder is slow.
        degraded: The share of them that are also encoded after the `augmentation`.
        noise: Added to the head's inputs in training, in standard deviations.
    """

    network: Spec = field(default_factory=lambda: {"type": "encoder_clip"})
    interval: str = "clip-100-200"
    most: int = 2000
    degraded: float = 0.0
    tokens: int = 10_000
    noise: float = 0.0
    smoothing: float = 0.0
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)

    def _encode(
        self, model: Model, corpora: Sequence[MarkedCorpus], ambience: Tensor | None, runtime: Runtime
    ) -> dict[str, Tensor]:
        tokens = _cut_tokens(model, corpora, 0, self.most)
        torch.manual_seed(runtime.seed)
        chosen = torch.randperm(len(tokens.clips))[: round(self.degraded * len(tokens.clips))]
        clean = torch.stack(tokens.clips)
        clips = torch.cat([clean, self.augmentation(clean[chosen], clean.shape[1], ambience)]) if len(chosen) else clean
        front_end = model.front_end.to(runtime.device)
        batches = track(clips.split(256), "Encoding tokens")
        rows = torch.cat([torch.arange(len(clean)), chosen])
        features = torch.cat([extract(front_end, Segments.pad(list(batch)), runtime.device) for batch in batches])
        return {"features": features, "places": tokens.places[rows], "sources": tokens.sources[rows]}

    def fit(
        self, corpora: Sequence[MarkedCorpus], weights: Sequence[float], ambience: Tensor | None, runtime: Runtime
    ) -> Model:
        from stopnet.training.fit import fit, make_data

        model = _new_model(self.network, self.interval, runtime.seed)
        sources = [(marked.corpus.identity, marked.landmarks) for marked in corpora]
        settings = (self.network, self.interval, self.most, self.degraded, self.augmentation, runtime.seed)
        encoded = cached(
            ("encoded", sources, ambience, settings), lambda: self._encode(model, corpora, ambience, runtime)
        )
        head = model.heads[SYSTEM]
        assert isinstance(head, MLP)
        head.standardise.fit(encoded["features"])
        examples = _examples(encoded["features"], encoded["places"])
        mixture = Mixture(encoded["sources"], list(weights), self.tokens, encoded["places"])
        noise = self.noise * encoded["features"].std(0)
        data = make_data(
            runtime, "rows", self.schedule, train=examples, validation=examples[:0], noise=noise, mixture=mixture
        )
        fit(head, classification_tasks(LABELS, smoothing=self.smoothing), data, self.schedule, runtime, "encoder")
        model.add_speakers(speaker for marked in corpora for speaker in marked.corpus.identities.values())
        return model.to(runtime.device).eval()
