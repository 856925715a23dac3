"""An output TextGrid records its recording, its run and the marks that it was given, so it needs no other file.

Beside each VOT tier is a point tier called `stopnet`. Its last point is the `Provenance`, and the rest are stops.
"""

import contextlib
import hashlib
import itertools
import json
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from stopnet.audio.audio import probe
from stopnet.audio.units import MS, SAMPLE_RATE, in_samples
from stopnet.labels.fit import OVERRUN
from stopnet.labels.mark_labels import DOUBT_SIGN, sign_of
from stopnet.labels.textgrid import Entry, TextGrid, Tier, format_textgrid, interval_tier, read_textgrid
from stopnet.phonetics.utterance import Interval
from stopnet.runtime.errors import StopnetError
from stopnet.runtime.files import encode
from stopnet.study.corrections.vot_tier import TierStop

VOT = "VOT"
PLACE = "stop place"
RECORD = "stopnet"
ALIGNED_WORDS = "words (aligned by stopnet)"
ALIGNED_PHONES = "phones (aligned by stopnet)"
UNREAD = b"\n"  # This follows a sealed file whose marks are not yet in the ledger.
OUTPUT_NAME = re.compile(r".*\.(stopnet|kept)(-\d+)?\.TextGrid", re.DOTALL)
_RECORD_NAME = re.compile(rf"(.+ - )?{RECORD}( \d+)?", re.DOTALL)
_RUN = re.compile(rb'""run"": ""([0-9a-f]{12})""')
_NO_RUN = "0" * 12
_APART = 1e-7  # seconds between points that would have one time, which Praat does not allow
_SAME_DURATION = 0.05  # seconds


@dataclass(frozen=True)
class Provenance:
    """A record of where one speaker's tiers came from.

    Args:
        recording: The audio's checksum.
        labels: The checksum of its label files.
        run: A checksum of the whole TextGrid as it was written.
        basis: The result's `grid_key`, a checksum of what the TextGrid would hold without corrections.
        entries: The number of this recording's entries in the ledger when the TextGrid was written.
        latest: The time of the latest of those entries. Any edit is later, whatever the file system's clock says.
        owner: The speaker's name in the names of their tiers.
        vot: The name of their VOT tier.
        place: The name of their tier of places.
        written: Every tier that stopnet wrote, with a checksum of those that it copied from the user's labels.
    """

    recording: str
    audio: str
    speaker: str
    labels: str = ""
    run: str = _NO_RUN
    basis: str = ""
    entries: int = 0
    latest: str = ""
    owner: str = ""
    channel: int | None = None
    vot: str = VOT
    place: str = PLACE
    written: dict[str, str] = field(default_factory=dict)


def tier_checksum(tier: Tier) -> str:
    """Return a checksum of the labelled entries, with times in samples so that saving in Praat does not change it."""
    labelled = [(in_samples(start), in_samples(end), text.strip()) for start, end, text in tier.entries if text.strip()]
    return hashlib.sha256(encode(repr(labelled))).hexdigest()[:8]


def free_name(owner: str, name: str, taken: Sequence[str]) -> str:
    """Return a name for one of `owner`'s tiers, with a number added if the name is already `taken`."""
    name = f"{owner} - {name}" if owner else name
    numbered = itertools.chain([name], (f"{name} {number}" for number in itertools.count(2)))
    return next(each for each in numbered if each.casefold() not in {other.strip().casefold() for other in taken})


def _plain_interval(stop: int, label: str) -> Interval:
    """Return the interval for a point at the burst whose label, such as `+70?`, gives the VOT in ms and any doubt."""
    lag = round(float(label.rstrip(DOUBT_SIGN)) * MS)
    doubt = DOUBT_SIGN if label.endswith(DOUBT_SIGN) else ""
    return Interval(stop, stop + lag, f"pos{doubt}") if lag > 0 else Interval(stop + lag, stop, f"neg{doubt}")


def _point_label(stop: TierStop) -> str:
    if (in_tier := stop.in_tier) and in_tier == stop.automatic and not stop.added:
        vot = (in_tier.end - in_tier.start) * (sign_of(in_tier.label) or 1) / MS
        label = f"{vot:+.10g}" + DOUBT_SIGN * in_tier.label.endswith(DOUBT_SIGN)
        if _plain_interval(stop.stop, label) == in_tier:
            return label
    return json.dumps(stop, ensure_ascii=False)


def _from_point(time: float, label: str) -> TierStop:
    if not label.startswith("["):
        interval = _plain_interval(in_samples(time), label)
        return TierStop(in_samples(time), interval, interval)
    stop, automatic, in_tier, *flags = json.loads(label)
    return TierStop(stop, automatic and Interval(*automatic), in_tier and Interval(*in_tier), *flags)


def record_tier(name: str, start: float, end: float, provenance: Provenance, stops: Sequence[TierStop]) -> Tier:
    points: list[Entry] = []
    for stop in sorted(stops, key=lambda stop: stop.stop):
        time = min(max(stop.stop / SAMPLE_RATE, start), end - 1 / SAMPLE_RATE)
        time = max(time, points[-1][0] + _APART) if points else time
        points.append((time, time, _point_label(stop)))
    return Tier(
        name,
        start,
        end,
        (*points, (end, end, json.dumps(asdict(provenance) | {"run": _NO_RUN}, ensure_ascii=False))),
        points=True,
    )


def vot_tier(name: str, start: float, end: float, stops: Sequence[TierStop]) -> Tier:
    marks = [stop.in_tier for stop in stops if stop.in_tier]
    return interval_tier(name, start, end, [(a / SAMPLE_RATE, b / SAMPLE_RATE, label) for a, b, label in marks])


def is_record_tier(name: str) -> bool:
    return bool(_RECORD_NAME.fullmatch(name))


def read_records(grid: TextGrid) -> dict[str, tuple[Provenance, list[TierStop]]]:
    """Return the provenance and stops of each `stopnet` tier, by its name. Skip points that the user has spoiled."""
    records = {}
    for tier in (tier for tier in grid.tiers if tier.points and is_record_tier(tier.name)):
        provenances = []
        stops = []
        for time, _, label in tier.entries:
            with contextlib.suppress(ValueError, TypeError, OverflowError):
                if label.startswith("{"):
                    provenances.append(Provenance(**json.loads(label)))
                else:
                    stops.append(_from_point(time, label))
        if provenances:
            records[tier.name] = (provenances[0], stops)
    return records


def _run_of(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[: len(_NO_RUN)]


def sealed(grid: TextGrid) -> bytes:
    """Return the file's contents, in which each `Provenance.run` is a checksum of all the rest."""
    content = encode(format_textgrid(grid))
    return content.replace(b'""%s""' % _NO_RUN.encode(), b'""%s""' % _run_of(content).encode())


def is_untouched(content: bytes) -> bool:
    """Say whether a file is exactly as stopnet wrote it."""
    run = _RUN.search(content)
    return bool(run and _run_of(content.replace(run[0], run[0].replace(run[1], _NO_RUN.encode()))) == run[1].decode())


def is_unread(content: bytes) -> bool:
    """Say whether stopnet wrote a file with a user's marks, which it has yet to take into the ledger."""
    return content.endswith(b"\n" + UNREAD) and is_untouched(content.removesuffix(UNREAD))


def is_output_grid(path: Path) -> bool:
    try:
        return bool(read_records(read_textgrid(path, only=is_record_tier)))
    except (StopnetError, OSError):
        return False


def fits_audio(path: Path, audio: Path) -> bool:
    """Say whether an output grid has the duration of this audio, or of labels that ran a little past it."""
    try:
        excess = read_textgrid(path, only=is_record_tier).end - probe(audio)[0].duration
    except (StopnetError, OSError):
        return False
    return -_SAME_DURATION <= excess <= OVERRUN


def with_tiers(grid: TextGrid, tiers: Sequence[Tier]) -> TextGrid:
    """Return a copy of the grid in which `tiers` replace those of the same names. Any others go at the end."""
    new = {tier.name: tier for tier in tiers}
    kept = [new.pop(tier.name, tier) for tier in grid.tiers]
    return replace(grid, tiers=(*kept, *new.values()))
