"""The columns that the model of a task adds. Their names alone say what they are, so a table needs no model."""

import re
from collections.abc import Collection

from torch import Tensor

from stopnet.labels.word_lists import WordList
from stopnet.measuring.batch import StopBatch
from stopnet.measuring.column import Column, likeliest
from stopnet.measuring.columns import SURE_PLACE, UNSURE, is_column, sureness
from stopnet.measuring.models import Models
from stopnet.measuring.tasks import task_classes
from stopnet.measuring.words import DESCRIPTIONS
from stopnet.model.model import KINDS
from stopnet.runtime.errors import require

Tasks = dict[str, list[str]]  # the classes of each task
_CONFIDENCE = "_confidence"


def _probability(task: str, index: int, name: str) -> Column:
    description = f"The calibrated probability that the stop's {task} is {name}."
    return Column(f"{task}_p_{name}", lambda stops: stops.task_probabilities[task][:, index], 4, description)


def _columns_of(task: str, classes: list[str]) -> list[Column]:
    def confidence(stops: StopBatch) -> Tensor:
        return stops.task_probabilities[task].amax(1)

    def answer(stops: StopBatch) -> list[str | None]:
        return likeliest(stops.task_probabilities[task], classes)

    unsure = f"ok, or {UNSURE} without a burst or a {task}{_CONFIDENCE} of {SURE_PLACE}."
    return [
        Column(task, answer, None, f"Your model's likeliest class, from the audio alone: {', '.join(classes)}."),
        Column(task + _CONFIDENCE, confidence, 4, f"The calibrated probability of the class in {task}."),
        Column(f"{task}_status", lambda stops: sureness(confidence(stops), stops), None, unsure),
        *(_probability(task, index, name) for index, name in enumerate(classes)),
    ]


def task_columns(models: Models) -> list[Column]:
    return [column for task, model in models.tasks.items() for column in _columns_of(task, task_classes(model))]


def tasks_in(columns: Collection[str]) -> Tasks:
    """Return the tasks that have columns among those that were measured."""
    tasks = [name for name in columns if name + _CONFIDENCE in columns]
    return {
        task: [name.removeprefix(f"{task}_p_") for name in columns if name.startswith(f"{task}_p_")] for task in tasks
    }


def task_descriptions(tasks: Tasks) -> dict[str, str]:
    return {column.name: column.description for task in tasks.items() for column in _columns_of(*task)}


def check_task_name(task: str) -> None:
    """Refuse a name that cannot head a column of its own in `stops.csv`."""
    require(re.fullmatch(r"\w+", task), f"A task cannot be called {task!r}. Use only letters, digits and underscores.")
    for name in (column.name.lower() for column in _columns_of(task, [])):
        is_taken = is_column(name) or name in (*DESCRIPTIONS, *KINDS)
        problem = f"A task cannot be called {task}, since stopnet has a column or a model {name} of its own"
        require(not is_taken, f"{problem}. Train it under another name, with tokens.classes=NAME.")


def check_list_columns(models: Models, word_list: WordList | None) -> None:
    """Refuse a word list whose cells would overwrite a model's answers."""
    if word_list is None:
        return
    taken = {column.name for column in task_columns(models)}
    for name in word_list.columns:
        problem = f"{word_list.path}: its column {name} has the name of a column that your model adds"
        require(name not in taken, f"{problem}. Rename it in the list, for example to intended_{name}.")
