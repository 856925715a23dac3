"""Both papers' tables on one page, each published figure beside ours. `published.yaml` says which run gives which."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from stopnet.experiments import pipelines
from stopnet.experiments.papers.published import read_published
from stopnet.experiments.settings import Settings
from stopnet.report.page import Section, write_page
from stopnet.report.scores import MAJORITY, with_interval
from stopnet.runtime.cache import code_version, fingerprint
from stopnet.runtime.errors import StopnetError, require
from stopnet.runtime.files import write_json
from stopnet.runtime.progress import say

NOT_COMPARABLE = (
    "Our figures on this page are NOT COMPARABLE with the published ones. They come from the 16-speaker TIMIT sample, "
    "in four speaker folds, where the papers train on 462 speakers and test on others. The folds stand in for the "
    "development, core and full test sets alike. With TIMIT itself, run: stopnet reproduce --timit DIR."
)
NO_MARATHI = "the paper's recordings were never published: give yours with --marathi"
NO_MARKS = "needs VOT marks in the Marathi corpus: give --marks"
Result = dict[str, Any]  # a job's metrics and sections, or `why` it has none
Configure = Callable[[list[str]], Settings]


@dataclass(frozen=True)
class Corpora:
    """The user's folders. `marks` names the tier of VOT marks in the Marathi TextGrids."""

    timit: str | None = None
    marathi: str | None = None
    marks: str | None = None

    def __post_init__(self) -> None:
        require(self.marathi or not self.marks, "--marks is a tier of the Marathi corpus, so it needs --marathi.")

    @property
    def english_overrides(self) -> list[str]:
        return ["corpus=timit", f"corpus.root={self.timit}"] if self.timit else ["protocol.folds=4"]

    @property
    def marathi_overrides(self) -> list[str]:
        return [f"corpus.root={self.marathi}", *([f"corpus.marks={self.marks}"] if self.marks else [])]


def _result(settings: Settings, overrides: list[str], path: Path, inputs: str) -> Result:
    """From `path` if the same code has already run this job on the same corpus."""
    key = fingerprint(inputs, code_version(), repr(settings))
    if not path.exists() or json.loads(path.read_text("utf-8"))["key"] != key:
        outcome = pipelines.run(settings)
        sections = [asdict(section) for section in outcome.sections]
        write_json(path, {"key": key, "overrides": overrides, **outcome.metrics, "sections": sections})
    return json.loads(path.read_text("utf-8"))


def _run_jobs(plan: dict[str, Any], configure: Configure, corpora: Corpora, directory: Path) -> dict[str, Result]:
    """A Marathi corpus may lack some of the paper's tokens, so a job that it cannot serve does not stop the others."""
    english = fingerprint(configure([*corpora.english_overrides, "corpus.include_sa=true"]).corpus.read().identity)
    marathi = ""
    if corpora.marathi:
        marathi = fingerprint(configure(["experiment=marathi_cv", *corpora.marathi_overrides]).corpus.read().identity)
    results: dict[str, Result] = {}
    for number, (name, arguments) in enumerate(plan["jobs"].items(), 1):
        in_marathi = name.startswith("marathi")
        if in_marathi and not corpora.marathi:
            results[name] = {"why": NO_MARATHI}
            continue
        if "landmarks=marks" in arguments and not corpora.marks:
            results[name] = {"why": NO_MARKS}
            continue
        say(f"Job {number} of {len(plan['jobs'])}: {name}")
        corpus = corpora.marathi_overrides if in_marathi else corpora.english_overrides
        overrides = [*arguments.format(**plan["settings"]).split(), *corpus, "save_model=false"]
        path = directory / "jobs" / f"{name}.json"
        try:
            results[name] = _result(configure(overrides), overrides, path, marathi if in_marathi else english)
        except StopnetError as error:
            if not in_marathi:
                raise
            say(f"The job {name} is left out. {error}")
            results[name] = {"why": str(error)}
    return results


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
    result = {"why": row["why"]} if "why" in row else results[row.get("job") or table["job"]]
    published = dict(zip(table["columns"], row["paper"], strict=False))
    cells = [row["name"]]
    score: dict[str, Any] = {}
    for name, path in table["columns"].items():
        ours = None if "why" in result else _look_up(result, path.format(**row), stand_ins)
        style = ".2g" if name == "p" else table.get("style", ".1f")
        cells += [_shown(published.get(name), ""), _shown(ours, style)]
        if not score and isinstance(ours, dict):
            score = ours
    return [*cells, score.get("majority"), row.get("tokens"), score.get("count"), result.get("why")]


def _table(table: dict[str, Any], results: dict[str, Result], stand_ins: dict[str, str]) -> Section:
    """A column that is empty throughout is left out."""
    rows = [_row(table, row, results, stand_ins) for row in table["rows"]]
    header = ["", *(f"{name}: {side}" for name in table["columns"] for side in ("paper", "ours"))]
    header += [f"{MAJORITY}: ours", "count: paper", "count: ours", "not reproduced"]
    used = [column for column in range(len(header)) if any(row[column] not in (None, "-") for row in rows)]
    rows = [[row[column] for column in used] for row in rows]
    return Section(table["title"], table.get("text", ""), [header[column] for column in used], rows)


def _sections(part: dict[str, Any], results: dict[str, Result], stand_ins: dict[str, str]) -> list[Section]:
    """A part of the page is a table, a paragraph, or some sections of a job's own report."""
    if "rows" in part:
        return [_table(part, results, stand_ins)]
    if "job" not in part:
        return [Section(part["title"], part["text"])]
    result = results[part["job"]]
    heading = [Section(part["title"], result.get("why", ""))] if "title" in part else []
    of_job = [Section(**section) for section in result.get("sections", [])]
    return heading + [section for section in of_job if any(word in section.title for word in part["sections"])]


def reproduce(configure: Configure, corpora: Corpora, directory: Path) -> None:
    """`configure` turns `train.py`'s arguments into settings. Finished jobs are kept, so a second run resumes."""
    plan = read_published()
    results = _run_jobs(plan, configure, corpora, directory)
    stand_ins = {} if corpora.timit else {"_development": "", "_core": "", "train": "all"}
    sections = [section for part in plan["page"] for section in _sections(part, results, stand_ins)]
    lead = "Our English figures are from your TIMIT, on the papers' splits." if corpora.timit else NOT_COMPARABLE
    if corpora.marathi:
        lead += " Our Marathi figures are from your corpus, and not from the paper's recordings."
    write_page(
        directory / "report.html", "The two papers, reproduced", f"{lead} Brackets hold 95% intervals.", sections
    )
