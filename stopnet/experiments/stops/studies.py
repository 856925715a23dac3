"""Karjigi & Rao's studies: blocks, degrees, durations, reconstruction and NMF."""

import functools
from dataclasses import replace
from typing import Any

import torch

from stopnet.corpus.source import Corpus
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.experiments.stops import classify, counts
from stopnet.experiments.stops.spectrograms import basis_images, reconstruction
from stopnet.features.bases import polynomials
from stopnet.features.surfaces import BLOCKS, SurfaceFeatures, polynomial_terms
from stopnet.model.registry import Spec
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.report.scores import Scores, accuracy_table
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.progress import track
from stopnet.training.recipes.base import Recipe
from stopnet.training.recipes.gmm import GMMRecipe
from stopnet.training.solvers.gmm import Setting

DURATIONS = range(20, 81, 10)  # ms
DEGREES = (2, 3, 4, 5)
LAYOUTS = {
    4: [[2, 13], [11, 22], [20, 30], [28, 39]],  # about the first four formants
    6: [list(block) for block in BLOCKS],
    9: [[first, first + 5] for first in range(2, 35, 4)],
    12: [[first, first + 4] for first in range(2, 36, 3)],
}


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


def _variant(settings: Settings, name: str, **changes: Any) -> Settings:
    return replace(settings, kind="stops", save_model=False, runtime=settings.runtime.within(name), **changes)


def _feature_variants(settings: Settings, corpus: Corpus) -> Scores:
    changes: dict[str, Spec] = {f"blocks_{size}": {"blocks": blocks} for size, blocks in LAYOUTS.items()}
    for basis in ("monomial", "orthonormal"):
        changes |= {f"degree_{degree}_{basis}": {"degree": degree, "basis": basis} for degree in DEGREES}
    return {
        name: classify.run(
            _variant(settings, name, features=functools.partial(settings.features, **change)), corpus
        ).scores[settings.tokens.task]
        for name, change in track(changes.items(), "Variants")
    }


def _chosen_heads(settings: Settings, corpus: Corpus) -> dict[str, Recipe] | None:
    """For each fold, the GMM with the settings that it chooses for the experiment's own interval."""
    if not isinstance(settings.head, GMMRecipe):
        return None
    heads: dict[str, Recipe] = {}
    for fold, notes in classify.run(_variant(settings, "search"), corpus).details["folds"].items():
        chosen = {name: Setting(**values) for name, values in notes.items() if "components" in values}
        heads[fold] = replace(settings.head, fixed=chosen)
    return heads


def run_durations(settings: Settings, corpus: Corpus) -> Outcome:
    heads = _chosen_heads(settings, corpus)
    outcomes = {}
    for duration in track(DURATIONS, "Durations"):
        tokens = replace(settings.tokens, interval=f"cv-full-b{duration}")
        outcomes[duration] = classify.run(_variant(settings, f"duration_{duration}", tokens=tokens), corpus, heads)
    scores = {duration: outcome.scores[settings.tokens.task] for duration, outcome in outcomes.items()}
    curves = {
        system: {duration: systems[system]["accuracy"] for duration, systems in scores.items()}
        for system in next(iter(scores.values()))
    }
    named = {f"duration_{duration}": systems for duration, systems in scores.items()}
    table = accuracy_table("Accuracy against duration (Fig. 4)", named, "tokens")
    text = f"Every duration has the GMM settings that were chosen for {settings.tokens.interval}." if heads else ""
    figure = figures.lines({"": curves}, "ms from the burst", "accuracy %")
    section = replace(table, text=f"{table.text} {text}".strip(), image=figure)
    details = {"folds": {f"duration_{duration}": outcome.details["folds"] for duration, outcome in outcomes.items()}}
    return Outcome(corpus.title, f"Durations in {corpus.title}.", named, [section], details)


def run_images(settings: Settings, corpus: Corpus) -> Outcome:
    return Outcome(corpus.title, f"Transitions in {corpus.title}.", {}, [basis_images(settings, corpus)])


def run(settings: Settings, corpus: Corpus) -> Outcome:
    surfaces = settings.front_end().cpu()
    if not isinstance(surfaces, SurfaceFeatures):
        raise StopnetError("The analysis is of features=surfaces.")
    counted = counts.run(settings, corpus)
    scores = _feature_variants(settings, corpus)
    durations = run_durations(settings, corpus)

    def table(title: str, prefix: str) -> Section:
        return accuracy_table(title, {name: scores[name] for name in scores if name.startswith(prefix)}, "tokens")

    conditions = {str(degree): condition_numbers(degree) for degree in DEGREES}
    condition_rows = [[degree, *numbers.values()] for degree, numbers in conditions.items()]
    errors, error_figure = reconstruction(settings, corpus, surfaces, list(DURATIONS))
    sections = [
        table(f"Blocks in {corpus.title}, {settings.protocol.summary} (section 4.3)", "blocks"),
        table("Polynomial degree and basis (section 4.3)", "degree"),
        Section(
            "Condition numbers", "On 8 filters by 13 frames.", ["degree", "monomial", "orthonormal"], condition_rows
        ),
        *durations.sections,
        error_figure,
        basis_images(settings, corpus),
        *counted.sections,
    ]
    details = counted.details | durations.details | {"condition_numbers": conditions, "reconstruction": errors}
    lead = f"Studies of the surface features in {corpus.title}."
    return Outcome(corpus.title, lead, scores | durations.scores, sections, details)
