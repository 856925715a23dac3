"""A sweep's table of jobs, and its report."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stopnet.experiments.comparing.finding import runs_in
from stopnet.experiments.comparing.nesting import NESTED, Nested, nest
from stopnet.experiments.comparing.runs import read_metrics
from stopnet.experiments.outcome import METRICS
from stopnet.experiments.stops import within_speakers
from stopnet.experiments.validation import fold_validation
from stopnet.report import figures
from stopnet.report.page import Section, print_sections, write_page
from stopnet.report.scores import interval_of
from stopnet.runtime.files import write_csv

_UNSET = "(default)"


@dataclass(frozen=True)
class _Sweep:
    """The metrics of the finished `jobs`, the value in each job of the `swept` settings, and the nested `results`."""

    jobs: dict[str, dict[str, Any]]
    swept: dict[str, dict[str, str]]
    results: list[Nested]

    @property
    def held_out(self) -> str:
        """Return what the jobs held out: speakers, words, or both if the protocol was swept."""
        return " or ".join(sorted(set(map(within_speakers.held_out_in, self.jobs.values()))))

    def common_settings(self, jobs: list[str]) -> str:
        """Return the swept settings that have one value in all of these jobs, as overrides."""
        values = {key: {by_job[job] for job in jobs} for key, by_job in self.swept.items()}
        return " ".join(f"{key}={next(iter(each))}" for key, each in values.items() if len(each) == 1)


def _swept_settings(jobs: dict[str, dict[str, Any]]) -> dict[str, dict[str, str]]:
    settings = {}
    for name, job in jobs.items():
        pairs = [override.partition("=") for override in job["overrides"]]
        settings[name] = {key.lstrip("+"): value for key, _, value in pairs}
    keys = dict.fromkeys(key for values in settings.values() for key in values)
    by_key = {key: {name: values.get(key, _UNSET) for name, values in settings.items()} for key in keys}
    return {key: by_job for key, by_job in by_key.items() if len(set(by_job.values())) > 1}


def _cells(score: dict[str, Any] | None) -> list[float | None]:
    return [round(score["accuracy"], 2), score["count"]] if score else [None, None]


def _summary_table(sweep: _Sweep) -> Section:
    """Return a row for each job, task and system."""
    rows = []
    for name, job in sweep.jobs.items():
        about = [name, *(by_job[name] for by_job in sweep.swept.values()), job["corpus"]]
        for task, systems in job["scores"].items():
            for system, score in systems.items():
                validation = job.get("validation", {}).get(task, {}).get(system)
                majority = score.get("majority")
                scores = [*_cells(score), *_cells(validation), majority and round(majority, 2)]
                rows.append([*about, task, system, *scores])
    header = ["job", *sweep.swept, "corpus", "task", "system", "accuracy", "count"]
    header += ["validation_accuracy", "validation_count", "majority"]
    text = (
        f"This table is summary.csv. Picking its highest accuracy would tune on the test {sweep.held_out}. "
        "A validation accuracy is the mean of a job's folds. With several folds, picking by it would do so too."
    )
    has_results = bool(sweep.results)
    return Section("Every job, task and system", text, header, rows, is_folded=has_results, is_printed=not has_results)


def _test_accuracy(job: dict[str, Any], result: Nested) -> float:
    return statistics.fmean(job["scores"][task][job["default"]]["accuracy"] for task in result.scores)


def _jobs_section(sweep: _Sweep) -> Section:
    rows = []
    for result in sweep.results:
        chosen = Counter(result.choices.values())
        for name in result.jobs:
            job = sweep.jobs[name]
            about = [name, *(by_job[name] for by_job in sweep.swept.values()), job["default"]]
            choice = [f"{chosen[name]} of {chosen.total()}", result.name]
            rows.append([*about, _test_accuracy(job, result), *choice])
    header = ["job", *sweep.swept, "system", "accuracy %", "folds that chose it", "result"]
    text = (
        f"Each accuracy is that of the job's default system on the test {sweep.held_out}. Several tasks are averaged. "
        f"Do not report the highest of them, since picking it would tune on the test {sweep.held_out}."
    )
    return Section("The jobs", text, header, rows, is_printed=True)


def _result_section(sweep: _Sweep, warnings: list[str]) -> Section:
    rows = []
    for result in sweep.results:
        for task, systems in result.scores.items():
            score = systems[NESTED]
            about = [f"{result.name} {sweep.common_settings(result.jobs)}".strip(), len(result.jobs), task]
            rows.append([*about, score["accuracy"], interval_of(score), score[result.held_out], score["count"]])
    header = ["result", "jobs", "task", "accuracy %", "95% interval", sweep.held_out, "count"]
    text = (
        f"Each fold chose the job with the best accuracy on its own validation {sweep.held_out}, and that job was "
        f"scored on the fold's test {sweep.held_out}. Report this accuracy. Its interval is over {sweep.held_out}."
    )
    title = "The sweep's result: nested accuracy" if rows else "The sweep has no nested accuracy"
    return Section(
        title, text if rows else "", header, rows, warning=" ".join(warnings), is_printed=bool(rows or warnings)
    )


def _in_order(dots: dict[str, list[float]]) -> dict[str, list[float]]:
    """Sort a setting's values if they are all numbers. Others stay in the order in which they were swept."""
    try:
        return {value: dots[value] for value in sorted(dots, key=float)}
    except ValueError:
        return dots


def _settings_figure(sweep: _Sweep) -> Section:
    accuracies = {name: _test_accuracy(sweep.jobs[name], result) for result in sweep.results for name in result.jobs}
    panels = {}
    for key, by_job in sweep.swept.items():
        dots = defaultdict(list)
        for name, accuracy in accuracies.items():
            dots[by_job[name]].append(accuracy)
        panels[key] = _in_order(dots)
    with_a_choice = [result for result in sweep.results if len(result.jobs) > 1]
    levels = [statistics.fmean(task[NESTED]["accuracy"] for task in result.scores.values()) for result in with_a_choice]
    text = f"Each dot is one job's accuracy on the test {sweep.held_out}. Small differences between jobs may be chance."
    image = figures.dots_by_setting(panels, levels, "nested accuracy", "accuracy %")
    return Section("Accuracy against each swept setting", text, image=image)


def _choices_section(sweep: _Sweep, result: Nested) -> Section:
    validation = [fold_validation(sweep.jobs[name]) for name in result.jobs]
    rows = [[fold, job, *(by_fold.get(fold) for by_fold in validation)] for fold, job in result.choices.items()]
    header = ["fold", "chosen job", *(f"job {name}" for name in result.jobs)]
    text = f"Each job's accuracy on each fold's validation {result.held_out}, in percent. The earliest job wins a tie."
    return Section(f"What each fold chose: {result.name}", text, header, rows, is_folded=True)


def _warnings(sweep: _Sweep, unfinished: list[str], is_adaptive: bool) -> list[str]:
    warnings = []
    if within := [result.name for result in sweep.results if result.held_out == "words"]:
        warnings.append(f"{', '.join(within)}: {within_speakers.CAVEAT}")
    if len(sweep.results) > 1:
        warnings.append(
            "The jobs differ in their tokens, classes, folds or seed, so a fold cannot choose among them all. Each "
            "group of jobs that agree in these has a result of its own. Report them all, and not only the best."
        )
    nested = {name for result in sweep.results for name in result.jobs}
    if unvalidated := [name for name in sweep.jobs if name not in nested]:
        warnings.append(f"No fold can choose these jobs, which have no validation: {', '.join(unvalidated)}.")
    if unfinished:
        warnings.append(f"These jobs did not finish, and are left out: {', '.join(unfinished)}.")
    if is_adaptive and any(len(result.choices) > 1 for result in sweep.results):
        warnings.append(
            "This sweeper may have proposed its jobs by the validation of all folds, which includes every fold's test "
            f"{sweep.held_out}. The nested accuracy is then optimistic."
        )
    return warnings


def _is_new(path: Path, since: float) -> bool:
    return path.is_file() and path.stat().st_mtime >= since


def summarise(directory: Path, since: float, is_adaptive: bool = False) -> None:
    """Write and print the results of the jobs that finished after the time `since`.

    A sweep `is_adaptive` if its sweeper proposes later jobs by what earlier ones returned.
    """
    folders = runs_in(directory)
    jobs = {folder.name: read_metrics(folder) for folder in folders if _is_new(folder / METRICS, since)}
    if not jobs:
        return
    started = [folder.name for folder in folders if _is_new(folder / ".hydra" / "config.yaml", since)]
    sweep = _Sweep(jobs, _swept_settings(jobs), nest(directory, jobs))
    summary = _summary_table(sweep)
    write_csv(directory / "summary.csv", summary.header, summary.rows)
    sections = [_result_section(sweep, _warnings(sweep, [name for name in started if name not in jobs], is_adaptive))]
    if sweep.results:
        sections += [_settings_figure(sweep)] if sweep.swept else []
        sections += [_jobs_section(sweep), *(_choices_section(sweep, result) for result in sweep.results)]
    sections += [summary] if summary.rows else []
    corpora = " and ".join(dict.fromkeys(job["corpus"] for job in jobs.values()))
    lead = f"{len(jobs)} job(s) on {corpora}. The swept settings are: {', '.join(sweep.swept) or 'none'}."
    write_page(directory / "report.html", "Sweep", lead, sections)
    print_sections([*sections[1:], sections[0]])  # the result is printed last, where it stays in view
    print(f"The sweep's report is {directory / 'report.html'}")
