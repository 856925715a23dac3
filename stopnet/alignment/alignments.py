"""One speaker's aligned words, and the labels that they make."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from stopnet.alignment.graph import UNKNOWN_WORD
from stopnet.alignment.lexicon import Word
from stopnet.alignment.scores import ANYTHING, SILENT, frame_at, start_of
from stopnet.alignment.scripts import Script
from stopnet.alignment.words import GOOD_FIT, AlignedWord
from stopnet.audio.units import MS
from stopnet.phonetics.stops import any_between
from stopnet.phonetics.utterance import Interval, Utterance
from stopnet.runtime.errors import require

_SHORTEST_PAUSE = 11  # frames
_SHORTEST_STRAY = 15
_ENOUGH_TO_JUDGE = 12  # phones of a text, or words of a list
_BESIDE = 100 * MS
_MOSTLY = 0.8


@dataclass(frozen=True)
class Alignment:
    """The `words` of a `script` that were found, in the order of time, and those that are `missing`.

    `stray` has the stretches of speech that are none of the words, and `notices` tell of any choice that was made.
    """

    script: Script
    words: list[AlignedWord]
    missing: list[Word]
    stray: list[Interval]
    notices: tuple[str, ...] = ()

    @functools.cached_property
    def utterance(self) -> Utterance:
        """It has no phones if no word that can be pronounced was found."""
        if not any(each.word.pronunciations for each in self.words):
            return self.script.utterance
        phones = sorted([*self.stray, *(phone for word in self.words for phone in word.phones)])
        return replace(
            self.script.utterance,
            phones=tuple(_with_pauses(phones)),
            words=tuple(word.interval for word in self.words),
            doubts=tuple(word.interval._replace(label=word.doubt) for word in self.words if word.doubt),
        )

    @property
    def has_unnamed_carrier(self) -> bool:
        """Whether the list's readings mostly have stray speech right beside them."""
        stray_edges = sorted(time for start, end, _ in self.stray for time in (start, end))
        spans = [word.interval for word in self.words if word.item and not self.script.texts]
        beside = sum(any_between(stray_edges, start - _BESIDE, end + _BESIDE) for start, end, _ in spans)
        return len(spans) >= _ENOUGH_TO_JUDGE and beside > _MOSTLY * len(spans)

    @property
    def _expected_phones(self) -> int:
        return sum(word.length for word in self.script.words if word.pronunciations)

    @functools.cached_property
    def fit(self) -> float:
        """The mean fit of a text's words, over their phones. A word that was not found has a fit of 0."""
        total = sum(each.fit * each.word.length for each in self.words if each.word.pronunciations)
        return total / max(self._expected_phones, 1)

    @property
    def share_of_speech(self) -> float:
        """The share of the recording's speech that the words account for."""
        in_words = sum(word.interval.end - word.interval.start for word in self.words)
        return in_words / max(in_words + sum(end - start for start, end, _ in self.stray), 1)

    @property
    def kinds(self) -> set[int]:
        """The `Item.kind` of each of the list's items that was found, with a good fit."""
        return {word.item.kind for word in self.words if word.item and word.fit >= GOOD_FIT}

    def check_fit(self) -> None:
        """Refuse a text that is not of this audio. One that is too short to be sure of is only doubted."""
        fit = self.fit
        require(
            self._expected_phones < _ENOUGH_TO_JUDGE or fit >= GOOD_FIT,
            f"{self.script.path}: its text does not fit the audio: the mean fit is {fit:.2f}, under {GOOD_FIT}. "
            "It may be another recording's, or be pronounced as another language.",
        )


def _with_pauses(phones: list[Interval]) -> Iterator[Interval]:
    time = 0
    for phone in phones:
        if phone.start > time:
            yield Interval(time, phone.start, "")
        yield phone
        time = phone.end


def in_order(words: list[AlignedWord]) -> list[AlignedWord]:
    """Words from two passages may overlap a little. The later one yields, and is left out if a whole phone must."""
    ordered = []
    time = 0
    for word in words:
        first, *rest = word.phones
        if first.end > time:
            ordered.append(replace(word, phones=(first._replace(start=max(first.start, time)), *rest)))
            time = word.phones[-1].end
    return ordered


def stray_speech(scores: Tensor, words: list[AlignedWord]) -> list[Interval]:
    """Where there is speech outside the `words`, by `scores` `(classes, frames)`."""
    in_a_word = torch.zeros(scores.shape[1] + 1, dtype=torch.bool)
    for start, end, _ in (word.interval for word in words):
        in_a_word[frame_at(start) : frame_at(end)] = True
    is_speech = nn.functional.pad(scores[SILENT] < scores[ANYTHING], (0, 1)) | in_a_word

    def widened(mask: Tensor) -> Tensor:
        return nn.functional.max_pool1d(mask[None].float(), _SHORTEST_PAUSE, 1, _SHORTEST_PAUSE // 2)[0].bool()

    is_stray = ~widened(~widened(is_speech)) & ~in_a_word
    edges = nn.functional.pad(is_stray[:-1], (1, 1)).diff().nonzero().view(-1, 2)
    long = edges[edges.diff()[:, 0] >= _SHORTEST_STRAY]
    return [Interval(start_of(start), start_of(end), UNKNOWN_WORD) for start, end in long.tolist()]
