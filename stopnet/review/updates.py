"""Keeping a study's tables and TextGrids up to date while it is reviewed."""

import os
import subprocess
import sys
import threading
import time

from stopnet.model.own_modules import VARIABLE, allowed
from stopnet.review.verdicts import Json
from stopnet.runtime.progress import say
from stopnet.study.corrections.ledger import LedgerWatch
from stopnet.study.store.folder import Stamp, Study, stamp_of
from stopnet.study.tables.decisions import LEDGER_STATE

_QUIET = 2.0  # seconds without a change, after which an update starts
_LONGEST_WAIT = 30.0  # seconds after which one starts in any case


class Updater(threading.Thread):
    """Runs `stopnet annotate` when the ledger or a TextGrid has changed. Its own process keeps the page quick.

    `problem` is the message with which the last update failed, if it did.
    """

    def __init__(self, study: Study) -> None:
        super().__init__(daemon=True)
        self.study = study
        self.problem = ""
        self._ledger = LedgerWatch(study)
        self._grids = [study.directory / each.grid for each in study.read_index().recordings]
        self._applied = self._stamps()
        self._stopping = threading.Event()

    def _stamps(self) -> tuple[list[Stamp | None], list[Stamp | None]]:
        return self._ledger.stamps, list(map(stamp_of, self._grids))

    @property
    def is_behind(self) -> bool:
        """Whether the tables may lack an entry of the ledger."""
        return self._ledger.stamps != self._applied[0]

    @property
    def state(self) -> Json:
        """What the page says of the tables, with the numbers of decisions that are `waiting` and of `clashes`."""
        return {"is_behind": self.is_behind, "problem": self.problem} | (self.study.read_cached(LEDGER_STATE) or {})

    def update(self) -> None:
        stamps = self._stamps()
        command = [sys.executable, "-m", "stopnet", "annotate", "--device=cpu", f"--output={self.study.directory}"]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "PYTHONIOENCODING": "utf-8", VARIABLE: " ".join(allowed())}
        done = subprocess.run(command, env=environment, capture_output=True, encoding="utf-8", errors="replace")
        if done.returncode and self._stopping.is_set():  # Ctrl-C reached it too
            return
        self._applied = stamps
        self.problem = (done.stderr.strip().splitlines() or ["It was killed."])[-1] if done.returncode else ""
        if self.problem:
            say(f"Your decisions are saved, but the tables could not be brought up to date. {self.problem}")

    def run(self) -> None:
        earlier = self._applied
        settled_at = time.monotonic()
        while not self._stopping.wait(_QUIET):
            stamps = self._stamps()
            is_due = stamps == earlier or time.monotonic() - settled_at > _LONGEST_WAIT
            if stamps != self._applied and is_due:
                self.update()
            if stamps == self._applied:
                settled_at = time.monotonic()
            earlier = stamps

    def stop(self) -> None:
        """End the thread, after any update that is under way."""
        self._stopping.set()
        self.join()
