"""How likely each reading is to be of its item, and not of some other word that only resembles it.

Such a word is an impostor, as a filler is in a list of targets. Sound alone seldom shows one, since the classes are
broad and a list's words are much alike. But an impostor is one reading too many: it breaks the order of the list, and
fits worse than its item's true reading. So the model of the order weighs the timed readings once more, each against
an impostor. It learns from the recording how common those are, and a session without any keeps its trust.

The weights are log odds. They were chosen on spliced sessions of which none, a fifth or half of the words were fillers.
"""

import math
from collections.abc import Sequence

import numpy as np

from stopnet.alignment.order import FROM_THE_TOP, USUAL_MOVES, forward_backward, learned_moves
from stopnet.alignment.scores import frame_at
from stopnet.alignment.vocabulary import Vocabulary
from stopnet.alignment.words import AlignedWord
from stopnet.audio.units import MS
from stopnet.phonetics.stops import any_between
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.grouping import grouped

_LEAD = 2.6  # of a faultless reading over an impostor
_SOUND_WEIGHT = 1.7  # for the root of the nats that the phones' frames lose, since a poor fit also varies more
_LEAST_LOSS = 0.3
_LENGTH_WEIGHT = 2.5  # for the log ratio of a vowel's length to the usual one
_LENGTH_LEEWAY = 0.2  # of that log ratio, by which any two readings may differ
_SURROUNDINGS_WEIGHT = 0.08  # for each frame of speech beside a reading, more or fewer than is usual
_BESIDE_ITS_ITEM = 2.4  # for the misfit by which a reading is worse than its item's best
_BESIDE_THE_SESSION = 0.2  # for the misfit by which it is worse than the median reading
_SURPLUS_WEIGHT = 0.8  # for the log ratio of an item's readings to the usual number
_USUAL_QUANTILE = 0.33  # of the items' numbers of readings that is the usual one, since impostors only add to them
_DISORDER_WEIGHT = 1.6  # for each side on which a reading is out of order, in a session that is otherwise in order
_TWIN_SHARE = 0.33  # of the impostors that resemble the reading next to them, since lists put minimal pairs together
_LONE_WORD_WEIGHT = 0.4  # the impostors for which a word counts that resembles no item
_FIRST_SHARE = 0.1  # of impostors among the readings, before it is learned
_PRIOR_SHARE = 0.02
_PRIOR_READINGS = 5  # for how many that counts
_ITERATIONS = 4
_SURROUNDINGS = 20  # frames on each side of a reading
_WORD_LENGTHS = (200 * MS, 1500 * MS)
_APART = 150 * MS  # between a lone word and any that was found

Reading = Sequence[AlignedWord]  # the words of one item


def _length_misfits(readings: Sequence[Reading], vocabulary: Vocabulary) -> np.ndarray:
    """Return by what log ratio each reading's oddest vowel differs from the usual length of such vowels here."""
    vowels = []
    for number, reading in enumerate(readings):
        phones = [phone for word in reading for phone in word.phones]
        for phone in (each for each in phones if vocabulary.lexicon.phones[each.label].kind == "vowel"):
            vowels.append((number, ("ː" in phone.label, phone is phones[-1]), math.log(phone.end - phone.start)))
    misfits = np.zeros(len(readings))
    for alike in grouped(vowels, lambda vowel: vowel[1]).values():
        numbers, _, lengths = zip(*alike, strict=True)
        np.maximum.at(misfits, list(numbers), np.abs(lengths - np.median(lengths)) - _LENGTH_LEEWAY)
    return misfits


def _surroundings_misfits(readings: Sequence[Reading], is_speech: np.ndarray) -> np.ndarray:
    """Return by how many frames the speech beside each reading differs from the usual, as it does in a longer word."""
    speech_before = np.pad(is_speech, (_SURROUNDINGS + 1, _SURROUNDINGS + 1)).cumsum()
    starts = np.array([frame_at(reading[0].interval.start) for reading in readings])
    ends = np.array([frame_at(reading[-1].interval.end) for reading in readings])
    firsts = np.stack([starts, ends + _SURROUNDINGS])
    counts = speech_before[firsts + _SURROUNDINGS] - speech_before[firsts]
    return np.abs(counts - np.median(counts, axis=1, keepdims=True)).sum(0)


def _misfits(readings: Sequence[Reading], is_speech: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    sound = np.array([-sum(len(word.phones) * math.log(word.fit) for word in reading) for reading in readings])
    lengths = _length_misfits(readings, vocabulary)
    surroundings = _surroundings_misfits(readings, is_speech)
    return _SOUND_WEIGHT * np.sqrt(sound + _LEAST_LOSS) + _LENGTH_WEIGHT * lengths + _SURROUNDINGS_WEIGHT * surroundings


def _disorder(items: np.ndarray, list_length: int) -> np.ndarray:
    """Return on how many sides each reading is out of order with its two neighbours, times the share that is not."""
    follows = np.zeros(len(items), bool)
    precedes = np.zeros(len(items), bool)
    for distance in (1, 2):
        is_in_order = (items[distance:] - items[:-distance]) % list_length <= 1
        follows[distance:] |= is_in_order
        precedes[:-distance] |= is_in_order
    follows[0] = precedes[-1] = True
    return (2 - follows - precedes) * np.mean(follows & precedes)


def _log_ratios(items: np.ndarray, misfits: np.ndarray, vocabulary: Vocabulary) -> np.ndarray:
    """Return by how much each reading speaks for its item against an impostor. `items` are indices in the list."""
    listed_kinds = np.array([item.kind for item in vocabulary.items])
    kinds = listed_kinds[items]
    best_misfits = np.full(len(listed_kinds) + 1, np.inf)
    np.minimum.at(best_misfits, kinds, misfits)
    counts = np.bincount(kinds)[kinds] / np.bincount(listed_kinds)[kinds]
    usual_count = np.quantile(counts[np.unique(kinds, return_index=True)[1]], _USUAL_QUANTILE, method="lower")
    faults = [
        _BESIDE_ITS_ITEM * (misfits - best_misfits[kinds]),
        _BESIDE_THE_SESSION * (misfits - np.median(misfits)),
        _SURPLUS_WEIGHT * np.log(counts / usual_count).clip(min=0),
        _DISORDER_WEIGHT * _disorder(items, len(listed_kinds)),
    ]
    return _LEAD - np.sum(faults, axis=0)


def count_lone_words(stray: Sequence[Interval], words: Sequence[AlignedWord]) -> int:
    """Count the stretches of `stray` speech that are as long as a word, and lie apart from all the `words`."""
    edges = [time for word in words for time in word.interval[:2]]
    shortest, longest = _WORD_LENGTHS
    spans = [(start, end) for start, end, _ in stray if shortest <= end - start <= longest]
    return sum(not any_between(edges, start - _APART, end + _APART) for start, end in spans)


def against_impostors(
    readings: Sequence[Reading], is_speech: np.ndarray, lone_words: int, vocabulary: Vocabulary
) -> np.ndarray:
    """Return the probability `(readings,)` that each is no impostor. `is_speech` is `(frames,)`."""
    list_length = len(vocabulary.items)
    items = np.array([reading[0].item.number - 1 for reading in readings if reading[0].item])
    log_ratios = _log_ratios(items, _misfits(readings, is_speech, vocabulary), vocabulary)
    is_repeated = items[1:] == items[:-1]
    is_twin = np.pad(is_repeated, (1, 0)) | np.pad(is_repeated, (0, 1))
    resemblances = np.maximum(_TWIN_SHARE * is_twin, 1 / list_length)  # that an impostor is taken for this very item
    other_words = _LONE_WORD_WEIGHT * lone_words
    share = _FIRST_SHARE
    moves = USUAL_MOVES
    from_the_top = 0 if is_repeated.all() else FROM_THE_TOP  # A clip may be of any item.
    for _ in range(_ITERATIONS):
        log_odds = log_ratios - np.log(resemblances * share / (1 - share))
        posteriors = forward_backward(items[:, None], log_odds[:, None], list_length, moves, from_the_top)
        probabilities, move_counts = posteriors
        moves = learned_moves(move_counts)
        impostors = len(items) - probabilities.sum() + other_words
        share = (impostors + _PRIOR_SHARE * _PRIOR_READINGS) / (len(items) + other_words + _PRIOR_READINGS)
    return probabilities[:, 0]
