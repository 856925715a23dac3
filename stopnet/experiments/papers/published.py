"""The papers' own figures, from `published.yaml`."""

from pathlib import Path
from typing import Any

import yaml

from stopnet.tokens.selection import Selection

PUBLISHED = Path(__file__).with_name("published.yaml")


def read_published() -> dict[str, Any]:
    return yaml.safe_load(PUBLISHED.read_text("utf-8"))


def _row(page: list[dict[str, Any]], table: str, name: str) -> dict[str, Any] | None:
    rows = next(part["rows"] for part in page if part.get("title", "").startswith(table))
    return next((row for row in rows if row["name"] == name), None)


def published_context(selection: Selection, tokens: int) -> str:
    """A sentence on Karjigi & Rao's result for this task, if they have one. `tokens` is the number that we have."""
    page = read_published()["page"]
    result = _row(page, "Table 11:", selection.interval)
    counts = _row(page, "Table 1:", f"{selection.context.upper()} train")
    same_task = selection.interval.startswith(selection.context) and selection.is_by_place and not selection.voiced
    if not (result and counts and same_task):
        return ""
    trained_on = counts["paper"][-1]
    line = f"The paper's product scores {result['paper'][2]} on full TIMIT, from {trained_on:,} training tokens"
    return f"{line}: {trained_on / tokens:.0f} times the {tokens:,} here." if trained_on > 2 * tokens else f"{line}."
