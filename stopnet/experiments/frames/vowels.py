"""Scharenborg, Wan & Moore's figures on vowels: binary SVMs for each value, and between the extremes."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from stopnet.corpus.articulation import CONTINUA, FeatureTable
from stopnet.evaluation.splits import Fold
from stopnet.experiments.frames.labelled import Frames
from stopnet.experiments.settings import Settings
from stopnet.experiments.validation import cross_validate
from stopnet.report import figures
from stopnet.report.page import Section

SCALES = {"fr-back": ("front", "central", "back"), "high-low": ("low", "mid", "high"), "round": ("+round", "-round")}
EXTREMES = {f"{high} against {low}": (source, low, high) for source, low, high in CONTINUA.values()}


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
    for name, (feature, low, high) in EXTREMES.items():
        table = table.with_column(name, feature, {high: "yes", low: "no"})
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


def vowel_figures(settings: Settings, frames: Frames, folds: list[Fold]) -> list[Section]:
    vowels = _score_vowels(settings, frames, folds)
    one_against_two = "Each value against the other two."
    extremes = {name: feature for name, (feature, _, _) in EXTREMES.items()}
    return [
        _central_against_back(vowels),
        vowels.densities(
            "Front, central and back (Fig. 5)", one_against_two, dict.fromkeys(SCALES["fr-back"], "fr-back")
        ),
        vowels.densities("Low, mid and high (Fig. 6)", one_against_two, dict.fromkeys(SCALES["high-low"], "high-low")),
        vowels.densities("Trained on the extremes alone (Fig. 7)", "Training never saw mid or central.", extremes),
        vowels.densities("Rounding (Fig. 8)", "", {"+round": "round"}),
    ]
