"""From the paths that a user types to the runs that they mean."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from stopnet.experiments.comparing.nesting import results_in
from stopnet.experiments.comparing.runs import Run, read_run
from stopnet.experiments.outcome import METRICS, PREDICTIONS
from stopnet.model.storage import FILE_NAME
from stopnet.runtime.errors import require
from stopnet.runtime.progress import say_some

_RUN_FILES = (METRICS, PREDICTIONS, FILE_NAME)


def is_run(folder: Path) -> bool:
    """Say whether a run has written in a folder. It need not have finished."""
    return (folder / METRICS).is_file() or (folder / ".hydra").is_dir()


def is_sweep(folder: Path) -> bool:
    return (folder / "multirun.yaml").is_file()


def runs_in(folder: Path) -> list[Path]:
    """Return the runs directly inside a folder, with a sweep's jobs in the order of their numbers."""
    return sorted(filter(is_run, folder.glob("*/")), key=lambda path: (len(path.name), path))


def _split_system(path: Path) -> tuple[Path, str | None]:
    """Split `RUN:SYSTEM` into its folder and its system. A run's own file, such as its metrics, means its folder."""
    folder, _, system = str(path).rpartition(":")
    if folder and not path.exists() and is_run(Path(folder)):
        return Path(folder), system
    return (path.parent if path.name in _RUN_FILES and path.is_file() else path), None


def names_runs(path: Path) -> bool:
    folder, _ = _split_system(path)
    return is_run(folder) or bool(runs_in(folder))


def _wanted(paths: Sequence[Path]) -> list[tuple[Path, str | None]]:
    """Return each run's folder with any system that was named. A folder of runs stands for those that finished."""
    wanted = []
    for path, system in map(_split_system, paths):
        require(path.exists(), f"{path}: no such run.")
        if is_run(path):
            wanted.append((path, system))
        elif names_runs(path) or (path.is_dir() and not is_sweep(path.parent)):
            inside = runs_in(path) + results_in(path)
            require(inside, f"{path}: holds no run of stopnet train or stopnet evaluate, so it cannot be compared.")
            finished = [folder for folder in inside if (folder / METRICS).is_file()]
            say_some("Left out, since they have not finished", [each for each in inside if each not in finished])
            wanted += [(folder, None) for folder in finished]
    others = [path for path in paths if not names_runs(path)]
    say_some("Left out, since they are not runs", others)
    return wanted


def find_runs(paths: Sequence[Path]) -> dict[str, Run]:
    """Read the runs, and name each by the part of its path that tells it from the others."""
    runs = [read_run(folder, system) for folder, system in _wanted(paths)]
    advice = "To compare two systems of one run, write each as RUN:SYSTEM."
    require(len(runs) > 1, f"A comparison needs at least two finished runs, but found {len(runs)}. {advice}")
    folders = [run.folder.resolve() for run in runs]
    common = len(set.intersection(*(set(folder.parents) for folder in folders)))  # parts that every path starts with
    repeats = Counter(folders)
    named = {}
    for run, folder in zip(runs, folders, strict=True):
        name = "/".join(folder.parts[common:]) + (f":{run.system}" if repeats[folder] > 1 else "")
        require(name not in named, f"{run.folder}: this run was given twice. {advice}")
        named[name] = run
    return named
