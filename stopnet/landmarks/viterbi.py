"""The best path through a batch of state graphs."""

import torch
from torch import Tensor


def viterbi(emissions: Tensor, counts: Tensor, sources: Tensor, costs: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """Each utterance's states, `(batch, frames)`. Past its `counts` frames, its last state repeats.

    `emissions` is `(batch, frames, states)`. A state is entered from its `sources` `(states, ways)` with the log
    probabilities `costs` `(batch, states, ways)`. `first` and `last` `(batch, states)` score the ends of the path.
    Time is a recursion, so the loop is over frames, and each step serves all states of all utterances.
    """
    score = first + emissions[:, 0]
    choices = []
    for frame in range(1, emissions.shape[1]):
        best, way = (score[:, sources] + costs).max(2)
        score = torch.where((frame < counts)[:, None], best + emissions[:, frame], score)
        choices.append(way.byte())
    path = [(score + last).argmax(1)]
    for frame in range(emissions.shape[1] - 1, 0, -1):
        way = choices[frame - 1].gather(1, path[-1][:, None])[:, 0].long()
        path.append(torch.where(frame < counts, sources[path[-1], way], path[-1]))
    return torch.stack(path[::-1], dim=1)
