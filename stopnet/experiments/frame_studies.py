"""Scharenborg, Wan & Moore's studies: training size, context, SVM against MLP, and why some values are hard."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.articulation import CONTINUA
from stopnet.corpus.source import Corpus
from stopnet.errors import require
from stopnet.evaluation.metrics import bhattacharyya
from stopnet.evaluation.splits import Fold
from stopnet.experiments.frame_scores import FrameResults
from stopnet.experiments.frames import prepare, support_vectors
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.experiments.validation import cross_validate
from stopnet.progress import track
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.tokens.frames import Frames
from stopnet.training.svm import SVMRecipe

COMPARED = 100_000  # the size at which the paper compares its systems
SCALES = {"fr-back": ("front", "central", "back"), "high-low": ("low", "mid", "high"), "round": ("+round", "-round")}


def _distances(frames: Frames) -> Section:
    examples, at = replace(frames.examples, reach=0), list(frames.table.labels).index("place")
    places = {name: examples[examples.truth[:, at] == value] for value, name in enumerate(examples.labels["place"])}
    curves = {
        name: dict(enumerate(bhattacharyya(places[name].inputs(), places["alveolar"].inputs()).tolist(), 1))
        for name in ("bilabial", "labiodental", "dental", "velar")
    }
    text = "Coefficient 13 is energy, and 14 to 39 are the derivatives."
    return Section(
        "Bhattacharyya distances from alveolar (Fig. 3)",
        text,
        image=figures.lines({"": curves}, "coefficient", "distance"),
    )


def _score_figures(settings: Settings, frames: Frames, folds: list[Fold]) -> list[Section]:
    """Binary SVMs on vowels: each value against the other two, and the extremes against each other."""
    table, first = frames.table, len(frames.table.features)
    for source, values in SCALES.items():
        for value in values[: 1 if len(values) == 2 else None]:
            table = table.with_column(value, source, {other: "yes" if other == value else "no" for other in values})
    for source, low, high in CONTINUA.values():
        table = table.with_column(f"{high} against {low}", source, {high: "yes", low: "no"})
    labels, targets = dict(list(table.labels.items())[first:]), table.targets()[frames.phones][:, first:]
    vowels = (targets[frames.examples.rows] >= 0).any(1)
    examples = replace(frames.examples, targets=targets, labels=labels)[vowels].to(settings.runtime.device)
    held = cross_validate(
        settings, examples, examples, [Fold(name, *(mask[vowels] for mask in masks)) for name, *masks in folds]
    )
    parts = held.scores[held.fit.default].split(2, dim=1)
    score = {task: part[:, names.index("yes")] for (task, names), part in zip(labels.items(), parts, strict=True)}
    truth = frames.examples[vowels][held.tested].truth

    def of(source: str, value: str) -> Tensor:
        return truth[:, table.features.index(source)] == frames.table.labels[source].index(value)

    def densities(title: str, text: str, tasks: dict[str, str]) -> Section:
        groups = {
            f"trained for {task}": {v: score[task][of(source, v)] for v in SCALES[source]}
            for task, source in tasks.items()
        }
        return Section(title, text, image=figures.distributions(groups))

    points, winner = (
        torch.stack([score["back"], score["central"]], 1),
        torch.stack([score[v] for v in SCALES["fr-back"]]).argmax(0),
    )
    clouds = {
        title: {
            v: points[of("fr-back", v) & (every | (winner == SCALES["fr-back"].index(v)))] for v in ("back", "central")
        }
        for title, every in (("all frames", True), ("frames classified rightly", False))
    }
    extremes = {f"{high} against {low}": source for source, low, high in CONTINUA.values()}
    return [
        Section(
            "Scores of central and back vowels (Fig. 4)",
            image=figures.scatters(clouds, "score for back", "score for central"),
        ),
        densities(
            "Front, central and back (Fig. 5)",
            "Each value against the other two.",
            dict.fromkeys(SCALES["fr-back"], "fr-back"),
        ),
        densities(
            "Low, mid and high (Fig. 6)",
            "Each value against the other two.",
            dict.fromkeys(SCALES["high-low"], "high-low"),
        ),
        densities("Trained on the extremes alone (Fig. 7)", "Training never saw mid or central.", extremes),
        densities("Rounding (Fig. 8)", "", {"+round": "round"}),
    ]


def run(settings: Settings, corpus: Corpus) -> Outcome:
    svm = settings.head
    require(isinstance(svm, SVMRecipe) and settings.rival, "The analysis needs head=svm, and a rival head.")
    require(not settings.frames.table, "The analysis is of the paper's own features, so it takes no frames.table.")
    assert isinstance(svm, SVMRecipe)
    _, frames, folds = prepare(settings, corpus)
    examples, alone = frames.examples.to(settings.runtime.device), replace(settings, rival=None, system=None)
    most = max(int(fold.train.sum()) for fold in folds)
    sizes = sorted({min(size, most) for size in settings.frames.sizes})
    compared = max([size for size in sizes if size <= COMPARED] or [min(sizes)])
    growth: dict[str, dict[str, Any]] = {"svm_no_window": {}, "svm": {}}
    scores = {}
    for size in track(sizes, "Training sizes"):
        for system, reach in zip(growth, (0, examples.reach), strict=True):
            view = replace(examples, reach=reach)
            held = cross_validate(replace(alone, head=replace(svm, frames=size)), view, view, folds)
            found, shares = (
                FrameResults(frames, frames.examples[held.tested], held.scores).by_task,
                support_vectors(held),
            )
            kept = ("accuracy", "count", "interval")
            growth[system][str(size)] = {
                task: {key: own["svm"][key] for key in kept} | {"support_vectors": shares[task]}
                for task, own in found.items()
            }
            if size == compared:
                scores[system] = held.scores["svm"]
    held = cross_validate(replace(alone, head=settings.rival or svm), examples, examples, folds)
    results = FrameResults(frames, frames.examples[held.tested], scores | held.scores, settings.frames.forgive)

    names = {"svm_no_window": "SVM -WIN", "svm": "SVM +WIN"}
    curves: dict[str, Any] = {
        task: {
            names[system]: {int(size): own[task]["accuracy"] for size, own in by_size.items()}
            for system, by_size in growth.items()
        }
        | {held.fit.default.upper(): dict.fromkeys(sizes, results.by_task[task][held.fit.default]["accuracy"])}
        for task in results.columns
    }
    rows = [
        [names[system], int(size), *(f"{s['accuracy']:.1f} ({s['support_vectors']:.0f})" for s in own.values())]
        for system, by_size in growth.items()
        for size, own in by_size.items()
    ]
    text = "Accuracy, with the percentage of support vectors in brackets. The rival head trains on all frames."
    size_figure = figures.lines(curves, "training frames", "accuracy %", log=True)
    main, *others = results.sections(f"-WIN, +WIN and the MLP in {corpus.title}, {settings.protocol.summary}")
    sections = [
        main,
        Section(
            "Accuracy against training size (Tables 3 and 4)",
            text,
            ["system", "frames", *results.columns],
            rows,
            size_figure,
        ),
        _distances(frames),
        *_score_figures(replace(alone, head=replace(svm, frames=compared, by_feature={})), frames, folds),
        *others,
    ]
    details = {"default": "svm", "mean_accuracy": results.means, "significance": results.significance, "sizes": growth}
    lead = (
        f"{len(held.tested):,} held-out frames of {corpus.title}. The compared SVMs train on up to {compared:,} frames."
    )
    return Outcome(corpus.title, lead, results.by_task, sections, details, *results.table(held.folds))
