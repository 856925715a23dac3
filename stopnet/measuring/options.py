"""What a user can choose about how a recording is annotated, and how a folder remembers it."""

import re
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stopnet.alignment.vocabulary import Vocabulary, load_vocabulary
from stopnet.labels.aligned import Layout, as_names
from stopnet.labels.word_lists import VocabularyNames
from stopnet.measuring.targets import check_target
from stopnet.phonetics.phones import bundled_name
from stopnet.runtime.errors import StopnetError, require

Choices = dict[str, Any]  # some of the options, by name
FILE_OPTIONS = ("phones", "words", "dictionary")
_TEXT_OPTIONS = ("tier", "word_tier", "speaker_pattern", "vot", "language", "carrier", *FILE_OPTIONS)


@dataclass(frozen=True)
class Options:
    """The options of `stopnet annotate` that shape a recording's result.

    Args:
        phones: A phone set's name or file. By default it is guessed.
        target: The stops to keep, by their positions in words, their phones, `prevocalic` or `listed`.
        vot: `signed` or `positive`. By default it is the detector's convention.
        places: Those that the stop model chooses among. By default they are its own, or four if the labels have four.
        trials: Whether to find trains of syllables.
        features: Whether rows also get the surface coefficients.
        frames: Whether to write the frame table and the articulatory features' tiers.
        plot: Whether to draw the recording.
        model: For each kind whose model is not the usual one, a bundled name or a file in the results folder.

    The other arguments are those of `Layout` and of `VocabularyNames`.
    """

    tier: str | None = None
    word_tier: str | None = None
    marks: list[str] = field(default_factory=list)
    mark_label: list[str] = field(default_factory=list)
    phones: str | None = None
    speaker_pattern: str | None = None
    channel: int | None = None
    words: str | None = None
    dictionary: str | None = None
    language: str | None = None
    carrier: str | None = None
    target: list[str] = field(default_factory=list)
    vot: str | None = None
    places: list[str] = field(default_factory=list)
    trials: bool = False
    features: bool = False
    frames: bool = True
    plot: bool = False
    model: dict[str, str] = field(default_factory=dict)

    @property
    def layout(self) -> Layout:
        marks = tuple(self.marks)
        return Layout(self.tier, self.word_tier, marks, self.speaker_pattern, self.channel, tuple(self.mark_label))

    def read_vocabulary(self) -> Vocabulary:
        return load_vocabulary(VocabularyNames.of(self))

    @property
    def choices(self) -> Choices:
        """The options that are not at their defaults."""
        defaults = vars(Options())
        return {name: value for name, value in vars(self).items() if value != defaults[name]}

    def updated(self, choices: Choices, reset: Iterable[str] = ()) -> "Options":
        """With the options in `reset` at their defaults, and then with these checked `choices`."""
        kept = Options(**{name: value for name, value in vars(self).items() if name not in reset})
        models = {kind: name for kind, name in (kept.model | choices.get("model", {})).items() if name != kind}
        options = replace(replace(kept, **choices), model=models)
        if options.marks != self.marks and "mark_label" not in choices:
            options = replace(options, mark_label=[])
        _ = options.layout  # which checks the channel, the marks and the pattern
        return options


NAMES = [option.name for option in fields(Options)]


def checked(choices: Choices) -> Choices:
    """A user's choices, with the types of `Options`. Files get a path that holds from any folder."""
    for name in choices:
        require(name in NAMES[:-1], f"There is no option {name!r}. The options are {', '.join(NAMES[:-1])}.")
    plain = {name: value.item() if isinstance(value, np.generic) else value for name, value in choices.items()}
    plain |= {name: str(plain[name]) for name in _TEXT_OPTIONS if plain.get(name) is not None}
    plain |= {name: list(as_names(plain[name])) for name in ("marks", "mark_label") if name in plain}
    for name in {"places", "target"} & set(plain):
        plain[name] = ",".join(as_names(plain[name])).replace(",", " ").split()
    check_target(plain.get("target", []))
    plain |= {name: str(Path(plain[name]).absolute()) for name in ("words", "dictionary") if plain.get(name)}
    require(isinstance(plain.get("channel"), int | None), f"The channel must be a number: {plain.get('channel')!r}.")
    require(plain.get("vot") in (None, "signed", "positive"), "vot must be signed or positive.")
    if (phones := plain.get("phones")) and not bundled_name(phones) and Path(phones).is_file():
        plain["phones"] = str(Path(phones).absolute())
    return plain


def to_reset(given: object) -> list[str]:
    """The options that a user names, as on the command line or in Python. `all` is every one."""
    names = [*NAMES, "metadata", "by"]
    asked = [name.removeprefix("--").removeprefix("no-").replace("-", "_") for name in as_names(given)]
    asked = ["model" if name == "models" else name for name in asked]
    for name in asked:
        require(name in (*names, "all"), f"There is no option {name!r} to reset. There are all, {', '.join(names)}.")
    return names if "all" in asked else asked


def as_flags(name: str, value: Any) -> str:
    """One option as it would be typed."""
    flag = name.replace("_", "-")
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    values = value.values() if isinstance(value, dict) else as_names(value)
    return " ".join(f"--{flag} {shlex.quote(each)}" for each in values)


class Shard(NamedTuple):
    """Share `number` of `total`, counted from 1."""

    number: int = 1
    total: int = 1

    @classmethod
    def parse(cls, text: str | tuple[int, int] | None) -> "Shard":
        """From `K/N` or `(K, N)`. None is everything."""
        if text is None:
            return cls()
        text = "/".join(map(str, text)) if isinstance(text, tuple | list) else str(text)
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
        if match is None or not 1 <= int(match[1]) <= int(match[2]):
            raise StopnetError(f"The shard {text!r} must be K/N, with K from 1 to N.")
        return cls(int(match[1]), int(match[2]))

    def takes(self, index: int) -> bool:
        return index % self.total == self.number - 1
