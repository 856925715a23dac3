"""Everywhere that each of many phrases may have been said. As in `search`, the loop is over a phrase's sounds."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.alignment.graph import UNKNOWN_WORD
from stopnet.alignment.lexicon import Word
from stopnet.alignment.scores import ANY_SPEECH, ANYTHING, NAT, SILENT, PhoneClasses
from stopnet.alignment.search import IMPOSSIBLE, running_totals
from stopnet.runtime.devices import in_groups
from stopnet.runtime.threads import for_each_batch

STEP = 3  # frames that count as one here. A sound lasts one at least, and is hurried unless it lasts two
HURRY_COST = 8 * NAT
_MOST_VARIANTS = 8  # of a phrase's pronunciation
_PADDING = -1
_PEAK_WIDTH = 11  # steps among which a phrase ends once at most
_CELLS_AT_ONCE = 400_000


class Spots(NamedTuple):
    """Each field is `(spots,)`. Times are steps. A gain is the nats by which a phrase fits better than stray speech."""

    phrases: Tensor
    starts: Tensor
    ends: Tensor
    gains: Tensor

    def only(self, rows: Tensor) -> "Spots":
        return Spots(*(column[rows] for column in self))

    def best_first(self) -> "Spots":
        return self.only(self.gains.argsort(descending=True, stable=True))


class Phrases:
    """A row of `sounds` `(variants, positions)` for each way to say each phrase, padded, and shortest first.

    `numbers` `(variants,)` has each row's phrase, and `lengths` its positions. Silence may last no time at all.
    """

    def __init__(self, phrases: Sequence[Sequence[Word]], classes: PhoneClasses) -> None:
        variants = [(number, sounds) for number, words in enumerate(phrases) for sounds in _variants(words, classes)]
        variants.sort(key=lambda variant: len(variant[1]))
        self.numbers = torch.tensor([number for number, _ in variants], dtype=torch.int32)
        self.lengths = [len(sounds) for _, sounds in variants]
        longest = max(self.lengths, default=0)
        self.sounds = torch.tensor([sounds + [_PADDING] * (longest - len(sounds)) for _, sounds in variants])


def _variants(words: Sequence[Word], classes: PhoneClasses) -> list[list[int]]:
    """A phrase of unknown words has none."""
    if not any(word.pronunciations for word in words):
        return []
    choices = itertools.product(*(word.pronunciations or ((UNKNOWN_WORD,),) for word in words))
    variants = []
    for choice in itertools.islice(choices, _MOST_VARIANTS):
        by_word = [[sound for phone in phones for sound in classes.of(phone)] for phones in choice]
        variants.append([sound for sounds in by_word for sound in [SILENT, *sounds]][1:])
    return [list(sounds) for sounds in dict.fromkeys(map(tuple, variants))]


def in_steps(scores: Tensor) -> Tensor:
    """`(classes, frames)` to each step's sum, `(classes, steps)`."""
    padded = nn.functional.pad(scores, (0, -scores.shape[1] % STEP))
    return padded.unflatten(1, (-1, STEP)).sum(2, dtype=torch.int16)


def _later(rows: Tensor, steps: int) -> Tensor:
    """`(rows, times)`, delayed by some `steps`."""
    return nn.functional.pad(rows, (steps, 0), value=IMPOSSIBLE)[:, :-steps]


def gains_over_stray(steps: Tensor) -> Tensor:
    """`(classes, steps)`: how much better each class fits than stray speech does."""
    gains = steps - steps[ANYTHING]
    gains[ANY_SPEECH] -= STEP * NAT  # or a phrase would gain by stretching its unknown word
    return gains


def _extended(gains: Tensor, starts: Tensor, totals: Tensor, sounds: Tensor) -> tuple[Tensor, Tensor]:
    """The `gains` and `starts` `(rows, times)` of the best endings, after one more of `sounds` `(rows,)` for each."""
    own_totals = totals[sounds]
    gains, entries = (gains - own_totals).cummax(1)
    starts = starts.gather(1, entries)
    hurried = _later(gains, 1) - HURRY_COST
    unhurried = _later(gains, 2)
    must_last = (sounds != SILENT)[:, None]
    starts = torch.where(must_last, torch.where(hurried > unhurried, _later(starts, 1), _later(starts, 2)), starts)
    gains = torch.where(must_last, torch.maximum(hurried, unhurried), gains)
    return gains + own_totals, starts


def best_endings(totals: Tensor, sounds: Tensor, start_gains: Tensor | int = 0) -> tuple[Tensor, Tensor]:
    """For each row of `sounds` and each time, `(rows, times)`: its best gain if it ends then, and its start.

    `totals` `(classes, times)` are running sums of gains. A row also gains the `start_gains` `(times,)` of its start.
    Padded rows must come first, from the shortest on.
    """
    gains = torch.zeros(len(sounds), totals.shape[1], dtype=torch.int32) + start_gains
    starts = torch.arange(totals.shape[1], dtype=torch.int32).repeat(len(sounds), 1)
    for position in sounds.T:
        finished_rows = int((position == _PADDING).sum())
        rows = slice(finished_rows, None)
        gains[rows], starts[rows] = _extended(gains[rows], starts[rows], totals, position[rows])
    return gains, starts.clamp(min=0)


def spot(
    steps: Tensor, phrases: Phrases, least_gain: float = 0.0, edge_gains: tuple[Tensor, Tensor] | None = None
) -> Spots:
    """Each peak of a phrase's gain, in scores `(classes, steps)` from `in_steps`.

    Args:
        least_gain: What a phrase's own sounds must gain, in nats.
        edge_gains: The scores that it gains besides, by starting and by ending at each time. Both are `(steps + 1,)`.
    """
    totals = running_totals(gains_over_stray(steps))
    no_gains = torch.zeros_like(totals[0])
    start_gains, end_gains = edge_gains or (no_gains, no_gains)

    def search(rows: list[int]) -> Spots:
        gains, starts = best_endings(totals, phrases.sounds[rows, : phrases.lengths[rows[-1]]], start_gains)
        own_gains = gains - start_gains[starts]
        fits = own_gains > least_gain * NAT
        gains = (gains + end_gains) / NAT
        rises = gains > nn.functional.pad(gains, (1, -1), value=-torch.inf)
        is_peak = rises & (gains == nn.functional.max_pool1d(gains, _PEAK_WIDTH, 1, _PEAK_WIDTH // 2))
        found, ends = (is_peak & fits).nonzero(as_tuple=True)
        return Spots(phrases.numbers[rows][found], starts[found, ends], ends.int(), gains[found, ends])

    batches = in_groups(range(len(phrases.lengths)), lambda _: totals.shape[1], _CELLS_AT_ONCE)
    no_numbers = torch.zeros(0, dtype=torch.int32)
    none = Spots(no_numbers, no_numbers, no_numbers, torch.zeros(0))
    return Spots(*map(torch.cat, zip(none, *for_each_batch(search, batches, torch.device("cpu")), strict=True)))
