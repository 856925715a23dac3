"""The figures and the report of `stopnet compare RUN RUN...`. The speaker is the unit of every interval and test."""

import itertools
import shlex
from pathlib import Path
from typing import Any

from stopnet.evaluation.metrics import accuracy_over_speakers, holm, paired_difference
from stopnet.evaluation.splits import number
from stopnet.experiments.comparing.finding import is_sweep
from stopnet.experiments.comparing.matching import Shared, shared_rows
from stopnet.experiments.comparing.runs import Run
from stopnet.report.page import Section, print_sections, write_page
from stopnet.report.scores import interval_of
from stopnet.runtime.files import write_json

Figures = dict[str, Any]


def _task_figures(runs: dict[str, Run], task: str, rows: list[list[int]]) -> tuple[Figures, list[Figures]]:
    """Return each run's score on its shared `rows`, and the difference of each pair of runs."""
    first_run = next(iter(runs.values()))
    speakers = number([first_run.about["speaker"][row] for row in rows[0]])
    correct = {name: run.correct(task)[each] for (name, run), each in zip(runs.items(), rows, strict=True)}
    scores = {
        name: accuracy_over_speakers(correct[name], speakers)
        | {"left_out": sum(map(bool, run.truth[task])) - len(speakers)}
        for name, run in runs.items()
    }
    pairs = [
        {"task": task, "first": first, "second": second} | paired_difference(correct[first], correct[second], speakers)
        for first, second in itertools.combinations(runs, 2)
    ]
    return scores, pairs


def _cautions(runs: dict[str, Run], pairs: list[Figures]) -> list[str]:
    cautions = []
    if any(pair["interval"] is None for pair in pairs):
        cautions.append("With fewer than six speakers, no difference can be significant, and it has no interval.")
    if sum(is_sweep(folder.parent) for folder in {run.folder.resolve() for run in runs.values()}) > 1:
        cautions.append(
            "The best of a sweep's jobs here was picked on its test speakers. "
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
    return {
        "unit": next(iter(runs.values())).unit,
        "runs": {name: {"folder": str(run.folder), "system": run.system} for name, run in runs.items()},
        "scores": scores,
        "pairs": pairs,
        "warnings": shared.warnings + _cautions(runs, pairs),
    }


def _accuracy_section(figures: Figures) -> Section:
    unit = figures["unit"]
    header = ["task", "run", "system", "accuracy %", "95% interval", "speakers", f"shared {unit}", "left out"]
    rows = []
    for task, scores in figures["scores"].items():
        for name, score in scores.items():
            counts = [score["speakers"], score["count"], score["left_out"]]
            rows.append([task, name, figures["runs"][name]["system"], score["accuracy"], interval_of(score), *counts])
    text = (
        f"Only the {unit} that every run scored count. A run's other {unit} are left out. "
        "The intervals are over speakers."
    )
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
        "The test is a two-sided paired permutation test, in which whole speakers swap runs. "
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
