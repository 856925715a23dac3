"""What is heard around the readings of a list: mostly a pause, or what is left of a carrier phrase."""

import numpy as np
from torch import Tensor

from stopnet.alignment.scores import ANYTHING, SILENT
from stopnet.alignment.spotting import Spots

_REACH = 16  # steps on each side of a spot
_WEIGHT = 0.25  # since neighbouring steps say much the same
_PRIOR_SPOTS = 10  # for how many the next two count
_SILENCE_AROUND_READINGS = 0.85
_SILENCE_AROUND_STRAYS = 0.5
_STRAY_WEIGHT = 0.3  # of a stray spot in learning, since it may be a reading that is not yet known


class Contexts:
    """The likeliest class at each step around each of the `rivals`, in scores `(classes, steps)`.

    `likenesses` `(stretches, candidates)` is each rival's share of its stretch by sound alone.
    """

    def __init__(self, steps: Tensor, rivals: Spots, likenesses: np.ndarray) -> None:
        heard = np.pad(steps[:ANYTHING].argmax(0).numpy(), _REACH, constant_values=SILENT)
        before = rivals.starts.numpy()[:, :, None] + np.arange(_REACH)
        after = rivals.ends.numpy()[:, :, None] + _REACH + np.arange(_REACH)
        self.cells = heard[np.concatenate([before, after], axis=2)] + ANYTHING * np.arange(2 * _REACH)
        self.likenesses = likenesses
        self.silence = np.eye(ANYTHING)[SILENT]
        speech_counts = np.bincount(heard[heard != SILENT], minlength=ANYTHING) + 1 - self.silence
        self.speech = speech_counts / speech_counts.sum()

    def _shares(self, weights: np.ndarray, usual_silence: float) -> np.ndarray:
        """Each class's at each position, `(positions, classes)`, around the rivals with these `weights`."""
        counts = np.bincount(self.cells.ravel(), weights.repeat(2 * _REACH), 2 * _REACH * ANYTHING)
        usual = usual_silence * self.silence + (1 - usual_silence) * self.speech
        return (counts.reshape(-1, ANYTHING) + _PRIOR_SPOTS * usual) / (weights.sum() + _PRIOR_SPOTS)

    def log_odds(self, probabilities: np.ndarray) -> np.ndarray:
        """That each rival's context is a reading's, learned from their `probabilities` `(stretches, candidates)`."""
        strays = self.likenesses * (1 - probabilities.sum(1, keepdims=True)).clip(min=0)
        around_readings = self._shares(probabilities, _SILENCE_AROUND_READINGS)
        around_strays = self._shares(_STRAY_WEIGHT * strays, _SILENCE_AROUND_STRAYS)
        return _WEIGHT * np.log(around_readings / around_strays).ravel()[self.cells].sum(2)
