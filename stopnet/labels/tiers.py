"""Finding the phone, word and mark tiers of a TextGrid, and the speaker of each."""

import re
from pathlib import Path
from typing import NamedTuple

from stopnet.audio.units import SAMPLE_RATE
from stopnet.labels.textgrid import TextGrid, Tier
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.errors import require

_PHONES = r"phones?|phons|phonemes?|segments?|mau"
WORDS = r"words?|ort-mau|ort"
UTTERANCES = r"utterances?|sentences?|phrases?|transcripts?|transcriptions?|orthography|ortho|text|trn"
_MAUS_PREFIXES = ("ort", "kan", "kas", "mas", "trn", "tro", "trl", "tr2", "spk", "spd")  # as in KAS-MAU


class OwnedTier(NamedTuple):
    """A tier and its speaker. `owner` is `Ann` for a tier called `Ann - phones`, and empty for one called `phones`."""

    owner: str
    tier: Tier


def list_tiers(grid: TextGrid) -> str:
    names = [f"{position} {tier.name!r}" for position, tier in enumerate(grid.tiers, 1)]
    return f"Tiers found: {', '.join(names) or 'none'}."


def _matching(grid: TextGrid, names: str) -> list[OwnedTier]:
    """Return the tiers whose name, after any owner, matches the pattern `names`."""
    not_maus = "".join(rf"(?<!\b{prefix}-)" for prefix in _MAUS_PREFIXES)
    pattern = re.compile(rf"(?:(.+?)\s*-\s*{not_maus})??(?:{names})", re.IGNORECASE | re.DOTALL)
    matches = [(pattern.fullmatch(tier.name.strip()), tier) for tier in grid.tiers]
    return [OwnedTier(match[1] or "", tier) for match, tier in matches if match]


def chosen_tiers(grid: TextGrid, choice: str) -> list[OwnedTier]:
    """Return the tiers that `choice` names: one for each speaker, or the one at that position, counted from 1."""
    choice = choice.strip()
    named = _matching(grid, re.escape(choice))
    if named or not re.fullmatch("[0-9]{1,6}", choice) or not 1 <= int(choice) <= len(grid.tiers):
        return named
    tier = grid.tiers[int(choice) - 1]
    return [OwnedTier(tier.name.rpartition(" - ")[0].strip(), tier)]


def is_phone_tier(tier: Tier) -> bool:
    return bool(_matching(TextGrid(tier.start, tier.end, (tier,)), _PHONES))


def is_word_tier(tier: Tier) -> bool:
    return bool(_matching(TextGrid(tier.start, tier.end, (tier,)), WORDS))


def phone_tiers(path: Path, grid: TextGrid, choice: str | None) -> list[OwnedTier]:
    """Return each speaker's phone tier, of intervals or else of points. Without a `choice`, there may be none."""
    usual = _matching(grid, _PHONES)
    tiers = chosen_tiers(grid, choice) if choice else usual
    tiers = [found for found in tiers if not found.tier.points] or tiers
    require(tiers or not choice, f"{path}: has no interval tier or point tier called {choice!r}. {list_tiers(grid)}")
    require(
        len({owner for owner, _ in tiers}) == len(tiers),
        f"{path}: more than one tier could be the phones. Choose one by its name or its position. {list_tiers(grid)}",
    )
    owners = {tier.name: owner for owner, tier in usual}
    return [OwnedTier(owner or owners.get(tier.name, ""), tier) for owner, tier in tiers]


def word_tier(path: Path, grid: TextGrid, choice: str | None, owner: str) -> Tier | None:
    if not choice:
        return next((tier for whose, tier in _matching(grid, WORDS) if whose == owner), None)
    tiers = [found for found in chosen_tiers(grid, choice) if not found.tier.points]
    require(tiers, f"{path}: has no interval tier called {choice!r} for the words. {list_tiers(grid)}")
    return _speakers_tier(path, grid, tiers, owner)


def text_tiers(grid: TextGrid, choice: str | None) -> list[OwnedTier]:
    """Return each speaker's tier of words, or else of utterances, if it has any text."""
    tiers = chosen_tiers(grid, choice) if choice else [*_matching(grid, WORDS), *_matching(grid, UTTERANCES)]
    by_owner: dict[str, OwnedTier] = {}
    for found in tiers:
        if not found.tier.points and any(text.strip() for _, _, text in found.tier.entries):
            by_owner.setdefault(found.owner, found)
    return list(by_owner.values())


def mark_tier(path: Path, grid: TextGrid, choice: str, owner: str) -> Tier | None:
    return _speakers_tier(path, grid, chosen_tiers(grid, choice), owner)


def _speakers_tier(path: Path, grid: TextGrid, tiers: list[OwnedTier], owner: str) -> Tier | None:
    """Return the owner's tier among `tiers`, or else one that has no owner. If `owner` is empty, any tier will do."""
    for wanted in (owner, "", None):
        found = [tier for whose, tier in tiers if whose == wanted or (wanted is None and not owner)]
        if found:
            problem = f"{path}: {len(found)} tiers are called {found[0].name!r}. Choose one by its position."
            require(len(found) == 1, f"{problem} {list_tiers(grid)}")
            return found[0]
    return None


def read_intervals(path: Path, tier: Tier) -> tuple[Interval, ...]:
    """Return a tier's entries in order, with their times in samples."""
    intervals = [
        Interval(round(start * SAMPLE_RATE), round(end * SAMPLE_RATE), text.strip())
        for start, end, text in tier.entries
    ]
    forwards = all(interval.start <= interval.end for interval in intervals)
    require(forwards, f"{path}: an interval in tier {tier.name!r} ends before it starts.")
    return tuple(sorted(intervals))
