"""Telling whether a speaker is one whom a model was trained on.

A name alone does not say: many corpora have a speaker `32`, and a folder can be renamed. So a speaker is also known by
their recordings, and by how their files are named.
"""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.cache import checksums

_DIGITS = 10  # kept from each checksum
_FEWEST_PHONES = 8  # that a recording needs for their times and labels to identify it
_TIMIT_NAME = re.compile(r"[fm][a-z]{3}\d")
_NUMBERED_NAME = re.compile(r"[a-z]*[-_ ]?\d+[a-z]?|[a-z]")


def speaker_key(speaker: str) -> str:
    """Return a key that is equal for names that may be one person's, such as TIMIT's `dr1-fvmh0` and `FVMH0`."""
    return re.sub(r"^dr\d[-_]", "", speaker.casefold())


def is_timit_name(speaker: str) -> bool:
    return bool(_TIMIT_NAME.fullmatch(speaker_key(speaker)))


@dataclass(frozen=True)
class Speaker:
    """One speaker of one corpus.

    Args:
        recordings: Short checksums of the speaker's audio files, and of the labels, which survive a change of format.
        traces: What else ties a name to a corpus: a checksum of its folder, and the pattern of file names that hold the
            speaker's name, such as LibriSpeech's `32-#-#`.
    """

    name: str
    recordings: frozenset[str] = frozenset()
    traces: frozenset[str] = frozenset()

    def __deepcopy__(self, memo: object) -> "Speaker":
        """Return the same object. Speakers never change, and a model with thousands of them is copied often."""
        return self

    def is_same(self, other: "Speaker") -> bool:
        """Say whether two speakers share a recording, or share a name that is not just a number.

        A shared number counts too if they share a trace, or if either has no recordings to be known by.
        """
        if self.recordings & other.recordings:
            return True
        key = speaker_key(self.name)
        if key != speaker_key(other.name):
            return False
        numbered = _NUMBERED_NAME.fullmatch(key) and not is_timit_name(key)
        known_by_name_alone = not self.recordings or not other.recordings
        return not numbered or known_by_name_alone or bool(self.traces & other.traces)


def merge_speakers(speakers: Iterable[Speaker]) -> list[Speaker]:
    """Merge the speakers who share a name, and return them sorted by name."""
    merged: dict[str, Speaker] = {}
    for speaker in speakers:
        known = merged.get(speaker.name, speaker)
        merged[speaker.name] = Speaker(
            speaker.name, known.recordings | speaker.recordings, known.traces | speaker.traces
        )
    return [merged[name] for name in sorted(merged)]


def _short(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:_DIGITS]


def identify_speakers(utterances: Sequence[Utterance], folder: str) -> dict[str, Speaker]:
    """Return a `Speaker` for each name in a corpus that was read from `folder`."""
    voices = Counter(utterance.path for utterance in utterances)
    recordings = defaultdict(set)
    traces = defaultdict(set)
    audio_checksums = dict(zip(voices, checksums(list(voices)), strict=True))
    for utterance in utterances:
        name = utterance.speaker
        audio = audio_checksums[utterance.path]
        recordings[name].add(audio[:_DIGITS] if voices[utterance.path] == 1 else _short(audio + name))
        if len(utterance.phones) >= _FEWEST_PHONES:
            recordings[name].add(_short(repr([tuple(phone) for phone in utterance.phones])))
        traces[name].add(_short(folder))
        if utterance.path.stem.startswith((f"{name}-", f"{name}_")):
            traces[name].add(name + re.sub(r"[^\W_]+", "#", utterance.path.stem.removeprefix(name)))
    return {name: Speaker(name, frozenset(recordings[name]), frozenset(traces[name])) for name in sorted(recordings)}
