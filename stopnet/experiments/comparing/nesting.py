"""A sweep's result: each fold takes the job that did best on that fold's own validation speakers.

One fold's validation speakers are another's test speakers, so no score that pools the folds may choose a job. The
chosen jobs' predictions make a run of their own, which can be compared with any other. Where only words are held
out, words take the place of speakers in all of this.
"""

import hashlib
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from stopnet.evaluation.metrics import accuracy_over
from stopnet.experiments.comparing.runs import Run, read_run, task_columns
from stopnet.experiments.outcome import METRICS, PREDICTIONS
from stopnet.experiments.stops import within_speakers
from stopnet.experiments.validation import fold_validation
from stopnet.report.scores import Scores
from stopnet.runtime.files import write_csv, write_json

NESTED = "nested"  # the name of the folder that holds the results' folders, and of their system
_HEARD = ("start", "end")


class Nested(NamedTuple):
    """The result of the `jobs` that can stand in for one another. `choices` names the job that each fold took."""

    folder: Path
    jobs: list[str]
    choices: dict[str, str]
    scores: Scores
    held_out: str

    @property
    def name(self) -> str:
        return f"{NESTED}/{self.folder.name}"


def _split_checksum(run: Run) -> str:
    """Return a checksum that is equal for jobs that test and validate the same rows in the same folds.

    The seed deals the validation speakers, so jobs with different seeds never have the same.
    """
    about = {name: cells for name, cells in run.about.items() if name not in _HEARD}
    validated = {
        fold: [scores[task][run.system]["count"] for task in run.truth if task in scores]
        for fold, scores in run.metrics["validation_by_fold"].items()
    }
    digest = hashlib.sha256()
    for part in (run.metrics["seed"], run.held_out, validated, *about.items(), *run.truth.items()):
        digest.update(ascii(part).encode())
    return digest.hexdigest()


def choose_jobs(jobs: dict[str, dict[str, Any]]) -> dict[str, str]:
    """Return the job with the best validation accuracy in each fold, given their metrics. The earliest wins a tie."""
    validation = {name: fold_validation(metrics) for name, metrics in jobs.items()}
    folds = next(iter(jobs.values()))["validation_by_fold"]
    return {fold: max(jobs, key=lambda name: validation[name].get(fold, 0)) for fold in folds}


def _chosen_predictions(directory: Path, folder: Path, choices: dict[str, str], metrics: dict[str, Any]) -> Run:
    """Gather each fold's rows from the job that it chose, reading one job at a time."""
    nested = Run(folder, NESTED, metrics, defaultdict(list), defaultdict(list), defaultdict(list))
    for job in dict.fromkeys(choices.values()):
        run = read_run(directory / job)
        rows = [row for row, fold in enumerate(run.about["fold"]) if choices[fold] == job]
        for part, whole in ((run.about, nested.about), (run.truth, nested.truth), (run.predicted, nested.predicted)):
            for name, cells in part.items():
                whole[name] += [cells[row] for row in rows]
        nested.about["job"] += [job] * len(rows)
    return nested


def _write_predictions(run: Run) -> None:
    columns = dict(run.about)
    for task in run.truth:
        true, said = task_columns(run.unit, task, run.system)
        columns |= {true: run.truth[task], said: run.predicted[task]}
    write_csv(run.folder / PREDICTIONS, list(columns), zip(*columns.values(), strict=True))


def _nest(directory: Path, folder: Path, jobs: dict[str, dict[str, Any]]) -> Nested:
    """Score the jobs' nested choice, and save it in `folder` as a run."""
    choices = choose_jobs(jobs)
    first = next(iter(jobs.values()))
    about = {"experiment": NESTED, "corpus": first["corpus"], "seed": first["seed"], "default": NESTED}
    about |= {key: first[key] for key in within_speakers.DETAILS if key in first}
    run = _chosen_predictions(directory, folder, choices, about)
    groups = run.groups()
    scores = {}
    for task, truth in run.truth.items():
        if scored := [row for row, true in enumerate(truth) if true]:
            score = accuracy_over(run.held_out, run.correct(task)[scored], groups[scored])
            scores[task] = {NESTED: score | {"labels": first["scores"][task][first["default"]]["labels"]}}
    _write_predictions(run)
    write_json(folder / METRICS, about | {"scores": scores, "jobs": list(jobs), "choices": choices})
    return Nested(folder, list(jobs), choices, scores, run.held_out)


def results_in(directory: Path) -> list[Path]:
    """Return the folders of a sweep's results. They lie deeper than its jobs, so `*/metrics.json` finds only jobs."""
    return sorted(path.parent for path in directory.glob(f"{NESTED}/result*/{METRICS}"))


def nest(directory: Path, jobs: dict[str, dict[str, Any]]) -> list[Nested]:
    """Return a result for each group of `jobs` with the same tokens and folds, in place of any earlier sweep's.

    `jobs` holds each job's metrics by the name of its folder. A job that was not validated is in no group.
    """
    for folder in results_in(directory):
        (folder / METRICS).unlink(missing_ok=True)
        (folder / PREDICTIONS).unlink(missing_ok=True)
    groups: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
    for name, metrics in jobs.items():
        if metrics.get("validation_by_fold"):
            groups[_split_checksum(read_run(directory / name))][name] = metrics
    names = ["result"] if len(groups) == 1 else [f"result-{index}" for index in range(len(groups))]
    folders = [directory / NESTED / name for name in names]
    return [_nest(directory, folder, group) for folder, group in zip(folders, groups.values(), strict=True)]
