"""Reading each speaker's transcription from an ELAN file, which also has translations, glosses and notes."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import NamedTuple
from urllib.parse import unquote

from pympi.Elan import Eaf, parse_eaf

from stopnet.labels.textgrid import Entry
from stopnet.labels.tiers import UTTERANCES, WORDS
from stopnet.labels.timed import ENDLESS, TimedTranscript, utterance_tier
from stopnet.labels.transcripts import MOST_BYTES, check_size, word_key
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.grouping import grouped

_MOST_BYTES = 10 * MOST_BYTES  # since most of the file is markup
_SCHEMA = "{http://www.w3.org/2001/XMLSchema-instance}noNamespaceSchemaLocation"
_REFERENCES = r"ref|references?|id|segnum"  # Toolbox and FLEx put the text under a tier of its numbers
_TEXT = rf"{UTTERANCES}|tx|txt|speech"
_NO_TRANSCRIPT = r"translations?|ft\w?|gloss(es)?|gls|notes?|comments?|nt|title|gestures?|gaze"
_OVERLAP = 0.5  # the share of a tier's annotations that may overlap another's, if the two are speakers


class _Tier(NamedTuple):
    """A tier with its linguistic type as `kind`. The times of its `entries` are ELAN's, in seconds."""

    name: str
    participant: str
    kind: str
    parent: str
    entries: list[Entry]

    @property
    def speaker(self) -> str:
        """The participant, or else the speaker in a name such as `tx@Ann` or `Ann - words`."""
        return self.participant or self.name.partition("@")[2].strip() or self.name.rpartition(" - ")[0].strip()

    def is_called(self, names: str, by_kind: bool = True) -> bool:
        """Say whether one part of the tier's name, or of its type's, matches the pattern `names`."""
        text = f"{self.name.partition('@')[0]} {self.kind if by_kind else ''}"
        return bool(re.search(rf"(?<![^\W_])(?:{names})(?![^\W_])", text, re.IGNORECASE))


def _parse(path: Path) -> Eaf:
    document = Eaf()
    document.tiers.clear()
    document.adocument[_SCHEMA] = ""  # which pympi expects, though files from other programs than ELAN may lack it
    try:
        parse_eaf(path, document, suppress_version_warning=True)
    except OSError:
        raise
    except Exception as error:  # pympi raises the base class for broken XML
        cause = error.__context__ or f"it lacks or misspells {error}"
        raise StopnetError(f"{path}: a broken ELAN file: {cause}. Open it in ELAN, and save it again.") from None
    return document


def _spans(document: Eaf, tier: str) -> dict[str, tuple[float, float]]:
    """Return the times of a tier's annotations. A slot without a time lies between the tier's nearest with one."""
    annotations = document.tiers[tier][0]
    slots = [document.timeslots[slot] for annotation in annotations.values() for slot in annotation[:2]]
    times = [None if slot is None else slot / 1000 for slot in slots]

    def filled(times: Sequence[float | None], first: float) -> list[float]:
        known = [first]
        for time in times:
            known.append(known[-1] if time is None else time)
        return known[1:]

    earliest = filled(times, 0.0)
    latest = filled(times[::-1], ENDLESS)[::-1]
    return dict(zip(annotations, zip(earliest[::2], latest[1::2], strict=True), strict=True))


def _read_tiers(document: Eaf) -> list[_Tier]:
    """Return every tier. An annotation that refers to another has its times."""
    spans = {name: span for tier in document.tiers for name, span in _spans(document, tier).items()}
    parents = {name: each[0] for _, referring, _, _ in document.tiers.values() for name, each in referring.items()}
    for _ in document.tiers:  # No chain of references is longer than the number of tiers.
        parents = {name: parent for name, parent in parents.items() if name not in spans}
        spans |= {name: spans[parent] for name, parent in parents.items() if parent in spans}
    tiers = []
    for name, (aligned, referring, attributes, _) in document.tiers.items():
        texts = {key: each[2] for key, each in aligned.items()} | {key: each[1] for key, each in referring.items()}
        entries = [(*spans[key], text) for key, text in texts.items() if text.strip()]
        facts = (attributes.get(fact, "").strip() for fact in ("PARTICIPANT", "LINGUISTIC_TYPE_REF", "PARENT_REF"))
        participant, kind, parent = facts
        tiers.append(_Tier(name, participant, kind, parent, entries))
    return tiers


def _offset(path: Path, document: Eaf, audio: Path) -> float:
    """Return the time in the `audio` at which ELAN's time starts. Each linked file of media has its own."""
    linked = [(PureWindowsPath(unquote(each.get("MEDIA_URL", ""))), each) for each in document.media_descriptors]
    by_name = [each for name, each in linked if word_key(name.name) == word_key(audio.name)]
    by_stem = [each for name, each in linked if word_key(name.stem) == word_key(audio.stem)]
    media = by_name or by_stem or document.media_descriptors
    offsets = {int(each.get("TIME_ORIGIN", 0)) for each in media}
    require(len(offsets) < 2, f"{path}: its media have different offsets, and none is {audio.name}. Link that in ELAN.")
    return max(offsets, default=0) / 1000


def _advice(tiers: Sequence[_Tier]) -> str:
    names = [f"{position} {tier.name!r}" for position, tier in enumerate(tiers, 1)]
    return f"Choose the transcription with --word-tier. Tiers found: {', '.join(names) or 'none'}."


def _chosen(path: Path, tiers: list[_Tier], choice: str) -> list[_Tier]:
    """Return the tiers that `choice` names: by their name, by that name beside a speaker's, by type or by position."""
    wanted = choice.strip().casefold()
    found = (
        [tier for tier in tiers if tier.name.strip().casefold() == wanted]
        or [tier for position, tier in enumerate(tiers, 1) if str(position) == wanted]
        or [tier for tier in tiers if tier.is_called(re.escape(wanted), by_kind=False)]
        or [tier for tier in tiers if tier.kind.casefold() == wanted]
    )
    require(found, f"{path}: has no tier called {choice!r}. {_advice(tiers)}")
    return found


def _transcriptions(tiers: list[_Tier]) -> list[_Tier]:
    """Return the tiers that depend on no other, or only on one of numbers, and are not named as something else."""
    numbering = {tier.name for tier in tiers if not tier.entries or tier.is_called(_REFERENCES)}
    found = [tier for tier in tiers if not tier.parent or (tier.parent in numbering and tier.is_called(_TEXT))]
    return [tier for tier in found if tier.name not in numbering and not tier.is_called(_NO_TRANSCRIPT)]


def _take_turns(tiers: Sequence[_Tier]) -> bool:
    """Say whether tiers are filled at different times, as those of speakers are and translations are not."""
    spans = sorted({(start, end, tier.name) for tier in tiers for start, end, _ in tier.entries})
    overlaps = sum(2 * min(a[1], b[1]) > b[0] + b[1] for a, b in itertools.pairwise(spans))
    return overlaps <= _OVERLAP * min(len(tier.entries) for tier in tiers)


def _by_speaker(path: Path, candidates: list[_Tier], advice: str) -> dict[str, _Tier]:
    """Return each speaker's one tier. Tiers that have no participant but take turns are named after their speakers."""
    chosen: dict[str, _Tier] = {}
    for speaker, tiers in grouped(candidates, lambda tier: tier.speaker).items():
        have_usual_names = {tier.is_called(f"{WORDS}|{_TEXT}", by_kind=False) for tier in tiers}
        if not speaker and len(tiers) > 1 and len(have_usual_names) == 1 and _take_turns(tiers):
            chosen |= {tier.name.strip(): tier for tier in tiers}
            continue
        of_words = [tier for tier in tiers if tier.is_called(WORDS)]
        best = of_words or [tier for tier in tiers if tier.is_called(_TEXT)] or tiers
        names = " and ".join(repr(tier.name) for tier in best)
        require(len(best) == 1, f"{path}: the tiers {names} could each be what was said. {advice}")
        chosen[speaker] = best[0]
    return chosen


def read_elan(path: Path, audio: Path, choice: str | None) -> TimedTranscript:
    """Read a tier for each participant, with the times of `audio`. `choice` names the tiers, if the user has."""
    check_size(path, _MOST_BYTES)
    document = _parse(path)
    try:
        tiers = _read_tiers(document)
        offset = _offset(path, document, audio)
    except (KeyError, ValueError) as error:
        raise StopnetError(f"{path}: a broken ELAN file: it cannot be read at {error}.") from None
    candidates = [tier for tier in (_chosen(path, tiers, choice) if choice else _transcriptions(tiers)) if tier.entries]
    has_text = any(tier.entries for tier in tiers)
    require(candidates or choice or not has_text, f"{path}: no tier is known as what was said. {_advice(tiers)}")
    by_speaker = _by_speaker(path, candidates, _advice(tiers))
    owned = []
    for speaker, tier in by_speaker.items():
        entries = ((start + offset, end + offset, text) for start, end, text in tier.entries)
        owned.append(utterance_tier(path, speaker, f"{tier.name.removeprefix(f'{speaker} - ')} (ELAN)", entries))
    are_words = bool(choice) or all(tier.is_called(WORDS) for tier in by_speaker.values())
    return TimedTranscript(path, tuple(owned), are_words)
