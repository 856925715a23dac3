"""Matrix products as convolutions, which torch computes up to three times as fast on some CPUs."""

from torch import Tensor, nn


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `nn.functional.linear`, for `inputs` `(batch, frames, features)`.

    A dilation changes nothing in a kernel of one tap, but without it torch would go back to a matrix product.
    """
    planes = inputs[:, None].permute(0, 3, 1, 2)  # with channels last
    return nn.functional.conv2d(planes, weight[:, :, None, None], bias, dilation=2).permute(0, 2, 3, 1)[:, 0]


def batched_product(left: Tensor, right: Tensor) -> Tensor:
    """Return `left @ right` for `(batch, rows, inner)` and `(batch, inner, columns)`.

    A CPU takes a batch of one, which is how large matrices come, as a convolution.
    """
    if len(left) > 1 or not left.is_cpu:
        return left @ right
    if right.mT.is_contiguous():
        return linear(right.mT, left[0]).mT
    return nn.functional.conv2d(right[:, :, None], left[0, :, :, None, None], dilation=2)[:, :, 0]


class FrameLinear(nn.Module):
    """A trained `layer`, with the same outputs."""

    def __init__(self, layer: nn.Linear) -> None:
        super().__init__()
        self.layer = layer

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.is_cpu and inputs.dim() == 3:
            return linear(inputs, self.layer.weight, self.layer.bias)
        return self.layer(inputs)
