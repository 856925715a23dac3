"""A user's decision about a stop, and the rule for which of several decisions holds."""

import contextlib
import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from stopnet.audio.units import MS
from stopnet.runtime.cache import fingerprint

DECISIONS = ("marked", "accepted", "moved", "noted", "doubted", "no burst", "not said", "excluded", "deleted", "undone")
SAME_STOP = 3 * MS  # two entries whose `stop` times are this close are about one stop
SAME_BURST = 25 * MS  # by which two models' bursts may differ
TIMES = ("stop", "burst", "voicing_onset", "closure_start")
THROUGH_TEXTGRID = "TextGrid"  # `through` starts with this when the user edited a TextGrid
NO_SIGN = "none"  # the `sign` of a stop that has no burst, where the decision says something else
NEVER = datetime.min.replace(tzinfo=UTC)
_LINES = ("burst", "voicing_onset", "sign")
_NOT_IN_A_TEXTGRID = ("closure_start", "place", "word", "item", "word_stop", "word_when")
_SETTING_ASIDE = ("doubted", "excluded")  # the decisions that a user can lift again
REMARKS = ("noted", "undone")  # the decisions that say nothing of a stop's lines


def parse_time(text: str) -> datetime:
    """Return the moment that ISO 8601 text names, in UTC unless it has a zone. Any other text gives `NEVER`."""
    with contextlib.suppress(ValueError):
        time = datetime.fromisoformat(text)
        return time if time.tzinfo else time.replace(tzinfo=UTC)
    return NEVER


def format_time(time: datetime) -> str:
    return time.astimezone(UTC).isoformat(timespec="microseconds").replace("+00:00", "Z")


@dataclass(frozen=True)
class Correction:
    """A ledger entry, which says all that holds for its stop from then on. Times are samples (seconds on disk).

    Args:
        number: The entry's position in the ledger in which it was made. It is 0 for a line that a user has typed.
        stop: The time by which the stop is known: where stopnet put its burst, or else where the user's mark began.
        decision: One of `DECISIONS`.
        burst: The time of the burst. Without one, the stop keeps stopnet's times.
        sign: `pos`, `neg` or `NO_SIGN`. With a sign and only a burst, the voicing onset is sought. Without a sign, the
            audio decides between the two, and a burst alone has no voicing.
        closure_start: Where the user put the start of the closure. It counts only with a burst.
        place: The place of articulation that the user chose.
        word: The word or the list's item that the user heard there, whether or not it is the one that stopnet found.
        item: The number of that item, which tells it from others of the same spelling.
        word_stop: Which of that word's stops this is, counted from 1, if the user has said so.
        word_when: The moment at which the user named that word, which later decisions about the lines leave as it is.
        when: The moment of the decision, in ISO 8601.
        through: The way in which the user made the entry.
        added: Whether the user found the stop, and not stopnet.
        owner: The owner of the stop's tier, in a recording with tiers for each speaker.
        channel: The channel that the stop was measured on, or None for the mix.
        recording: The checksum of the audio.
        labels: The checksum of the recording's label files, which tells apart recordings with the same audio.
        sound: The loudness around `stop`, by which the stop is found if the audio changes.
        id: A random name, which no other entry of any ledger has. Stopnet 0.4 and earlier gave none.
        replaces: The identities of the stop's entries that stood when this one was made, parted by spaces.
        undoes: The identity of the decision that this entry takes back, by saying again what held before it.
        keeps: What an edit in a TextGrid left alone, and so leaves as it was: any of `decision`, `lines` and `note`.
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
    word: str = ""
    item: int | None = None
    word_stop: int | None = None
    word_when: str = ""
    who: str = ""
    when: str = ""
    through: str = ""
    added: bool = False
    owner: str = ""
    channel: int | None = None
    recording: str = ""
    labels: str = ""
    sound: str = ""
    id: str = ""
    replaces: str = ""
    undoes: str = ""
    keeps: str = ""

    @property
    def verdict(self) -> tuple[Any, ...]:
        """Return what the entry says about its stop, as far as a TextGrid can show it."""
        return self.decision, self.burst, self.voicing_onset, self.sign, self.note

    @property
    def statement(self) -> dict[str, Any]:
        """Return all that the entry says about its stop, by the names of its fields."""
        return {name: getattr(self, name) for name in ("decision", *_LINES, "note", *_NOT_IN_A_TEXTGRID)}

    @property
    def denies_burst(self) -> bool:
        return self.decision in ("no burst", "deleted") or self.sign == NO_SIGN

    @property
    def seeks_voicing(self) -> bool:
        """Whether the user gave a burst and a sign, and left it to stopnet to find the voicing."""
        return self.burst is not None and self.voicing_onset is None and bool(self.sign)

    @property
    def lacks_sign(self) -> bool:
        """Whether the user gave two edges, and left it to the audio to show which of them is the burst."""
        return self.voicing_onset is not None and not self.sign

    @property
    def time_of_word(self) -> datetime:
        named = parse_time(self.word_when)
        return self.time if named == NEVER else named

    @functools.cached_property
    def time(self) -> datetime:
        return parse_time(self.when)

    @functools.cached_property
    def identity(self) -> str:
        """The `id`, or for an entry without one, a checksum of who made it, when, and about what."""
        return self.id or "e" + fingerprint(repr((self.number, self.who, self.when, self.recording, self.stop)))[:16]

    @functools.cached_property
    def key(self) -> str:
        """A checksum of what the entry says and where, under which the work that it needs is cached."""
        about = (self.number, self.recording, self.stop, self.added, self.owner, self.channel, self.sound)
        given = filter(None, [self.word, self.item, self.word_stop, self.word_when, self.keeps])
        return fingerprint(repr((about, self.verdict, self.closure_start, self.place, *given)))[:16]

    def shifted(self, samples: int) -> "Correction":
        times = {name: getattr(self, name) + samples for name in TIMES if getattr(self, name) is not None}
        return replace(self, **times)


def in_order(entries: Iterable[Correction]) -> list[Correction]:
    """Return the entries in the order in which they were decided, which is the same in every copy of a ledger."""
    return sorted(entries, key=lambda entry: (entry.time, entry.number, entry.identity))


def with_reason(note: str, reason: str) -> str:
    """Return the note of a stop that is excluded for a `reason`."""
    has_the_note = re.search(rf"(?<!\w){re.escape(note)}(?!\w)", reason)
    return reason if has_the_note else "; ".join(filter(None, [reason, note]))


def _after(history: Sequence[Correction], later: Correction) -> Correction:
    """Return what holds after a stop's `history` and one more entry.

    An edit in a TextGrid changes only what the user touched there. One that lifts a doubt or an exclusion brings back
    what held before that.
    """
    if not history or not later.through.startswith(THROUGH_TEXTGRID):
        return later
    earlier = history[-1]
    kept = {name: getattr(earlier, name) for name in _NOT_IN_A_TEXTGRID}
    if "note" in later.keeps:
        is_newly_excluded = later.decision == "excluded" and earlier.decision != "excluded"
        kept["note"] = with_reason(earlier.note, later.note) if is_newly_excluded else earlier.note
    if "decision" in later.keeps and earlier.decision != "undone":
        kept |= {name: getattr(earlier, name) for name in ("decision", *_LINES)}
    elif "lines" in later.keeps and later.decision in _SETTING_ASIDE:
        kept |= {name: getattr(earlier, name) for name in _LINES}
    elif "lines" in later.keeps:
        lifted_to = next((each for each in reversed(history) if each.decision not in _SETTING_ASIDE), later)
        kept |= {name: getattr(lifted_to, name) for name in ("decision", *_LINES)}
    merged = replace(later, **kept)
    if merged.decision not in REMARKS or merged.added:
        return merged
    says_anything = later.decision == "noted" or any([merged.place, merged.note, merged.word])
    return replace(merged, decision="noted" if says_anything else "undone")


def as_history(entries: Iterable[Correction]) -> list[Correction]:
    """Return one stop's entries in order, each with all that held after it."""
    history: list[Correction] = []
    for entry in in_order(entries):
        history.append(_after(history, entry))
    return history


def by_stop(entries: Iterable[Correction], voice_of: Callable[[Correction], Any], reach: int) -> list[list[Correction]]:
    """Group the entries that have the same voice, and whose `stop` times are within `reach` samples of one another."""
    stops: list[list[Correction]] = []
    for each in sorted(entries, key=lambda each: (voice_of(each), each.stop)):
        last = stops[-1][-1] if stops else None
        if last and voice_of(last) == voice_of(each) and each.stop - last.stop <= reach:
            stops[-1].append(each)
        else:
            stops.append([each])
    return stops


def histories(corrections: Iterable[Correction]) -> list[list[Correction]]:
    """Group a recording's entries by their stops. Each history is in order, and has what held after each entry."""
    stops = by_stop(corrections, lambda each: (each.owner, each.channel or 0, each.added), SAME_STOP)
    return list(map(as_history, stops))


def in_force(corrections: Iterable[Correction]) -> list[Correction]:
    """Return the latest of a recording's entries for each stop, unless it is an undo, in order."""
    return in_order(history[-1] for history in histories(corrections) if history[-1].decision != "undone")
