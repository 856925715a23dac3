"""One table for the jobs of a sweep."""

import json
from pathlib import Path

from stopnet.files import write_csv
from stopnet.report.page import Section, print_table


def summarise(directory: Path, since: float) -> None:
    """Write `summary.csv` from the jobs that finished after the time `since`, and print it."""
    paths = [path for path in directory.glob("*/metrics.json") if path.stat().st_mtime >= since]
    jobs = {
        path.parent.name: json.loads(path.read_text("utf-8"))
        for path in sorted(paths, key=lambda p: (len(p.parent.name), p))
    }
    overrides = {name: dict(text.partition("=")[::2] for text in job["overrides"]) for name, job in jobs.items()}
    keys = dict.fromkeys(key for own in overrides.values() for key in own)
    varied = [key for key in keys if len({own.get(key) for own in overrides.values()}) > 1]
    rows = [
        [
            name,
            *(overrides[name].get(key) for key in varied),
            job["corpus"],
            task,
            system,
            round(score["accuracy"], 2),
            score["count"],
        ]
        for name, job in jobs.items()
        for task, systems in job["scores"].items()
        for system, score in systems.items()
    ]
    if rows:
        header = ["job", *(key.lstrip("+") for key in varied), "corpus", "task", "system", "accuracy", "count"]
        write_csv(directory / "summary.csv", header, rows)
        print_table(Section(f"Sweep summary: {directory / 'summary.csv'}", "", header, rows))
