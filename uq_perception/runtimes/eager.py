"""The torch runtime."""

import copy
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_weights

from uq_perception.runtimes.network import Network

_NAMES = {torch.float32: "FP32", torch.bfloat16: "BF16", torch.float16: "FP16"}


def reduced_precision(device: torch.device) -> torch.dtype:
    """The fastest floating-point type that the device has arithmetic for."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


class TorchRuntime:
    def __init__(self, network: Network, device: torch.device, precision: torch.dtype) -> None:
        self.name = f"torch {_NAMES[precision]} on {device.type}"
        self.device = device
        self._network = copy.deepcopy(network)
        _fold_batch_norms(self._network)
        self._network.precision = precision
        self._network.trunk.to(precision)
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        return self._network.forward(x.contiguous(memory_format=torch.channels_last))


def _fold_batch_norms(network: nn.Module) -> None:
    """Merge each batch norm into the convolution declared just before it.

    Declaration order is execution order in every family that we build in torch.
    """
    for parent in list(network.modules()):
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if isinstance(conv, nn.Conv2d) and hasattr(norm, "running_var"):
                mean, variance, scale, shift = (
                    getattr(norm, key) for key in ("running_mean", "running_var", "weight", "bias")
                )
                eps = getattr(norm, "eps", 1e-5)  # DETR's frozen norm has it as a constant
                conv.weight, conv.bias = fuse_conv_bn_weights(
                    conv.weight, conv.bias, mean, variance, eps, scale, shift
                )
                setattr(parent, name, nn.Identity())
