"""The exceptions that stand for a fault in the user's input."""

from typing import Any


class StopnetError(ValueError):
    """Bad input. The command line prints the message alone, with no traceback."""


class SkippedFiles(StopnetError):
    """Some recordings could not be read. `rows` holds the results of all the others."""

    def __init__(self, message: str, rows: list[dict[str, Any]]) -> None:
        super().__init__(message)
        self.rows = rows


class Terminated(KeyboardInterrupt):
    """SIGTERM, as from Slurm. Work stops as it does on Ctrl-C, so what was finished is kept."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise StopnetError(message)
