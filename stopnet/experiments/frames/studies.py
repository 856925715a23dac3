"""Scharenborg, Wan & Moore's studies: training size, context, SVM against MLP, and why some values are hard."""

from dataclasses import replace
from typing import Any

from stopnet.corpus.source import Corpus
from stopnet.evaluation.metrics import bhattacharyya
from stopnet.evaluation.splits import Fold
from stopnet.experiments.fitting import HeldOutScores, cross_validate
from stopnet.experiments.frames.classify import prepare, support_vectors
from stopnet.experiments.frames.labelled import Frames
from stopnet.experiments.frames.scores import FrameResults
from stopnet.experiments.frames.tables import frame_predictions, frame_sections
from stopnet.experiments.frames.vowels import study_vowels
from stopnet.experiments.outcome import Outcome
from stopnet.experiments.settings import Settings
from stopnet.report import figures
from stopnet.report.page import Section
from stopnet.report.scores import MAJORITY, majority_of
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.progress import track
from stopnet.training.recipes.svm import SVMRecipe

COMPARED = 100_000  # the size at which the paper compares its systems
DISTANCE_FRAMES = 10_000
SYSTEMS = {"svm_no_window": "SVM -WIN", "svm": "SVM +WIN"}
Growth = dict[str, dict[str, dict[str, Any]]]  # by system, training size and task


def _distances(frames: Frames, fold: Fold, seed: int) -> Section:
    examples = replace(frames.examples, reach=0)[fold.train].sample(DISTANCE_FRAMES, seed)
    places = examples.truth[:, frames.table.features.index("place")]
    inputs = {name: examples[places == value].inputs() for value, name in enumerate(examples.labels["place"])}
    curves = {
        name: dict(enumerate(bhattacharyya(inputs[name], inputs["alveolar"]).tolist(), 1))
        for name in ("bilabial", "labiodental", "dental", "velar")
    }
    text = f"On {len(examples):,} training frames. Coefficient 13 is energy, and 14 to 39 are the derivatives."
    figure = figures.lines({"": curves}, "coefficient", "distance")
    return Section("Bhattacharyya distances from alveolar (Fig. 3)", text, image=figure)


def _summary(frames: Frames, held_out: HeldOutScores) -> dict[str, dict[str, Any]]:
    """Each task's accuracy and share of support vectors."""
    scores = FrameResults(frames, frames.examples[held_out.tested], held_out.scores).by_task
    shares = support_vectors(held_out)
    return {
        task: {key: systems["svm"][key] for key in ("accuracy", "count", "interval", "majority")}
        | {"support_vectors": shares[task]}
        for task, systems in scores.items()
    }


def _growth_section(growth: Growth, results: FrameResults, rival: str) -> Section:
    curves: dict[str, dict[str, dict[int, float]]] = {task: {} for task in results.columns}
    rows = []
    for system, by_size in growth.items():
        for task in curves:
            curves[task][SYSTEMS[system]] = {int(size): tasks[task]["accuracy"] for size, tasks in by_size.items()}
        for size, tasks in by_size.items():
            cells = [f"{score['accuracy']:.1f} ({score['support_vectors']:.0f})" for score in tasks.values()]
            rows.append([SYSTEMS[system], int(size), *cells])
    for task in curves:
        curves[task][rival.upper()] = {int(size): results.by_task[task][rival]["accuracy"] for size in growth["svm"]}
    rows.append([MAJORITY, None, *(majority_of(results.by_task[task]) for task in curves)])
    text = "Accuracy, with the percentage of support vectors in brackets. The rival head trains on all frames."
    figure = figures.lines(curves, "training frames", "accuracy %", log=True)
    return Section("Accuracy against training size (Tables 3 and 4)", text, ["system", "frames", *curves], rows, figure)


def run(settings: Settings, corpus: Corpus) -> Outcome:
    svm = settings.head
    if not isinstance(svm, SVMRecipe) or settings.rival is None:
        raise StopnetError("The analysis needs head=svm, and a rival head.")
    require(not settings.frames.table, "The analysis is of the paper's own features, so it takes no frames.table.")
    _, frames, folds = prepare(settings, corpus)
    examples = frames.examples.to(settings.runtime.device)
    alone = replace(settings, rival=None, system=None)
    most = max(int(fold.train.sum()) for fold in folds)
    sizes = sorted({min(size, most) for size in settings.frames.sizes})
    compared = max((size for size in sizes if size <= COMPARED), default=sizes[0])
    growth: Growth = {system: {} for system in SYSTEMS}
    scores = {}
    for size in track(sizes, "Training sizes"):
        for system, reach in zip(SYSTEMS, (0, examples.reach), strict=True):
            view = replace(examples, reach=reach)
            held_out = cross_validate(replace(alone, head=replace(svm, frames=size)), view, view, folds)
            growth[system][str(size)] = _summary(frames, held_out)
            if size == compared:
                scores[system] = held_out.scores["svm"]
    rival = cross_validate(replace(alone, head=settings.rival), examples, examples, folds)
    results = FrameResults(frames, frames.examples[rival.tested], scores | rival.scores, settings.frames.forgive)

    binary = replace(svm, frames=compared, by_feature={}, vote=False)  # the figures are of margins
    crossovers, vowel_sections = study_vowels(replace(alone, head=binary), frames, folds)
    main, *others = frame_sections(results, f"-WIN, +WIN and the MLP in {corpus.title}, {settings.protocol.summary}")
    sections = [
        main,
        _growth_section(growth, results, rival.fit.default),
        _distances(frames, folds[0], settings.runtime.seed),
        *vowel_sections,
        *others,
    ]
    details = {"default": "svm", "mean_accuracy": results.means, "significance": results.significance, "sizes": growth}
    details["crossovers"] = crossovers
    lead = f"{len(rival.tested):,} held-out frames of {corpus.title}."
    lead += f" The compared SVMs train on up to {compared:,} frames."
    return Outcome(corpus.title, lead, results.by_task, sections, details, frame_predictions(results, rival.folds))
