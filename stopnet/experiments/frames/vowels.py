"""Scharenborg, Wan & Moore's figures on vowels: binary SVMs for each value, and for pairs of heights."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stopnet.evaluation.metrics import crossover
from stopnet.evaluation.splits import Fold
from stopnet.experiments.fitting import cross_validate
from stopnet.experiments.frames.labelled import Frames
from stopnet.experiments.settings import Settings
from stopnet.phonetics.articulation import FeatureTable
from stopnet.report import figures
from stopnet.report.page import Section

SCALES = {"fr-back": ("front", "central", "back"), "high-low": ("low", "mid", "high"), "round": ("-round", "+round")}
CROSSOVER = "Mid vowels are left out. As in the paper, the threshold is set on these same held-out frames."
PAIRS = {"low against high": ("low", "high"), "low against mid": ("low", "mid")}


@dataclass(frozen=True)
class _VowelScores:
    """For held-out vowel frames: each binary SVM's score for `yes`, and the features' true values."""

    scores: dict[str, Tensor]
    truth: Tensor
    table: FeatureTable

    def frames_of(self, feature: str, value: str) -> Tensor:
        return self.truth[:, self.table.features.index(feature)] == self.table.labels[feature].index(value)

    def densities(self, title: str, text: str, tasks: dict[str, str]) -> Section:
        """For each of `tasks`, its score's density in each value of the feature that it names."""
        groups = {
            f"trained for {task}": {
                value: self.scores[task][self.frames_of(feature, value)] for value in SCALES[feature]
            }
            for task, feature in tasks.items()
        }
        return Section(title, text, image=figures.distributions(groups))


def _with_binary_tasks(table: FeatureTable) -> FeatureTable:
    for feature, values in SCALES.items():
        for value in values[:1] if len(values) == 2 else values:
            table = table.with_column(value, feature, {other: "yes" if other == value else "no" for other in values})
    for name, (first, second) in PAIRS.items():
        table = table.with_column(name, "high-low", {first: "yes", second: "no"})
    return table


def _score_vowels(settings: Settings, frames: Frames, folds: list[Fold]) -> _VowelScores:
    table = _with_binary_tasks(frames.table)
    first = len(frames.table.features)
    labels = dict(list(table.labels.items())[first:])
    targets = table.targets()[frames.phones][:, first:]
    vowels = (targets[frames.examples.rows] >= 0).any(1)
    examples = replace(frames.examples, targets=targets, labels=labels)[vowels].to(settings.runtime.device)
    held_out = cross_validate(settings, examples, examples, [fold.select(vowels) for fold in folds])
    parts = held_out.scores[held_out.fit.default].split(2, dim=1)
    scores = {task: part[:, names.index("yes")] for (task, names), part in zip(labels.items(), parts, strict=True)}
    return _VowelScores(scores, frames.examples[vowels][held_out.tested].truth, frames.table)


def _central_against_back(vowels: _VowelScores) -> Section:
    points = torch.stack([vowels.scores["back"], vowels.scores["central"]], dim=1)
    winners = torch.stack([vowels.scores[value] for value in SCALES["fr-back"]]).argmax(0)
    everything = {}
    right = {}
    for value in ("back", "central"):
        frames = vowels.frames_of("fr-back", value)
        everything[value] = points[frames]
        right[value] = points[frames & (winners == SCALES["fr-back"].index(value))]
    clouds = {"all frames": everything, "frames classified rightly": right}
    figure = figures.scatters(clouds, "score for back", "score for central")
    return Section("Scores of central and back vowels (Fig. 4)", image=figure)


def _crossovers(vowels: _VowelScores) -> dict[str, dict[str, float]]:
    """For three SVMs, the accuracy on high and on low vowels at the threshold where their densities cross."""
    accuracies = {}
    for task, above, below in (("low", "low", "high"), ("high", "high", "low"), ("low against high", "low", "high")):
        scores = [vowels.scores[task][vowels.frames_of("high-low", value)] for value in (above, below)]
        accuracies[task] = dict(zip((above, below), crossover(*scores), strict=True))
    return accuracies


def study_vowels(
    settings: Settings, frames: Frames, folds: list[Fold]
) -> tuple[dict[str, dict[str, float]], list[Section]]:
    """The crossover accuracies of section 6.2, and Figs. 4 to 8."""
    vowels = _score_vowels(settings, frames, folds)
    crossovers = _crossovers(vowels)
    one_against_two = "Each value against the other two."
    third_unseen = "Training never saw the third value."
    rows = [[task, values["high"], values["low"]] for task, values in crossovers.items()]
    return crossovers, [
        _central_against_back(vowels),
        vowels.densities(
            "Front, central and back (Fig. 5)", one_against_two, dict.fromkeys(SCALES["fr-back"], "fr-back")
        ),
        vowels.densities("Low, mid and high (Fig. 6)", one_against_two, dict.fromkeys(SCALES["high-low"], "high-low")),
        vowels.densities("Trained on two heights alone (Fig. 7)", third_unseen, dict.fromkeys(PAIRS, "high-low")),
        Section("Accuracy at the crossover (section 6.2)", CROSSOVER, ["trained for", "high %", "low %"], rows),
        vowels.densities("Rounding (Fig. 8)", "", {"-round": "round"}),
    ]
