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
_FEWEST = 5  # trusted stops that a group needs before one can stand out
_NARROWEST = 10.0  # ms; a narrower spread counts as this wide


@dataclass(frozen=True)
class Source:
    """The location of a recording's audio, and the channel that each speaker was measured on."""

    path: Path
    facts: AudioFacts
    channels: dict[str, int | None]


def sound_of(row: Row) -> str:
    """Return the name that a stop is grouped by: its label, or else its place."""
    return row["phone"] or row["place"] or "?"


def most_doubtful(rows: list[Row]) -> list[Row]:
    """Return the doubtful rows with a burst, sorted by the most reasons for doubt and then the least likely VOT."""
    doubtful = [row for row in rows if row["status"] == "doubtful" and row["burst"] is not None]
    return sorted(doubtful, key=lambda row: (-row["doubt"].count(";"), row["vot_probability"] or 0))


def outliers(rows: list[Row]) -> list[Row]:
    """Return the trusted rows whose VOT is far from the speaker's median for that sound, the farthest first."""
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
    """Draw the first `SIZE` rows whose `file` is among the `sources`, leaving out any whose audio is unreadable."""
    chosen = list(itertools.islice((row for row in rows if row["file"] in sources), SIZE))
    panels: dict[int, TokenPanel] = {}
    for file, positions in grouped(range(len(chosen)), lambda position: chosen[position]["file"]).items():
        source = sources[file]
        with contextlib.suppress(StopnetError, OSError), Excerpts(source.path, source.facts) as excerpts:
            panels |= {position: _panel(chosen[position], source, excerpts) for position in positions}
    return [panels[position] for position in sorted(panels)]
