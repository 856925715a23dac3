"""The models that a folder's recordings are measured with. It keeps a copy of each that is not bundled."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike

import torch

from stopnet.measuring.models import Models, load_models
from stopnet.measuring.options import Options
from stopnet.measuring.places import checked_places
from stopnet.measuring.task_columns import check_task_name
from stopnet.measuring.tasks import role_of
from stopnet.model.model import KINDS, Model
from stopnet.model.storage import BUNDLED, load_model, model_path
from stopnet.phonetics.places import CORONAL_TASK
from stopnet.runtime.errors import require
from stopnet.runtime.files import write_bytes
from stopnet.study.jobs import Job
from stopnet.study.store.folder import Study


def _names(options: Options) -> tuple[str, ...]:
    """Return each model's name once. An earlier version's folder may have a task's model under `stops` as well."""
    return tuple(sorted(set(options.model.values())))


class ModelShelf:
    """Loads each model once. `given` has, by role, the names by which `Options` knows those of the user's `runs`."""

    def __init__(self, runs: Iterable[str | PathLike[str]], device: torch.device) -> None:
        self.device = device
        self.given: dict[str, str] = {}
        self._models: dict[str, Model] = {}
        self._files: dict[str, bytes] = {}
        self._sets: dict[object, Models] = {}
        for run in runs:
            path = model_path(run)
            model = load_model(path)
            role = role_of(model)
            require(role not in self.given, f"{run}: a second model for {role}. Give one of each.")
            if role not in KINDS:
                check_task_name(role)
            name = path.stem if path.parent == BUNDLED else f"models/{model.kind}-{model.version}.safetensors"
            self.given[role] = name
            self._models[name] = model
            if path.parent != BUNDLED:
                self._files[name] = path.read_bytes()

    def keep_in(self, study: Study) -> None:
        with study.writing():
            for name, content in self._files.items():
                if not (study.directory / name).exists():
                    write_bytes(study.directory / name, content)

    def _model(self, name: str, study: Study | None) -> Model:
        if name not in self._models:
            path = study.directory / name if study and "/" in name else BUNDLED / f"{name}.safetensors"
            require(path.is_file(), f"{path}: this folder's model is gone. Give --model again, or --reset model.")
            self._models[name] = load_model(path)
        return self._models[name]

    def loaded(self, options: Options, study: Study | None = None) -> Models:
        """Return the models that the options name, as they are without any other option."""
        names = _names(options)
        if names not in self._sets:
            self._sets[names] = load_models([self._model(name, study) for name in names], self.device)
        return self._sets[names]

    def models_for(self, options: Options, study: Study | None = None, labelled_places: Sequence[str] = ()) -> Models:
        """The `labelled_places` count if the user chose none, and the stop model can tell them apart."""
        names = _names(options)
        stops = self.loaded(options, study).stops
        by_labels = labelled_places if CORONAL_TASK in stops.extra_labels else ()
        places = tuple(checked_places(stops, options.places or by_labels))
        if (names, options.vot, places) not in self._sets:
            self._sets[names, options.vot, places] = replace(self._sets[names], vot=options.vot, wanted_places=places)
        return self._sets[names, options.vot, places]

    def for_job(self, job: Job, study: Study | None = None) -> Models:
        return self.models_for(job.options, study, job.labelled_places)
