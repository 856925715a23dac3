"""What each speaker of a recording said: by a tier of text, by a transcript, or by the list."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from stopnet.alignment.lexicon import Word
from stopnet.alignment.vocabulary import Vocabulary, count_phones
from stopnet.alignment.wording import read_wording
from stopnet.audio.units import MS
from stopnet.corpus.labels import Labels
from stopnet.corpus.pairing import Recording
from stopnet.labels.aligned import Layout
from stopnet.labels.tiers import OwnedTier, read_intervals, text_tiers
from stopnet.labels.transcripts import read_transcript
from stopnet.phonetics.alphabets import total_counts
from stopnet.phonetics.utterance import Interval, Utterance
from stopnet.runtime.errors import require

PHONE_TIER = "a phone tier"
TEXT_TIER = "a tier of words or utterances"
TIMED_TRANSCRIPT = "a transcript with times"
TRANSCRIPT = "a transcript"
WORD_LIST = "the word list"
FILE_NAME = "the word list and the file's name"
_NO_WORD = re.compile(r"sil|sp|<.*>|\{.*\}|", re.IGNORECASE)
_LEEWAY = 100 * MS  # by which a text may reach into the pause beside its interval
_ENDLESS = 1 << 40


class Text(NamedTuple):
    """Some `words` that were said between two samples."""

    start: int
    end: int
    words: tuple[Word, ...]


@dataclass(frozen=True)
class Script:
    """One speaker's `texts`, which come from the file `path`. Without any, they read the list.

    `utterance` has no phones yet. `name` is the recording's, which may hold an item.
    `notices` tell the user how the words were read.
    """

    source: str
    path: Path
    utterance: Utterance
    texts: tuple[Text, ...] = ()
    name: str = ""
    notices: tuple[str, ...] = ()

    @property
    def words(self) -> list[Word]:
        return [word for text in self.texts for word in text.words]


def expected_phones(scripts: dict[str, Script], vocabulary: Vocabulary) -> Counter[str]:
    """How often each phone would occur if everything were said once."""
    counts = (count_phones(script.words) if script.texts else vocabulary.listed_phones for script in scripts.values())
    return total_counts(counts)


def _texts(intervals: list[Interval], words: list[tuple[Word, ...]]) -> tuple[Text, ...]:
    """People often start a word at its burst, so each text gets a little of the pauses around it."""
    ends_before = [-_ENDLESS, *(interval.end for interval in intervals)]
    starts_after = [*(interval.start for interval in intervals[1:]), _ENDLESS]
    texts = []
    for (start, end, _), said, before, after in zip(intervals, words, ends_before, starts_after, strict=False):
        earliest = max(start - _LEEWAY, (before + start) // 2, 0)
        latest = min(end + _LEEWAY, (end + after) // 2)
        texts.append(Text(earliest, latest, said))
    return tuple(text for text in texts if text.words)


def _timed_texts(labels: Labels, layout: Layout) -> tuple[str, Path | None, Sequence[OwnedTier]]:
    """Return the source of the texts that have times, their file, and each speaker's tier of them."""
    require(not labels.transcript_error, labels.transcript_error)
    if labels.transcript:
        return TIMED_TRANSCRIPT, labels.transcript.path, labels.transcript.tiers
    return TEXT_TIER, labels.path, text_tiers(labels.grid, layout.word_tier) if labels.grid else []


def _from_tiers(labels: Labels, paths: list[Path], layout: Layout, vocabulary: Vocabulary) -> dict[str, Script]:
    source, path, tiers = _timed_texts(labels, layout)
    if path is None:
        return {}
    scripts = {}
    for owner, tier in tiers:
        intervals = [each for each in read_intervals(path, tier) if not _NO_WORD.fullmatch(each.label)]
        utterance = replace(labels.utterances[""], speaker=layout.speaker(paths, owner), words=tuple(intervals))
        words, notices = read_wording(path, [each.label for each in intervals], vocabulary.lexicon)
        if texts := _texts(intervals, words):
            scripts[owner] = Script(source, path, utterance, texts, notices=tuple(notices))
    return scripts


def _from_transcript(path: Path, utterance: Utterance, vocabulary: Vocabulary) -> Script | None:
    (words,), notices = read_wording(path, [read_transcript(path)], vocabulary.lexicon)
    return Script(TRANSCRIPT, path, utterance, (Text(0, _ENDLESS, words),), notices=tuple(notices)) if words else None


def list_script(utterance: Utterance, vocabulary: Vocabulary) -> Script:
    assert vocabulary.word_list
    notices = tuple(vocabulary.lexicon.faults(vocabulary.listed_words))
    return Script(WORD_LIST, vocabulary.word_list.path, utterance, name=utterance.path.stem, notices=notices)


def read_scripts(
    recording: Recording, labels: Labels, paths: list[Path], layout: Layout, vocabulary: Vocabulary
) -> dict[str, Script]:
    """Each owner's, from the first source that the recording has. `paths` are those by which its audio is known.

    There are none where its `labels` have phones already, or where there is no way to pronounce a word.
    """
    if labels.counts or vocabulary.lexicon.is_empty:
        return {}
    if scripts := _from_tiers(labels, paths, layout, vocabulary):
        return scripts
    utterance = labels.utterances[""]
    path = recording.transcript
    is_the_list = path and vocabulary.word_list and path.samefile(vocabulary.word_list.path)
    if path and not is_the_list and (script := _from_transcript(path, utterance, vocabulary)):
        return {"": script}
    return {"": list_script(utterance, vocabulary)} if vocabulary.word_list else {}
