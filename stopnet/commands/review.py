"""`stopnet review`."""

import contextlib
import gc
import os
import sys
import threading
import webbrowser
from argparse import Namespace
from pathlib import Path

from stopnet.review.conditions import Condition
from stopnet.review.queue import Sample
from stopnet.review.review import Review
from stopnet.review.server import listen
from stopnet.review.updates import Updater
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say
from stopnet.study.annotator import Annotator
from stopnet.study.store.folder import Study
from stopnet.study.store.migration import is_results_folder

_LAST_PORT = 65535


def _sample(arguments: Namespace) -> Sample | None:
    rater = " ".join((arguments.rater or "").split())
    require((arguments.blind is None) == (not rater), "Give --blind N and --rater NAME together.")
    if arguments.blind is None:
        return None
    require(arguments.blind > 0, "--blind needs at least one stop.")
    require(rater.casefold() != "stopnet", "A rater needs another name than stopnet.")
    return Sample(arguments.blind, rater, arguments.seed)


def _bring_up_to_date(folder: Path) -> None:
    Annotator(device="cpu").run([], output=folder, keep_rows=False)


def _has_a_screen() -> bool:
    """Without one, Python would start a text browser in the terminal."""
    return sys.platform in ("win32", "darwin") or bool(os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"))


def run(arguments: Namespace) -> None:
    folder = arguments.results
    require(is_results_folder(folder), f"{folder}: is no results folder. Make one with stopnet annotate.")
    require(0 <= arguments.port <= _LAST_PORT, f"--port must be from 0 to {_LAST_PORT}.")
    conditions = [Condition.parse(text) for text in arguments.where]
    sample = _sample(arguments)
    study = Study(folder)
    _bring_up_to_date(folder)
    updater = Updater(study)
    review = Review(study, conditions, sample)
    gc.freeze()  # or a collection would walk through every row while a stop is awaited
    server, address = listen(review, arguments.port, updater)
    progress = review.progress()
    print(f"{progress['done']:,} of {progress['total']:,} stops are reviewed. Open this, and end with Ctrl-C:")
    print(address, flush=True)
    updater.start()
    if arguments.browser and _has_a_screen():
        threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()  # It may wait for the browser.
    with contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()
    updater.stop()
    if updater.is_behind or updater.problem:
        say("Bringing the tables up to date.")
        _bring_up_to_date(folder)
    progress = review.progress()
    print(f"{progress['done']:,} of {progress['total']:,} stops are reviewed. The same command goes on from there.")
