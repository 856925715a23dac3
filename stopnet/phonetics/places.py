"""The places that stop models tell apart, and when labels call for four of them."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from stopnet.phonetics.alphabets import LabelCounts, total_counts
from stopnet.phonetics.notation import main_place
from stopnet.phonetics.phones import PhoneSet
from stopnet.runtime.grouping import grouped

CORONAL_TASK = "coronal"  # the extra task of a stop model that tells the two `CORONALS` apart
CORONALS = ("dental", "retroflex")
_CONTRAST = 0.05  # the least share of coronal stops on each side of a contrast. Fewer are variants, or slips


def is_coronal(place: str) -> bool:
    return main_place(place) == "alveolar"


def count_coronals(phones: PhoneSet, counts: LabelCounts) -> Counter[str]:
    """Count the stops that are labelled dental, alveolar and retroflex."""
    coronals = Counter[str]()
    for label, count in counts.items():
        if phones[label].kind == "stop" and is_coronal(phones[label].place):
            coronals[phones[label].place] += count
    return coronals


def contrasts_retroflexes(coronals: Counter[str]) -> bool:
    """Say whether labels with these counts of coronal stops tell retroflex stops from the rest."""
    share = coronals["retroflex"] / max(coronals.total(), 1)
    return _CONTRAST <= share <= 1 - _CONTRAST


def _four_places(coronals: Counter[str]) -> tuple[str, ...]:
    front = "dental" if coronals["dental"] >= coronals["alveolar"] else "alveolar"
    return ("labial", front, "retroflex", "velar") if contrasts_retroflexes(coronals) else ()


def guess_places(files: Mapping[Path, Counter[str]]) -> dict[Path, tuple[str, ...]]:
    """Return four places for each file whose labels tell retroflexes from other coronals, and otherwise none.

    `files` has each file's counts of coronals. A word or two cannot show a contrast, so all the files decide together.
    Where they have no contrast overall, one folder may still have one, as in a study of many languages.
    """
    overall = _four_places(total_counts(files.values()))
    guesses: dict[Path, tuple[str, ...]] = {}
    for paths in grouped(files, lambda path: path.parent).values():
        in_folder = total_counts(files[path] for path in paths)
        guesses |= dict.fromkeys(paths, overall or _four_places(in_folder))
    return guesses
