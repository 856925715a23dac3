"""The order in which a list is read: a hidden Markov model whose state is the last item, and how often it was said.

At each stretch of speech, the speaker says something stray, repeats the item, moves a little way along the list, or
goes anywhere in it. The odds of each move are learned from the recording, so any habit of repeating is allowed for,
and so is a shuffled list.
"""

from typing import NamedTuple

import numpy as np

MOVES = np.array([0, 1, 2, 3, -1])  # along the list. One more move goes anywhere
RUNS = 6  # the most repetitions that are told apart
USUAL_MOVES = np.tile(np.array([0.2, 0.5, 0.03, 0.01, 0.02, 0.24])[:, None], RUNS)
FROM_THE_TOP = 0.9  # the probability that a session starts where its list does
_NEXT_RUN = np.minimum(np.arange(RUNS) + 1, RUNS - 1)
_PRIOR_READINGS = 4  # for how many `USUAL_MOVES` count


class Posteriors(NamedTuple):
    """Each candidate's probability `(stretches, candidates)`, and the expected count of `moves` `(moves, runs)`."""

    candidates: np.ndarray
    moves: np.ndarray


def learned_moves(counts: np.ndarray) -> np.ndarray:
    """Each move's probability after each run of repetitions, `(moves, runs)`."""
    smoothed = counts + _PRIOR_READINGS * USUAL_MOVES
    return smoothed / smoothed.sum(0)


def share_of_jumps(counts: np.ndarray) -> float:
    """How shuffled the list is, from 0 to 1, by the `counts` of moves `(moves, runs)`. Repetitions do not count."""
    return counts[-1].sum() / (counts[1:].sum() + _PRIOR_READINGS)


def forward_backward(
    items: np.ndarray, log_odds: np.ndarray, list_length: int, moves: np.ndarray, from_the_top: float = FROM_THE_TOP
) -> Posteriors:
    """`items` and their `log_odds` against stray speech are `(stretches, candidates)`. `moves` is `(moves, runs)`."""
    scales = log_odds.max(1, initial=0)
    likelihoods = np.exp(log_odds - scales[:, None])
    strays = np.exp(-scales)
    sources = (items[:, :, None] - MOVES) % list_length

    state = np.zeros((list_length, RUNS))
    state[:, 0] = (1 - from_the_top) / list_length
    state[-1, 0] += from_the_top  # The first item comes after the last.
    origins = np.empty((*items.shape, *moves.shape), np.float32)  # the probability of where each move comes from
    totals = np.empty(len(items))
    for stretch, origin in enumerate(origins):
        origin[:, :-1] = state[sources[stretch]]
        origin[:, -1] = state.sum(0) / list_length
        flows = origin * moves * likelihoods[stretch, :, None, None]
        state *= strays[stretch]
        np.add.at(state, (items[stretch, :, None], _NEXT_RUN), flows[:, 0])
        np.add.at(state[:, 0], items[stretch], flows[:, 1:].sum((1, 2)))
        totals[stretch] = state.sum()
        state /= totals[stretch]

    future = np.ones((list_length, RUNS))
    candidates = np.empty(items.shape)
    counts = np.zeros(moves.shape)
    for stretch in reversed(range(len(items))):
        future /= totals[stretch]
        reached = future[items[stretch]]
        weights = moves * likelihoods[stretch, :, None, None]
        weights[:, 0] *= reached[:, _NEXT_RUN]
        weights[:, 1:] *= reached[:, 0, None, None]
        flows = origins[stretch] * weights
        candidates[stretch] = flows.sum((1, 2))
        counts += flows.sum(0)
        future *= strays[stretch]
        np.add.at(future, sources[stretch], weights[:, :-1])
        future += weights[:, -1].sum(0) / list_length
    return Posteriors(candidates, counts)
