"""CUDA graphs for the simulated GPU.

As on a card, a capture changes nothing, and a replay runs no Python of the step. It repeats the recorded operations,
with the recorded numbers, on the recorded memory. So what a step wrongly leaves to Python goes wrong here too.
"""

import contextlib

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only


def tensors_in(value):
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


class Recorder(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.operations = []
        self.contents = {}

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        inputs = tree_map_only(torch.Tensor, torch.Tensor.detach, (args, kwargs or {}))
        for storage in (tensor.untyped_storage() for tensor in tensors_in(inputs)):
            if storage.data_ptr() not in self.contents:
                self.contents[storage.data_ptr()] = storage, storage.clone()
        outputs = function(*args, **kwargs or {})
        if function.namespace == "aten" and not function.is_view and torch.Tag.inplace_view not in function.tags:
            self.operations.append((function, inputs, [tensor.detach() for tensor in tensors_in(outputs)]))
        return outputs

    def undo(self):
        for storage, contents in self.contents.values():
            storage.copy_(contents)


class Graph:
    def __init__(self, card):
        self.card = card
        self.operations = None

    def pool(self):
        return None

    def replay(self):
        self.card.graphs["replays"] += 1
        with torch._C.DisableTorchFunction(), torch.no_grad(), self.card.own_random_numbers():
            for function, (args, kwargs), recorded in self.operations:
                for place, values in zip(recorded, tensors_in(function(*args, **kwargs)), strict=True):
                    if place.data_ptr() != values.data_ptr():
                        place.copy_(values)


@contextlib.contextmanager
def capture(graph, *_):
    card = graph.card
    recorder = Recorder()
    random_state = card.generator.get_state()
    card.is_capturing = True
    try:
        with recorder:
            yield
    except RuntimeError:
        card.can_draw = False  # torch leaves the generator as if it were still being captured
        raise
    finally:
        card.is_capturing = False
        with torch._C.DisableTorchFunction():
            recorder.undo()
        card.generator.set_state(random_state)
    graph.operations = recorder.operations
    card.graphs["captures"] += 1
