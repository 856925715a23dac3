"""Decoding a corpus's recordings for training and scoring, on all cores."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple, TypeVar

from stopnet.audio.audio import Audio
from stopnet.audio.track import open_track
from stopnet.phonetics.utterance import Utterance
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.parallel import map_on_cores
from stopnet.runtime.progress import say_once, track

Value = TypeVar("Value")
_LONGEST_SENT = 120  # seconds of one channel that a process may send to another

_opener: ContextVar[Callable[[Path, int | None], Audio]] = ContextVar("opener")


class _Run(NamedTuple):
    """Neighbouring utterances that share a recording, and where they lie among all."""

    path: Path
    channel: int | None
    utterances: slice


@contextlib.contextmanager
def keeping_decoded() -> Iterator[None]:
    """Within this, each recording is decoded only once, in this process, at 4 MB of memory for a minute."""
    token = _opener.set(functools.cache(Audio.open))
    try:
        yield
    finally:
        _opener.reset(token)


def _open(run: _Run) -> Audio:
    """Training has no way to doubt a token, so it refuses a recording that has lost any audio."""
    audio = _opener.get(Audio.open)(run.path, run.channel)
    if audio.damage.is_cut or any(start < end for start, end in audio.lost):
        raise StopnetError(f"{audio.notices[0]} To train or score, leave this recording out.")
    return audio


def _say_notices(notices: list[str]) -> None:
    """Training reads a recording many times, and gives each of its notices once."""
    for notice in notices:
        say_once(notice)


def _for_each_run(work: Callable[[_Run], Value], utterances: Sequence[Utterance], description: str) -> Iterator[Value]:
    runs: list[_Run] = []
    for (path, channel), members in itertools.groupby(utterances, lambda each: (each.path, each.channel)):
        start = runs[-1].utterances.stop if runs else 0
        runs.append(_Run(path, channel, slice(start, start + len(list(members)))))
    if _opener.get(None):
        return map(work, track(runs, description))
    return map_on_cores(work, runs, description)


def map_recordings(
    work: Callable[[Audio, slice], Value], utterances: Sequence[Utterance], description: str
) -> Iterator[Value]:
    """Yield `work` of each pair that `by_recording` gives. It runs where the audio is decoded: see `map_on_cores`."""

    def open_and_work(run: _Run) -> tuple[Value, list[str]]:
        audio = _open(run)
        return work(audio, run.utterances), audio.notices

    for value, notices in _for_each_run(open_and_work, utterances, description):
        _say_notices(notices)
        yield value


def _open_if_short(run: _Run) -> tuple[Audio | None, _Run]:
    """A long recording is left to the process that wants it, where it can wait in a temporary file."""
    if _opener.get(None):
        return None, run
    with open_track(run.path) as source:
        seconds = source.stated_seconds
        is_short = seconds is not None and seconds * source.codec.channels <= _LONGEST_SENT
    return _open(run) if is_short else None, run


def by_recording(utterances: Sequence[Utterance], description: str) -> Iterator[tuple[Audio, slice]]:
    """Decode a recording once for each run of `utterances` that share it, and say where that run lies."""
    for decoded, run in _for_each_run(_open_if_short, utterances, description):
        audio = decoded or _open(run)
        _say_notices(audio.notices)
        yield audio, run.utterances
