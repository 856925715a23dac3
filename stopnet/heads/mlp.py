"""Scharenborg, Wan & Moore's multilayer perceptron."""

from torch import Tensor, nn

from stopnet.heads.standardise import Standardise


class MLP(nn.Module):
    """Standardisation and one tanh layer. With no `hidden` units it is a linear classifier.

    Example:
        >>> MLP(inputs=273, hidden=100, classes=7)(torch.randn(5, 273)).shape
        torch.Size([5, 7])
    """

    def __init__(self, inputs: int, hidden: int, classes: int) -> None:
        super().__init__()
        self.settings = {"inputs": inputs, "hidden": hidden, "classes": classes}
        self.standardise = Standardise(inputs)
        layers = [nn.Linear(inputs, hidden), nn.Tanh()] if hidden else []
        self.layers = nn.Sequential(*layers, nn.Linear(hidden or inputs, classes))

    def forward(self, features: Tensor) -> Tensor:
        """`(..., inputs)` to logits `(..., classes)`."""
        return self.layers(self.standardise(features))
