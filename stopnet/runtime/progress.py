"""Progress and notices, on standard error."""

import functools
import time
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

T = TypeVar("T")
LOG_SECONDS = 10
EXAMPLES = 10

console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)
_bars = Progress(
    *Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn(), console=console, transient=True
)
_held: list[str] | None = None


def hold_messages() -> list[str]:
    """Collect later messages in the returned list and show no progress, for a process on another's terminal."""
    global _held
    _held = []
    return _held


def say(message: str) -> None:
    if _held is None:
        console.print(message)
    else:
        _held.append(message)


@functools.cache
def say_once(message: str) -> None:
    say(message)


def say_some(heading: str, items: Sequence[object], rest: str = "") -> None:
    """List the first few `items`, if there are any. `rest` may say where the others are listed."""
    if not items:
        return
    lines = [f"{heading} ({len(items):,}):", *(f"  {item}" for item in items[:EXAMPLES])]
    if len(items) > EXAMPLES:
        lines.append(f"  and {len(items) - EXAMPLES:,} more{rest}")
    say("\n".join(lines))


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Show a bar on a terminal, or a line every few seconds in a log. Calls may nest."""
    if _held is not None:
        yield from items
        return
    total = len(items) if isinstance(items, Sized) else total
    task = _bars.add_task(description, total=total)
    is_terminal = console.is_terminal
    if is_terminal:
        _bars.start()
    logged = time.monotonic()
    try:
        for done, item in enumerate(items, 1):
            yield item
            if is_terminal:
                _bars.advance(task)
            elif time.monotonic() - logged > LOG_SECONDS:
                say(f"{description}: {done}" + (f"/{total}" if total else ""))
                logged = time.monotonic()
    finally:
        _bars.remove_task(task)
        if not _bars.tasks and _bars.live.is_started:
            _bars.stop()
