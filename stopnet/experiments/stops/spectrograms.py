"""Karjigi & Rao's studies of the training tokens' spectrograms: NMF basis images, and reconstruction."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from stopnet.corpus.source import Corpus
from stopnet.experiments.settings import Settings
from stopnet.experiments.stops.reading import read_tokens
from stopnet.features.logmel import frame_counts
from stopnet.features.segments import Segments
from stopnet.features.surfaces import Surface, SurfaceFeatures
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.runtime.progress import track

NMF_BASES = 20
NMF_POINTS = 8  # to which each transition is normalised
NMF_TOKENS = 80  # of each place
Curves = dict[str, dict[str, dict[int, float]]]


def _training_segments(
    settings: Settings, corpus: Corpus, surfaces: SurfaceFeatures, interval: str
) -> tuple[Segments, list[str]]:
    """The training tokens of an `interval`, and their places. Under cross-validation they are the first fold's."""
    selection = replace(settings.tokens, interval=interval, context=interval[:2], train_on_all=False)
    tokens = read_tokens(corpus, selection, settings.landmarks, settings.protocol, settings.runtime)
    policy = settings.protocol if settings.protocol.name == "standard" else replace(settings.protocol, name="speakers")
    training = policy.split_utterances([stop.utterance for stop in tokens.stops], settings.runtime.seed)[0].train
    stops = [stop for stop, trains in zip(tokens.stops, training.tolist(), strict=True) if trains]
    return replace(tokens, stops=stops).padded(tokens.train[training], surfaces), [stop.place for stop in stops]


def _normalised_error(surface: Surface, logmel: Tensor) -> float:
    squares = (surface.reconstruct(logmel, torch.tensor([logmel.shape[2]])) - logmel).square()
    covered = logmel.square() * ~squares.isnan()
    return float((squares.nansum((1, 2)) / covered.sum((1, 2))).mean())


def reconstruction(
    settings: Settings, corpus: Corpus, surfaces: SurfaceFeatures, durations: list[int]
) -> tuple[Curves, Section]:
    """Each surface's normalised error for intervals of these `durations`, in ms."""
    errors: Curves = {}
    counts = []
    for title, prefix in {"CV, from the burst": "cv-full-b", "VC, back from the voicing offset": "vc-"}.items():
        errors[title] = {"dct": {}, "bvp": {}}
        for duration in track(durations, "Reconstruction"):
            segments, places = _training_segments(settings, corpus, surfaces, f"{prefix}{duration}")
            logmel = surfaces.logmel(*segments)
            errors[title]["dct"][duration] = _normalised_error(surfaces.dct, logmel)
            errors[title]["bvp"][duration] = _normalised_error(surfaces.bvp, logmel)
        counts.append(len(places))
    text = (
        f"On {counts[0]:,} CV and {counts[1]:,} VC training tokens: each one's squared error over its squared log-mel "
        "energies, averaged. Blocks are overlapped and added."
    )
    figure = figures.lines(errors, "ms", "NMSE")
    return errors, Section("Reconstruction error against duration (Fig. 3)", text, image=figure)


def factorise(rows: Tensor, rank: int, iterations: int = 300) -> tuple[Tensor, Tensor]:
    """Non-negative `weights @ bases ≈ rows`, by Lee & Seung's multiplicative updates."""
    generator = torch.Generator().manual_seed(0)
    weights = torch.rand(len(rows), rank, generator=generator)
    bases = torch.rand(rank, rows.shape[1], generator=generator)
    for _ in range(iterations):
        bases *= (weights.T @ rows) / (weights.T @ weights @ bases + 1e-9)
        weights *= (rows @ bases.T) / (weights @ (bases @ bases.T) + 1e-9)
    return weights, bases


def normalise_time(logmel: Tensor, frames: Tensor, points: int) -> Tensor:
    """`(batch, mels, time)` with these counts of `frames`, interpolated to `(batch, mels, points)`."""
    positions = torch.linspace(0, 1, points) * (frames[:, None, None] - 1)
    weights = (1 - (torch.arange(logmel.shape[2])[:, None] - positions).abs()).clamp(min=0)
    return logmel @ weights


def _mosaic(images: Tensor, columns: int = 5) -> Tensor:
    """`(images, mels, points)` as one picture, to be read from its top left. Each image has its own scale."""
    framed = nn.functional.pad(images / images.amax((1, 2), keepdim=True), (0, 1, 0, 2), value=torch.nan)
    return torch.cat([torch.cat(list(row), dim=1) for row in reversed(framed.split(columns))])


def basis_images(settings: Settings, corpus: Corpus) -> Section:
    surfaces = SurfaceFeatures(window=102, hop=16)
    segments, places = _training_segments(settings, corpus, surfaces, "vc-tv")
    frames = frame_counts(segments.lengths, surfaces.window, surfaces.hop)
    transitions = normalise_time(surfaces.logmel(*segments), frames, NMF_POINTS)
    transitions -= transitions.amin((1, 2), keepdim=True)
    pictures = {}
    for place in sorted(set(places)):
        rows = transitions[torch.tensor([each == place for each in places])]
        rows = rows[torch.randperm(len(rows), generator=torch.Generator().manual_seed(0))[:NMF_TOKENS]]
        _, bases = factorise(rows.flatten(1), NMF_BASES)
        pictures[f"{place}, {len(rows)} tokens"] = _mosaic(bases.view(NMF_BASES, -1, NMF_POINTS))
    text = (
        f"{NMF_BASES} non-negative factors for each place, of log-mel transitions from the steady state to the voicing "
        f"offset. Each image has 40 filters upward, and {NMF_POINTS} points of normalised time across."
    )
    return Section("NMF basis images of VC transitions (Fig. 1)", text, image=figures.mosaics(pictures))
