"""Which items of a list were read in a recording, and when.

Spotting gives every place where an item could be, within the carrier phrase if there is one. Overlapping spots are
rivals for one stretch of speech. Among them the choice rests on their sound, on the order of the list, and on what is
heard around them. The last two are learned from the recording, by expectation-maximisation.
"""

import itertools
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy
from torch import Tensor

from stopnet.alignment.carriers import CarrierSounds, learn_carrier
from stopnet.alignment.contexts import Contexts
from stopnet.alignment.order import FROM_THE_TOP, USUAL_MOVES, forward_backward, learned_moves, share_of_jumps
from stopnet.alignment.spotting import STEP, Phrases, Spots, in_steps, spot
from stopnet.alignment.stretches import rivals_of

LEAST_GAIN = -20.0  # nats, in a recording that is no clip
_ACOUSTIC_WEIGHT = 0.17  # since neighbouring frames say much the same
_READING_COST = 5.5  # nats
_CARRIER_WEIGHT = 0.1  # of its gain, since it may hold a word that the list lacks
_TOO_OFTEN = 2  # times the usual number of readings
_REFRAIN_WEIGHT = 30
_SHUFFLED = 0.5  # the share of moves that are jumps
_BALANCE_RATE = 1.0
_ITERATIONS = 4


class Reading(NamedTuple):
    """An item, by its index, that was said from the frame `start` to the frame `end` with this `probability`."""

    item: int
    start: int
    end: int
    probability: float


def _usual_count(counts: np.ndarray) -> float:
    """How often an item is said, among those that are. `counts` `(items,)` are expectations."""
    return np.median(counts[counts >= min(0.5, counts.max())])


def _refrain_odds(items: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
    """`(stretches, 1)`: by how much a refrain raises the log odds of stray speech. Both arguments are as the rivals.

    A refrain is stray speech that sounds like an item and comes far more often than items do. So does a word of a
    carrier phrase that could not be learned.
    """
    probabilities = scipy.special.softmax(np.pad(log_odds, ((0, 0), (0, 1))), axis=1)[:, :-1]
    counts = np.bincount(items.ravel(), probabilities.ravel())
    rates = (counts - _TOO_OFTEN * (_usual_count(counts) + 1)).clip(min=0) / len(items)
    odds = scipy.special.logsumexp(log_odds, axis=1, b=_REFRAIN_WEIGHT * rates[items], keepdims=True)
    return np.logaddexp(0, odds)


def _probabilities(steps: Tensor, rivals: Spots, list_length: int, is_clip: bool) -> tuple[np.ndarray, np.ndarray]:
    """Twice `(stretches, candidates)`: that each of the `rivals` is what was said, and how far that can be trusted.

    In a shuffled list, each item's `bias` moves until all are said about equally often. A speaker's repetitions are
    misheard alike, so there each reading is trusted only as far as its own sound goes.
    """
    items = rivals.phrases.numpy()
    acoustic = _ACOUSTIC_WEIGHT * rivals.gains.double().numpy() - _READING_COST
    acoustic -= _refrain_odds(items, acoustic)
    contexts = Contexts(steps, rivals, scipy.special.softmax(acoustic, axis=1))
    moves = USUAL_MOVES
    from_the_top = 0 if is_clip else FROM_THE_TOP
    bias = np.zeros(list_length)
    probabilities, _ = forward_backward(items, acoustic, list_length, moves, from_the_top)
    for _ in range(_ITERATIONS):
        log_odds = acoustic + contexts.log_odds(probabilities) + bias[items]
        probabilities, move_counts = forward_backward(items, log_odds, list_length, moves, from_the_top)
        moves = learned_moves(move_counts)
        counts = np.bincount(items.ravel(), probabilities.ravel(), list_length)
        bias += _BALANCE_RATE * share_of_jumps(move_counts) * np.log((_usual_count(counts) + 0.5) / (counts + 0.5))
    alone = scipy.special.softmax(log_odds, axis=1) * probabilities.sum(1, keepdims=True)
    return probabilities, alone if share_of_jumps(move_counts) > _SHUFFLED else probabilities


def _readings(rivals: Spots, probabilities: np.ndarray, trust: np.ndarray, kinds: Sequence[int]) -> list[Reading]:
    """Each stretch's likeliest rival. Its probability includes that of the others of its kind."""
    rival_kinds = np.array(kinds)[rivals.phrases.numpy()]
    are_alike = rival_kinds[:, :, None] == rival_kinds[:, None, :]
    by_kind = np.einsum("scr,sr->sc", are_alike, probabilities)
    stretches = np.arange(len(probabilities))
    best = np.where(by_kind == by_kind.max(1, keepdims=True), probabilities, -1).argmax(1)
    items, starts, ends = (column[stretches, best].tolist() for column in (rivals.phrases, rivals.starts, rivals.ends))
    sureness = np.minimum(by_kind, np.einsum("scr,sr->sc", are_alike, trust))[stretches, best]
    chosen = zip(items, starts, ends, sureness.tolist(), strict=True)
    return [Reading(item, STEP * start, STEP * end, probability) for item, start, end, probability in chosen]


def _apart(readings: Iterable[Reading]) -> list[Reading]:
    """When two readings mostly overlap, keep the longer one."""
    kept: list[Reading] = []
    for reading in readings:
        if kept:
            shorter, longer = sorted([kept[-1], reading], key=lambda each: each.end - each.start)
            if 2 * (kept[-1].end - reading.start) > shorter.end - shorter.start:
                kept[-1] = longer
                continue
        kept.append(reading)
    return kept


def find_readings(
    scores: Tensor, phrases: Phrases, kinds: Sequence[int], clip_carrier: CarrierSounds | None = None
) -> list[Reading]:
    """Return the readings in `scores` `(classes, frames)`, in the order of time.

    Args:
        phrases: The list's items.
        kinds: A number for each, which is the same for those that need not be told apart.
        clip_carrier: If the recording is a clip, the carrier that it has, which may be empty. A clip always gets its
            likeliest item. A session's carrier is learned from it.
    """
    steps = in_steps(scores)
    least_gain = LEAST_GAIN if clip_carrier is None else -1e4
    spots = spot(steps, phrases, least_gain).best_first()
    sounds = learn_carrier(steps, spots) if clip_carrier is None else clip_carrier
    carrier = sounds.found_in(steps)
    if sounds.is_heard:
        spots = spot(steps, phrases, least_gain, (carrier.before.gains, carrier.after.gains)).best_first()
    if not len(spots.gains):
        return []
    rivals = rivals_of(spots, carrier.around(spots), steps.shape[1])
    carrier_gains = carrier.gains_around(rivals)[:, :1]  # the best rival's, so that the rivals keep their order
    rivals = rivals._replace(gains=rivals.gains - (1 - _CARRIER_WEIGHT) * carrier_gains)
    probabilities, trust = _probabilities(steps, carrier.around(rivals), len(kinds), clip_carrier is not None)
    if clip_carrier is not None:
        likeliest = probabilities.sum(1).argmax()
        for each in (probabilities, trust):
            each[likeliest] /= max(each[likeliest].sum(), np.finfo(float).tiny)
    return _apart(itertools.compress(_readings(rivals, probabilities, trust, kinds), probabilities.sum(1) > 0.5))
