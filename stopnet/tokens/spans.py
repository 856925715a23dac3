"""Analysis intervals by name, and cutting them from a recording."""

import re
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from stopnet.corpus.audio import Reader
from stopnet.corpus.utterance import MS
from stopnet.errors import StopnetError, require
from stopnet.features.level import REACH, RULES, normalise
from stopnet.landmarks.times import BURST, OFFSET, ONSET, STEADY_END, STEADY_START

START, END = 5, 6  # a label's own edges, after the landmarks
LONGEST = 1000 * MS
# From a landmark, less so many ms, to a landmark, plus so many ms.
_NAMES = {
    r"cv-full-b(?P<after>\d+)": (BURST, BURST),
    r"cv-full-bt(?P<after>\d+)": (BURST, ONSET),
    r"cv-tv": (ONSET, STEADY_START),
    r"vc-tv": (STEADY_END, OFFSET),
    r"vc-(?P<before>\d+)": (OFFSET, OFFSET),
    r"clip-(?P<before>\d+)-(?P<after>\d+)": (BURST, BURST),
    r"release-(?P<before>\d+)-(?P<after>\d+)": (BURST, ONSET),
    r"phone": (START, END),
}


@dataclass(frozen=True)
class Span:
    """Which audio a stop model hears: the named `interval`, scaled by the `level` rule."""

    interval: str = "cv-full-b60"
    level: str = "speech"

    def __post_init__(self) -> None:
        require(self.level in RULES, f"tokens.level must be one of {', '.join(RULES)}.")
        require(sum(self.parts[2:]) <= LONGEST, "tokens.interval can last 1,000 ms at most.")

    @property
    def parts(self) -> tuple[int, int, int, int]:
        """The columns of the first and last landmark, and the samples before and after them."""
        for pattern, (first, last) in _NAMES.items():
            if match := re.fullmatch(pattern, self.interval):
                before, after = (MS * int(match.groupdict().get(side, 0)) for side in ("before", "after"))
                return first, last, before, after
        names = ", ".join(re.sub(r"\(.*?\)", "N", pattern) for pattern in _NAMES)
        raise StopnetError(f"There is no interval {self.interval!r}. With N in ms, the intervals are {names}.")

    @property
    def needs_steady_states(self) -> bool:
        return bool({STEADY_START, STEADY_END} & set(self.parts[:2]))

    def bounds(self, landmarks: Tensor, edges: Tensor) -> Tensor:
        """`(stops, 2)` in samples, with NaN where a landmark is unknown. Prevoicing counts as no lag."""
        first, last, before, after = self.parts
        times = torch.cat([landmarks, edges], dim=1)
        start = times[:, first] - before
        end = times[:, last].maximum(times[:, first]) + after
        return torch.stack([start, end.minimum(start + LONGEST)], dim=1)

    def cut(self, read: Reader, bounds: Tensor, front_end: Any, margin: int = 0) -> list[Tensor]:
        """Normalised segments, widened by half a window a side, to the front end's shortest, and then by `margin`."""
        start, end = bounds.long().T
        lengths = (end - start + front_end.window).clamp(min=front_end.shortest) + 2 * margin
        starts = (start + end - lengths) // 2
        reach = REACH + 400 * -(-max(int(lengths.max()) - 2 * REACH, 0) // 800)
        centres = (starts + lengths // 2).tolist()
        context = torch.stack([read(centre - reach, centre + reach) for centre in centres])
        scaled = normalise(context, self.level, reach - REACH)
        return [
            row[reach - length // 2 :][:length].clone() for row, length in zip(scaled, lengths.tolist(), strict=True)
        ]
