"""The torch runtime."""

import torch
from torch import Tensor

from uq_perception.runtimes.network import PRECISION_NAMES, Blueprint


class TorchRuntime:
    per_shape = False

    def __init__(self, blueprint: Blueprint, device: torch.device, precision: torch.dtype) -> None:
        self.name = f"torch {PRECISION_NAMES[precision]} on {device.type}"
        self._blueprint, self._device, self._precision = blueprint, device, precision

    def load(self) -> None:
        self._network = self._blueprint.folded()
        self._network.reduce(self._precision)
        self._network.to(self._device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def version(self, shape: tuple[int, ...]) -> str:
        return str(torch.__version__)

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        return self._network.forward(x.to(self._precision, memory_format=torch.channels_last))
