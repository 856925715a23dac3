"""Aligning many recordings at once: each script becomes short passages, and one search times the words of them all."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from stopnet.alignment.alignments import Alignment, in_order, stray_speech
from stopnet.alignment.judging import judge_readings, judge_text
from stopnet.alignment.plans import Plan, Role, plan_list, plan_texts
from stopnet.alignment.scores import ClassScores
from stopnet.alignment.scripts import FILE_NAME, TRANSCRIPT, Script, list_script
from stopnet.alignment.vocabulary import Vocabulary
from stopnet.alignment.words import GOOD_FIT, AlignedWord, time_words
from stopnet.audio.audio import Audio

_MOSTLY_TRANSCRIBED = 2 / 3  # of a recording's speech
_CHANCE_ITEMS = 2  # that a list may find in a clip of other words


class _Heard(NamedTuple):
    """A speaker's `script`, with their channel of the `audio` and its `scores` `(classes, frames)`."""

    script: Script
    audio: Audio
    scores: Tensor


def _alignment(plan: Plan, timed: dict[int, AlignedWord], heard: _Heard, vocabulary: Vocabulary) -> Alignment:
    words = in_order([replace(timed[at], **plan.roles.get(at, Role())._asdict()) for at in sorted(timed)])
    missing = [word for position, word in enumerate(plan.script.words) if position not in timed]
    alignment = Alignment(plan.script, words, missing, stray_speech(heard.scores, words))
    if plan.script.texts:
        return judge_text(alignment)
    return judge_readings(alignment, heard.scores, heard.audio, vocabulary)


def _align(batch: Sequence[_Heard], vocabulary: Vocabulary, model: ClassScores) -> list[Alignment]:
    plans = [
        plan_texts(script, scores, vocabulary) if script.texts else plan_list(script, scores, vocabulary, model)
        for script, _, scores in batch
    ]
    passages = [passage for plan in plans for passage in plan.passages]
    their_scores = [heard.scores for plan, heard in zip(plans, batch, strict=True) for _ in plan.passages]
    by_passage = iter(time_words(passages, their_scores, vocabulary.classes))
    alignments = []
    for plan, heard in zip(plans, batch, strict=True):
        timed = {position: word for _ in plan.passages for position, word in next(by_passage).items()}
        alignments.append(_alignment(plan, timed, heard, vocabulary))
    return alignments


def _may_be_a_note(alignment: Alignment) -> bool:
    """Say whether a text beside the audio may be something other than its transcript."""
    is_whole = alignment.fit >= GOOD_FIT and alignment.share_of_speech >= _MOSTLY_TRANSCRIBED
    return alignment.script.source == TRANSCRIPT and not is_whole


def _text_or_list(by_text: Alignment, by_list: Alignment) -> Alignment:
    """Keep a text unless it does not fit, or lacks most of the items that the list finds or that a clip's name has."""
    shows_items = by_list.script.source == FILE_NAME or len(by_list.kinds) > _CHANCE_ITEMS
    lacks_items = shows_items and 2 * len(by_text.kinds & by_list.kinds) < len(by_list.kinds)
    if not by_list.kinds or (by_text.fit >= GOOD_FIT and not lacks_items):
        return by_text
    cause = "lacks most of the items that were said" if by_text.fit >= GOOD_FIT else "does not fit the audio"
    notice = f"{by_text.script.path}: {cause}, so the word list is used in its place."
    return replace(by_list, notices=(notice, *by_list.notices))


def align(
    scripts: Sequence[Script], recordings: Sequence[Audio], vocabulary: Vocabulary, model: ClassScores
) -> list[Alignment]:
    """Align each script with its recording, which is its speaker's channel.

    The user has asked for any word list, so it takes the place of a text that turns out to be no transcript.
    """
    batch = list(map(_Heard, scripts, recordings, model.of(recordings)))
    alignments = _align(batch, vocabulary, model)
    unsure = [index for index, each in enumerate(alignments) if vocabulary.word_list and _may_be_a_note(each)]
    with_list = [batch[index]._replace(script=list_script(scripts[index].utterance, vocabulary)) for index in unsure]
    for index, by_list in zip(unsure, _align(with_list, vocabulary, model), strict=True):
        alignments[index] = _text_or_list(alignments[index], by_list)
    return alignments
