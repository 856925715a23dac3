"""A transcript with times, such as an ELAN file or subtitles, as a tier of utterances for each speaker."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from stopnet.labels.textgrid import Entry, TextGrid, Tier, interval_tier
from stopnet.labels.tiers import OwnedTier
from stopnet.labels.transcripts import check_length
from stopnet.runtime.errors import require

ENDLESS = 1e6  # seconds, which stand for the end of any recording


@dataclass(frozen=True)
class TimedTranscript:
    """Each speaker's tier in the file at `path`. They `are_words` if their labels can name the words of stops."""

    path: Path
    tiers: tuple[OwnedTier, ...]
    are_words: bool = False

    def __post_init__(self) -> None:
        check_length(self.path, " ".join(text for _, tier in self.tiers for _, _, text in tier.entries))

    def added_to(self, grid: TextGrid | None, duration: float) -> TextGrid:
        """Return the `grid`, or a new one, with these tiers as Praat accepts them for audio of this `duration`."""
        grid = grid or TextGrid(0.0, duration, ())
        tiers = (interval_tier(tier.name, grid.start, grid.end, list(tier.entries)) for _, tier in self.tiers)
        return replace(grid, tiers=(*grid.tiers, *tiers))


def utterance_tier(path: Path, owner: str, name: str, entries: Iterable[Entry]) -> OwnedTier:
    """Return one speaker's tier. Entries that overlap become one, since the time between their texts is unknown."""
    spans: list[tuple[float, float]] = []
    texts: list[list[str]] = []
    for start, end, text in sorted(entries, key=lambda entry: entry[0]):
        require(start <= end, f"{path}: the text at {start:.3f} s ends before it starts.")
        if spans and start < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(spans[-1][1], end))
        else:
            spans.append((start, end))
            texts.append([])
        texts[-1] += text.split()
    joined = tuple((start, end, " ".join(words)) for (start, end), words in zip(spans, texts, strict=True))
    return OwnedTier(owner, Tier(f"{owner} - {name}" if owner else name, 0.0, ENDLESS, joined))
