"""Corpora of audio with TextGrids, as forced aligners leave them."""

import re
from dataclasses import dataclass
from pathlib import Path

from stopnet.corpus.audio import SUFFIXES, band_notice, probe
from stopnet.corpus.discovery import check_length, walk, with_suffix
from stopnet.corpus.textgrid import TextGrid, Tier, read_textgrid
from stopnet.corpus.utterance import SAMPLE_RATE, Interval, Utterance
from stopnet.errors import StopnetError, require
from stopnet.progress import say, track

_PHONES = r"phones?|phons|phonemes?|segments?|mau"
_WORDS = r"words?|ort-mau|ort"


@dataclass(frozen=True)
class Layout:
    """What the user says about their files. `speaker_pattern` is searched in the audio's path."""

    tier: str | None = None
    marks: str | None = None
    speaker_pattern: str | None = None
    channel: int | None = None

    def __post_init__(self) -> None:
        require(self.channel is None or self.channel >= 1, "Channels count from 1.")
        try:
            re.compile(self.speaker_pattern or "")
        except re.error as error:
            raise StopnetError(f"The speaker pattern {self.speaker_pattern!r} is not valid: {error}.") from None

    def speaker(self, audio: Path, owner: str = "") -> str:
        """The pattern's first group (or its whole match), else the tier's owner, else the folder."""
        if self.speaker_pattern is None:
            return owner or audio.absolute().parent.resolve().name
        match = re.search(self.speaker_pattern, audio.name) or re.search(self.speaker_pattern, audio.as_posix())
        if match is None:
            raise StopnetError(f"{audio}: the speaker pattern {self.speaker_pattern!r} does not match this path.")
        return " ".join(filter(None, [match[1] if match.lastindex else match[0], owner]))


def tier_list(grid: TextGrid) -> str:
    return "Tiers found: " + (", ".join(repr(tier.name) for tier in grid.tiers) or "none") + "."


def _owned(grid: TextGrid, names: str) -> list[tuple[str, Tier]]:
    """Tiers called `name` or `Speaker - name`, each with that speaker. MAUS's `ORT-MAU` and `KAN-MAU` are no one's."""
    pattern = re.compile(rf"(?:(.+?)\s*-\s*(?<!ort-)(?<!kan-))??(?:{names})", re.IGNORECASE | re.DOTALL)
    return [(match[1] or "", tier) for tier in grid.tiers if (match := pattern.fullmatch(tier.name.strip()))]


def named(grid: TextGrid, name: str) -> list[tuple[str, Tier]]:
    return _owned(grid, re.escape(name.strip()))


def phone_tiers(path: Path, grid: TextGrid, name: str | None) -> list[tuple[str, Tier]]:
    """Each speaker's phone tier; empty if there is none."""
    tiers = [(owner, tier) for owner, tier in (named(grid, name) if name else _owned(grid, _PHONES)) if not tier.points]
    unique = len({owner for owner, _ in tiers}) == len(tiers)
    require(unique, f"{path}: more than one tier could be the phones. Name one, or rename them. {tier_list(grid)}")
    owners = {id(tier): owner for owner, tier in _owned(grid, _PHONES)}
    return [(owner or owners.get(id(tier), ""), tier) for owner, tier in tiers]


def intervals(path: Path, tier: Tier) -> tuple[Interval, ...]:
    found = [Interval(round(a * SAMPLE_RATE), round(b * SAMPLE_RATE), text.strip()) for a, b, text in tier.entries]
    require(all(a <= b for a, b, _ in found), f"{path}: an interval in tier {tier.name!r} ends before it starts.")
    return tuple(sorted(found))


def read_words(path: Path, grid: TextGrid, owner: str) -> tuple[Interval, ...]:
    return next((intervals(path, tier) for whose, tier in _owned(grid, _WORDS) if whose == owner), ())


def read_marks(path: Path, grid: TextGrid, name: str, owner: str = "") -> tuple[Interval, ...]:
    """The points, or the labelled intervals, of a tier of the user's own marks."""
    tiers = [tier for whose, tier in named(grid, name) if whose in ("", owner)]
    require(len(tiers) == 1, f"{path}: {len(tiers) or 'no'} tiers are called {name!r}. {tier_list(grid)}")
    return tuple(mark for mark in intervals(path, tiers[0]) if mark.label or tiers[0].points)


def read_aligned(audio: Path, path: Path, grid: TextGrid, layout: Layout, length: int) -> list[Utterance]:
    """An utterance for each phone tier of `grid`, which was read from `path`. `length` is the audio's, in samples."""
    tiers = phone_tiers(path, grid, layout.tier)
    wanted = f"interval tier called {layout.tier!r}" if layout.tier else "phone tier: name it"
    require(tiers, f"{path}: has no {wanted}. {tier_list(grid)}")
    utterances = []
    for owner, tier in tiers:
        phones = intervals(path, tier)
        check_length(path, phones, length)
        if len(tiers) > 1:  # one speaker's pause may hold another's speech
            phones = tuple(phone for phone in phones if phone.label.lower() not in ("", "sp", "sil"))
        words = read_words(path, grid, owner)
        marks = read_marks(path, grid, layout.marks, owner) if layout.marks else ()
        utterances.append(Utterance(layout.speaker(audio, owner), audio, phones, words, layout.channel, marks=marks))
    return utterances


def read_textgrid_corpus(root: Path, layout: Layout | None = None) -> list[Utterance]:
    """Every recording under `root` that has a TextGrid of the same name beside it."""
    utterances: list[Utterance] = []
    unpaired: list[Path] = []
    notices: list[str] = []
    for files in track(list(walk(root)), "Reading labels"):
        labels, audio = with_suffix(files, ".textgrid"), with_suffix(files, *SUFFIXES)
        if labels and audio:
            length, rate = probe(audio[0])
            notices += filter(None, [band_notice(audio[0], rate)])
            utterances += read_aligned(audio[0], labels[0], read_textgrid(labels[0]), layout or Layout(), length)
        else:
            unpaired += labels or audio
    require(utterances, f"{root}: no audio with a TextGrid of the same name beside it was found.")
    if unpaired:
        say(f"Left out {len(unpaired)} file(s) that lack audio or a TextGrid, such as {unpaired[0]}.")
    if notices:
        say(f"{len(notices)} recording(s) are sampled below 16 kHz. {notices[0]}")
    return utterances
