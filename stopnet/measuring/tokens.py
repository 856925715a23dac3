"""A token is a stop that is to be measured, with all that is known of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from stopnet.audio.audio import Audio
from stopnet.labels.mark_labels import DOUBT_SIGN, USERS_DOUBT
from stopnet.landmarks.constraints import Constraints, must_be_released
from stopnet.landmarks.table import as_times
from stopnet.landmarks.timeline import GAP
from stopnet.phonetics.laryngeal import series_of
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop, before_sonorant, label_at
from stopnet.phonetics.utterance import Mark, Utterance


@dataclass(frozen=True, eq=False)
class UtteranceAudio:
    """One speaker's labels and marks, with their channel of the audio.

    Args:
        first: The sample of the recording at which `audio` starts, where that is only an excerpt.
        stops: Stops to use instead of the labelled ones. A mark then belongs to the nearest, however far that is.
        wants_vowels: Whether timing its stops should also give its vowels.
    """

    utterance: Utterance
    phones: PhoneSet
    audio: Audio
    first: int = 0
    stops: list[Stop] | None = None
    wants_vowels: bool = False

    def centred(self, start: int, end: int) -> Tensor:
        """Read the audio from `start` to `end`, which are samples of the whole recording."""
        return self.audio.centred(start - self.first, end - self.first)


@dataclass(frozen=True)
class Token:
    """One stop. Its times are samples of its own recording, and `offset` puts them on a timeline.

    Args:
        stop: What a label says of it. Without one, it has only its `burst` until it has been timed.
        burst: Where the detector found a burst, so that none is sought in the label.
        is_aligned: Whether its label is an interval that holds this stop and no more.
        doubt: A reason for doubt that the decoder cannot see.
    """

    source: UtteranceAudio
    offset: int
    stop: Stop
    burst: int | None = None
    mark: Mark | None = None
    is_aligned: bool = False
    doubt: str = ""

    @property
    def is_unmarked(self) -> bool:
        """Whether the user marked other stops of this speaker, and not this one."""
        return self.mark is None and self.source.utterance.marks is not None

    @property
    def opens_into_sonorant(self) -> bool:
        """Whether the labels say that the stop is released into a sonorant, and the user has not ruled it out."""
        return self.is_aligned and not self.is_unmarked and must_be_released(self.stop, self.source.phones)

    @property
    def doubts(self) -> list[str]:
        is_queried = self.mark is not None and DOUBT_SIGN in self.mark.note
        of_its_word = label_at(self.source.utterance.doubts, (self.stop.start + self.stop.end) // 2)
        reasons = [self.doubt, of_its_word, self.mark.doubt if self.mark else "", USERS_DOUBT if is_queried else ""]
        return [reason for reason in reasons if reason]

    def on_timeline(self, time: int | None) -> int | None:
        """Put a time on the timeline, clear of the next recording, since labels may outlast a truncated file."""
        if time is None:
            return None
        first = self.source.first
        return self.offset + min(max(time, first - GAP // 4), first + self.source.audio.length + GAP // 4)


def _label_end(token: Token) -> int:
    """Return the label's end, or a later voicing onset marked without a burst, which shows the release's end better."""
    mark = token.mark
    return max(token.stop.end, mark.voicing_onset or 0) if mark and not mark.has_burst else token.stop.end


def _known_burst(token: Token) -> int | None:
    return token.mark.burst if token.mark and token.mark.has_burst else token.burst


def _follows_speech(token: Token) -> bool:
    previous = token.stop.previous
    return bool(previous and token.source.phones[previous.label].kind not in ("silence", "closure", "unknown", "other"))


def constraints_of(tokens: Sequence[Token]) -> Constraints:
    def flags(values: list[bool]) -> Tensor:
        return torch.tensor(values, dtype=torch.bool)

    is_labelled = [token.is_aligned or _known_burst(token) is None for token in tokens]
    starts = as_times(token.on_timeline(token.stop.start) for token in tokens)
    ends = as_times(token.on_timeline(_label_end(token)) for token in tokens)
    speakers = {token.source: number for number, token in enumerate(tokens)}
    return Constraints.of(
        len(tokens),
        label_start=starts.where(flags(is_labelled), torch.nan),
        label_end=ends.where(flags(is_labelled), torch.nan),
        burst=as_times(token.on_timeline(_known_burst(token)) for token in tokens),
        is_marked=flags([bool(token.mark and token.mark.has_burst) for token in tokens]),
        voicing_onset=as_times(each.on_timeline(each.mark.voicing_onset if each.mark else None) for each in tokens),
        closure_start=as_times(each.on_timeline(each.mark.closure_start if each.mark else None) for each in tokens),
        sign=torch.tensor([token.mark.wanted_sign if token.mark else 0 for token in tokens], dtype=torch.long),
        before_sonorant=flags([before_sonorant(token.stop, token.source.phones) for token in tokens]),
        must_be_released=flags([bool(each.mark) or must_be_released(each.stop, each.source.phones) for each in tokens]),
        is_ejective=flags([series_of(token.stop.phone, token.stop.voiced) == "ejective" for token in tokens]),
        follows_speech=flags([token.is_aligned and _follows_speech(token) for token in tokens]),
        speaker=torch.tensor([speakers[token.source] for token in tokens], dtype=torch.long),
    )
