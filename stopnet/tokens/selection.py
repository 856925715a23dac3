"""Which stops are tokens, and what their classes are."""

from collections import Counter
from dataclasses import dataclass

from stopnet.corpus.source import Corpus
from stopnet.phonetics.notation import TWO_PLACES
from stopnet.phonetics.phones import PhoneSet
from stopnet.phonetics.stops import Stop, is_vowel, label_at
from stopnet.runtime.errors import require
from stopnet.tokens.spans import Span

CONTEXTS = ("cv", "vc", "any", "diphthongs")
DIPHTHONGS = ("ay", "oy", "aw")


@dataclass(frozen=True)
class Selection:
    """The `tokens` group of the configuration.

    Args:
        interval: The audio that a model hears, which with the `level` rule makes its `Span`.
        context: Stops before a vowel (`cv`), closures after one (`vc`), releases in `any` context, or the three
            `diphthongs`.
        voiced: Whether voiced stops count too.
        classes: `place`, or `identity` to tell voiced from voiceless too.
        train_on_all: Whether heads also train on the stops that `context` and `voiced` leave out. They are not scored.

    Example:
        >>> tokens = [stop for stop in corpus.stops if not Selection(voiced=True).objection(stop, corpus.phones)]
    """

    interval: str = "cv-full-b60"
    level: str = "speech"
    context: str = "cv"
    voiced: bool = False
    classes: str = "place"
    train_on_all: bool = False

    def __post_init__(self) -> None:
        Span(self.interval, self.level)  # which checks both
        require(self.context in CONTEXTS, f"tokens.context must be one of {', '.join(CONTEXTS)}.")
        require(self.classes in ("place", "identity"), "tokens.classes must be place or identity.")
        require(self.context != "diphthongs" or self.interval == "phone", "Diphthongs need tokens.interval=phone.")

    @property
    def span(self) -> Span:
        return Span(self.interval, self.level)

    @property
    def task(self) -> str:
        return "diphthong" if self.context == "diphthongs" else self.classes

    def label(self, stop: Stop) -> str:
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
        if stop.place == TWO_PLACES:
            return "with two places"
        if phones[stop.phone].training_only:
            return "for training only"
        return "voiced" if stop.voiced and not self.voiced else None

    def labels(self, stops: list[Stop], corpus: Corpus) -> list[str]:
        """The classes that occur, in the phone set's order."""
        places = DIPHTHONGS if self.context == "diphthongs" else corpus.phones.places
        counts = Counter(map(self.label, stops))
        return [name for name in (*places, *(f"voiced {place}" for place in places)) if counts[name]]
