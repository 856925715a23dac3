"""The places that a user chooses, from those that a stop model knows."""

from collections.abc import Sequence

import torch
from torch import Tensor

from stopnet.measuring.tasks import task_classes
from stopnet.model.model import Model
from stopnet.phonetics.places import CORONAL_TASK, is_coronal
from stopnet.runtime.errors import require


def _available_places(model: Model) -> list[str]:
    """Return the places on offer. A sole alveolar class may be called dental, and an extra task adds retroflex."""
    classes = task_classes(model)
    if list(filter(is_coronal, classes)) != ["alveolar"]:
        return classes
    coronals = ["dental", "alveolar", *(["retroflex"] if CORONAL_TASK in model.extra_labels else [])]
    return [name for place in classes for name in (coronals if place == "alveolar" else [place])]


def checked_places(model: Model, wanted: Sequence[str]) -> list[str]:
    """Check the `wanted` places and return them in the model's order, or return its classes if none is wanted."""
    available = _available_places(model)
    for place in wanted:
        require(place in available, f"--places: this model does not know {place!r}. It knows {', '.join(available)}.")
    are_one_class = {"dental", "alveolar"} <= set(wanted) and "dental" not in task_classes(model)
    require(not are_one_class, "--places: this model cannot tell dental from alveolar. Give one of them.")
    return [place for place in available if place in wanted] or task_classes(model)


def needs_coronal_task(model: Model, places: Sequence[str]) -> bool:
    return "retroflex" not in task_classes(model) and "retroflex" in places and sum(map(is_coronal, places)) > 1


def place_probabilities(model: Model, places: Sequence[str], logits: Tensor, coronal_logits: Tensor | None) -> Tensor:
    """Return `(stops, places)` from calibrated logits `(stops, classes)`, given that each stop has one of `places`."""
    classes = task_classes(model)
    log_probabilities = logits[:, [classes.index(place if place in classes else "alveolar") for place in places]]
    if coronal_logits is not None:
        front, retroflex = coronal_logits.log_softmax(1).unbind(1)
        shares = {"dental": front, "alveolar": front, "retroflex": retroflex}
        log_probabilities += torch.stack([shares.get(place, torch.zeros_like(front)) for place in places], dim=1)
    return log_probabilities.softmax(1)
