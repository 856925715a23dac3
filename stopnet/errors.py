"""The one exception that stands for a fault in the user's input."""


class StopnetError(ValueError):
    """Bad input. The command line prints the message alone, with no traceback."""


def require(condition: object, message: str) -> None:
    if not condition:
        raise StopnetError(message)
