"""A plan says which words of a script are to be timed between which frames."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from stopnet.alignment.carriers import CarrierSounds
from stopnet.alignment.clips import carrier_of_folder, is_clip
from stopnet.alignment.passages import Passage, cut_short
from stopnet.alignment.readings import Reading, find_readings
from stopnet.alignment.scores import ANYTHING, SILENT, ClassScores, frame_at
from stopnet.alignment.scripts import FILE_NAME, Script
from stopnet.alignment.vocabulary import Vocabulary
from stopnet.labels.word_lists import Item

_MARGIN = 15  # frames around a spotted item, within which it is timed
_SHORTEST_CARRIER = 15  # frames of speech


class Role(NamedTuple):
    """What a word is in the list, as in the fields of `AlignedWord`."""

    item: Item | None = None
    repetition: int = 0
    probability: float = 1.0


class Plan(NamedTuple):
    """The `passages` of a script, and the `roles` of its words by their positions."""

    script: Script
    passages: list[Passage]
    roles: dict[int, Role]


def _windows(readings: list[Reading], frames: int) -> Iterator[tuple[int, int]]:
    middles = [(first.end + second.start) // 2 for first, second in itertools.pairwise(readings)]
    for reading, earliest, latest in zip(readings, [0, *middles], [*middles, frames], strict=False):
        yield max(reading.start - _MARGIN, earliest), min(reading.end + _MARGIN, latest)


def _has_other_speech(scores: Tensor, readings: list[Reading]) -> bool:
    """Say whether a clip has more speech than its first reading."""
    is_speech = scores[SILENT] < scores[ANYTHING]
    within = sum(int(is_speech[reading.start : reading.end].sum()) for reading in readings[:1])
    return int(is_speech.sum()) - within >= _SHORTEST_CARRIER


def _clip_readings(
    script: Script, scores: Tensor, items: list[Item], vocabulary: Vocabulary, model: ClassScores
) -> list[Reading]:
    phrases = vocabulary.phrases_of(items)
    kinds = [item.kind for item in items]
    readings = find_readings(scores, phrases, kinds, CarrierSounds())
    if _has_other_speech(scores, readings) and not vocabulary.names.carrier:
        carrier = carrier_of_folder(script.utterance.path, vocabulary, model)
        return find_readings(scores, phrases, kinds, carrier) if carrier.is_heard else readings
    return readings


def plan_list(script: Script, scores: Tensor, vocabulary: Vocabulary, model: ClassScores) -> Plan:
    """Find the readings of the list in a recording with `scores` `(classes, frames)`. Each is a passage."""
    assert vocabulary.word_list
    named = vocabulary.word_list.named_by(script.name) if is_clip(scores) else []
    items = named or vocabulary.items
    if is_clip(scores):
        readings = _clip_readings(script, scores, items, vocabulary, model)
    else:
        readings = find_readings(scores, vocabulary.phrases_of(items), [item.kind for item in items])
    passages: list[Passage] = []
    roles: dict[int, Role] = {}
    for number, (start, end) in enumerate(_windows(readings, scores.shape[1])):
        item = items[readings[number].item]
        words = [*vocabulary.before, *vocabulary.words_of(item), *vocabulary.after]
        first = passages[-1].kept.stop if passages else 0
        passages.append(Passage(words, start, max(start, end), range(first, first + len(words)), first))
        of_the_item = range(first + len(vocabulary.before), first + len(words) - len(vocabulary.after))
        roles |= dict.fromkeys(of_the_item, Role(item, number, readings[number].probability))
    return Plan(replace(script, source=FILE_NAME) if named else script, passages, roles)


def plan_texts(script: Script, scores: Tensor, vocabulary: Vocabulary) -> Plan:
    """Cut a script's texts into short passages, and look up the list's items among their words."""
    passages: list[Passage] = []
    first = 0
    for text in script.texts:
        start, end = (min(frame_at(time), scores.shape[1]) for time in (text.start, text.end))
        whole = Passage(text.words, start, end, range(first, first + len(text.words)), first)
        passages += cut_short(whole, scores, vocabulary.classes)
        first += len(text.words)
    found = vocabulary.word_list.find([word.label for word in script.words]) if vocabulary.word_list else {}
    return Plan(script, passages, {position: Role(*role) for position, role in found.items()})
