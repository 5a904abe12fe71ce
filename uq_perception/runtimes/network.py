"""What a runtime runs, and what it offers."""

from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor, nn


class Network(nn.Module):
    """A trunk, which may run in reduced precision, and a head, which stays in FP32.

    The head returns the network's outputs and then its taps, in the order of `outputs`.
    `example` is a typical input shape; `side_step` is what height and width may vary by, or
    None where they are fixed. `digest` names the weights, and with them every cached export.
    """

    def __init__(
        self,
        trunk: nn.Module,
        head: nn.Module,
        *,
        outputs: Sequence[str],
        example: tuple[int, int, int, int],
        side_step: int | None,
        digest: str,
    ) -> None:
        super().__init__()
        self.trunk, self.head = trunk, head
        self.outputs, self.example = tuple(outputs), example
        self.side_step, self.digest = side_step, digest
        self.precision = torch.float32
        self.eval().requires_grad_(False)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.head(self.trunk(x.to(self.precision)).float()))


class Runtime(Protocol):
    """Runs a network on an FP32 tensor on `device`, and leaves the results there."""

    name: str
    device: torch.device

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]: ...
