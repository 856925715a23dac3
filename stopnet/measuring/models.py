"""The models that measure a recording."""

import copy
import functools
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import torch
from torch import Tensor, nn

from stopnet.alignment.scores import ClassScores, knows_classes
from stopnet.audio.units import MS
from stopnet.features.segments import Segments, extract_repeatably
from stopnet.landmarks.calibration import UNCALIBRATED, Calibration
from stopnet.landmarks.detector import VOICING_CHANNELS
from stopnet.landmarks.settings import DecoderSettings
from stopnet.measuring.frames import FrameColumns
from stopnet.measuring.places import checked_places, needs_coronal_task, place_probabilities
from stopnet.measuring.posteriors import FramePosteriors
from stopnet.measuring.tasks import role_of
from stopnet.model.model import KINDS, Model
from stopnet.model.storage import bundled_names, load_bundled, load_model
from stopnet.networks.folding import with_folded_norms
from stopnet.phonetics.ipa import CLASS_TASK
from stopnet.phonetics.places import CORONAL_TASK
from stopnet.runtime.cache import fingerprint
from stopnet.runtime.errors import require
from stopnet.runtime.serving import Network, served
from stopnet.tokens.spans import Span

_PADDING_STEP = 50 * MS  # so that segments of many lengths share a few shapes of batch
_TASK_NETWORK = "front end of "  # with a task's name, what a worker calls its network


def _double_heads(model: Model) -> dict[str, nn.Module]:
    heads = {model.default: model.heads[model.default], **model.extra_heads}
    return {name: copy.deepcopy(head).double() for name, head in heads.items()}


@dataclass(frozen=True)
class Models:
    """One model of each kind, and one for each further task, all on one device.

    Args:
        voicing: A second detector, where `landmarks` knows no voicing.
        vot: `signed` or `positive`, in place of the detector's own convention.
        wanted_places: The places to choose among, in place of the stop model's own.
        served_samples: The `batch_samples` of the server's device, in a worker that is served. Otherwise it is 0.
        tasks: The stop models that add a column beside `place`, by that column's name.
    """

    stops: Model
    frames: Model
    landmarks: Model
    voicing: Model | None = None
    vot: str | None = None
    wanted_places: tuple[str, ...] = ()
    served_samples: int = 0
    tasks: Mapping[str, Model] = field(default_factory=dict)

    @property
    def by_kind(self) -> dict[str, Model]:
        return {"stops": self.stops, "frames": self.frames, "landmarks": self.landmarks}

    @functools.cached_property
    def version(self) -> str:
        """A checksum of every model. It starts with a letter, so that no spreadsheet reads it as a number."""
        models = [*self.by_kind.values(), *filter(None, [self.voicing]), self.aligner, *self.tasks.values()]
        return "v" + fingerprint([model.version for model in models])[:10]

    @functools.cached_property
    def decoder(self) -> DecoderSettings:
        settings = DecoderSettings.of(self.landmarks)
        return replace(settings, positive_only=self.vot == "positive") if self.vot else settings

    @functools.cached_property
    def calibration(self) -> Calibration:
        """A detector without its own takes the bundled one's, if stopnet was built with that."""
        calibration = Calibration.of(self.landmarks)
        if calibration is None and "landmarks" in bundled_names():
            calibration = Calibration.of(load_bundled("landmarks"))
        return calibration or UNCALIBRATED

    @functools.cached_property
    def aligner(self) -> Model:
        """The bundled aligner, or if stopnet was built without it, the frame model."""
        return load_bundled("aligner") if "aligner" in bundled_names() else self.frames

    def for_workers(self, samples: int) -> "Models":
        """Return a copy on the CPU, which has this process run its networks in batches that suit these `samples`."""
        models = self.by_kind | ({"voicing": self.voicing} if self.voicing else {})
        copies: dict[str, Any] = {kind: copy.deepcopy(model).cpu() for kind, model in models.items()}
        tasks = {task: copy.deepcopy(model).cpu() for task, model in self.tasks.items()}
        return replace(self, **copies, tasks=tasks, served_samples=samples)

    def network(self, name: str) -> nn.Module:
        """Return the network that a worker asks for."""
        if name.startswith(_TASK_NETWORK):
            return self._task_front_ends[name.removeprefix(_TASK_NETWORK)]
        return getattr(self, name)

    def _here_or_served(self, name: str, network: Network) -> Network:
        """Return a network, or in a worker, a stand-in for the serving process's attribute `name`."""
        return served(network, name, self.served_samples) if self.served_samples else network

    @functools.cached_property
    def detector(self) -> Model:
        return self._here_or_served("detector", with_folded_norms(self.landmarks))

    @functools.cached_property
    def voicing_detector(self) -> Model | None:
        if self.voicing is None:
            return None
        return self._here_or_served("voicing_detector", with_folded_norms(self.voicing))

    @property
    def detectors(self) -> list[Model]:
        return list(filter(None, [self.voicing_detector, self.detector]))

    @functools.cached_property
    def class_scores(self) -> ClassScores:
        return self._here_or_served("class_scores", ClassScores(self.aligner.to(self.device)))

    @functools.cached_property
    def class_posteriors(self) -> FramePosteriors:
        """The probabilities of the broad classes, from the frame model if it knows them, and else from the aligner."""
        model = self.frames if knows_classes(self.frames) else self.aligner.to(self.device)
        return self._here_or_served("class_posteriors", FramePosteriors(model, [CLASS_TASK]))

    @functools.cached_property
    def frame_columns(self) -> FrameColumns:
        return self._here_or_served("frame_columns", FrameColumns(self.frames))

    @functools.cached_property
    def stop_front_end(self) -> nn.Module:
        return self._here_or_served("stop_front_end", with_folded_norms(self.stops.front_end))

    @functools.cached_property
    def _task_front_ends(self) -> dict[str, nn.Module]:
        return {
            task: self._here_or_served(_TASK_NETWORK + task, with_folded_norms(model.front_end))
            for task, model in self.tasks.items()
        }

    @functools.cached_property
    def _heads(self) -> dict[Model, dict[str, nn.Module]]:
        return {model: _double_heads(model) for model in (self.stops, *self.tasks.values())}

    def _logits(self, model: Model, front_end: nn.Module, segments: Segments) -> dict[str, Tensor]:
        """Return the calibrated logits of a stop model's heads, whose reported digits do not depend on the batch."""
        step = 1 if Span.heard_by(model).has_one_length else _PADDING_STEP
        features = extract_repeatably(front_end, segments, self.device, step).double()
        return {name: head(features) / model.temperatures[name][0] for name, head in self._heads[model].items()}

    def classify(self, task: str, segments: Segments) -> Tensor:
        """Return the calibrated probabilities `(segments, classes)` of one of the `tasks`."""
        model = self.tasks[task]
        return self._logits(model, self._task_front_ends[task], segments)[model.default].softmax(1)

    def place(self, segments: Segments) -> Tensor:
        """Return calibrated probabilities `(segments, places)`."""
        logits = self._logits(self.stops, self.stop_front_end, segments)
        coronal_logits = logits[CORONAL_TASK] if needs_coronal_task(self.stops, self.places) else None
        return place_probabilities(self.stops, self.places, logits[self.stops.default], coronal_logits)

    @property
    def device(self) -> torch.device:
        return self.landmarks.device

    @functools.cached_property
    def places(self) -> list[str]:
        return checked_places(self.stops, self.wanted_places)


def load_models(runs: Iterable[Model | str | PathLike[str]], device: torch.device) -> Models:
    """Load the user's models, and a bundled one for each kind that they lack."""
    models: dict[str, Model] = {}
    for run in runs:
        model = run if isinstance(run, Model) else load_model(run)
        role = role_of(model)
        require(role not in models, f"There are two models for {role}. Give one of each.")
        require("diphthong" not in model.labels, "This model classifies diphthongs, not stops.")
        models[role] = model
    models |= {kind: load_bundled(kind) for kind in KINDS if kind not in models}
    knows_voicing = VOICING_CHANNELS[0] in models["landmarks"].labels["landmarks"]
    voicing = None if knows_voicing else load_bundled("landmarks").to(device)
    stops, frames, landmarks = (models[kind].to(device) for kind in ("stops", "frames", "landmarks"))
    tasks = {task: models[task].to(device) for task in sorted(models) if task not in KINDS}
    return Models(stops, frames, landmarks, voicing, tasks=tasks)
