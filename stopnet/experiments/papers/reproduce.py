"""Both papers' tables on one page, each published figure beside ours. `published.yaml` says which run gives which."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from stopnet.cache import code_version, fingerprint
from stopnet.experiments import pipelines
from stopnet.experiments.settings import Settings
from stopnet.files import write_json
from stopnet.progress import say
from stopnet.report.page import Section, write_page
from stopnet.report.scores import with_interval

PUBLISHED = Path(__file__).with_name("published.yaml")
NOT_COMPARABLE = (
    "Our figures on this page are NOT COMPARABLE with the published ones. They come from the 16-speaker TIMIT sample, "
    "in four speaker folds, where the papers train on 462 speakers and test on others. The folds stand in for the "
    "development, core and full test sets alike. With TIMIT itself, run: stopnet reproduce --timit DIR."
)
Result = dict[str, Any]  # a job's metrics and sections


def _result(settings: Settings, overrides: list[str], path: Path, inputs: str) -> Result:
    """From `path` if the same code has already run this job on the same corpus."""
    key = fingerprint(inputs, repr(settings))
    if not path.exists() or json.loads(path.read_text("utf-8"))["key"] != key:
        outcome = pipelines.run(settings)
        sections = [asdict(section) for section in outcome.sections]
        write_json(path, {"key": key, "overrides": overrides, **outcome.metrics, "sections": sections})
    return json.loads(path.read_text("utf-8"))


def _look_up(result: Result, path: str, stand_ins: dict[str, str]) -> Any:
    """The value at `path`, such as `scores/place/dct`, where a missing key may have a stand-in."""
    node: Any = result
    for key in path.split("/"):
        if key not in node:
            key = next((key.replace(old, new) for old, new in stand_ins.items() if old in key), key)
        if key not in node:
            return None
        node = node[key]
    return node


def _shown(value: Any, style: str) -> str:
    if value is None:
        return "-"
    return with_interval(value) if isinstance(value, dict) else format(value, style)


def _row(
    table: dict[str, Any], row: dict[str, Any], results: dict[str, Result], stand_ins: dict[str, str]
) -> list[Any]:
    job = None if "why" in row else row.get("job", table.get("job"))
    published = dict(zip(table["columns"], row["paper"], strict=False))
    cells = [row["name"]]
    count = None
    for name, path in table["columns"].items():
        ours = _look_up(results[job], path.format(**row), stand_ins) if job else None
        style = ".2g" if name == "p" else table.get("style", ".1f")
        cells += [_shown(published.get(name), ""), _shown(ours, style)]
        if count is None and isinstance(ours, dict):
            count = ours["count"]
    return [*cells, row.get("tokens"), count, row.get("why")]


def _table(table: dict[str, Any], results: dict[str, Result], stand_ins: dict[str, str]) -> Section:
    """A column that is empty throughout is left out."""
    rows = [_row(table, row, results, stand_ins) for row in table["rows"]]
    header = ["", *(f"{name}: {side}" for name in table["columns"] for side in ("paper", "ours"))]
    header += ["count: paper", "count: ours", "not reproducible"]
    used = [column for column in range(len(header)) if any(row[column] not in (None, "-") for row in rows)]
    rows = [[row[column] for column in used] for row in rows]
    return Section(table["title"], table.get("text", ""), [header[column] for column in used], rows)


def reproduce(configure: Callable[[list[str]], Settings], timit: str | None, directory: Path) -> None:
    """`configure` turns `train.py`'s arguments into settings. Finished jobs are kept, so a second run resumes."""
    plan = yaml.safe_load(PUBLISHED.read_text("utf-8"))
    common = ["corpus=timit", f"corpus.root={timit}"] if timit else ["protocol.folds=4"]
    corpus = configure([*common, "corpus.include_sa=true"]).corpus.read()
    inputs = fingerprint(corpus.identity, code_version())
    results = {}
    for number, (name, arguments) in enumerate(plan["jobs"].items(), 1):
        say(f"Job {number} of {len(plan['jobs'])}: {name}")
        overrides = [*arguments.format(**plan["settings"]).split(), *common, "save_model=false"]
        results[name] = _result(configure(overrides), overrides, directory / "jobs" / f"{name}.json", inputs)
    stand_ins = {} if timit else {"_development": "", "_core": "", "train": "all"}
    sections = []
    for part in plan["page"]:
        if "rows" in part:
            sections.append(_table(part, results, stand_ins))
        elif "job" in part:
            of_job = [Section(**section) for section in results[part["job"]]["sections"]]
            sections += [section for section in of_job if any(word in section.title for word in part["sections"])]
        else:
            sections.append(Section(part["title"], part["text"]))
    lead = f"Our figures are from {corpus.title}, on the papers' splits." if timit else NOT_COMPARABLE
    lead += " Brackets hold 95% intervals."
    write_page(directory / "report.html", "The two papers, reproduced", lead, sections)
