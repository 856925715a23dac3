"""From the user's paths to recordings with their labels, leaving stopnet's own outputs aside."""

import functools
from pathlib import Path

from stopnet.audio.copies import is_copy
from stopnet.corpus.discovery import is_audio, list_folder
from stopnet.corpus.pairing import Found, find_recordings
from stopnet.study.store.folder import Study
from stopnet.study.store.grids import OUTPUT_NAME
from stopnet.study.store.migration import is_results_folder


def find(paths: list[Path], study: Study | None) -> Found:
    """A results folder that merely lies inside one of `paths` gives no labels, except beside the user's audio."""
    written = {study.real_directory / each.grid for each in study.read_index().recordings} if study else set()
    is_results = functools.cache(is_results_folder)
    real = functools.cache(Path.resolve)

    @functools.cache
    def holds_only_outputs(folder: Path, root: Path) -> bool:
        between = [parent for parent in (folder, *folder.parents) if parent != root and parent.is_relative_to(root)]
        return any(map(is_results, between)) and all(map(is_copy, filter(is_audio, list_folder(folder))))

    @functools.cache
    def is_in_results(folder: Path) -> bool:
        return any(map(is_results, (real(folder), *real(folder).parents)))

    def is_output(path: Path, root: Path) -> bool:
        if is_audio(path):
            return path not in paths and path.suffix == ".wav" and is_in_results(path.parent) and is_copy(path)
        is_ours = OUTPUT_NAME.fullmatch(path.name) or real(path.parent) / path.name in written
        return bool(is_ours) or holds_only_outputs(path.parent, root)

    return find_recordings(paths, is_output)
