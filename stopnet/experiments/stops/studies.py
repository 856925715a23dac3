"""Karjigi & Rao's studies: blocks, degrees, durations, reconstruction and NMF."""

from dataclasses import replace

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus
from stopnet.corpus.utterance import MS
from stopnet.errors import StopnetError
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.experiments.stops import classify, counts
from stopnet.experiments.stops.reading import read_tokens
from stopnet.features.bases import polynomials
from stopnet.features.surfaces import BLOCKS, Surface, SurfaceFeatures, polynomial_terms
from stopnet.model.registry import Spec
from stopnet.progress import track
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.report.scores import Scores, accuracy_table
from stopnet.tokens.tokens import Tokens

DURATIONS = range(20, 81, 10)  # ms
DEGREES = (2, 3, 4, 5)
LAYOUTS = {
    4: [[2, 13], [11, 22], [20, 30], [28, 39]],  # about the first four formants
    6: [list(block) for block in BLOCKS],
    9: [[first, first + 5] for first in range(2, 35, 4)],
    12: [[first, first + 4] for first in range(2, 36, 3)],
}
Curves = dict[str, dict[str, dict[int, float]]]


def condition_numbers(degree: int, rows: int = 8, frames: int = 13) -> dict[str, float]:
    """Of the least-squares design matrix on one block's grid, in both bases."""
    bases = {
        "monomial": [torch.linalg.vander(torch.linspace(0, 1, size).double(), N=degree + 1) for size in (rows, frames)],
        "orthonormal": [polynomials(torch.tensor([size]).double(), size, degree + 1)[0] for size in (rows, frames)],
    }
    numbers = {}
    for name, (frequency, time) in bases.items():
        columns = [torch.outer(frequency[:, y], time[:, x]).flatten() for y, x in polynomial_terms(degree)]
        numbers[name] = float(torch.linalg.cond(torch.stack(columns, dim=1)))
    return numbers


def factorise(rows: Tensor, rank: int, iterations: int = 300) -> tuple[Tensor, Tensor]:
    """Non-negative `weights @ bases ≈ rows`, by Lee & Seung's multiplicative updates."""
    generator = torch.Generator().manual_seed(0)
    weights = torch.rand(len(rows), rank, generator=generator)
    bases = torch.rand(rank, rows.shape[1], generator=generator)
    for _ in range(iterations):
        bases *= (weights.T @ rows) / (weights.T @ weights @ bases + 1e-9)
        weights *= (rows @ bases.T) / (weights @ (bases @ bases.T) + 1e-9)
    return weights, bases


def _spectrograms(
    settings: Settings, corpus: Corpus, surfaces: SurfaceFeatures, interval: str
) -> tuple[Tokens, Tensor]:
    """The tokens of an `interval` of fixed length, and their log-mel spectrograms `(tokens, mels, frames)`."""
    selection = replace(settings.tokens, interval=interval, context=interval[:2])
    tokens = read_tokens(corpus, selection, settings.landmarks, settings.protocol, settings.runtime)
    return tokens, surfaces.logmel(*tokens.padded(tokens.train, surfaces))


def _normalised_error(surface: Surface, logmel: Tensor) -> float:
    squares = (surface.reconstruct(logmel, torch.tensor([logmel.shape[2]])) - logmel).square()
    covered = logmel.square() * ~squares.isnan()
    return float((squares.nansum((1, 2)) / covered.sum((1, 2))).mean())


def _reconstruction(settings: Settings, corpus: Corpus, surfaces: SurfaceFeatures) -> tuple[Curves, Section]:
    errors: Curves = {}
    for title, prefix in {"CV, from the burst": "cv-full-b", "VC, back from the voicing offset": "vc-"}.items():
        errors[title] = {"dct": {}, "bvp": {}}
        for duration in track(DURATIONS, "Reconstruction"):
            _, logmel = _spectrograms(settings, corpus, surfaces, f"{prefix}{duration}")
            errors[title]["dct"][duration] = _normalised_error(surfaces.dct, logmel)
            errors[title]["bvp"][duration] = _normalised_error(surfaces.bvp, logmel)
    text = "Each token's squared error over its squared log-mel energies, averaged. Blocks are overlapped and added."
    figure = figures.lines(errors, "ms", "NMSE")
    return errors, Section("Reconstruction error against duration (Fig. 3)", text, image=figure)


def _basis_images(settings: Settings, corpus: Corpus, surfaces: SurfaceFeatures, rank: int = 4) -> Section:
    tokens, logmel = _spectrograms(settings, corpus, surfaces, "vc-50")
    loudness = (0.15 * (logmel - logmel.amax((1, 2), keepdim=True))).exp()
    pictures: dict[str, Tensor] = {}
    for place in tokens.labels:
        of_place = torch.tensor([stop.place == place for stop in tokens.stops])
        _, bases = factorise(loudness[of_place].flatten(1), rank)
        pictures |= {f"{place} {number}": basis.view(logmel.shape[1:]) for number, basis in enumerate(bases, 1)}
    text = "Non-negative factors of compressed mel energies, over the 50 ms before the voicing offset."
    figure = figures.images(pictures, surfaces.hop / MS, rank, shared=False)
    return Section("NMF basis images of VC transitions (Fig. 1)", text, image=figure)


def _variants(settings: Settings, features: Spec) -> dict[str, Settings]:
    base = replace(settings, kind="stops", save_model=False)
    changes: dict[str, Spec] = {f"blocks_{size}": {"blocks": blocks} for size, blocks in LAYOUTS.items()}
    for basis in ("monomial", "orthonormal"):
        changes |= {f"degree_{degree}_{basis}": {"degree": degree, "basis": basis} for degree in DEGREES}
    variants = {name: replace(base, features=features | change) for name, change in changes.items()}
    for duration in DURATIONS:
        variants[f"duration_{duration}"] = replace(base, tokens=replace(base.tokens, interval=f"cv-full-b{duration}"))
    return {name: replace(variant, runtime=base.runtime.within(name)) for name, variant in variants.items()}


def run(settings: Settings, corpus: Corpus) -> Outcome:
    surfaces = settings.front_end().cpu()
    if not isinstance(surfaces, SurfaceFeatures) or not isinstance(settings.features, dict):
        raise StopnetError("The analysis is of features=surfaces.")
    counted = counts.run(settings, corpus)
    variants = track(_variants(settings, settings.features).items(), "Variants")
    scores: Scores = {name: classify.run(variant, corpus).scores[settings.tokens.task] for name, variant in variants}

    def table(title: str, prefix: str) -> Section:
        return accuracy_table(title, {name: scores[name] for name in scores if name.startswith(prefix)}, "tokens")

    conditions = {str(degree): condition_numbers(degree) for degree in DEGREES}
    condition_rows = [[degree, *numbers.values()] for degree, numbers in conditions.items()]
    errors, reconstruction = _reconstruction(settings, corpus, surfaces)
    curves = {
        system: {duration: scores[f"duration_{duration}"][system]["accuracy"] for duration in DURATIONS}
        for system in next(iter(scores.values()))
    }
    duration_figure = figures.lines({"": curves}, "ms from the burst", "accuracy %")
    sections = [
        table(f"Blocks in {corpus.title}, {settings.protocol.summary} (section 4.3)", "blocks"),
        table("Polynomial degree and basis (section 4.3)", "degree"),
        Section(
            "Condition numbers", "On 8 filters by 13 frames.", ["degree", "monomial", "orthonormal"], condition_rows
        ),
        replace(table("Accuracy against duration (Fig. 4)", "duration"), image=duration_figure),
        reconstruction,
        _basis_images(settings, corpus, surfaces),
        *counted.sections,
    ]
    details = counted.details | {"condition_numbers": conditions, "reconstruction": errors}
    return Outcome(corpus.title, f"Studies of the surface features in {corpus.title}.", scores, sections, details)
