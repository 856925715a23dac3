"""Muon (Jordan et al., 2024): momentum whose update of each hidden layer is made orthogonal.

In the same time it trains the bundled networks about two points better than AdamW. Torch's own takes only matrices, and
needs a second optimiser for everything else, which Lightning's automatic optimisation does not allow.
"""

import math
from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn

_MOMENTUM = 0.95
_NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)  # a quintic that drives singular values towards 1
_ITERATIONS = 5
_ADAM_SIZE = 0.2  # the usual root mean square of AdamW's update, which lets both rules share one learning rate
_ADAM_DECAYS = (0.9, 0.999)
_NARROWEST = 32  # inputs to each unit of a layer that is made orthogonal


def orthogonalised(matrix: Tensor) -> Tensor:
    """`(rows, columns)` with the same singular vectors, and singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(_ITERATIONS):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix


def hidden_weights(network: nn.Module) -> list[Tensor]:
    """The weights that suit Muon: not biases or norms, nor those of a layer that has very few inputs."""
    layers = [module for module in network.modules() if isinstance(module, nn.Conv2d | nn.Linear)]
    return [layer.weight for layer in layers if layer.weight[0].numel() >= _NARROWEST]


class Muon(torch.optim.Optimizer):
    """Muon for the `hidden` weights, and AdamW for the rest of the `parameters`.

    Its state is all in tensors, and its learning rate may be one, so a CUDA graph can capture its step.

    Args:
        dtype: In which updates are made orthogonal. They need little precision.
    """

    def __init__(
        self,
        parameters: Iterable[Tensor],
        hidden: list[Tensor],
        rate: float,
        decay: float,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        others = [weights for weights in parameters if not any(weights is each for each in hidden)]
        groups = [{"params": hidden, "is_hidden": True}, {"params": others, "is_hidden": False}]
        super().__init__(groups, {"lr": rate, "weight_decay": decay, "capturable": False})
        self.dtype = dtype

    def _muon_update(self, gradient: Tensor, state: dict[str, Any]) -> Tensor:
        if not state:
            state["momentum"] = torch.zeros_like(gradient)
        state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        ahead = gradient.lerp(state["momentum"], _MOMENTUM).flatten(1)
        update = orthogonalised(ahead.to(self.dtype)).reshape(gradient.shape)
        return update * (_ADAM_SIZE * math.sqrt(max(ahead.shape)))

    def _adam_update(self, gradient: Tensor, state: dict[str, Any]) -> Tensor:
        if not state:
            state["steps"] = gradient.new_zeros((), dtype=torch.float32)
            state.update(mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        steps = state["steps"].add_(1).double()
        mean_decay, square_decay = _ADAM_DECAYS
        mean = state["mean"].lerp_(gradient, 1 - mean_decay) / (1 - mean_decay**steps)
        square = state["square"].lerp_(gradient.square(), 1 - square_decay) / (1 - square_decay**steps)
        return mean.div_(square.sqrt_().add_(1e-8))

    def step(self, closure: Callable[[], float] | None = None) -> Any:
        loss = closure() if closure else None
        for group in self.param_groups:
            rate = group["lr"]
            update_of = self._muon_update if group["is_hidden"] else self._adam_update
            for weights in group["params"]:
                if weights.grad is not None:
                    update = update_of(weights.grad, self.state[weights])
                    decayed = weights.data.mul_(1 - rate * group["weight_decay"])
                    if isinstance(rate, Tensor):
                        decayed.addcmul_(update, rate, value=-1)
                    else:
                        decayed.sub_(update, alpha=rate)
        return loss
