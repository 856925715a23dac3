"""Which stops are tokens, and what their classes are."""

from dataclasses import dataclass
from typing import Any

from stopnet.corpus.source import Corpus
from stopnet.phonetics.laryngeal import SERIES, series_of
from stopnet.phonetics.notation import TWO_PLACES
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop, is_vowel, label_at
from stopnet.runtime.errors import require
from stopnet.tokens.mapping import checked_mapping, class_of
from stopnet.tokens.spans import Span

CONTEXTS = ("cv", "vc", "any", "diphthongs")
DIPHTHONGS = ("ay", "oy", "aw")
_BY_PLACE = ("place", "identity")  # the tasks whose classes come from the phone set's


@dataclass(frozen=True)
class Selection:
    """The `tokens` group of the configuration.

    Args:
        interval: The audio that a model hears, which with the `level` rule makes its `Span`.
        context: Stops before a vowel (`cv`), closures after one (`vc`), releases in `any` context, or the three
            `diphthongs`.
        voiced: Whether voiced stops count too, for `place` and `identity`. In other tasks they always do.
        classes: The task: `place`, `identity` to tell voiced from voiceless too, `laryngeal` for the stop's series, or
            a name for the `mapping`.
        train_on_all: Whether heads also train on the stops that `context` and `voiced` leave out. They are not scored.
        mapping: The phones of each class, for a task of your own. Stops that it does not list are left out.

    Example:
        >>> tokens = [stop for stop in corpus.stops if not Selection(voiced=True).objection(stop, corpus.phones)]
    """

    interval: str = "cv-full-b60"
    level: str = "speech"
    context: str = "cv"
    voiced: bool = False
    classes: str = "place"
    train_on_all: bool = False
    mapping: Any = None

    def __post_init__(self) -> None:
        Span(self.interval, self.level)  # which checks both
        require(self.context in CONTEXTS, f"tokens.context must be one of {', '.join(CONTEXTS)}.")
        if self.mapping is None:
            choices = "place, identity or laryngeal, or a name for the classes that you give in tokens.mapping"
            require(self.classes in (*_BY_PLACE, "laryngeal"), f"tokens.classes must be {choices}.")
        else:
            is_named = self.classes not in (*_BY_PLACE, "diphthong")
            require(is_named, f"tokens.mapping needs a name other than {self.classes}. Give it as tokens.classes=NAME.")
            object.__setattr__(self, "mapping", checked_mapping(self.mapping))
        require(
            self.context != "diphthongs" or self.is_by_place, "Diphthongs are their own classes, and take no others."
        )
        require(self.context != "diphthongs" or self.interval == "phone", "Diphthongs need tokens.interval=phone.")

    @property
    def span(self) -> Span:
        return Span(self.interval, self.level)

    @property
    def task(self) -> str:
        return "diphthong" if self.context == "diphthongs" else self.classes

    @property
    def is_by_place(self) -> bool:
        return self.classes in _BY_PLACE

    def label(self, stop: Stop, phones: PhoneSet) -> str:
        """Return a stop's class, or an empty string if the mapping gives it none."""
        if self.mapping:
            return class_of(stop.phone, self.mapping, phones)
        if self.classes == "laryngeal":
            return series_of(stop.phone, phones.is_voiced(stop.phone))
        return f"voiced {stop.place}" if self.classes == "identity" and stop.voiced else stop.place

    def candidates(self, corpus: Corpus) -> list[Stop]:
        if self.context != "diphthongs":
            return corpus.stops
        return [
            Stop(utterance, start, end, label, corpus.phones.bare(label), word=label_at(utterance.words, start))
            for utterance in corpus.utterances
            for start, end, label in utterance.phones
            if corpus.phones.bare(label) in DIPHTHONGS
        ]

    def objection(self, stop: Stop, phones: PhoneSet) -> str | None:
        """Why a stop is not scored, if it is not."""
        if self.context == "diphthongs":
            return None
        if self.context == "vc":
            if phones.has_closures and stop.landmarks.voicing_offset is None:
                return "no closure"
            if not is_vowel(stop.previous, phones):
                return "no vowel before it"
        elif phones.has_closures and stop.landmarks.burst is None:
            return "no release"
        elif self.context == "cv" and not is_vowel(stop.following, phones):
            return "no vowel after it"
        if not self.label(stop, phones):
            return f"{stop.phone} in no class"
        if self.is_by_place and stop.place == TWO_PLACES:
            return "with two places"
        if phones[stop.phone].training_only:
            return "for training only"
        return "voiced" if self.is_by_place and stop.voiced and not self.voiced else None

    def labels(self, stops: list[Stop], corpus: Corpus) -> list[str]:
        """The classes that occur, in the order of the phone set or of the mapping."""
        places = DIPHTHONGS if self.context == "diphthongs" else corpus.phones.places
        possible = (*places, *(f"voiced {place}" for place in places)) if self.is_by_place else self.mapping or SERIES
        found = {self.label(stop, corpus.phones) for stop in stops}
        return [name for name in possible if name in found]
