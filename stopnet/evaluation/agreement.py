"""How well automatic measurements agree with a person's."""

from collections.abc import Sequence
from typing import Any

import numpy as np

TOLERANCES = (2, 5, 10, 20)  # ms


def intraclass_correlation(ratings: np.ndarray) -> float | None:
    """Of `(tokens, raters)`: Shrout and Fleiss's ICC(2,1), for the absolute agreement of single measurements."""
    tokens, raters = ratings.shape
    if tokens < 3:
        return None
    between_tokens = raters * ratings.mean(1).var(ddof=1)
    between_raters = tokens * ratings.mean(0).var(ddof=1)
    residuals = ratings - ratings.mean(1, keepdims=True) - ratings.mean(0) + ratings.mean()
    error = np.square(residuals).sum() / ((tokens - 1) * (raters - 1))
    total = between_tokens + (raters - 1) * error + raters * (between_raters - error) / tokens
    return float((between_tokens - error) / total) if total > 0 else None


def agreement(marked: Sequence[float], automatic: Sequence[float | None], signed: bool = True) -> dict[str, Any]:
    """Figures for pairs of values in ms. A missed token counts as an error in the percentages, and not in the rest.

    Bias is automatic less marked. Agreement on sign is given only where values can be `signed`.

    Example:
        >>> agreement([20.0, 60.0], [21.0, None])["within_ms"]["2"]
        50.0
    """
    pairs = np.array([marked, automatic], dtype=float).T
    measured = pairs[~np.isnan(pairs[:, 1])]
    errors = measured[:, 1] - measured[:, 0]

    def percent(hits: np.ndarray) -> float | None:
        return 100 * int(hits.sum()) / len(pairs) if len(pairs) else None

    return {
        "count": len(pairs),
        "missed": len(pairs) - len(measured),
        "within_ms": {str(tolerance): percent(np.abs(errors) <= tolerance + 1e-9) for tolerance in TOLERANCES},
        "bias_ms": float(errors.mean()) if len(errors) else None,
        "mean_absolute_error_ms": float(np.abs(errors).mean()) if len(errors) else None,
        "icc": intraclass_correlation(measured),
        "sign_agreement": percent((measured[:, 0] < 0) == (measured[:, 1] < 0)) if signed else None,
    }
