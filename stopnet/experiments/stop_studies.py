"""Karjigi & Rao's studies: counts, voice onset times, blocks, degrees, durations, reconstruction and NMF."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.source import Corpus
from stopnet.corpus.utterance import MS
from stopnet.errors import require
from stopnet.experiments import stops
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.features.bases import polynomials
from stopnet.features.surfaces import BLOCKS, SurfaceFeatures, polynomial_terms
from stopnet.model.registry import build
from stopnet.progress import track
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.report.scores import Scores, accuracy_table
from stopnet.tokens.selection import Selection
from stopnet.tokens.stops import Tokens, read_tokens

DURATIONS = range(20, 81, 10)  # ms
DEGREES = (2, 3, 4, 5)
LAYOUTS = {
    4: [[2, 13], [11, 22], [20, 30], [28, 39]],  # about the first four formants
    6: [list(block) for block in BLOCKS],
    9: [[first, first + 5] for first in range(2, 35, 4)],
    12: [[first, first + 4] for first in range(2, 36, 3)],
}
COUNTED = {
    "cv": Selection(),
    "vc": Selection("vc-tv", context="vc"),
    "releases": Selection(context="any", voiced=True, classes="identity"),
    "diphthongs": Selection("phone", context="diphthongs"),
}


def condition_numbers(degree: int, rows: int = 8, frames: int = 13) -> dict[str, float]:
    """Of the least-squares design matrix on one block's grid, in both bases."""
    sizes = (rows, frames)
    monomial = [torch.linalg.vander(torch.linspace(0, 1, size).double(), N=degree + 1) for size in sizes]
    orthonormal = [polynomials(torch.tensor([float(size)]).double(), size, degree + 1)[0] for size in sizes]
    return {
        name: float(
            torch.linalg.cond(
                torch.stack(
                    [torch.kron(y[:, a].contiguous(), x[:, b].contiguous()) for a, b in polynomial_terms(degree)], 1
                )
            )
        )
        for name, (y, x) in (("monomial", monomial), ("orthonormal", orthonormal))
    }


def factorise(rows: Tensor, rank: int, iterations: int = 300) -> tuple[Tensor, Tensor]:
    """Non-negative `weights @ bases ≈ rows`, by Lee & Seung's multiplicative updates."""
    generator = torch.Generator().manual_seed(0)
    weights, bases = (
        torch.rand(len(rows), rank, generator=generator),
        torch.rand(rank, rows.shape[1], generator=generator),
    )
    for _ in range(iterations):
        bases *= (weights.T @ rows) / (weights.T @ weights @ bases + 1e-9)
        weights *= (rows @ bases.T) / (weights @ (bases @ bases.T) + 1e-9)
    return weights, bases


def count(settings: Settings, corpus: Corpus) -> Outcome:
    """Token counts and voice onset times, with no classification."""
    require(corpus.phones.has_closures, "The analysis needs labels that mark closures, as TIMIT's do.")
    counts: dict[str, dict[str, Counter[str]]] = {name: defaultdict(Counter) for name in COUNTED}
    times = defaultdict(list)
    for name, selection in COUNTED.items():
        for stop in selection.candidates(corpus):
            if selection.objection(stop, corpus.phones):
                continue
            part = stop.utterance.split or "all"
            for own in [part, "test"] if part == "core" else [part]:
                counts[name][own].update([selection.label(stop), "total"])
            if name == "cv" and part in ("train", "all"):
                times[stop.place].append(((stop.landmarks.voicing_onset or 0) - (stop.landmarks.burst or 0)) / MS)
    vot = {
        place: {
            "mean": float(torch.tensor(own).mean()),
            "deviation": float(torch.tensor(own).std(correction=0)),
            "count": len(own),
        }
        for place, own in times.items()
    }
    rows = [
        [
            name,
            part,
            ", ".join(f"{label} {number:,}" for label, number in sorted(own.items()) if label != "total"),
            own["total"],
        ]
        for name, parts in counts.items()
        for part, own in parts.items()
    ]
    sections = [
        Section("Token counts (Tables 1, 8 and 12)", "", ["tokens", "part", "by class", "total"], rows),
        Section(
            "Voice onset time (Table 2)",
            "",
            ["place", "mean ms", "deviation ms", "tokens"],
            [[p, *own.values()] for p, own in vot.items()],
        ),
    ]
    return Outcome(corpus.title, f"Tokens in {corpus.title}.", {}, sections, {"counts": counts, "vot": vot})


def _spectrograms(
    settings: Settings, corpus: Corpus, surfaces: SurfaceFeatures, interval: str
) -> tuple[Tokens, Tensor]:
    selection = replace(settings.tokens, interval=interval, context=interval[:2])
    tokens = read_tokens(corpus, selection, settings.landmarks, settings.protocol, settings.runtime)
    batches = tokens.segments(tokens.train, surfaces)
    return tokens, torch.cat([surfaces.logmel(torch.stack(clips), torch.tensor([len(clips[0])])) for clips in batches])


def _reconstruction(settings: Settings, corpus: Corpus, surfaces: SurfaceFeatures) -> tuple[dict[str, Any], Section]:
    errors: dict[str, dict[str, dict[int, float]]] = {}
    for title, prefix in ("CV, from the burst", "cv-full-b"), ("VC, back from the voicing offset", "vc-"):
        errors[title] = {"dct": {}, "bvp": {}}
        for duration in track(DURATIONS, "Reconstruction"):
            logmel = _spectrograms(settings, corpus, surfaces, f"{prefix}{duration}")[1]
            for name, curve in errors[title].items():
                squares = (
                    getattr(surfaces, name).reconstruct(logmel, torch.tensor([logmel.shape[2]])) - logmel
                ).square()
                curve[duration] = float(
                    (squares.nansum((1, 2)) / (logmel.square() * ~squares.isnan()).sum((1, 2))).mean()
                )
    text = "Each token's squared error over its squared log-mel energies, averaged. Blocks are overlapped and added."
    return errors, Section(
        "Reconstruction error against duration (Fig. 3)", text, image=figures.lines(errors, "ms", "NMSE")
    )


def _basis_images(settings: Settings, corpus: Corpus, surfaces: SurfaceFeatures, rank: int = 4) -> Section:
    tokens, logmel = _spectrograms(settings, corpus, surfaces, "vc-50")
    loudness = (0.15 * (logmel - logmel.amax((1, 2), keepdim=True))).exp()
    pictures: dict[str, Tensor] = {}
    for place in tokens.labels:
        bases = factorise(loudness[torch.tensor([stop.place == place for stop in tokens.stops])].flatten(1), rank)[1]
        pictures |= {f"{place} {at}": basis.view(logmel.shape[1:]) for at, basis in enumerate(bases, 1)}
    text = "Non-negative factors of compressed mel energies, over the 50 ms before the voicing offset."
    return Section(
        "NMF basis images of VC transitions (Fig. 1)",
        text,
        image=figures.images(pictures, surfaces.hop / MS, rank, False),
    )


def run(settings: Settings, corpus: Corpus) -> Outcome:
    surfaces = build(settings.features)
    require(isinstance(surfaces, SurfaceFeatures), "The analysis is of features=surfaces.")
    counts = count(settings, corpus)
    base = replace(settings, kind="stops", save_model=False)
    variants = {
        f"blocks_{size}": replace(base, features=base.features | {"blocks": own}) for size, own in LAYOUTS.items()
    }
    for basis in ("monomial", "orthonormal"):
        variants |= {
            f"degree_{d}_{basis}": replace(base, features=base.features | {"degree": d, "basis": basis})
            for d in DEGREES
        }
    variants |= {
        f"duration_{d}": replace(base, tokens=replace(base.tokens, interval=f"cv-full-b{d}")) for d in DURATIONS
    }
    scores: Scores = {
        name: stops.run(own, corpus).scores[base.tokens.task] for name, own in track(variants.items(), "Variants")
    }

    def table(title: str, prefix: str) -> Section:
        return accuracy_table(title, {name: own for name, own in scores.items() if name.startswith(prefix)}, "tokens")

    details = counts.details
    details["condition_numbers"] = conditions = {str(degree): condition_numbers(degree) for degree in DEGREES}
    details["reconstruction"], reconstruction = _reconstruction(settings, corpus, surfaces)
    curves = {
        system: {d: scores[f"duration_{d}"][system]["accuracy"] for d in DURATIONS}
        for system in ("dct", "bvp", "product")
    }
    sections = [
        table(f"Blocks in {corpus.title}, {settings.protocol.summary} (section 4.3)", "blocks"),
        table("Polynomial degree and basis (section 4.3)", "degree"),
        Section(
            "Condition numbers",
            "On 8 filters by 13 frames.",
            ["degree", "monomial", "orthonormal"],
            [[d, *own.values()] for d, own in conditions.items()],
        ),
        replace(
            table("Accuracy against duration (Fig. 4)", "duration"),
            image=figures.lines({"": curves}, "ms from the burst", "accuracy %"),
        ),
        reconstruction,
        _basis_images(settings, corpus, surfaces),
        *counts.sections,
    ]
    return Outcome(corpus.title, f"Studies of the surface features in {corpus.title}.", scores, sections, details)
