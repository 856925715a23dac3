"""How a run that holds out only words is scored, and how it says that its figures are within speakers."""

import functools
from dataclasses import replace
from typing import Any

from torch import Tensor

from stopnet.evaluation.metrics import compare_systems, permutation_test, score_task
from stopnet.experiments.outcome import Outcome
from stopnet.report.scores import Scores
from stopnet.tokens.tokens import Tokens

CAVEAT = (
    "These figures are within speakers: only words were held out, and the model was trained on the voices that it is "
    "scored on. They do not say how it does on anyone else. The intervals are over words."
)
DETAILS = {"within_speakers": True, "interval_over": "words"}  # of metrics.json
TEST = ("Permutation test", "Paired and two-sided, on whole words.")


def score_over_words(
    tokens: Tokens, truth: Tensor, predicted: dict[str, Tensor], words: Tensor
) -> tuple[Scores, dict[str, dict[str, float]]]:
    """Return scores and p-values for which each of the `words` `(tokens,)` is one unit, with all its tokens."""
    task = tokens.selection.task
    scores = {system: score_task(truth, classes, tokens.labels, words) for system, classes in predicted.items()}
    correct = {system: classes == truth for system, classes in predicted.items()}
    return {task: scores}, {task: compare_systems(correct, functools.partial(permutation_test, groups=words))}


def held_out_in(metrics: dict[str, Any]) -> str:
    """Return what a run with these `metrics` held out, `speakers` or `words`. That is the unit of its comparisons."""
    return "words" if metrics.get("within_speakers") else "speakers"


def marked_within_speakers(outcome: Outcome) -> Outcome:
    """Return a copy whose terminal output, report and metrics say that its figures are within speakers."""
    details = outcome.details | DETAILS
    return replace(outcome, corpus=f"{outcome.corpus}, within speakers", context=CAVEAT, details=details)
