"""Running the stages of annotation, in order, over any number of recordings."""

import contextlib
import functools
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stopnet.annotation.account import Account
from stopnet.annotation.decode import Decoded, decode_ahead
from stopnet.annotation.find import find
from stopnet.annotation.infer import group_samples, group_share
from stopnet.annotation.measure import Measured, measure
from stopnet.annotation.measures import choose_measures
from stopnet.annotation.models import load_models
from stopnet.annotation.options import Options, Shard
from stopnet.annotation.plan import Job, Planner
from stopnet.annotation.save import as_result, save
from stopnet.annotation.study.folder import FolderError, Study
from stopnet.annotation.study.merge import Merged, merge
from stopnet.annotation.study.metadata import Join, Metadata, read_metadata
from stopnet.annotation.study.records import Result, Row
from stopnet.corpus.audio import Audio
from stopnet.corpus.pairing import Recording
from stopnet.corpus.phones import load_phones
from stopnet.devices import choose_device, in_groups
from stopnet.errors import SkippedFiles, StopnetError, require
from stopnet.progress import say_some, track

Location = str | PathLike[str]
Input = Location | np.ndarray | Tensor


@dataclass(frozen=True)
class Summary:
    """A finished run's `account`, its `rows`, and the numbers of all and of `ok` rows in the folder's table."""

    account: Account
    rows: list[Row]
    table_rows: int = 0
    ok_rows: int = 0

    def raise_if_skipped(self) -> None:
        skipped = self.account.skipped
        if skipped:
            counts = f"{len(skipped)} of {self.account.recordings}"
            raise SkippedFiles(f"{counts} recording(s) were skipped. The first was {skipped[0]}", self.rows)


class Annotator:
    """Measures recordings with models that it loads once.

    Args:
        models: Runs, model files or bundled names, each in place of the bundled model of its kind.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        options: Defaults for every call: see `Options`.

    Example:
        >>> annotator = stopnet.Annotator(device="cpu")
        >>> rows = annotator.annotate("recordings", output="results")
        >>> rows = annotator.annotate(samples, sample_rate=44100)
    """

    def __init__(
        self, models: Location | Iterable[Location] = (), device: str | torch.device = "auto", **options: Any
    ) -> None:
        self.options = Options().updated(options)
        self.models = load_models([models] if isinstance(models, str | PathLike) else models, choose_device(device))

    def annotate(self, *inputs: Input, **options: Any) -> list[Row]:
        """The rows of `stops.csv` for audio files, folders or arrays. The options are those of `run`.

        Every recording that can be read is finished, and then `SkippedFiles` is raised if some could not.
        """
        summary = self.run(inputs, **options)
        summary.raise_if_skipped()
        return summary.rows

    __call__ = annotate

    def run(
        self,
        inputs: Iterable[Input],
        output: Location | None = None,
        sample_rate: int | None = None,
        shard: str | tuple[int, int] | None = None,
        prune: bool = False,
        metadata: Location | None = None,
        keep_rows: bool = True,
        **changes: Any,
    ) -> Summary:
        """Annotate `inputs`, and give an account of the run.

        Args:
            inputs: Files and folders, or arrays of samples.
            output: The results folder. Without one, nothing is written.
            sample_rate: In Hz, of the arrays.
            shard: `K/N`, to take only one share of the recordings.
            prune: Whether recordings that no longer exist leave the folder's table.
            metadata: A CSV file whose columns are joined on `speaker` or `file`. The folder remembers it.
            keep_rows: Whether the summary holds the rows.
            changes: To this annotator's `Options`.
        """
        options = self.options.updated(changes)
        share = Shard.parse(shard)
        require(output or not (options.plot or prune), "Plots and pruning need an output folder.")
        if options.phones:
            load_phones(options.phones)  # so that a bad one is refused before any work
        inputs = list(inputs)
        arrays = [item for item in inputs if isinstance(item, np.ndarray | Tensor)]
        paths = [Path(item) for item in inputs if isinstance(item, str | PathLike)]
        require(len(arrays) + len(paths) == len(inputs), "Each input must be a path, a NumPy array or a tensor.")
        require(not (arrays and output), "A results folder holds files. Save the array as one, or give no output.")
        require(bool(arrays) == (sample_rate is not None), "Give sample_rate with arrays of samples, and only then.")

        account = Account(keep_rows)
        array_jobs = [_array_job(number, array, sample_rate or 0, options) for number, array in enumerate(arrays, 1)]
        table = read_metadata(Path(metadata)) if metadata else None
        found = find(paths, Path(output) if output else None)
        places = ", ".join(map(str, paths)) or "no paths"
        require(
            found.recordings or arrays or prune or (table and output and not paths), f"No audio was found in {places}."
        )
        account.unused = found.unused
        account.repeated = found.repeated
        study = Study(Path(output)) if output else None
        table = _remembered(study, table) if study else table
        columns = [measure.name for measure in choose_measures(self.models.places, options.features)]
        jobs = Planner(study, options, self.models.version, account).plan(found.recordings, share, prune)
        try:
            self._work([*jobs, *array_jobs], study, account)
        except BaseException:
            if study:
                with contextlib.suppress(FolderError):  # the first error says more
                    merge(study, columns, account, table)
            raise
        recordings = [*found.recordings, *(job.recording for job in array_jobs)]
        rows = [row for each in recordings for row in account.rows.get(each.audio, [])]
        merged = merge(study, columns, account, table) if study else Merged(0, 0, [])
        if table:
            join = Join(table)
            rows = [row | join.cells(row, str(Path(row["file"]).absolute())) for row in rows]
            say_some(f"{table.path} has no row for these {table.key}s", merged.lacking if study else join.lacking)
        account.tell(guessed=not options.phones, directory=study.directory if study else None)
        return Summary(account, rows, merged.rows, merged.ok_rows)

    def _decoded(self, jobs: list[Job], study: Study | None, account: Account) -> Generator[Decoded, None, None]:
        ahead = group_samples(self.models.device)
        with contextlib.closing(decode_ahead(jobs, study, self.models.version, ahead)) as decodings:
            for job, decoding in track(decodings, "Annotating", len(jobs)):
                try:
                    yield decoding.result()
                except FolderError:
                    raise
                except (StopnetError, OSError) as error:
                    account.skip(job.recording.audio, error, job.asked_for)

    def _finish(self, study: Study | None, measured: Measured) -> tuple[Job, Result | OSError]:
        job = measured.decoded.job
        result = as_result(measured, self.models)
        if not (study and job.entry):
            return job, result
        try:
            return job, save(study, job.entry, measured, result, self.models)
        except OSError as error:
            return job, error

    def _finished(
        self, groups: Iterable[list[Decoded]], study: Study | None
    ) -> Generator[tuple[Job, Result | OSError], None, None]:
        """A thread saves each group while the next is measured. Plots take long, so they stay where Ctrl-C is felt."""
        finish = functools.partial(self._finish, study)
        saver = ThreadPoolExecutor(1)
        saving: Iterable[tuple[Job, Result | OSError]] = ()
        try:
            for group in groups:
                measured = measure(group, self.models, study)
                yield from saving
                if any(each.job.options.plot for each in group):
                    yield from map(finish, measured)
                else:
                    saving = saver.map(finish, measured)
            yield from saving
        finally:
            saver.shutdown(cancel_futures=True)

    def _work(self, jobs: list[Job], study: Study | None, account: Account) -> None:
        decoded = self._decoded(jobs, study, account)
        groups = in_groups(decoded, lambda each: group_share(each.audio), group_samples(self.models.device))
        with contextlib.closing(decoded), contextlib.closing(self._finished(groups, study)) as finished:
            for job, result in finished:
                if isinstance(result, OSError):
                    account.skip(job.recording.audio, result, job.asked_for)
                elif job.asked_for:
                    account.add(job.recording.audio, result, job.phones)
                else:
                    account.corrected_elsewhere += 1
                    account.notices += result.notices


def _remembered(study: Study, given: Metadata | None) -> Metadata | None:
    """The `given` metadata, or else the folder's own, which is read again while its file is there."""
    with study.locked():
        saved = study.read_metadata()
        latest = given or saved
        if saved and not given and Path(saved.path).is_file():
            latest = read_metadata(Path(saved.path))
        if latest and latest != saved:
            study.write_metadata(latest)
    return latest


def _array_job(number: int, samples: np.ndarray | Tensor, rate: int, options: Options) -> Job:
    name = f"array {number}"
    audio = Audio.from_array(name, samples, rate)
    return Job(Recording(Path(name), Path()), replace(options, speaker_pattern=".+"), samples=audio)
