"""The first stage: from the user's paths to recordings with their labels, leaving stopnet's own outputs aside."""

import functools
from pathlib import Path

from stopnet.annotation.study.folder import Study, is_results_folder
from stopnet.annotation.study.grids import SECOND_NAME
from stopnet.corpus.discovery import is_audio, list_folder
from stopnet.corpus.pairing import Found, find_recordings


def find(paths: list[Path], output: Path | None) -> Found:
    """A results folder that merely lies inside one of `paths` gives no labels, except beside audio."""
    study = Study(output) if output and is_results_folder(output) else None

    @functools.cache
    def written() -> set[Path]:
        entries = study.read_index().entries if study else []
        results = [result for entry in entries if study and (result := study.read_result(entry))]
        return {Path(grid.path) for result in results for grid in result.grids}

    @functools.cache
    def inside_results(folder: Path, root: Path) -> bool:
        between = [parent for parent in (folder, *folder.parents) if parent != root and parent.is_relative_to(root)]
        return any(map(is_results_folder, between)) and not any(map(is_audio, list_folder(folder)))

    @functools.cache
    def within_study(folder: Path) -> Path | None:
        real = folder.resolve()
        return real.relative_to(study.real_directory) if study and real.is_relative_to(study.real_directory) else None

    def is_output(path: Path, root: Path) -> bool:
        if SECOND_NAME.fullmatch(path.name) or inside_results(path.parent, root):
            return True
        folder = within_study(path.parent)
        return folder is not None and folder / path.name in written()

    return find_recordings(paths, is_output)
