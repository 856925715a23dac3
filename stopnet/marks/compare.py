"""`stopnet compare` reports the agreement of automatic VOT with a user's marks, as a table, figures and a page."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from stopnet import __version__
from stopnet.audio.units import SAMPLE_RATE
from stopnet.evaluation.agreement import TOLERANCES
from stopnet.marks.pairs import Pair, agreement_of, measure_marked, settle_signs
from stopnet.marks.reading import Marked
from stopnet.measuring.models import Models
from stopnet.model.storage import with_fold_detectors
from stopnet.phonetics.stops import label_at
from stopnet.phonetics.utterance import Mark
from stopnet.report import figures
from stopnet.report.page import Section, write_page
from stopnet.report.panels import TokenPanel, token_panel
from stopnet.runtime.errors import require
from stopnet.runtime.files import write_csv, write_json
from stopnet.runtime.grouping import grouped
from stopnet.study.speakers import Speakers

POSITIVE_ONLY = "Your marks are never negative, so they are compared with release_ms, and not with vot_ms."
BY_FOLDERS = "Each folder is taken for one speaker. If that is not so, give --speaker-pattern."
NO_BURSTS = "A lone voicing point can be compared only where its stop's label ends at the burst."
_WORST = 12
_HEADER = (
    *("file", "speaker", "word", "phone", "marked_ms", "automatic_ms", "difference_ms", "status", "doubt"),
    *("marked_burst", "marked_voicing_onset", "automatic_burst", "automatic_voicing_onset", "note"),
)
Figures = dict[str, Any]


def _measure_unheard(marked: Marked, models: Models) -> tuple[list[Pair], list[str]]:
    """Return each speaker's pairs from a detector not trained on them, and the speakers who have no such detector."""
    pairs = []
    waiting = dict(marked.speakers)
    for detector in with_fold_detectors(models.landmarks):
        unheard = {name for name, speaker in waiting.items() if not detector.was_trained_on(speaker)}
        sources = [source for source in marked.sources if source.utterance.speaker in unheard]
        pairs += measure_marked(sources, replace(models, landmarks=detector))
        waiting = {name: speaker for name, speaker in waiting.items() if name not in unheard}
        if not waiting:
            break
    order = {source: index for index, source in enumerate(marked.sources)}
    return sorted(pairs, key=lambda pair: order[pair.source]), list(waiting)


def _difference(pair: Pair, positive_only: bool) -> float | None:
    automatic = pair.automatic_ms(positive_only)
    return None if automatic is None else automatic - pair.marked_ms


def _seconds(mark: Mark | None) -> list[float | None]:
    times = (mark.burst, mark.voicing_onset) if mark else (None, None)
    return [None if time is None else round(time / SAMPLE_RATE, 6) for time in times]


def _line(pair: Pair, positive_only: bool) -> list[Any]:
    utterance = pair.source.utterance
    word = pair.row["word"] if pair.row else label_at(utterance.words, pair.mark.burst)
    values = (pair.marked_ms, pair.automatic_ms(positive_only), _difference(pair, positive_only))
    return [
        *(str(utterance.path), utterance.speaker, word, pair.phone),
        *(None if value is None else round(value, 4) for value in values),
        *(pair.status, pair.row["doubt"] if pair.row else ""),
        *(*_seconds(pair.mark), *_seconds(pair.automatic(positive_only)), pair.mark.note),
    ]


def _by(name_of: Callable[[Pair], str], pairs: list[Pair], positive_only: bool) -> dict[str, Figures]:
    groups = grouped(pairs, name_of)
    return {name: agreement_of(groups[name], positive_only) for name in sorted(groups)}


def agreement_table(title: str, by_name: dict[str, Figures]) -> Section:
    header = ["", "marks", "missed", *(f"{tolerance} ms" for tolerance in TOLERANCES), "bias", "error", "ICC", "sign"]
    lines = [
        [
            *(name or "no label", each["count"], each["missed"], *each["within_ms"].values()),
            *(each["bias_ms"], each["mean_absolute_error_ms"]),
            *(None if each["icc"] is None else f"{each['icc']:.3f}", each["sign_agreement"]),
        ]
        for name, each in by_name.items()
    ]
    text = "Percent within each tolerance and with the same sign, where a miss is an error. Bias and mean error in ms."
    return Section(title, text, header, lines)


def agreement_clause(each: Figures, by_whom: str = "") -> str:
    """Return the end of a sentence that starts by counting some marked stops."""
    within = each["within_ms"]
    clause = (
        f"{within['5']:.1f}% were measured{by_whom} within 5 ms of the mark and {within['10']:.1f}% within 10 ms, "
        f"counting {each['missed']:,} that were missed as errors"
    )
    if each["icc"] is None:
        return f"{clause}."
    return (
        f"{clause}; among the rest, the mean absolute difference was {each['mean_absolute_error_ms']:.1f} ms, "
        f"the bias {each['bias_ms']:+.1f} ms, and ICC(2,1) {each['icc']:.3f}."
    )


def _methods(summary: Figures, naming: Speakers, corrections: int) -> str:
    """Return the sentences for a methods section. So many of the marks are `corrections` of stopnet's values."""
    count = summary["count"]
    speakers = "" if naming.assumed else f" from {len(summary['by_speaker']):,} speaker(s)"
    what = "The time from burst to voicing" if summary["measure"] == "release_ms" else "Voice onset time"
    sentences = [f"{what} was measured automatically with stopnet {__version__} (models {summary['model_version']})."]
    if corrections:
        which = "The marks" if corrections == count else f"{corrections:,} of the marks"
        sentences.append(
            f"{which} were corrections of stopnet's own guesses, chosen because those were wrong, "
            "so the following figures are no independent test of its agreement with a person."
        )
    stops = "corrected stops" if corrections == count else "manually marked stops"
    sentences.append(f"Of {count:,} {stops}{speakers}, {agreement_clause(summary)}")
    return " ".join(sentences)


def _panel(pair: Pair, positive_only: bool) -> TokenPanel:
    times = [("mark", time) for time in pair.mark.span]
    if automatic := pair.automatic(positive_only):
        edges = {"burst": automatic.burst, "voicing": automatic.voicing_onset}
        times += [(kind, time) for kind, time in edges.items() if time is not None]
    value = pair.automatic_ms(positive_only)
    measured = pair.status if value is None else f"{value:.0f} ms, {pair.status}"
    caption = (
        f"{pair.phone} marked {pair.marked_ms:.0f} ms; automatic: {measured}\n"
        f"{pair.source.utterance.path} at {pair.mark.burst / SAMPLE_RATE:.3f} s"
    )
    return token_panel(caption.strip(), pair.source.audio, times)


def _sections(pairs: list[Pair], summary: Figures, positive_only: bool, naming: Speakers) -> list[Section]:
    differences = np.array([_difference(pair, positive_only) for pair in pairs], dtype=float)
    sections = [
        Section("For a methods section", summary["methods"]),
        agreement_table("Agreement", {"all": summary, "ok rows": summary["ok"]}),
    ]
    found = ~np.isnan(differences)
    if found.sum() > 1:
        means = np.array([pair.marked_ms for pair in pairs]) + differences / 2
        trusted = np.array([pair.status == "ok" for pair in pairs])
        image = figures.bland_altman(means[found], differences[found], trusted[found])
        sections.append(Section("Bland-Altman plot", "The lines are the bias and its 95% limits.", image=image))
    sizes = np.nan_to_num(np.abs(differences), nan=np.inf)
    missed = np.flatnonzero(~found)[: _WORST // 3]
    farthest = [index for index in np.argsort(-sizes, kind="stable") if found[index]]
    worst = [_panel(pairs[index], positive_only) for index in [*missed, *farthest][:_WORST]]
    lines = "Your mark is dashed and green. Stopnet's burst is red, and its voicing onset blue."
    return [
        *sections,
        Section("The worst tokens", lines, tokens=worst),
        agreement_table(f"By {naming.noun}", summary["by_speaker"]),
        agreement_table("By phone", summary["by_phone"]),
    ]


def compare(marked: Marked, models: Models, output: Path) -> Figures:
    """Write `agreement.csv`, `report.html` and `agreement.json` in `output`, and return what the last holds."""
    pairs, heard = _measure_unheard(marked, models)
    left_out = f"The detector was trained on {', '.join(heard)}, so their marks are left out."
    require(pairs or heard, NO_BURSTS)
    require(pairs, f"{left_out} Compare on other speakers, or read the agreement that stopnet adapt printed.")
    pairs, positive_only = settle_signs(pairs)
    warnings = [*marked.warnings, *([left_out] if heard else []), *([POSITIVE_ONLY] if positive_only else [])]
    warnings += [BY_FOLDERS] if marked.naming.assumed else []
    marks = sum(len(each.utterance.marks or ()) for each in marked.sources if each.utterance.speaker not in heard)
    warnings += [f"{marks - len(pairs):,} mark(s) are left out. {NO_BURSTS}"] if marks > len(pairs) else []
    corrections = sum(marked.is_correction(pair.source, pair.mark) for pair in pairs)
    summary: Figures = agreement_of(pairs, positive_only) | {
        "measure": "release_ms" if positive_only else "vot_ms",
        "ok": agreement_of([pair for pair in pairs if pair.status == "ok"], positive_only),
        "by_speaker": _by(lambda pair: pair.source.utterance.speaker, pairs, positive_only),
        "by_phone": _by(lambda pair: pair.phone, pairs, positive_only),
        "corrections": corrections,
        "model_version": models.version,
        "warnings": warnings,
        "skipped": marked.skipped,
    }
    summary["methods"] = _methods(summary, marked.naming, corrections)
    write_csv(output / "agreement.csv", _HEADER, (_line(pair, positive_only) for pair in pairs))
    lead = " ".join(["Each stop was measured without using its mark.", *summary["warnings"]])
    sections = _sections(pairs, summary, positive_only, marked.naming)
    write_page(output / "report.html", "Agreement with your marks", lead, sections)
    write_json(output / "agreement.json", summary)
    return summary
