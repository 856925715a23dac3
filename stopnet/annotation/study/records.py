"""What a results folder saves about each recording. These fields are the folder's format: see `folder.FORMAT`."""

from dataclasses import dataclass, field, replace
from typing import Any

from stopnet.annotation.corrections import Slot

Row = dict[str, Any]


@dataclass(frozen=True)
class Entry:
    """A recording that the folder knows.

    Args:
        number: Never changes. It names the saved result, and decides the shard.
        name: The path of its outputs inside the folder, less their suffixes.
        file: The audio's path as it was first found, for the table.
        relative: The audio's path from the folder, which holds when both move together.
        absolute: The audio's path, which holds when the folder moves alone.
        labels: Its label files by suffix, as paths from the audio's folder.
        pruned: Whether it is out of the table. Its corrections wait, in case the audio comes back.
    """

    number: int
    name: str
    file: str
    relative: str
    absolute: str
    labels: dict[str, str] = field(default_factory=dict)
    pruned: bool = False


@dataclass(frozen=True)
class GridRecord:
    """An output TextGrid as stopnet last wrote or read it.

    Args:
        path: Inside the folder.
        checksum: Of the file then.
        edited: Whether the user has ever saved it. If so, it is never written again.
        vot_tiers: The name of each owner's VOT tier.
        slots: What those tiers showed. None in a grid from an unversioned folder, until its stops are known.
        tiers: A checksum of each other tier as written, by name.
        channels: The channel that each owner was measured on, or None for the mix.
        basis: A checksum of what the grid would hold without corrections.
        earlier_slots: What the versions before it showed, since an open Praat window may still save one of them.
        replaced: The checksum of the file that this one was about to replace, in case a kill came between.
    """

    path: str
    checksum: str
    edited: bool
    vot_tiers: dict[str, str]
    slots: list[Slot] | None
    tiers: dict[str, str] = field(default_factory=dict)
    channels: dict[str, int | None] = field(default_factory=dict)
    basis: str = ""
    earlier_slots: list[list[Slot]] = field(default_factory=list)
    replaced: str = ""

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "GridRecord":
        slots, *earlier = ([*map(Slot.from_json, each)] for each in [saved["slots"], *saved["earlier_slots"]])
        return replace(cls(**saved), slots=slots, earlier_slots=earlier)


@dataclass(frozen=True)
class AudioRecord:
    """The audio that a result is of. While the file's `stamp` stays the same, its `checksum` is not computed again."""

    checksum: str = ""
    stamp: list[int] = field(default_factory=list)
    size: int = 0
    envelope: str = ""


@dataclass(frozen=True)
class Result:
    """All that one recording gave.

    Args:
        columns: The names of the cells in each of `rows`.
        key: A checksum of the audio, labels, models and options. It is empty for rows from an unversioned folder.
        labels_key: A checksum of the label files and of how they were read.
        models: The models' version.
        options: The fields of `Options`.
        label_counts: How often each phone label occurs.
        phones: The name of the phone set that they were read in.
        unknown_labels: The labels that it lacks.
        files: The frame table and the plots, as paths inside the folder.
    """

    columns: list[str]
    rows: list[list[Any]]
    key: str = ""
    labels_key: str = ""
    models: str = ""
    options: dict[str, Any] = field(default_factory=dict)
    audio: AudioRecord = field(default_factory=AudioRecord)
    label_counts: dict[str, int] = field(default_factory=dict)
    phones: str = ""
    unknown_labels: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    corrections: list[Slot] = field(default_factory=list)
    grids: list[GridRecord] = field(default_factory=list)
    files: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Result":
        parts: dict[str, Any] = {
            "audio": AudioRecord(**saved["audio"]),
            "corrections": [Slot.from_json(slot) for slot in saved["corrections"]],
            "grids": [GridRecord.from_json(grid) for grid in saved["grids"]],
        }
        return cls(**saved | parts)

    def named_rows(self, file: str) -> list[Row]:
        return [dict(zip(self.columns, cells, strict=True)) | {"file": file} for cells in self.rows]
