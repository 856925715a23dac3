"""The exceptions that stand for a fault in the user's input."""

from typing import Any


class StopnetError(ValueError):
    """An error in the user's input. The command line prints the message alone, with no traceback."""


class SkippedFiles(StopnetError):
    """The error raised when some recordings could not be read. `rows` holds the results of all the others."""

    def __init__(self, message: str, rows: list[dict[str, Any]]) -> None:
        super().__init__(message)
        self.rows = rows


class Terminated(KeyboardInterrupt):
    """The interrupt raised on SIGTERM, as from Slurm. Work stops as on Ctrl-C, so what was finished is kept."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise StopnetError(message)


def is_out_of_memory(error: BaseException) -> bool:
    """Say whether an error means that memory ran out. On a CPU, torch says so only in a `RuntimeError`'s text."""
    phrases = ("out of memory", "can't allocate memory", "not enough memory", "ALLOC_FAILED", "bad_alloc")
    is_torchs = isinstance(error, RuntimeError) and any(phrase in str(error) for phrase in phrases)
    return is_torchs or isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"


def describe_out_of_memory(error: BaseException) -> str:
    if "CUDA" in str(error) or type(error).__name__ == "OutOfMemoryError":
        return "the GPU ran out of memory. Free some, or use the CPU: --device cpu, or trainer.accelerator=cpu."
    return "there is not enough memory. Close other programs, or work on less audio at a time."
