"""`stopnet annotate`."""

import gc
from argparse import Namespace

from stopnet.study.annotator import Annotator


def run(arguments: Namespace) -> None:
    gc.freeze()  # or every collection, and the exit, would walk through all of torch
    gc.set_threshold(50_000)  # a table's rows are many, and none is garbage
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    options = {name: value for name, value in given.items() if name not in ("command", "paths", "model", "device")}
    summary = Annotator(arguments.model, arguments.device).run(arguments.paths, keep_rows=False, **options)
    table = arguments.output / "stops.csv"
    print(f"{summary.table_rows:,} stops, {summary.ok_rows:,} of them ok. The table is {table}, beside report.html")
    summary.raise_if_skipped()
