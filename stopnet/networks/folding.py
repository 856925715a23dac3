"""Faster copies of trained networks."""

import copy
import itertools
from typing import TypeVar

from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from stopnet.networks.convolutional import Convolution, LandmarkNetwork, Stem
from stopnet.networks.products import FrameLinear
from stopnet.networks.spectrogram import BurstNetwork

Network = TypeVar("Network", bound=nn.Module)
_WITH_LINEAR_LAYERS = (Stem, LandmarkNetwork, BurstNetwork, nn.Sequential)


def with_folded_norms(network: Network) -> Network:
    """A copy for inference alone, in which each batch norm is part of the convolution before it."""
    shared = {id(weights): weights for weights in network.parameters()}
    folded = copy.deepcopy(network, shared).eval()
    for module in list(folded.modules()):
        if isinstance(module, Convolution | nn.Sequential):
            children = list(module.named_children())
            for (name, layer), (next_name, norm) in itertools.pairwise(children):
                if isinstance(layer, nn.Conv2d) and isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d):
                    module.add_module(name, fuse_conv_bn_eval(layer, norm))
                    module.add_module(next_name, nn.Identity())
    for module in list(folded.modules()):
        for name, layer in list(module.named_children()):
            if type(layer) is nn.Linear and isinstance(module, _WITH_LINEAR_LAYERS):
                module.add_module(name, FrameLinear(layer))
    return folded
