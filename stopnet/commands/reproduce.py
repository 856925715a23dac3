"""`stopnet reproduce`."""

from argparse import Namespace

from stopnet.commands.configuration import compose
from stopnet.experiments.papers.reproduce import Corpora, reproduce


def run(arguments: Namespace) -> None:
    reproduce(compose, Corpora(arguments.timit, arguments.marathi, arguments.marks), arguments.output)
    print(f"The page is {arguments.output / 'report.html'}")
