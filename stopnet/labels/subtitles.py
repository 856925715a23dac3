"""Reading what was said, when and by whom, from subtitles in SubRip's or WebVTT's format."""

import html
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import webvtt
from webvtt.errors import MalformedCaptionError, MalformedFileError

from stopnet.labels.timed import TimedTranscript, utterance_tier
from stopnet.labels.transcripts import check_size, split_words
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import read_text
from stopnet.runtime.grouping import grouped

_CUE_TIMES = re.compile(r"-?[0-9]+:[^\s>]*\s*-+>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?[ \t]+([^<>]*)>|</v>")
_MARKUP = re.compile(r"<rt>[^<>]*</rt>|<[^<>]*>|\{[^{}]*\}")
_NAME = re.compile(r"^(?:-|>>)? *\[?([^\W\d][\w .'’-]{0,40})\]?:\s", re.MULTILINE)
_NO_SPEECH = re.compile(r"\[[^\[\]]*\]|\([^()]*\)|（[^（）]*）|\*[^*\n]*\*|♪[^♪]*♪|^ *(?:-|>>)", re.MULTILINE)
_FLASH = 0.05  # seconds: a cue this short only holds the place of a line that is scrolling up


class _Cue(NamedTuple):
    start: float
    end: float
    text: str
    speaker: str = ""


def _parse(path: Path) -> list[_Cue]:
    """Return the cues with their markup. Refuse a file of which the library would pass over any."""
    text = read_text(path).lstrip()
    if not text:
        return []
    try:
        captions = webvtt.from_buffer([text], format="vtt" if text.startswith("WEBVTT") else "srt").captions
    except (MalformedFileError, MalformedCaptionError) as error:
        raise StopnetError(f"{path}: is neither SubRip nor WebVTT: {error}. Save it again as one of them.") from None
    lines = [line.strip() for line in text.splitlines()]
    with_text = [at for at, line in enumerate(lines) if _CUE_TIMES.match(line) and any(lines[at + 1 : at + 2])]
    unread = len(with_text) - sum(any(map(str.strip, caption.lines[:1])) for caption in captions)
    require(unread <= 0, f"{path}: {unread:,} cue(s) have a broken number or time. Mend them in a subtitle editor.")
    return [
        _Cue(each.start_time.in_milliseconds() / 1000, each.end_time.in_milliseconds() / 1000, each.raw_text)
        for each in captions
    ]


def _plain(text: str) -> str:
    return html.unescape(_MARKUP.sub("", re.sub(r"<br ?/?>|\\N", "\n", text))).strip()


def _without_repeats(cues: Sequence[_Cue]) -> Iterator[_Cue]:
    """Yield each cue's new text. Captions that scroll, as automatic ones do, start with the last line of the last."""
    last_line = ""
    last_end = 0.0
    for cue in cues:
        first, *rest = cue.text.split("\n")
        may_scroll = abs(cue.start - last_end) < _FLASH and (rest or cue.end - cue.start < _FLASH)
        yield cue._replace(text="\n".join(rest)) if may_scroll and _plain(first) == last_line else cue
        last_line = _plain(cue.text).rpartition("\n")[2].strip()
        last_end = cue.end


def _by_speaker(cue: _Cue, names: re.Pattern[str]) -> Iterator[_Cue]:
    """Split a cue at each match of `names`, whose group is the speaker of what follows."""
    parts = names.split(cue.text)
    for name, text in zip([cue.speaker, *parts[1::2]], parts[::2], strict=True):
        if text.strip():
            yield cue._replace(text=text, speaker=" ".join(html.unescape(name or "").split()))


def _spoken(text: str) -> str:
    return _NO_SPEECH.sub(" ", text)


def _with_written_names(cues: list[_Cue]) -> list[_Cue]:
    """Take the speakers from names such as `Ann:`, if every cue starts with one.

    Otherwise only a name in capitals is surely no speech, and it does not say who speaks in the cues that lack one.
    """
    names = [match[1] for cue in cues if (match := _NAME.match(cue.text))]
    are_names = len(set(names)) < len(names) or all(name.isupper() for name in names)
    if len(names) == len(cues) and are_names and not any(cue.speaker for cue in cues):
        return [part for cue in cues for part in _by_speaker(cue, _NAME)]
    return [cue._replace(text=_NAME.sub(lambda name: "" if name[1].isupper() else name[0], cue.text)) for cue in cues]


def read_subtitles(path: Path) -> TimedTranscript:
    """Read a tier for each voice, without markup and without descriptions of sounds such as `[music]`."""
    check_size(path)
    voices = (part for cue in _without_repeats(_parse(path)) for part in _by_speaker(cue, _VOICE))
    plain = (cue._replace(text=_plain(cue.text)) for cue in voices)
    named = _with_written_names([cue for cue in plain if split_words(_spoken(cue.text))])
    spoken = (cue._replace(text=_spoken(cue.text)) for cue in named)
    by_speaker = grouped((cue for cue in spoken if split_words(cue.text)), lambda cue: cue.speaker)
    tiers = (
        utterance_tier(path, speaker, "utterances (subtitles)", (cue[:3] for cue in cues))
        for speaker, cues in by_speaker.items()
    )
    return TimedTranscript(path, tuple(tiers))
