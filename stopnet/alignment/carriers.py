"""A carrier phrase that nobody has named, learned from the recording.

What is heard before some of the spotted items is tried before the others too. It is the carrier's first side if it
fits there better than the list's items do, for many different items. The second side is found in the same way, with
time reversed.
"""

import itertools
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.alignment.scores import ANYTHING, NAT, SILENT
from stopnet.alignment.search import running_totals
from stopnet.alignment.spotting import Spots, best_endings, gains_over_stray
from stopnet.alignment.stretches import stretches_of

_PAUSE = 15  # steps of silence that part two utterances. No carrier reaches across them
_PAUSE_GAIN = -500 * NAT  # once in each pause, and more than any side can gain
_LENGTHS = (15, 30, 60)  # steps of a side that are tried
_SOURCES = 32  # stretches before which a side is sought
_PROBED = 96  # stretches before which each is tried
_REACH = 80  # steps before a stretch in such a probe
_SLACK = 2  # steps by which a stretch's edge may be wrong
_CLEAR_LEAD = 5.0  # nats
_LEAST_SHARE = 0.25  # of the items, since the carrier may be used in only a part of a session
_LEAST_ITEMS = 1.2  # since in a very short list, an item comes before a large share of the others


class Side(NamedTuple):
    """For an item with its edge at each time, `(steps + 1,)`: what this side `gains`, and its own far `edges`.

    Where it is not heard, it gains nothing and takes no time.
    """

    gains: Tensor
    edges: Tensor

    @classmethod
    def absent(cls, steps: int) -> "Side":
        return cls(torch.zeros(steps + 1, dtype=torch.int32), torch.arange(steps + 1, dtype=torch.int32))

    def reversed(self) -> "Side":
        steps = len(self.edges) - 1
        return Side(self.gains.flip(0), steps - self.edges.flip(0))


class Carrier(NamedTuple):
    """What is said `before` each item and `after` it."""

    before: Side
    after: Side

    def around(self, spots: Spots) -> Spots:
        """The spots, widened to take it in."""
        return spots._replace(starts=self.before.edges[spots.starts], ends=self.after.edges[spots.ends])

    def gains_around(self, spots: Spots) -> Tensor:
        """In nats."""
        return (self.before.gains[spots.starts] + self.after.gains[spots.ends]) / NAT


def _evenly_chosen(spots: Spots, most: int) -> Spots:
    count = len(spots.gains)
    return spots.only(torch.linspace(0, count - 1, min(most, count)).long())


def _sounds(heard: Tensor, is_pause: Tensor) -> tuple[int, ...]:
    """The classes that are `heard` `(steps,)` after the last pause, without those that last only one step."""
    pauses_to_come = is_pause.flip(0).cumsum(0).flip(0)
    classes, lengths = heard[pauses_to_come == 0].unique_consecutive(return_counts=True)
    is_kept = (lengths > 1) | (classes == SILENT)
    return tuple(classes[is_kept].unique_consecutive().tolist())


def _candidates(heard: Tensor, is_pause: Tensor, stretches: Spots) -> list[Tensor]:
    """The sounds `(positions,)` of sides that may come before items. Each has at least two that are speech."""
    ends = _evenly_chosen(stretches, _SOURCES).starts.tolist()
    spans = [slice(max(end - length, 0), end) for end, length in itertools.product(ends, _LENGTHS)]
    sides = dict.fromkeys(_sounds(heard[span], is_pause[span]) for span in spans)
    return [torch.tensor([*sounds, SILENT]) for sounds in sides if len(sounds) - sounds.count(SILENT) >= 2]


def _gains_as_items(stretches: Spots, steps: int) -> Tensor:
    """`(steps,)`: each stretch's gain, shared equally among its steps."""
    times = torch.arange(steps)
    latest = (torch.bucketize(times, stretches.starts, right=True) - 1).clamp(min=0)
    is_inside = (stretches.starts[latest] <= times) & (times < stretches.ends[latest])
    gains_per_step = NAT * stretches.gains / (stretches.ends - stretches.starts)
    return gains_per_step[latest] * is_inside


def _leads(candidates: list[Tensor], gains: Tensor, gains_as_items: Tensor, ends: Tensor) -> Tensor:
    """`(candidates, ends)`: the nats by which each fits better than items do when it ends about then, or else 0."""
    gains = nn.functional.pad(gains, (_REACH, _SLACK), value=_PAUSE_GAIN)
    gains_as_items = nn.functional.pad(gains_as_items, (_REACH, _SLACK))
    times = ends[:, None] + torch.arange(_REACH + _SLACK)
    sounds = nn.utils.rnn.pad_sequence(candidates, batch_first=True, padding_value=SILENT)
    own_gains, own_starts = best_endings(running_totals(gains[:, times.flatten()]), sounds)
    totals_as_items = running_totals(gains_as_items[times.flatten()])
    leads = (own_gains - (totals_as_items - totals_as_items[own_starts])) / NAT
    by_end = leads[:, 1:].unflatten(1, times.shape)
    near_the_end = by_end[:, :, _REACH - _SLACK - 1 :]
    return near_the_end.amax(2).clamp(min=0)


def _best_side(candidates: list[Tensor], gains: Tensor, stretches: Spots) -> Tensor | None:
    """The one of the `candidates` that leads most before the `stretches`, if any does so for enough items.

    Each item counts once, however many stretches it has, since a carrier's own words are spotted as items too.
    """
    probed = _evenly_chosen(stretches, _PROBED)
    gains_as_items = _gains_as_items(stretches, gains.shape[1])
    leads_before = _leads(candidates, gains, gains_as_items, probed.starts)
    leads_within = _leads(candidates, gains, gains_as_items, probed.ends)
    leads = (leads_before - leads_within).clamp(min=0)  # a repetition or a rhyme would lead within the item too
    weights = 1 / probed.phrases.bincount()[probed.phrases]
    items_led = ((leads > _CLEAR_LEAD) * weights).sum(1)
    is_carrier = items_led > max(_LEAST_SHARE * len(probed.phrases.unique()), _LEAST_ITEMS)
    if not is_carrier.any():
        return None
    total_leads = (leads * weights).sum(1) * is_carrier
    return candidates[int(total_leads.argmax())]


def _gains_and_pauses(steps: Tensor) -> tuple[Tensor, Tensor]:
    """Return the gains `(classes, steps)` of a side, which no pause can be part of, and the pauses `(steps,)`."""
    is_speech = (steps[:ANYTHING].argmax(0) != SILENT).float()
    is_pause = nn.functional.max_pool1d(is_speech[None], _PAUSE, 1, _PAUSE // 2)[0] == 0
    starts_pause = is_pause & ~is_pause.roll(1)
    return gains_over_stray(steps).masked_fill(starts_pause, _PAUSE_GAIN), is_pause


def _sounds_before(steps: Tensor, stretches: Spots) -> Tensor | None:
    """Return the sounds of any side that comes before the items of these `stretches`, in scores `(classes, steps)`."""
    gains, is_pause = _gains_and_pauses(steps)
    candidates = _candidates(steps[:ANYTHING].argmax(0), is_pause, stretches)
    return _best_side(candidates, gains, stretches) if candidates else None


def _side_before(steps: Tensor, sounds: Tensor | None) -> Side:
    absent = Side.absent(steps.shape[1])
    if sounds is None:
        return absent
    gains, _ = _gains_and_pauses(steps)
    (own_gains,), (own_starts,) = best_endings(running_totals(gains), sounds[None])
    return Side(own_gains.clamp(min=0), own_starts.where(own_gains > 0, absent.edges))


class CarrierSounds(NamedTuple):
    """The classes `(positions,)` that come `before` each item, and backwards those `after` it, if there are any."""

    before: Tensor | None = None
    after: Tensor | None = None

    @property
    def is_heard(self) -> bool:
        return self.before is not None or self.after is not None

    def found_in(self, steps: Tensor) -> Carrier:
        """Return where the carrier could lie in scores `(classes, steps)`."""
        return Carrier(_side_before(steps, self.before), _side_before(steps.flip(1), self.after).reversed())


def learn_carrier(steps: Tensor, spots: Spots) -> CarrierSounds:
    """Learn a carrier from scores `(classes, steps)`, and the `spots` of the list's items in them, best first."""
    count = steps.shape[1]
    stretches = stretches_of(spots, spots, count)
    stretches = stretches.only(stretches.gains > 0)
    backwards = Spots(*(column.flip(0) for column in stretches))
    backwards = backwards._replace(starts=count - backwards.ends, ends=count - backwards.starts)
    return CarrierSounds(_sounds_before(steps, stretches), _sounds_before(steps.flip(1), backwards))
