"""Telling which intervals of a user's tier are VOTs, where others are closures or vowels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from stopnet.labels.mark_labels import (
    DOUBT_SIGN,
    LONGEST_VOT,
    is_excluded,
    mark_from_interval,
    phone_of,
    sign_of,
    words_of,
)
from stopnet.labels.textgrid import Tier
from stopnet.labels.tiers import read_intervals
from stopnet.phonetics.phones import PhoneSet, load_phones
from stopnet.phonetics.utterance import Interval, Mark
from stopnet.runtime.errors import StopnetError

# These words of a label name a part of a syllable. A label's first such word decides.
_PARTS = {
    "closure": "closure clos clo cl cd hold occlusion silence sil pcl tcl kcl bcl dcl gcl",
    "release": "release rel aspiration asp",
    "burst": "burst bst frication",
    "vowel": "vowel vow",
}
_PART_OF_WORD = {word: part for part, words in _PARTS.items() for word in words.split()}
_DENIAL = re.compile(r"\b(?:no|without) \w+", re.IGNORECASE)  # as in "VOT (no closure)"
_FILLER = re.compile(r"[-−]|(?:pre|post|non)\W?vot", re.IGNORECASE)  # such a label is not a VOT if it touches one
_UNLABELLED_RELEASE = LONGEST_VOT // 2  # the longest gap after a closure that is taken for a release
_SHOWN = 12  # labels that a message names


def _part(interval: Interval) -> str | None:
    """Return what an interval's label names: `vot`, a key of `_PARTS`, or None if the label does not say."""
    words = words_of(_DENIAL.sub("", interval.label))
    if sign_of(interval.label) is not None or is_excluded(interval.label):
        return "vot"
    part = next((_PART_OF_WORD[word] for word in words if word in _PART_OF_WORD), None)
    return part or ("vot" if any(word.endswith("vot") for word in words) else None)


def is_mark(interval: Interval) -> bool:
    """Say whether an interval would be a VOT if it touched no other."""
    return bool(interval.label) and _part(interval) not in ("closure", "vowel")


def _touching_runs(intervals: Sequence[Interval]) -> Iterator[list[Interval]]:
    """Yield each run of touching intervals. A closure reaches over a short gap, which may be an unlabelled release."""
    run: list[Interval] = []
    for interval in intervals:
        may_follow_a_release = run and _part(run[-1]) == "closure" and _could_be_vowel(interval)
        reach = _UNLABELLED_RELEASE if may_follow_a_release else 0
        if run and interval.start > run[-1].end + reach:
            yield run
            run = []
        run.append(interval)
    if run:
        yield run


def _could_be_vowel(interval: Interval) -> bool:
    """Say whether a label may name a vowel. `v` often names a VOT, but beside other intervals it may be the vowel."""
    in_alphabets = (load_phones(name)[interval.label].kind for name in ("ipa", "arpabet"))
    return _part(interval) == "vowel" or words_of(interval.label) == ["v"] or "vowel" in in_alphabets


def _joined(parts: Sequence[Interval]) -> Interval:
    """Return the one interval that touching parts make. It has the first's label, and any part's question mark."""
    label = parts[0].label
    if DOUBT_SIGN not in label and any(DOUBT_SIGN in part.label for part in parts):
        label += DOUBT_SIGN
    return Interval(parts[0].start, parts[-1].end, label)


def _vots_in(run: list[Interval]) -> list[Interval] | None:
    """Return the VOTs in a touching run, or None if its labels do not tell. A burst joins the release after it."""
    parts = [_part(interval) for interval in run]
    if "vot" in parts:
        vots = [interval for interval, part in zip(run, parts, strict=True) if part == "vot"]
        return [interval for interval in vots if not _FILLER.fullmatch(interval.label)] or vots
    releases = [interval for interval, part in zip(run, parts, strict=True) if part in ("burst", "release")]
    unknown = [interval for interval, part in zip(run, parts, strict=True) if part is None]
    if releases and ("release" in parts or all(map(_could_be_vowel, unknown))):
        return list(map(_joined, _touching_runs(releases)))
    if not unknown:
        return []
    follows_its_closure = parts == ["closure", None] and not _could_be_vowel(run[1])
    return unknown if follows_its_closure else None


def _has_label(interval: Interval, labels: Sequence[str]) -> bool:
    names = {interval.label.casefold(), *interval.label.casefold().split(), *words_of(interval.label)}
    return any(label.strip().casefold() in names for label in labels)


def _named(labelled: list[Interval], labels: Sequence[str]) -> list[Interval]:
    """Return the VOTs that have the user's `labels`. Touching parts are one VOT, but a label with a sign is a whole."""
    named = [interval for interval in labelled if _has_label(interval, labels)]
    wholes = [each for each in named if sign_of(each.label) is not None or is_excluded(each.label)]
    parts = sorted(set(named).difference(wholes))
    return sorted([*wholes, *map(_joined, _touching_runs(parts))])


def _listed(intervals: Sequence[Interval]) -> str:
    labels = list(dict.fromkeys(interval.label for interval in intervals))
    return ", ".join(map(repr, labels[:_SHOWN])) + (" and more" if len(labels) > _SHOWN else "")


def _recognised(path: Path, tier: Tier, labelled: list[Interval]) -> list[Interval]:
    """Return the intervals labelled as VOTs. A label that is not a VOT beside others is not one alone either."""
    runs = list(_touching_runs(labelled))
    vots = []
    passed_over = set()
    for run in (run for run in runs if len(run) > 1):
        found = _vots_in(run)
        if found is None:
            raise StopnetError(
                f"{path}: intervals of the tier {tier.name!r} touch, and their labels do not show which is the VOT: "
                f"{_listed([*run, *labelled])}. Name it with --mark-label, or corpus.mark_label in training."
            )
        vots += found
        passed_over |= {each.label for each in run if _part(each) in (None, "vot") and each not in found}
    alone = [run[0] for run in runs if len(run) == 1]
    return sorted([*vots, *(each for each in alone if is_mark(each) and each.label not in passed_over)])


def marks_from_intervals(
    path: Path, tier: Tier, labels: Sequence[str], phones: PhoneSet | None
) -> tuple[list[Mark], list[str]]:
    """Return marks for the intervals with one of `labels`, or by default those labelled as VOTs, and any notice."""
    labelled = [interval for interval in read_intervals(path, tier) if interval.label]
    vots = _named(labelled, labels) if labels else _recognised(path, tier, labelled)
    marks = []
    for interval in vots:
        mark = mark_from_interval(interval)
        starts_at_burst = _part(interval) in ("burst", "release")
        marks.append(replace(mark, signed=mark.signed or starts_at_burst, phone=phone_of(mark.note, phones)))
    notice = f"{path}: no interval of the tier {tier.name!r} counts as a VOT. Its labels are {_listed(labelled)}."
    return marks, [notice] if labelled and not marks else []
