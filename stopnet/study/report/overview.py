"""The study's `report.html`. Its lists and grids have a limit, so its size does not grow with the study."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stopnet.measuring.columns import MEASURES, STATUSES, UNSURE, Row
from stopnet.phonetics.notation import main_place
from stopnet.report.page import Section, write_page
from stopnet.report.panels import histogram
from stopnet.runtime.grouping import grouped
from stopnet.study.report.figure_files import GroupFigures
from stopnet.study.report.gallery import Source, draw, most_doubtful, outliers, sound_of
from stopnet.study.report.group_sections import group_sections
from stopnet.study.report.groups import Comparison
from stopnet.study.speakers import Speakers
from stopnet.study.tables import segment_summary
from stopnet.study.tables.segment_summary import PhoneSummary
from stopnet.study.tables.summary import median_and_spread, trusted_values
from stopnet.study.tables.trials import MeasuredTrial

COLUMNS = (
    *("file", "speaker", "word", "phone", "start", "burst", "voicing_onset", "status", "doubt", "vot_probability"),
    *("place", "place_status", "labelled_place", "confidence", "source", "labelled_laryngeal", "token_id"),
    *MEASURES,
)
_MOST_PANELS = 60
_MOST_TRIALS = 500
_MOST_LINES = 50
_LONGEST_TEXT = 400  # characters
_MAIN_PLACE_OF_REGION = {"coronal": "alveolar", "dorsal": "velar"}
_LINES = "Red is the burst, and blue the voicing onset."


@dataclass
class Inputs:
    """A summary of a study's inputs: its numbers of recordings, its problems by heading, and its methods text."""

    labelled: int = 0
    unlabelled: int = 0
    problems: dict[str, list[str]] = field(default_factory=dict)
    methods: str = ""


class Contents(NamedTuple):
    """The data of a report. `rows` have at least the `COLUMNS`, and `sources` locates the audio of each `file`.

    `of_tracks` has the sections that `--tracks` asks for, and `phones` summarises `segments.csv` if there is one.
    """

    rows: list[Row]
    sources: dict[str, Source]
    inputs: Inputs
    speakers: Speakers
    comparison: Comparison | None
    figures: GroupFigures
    trials: list[MeasuredTrial]
    of_tracks: list[Section]
    phones: dict[str, PhoneSummary] | None = None


def _limited(count: int, most: int, which: str) -> str:
    return f" These are the {most} {which}, of {count:,}." if count > most else ""


def _status_table(rows: list[Row]) -> Section:
    statuses = Counter(row["status"] for row in rows)
    reasons = Counter(reason for row in rows if row["status"] == "doubtful" for reason in row["doubt"].split("; "))
    counts = [(status, statuses[status]) for status in STATUSES if statuses[status]]
    counts += [(f"doubt: {reason}", count) for reason, count in reasons.most_common()]
    unsure = sum(row["place_status"] == UNSURE for row in rows)
    counts += [("unsure place", unsure)] if unsure else []
    lines = [[name, count, 100 * count / len(rows)] for name, count in counts]
    return Section("Status", "A row can have several reasons for doubt.", ["", "stops", "percent"], lines)


def _distributions(title: str, trusted: list[Row], name_of: Callable[[Row], str]) -> Section:
    extremes = np.percentile([row["vot_ms"] for row in trusted], [0.5, 99.5])
    low = max(50 * math.floor(min(extremes[0], 0) / 50), -500)
    high = min(50 * math.ceil(max(extremes[1], 50) / 50), 500)
    groups = grouped(trusted, name_of)
    largest = sorted(groups, key=lambda name: -len(groups[name]))[:_MOST_PANELS]
    panels = []
    for name in sorted(largest):
        values = trusted_values(groups[name], "vot_ms")
        median, _ = median_and_spread(values)
        panels.append(histogram(f"{name}: median {median:.0f} ms, n = {len(values):,}", values, low, high))
    text = "In ms, over the rows that are ok." + _limited(len(groups), _MOST_PANELS, "largest groups")
    return Section(title, text, histograms=panels)


def _trials(trials: list[MeasuredTrial]) -> Section:
    text = (
        "Each syllable runs from its burst through its vowel, which has the colour of its stop's place. Its height is "
        "the time to the next syllable. These are measures, and no diagnosis. trials.csv has them all."
    )
    panels = [trial.panel() for trial in trials[:_MOST_TRIALS]]
    return Section("Trials", text + _limited(len(trials), _MOST_TRIALS, "first"), trials=panels)


def _phone_table(phones: dict[str, PhoneSummary]) -> Section:
    commonest = sorted(phones, key=lambda name: -phones[name].count)[:_MOST_LINES]
    measures = [each for each in segment_summary.MEASURES if any(phones[name].values[each] for name in commonest)]
    lines = []
    for name in sorted(commonest):
        phone = phones[name]
        medians = [median_and_spread(phone.values[measure].tolist())[0] for measure in measures]
        lines.append([name, phone.count, phone.ok, *medians])
    text = "Each measure is the median over the rows that are ok, with all speakers pooled."
    text += _limited(len(phones), _MOST_LINES, "commonest phones")
    return Section("Phones in segments.csv", text, ["phone", "count", "ok", *measures], lines)


def _count_of_phones(phones: dict[str, PhoneSummary]) -> str:
    count = sum(phone.count for phone in phones.values())
    ok = sum(phone.ok for phone in phones.values())
    return f"segments.csv has {count:,} phones, of which {ok:,} are ok."


def _agrees(row: Row) -> bool:
    return row["place"] == row["labelled_place"] or (
        _MAIN_PLACE_OF_REGION.get(row["place"]) == main_place(row["labelled_place"])
    )


def _seconds(row: Row) -> str:
    """Return the time of a stop's burst, or of its start if it has none."""
    return f"{row['start'] if row['burst'] is None else row['burst']:.3f}"


def _disagreements(rows: list[Row]) -> list[Section]:
    kept = [row for row in rows if row["status"] != "excluded"]
    placed = [row for row in kept if row["confidence"] and row["labelled_place"] and main_place(row["labelled_place"])]
    if not placed:
        return []
    differing = [row for row in placed if not _agrees(row)]
    totals = Counter(row["phone"] for row in placed)
    pairs = Counter((row["phone"], row["labelled_place"], row["place"]) for row in differing)
    counts = [[*names, count, 100 * count / totals[names[0]]] for names, count in pairs.most_common(_MOST_LINES)]
    text = f"The place in the audio differs from the label's for {len(differing):,} of {len(placed):,} stops."
    sections = [Section("Place against the labels", text, ["phone", "label", "audio", "stops", "% of phone"], counts)]
    surest = sorted(differing, key=lambda row: -row["confidence"])[:_MOST_LINES]
    lines = [
        [row["file"], _seconds(row), row["word"], row["phone"], row["place"], f"{row['confidence']:.2f}"]
        for row in surest
    ]
    text = "The label, the pronunciation or the model is wrong in each." + _limited(
        len(differing), _MOST_LINES, "surest"
    )
    if lines:
        header = ["file", "seconds", "word", "phone", "audio", "confidence"]
        sections.append(Section("The surest disagreements", text, header, lines))
    return sections


def _gallery(title: str, text: str, rows: list[Row], sources: dict[str, Source]) -> list[Section]:
    if not rows:
        return []
    panels = draw(rows, sources)
    return [Section(title, f"{text} {len(panels)} of {len(rows):,} are shown. {_LINES}", tokens=panels)]


def _input_sections(inputs: Inputs) -> list[Section]:
    text = f"{inputs.labelled:,} recording(s) were measured with labels, and {inputs.unlabelled:,} from audio alone."
    sections = [Section("Inputs", text)]
    for heading, items in inputs.problems.items():
        if items:
            lines = [[item[:_LONGEST_TEXT]] for item in items[:_MOST_LINES]]
            sections.append(Section(heading, _limited(len(items), _MOST_LINES, "first").strip(), [], lines))
    return sections


def write_report(path: Path, folder: Path, contents: Contents) -> None:
    """Draft at `path` the report of the results `folder`."""
    rows, sources, inputs, speakers, comparison, figures, trials, of_tracks, phones = contents
    trusted = [row for row in rows if row["status"] == "ok"]
    sections = [Section("The speakers are not known", warning=speakers.warning)] if speakers.warning else []
    sections += group_sections(comparison, speakers, figures) if comparison else []
    sections += of_tracks
    sections += [_trials(trials)] if trials else []
    sections += [Section("For a methods section", inputs.methods), _status_table(rows)] if rows else []
    if trusted:
        sections.append(_distributions("VOT by phone", trusted, sound_of))
        sections.append(_distributions(f"VOT by {speakers.noun}", trusted, lambda row: row["speaker"]))
    sections += [_phone_table(phones)] if phones else []
    sections += _disagreements(rows)
    sections += _gallery("The most doubtful stops", "Check these first.", most_doubtful(rows), sources)
    far = f"These are ok, but their VOT is far from the same {speakers.noun}'s for the same phone."
    sections += _gallery("Outliers", far, outliers(rows), sources)
    sections += _input_sections(inputs)
    count = len({row["speaker"] for row in rows})
    whose = "" if speakers.are_unknown or not rows else f" from {speakers.counted(count)}"
    of_stops = f"{len(rows):,} stops{whose}, of which {len(trusted):,} are ok."
    of_phones = "" if phones is None else _count_of_phones(phones)
    lead = " ".join(filter(None, [of_stops, of_phones, speakers.caveat]))
    write_page(path, folder.name, lead, sections, folder)
