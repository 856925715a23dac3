"""`stopnet annotate`."""

from argparse import Namespace

from stopnet.annotation.pipeline import annotate


def run(arguments: Namespace) -> None:
    options = {key: value for key, value in vars(arguments).items() if key not in ("command", "model")}
    rows = annotate(models=arguments.model, **options)
    measured = sum(row["status"] == "ok" for row in rows)
    print(f"{len(rows):,} stops, {measured:,} fully measured. The table is {arguments.output / 'stops.csv'}")
