"""The best path through a graph of sounds.

A sound that lasts from `u` to `t` scores `totals[t] - totals[u]`, where `totals` is the running sum of its class's
scores. So its best score for every `t` is one running maximum over `u`. The loops are therefore over a graph's nodes,
and each step serves all frames of all graphs in a batch.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from stopnet.alignment.graph import HURRY_COSTS, Graph
from stopnet.runtime.threads import for_each_batch

IMPOSSIBLE = -(1 << 29)
_CELLS_AT_ONCE = 4_000_000


class Segment(NamedTuple):
    """The frames from `start` to `end` that a path spends in a node, and their total score."""

    node: int
    start: int
    end: int
    score: int


class _Batch(NamedTuple):
    """`classes`, `shortest` and `is_phone` are `(graphs, nodes)`, `sources` and `costs` `(graphs, nodes, ways)`.

    `totals` is `(graphs, classes, frames + 1)`. A path ends in the node `last_nodes` after `lengths` frames.
    """

    classes: Tensor
    shortest: Tensor
    is_phone: Tensor
    sources: Tensor
    costs: Tensor
    totals: Tensor
    last_nodes: Tensor
    lengths: Tensor


def running_totals(scores: Tensor) -> Tensor:
    """`(..., frames)` to `(..., frames + 1)`: the sum of the scores before each frame."""
    return nn.functional.pad(scores.cumsum(-1, dtype=torch.int32), (1, 0))


def _batch(graphs: Sequence[Graph], scores: Sequence[Tensor]) -> _Batch:
    """A node with fewer ways in than others repeats them, and a graph with fewer nodes repeats its last."""
    size = max(len(graph.nodes) for graph in graphs)
    ways = max(len(node.sources) for graph in graphs for node in graph.nodes)
    rows = [graph.nodes + graph.nodes[-1:] * (size - len(graph.nodes)) for graph in graphs]
    arcs = torch.tensor([[(node.sources * ways)[:ways] for node in nodes] for nodes in rows])
    padded = nn.utils.rnn.pad_sequence([each.T for each in scores], batch_first=True).mT
    return _Batch(
        classes=torch.tensor([[node.sound for node in nodes] for nodes in rows]),
        shortest=torch.tensor([[node.shortest for node in nodes] for nodes in rows]),
        is_phone=torch.tensor([[node.word is not None for node in nodes] for nodes in rows]),
        sources=arcs[..., 0],
        costs=arcs[..., 1].int(),
        totals=running_totals(padded),
        last_nodes=torch.tensor([len(graph.nodes) - 1 for graph in graphs]),
        lengths=torch.tensor([each.shape[1] for each in scores]),
    )


def _entries(batch: _Batch, exits: Tensor, nodes: Tensor) -> tuple[Tensor, Tensor]:
    """For one node of each graph: the scores `(graphs, ways, times)` of coming to it, and its class's totals."""
    graphs = torch.arange(len(nodes))
    entries = exits[graphs[:, None], batch.sources[graphs, nodes]] - batch.costs[graphs, nodes, :, None]
    return entries, batch.totals[graphs, batch.classes[graphs, nodes]]


def _delayed(scores: Tensor, delays: Tensor) -> Tensor:
    """Each row of `scores` `(graphs, times)`, later by one of `delays` `(graphs,)`."""
    earlier = torch.arange(scores.shape[1]) - delays[:, None]
    return scores.gather(1, earlier.clamp(min=0)).masked_fill(earlier < 0, 2 * IMPOSSIBLE)


def _less_hurry(earliest: Tensor, is_phone: Tensor) -> Tensor:
    """Return each exit's best score `(graphs, times)`, from the scores of sounds that may end at the `earliest`."""
    costs = (torch.tensor([*HURRY_COSTS, 0], dtype=torch.int32) * is_phone[:, None])[:, :, None]
    best = earliest - costs[:, 0]
    for extra in range(1, costs.shape[1]):
        best[:, extra:] = torch.maximum(best[:, extra:], earliest[:, :-extra] - costs[:, extra])
    return best


def _exit_scores(batch: _Batch) -> Tensor:
    """`(graphs, nodes, frames + 1)`: the best score of a path that leaves each node at each time."""
    graphs, nodes = batch.classes.shape
    exits = torch.full((graphs, nodes, batch.totals.shape[2]), IMPOSSIBLE, dtype=torch.int32)
    exits[:, 0, 0] = 0
    for node in range(1, nodes):
        entries, totals = _entries(batch, exits, torch.full((graphs,), node))
        best_so_far = (entries.amax(1) - totals).cummax(1).values
        earliest = _delayed(best_so_far, batch.shortest[:, node])
        exits[:, node] = (_less_hurry(earliest, batch.is_phone[:, node]) + totals).clamp(min=IMPOSSIBLE)
    return exits


def _trace_back(batch: _Batch, exits: Tensor) -> list[list[Segment]]:
    graphs = torch.arange(len(exits))
    times = torch.arange(exits.shape[2])
    hurry_costs = torch.tensor([*HURRY_COSTS, 0], dtype=torch.int32)
    ends = batch.lengths
    is_possible = exits[graphs, batch.last_nodes, ends] > IMPOSSIBLE // 2
    nodes = batch.last_nodes * is_possible
    steps = [torch.zeros(len(graphs), 4, dtype=torch.long)]
    while nodes.any():
        entries, totals = _entries(batch, exits, nodes)
        extra_frames = ends[:, None] - times - batch.shortest[graphs, nodes, None]
        hurry = hurry_costs[extra_frames.clamp(0, len(HURRY_COSTS))] * batch.is_phone[graphs, nodes, None]
        by_start = entries.amax(1) - totals - hurry
        starts = by_start.masked_fill(extra_frames < 0, 2 * IMPOSSIBLE).argmax(1)
        steps.append(torch.stack([nodes, starts, ends, totals[graphs, ends] - totals[graphs, starts]], dim=1))
        nodes = batch.sources[graphs, nodes, entries[graphs, :, starts].argmax(1)]
        ends = starts
    paths = torch.stack(steps[::-1], dim=1).tolist()
    return [[Segment(*step) for step in path if step[0]] for path in paths]


def _alike_in_size(graphs: Sequence[Graph], scores: Sequence[Tensor]) -> Iterator[list[int]]:
    """Indices in batches. Padded, each has about `_CELLS_AT_ONCE` pairs of a frame and a node or class."""
    indices: list[int] = []
    most_rows = 0
    for index in sorted(range(len(graphs)), key=lambda index: scores[index].shape[1]):
        classes, frames = scores[index].shape
        most_rows = max(most_rows, len(graphs[index].nodes) + classes)
        indices.append(index)
        if len(indices) * most_rows * frames >= _CELLS_AT_ONCE:
            yield indices
            indices = []
            most_rows = 0
    if indices:
        yield indices


def best_paths(graphs: Sequence[Graph], scores: Sequence[Tensor]) -> list[list[Segment]]:
    """Each graph's path through its `scores` `(classes, frames)`. It is empty if there are too few frames for one."""

    def search(indices: list[int]) -> dict[int, list[Segment]]:
        batch = _batch([graphs[index] for index in indices], [scores[index] for index in indices])
        return dict(zip(indices, _trace_back(batch, _exit_scores(batch)), strict=True))

    paths: dict[int, list[Segment]] = {}
    for found in for_each_batch(search, _alike_in_size(graphs, scores), torch.device("cpu")):
        paths |= found
    return [paths[index] for index in range(len(graphs))]
