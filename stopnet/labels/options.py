"""The options that say how a corpus is labelled. Each field is a flag, a keyword of `annotate` and a key of Hydra's."""

from dataclasses import Field, dataclass, field, fields
from typing import Any, Literal

from stopnet.labels.aligned import Layout, as_names

Kind = Literal["text", "file", "number", "switch", "names", "list"]


def option(kind: Kind, metavar: str | None, description: str, default: Any = None, choices: Any = None) -> Any:
    """Declare an option as a field of a dataclass.

    Args:
        kind: A `file` is remembered by its absolute path. `names` may be given several times, and so may a `list`,
            whose items may also be parted by commas.
        metavar: What stands for its value in `--help`.
    """
    metadata = {"kind": kind, "metavar": metavar, "help": description, "choices": choices}
    if kind in ("names", "list"):
        return field(default_factory=list, metadata=metadata)
    return field(default=default, metadata=metadata)


def declared(options: type, *kinds: Kind) -> dict[str, Field[Any]]:
    """Return the fields of a dataclass that `option` has declared, by name. With `kinds`, return only those."""
    found = {each.name: each for each in fields(options) if each.metadata}
    return {name: each for name, each in found.items() if not kinds or each.metadata["kind"] in kinds}


@dataclass(frozen=True, kw_only=True)
class LabelOptions:
    """What a user says about the labels, the marks and the words of their recordings."""

    words: str | None = option("file", "FILE", "the list that was read: one item a line, or a CSV or Excel table")
    language: str | None = option("text", "CODE", "pronounce words with eSpeak NG, or ipa if they are IPA")
    dictionary: str | None = option("file", "FILE", "pronunciations in IPA or ARPAbet")
    carrier: str | None = option("text", "PHRASE", "what each item is said in, such as 'say _ again'")
    tier: str | None = option("text", "TIER", "the phone tier's name or position, if it is not found by itself")
    word_tier: str | None = option("text", "TIER", "the word tier's name or position")
    marks: Any = option("names", "TIER", "the tier of your own VOT marks; twice for point tiers of bursts and voicing")
    mark_label: Any = option("names", "LABEL", "the label of the intervals there that are VOTs")
    phones: str | None = option(
        "file", "SET|FILE", "timit, arpabet, ipa, xsampa, mfa_english or a YAML file (default: guessed)"
    )
    speaker_pattern: str | None = option("text", "REGEX", "finds the speaker in the audio's path")
    channel: int | None = option("number", "N", "one channel, counted from 1 (default: all, mixed)")

    @property
    def layout(self) -> Layout:
        marks = as_names(self.marks)
        return Layout(self.tier, self.word_tier, marks, self.speaker_pattern, self.channel, as_names(self.mark_label))
