"""Which stop models give `place`, and which have a task of their own, such as the laryngeal series."""

import re

from stopnet.model.model import Model

_PLACE_NAMES = (
    *("labial", "bilabial", "labiodental", "labiovelar", "dental", "alveolar", "postalveolar", "retroflex"),
    *("palatal", "velar", "uvular", "glottal", "coronal", "dorsal"),
)


def task_classes(model: Model) -> list[str]:
    return next(iter(model.labels.values()))


def _are_places(classes: list[str]) -> bool:
    """Say whether most classes have the name of a place. A language may have a few that stopnet has no name for."""
    return 2 * sum(name.casefold() in _PLACE_NAMES for name in classes) > len(classes)


def role_of(model: Model) -> str:
    """Return the kind of bundled model that a model replaces, or else the name of the column that it adds.

    The task `place` has whatever classes its phone set lists. If they are no places, the phone set names the column.
    """
    task = next(iter(model.labels))
    if model.kind != "stops":
        return model.kind
    classes = task_classes(model)
    if task == "identity" and not any(name.startswith("voiced ") for name in classes):
        task = "place"
    if task != "place":
        return task
    phone_set = re.sub(r"\W+", "_", model.settings.get("phones", "own"))
    return "stops" if _are_places(classes) else f"{phone_set}_class"
