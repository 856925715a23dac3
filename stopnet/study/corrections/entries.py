"""A user's decision about a stop, and the rule for which of several decisions holds."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from stopnet.audio.units import MS
from stopnet.runtime.cache import fingerprint

DECISIONS = ("marked", "accepted", "noted", "doubted", "no burst", "excluded", "deleted", "undone")
SAME_STOP = 3 * MS  # two entries whose `stop` times are this close are about one stop
TIMES = ("stop", "burst", "voicing_onset", "closure_start")
THROUGH_TEXTGRID = "TextGrid"  # `through` starts with this when the user edited a TextGrid


@dataclass(frozen=True)
class Correction:
    """A ledger entry, which says all that holds for its stop from then on. Times are samples (seconds on disk).

    Args:
        number: The entry's position in the ledger. It is 0 for a line that a user has typed.
        stop: The time by which the stop is known: where stopnet put its burst, or else where the user's mark began.
        decision: One of `DECISIONS`.
        burst: The time of the burst. Without one, the stop keeps stopnet's times.
        sign: `pos` or `neg`. With a sign and only a burst, the voicing onset is sought. Without a sign, the audio
            decides between the two, and a burst alone has no voicing.
        closure_start: Where the user put the start of the closure. It counts only with a burst.
        place: The place of articulation that the user chose.
        through: The way in which the user made the entry.
        added: Whether the user found the stop, and not stopnet.
        owner: The owner of the stop's tier, in a recording with tiers for each speaker.
        channel: The channel that the stop was measured on, or None for the mix.
        recording: The checksum of the audio.
        labels: The checksum of the recording's label files, which tells apart recordings with the same audio.
        sound: The loudness around `stop`, by which the stop is found if the audio changes.
    """

    number: int = 0
    file: str = ""
    speaker: str = ""
    stop: int = 0
    decision: str = "undone"
    burst: int | None = None
    voicing_onset: int | None = None
    sign: str = ""
    note: str = ""
    closure_start: int | None = None
    place: str = ""
    who: str = ""
    when: str = ""
    through: str = ""
    added: bool = False
    owner: str = ""
    channel: int | None = None
    recording: str = ""
    labels: str = ""
    sound: str = ""

    @property
    def verdict(self) -> tuple[Any, ...]:
        """Return what the entry says about its stop, as far as a TextGrid can show it."""
        return self.decision, self.burst, self.voicing_onset, self.sign, self.note

    @functools.cached_property
    def key(self) -> str:
        about = (self.number, self.recording, self.stop, self.added, self.owner, self.channel, self.sound)
        return fingerprint(repr((about, self.verdict, self.closure_start, self.place)))[:16]

    def shifted(self, samples: int) -> "Correction":
        times = {name: getattr(self, name) + samples for name in TIMES if getattr(self, name) is not None}
        return replace(self, **times)


def _after(earlier: Correction, later: Correction) -> Correction:
    """Return the entry that holds after both. A TextGrid shows no closure or place, so its edits keep those."""
    if not later.through.startswith(THROUGH_TEXTGRID):
        return later
    decision = "noted" if later.decision == "undone" and earlier.place else later.decision
    return replace(later, decision=decision, closure_start=earlier.closure_start, place=earlier.place)


def in_force(corrections: Iterable[Correction]) -> list[Correction]:
    """Return the latest of a recording's entries for each stop, unless it is an undo, in the order of entry."""
    stops: list[list[Correction]] = []
    for each in sorted(corrections, key=lambda each: (each.owner, each.channel or 0, each.added, each.stop)):
        last = stops[-1][-1] if stops else None
        is_alike = last and (last.owner, last.channel, last.added) == (each.owner, each.channel, each.added)
        if last and is_alike and each.stop - last.stop <= SAME_STOP:
            stops[-1].append(each)
        else:
            stops.append([each])
    latest = [functools.reduce(_after, sorted(entries, key=lambda each: each.number)) for entries in stops]
    return sorted((each for each in latest if each.decision != "undone"), key=lambda each: each.number)
