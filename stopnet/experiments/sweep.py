"""One table for the jobs of a sweep."""

import json
from pathlib import Path
from typing import Any

from stopnet.report.page import Section, print_table
from stopnet.runtime.files import write_csv


def _settings(overrides: list[str]) -> dict[str, str]:
    pairs = [override.partition("=") for override in overrides]
    return {key.lstrip("+"): value for key, _, value in pairs}


def _cells(score: dict[str, Any] | None) -> list[float | None]:
    return [round(score["accuracy"], 2), score["count"]] if score else [None, None]


def summarise(directory: Path, since: float) -> None:
    """Write `summary.csv` from the jobs that finished after the time `since`, and print it."""
    paths = [path for path in directory.glob("*/metrics.json") if path.stat().st_mtime >= since]
    paths.sort(key=lambda path: (len(path.parent.name), path))
    jobs = {path.parent.name: json.loads(path.read_text("utf-8")) for path in paths}
    settings = {name: _settings(job["overrides"]) for name, job in jobs.items()}
    keys = dict.fromkeys(key for values in settings.values() for key in values)
    varied = [key for key in keys if len({values.get(key) for values in settings.values()}) > 1]
    rows = []
    for name, job in jobs.items():
        about = [name, *(settings[name].get(key) for key in varied), job["corpus"]]
        for task, systems in job["scores"].items():
            for system, score in systems.items():
                validation = job.get("validation", {}).get(task, {}).get(system)
                majority = score.get("majority")
                rows.append(
                    [*about, task, system, *_cells(score), *_cells(validation), majority and round(majority, 2)]
                )
    if rows:
        header = [
            "job",
            *varied,
            "corpus",
            "task",
            "system",
            "accuracy",
            "count",
            "validation_accuracy",
            "validation_count",
            "majority",
        ]
        write_csv(directory / "summary.csv", header, rows)
        print_table(Section(f"Sweep summary: {directory / 'summary.csv'}", "", header, rows))
        print("Choose a job by its validation_accuracy, and report that job's accuracy.")
