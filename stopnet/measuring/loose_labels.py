"""Finding the stop that a label means, where the label is a point, a closure or a whole word."""

from bisect import bisect_left
from dataclasses import replace
from typing import NamedTuple

import torch

from stopnet.audio.units import MS
from stopnet.landmarks.decoder import decode
from stopnet.landmarks.detector import VOWEL, DetectorOutput
from stopnet.landmarks.table import as_times
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.models import Models
from stopnet.measuring.tokens import Token, constraints_of
from stopnet.phonetics.notation import main_place

DOUBT = "label covers other sounds"
ENDS_AT_BURST = 5 * MS  # a label that ends this near to a burst is taken to end there
_VOWEL_IN_A_WORD = 60  # ms in a label that has no labelled phone beside it
_VOWEL_IN_SYLLABLES = 200  # ms in any label
_LONGEST_WORD = 1200 * MS
_MOST_SYLLABLES = 3  # in a word whose stop can be trusted
_VOWEL_STEP = 20  # ms between the times at which syllables are counted
_SPEECH = ("vowel", "semivowel", "nasal", "fricative", "affricate", "flap")
_BEFORE_POINT = 100 * MS  # a point may lie in the aspiration
_AFTER_POINT = 250 * MS  # a point may lie anywhere in the closure
_EARLY_COST = 3  # a burst before its point counts as this many times farther than one after it
_BEYOND_WORD = 20 * MS
_RIVAL = 0.25  # the fit from which a second burst in a word could be the labelled stop


class _Candidate(NamedTuple):
    """A burst in a loose label, with the probabilities that it has the label's place and the label's voicing."""

    burst: int
    place: float
    voicing: float


def _vowel_limit(token: Token) -> int:
    """Return how many ms of vowel show that a label holds more than its stop."""
    neighbours = filter(None, (token.stop.previous, token.stop.following))
    is_among_phones = any(token.source.phones[each.label].kind in _SPEECH for each in neighbours)
    return _VOWEL_IN_SYLLABLES if is_among_phones else _VOWEL_IN_A_WORD


def _wide_labels(output: DetectorOutput, tokens: list[Token]) -> dict[int, int]:
    """Return the number of syllables in each label that holds a vowel too, by its token's index."""
    limits = {index: _vowel_limit(token) for index, token in enumerate(tokens) if token.is_aligned and not token.mark}
    long = [index for index, limit in limits.items() if tokens[index].stop.end - tokens[index].stop.start > limit * MS]
    if not long:
        return {}
    edges = as_times(tokens[index].on_timeline(time) for index in long for time in tokens[index].stop.edges)
    milliseconds = (edges.view(-1, 2) / MS).long().clamp(0, len(output.logits) - 1).to(output.logits.device)
    is_vowel = output.logits[:, VOWEL] > 0
    steps = is_vowel[::_VOWEL_STEP]
    vowel_times = is_vowel.cumsum(0, dtype=torch.int32)[milliseconds].diff(dim=1)
    vowel_counts = (steps & ~steps.roll(1)).cumsum(0, dtype=torch.int32)[milliseconds // _VOWEL_STEP].diff(dim=1)
    measures = zip(long, torch.cat([vowel_times, vowel_counts], dim=1).tolist(), strict=True)
    return {index: syllables for index, (vowel, syllables) in measures if vowel >= limits[index]}


def _bursts_between(bursts: list[int], token: Token, start: int, end: int) -> list[int]:
    first, last = (bisect_left(bursts, token.on_timeline(time) or 0) for time in (start, end))
    return [burst - token.offset for burst in bursts[first:last]]


def _at_its_point(token: Token, bursts: list[int]) -> Token:
    point = token.stop.start
    nearby = _bursts_between(bursts, token, point - _BEFORE_POINT, point + _AFTER_POINT)
    return replace(token, burst=min(nearby, key=lambda at: max(at - point, _EARLY_COST * (point - at)), default=None))


def _at_its_end(token: Token, bursts: list[int]) -> Token:
    """Give the token its burst if its label stands alone and ends at its only burst, as a closure's label does."""
    stop = token.stop
    if any(each and each.label for each in (stop.previous, stop.following)):
        return token
    inside = _bursts_between(bursts, token, stop.start, stop.end + ENDS_AT_BURST)
    return replace(token, burst=inside[0]) if len(inside) == 1 and stop.end - inside[0] <= ENDS_AT_BURST else token


def _candidates(output: DetectorOutput, models: Models, tried: list[Token]) -> list[_Candidate]:
    """Score each burst's place and voicing. A model that knows no place like the label's scores every place 1."""
    table = decode(output, constraints_of(tried), models.decoder)
    places = StopBatch(tried, table, output.timeline, models).place_probabilities.nan_to_num().tolist()
    candidates = []
    for token, probabilities, voiced in zip(tried, places, table.voiced_probability.tolist(), strict=True):
        wanted = main_place(token.stop.place) or token.stop.place
        pairs = zip(models.places, probabilities, strict=True)
        alike = [probability for name, probability in pairs if (main_place(name) or name) == wanted]
        place = sum(alike) if alike else 1.0
        candidates.append(_Candidate(token.burst or 0, place, voiced if token.stop.voiced else 1 - voiced))
    return candidates


def _in_its_word(token: Token, candidates: list[_Candidate], syllables: int) -> Token:
    """Give the token the burst that fits its label best, and doubt it unless that burst alone fits.

    Voicing counts for half at most, since one language's /p/ is another's /b/.
    """
    fits = [each.place * (1 + each.voicing) / 2 for each in candidates]
    fitting = [each for each, fit in zip(candidates, fits, strict=True) if fit >= _RIVAL]
    best = fitting[0] if fitting else max(candidates, key=lambda each: each.place, default=None)
    is_a_word = syllables <= _MOST_SYLLABLES and token.stop.end - token.stop.start <= _LONGEST_WORD
    is_clear = is_a_word and len(fitting) == 1 and fitting[0].place > 0.5
    return replace(token, burst=best and best.burst, is_aligned=False, doubt="" if is_clear else DOUBT)


def with_their_bursts(output: DetectorOutput, models: Models, tokens: list[Token], bursts: list[int]) -> list[Token]:
    """Return the tokens, giving each that has a loose label the one of `bursts` that it means, if any fits."""
    tokens = list(tokens)
    for index, token in enumerate(tokens):
        if token.stop.phone and not token.mark:
            tokens[index] = _at_its_end(token, bursts) if token.is_aligned else _at_its_point(token, bursts)
    syllables = _wide_labels(output, tokens)
    tried = {
        index: [
            replace(tokens[index], burst=burst, is_aligned=False)
            for burst in _bursts_between(bursts, tokens[index], start - _BEYOND_WORD, end + _BEYOND_WORD)
        ]
        for index in syllables
        for start, end in [tokens[index].stop.edges]
    }
    everything = [token for in_label in tried.values() for token in in_label]
    candidates = iter(_candidates(output, models, everything) if everything else [])
    for index, in_label in tried.items():
        tokens[index] = _in_its_word(tokens[index], [next(candidates) for _ in in_label], syllables[index])
    return tokens
