"""Giving recordings the phones that their labels lack."""

from collections.abc import Sequence
from dataclasses import dataclass

from stopnet.alignment.aligner import align
from stopnet.alignment.alignments import Alignment
from stopnet.alignment.scores import ClassScores
from stopnet.alignment.scripts import Script
from stopnet.alignment.vocabulary import Vocabulary
from stopnet.audio.audio import Audio
from stopnet.labels.speakers import find_channels

_SHOWN = 10  # words that a notice names


@dataclass(frozen=True)
class Unaligned:
    """A recording's `audio` with every channel, and each owner's script."""

    audio: Audio
    scripts: dict[str, Script]

    def channels(self, vocabulary: Vocabulary) -> list[Audio]:
        """On which each speaker is aligned."""
        utterances = [script.utterance for script in self.scripts.values()]
        own_channels = find_channels(self.audio, utterances, vocabulary.lexicon.phones)
        return [self.audio.channel(own or each.channel) for each, own in zip(utterances, own_channels, strict=True)]


def align_recordings(
    recordings: Sequence[Unaligned], vocabulary: Vocabulary, model: ClassScores
) -> list[dict[str, Alignment]]:
    """Each recording's alignments, by their owners."""
    scripts = [script for recording in recordings for script in recording.scripts.values()]
    channels = [channel for recording in recordings for channel in recording.channels(vocabulary)]
    alignments = iter(align(scripts, channels, vocabulary, model))
    return [{owner: next(alignments) for owner in recording.scripts} for recording in recordings]


def _some(words: list[str]) -> str:
    distinct = list(dict.fromkeys(words))
    return ", ".join(distinct[:_SHOWN]) + (" and others" if len(distinct) > _SHOWN else "")


def alignment_notices(alignment: Alignment) -> list[str]:
    script = alignment.script
    notices = [*script.notices, *alignment.notices]
    if unknown := [word.label for word in script.words if not word.pronunciations]:
        notices.append(f"{script.path}: {len(unknown):,} word(s) have no pronunciation: {_some(unknown)}.")
    if missing := [word.label for word in alignment.missing if word.pronunciations]:
        notices.append(f"{script.path}: {len(missing):,} word(s) were not found in the audio: {_some(missing)}.")
    if alignment.has_unnamed_carrier:
        advice = "Name it with --carrier, so that none of it can be taken for an item."
        notices.append(f"{script.utterance.path}: its items seem to be in a carrier phrase. {advice}")
    if not alignment.utterance.phones:
        notices.append(f"{script.utterance.path}: no word of {script.path} was found in it.")
    return notices
