"""`stopnet annotate`."""

from argparse import Namespace

import torch

from stopnet.runtime.limits import usable_cores
from stopnet.study.annotator import Annotator
from stopnet.study.tables.requested import SEGMENTS


def run(arguments: Namespace) -> None:
    given = {name: value for name, value in vars(arguments).items() if value is not None}
    cores = given.pop("jobs", usable_cores())
    options = {name: value for name, value in given.items() if name not in ("command", "paths", "model", "device")}
    annotator = Annotator(arguments.model, arguments.device, jobs=cores)
    torch.set_num_threads(cores)
    summary = annotator.run(arguments.paths, keep_rows=False, **options)
    table = arguments.output / "stops.csv"
    print(f"{summary.table_rows:,} stops, {summary.ok_rows:,} of them ok. The table is {table}, beside report.html")
    for name, count in summary.requested.items():
        noun = "phones" if name == SEGMENTS else "rows"
        print(f"{arguments.output / name} has {count:,} {noun}.")
    summary.raise_if_skipped()
