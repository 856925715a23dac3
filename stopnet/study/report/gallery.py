"""Choosing the stops that most need a look, and drawing them from their audio."""

import contextlib
import itertools
from dataclasses import dataclass
from pathlib import Path

from stopnet.audio.excerpts import AudioFacts, Excerpts
from stopnet.audio.units import in_samples
from stopnet.measuring.columns import Row
from stopnet.report.panels import TokenPanel, token_panel
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.grouping import grouped
from stopnet.study.tables.summary import median_and_spread, trusted_values

SIZE = 12  # tokens in a gallery
OUTLYING = 2.0  # interquartile ranges from the median
_FEWEST = 5  # trusted stops, among which one can stand out
_NARROWEST = 10.0  # ms that a spread counts for at least


@dataclass(frozen=True)
class Source:
    """Where a recording's audio is, and the channel that each speaker was measured on."""

    path: Path
    facts: AudioFacts
    channels: dict[str, int | None]


def sound_of(row: Row) -> str:
    """What a stop is grouped by: its label, or else its place."""
    return row["phone"] or row["place"] or "?"


def most_doubtful(rows: list[Row]) -> list[Row]:
    """Those with the most reasons for doubt first, and then those whose VOT is least likely."""
    doubtful = [row for row in rows if row["status"] == "doubtful" and row["burst"] is not None]
    return sorted(doubtful, key=lambda row: (-row["doubt"].count(";"), row["vot_probability"] or 0))


def outliers(rows: list[Row]) -> list[Row]:
    """Trusted rows whose VOT lies far from the same speaker's for the same sound, the farthest first."""
    trusted = [row for row in rows if row["status"] == "ok"]
    distances = []
    for members in grouped(trusted, lambda row: (row["speaker"], sound_of(row))).values():
        median, spread = median_and_spread(trusted_values(members, "vot_ms"))
        if len(members) >= _FEWEST and median is not None and spread is not None:
            distances += [(abs(row["vot_ms"] - median) / max(spread, _NARROWEST), row) for row in members]
    return [row for distance, row in sorted(distances, key=lambda pair: -pair[0]) if distance > OUTLYING]


def _panel(row: Row, source: Source, excerpts: Excerpts) -> TokenPanel:
    burst = in_samples(row["burst"])
    audio, first = excerpts.around(burst, burst, source.channels.get(row["speaker"]))
    seconds = {"burst": row["burst"], "voicing": row["voicing_onset"]}
    times = [(kind, in_samples(time) - first) for kind, time in seconds.items() if time is not None]
    word = f" in {row['word']}" if row["word"] else ""
    vot = "no VOT" if row["vot_ms"] is None else f"{row['vot_ms']:.0f} ms"
    lines = [f"{sound_of(row)}{word}, {vot}", row["doubt"], f"{row['file']} at {row['burst']:.3f} s"]
    return token_panel("\n".join(filter(None, lines)), audio, times)


def draw(rows: list[Row], sources: dict[str, Source]) -> list[TokenPanel]:
    """The first few of `rows` whose audio can be had, from the `sources` by their `file`."""
    chosen = list(itertools.islice((row for row in rows if row["file"] in sources), SIZE))
    panels: dict[int, TokenPanel] = {}
    for file, own in grouped(chosen, lambda row: row["file"]).items():
        source = sources[file]
        with contextlib.suppress(StopnetError, OSError), Excerpts(source.path, source.facts) as excerpts:
            panels |= {id(row): _panel(row, source, excerpts) for row in own}
    return [panels[id(row)] for row in chosen if id(row) in panels]
