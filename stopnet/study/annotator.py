"""Running the stages of annotation, in order, over any number of recordings."""

import contextlib
import functools
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from stopnet.alignment.vocabulary import vocabulary_of
from stopnet.audio.audio import Audio
from stopnet.corpus.discovery import file_identity
from stopnet.corpus.pairing import Recording
from stopnet.labels.aligned import as_names
from stopnet.measuring.columns import Row, choose_columns
from stopnet.measuring.options import Choices, Options, Shard, as_flags, checked, to_reset
from stopnet.measuring.task_columns import check_list_columns, task_columns
from stopnet.measuring.tasks import task_classes
from stopnet.measuring.words import ClipRepetitions, with_repetition, word_columns
from stopnet.phonetics.phones import load_phones
from stopnet.runtime.devices import choose_device
from stopnet.runtime.errors import SkippedFiles, require
from stopnet.runtime.progress import say, say_some
from stopnet.study.dispatch import carry_out
from stopnet.study.find import find
from stopnet.study.jobs import Job
from stopnet.study.models import ModelShelf
from stopnet.study.opening import open_study
from stopnet.study.plan import Plan, name_all, plan_study
from stopnet.study.store.folder import FolderError, Study
from stopnet.study.store.migration import is_results_folder, migrate
from stopnet.study.store.records import KnownRecording
from stopnet.study.survey import surveyed
from stopnet.study.tables.in_memory import requested_rows
from stopnet.study.tables.merge import Merged, TableChoices, merge
from stopnet.study.tables.metadata import Join, Metadata, read_metadata
from stopnet.study.tally import Tally

Location = str | PathLike[str]
Input = Location | np.ndarray | Tensor
_MOST_JOBS = 1024
_TABLES = ("stops", "tracks", "segments")


@dataclass(frozen=True)
class Summary:
    """A finished run's `tally`, its `rows`, and the numbers of all and of `ok` rows in the folder's table.

    `requested` has the number of rows of the folder's `tracks.csv` and `segments.csv`, if it has them.
    """

    tally: Tally
    rows: list[Row]
    table_rows: int = 0
    ok_rows: int = 0
    requested: dict[str, int] = field(default_factory=dict)

    def raise_if_skipped(self) -> None:
        skipped = self.tally.skipped
        if skipped:
            counts = f"{len(skipped)} of {self.tally.recordings}"
            raise SkippedFiles(f"{counts} recording(s) were skipped. The first was {skipped[0]}", self.rows)


class Annotator:
    """Measures recordings with models that it loads once.

    Args:
        models: Runs, model files or bundled names, each in place of the bundled model of its kind. The model of
            another task than place adds its columns instead.
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        jobs: The most cores that share the recordings, as processes. Above 1, a script needs Python's usual guard,
            `if __name__ == "__main__"`.
        options: For every call: see `Options`. A results folder supplies those that are not given.

    Example:
        >>> import stopnet
        >>> from stopnet.corpus.timit import SAMPLE
        >>> annotator = stopnet.Annotator(device="cpu")
        >>> rows = annotator.annotate(SAMPLE / "dr2-faem0" / "sx222.flac")
        >>> rows[0]["phone"], rows[0]["place"]
        ('k', 'velar')
    """

    def __init__(
        self,
        models: Location | Iterable[Location] = (),
        device: str | torch.device = "auto",
        jobs: int = 1,
        **options: Any,
    ) -> None:
        require(
            isinstance(jobs, int) and 1 <= jobs <= _MOST_JOBS, f"--jobs must be from 1 to {_MOST_JOBS}, not {jobs}."
        )
        self._cores = jobs
        self._shelf = ModelShelf([models] if isinstance(models, str | PathLike) else models, choose_device(device))
        self._choices: Choices = checked(options) | {"model": self._shelf.given}
        self.models = self._shelf.models_for(Options().updated(self._choices))
        for task, model in self.models.tasks.items():
            say(f"Your model of {', '.join(task_classes(model))} adds the column {task}, and leaves place as it is.")

    def annotate(self, *inputs: Input, **options: Any) -> list[Row]:
        """Return the rows of `stops.csv`, or of another `table`, for audio files, folders or arrays. See `run`.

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
        by: str | Iterable[str] | None = None,
        reset: str | Iterable[str] | None = None,
        keep_rows: bool = True,
        table: str = "stops",
        **options: Any,
    ) -> Summary:
        """Annotate `inputs`, and return a summary of the run.

        Args:
            inputs: Files and folders, or arrays of samples. Without any, the options apply to the whole of `output`.
            output: The results folder. Without one, nothing is written.
            sample_rate: In Hz, of the arrays.
            shard: `K/N`, to take only one share of the recordings.
            prune: Whether recordings that no longer exist leave the folder's table.
            metadata: A CSV file or a workbook whose columns are joined on `speaker` or `file`.
            by: The columns by which `groups.csv` and the report compare groups.
            reset: The options that go back to their defaults, in place of those that the folder remembers.
            keep_rows: Whether the summary holds the rows.
            table: Whose rows those are: `stops`, `tracks` or `segments`. The last two switch their option on.
            options: These take the place of this annotator's.
        """
        require(table in _TABLES, f"There is no table {table!r}. There are {', '.join(_TABLES)}.")
        is_requested = table != "stops"
        choices = self._choices | checked(options | {table: True} if is_requested else options)
        chosen = Options().updated(choices)
        if choices.get("phones"):
            load_phones(choices["phones"])  # so that a bad one is refused before any work
        vocabulary = vocabulary_of(replace(chosen, carrier=None))  # A carrier may need the folder's list.
        check_list_columns(self.models, vocabulary.word_list)
        inputs = list(inputs)
        arrays = [item for item in inputs if isinstance(item, np.ndarray | Tensor)]
        paths = [Path(item) for item in inputs if isinstance(item, str | PathLike)]
        require(len(arrays) + len(paths) == len(inputs), "Each input must be a path, a NumPy array or a tensor.")
        require(not (arrays and output), "A results folder holds files. Save the array as one, or give no output.")
        require(bool(arrays) == (sample_rate is not None), "Give sample_rate with arrays of samples, and only then.")
        require(output or not (choices.get("plot") or prune or by), "Plots, groups and pruning need an output folder.")
        share = Shard.parse(shard)
        resets = to_reset(reset)
        joined = read_metadata(Path(metadata)) if metadata else None

        study = Study(Path(output)) if output and is_results_folder(Path(output)) else None
        if study:
            migrate(study)
        else:
            self._shelf.models_for(chosen)  # so that places that it lacks are refused before any work
        found = find(paths, study)
        places = ", ".join(map(str, paths)) or "no paths"
        require(found.recordings or arrays or (study and not paths), f"No audio was found in {places}.")
        named = {file_identity(Path(name)) for name in (chosen.words, chosen.dictionary) if name}
        unused = [path for path in found.unused if file_identity(path) not in named]
        tally = Tally(
            keep_rows and not is_requested, keep_rows and is_requested, unused=unused, repeated=found.repeated
        )
        merged = None
        if output:
            study = study or Study(Path(output))
            joined = joined or _remembered_metadata(study, resets)
            tables = self._table_choices(study, choices, resets, joined, list(as_names(by)))
            merged = self._run_in_study(study, found.recordings, choices, resets, share, prune, tables, tally)
        else:
            jobs = [Job(recording=recording, options=chosen) for recording in found.recordings]
            jobs = surveyed(jobs, tally, shard=share, cores=self._cores)
            array_jobs = [_array_job(number, each, sample_rate or 0, chosen) for number, each in enumerate(arrays, 1)]
            jobs += surveyed(array_jobs, tally)
            tally.order = [job.recording.audio for job in jobs]
            carry_out(Plan(measure=jobs), self._shelf.for_job, None, tally, self._cores)

        repetitions = ClipRepetitions()
        clips = (tally.rows.get(audio, []) for audio in tally.order)
        rows = [row for clip in clips for row in with_repetition(clip, repetitions.count(clip))]
        join = Join(joined, {column for row in rows for column in row}) if joined else None
        if is_requested:
            rows, join = requested_rows(table, tally, joined, study)
        elif join:
            rows = [row | join.cells(row, str(Path(row["file"]).absolute())) for row in rows]
        if join:
            say_some(f"{join.metadata.path} has no row for these names", merged.lacking if merged else join.lacking)
        tally.tell(study.directory if study else None)
        return Summary(tally, rows, merged.rows, merged.ok_rows, merged.requested) if merged else Summary(tally, rows)

    def _table_choices(
        self, study: Study, choices: Choices, resets: list[str], metadata: Metadata | None, by: list[str]
    ) -> TableChoices:
        """Check the columns to compare `by` before any work. If none is given, take the folder's."""
        index = study.read_index()
        options = Options(**index.options).updated(choices, resets)
        columns = [column.name for column in choose_columns(self.models.places, options.features, options.tracks)]
        models = self._shelf.loaded(options, study)
        columns += [column.name for column in task_columns(models)]
        if by:
            added = [*word_columns(True, vocabulary_of(options).word_list), "trial"]
            known = [*columns, *added, *(Join(metadata, [*columns, *added]).columns if metadata else ())]
            for name in by:
                require(name in known, f"--by: there is no column {name!r}. There are {', '.join(known)}.")
            by = [_users_column(name, known) if name in columns else name for name in by]
        return TableChoices(columns, metadata, list(dict.fromkeys(by or ([] if "by" in resets else index.by))))

    def _run_in_study(
        self,
        study: Study,
        files: list[Recording],
        choices: Choices,
        resets: list[str],
        shard: Shard,
        prune: bool,
        tables: TableChoices,
        tally: Tally,
    ) -> Merged:
        opened = open_study(study, files, prune, self._cores)
        if not files:
            name_all(opened, lambda options: options.updated(choices, resets), tally)
        tally.take_in(opened.registered, opened.grid_scan.notices, files, prune)
        folders_options = Options(**opened.index.options).updated(choices, resets)
        taken_over: dict[str, None] = {}

        def choose(known: KnownRecording) -> Options:
            options = folders_options if known.options is None else Options(**known.options).updated(choices, resets)
            kept_models = {kind: name for kind, name in options.model.items() if kind not in choices["model"]}
            kept = {name: value for name, value in options.choices.items() if name not in choices}
            taken_over.update(
                (as_flags(*option), None) for option in (kept | {"model": kept_models}).items() if option[1] != {}
            )
            return options

        self._shelf.keep_in(study)
        models_for = functools.partial(self._shelf.for_job, study=study)
        plan = plan_study(opened, choose, models_for, shard, tally, self._cores)
        if taken_over:
            say(f"Taken over from earlier runs: {' '.join(taken_over)}. To go back to a default, give --reset OPTION.")
        finish = functools.partial(merge, study, tables, tally, folders_options.choices, cores=self._cores)
        try:
            carry_out(plan, models_for, opened, tally, self._cores)
            # A review may have added decisions meanwhile, which this run's results would lack.
            if opened.registered.named and opened.ledger.has_changed:
                opened = open_study(study, [])
                again = Tally(keep_rows=False)
                carry_out(plan_study(opened, choose, models_for, shard, again), models_for, opened, again)
        except BaseException:
            with contextlib.suppress(FolderError):  # the first error says more
                finish(opened.ledger.entries)
            raise
        return finish(opened.ledger.entries)


@functools.lru_cache(1, typed=True)
def bundled_annotator(device: torch.device, jobs: int) -> Annotator:
    """Return an annotator that is kept, since loading its models takes four times as long as measuring a sentence."""
    return Annotator(device=device, jobs=jobs)


def _users_column(name: str, columns: list[str]) -> str:
    """Return the column of a user's list or metadata that they called `name`, or else stopnet's column of that name."""
    for column in columns:
        if column.lower() in (f"list_{name}", f"metadata_{name}"):
            say(f"--by {name}: your own column is used, which the table calls {column}.")
            return column
    return name


def _remembered_metadata(study: Study, resets: list[str]) -> Metadata | None:
    """Return the metadata that the folder remembers. It is read again while its file is there."""
    index = study.read_index()
    if index.metadata is None or "metadata" in resets:
        return None
    saved = Metadata(**index.metadata)
    path = Path(study.follow(Path(saved.path).as_posix(), index.location))
    return read_metadata(path) if path.is_file() else saved


def _array_job(number: int, samples: np.ndarray | Tensor, rate: int, options: Options) -> Job:
    name = f"array {number}"
    audio = Audio.from_array(name, samples, rate)
    return Job(recording=Recording(Path(name), Path()), options=replace(options, speaker_pattern=".+"), samples=audio)
