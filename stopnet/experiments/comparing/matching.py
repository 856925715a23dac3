"""Finding the tokens or frames that several runs share.

A row is known by its speaker, its recording's name, the time of its label and its phone. None of these depends on a
run's interval, landmarks, seed or folds, or on where the corpus was kept.
"""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple

from stopnet.experiments.comparing.runs import LABEL_EDGES, Run
from stopnet.runtime.errors import StopnetError, require

Recording = tuple[str, ...]  # its speaker, and the last parts of its path
Position = tuple[Recording, tuple[int, ...]]


class Shared(NamedTuple):
    """For each task, the `rows` of each run that all of them score alike, in one order. `warnings` are for the user."""

    rows: dict[str, list[list[int]]]
    warnings: list[str]


def _recordings(runs: Sequence[Run]) -> list[list[Recording]]:
    """Name each row's recording by as few of its path's last parts as tell every run's own recordings apart."""
    sources = [list(zip(run.about["speaker"], run.about["file"], strict=True)) for run in runs]
    distinct = [set(rows) for rows in sources]
    # Windows' rules read the paths of every system.
    paths = {source: PureWindowsPath(source[1]) for each in distinct for source in each}
    for depth in range(1, max(len(path.parts) for path in paths.values()) + 1):
        names = {source: (source[0], *path.with_suffix("").parts[-depth:]) for source, path in paths.items()}
        if all(len({names[source] for source in each}) == len(each) for each in distinct):
            return [[names[source] for source in rows] for rows in sources]
    return [list(rows) for rows in sources]


def _lacks_label_edges(run: Run) -> bool:
    return run.unit == "tokens" and not set(LABEL_EDGES) <= set(run.about)


def _require_same_starts(runs: Sequence[Run], recordings: list[list[Recording]]) -> None:
    """Refuse to match by the start of what was heard, if that differs for a word's stop that every run scored."""
    starts: list[dict[object, set[int]]] = []
    for run, names in zip(runs, recordings, strict=True):
        starts.append(defaultdict(set))
        for *stop, start in zip(names, run.about["phone"], run.about["word"], run.samples("start"), strict=True):
            starts[-1][tuple(stop)].add(start)
    in_all = set.intersection(*map(set, starts))
    if not all(set.intersection(*(each[stop] for each in starts)) for stop in in_all):
        earlier = next(filter(_lacks_label_edges, runs))
        raise StopnetError(
            f"{earlier.folder}: its predictions lack {' and '.join(LABEL_EDGES)}, which stopnet 0.4 and earlier did "
            "not save. Its tokens are known only by where its interval starts, and the other runs' intervals or "
            "landmarks start elsewhere. Run it again to compare it."
        )


def _positions(runs: Sequence[Run]) -> list[dict[Position, int]]:
    """Return each run's row at each position."""
    recordings = _recordings(runs)
    columns: Sequence[str] = ["time"] if runs[0].unit == "frames" else LABEL_EDGES
    if any(map(_lacks_label_edges, runs)):
        _require_same_starts(runs, recordings)
        columns = ["start"]
    positions = []
    for run, names in zip(runs, recordings, strict=True):
        times = zip(*map(run.samples, columns), strict=True)
        positions.append({position: row for row, position in enumerate(zip(names, times, strict=True))})
    return positions


def _why_nothing_is_shared(runs: Sequence[Run]) -> str:
    if not set.intersection(*map(set, _recordings(runs))):
        corpora = "; ".join(f"{run.folder} on {run.metrics.get('corpus')}" for run in runs)
        return f"no recording has the same speaker and name in all of them. They were scored thus: {corpora}."
    if runs[0].unit == "frames":
        return "their frames lie at other times, or their recordings have other labels."
    return "they select other stops, or their recordings have other labels."


def _values(runs: Sequence[Run], column: str, rows: Sequence[int]) -> set[str]:
    return {run.about[column][row] for run, row in zip(runs, rows, strict=True)}


def _matches(runs: Sequence[Run], warnings: list[str]) -> list[list[int]]:
    """Return each shared token's row in every run.

    Files that have one name in different folders are one recording, unless their phones differ at some time.
    """
    positions = _positions(runs)
    in_all = [position for position in positions[0] if all(position in each for each in positions)]
    rows = {position: [each[position] for each in positions] for position in in_all}
    moved = {recording for (recording, _), each in rows.items() if len(_values(runs, "file", each)) > 1}
    relabelled = {position for position, each in rows.items() if len(_values(runs, "phone", each)) > 1}
    namesakes = moved & {recording for recording, _ in relabelled}
    matches = [each for position, each in rows.items() if position not in relabelled and position[0] not in namesakes]
    if not matches:
        raise StopnetError(f"These runs share no {runs[0].unit}: {_why_nothing_is_shared(runs)}")
    if moved - namesakes:
        warnings.append(
            f"The runs read {len(moved - namesakes):,} recordings from different places. They count as the same "
            "recordings, since their speakers, names and labels agree. Their audio was not compared."
        )
    if namesakes:
        warnings.append(f"{len(namesakes):,} recordings are left out, since they share a name but not their labels.")
    return matches


def _task_rows(runs: Sequence[Run], task: str, matches: list[list[int]], warnings: list[str]) -> list[list[int]]:
    """Return the matches that have the same true class in every run. There are none if the task itself differs."""
    truths = [{run.truth[task][row] for run, row in zip(runs, rows, strict=True)} for rows in matches]
    differing = sum(len(truth) > 1 for truth in truths if "" not in truth)
    disagreement = f"{differing:,} {runs[0].unit} have another true class in one run than in another"
    if len({frozenset(run.classes(task)) for run in runs}) > 1:
        classes = "; ".join(f"{run.folder} has {', '.join(run.classes(task))}" for run in runs)
        warnings.append(
            f"The runs have different classes of {task}, and fewer classes make an easier task: {classes}."
            + (f" {disagreement}, and are left out." if differing else "")
        )
    elif differing:
        causes = "as with shuffle_labels, or with another phone set, mapping or feature table"
        warnings.append(f"The task {task} is not compared, since {disagreement}, {causes}.")
        return []
    return [rows for rows, truth in zip(matches, truths, strict=True) if len(truth) == 1 and "" not in truth]


def shared_rows(runs: Sequence[Run]) -> Shared:
    """Match the runs' rows, or refuse if they have no task, token or frame in common."""
    units = {run.unit: run.folder for run in runs}
    kinds = " and ".join(f"{folder} scores {unit}" for unit, folder in units.items())
    require(len(units) == 1, f"Runs on stops cannot be compared with runs on frames: {kinds}.")
    protocols = {run.held_out: run.folder for run in runs}
    kinds = " and ".join(f"{folder} holds out {held_out}" for held_out, folder in protocols.items())
    problem = "Figures within speakers cannot be compared with those on held-out speakers, which is a harder test"
    require(len(protocols) == 1, f"{problem}: {kinds}. Run both with the same protocol.")
    every_task = dict.fromkeys(task for run in runs for task in run.truth)
    tasks = [task for task in every_task if all(task in run.truth for run in runs)]
    by_run = "; ".join(f"{run.folder} has {', '.join(run.truth)}" for run in runs)
    require(tasks, f"These runs have no task in common: {by_run}.")
    warnings = [
        f"The task {task} is not compared, since some runs lack it." for task in every_task if task not in tasks
    ]
    matches = _matches(runs, warnings)
    by_task = {task: _task_rows(runs, task, matches, warnings) for task in tasks}
    rows = {task: [list(each) for each in zip(*kept, strict=True)] for task, kept in by_task.items() if kept}
    require(rows, " ".join([f"These runs share no {runs[0].unit} with the same true class.", *warnings]))
    return Shared(rows, warnings)
