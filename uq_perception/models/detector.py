"""What the camera pipeline needs of a detector family."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import torch
from torch import Tensor

from uq_perception.core.proposals import Candidates, Limits, Proposals
from uq_perception.features.heads import Layer, LossTerm
from uq_perception.models.images import Placement
from uq_perception.runtimes.network import Blueprint

Outputs = tuple[Tensor, ...]
Layers = dict[str, list[Layer]]


@dataclass(frozen=True)
class Reading:
    """One frame's proposals, in shares of the image's sides, and how to learn more of them.

    logits: (proposals, classes), and last "no object" if the detector has a softmax.
    loss_terms: by name, of each box's candidates with that box as their label.
    """

    proposals: Proposals
    logits: Callable[[], Tensor]
    loss_terms: Callable[[Candidates], dict[str, LossTerm]]


@dataclass
class Detector(ABC):
    """layers: for each loss term, the last layer on each scale; empty if the head is out of reach.

    `limitation` then says why. `classes` is None where it gives no class scores, but only labels.
    """

    classes: int | None
    softmax: bool
    layers: Layers
    limitation: str = field(default="", kw_only=True)

    @property
    def deep_terms(self) -> list[str]:
        """Those whose layer before the last is known."""
        return [term for term, layers in self.layers.items() if all(x.before for x in layers)]

    def to(self, device: torch.device) -> None:
        self.layers = {t: [x.to(device) for x in layers] for t, layers in self.layers.items()}

    @abstractmethod
    def blueprint(self, depth: int) -> Blueprint:
        """The network with the taps for the last `depth` layers, at least."""

    @abstractmethod
    def prepare(self, rgb: Tensor) -> tuple[Tensor, Placement]:
        """(height, width, 3) uint8 to a batch of one."""

    @abstractmethod
    def read(self, outputs: Outputs, placement: Placement, floor: float, limits: Limits) -> Reading:
        pass
