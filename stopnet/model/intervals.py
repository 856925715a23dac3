"""The intervals that a stop model can hear, by the names that its settings give them."""

import re
from typing import NamedTuple

from stopnet.audio.units import MS
from stopnet.runtime.errors import StopnetError

# Each name's first and last landmark. The phone's interval is the label's own, and needs none.
_NAMES = {
    r"cv-full-b(?P<after>\d+)": ("burst", "burst"),
    r"cv-full-bt(?P<after>\d+)": ("burst", "voicing_onset"),
    r"cv-tv": ("voicing_onset", "steady_start"),
    r"vc-tv": ("steady_end", "voicing_offset"),
    r"vc-(?P<before>\d+)": ("voicing_offset", "voicing_offset"),
    r"clip-(?P<before>\d+)-(?P<after>\d+)": ("burst", "burst"),
    r"release-(?P<before>\d+)-(?P<after>\d+)": ("burst", "voicing_onset"),
    r"phone": ("", ""),
}


class NamedInterval(NamedTuple):
    """From `before` samples ahead of the landmark `first` to `after` samples past the landmark `last`."""

    first: str
    last: str
    before: int
    after: int

    @property
    def has_one_length(self) -> bool:
        return self.first == self.last != ""


def parse_interval(name: str) -> NamedInterval:
    for pattern, (first, last) in _NAMES.items():
        if match := re.fullmatch(pattern, name):
            numbers = match.groupdict()
            return NamedInterval(first, last, int(numbers.get("before", 0)) * MS, int(numbers.get("after", 0)) * MS)
    names = ", ".join(re.sub(r"\(.*?\)", "N", pattern) for pattern in _NAMES)
    raise StopnetError(f"There is no interval {name!r}. With N in ms, the intervals are {names}.")
