"""What a user can choose about how a recording is annotated."""

import re
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from stopnet.corpus.aligned import Layout, as_names
from stopnet.corpus.phones import bundled_name
from stopnet.errors import StopnetError, require

_TEXT_OPTIONS = ("tier", "word_tier", "phones", "speaker_pattern")


@dataclass(frozen=True)
class Options:
    """The options of `stopnet annotate` that shape a recording's result.

    Args:
        phones: A phone set's name or file. By default it is guessed.
        features: Whether rows also get the surface coefficients.
        frames: Whether to write the frame table and the articulatory features' tiers.
        plot: Whether to draw the recording.

    The other arguments are those of `Layout`.
    """

    tier: str | None = None
    word_tier: str | None = None
    marks: Any = field(default_factory=list)
    mark_label: Any = field(default_factory=list)
    phones: str | None = None
    speaker_pattern: str | None = None
    channel: int | None = None
    features: bool = False
    frames: bool = True
    plot: bool = False

    @property
    def layout(self) -> Layout:
        return Layout(
            self.tier,
            self.word_tier,
            as_names(self.marks),
            self.speaker_pattern,
            self.channel,
            as_names(self.mark_label),
        )

    def updated(self, changes: dict[str, Any]) -> "Options":
        """With a user's `changes`, checked. A phone set's file gets a path that holds from any folder."""
        names = [option.name for option in fields(self)]
        for name in changes:
            require(name in names, f"There is no option {name!r}. The options are {', '.join(names)}.")
        texts: dict[str, Any] = {name: str(changes[name]) for name in _TEXT_OPTIONS if changes.get(name) is not None}
        texts |= {name: list(as_names(changes[name])) for name in ("marks", "mark_label") if name in changes}
        scalars = {name: value.item() for name, value in changes.items() if isinstance(value, np.generic)}
        options = replace(self, **changes | scalars | texts)
        require(isinstance(options.channel, int | None), f"The channel must be a number, not {options.channel!r}.")
        if options.phones and not bundled_name(options.phones) and Path(options.phones).is_file():
            options = replace(options, phones=str(Path(options.phones).absolute()))
        _ = options.layout  # which checks the channel and the pattern
        return options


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
