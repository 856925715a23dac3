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
    """Consecutive utterances that share a recording and a channel, as a slice of all the utterances."""

    path: Path
    channel: int | None
    utterances: slice


@contextlib.contextmanager
def keeping_decoded() -> Iterator[None]:
    """Decode each recording only once, in this process, while the block runs. A minute takes 4 MB of memory."""
    token = _opener.set(functools.cache(Audio.open))
    try:
        yield
    finally:
        _opener.reset(token)


def _open(run: _Run) -> Audio:
    """Decode a run's recording. Refuse one that has lost any audio, since training cannot doubt a token."""
    audio = _opener.get(Audio.open)(run.path, run.channel)
    if audio.damage.is_cut or any(start < end for start, end in audio.lost):
        raise StopnetError(f"{audio.notices[0]} To train or score, leave this recording out.")
    return audio


def _say_notices(notices: list[str]) -> None:
    """Print each notice only once, since training reads a recording many times."""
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
    """Yield `work(audio, run)` for each pair of `by_recording`. `map_on_cores` runs it where the audio is decoded."""

    def open_and_work(run: _Run) -> tuple[Value, list[str]]:
        audio = _open(run)
        return work(audio, run.utterances), audio.notices

    for value, notices in _for_each_run(open_and_work, utterances, description):
        _say_notices(notices)
        yield value


def _open_if_short(run: _Run) -> tuple[Audio | None, _Run]:
    """Decode a short recording. A long one is left to the process that wants it, to keep in a temporary file."""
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
