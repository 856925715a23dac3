"""The figures and the report of `stopnet compare RUN RUN...`.

The unit of every interval and test is what the runs held out: the speaker, or the word in runs within speakers.
"""

import itertools
import shlex
from pathlib import Path
from typing import Any

from stopnet.evaluation.metrics import accuracy_over, holm, paired_difference
from stopnet.experiments.comparing.finding import is_sweep
from stopnet.experiments.comparing.matching import Shared, shared_rows
from stopnet.experiments.comparing.runs import Run
from stopnet.experiments.stops import within_speakers
from stopnet.report.page import Section, print_sections, write_page
from stopnet.report.scores import interval_of
from stopnet.runtime.files import write_json

Figures = dict[str, Any]


def _task_figures(runs: dict[str, Run], task: str, rows: list[list[int]]) -> tuple[Figures, list[Figures]]:
    """Return each run's score on its shared `rows`, and the difference of each pair of runs."""
    first_run = next(iter(runs.values()))
    groups = first_run.groups()[rows[0]]
    correct = {name: run.correct(task)[each] for (name, run), each in zip(runs.items(), rows, strict=True)}
    scores = {
        name: accuracy_over(run.held_out, correct[name], groups)
        | {"left_out": sum(map(bool, run.truth[task])) - len(groups)}
        for name, run in runs.items()
    }
    pairs = [
        {"task": task, "first": first, "second": second} | paired_difference(correct[first], correct[second], groups)
        for first, second in itertools.combinations(runs, 2)
    ]
    return scores, pairs


def _cautions(runs: dict[str, Run], pairs: list[Figures]) -> list[str]:
    held_out = next(iter(runs.values())).held_out
    cautions = []
    if any(pair["interval"] is None for pair in pairs):
        cautions.append(
            f"With fewer than six {held_out}, no difference can be significant, and it has no interval. "
            f"Nor has a difference that is the same for all {held_out}, since they cannot show how it varies."
        )
    if sum(is_sweep(folder.parent) for folder in {run.folder.resolve() for run in runs.values()}) > 1:
        cautions.append(
            f"The best of a sweep's jobs here was picked on its test {held_out}. "
            "The sweep's result is the nested accuracy in its own report."
        )
    return cautions


def comparison_figures(runs: dict[str, Run], shared: Shared) -> Figures:
    """Return the contents of `comparison.json`."""
    scores = {}
    pairs = []
    for task, rows in shared.rows.items():
        scores[task], task_pairs = _task_figures(runs, task, rows)
        pairs += task_pairs
    for pair, corrected in zip(pairs, holm([pair["p"] for pair in pairs]), strict=True):
        pair["corrected_p"] = corrected
    first_run = next(iter(runs.values()))
    return {
        "unit": first_run.unit,
        "within_speakers": first_run.is_within_speakers,
        "interval_over": first_run.held_out,
        "runs": {name: {"folder": str(run.folder), "system": run.system} for name, run in runs.items()},
        "scores": scores,
        "pairs": pairs,
        "warnings": shared.warnings + _cautions(runs, pairs),
    }


def _accuracy_section(figures: Figures) -> Section:
    unit = figures["unit"]
    held_out = figures["interval_over"]
    header = ["task", "run", "system", "accuracy %", "95% interval", held_out, f"shared {unit}", "left out"]
    rows = []
    for task, scores in figures["scores"].items():
        for name, score in scores.items():
            counts = [score[held_out], score["count"], score["left_out"]]
            rows.append([task, name, figures["runs"][name]["system"], score["accuracy"], interval_of(score), *counts])
    text = f"Only the {unit} that every run scored count. A run's other {unit} are left out. "
    text += within_speakers.CAVEAT if figures["within_speakers"] else "The intervals are over speakers."
    return Section(f"Accuracy on the shared {unit}", text, header, rows, is_printed=True)


def _difference_section(figures: Figures) -> Section:
    pairs = figures["pairs"]
    rows = []
    for pair in pairs:
        interval = "{:+.1f} to {:+.1f}".format(*pair["interval"]) if pair["interval"] else "none"
        p_values = [f"{pair['p']:.2g}", f"{pair['corrected_p']:.2g}"]
        rows.append([pair["task"], pair["first"], pair["second"], f"{pair['difference']:+.1f}", interval, *p_values])
    text = (
        "The difference is the first run's accuracy less the second's, in points. "
        f"The test is a two-sided paired permutation test, in which whole {figures['interval_over']} swap runs. "
    )
    if len(pairs) > 1:
        text += f"Judge by the corrected p, which is Holm's for all {len(pairs)} tests. The intervals are uncorrected."
    else:
        text += "One test needs no correction."
    header = ["task", "first", "second", "difference", "95% interval", "p", "corrected p"]
    return Section("Paired differences", text, header, rows, warning=" ".join(figures["warnings"]), is_printed=True)


def _runs_section(runs: dict[str, Run]) -> Section:
    rows = []
    for name, run in runs.items():
        about = [run.metrics.get("experiment"), run.metrics.get("corpus"), str(run.metrics.get("seed", ""))]
        overrides = shlex.join(run.metrics.get("overrides", []))
        rows.append([name, str(run.folder), *about, len(set(run.about["fold"])), overrides])
    text = "The test compares these runs as they came out. Another seed would give each of them other predictions."
    header = ["run", "folder", "experiment", "corpus", "seed", "folds", "overrides"]
    return Section("The runs", text, header, rows, is_prose=True)


def compare_runs(runs: dict[str, Run], output: Path | None) -> None:
    """Print the comparison of the named runs, and write it to any `output` folder."""
    figures = comparison_figures(runs, shared_rows(list(runs.values())))
    sections = [_accuracy_section(figures), _difference_section(figures), _runs_section(runs)]
    print_sections(sections)
    if output:
        lead = f"{len(runs)} runs are compared on the held-out {figures['unit']} that they share."
        write_page(output / "report.html", "Comparison of runs", lead, sections)
        write_json(output / "comparison.json", figures)
        print(f"Results are in {output}")
