"""Reading back the `metrics.csv` that Lightning wrote for each gradient run."""

import csv
from collections import defaultdict
from pathlib import Path

History = dict[int, dict[str, float]]  # each epoch's logged values


def read_history(folder: Path) -> History:
    """A resumed run has a version for each attempt. Where they overlap, the later one holds."""
    paths = sorted(folder.glob("version_*/metrics.csv"), key=lambda path: (len(path.parent.name), path))
    history: History = defaultdict(dict)
    for path in paths:
        with path.open(newline="", encoding="utf-8") as file:
            for row in csv.DictReader(file):
                if epoch := row.pop("epoch", ""):
                    history[int(epoch)] |= {name: float(value) for name, value in row.items() if name and value}
    return dict(history)
