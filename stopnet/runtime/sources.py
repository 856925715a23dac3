"""Finding the files of a user's code. `modulefinder` cannot, since it fails on a folder without `__init__.py`."""

import ast
import functools
import inspect
from collections.abc import Iterator
from pathlib import Path

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}


def _imports(path: Path, root: Path) -> Iterator[tuple[Path, list[str]]]:
    """Yield the parts of each name that a file imports, with the folder in which that name starts."""
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):  # Python cannot import such a file, so it imports nothing.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((root, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            folder = path.parents[node.level - 1] if node.level else root
            module = node.module.split(".") if node.module else []
            yield from ((folder, [*module, alias.name]) for alias in node.names)


def _files_on_the_way(folder: Path, parts: list[str]) -> Iterator[Path]:
    """Yield the files that Python runs to import a dotted name from a `folder`."""
    for part in parts:
        candidates = (folder / f"{part}.py", folder / part / "__init__.py")
        yield from filter(Path.is_file, candidates)
        folder /= part


@functools.cache
def source_files(kind: type) -> list[Path]:
    """Return the file of a class, and the user's own files that it imports from the same folder or package."""
    path = Path(inspect.getfile(kind)).absolute()
    if _LIBRARY_FOLDERS.intersection(path.parts):
        return [path]
    root = path.parents[kind.__module__.count(".") + (path.stem == "__init__")]
    found = {path, *_files_on_the_way(root, kind.__module__.split("."))}
    unread = list(found)
    while unread:
        for folder, parts in _imports(unread.pop(), root):
            new = set() if parts[0] == "stopnet" else set(_files_on_the_way(folder, parts)) - found
            found |= new
            unread += new
    return sorted(found)
