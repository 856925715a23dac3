"""Training a model's network, through the cache: the one home of the bundled networks and of every detector."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

from stopnet.cache import cached
from stopnet.corpus.source import Corpus
from stopnet.devices import cpu_has
from stopnet.heads.mlp import MLP
from stopnet.model.model import Model
from stopnet.model.registry import Spec, build
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import Task

SYSTEM = "learned"


def new_model(kind: str, network: Spec, labels: dict[str, list[str]], settings: dict[str, Any]) -> Model:
    """An untrained `network` under a linear head."""
    front_end = build(network)
    head = MLP(sum(front_end.sets.values()), 0, sum(map(len, labels.values())))
    return Model(kind, front_end, {SYSTEM: head}, SYSTEM, labels, settings=settings)


def network_precision(runtime: Runtime) -> str:
    return "bf16-mixed" if cpu_has(runtime.device, "amx_bf16", "avx512_bf16") else "32-true"


def train_network(
    model: Model,
    tasks: Sequence[Task],
    schedule: Schedule,
    runtime: Runtime,
    *,
    data_kind: str,
    read_data: Callable[[], dict[str, Any]],
    corpora: Sequence[Corpus],
    data_settings: object,
) -> Model:
    """Train `model` in place, and add the speakers of `corpora` to those whom it has heard.

    Args:
        data_kind: `clips` or `crops`.
        read_data: Gives the data module's arguments. It is not called if the result is in the cache.
        data_settings: With the corpora, all that decides what `read_data` gives.
    """

    def train() -> dict[str, Tensor]:
        from stopnet.training.fit import fit, make_data

        data = make_data(runtime, data_kind, schedule, **read_data())
        precision = network_precision(runtime)
        head = model.heads[SYSTEM]
        fit(head, tasks, data, schedule, runtime, model.kind, front_end=model.front_end, precision=precision)
        return model.state_dict()

    data = [corpus.identity for corpus in corpora], data_settings
    key = ("network", model.front_end, model.heads, repr(tasks), data, schedule, runtime.identity, runtime.device)
    time_limit = runtime.trainer.get("max_time")
    model.load_state_dict(cached((key, time_limit), train, wait=not runtime.runs_in_every_process))
    model.add_speakers(speaker for corpus in corpora for speaker in corpus.identities.values())
    return model.to(runtime.device).eval()
