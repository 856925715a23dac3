"""Training a model's network, through the cache: the one home of the bundled networks and of every detector."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor, nn

from stopnet.corpus.source import Corpus
from stopnet.heads.combine import Parallel
from stopnet.heads.mlp import MLP
from stopnet.model.model import Model
from stopnet.model.registry import Spec, build, describe
from stopnet.runtime.cache import cached
from stopnet.runtime.devices import cpu_has
from stopnet.training.runtime import Runtime, Schedule
from stopnet.training.tasks import Task

SYSTEM = "learned"
Labels = dict[str, list[str]]


def new_model(
    kind: str,
    network: Spec,
    labels: Labels,
    settings: dict[str, Any],
    extra_labels: Labels | None = None,
    hidden: int = 0,
) -> Model:
    """An untrained `network` under heads, which are linear unless they have `hidden` units."""
    front_end = build(network)
    size = sum(front_end.sets.values())
    head = MLP(size, hidden, sum(map(len, labels.values())))
    extra_heads: dict[str, nn.Module] = {
        task: MLP(size, hidden, len(names)) for task, names in (extra_labels or {}).items()
    }
    return Model(
        kind,
        front_end,
        {SYSTEM: head},
        SYSTEM,
        labels,
        settings=settings,
        extra_heads=extra_heads,
        extra_labels=extra_labels,
    )


def trainable_copy(model: Model) -> Model:
    """Of a network under linear heads. A model that was loaded from a file is frozen."""
    copy = new_model(model.kind, describe(model.front_end), model.labels, dict(model.settings), model.extra_labels)
    copy.load_state_dict(model.state_dict())
    copy.add_speakers(model.trained_on)
    return copy


def all_heads(model: Model) -> nn.Module:
    """The scores of the model's tasks, and then of its extra ones."""
    return Parallel([model.heads[model.default], *model.extra_heads.values()])


def network_precision(runtime: Runtime) -> str:
    return "bf16-mixed" if cpu_has(runtime.device, "amx_bf16", "avx512_bf16") else "32-true"


def train_network(
    start: Model,
    tasks: Sequence[Task],
    schedule: Schedule,
    runtime: Runtime,
    *,
    data_kind: str,
    read_data: Callable[[], dict[str, Any]],
    corpora: Sequence[Corpus],
    data_settings: object,
) -> Model:
    """A trained copy of `start`, which has also heard the speakers of `corpora`.

    Args:
        data_kind: `clips` or `crops`.
        read_data: Gives the data module's arguments. It is not called if the result is in the cache.
        data_settings: With the corpora, all that decides what `read_data` gives.
    """
    model = trainable_copy(start)
    head = all_heads(model)

    def train() -> dict[str, Tensor]:
        from stopnet.training.fit import fit, make_data
        from stopnet.training.run import Run

        data = make_data(runtime, data_kind, schedule, **read_data())
        precision = network_precision(runtime)
        fit(Run(head, tasks, data, schedule, runtime, model.kind, model.front_end, precision=precision))
        return model.state_dict()

    data = [corpus.identity for corpus in corpora], data_settings
    key = ("network", model.front_end, head, repr(tasks), data, schedule, runtime.identity, runtime.device)
    time_limit = runtime.trainer.get("max_time")
    model.load_state_dict(cached((key, time_limit), train, wait=not runtime.runs_in_every_process))
    model.add_speakers(speaker for corpus in corpora for speaker in corpus.identities.values())
    return model.to(runtime.device).eval()
