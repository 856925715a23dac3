"""`stopnet annotate`."""

import gc
from argparse import Namespace

from stopnet.annotation.annotator import Annotator


def run(arguments: Namespace) -> None:
    gc.freeze()  # or every collection, and the exit, would walk through all of torch
    options = {
        key: value for key, value in vars(arguments).items() if key not in ("command", "paths", "model", "device")
    }
    summary = Annotator(arguments.model, arguments.device).run(arguments.paths, keep_rows=False, **options)
    table = arguments.output / "stops.csv"
    print(f"{summary.table_rows:,} stops, {summary.ok_rows:,} of them ok. The table is {table}, beside report.html")
    summary.raise_if_skipped()
