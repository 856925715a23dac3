"""`stopnet reproduce`."""

from argparse import Namespace

from stopnet.commands.configuration import compose
from stopnet.experiments.papers.reproduce import reproduce


def run(arguments: Namespace) -> None:
    reproduce(compose, arguments.timit, arguments.output)
    print(f"The page is {arguments.output / 'report.html'}")
