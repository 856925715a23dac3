"""This module reads utterances from a TextGrid, as forced aligners and phoneticians leave it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stopnet.labels.fit import check_not_words
from stopnet.labels.interval_marks import marks_from_intervals
from stopnet.labels.point_marks import marks_from_points
from stopnet.labels.textgrid import TextGrid
from stopnet.labels.tiers import list_tiers, mark_tier, phone_tiers, read_intervals, word_tier
from stopnet.phonetics.alphabets import count_labels, guess_alphabet
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import find_stops
from stopnet.phonetics.utterance import Interval, Mark, Utterance
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import check_pattern


def as_names(names: object) -> tuple[str, ...]:
    """Return the distinct names in an option that may be given once, several times, or not at all."""
    several = names if isinstance(names, list | tuple) else [] if names is None else [names]
    return tuple(dict.fromkeys(map(str, several)))


@dataclass(frozen=True)
class Layout:
    """The layout of a user's files. A tier is given by its name, or by its position counted from 1.

    Args:
        tier: The phone tier.
        word_tier: The word tier.
        marks: A tier of the user's own VOT marks, or a point tier of bursts and one of voicing onsets.
        mark_labels: The labels of the intervals there that are VOTs, where not all are.
        speaker_pattern: A regular expression that finds the speaker in the audio's path.
        channel: One channel, counted from 1.
    """

    tier: str | None = None
    word_tier: str | None = None
    marks: tuple[str, ...] = ()
    speaker_pattern: str | None = None
    channel: int | None = None
    mark_labels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        require(self.channel is None or self.channel >= 1, "Channels count from 1.")
        require(len(self.marks) <= 2, "Marks are in one tier, or in a tier of bursts and a tier of voicing onsets.")
        require(self.marks or not self.mark_labels, "A label of marks needs a tier of marks.")
        check_pattern(self.speaker_pattern or "", f"The speaker pattern {(self.speaker_pattern or '')[:60]!r}")

    def speaker(self, paths: Sequence[Path], owner: str = "") -> str:
        """Return the speaker: the pattern's first group (or whole match), else the tier's owner, else the folder.

        `paths` are the ways in which one audio file is known. The pattern tries each, and the last gives the folder.
        """
        if self.speaker_pattern is None:
            return owner or paths[-1].absolute().parent.resolve().name
        for text in (text for path in paths for text in (path.name, path.as_posix())):
            match = re.search(self.speaker_pattern, text)
            if match and (name := match[1] if match.lastindex else match[0]):
                return f"{name} {owner}" if owner else name
        raise StopnetError(f"{paths[0]}: the speaker pattern {self.speaker_pattern!r} does not match this path.")


def read_words(path: Path, grid: TextGrid, layout: Layout, owner: str) -> tuple[Interval, ...]:
    tier = word_tier(path, grid, layout.word_tier, owner)
    return read_intervals(path, tier) if tier else ()


def read_marks(
    path: Path, grid: TextGrid, layout: Layout, owner: str, utterance: Utterance, phones: PhoneSet | None
) -> tuple[tuple[Mark, ...] | None, list[str]]:
    """Return the marks for one speaker's `utterance`, or None if the grid has no tier of them, and any notices.

    `phones` is the user's phone set, if they gave one.
    """
    tiers = [mark_tier(path, grid, choice, owner) for choice in layout.marks]
    found = [tier for tier in tiers if tier]
    if not found:
        return None, []
    names = " and ".join(map(repr, layout.marks))
    require(len(found) == len(tiers), f"{path}: has only one of the tiers {names}. {list_tiers(grid)}")
    if not all(tier.points for tier in found):
        require(len(found) == 1, f"{path}: two tiers of marks must both be point tiers, and {names} are not.")
        marks, notices = marks_from_intervals(path, found[0], layout.mark_labels, phones)
        return tuple(marks), notices
    stops = find_stops(utterance, phones or guess_alphabet(count_labels([utterance])))
    marks, notices = marks_from_points(path, found, stops, phones)
    return tuple(marks), notices


def read_aligned(
    audio: Sequence[Path], path: Path, grid: TextGrid, layout: Layout, phones: PhoneSet | None = None
) -> dict[str, Utterance]:
    """Return an utterance, without marks, for the owner of each phone tier of `grid`, which was read from `path`.

    `audio` has the paths by which the recording is known, as for `Layout.speaker`.
    """
    tiers = phone_tiers(path, grid, layout.tier)
    utterances = {}
    for owner, tier in tiers:
        if layout.tier:
            check_not_words(path, tier, phones)
        intervals = read_intervals(path, tier)
        if len(tiers) > 1:  # one speaker's pause may hold another's speech
            intervals = tuple(phone for phone in intervals if phone.label.lower() not in ("", "sp", "sil"))
        speaker = layout.speaker(audio, owner)
        words = read_words(path, grid, layout, owner)
        utterances[owner] = Utterance(speaker, audio[0], intervals, words, layout.channel)
    return utterances
