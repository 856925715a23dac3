"""Aligning many recordings at once: each script becomes short passages, and one search times the words of them all."""

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from stopnet.alignment.alignments import Alignment, in_order, stray_speech
from stopnet.alignment.passages import Passage, cut_short
from stopnet.alignment.readings import Reading, find_readings
from stopnet.alignment.scores import ANYTHING, SILENT, ClassScores, frame_at
from stopnet.alignment.scripts import FILE_NAME, Script
from stopnet.alignment.vocabulary import Vocabulary
from stopnet.alignment.words import AlignedWord, time_words
from stopnet.audio.audio import Audio
from stopnet.labels.word_lists import Item

_CLIP = 300  # frames of speech in a recording that is made for one item
_MARGIN = 15  # frames around a spotted item, within which it is timed


class _Role(NamedTuple):
    """What a word is in the list: as the fields of `AlignedWord`."""

    item: Item | None = None
    repetition: int = 0
    probability: float = 1.0


class _Plan(NamedTuple):
    """The `passages` of a script, and the `roles` of its words by their positions."""

    script: Script
    passages: list[Passage]
    roles: dict[int, _Role]


def _windows(readings: list[Reading], frames: int) -> Iterator[tuple[int, int]]:
    middles = [(first.end + second.start) // 2 for first, second in itertools.pairwise(readings)]
    for reading, earliest, latest in zip(readings, [0, *middles], [*middles, frames], strict=False):
        yield max(reading.start - _MARGIN, earliest), min(reading.end + _MARGIN, latest)


def _plan_list(script: Script, scores: Tensor, vocabulary: Vocabulary) -> _Plan:
    assert vocabulary.word_list
    is_clip = int((scores[SILENT] < scores[ANYTHING]).sum()) <= _CLIP
    named = vocabulary.word_list.named_by(script.name) if is_clip else []
    items = named or vocabulary.items
    readings = find_readings(scores, vocabulary.phrases_of(items), [item.kind for item in items], is_clip)
    passages: list[Passage] = []
    roles: dict[int, _Role] = {}
    repetitions = Counter[int]()
    for reading, (start, end) in zip(readings, _windows(readings, scores.shape[1]), strict=True):
        item = items[reading.item]
        repetitions[item.number] += 1
        words = [*vocabulary.before, *vocabulary.words_of(item), *vocabulary.after]
        first = passages[-1].kept.stop if passages else 0
        passages.append(Passage(words, start, max(start, end), range(first, first + len(words)), first))
        of_the_item = range(first + len(vocabulary.before), first + len(words) - len(vocabulary.after))
        roles |= dict.fromkeys(of_the_item, _Role(item, repetitions[item.number], reading.probability))
    return _Plan(replace(script, source=FILE_NAME) if named else script, passages, roles)


def _plan_texts(script: Script, scores: Tensor, vocabulary: Vocabulary) -> _Plan:
    passages: list[Passage] = []
    first = 0
    for text in script.texts:
        start, end = (min(frame_at(time), scores.shape[1]) for time in (text.start, text.end))
        whole = Passage(text.words, start, end, range(first, first + len(text.words)), first)
        passages += cut_short(whole, scores, vocabulary.classes)
        first += len(text.words)
    found = vocabulary.word_list.find([word.label for word in script.words]) if vocabulary.word_list else {}
    return _Plan(script, passages, {position: _Role(*role) for position, role in found.items()})


def _alignment(plan: _Plan, timed: dict[int, AlignedWord], scores: Tensor) -> Alignment:
    words = in_order([replace(timed[at], **plan.roles.get(at, _Role())._asdict()) for at in sorted(timed)])
    missing = [word for position, word in enumerate(plan.script.words) if position not in timed]
    return Alignment(plan.script, words, missing, stray_speech(scores, words))


def align(
    scripts: Sequence[Script], recordings: Sequence[Audio], vocabulary: Vocabulary, model: ClassScores
) -> list[Alignment]:
    """Each script in its recording, which is its speaker's channel."""
    scores = model.of(recordings)
    plans = [
        (_plan_texts if script.texts else _plan_list)(script, own, vocabulary)
        for script, own in zip(scripts, scores, strict=True)
    ]
    passages = [passage for plan in plans for passage in plan.passages]
    their_scores = [own for plan, own in zip(plans, scores, strict=True) for _ in plan.passages]
    by_passage = iter(time_words(passages, their_scores, vocabulary.classes))
    alignments = []
    for plan, own in zip(plans, scores, strict=True):
        timed = {position: word for _ in plan.passages for position, word in next(by_passage).items()}
        alignments.append(_alignment(plan, timed, own))
    return alignments
