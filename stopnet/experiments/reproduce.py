"""Both papers' tables on one page, each published figure beside ours. `published.yaml` says which run gives which."""

import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from stopnet.cache import fingerprint
from stopnet.experiments import pipelines
from stopnet.experiments.settings import Settings
from stopnet.files import write_json
from stopnet.progress import say
from stopnet.report.page import Section, write_page
from stopnet.report.scores import with_interval

PUBLISHED = Path(__file__).with_name("published.yaml")
PACKAGE = Path(__file__).parents[1]
NOT_COMPARABLE = (
    "Our figures on this page are NOT COMPARABLE with the published ones. They come from the 16-speaker TIMIT sample, "
    "in four speaker folds, where the papers train on 462 speakers and test on others. The folds stand in for the "
    "development, core and full test sets alike. With TIMIT itself, run: stopnet reproduce --timit DIR."
)


def _result(settings: Settings, overrides: list[str], path: Path, inputs: str) -> dict[str, Any]:
    """A job's metrics and sections: from `path` if the same code has already run it on the same corpus."""
    key = fingerprint(inputs, repr(settings))
    if path.exists() and (saved := json.loads(path.read_text("utf-8")))["key"] == key:
        return saved
    outcome = pipelines.run(settings)
    write_json(
        path, {"key": key, "overrides": overrides, **outcome.metrics, "sections": list(map(asdict, outcome.sections))}
    )
    return json.loads(path.read_text("utf-8"))


def _look_up(result: dict[str, Any], path: str, stand_ins: dict[str, str]) -> Any:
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


def _table(table: dict[str, Any], results: dict[str, dict[str, Any]], stand_ins: dict[str, str]) -> Section:
    columns, rows = table["columns"], []
    for row in table["rows"]:
        cells, counts = [row["name"]], []
        published = row["paper"] + [None] * (len(columns) - len(row["paper"]))
        for (name, path), theirs in zip(columns.items(), published, strict=True):
            job = None if "why" in row else row.get("job", table.get("job"))
            ours = _look_up(results[job], path.format(**row), stand_ins) if job else None
            cells += [
                "-" if theirs is None else str(theirs),
                _shown(ours, ".2g" if name == "p" else table.get("style", ".1f")),
            ]
            counts += [ours["count"]] if isinstance(ours, dict) else []
        rows.append([*cells, row.get("tokens"), counts[0] if counts else None, row.get("why")])
    header = [
        "",
        *(f"{name}: {side}" for name in columns for side in ("paper", "ours")),
        "count: paper",
        "count: ours",
        "not reproducible",
    ]
    used = [at for at in range(len(header)) if any(row[at] not in (None, "-") for row in rows)]
    return Section(
        table["title"], table.get("text", ""), [header[at] for at in used], [[row[at] for at in used] for row in rows]
    )


def reproduce(configure: Callable[[list[str]], Settings], timit: str | None, directory: Path) -> None:
    """`configure` turns `train.py`'s arguments into settings. Finished jobs are kept, so a second run resumes."""
    plan = yaml.safe_load(PUBLISHED.read_text("utf-8"))
    common = ["corpus=timit", f"corpus.root={timit}"] if timit else ["protocol.folds=4"]
    corpus = configure([*common, "corpus.include_sa=true"]).corpus.read()
    inputs, results = fingerprint(corpus.identity, sorted(PACKAGE.rglob("*.py"))), {}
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
            own = [Section(**section) for section in results[part["job"]]["sections"]]
            sections += [section for section in own if any(word in section.title for word in part["sections"])]
        else:
            sections.append(Section(part["title"], part["text"]))
    lead = f"Our figures are from {corpus.title}, on the papers' splits." if timit else NOT_COMPARABLE
    write_page(
        directory / "report.html", "The two papers, reproduced", f"{lead} Brackets hold 95% intervals.", sections
    )
