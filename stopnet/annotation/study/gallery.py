"""Choosing the stops that most need a look, and drawing them from their audio."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from stopnet.annotation.study.records import Row
from stopnet.annotation.study.summary import grouped, median_and_spread, trusted_values
from stopnet.corpus.audio import Audio
from stopnet.corpus.utterance import SAMPLE_RATE
from stopnet.errors import StopnetError
from stopnet.report.panels import TokenPanel, token_panel

SIZE = 12  # tokens in a gallery
OUTLYING = 2.0  # interquartile ranges from the median
_FEWEST = 5  # trusted stops, among which one can stand out
_NARROWEST = 10.0  # ms that a spread counts for at least
_MOST_DECODED = 1200 * SAMPLE_RATE  # samples, after which no more recordings are opened


@dataclass(frozen=True)
class Source:
    """Where a recording's audio is, and its `size` in bytes and `length` in samples when it was measured.

    `channels` has the one that each speaker was measured on. Under the empty name is that of any other speaker.
    """

    path: Path
    size: int
    length: int
    channels: dict[str, int | None]

    def open(self) -> Audio | None:
        """None if the file is gone, or is no longer the one that was measured."""
        try:
            return Audio.open(self.path) if self.path.stat().st_size == self.size else None
        except (StopnetError, OSError):
            return None


def sound_of(row: Row) -> str:
    """What a stop is grouped by: its label, or else its place."""
    return row["phone"] or row["place"] or "?"


def most_doubtful(rows: list[Row]) -> list[Row]:
    """Those with the most reasons for doubt first, and then those with the weakest bursts."""
    doubtful = [row for row in rows if row["status"] == "doubtful"]
    return sorted(doubtful, key=lambda row: (-row["doubt"].count(";"), row["burst_probability"]))


def outliers(rows: list[Row]) -> list[Row]:
    """Trusted rows whose VOT lies far from the same speaker's for the same sound, the farthest first."""
    trusted = [row for row in rows if row["status"] == "ok"]
    distances = []
    for members in grouped(trusted, lambda row: (row["speaker"], sound_of(row))).values():
        median, spread = median_and_spread(trusted_values(members, "vot_ms"))
        if len(members) >= _FEWEST and median is not None and spread is not None:
            distances += [(abs(row["vot_ms"] - median) / max(spread, _NARROWEST), row) for row in members]
    return [row for distance, row in sorted(distances, key=lambda pair: -pair[0]) if distance > OUTLYING]


def _panel(row: Row, audio: Audio) -> TokenPanel:
    seconds = {"burst": row["burst"], "voicing": row["voicing_onset"]}
    times = [(kind, round(time * SAMPLE_RATE)) for kind, time in seconds.items() if time is not None]
    word = f" in {row['word']}" if row["word"] else ""
    vot = "no VOT" if row["vot_ms"] is None else f"{row['vot_ms']:.0f} ms"
    lines = [f"{sound_of(row)}{word}, {vot}", row["doubt"], f"{row['file']} at {row['burst']:.3f} s"]
    return token_panel("\n".join(filter(None, lines)), audio, times)


class Gallery:
    """Draws rows from the audio in `sources`, by their `file`. It stops opening recordings after twenty minutes."""

    def __init__(self, sources: dict[str, Source]) -> None:
        self.sources = sources
        self._opened: dict[str, Audio | None] = {}
        self._decoded = 0

    def _audio(self, row: Row) -> Audio | None:
        source = self.sources[row["file"]]
        if row["file"] not in self._opened and self._decoded < _MOST_DECODED:
            self._opened[row["file"]] = source.open()
            self._decoded += source.length if self._opened[row["file"]] else 0
        audio = self._opened.get(row["file"])
        return audio and audio.channel(source.channels.get(row["speaker"], source.channels[""]))

    def draw(self, rows: list[Row]) -> list[TokenPanel]:
        """The first few of `rows` whose audio can be had."""
        panels = (_panel(row, audio) for row in rows if (audio := self._audio(row)))
        return list(itertools.islice(panels, SIZE))
