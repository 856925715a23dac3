"""The probability that a VOT is right: within 10 ms, and with the right sign.

It is the product of three answers, each a logistic regression on the decoder's cues: that the burst is the stop's, that
the sign is then right, and that the time is then right too.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.model.model import Model
from stopnet.runtime.errors import require

# The doubt that each question raises when its answer is the weakest.
QUESTIONS = {"burst": "weak burst", "sign": "unclear voicing", "timing": "unclear timing"}
CUES = (
    *("constant", "in a label", "must be released", "outside its label"),
    *("burst in a label", "burst alone", "burst stands out", "burst contrast", "voiced burst"),
    *("closure", "closure start", "friction", "sonorant after"),
    *("prevoiced", "sign", "sign contradicted", "release", "release end", "first period"),
    *("bar start", "bar fills closure"),
)
_RIDGE = 1.0  # the weight of the squared coefficients, against the summed loss
_STEPS = 25


def _logistic_regression(cues: Tensor, answers: Tensor, weights: Tensor) -> Tensor:
    """Coefficients `(cues,)` by Newton's method, from `cues` `(rows, cues)` and `answers` `(rows,)` from 0 to 1."""
    coefficients = cues.new_zeros(cues.shape[1])
    ridge = _RIDGE * torch.eye(cues.shape[1], dtype=cues.dtype)
    for _ in range(_STEPS):
        predicted = (cues @ coefficients).sigmoid()
        gradient = cues.T @ (weights * (predicted - answers)) + ridge @ coefficients
        hessian = (cues.T * weights * predicted * (1 - predicted)) @ cues + ridge
        step = torch.linalg.solve(hessian, gradient)
        coefficients -= nn.functional.normalize(step, dim=0) * step.norm().clamp(max=1)
    return coefficients


@dataclass(frozen=True)
class Calibration:
    """`coefficients` `(questions, cues)`. A detector's file holds them by name. A cue that it lacks counts for 0."""

    coefficients: Tensor

    @classmethod
    def fit(cls, cues: Tensor, answers: Tensor, weights: Tensor) -> "Calibration":
        """From `cues` `(rows, cues)`, `answers` `(rows, questions)` with NaN for unknown, and `weights` `(rows,)`."""
        fits = [_logistic_regression(cues, column.nan_to_num(), weights * ~column.isnan()) for column in answers.T]
        return cls(torch.stack(fits))

    @classmethod
    def of(cls, detector: Model) -> "Calibration | None":
        saved = detector.settings.get("calibration")
        if saved is None:
            return None
        is_known = set(saved) == set(QUESTIONS) and all(set(by_cue) <= set(CUES) for by_cue in saved.values())
        require(is_known, "This detector's calibration is from a later stopnet. Upgrade stopnet.")
        return cls.from_names(saved)

    @classmethod
    def from_names(cls, by_question: dict[str, dict[str, float]]) -> "Calibration":
        rows = [[by_question[question].get(cue, 0.0) for cue in CUES] for question in QUESTIONS]
        return cls(torch.tensor(rows, dtype=torch.float64))

    def saved(self) -> dict[str, Any]:
        """As it stands in a model's settings."""
        rows = [dict(zip(CUES, row, strict=True)) for row in self.coefficients.round(decimals=4).tolist()]
        return {"calibration": dict(zip(QUESTIONS, rows, strict=True))}

    def probabilities(self, cues: Tensor) -> Tensor:
        """`(stops, cues)` to each question's probability of yes, `(stops, questions)`."""
        return (cues[:, None] * self.coefficients).sum(2).sigmoid()


# Where no calibration has been fitted, a detector's beliefs count about as they are.
UNCALIBRATED = Calibration.from_names(
    {
        "burst": {"burst alone": 1, "burst in a label": 1, "in a label": 2.5, "constant": 0.3},
        "sign": {"sign": 1, "sign contradicted": -5},
        "timing": {"constant": 4},
    }
)
