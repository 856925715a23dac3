"""The report's sections for `--by`: each measure's figure and table, and what became of each group's stops."""

from dataclasses import replace

from stopnet.measuring.columns import column_digits, column_title
from stopnet.report.page import Section
from stopnet.study.report.estimates import PAIRED, WELCH, Estimate
from stopnet.study.report.figure_files import FOLDER, GroupFigures
from stopnet.study.report.groups import PARTS, Comparison
from stopnet.study.speakers import Speakers

_MOST_GROUPS = 60
_MOST_DIGITS = 2


def _with_interval(estimate: Estimate, digits: int) -> str:
    mean, low, high = ("" if value is None else f"{value:.{digits}f}" for value in estimate)
    return f"{mean} ({low} to {high})" if low else mean


def _explanation(comparison: Comparison, measure: str, speakers: Speakers, has_figure: bool) -> str:
    sentences = ["Only the rows that are ok count."]
    if not speakers.are_unknown:
        sentences += [f"Each {speakers.noun}'s mean is taken first.", speakers.caveat]
    if any(group.estimates[measure].low is not None for group in comparison.groups):
        sentences.append(
            f"Intervals are 95% over {speakers.plural}. That of a difference is {PAIRED} if both groups have the same "
            f"{speakers.plural}, and is otherwise {WELCH}'s."
        )
    if len(comparison.groups) > _MOST_GROUPS:
        sentences.append(f"These are the first {_MOST_GROUPS} groups, and groups.csv has them all.")
    if has_figure:
        sentences.append(f"The figure is in {FOLDER}/{measure}.svg and .pdf.")
    return " ".join(filter(None, sentences))


def _measure_section(comparison: Comparison, measure: str, speakers: Speakers, figures: GroupFigures) -> Section:
    digits = min(column_digits(measure) or 1, _MOST_DIGITS)
    lines = []
    for group in comparison.groups[:_MOST_GROUPS]:
        reference = comparison.reference(group)
        estimate, interval = comparison.difference(group, measure)
        counts = [group.stops_with(measure), *([] if speakers.are_unknown else [len(group.speaker_means[measure])])]
        estimates = [_with_interval(each, digits) for each in (group.estimates[measure], estimate)]
        lines.append([group.name, *counts, *estimates, reference and reference.name, interval])
    counted = ["stops"] if speakers.are_unknown else ["stops", speakers.plural]
    return Section(
        f"{column_title(measure)} by {' and '.join(comparison.columns)}",
        _explanation(comparison, measure, speakers, measure in figures.svgs),
        ["", *counted, "mean", "difference", "from", "interval"],
        lines,
        svg=figures.svgs.get(measure, ""),
    )


def _counts_section(comparison: Comparison) -> Section:
    text = (
        "The counts from ok to missing add up to those expected, which only labels or a list can give. "
        "Among them, those found have a burst, and those corrected were changed by hand."
    )
    if comparison.unplaced:
        text += f" {comparison.unplaced:,} stop(s) of missing items are in no group, since the list cannot tell theirs."
    names = ["expected", *PARTS, "found", "corrected"]
    lines = [[group.name, *map(group.counts().get, names)] for group in comparison.groups[:_MOST_GROUPS]]
    uneven = comparison.uneven_losses()[:_MOST_GROUPS]
    warning = " ".join(["The loss is uneven, which may bias the comparison. Review these groups first.", *uneven])
    header = ["", *(name.replace("_", " ") for name in names)]
    return Section(
        f"Stops by {' and '.join(comparison.columns)}", text, header, lines, warning=warning if uneven else ""
    )


def group_sections(comparison: Comparison, speakers: Speakers, figures: GroupFigures) -> list[Section]:
    """Return the first measure's section, then the counts, and then each other measure's, folded."""
    sections = [_measure_section(comparison, measure, speakers, figures) for measure in comparison.measures]
    first = [replace(section, warning=figures.notice) for section in sections[:1]]
    others = [replace(section, is_folded=True) for section in sections[1:]]
    return [*first, _counts_section(comparison), *others] if comparison.groups else []
