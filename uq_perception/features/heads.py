"""A detector's last two layers, and each proposal's way through them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import linear, softplus

Slope = Callable[[Tensor], Tensor]


def _silu_slope(x: Tensor) -> Tensor:
    gate = x.sigmoid()
    return gate * (1 + x * (1 - gate))


def _mish_slope(x: Tensor) -> Tensor:
    gate = softplus(x).tanh()
    return gate + x * x.sigmoid() * (1 - gate.square())


def _gelu_slope(x: Tensor) -> Tensor:
    return (1 + (x / math.sqrt(2)).erf()) / 2 + x * (-x.square() / 2).exp() / math.sqrt(2 * math.pi)


def leaky_slope(leak: float) -> Slope:
    return lambda x: (x > 0).to(x) * (1 - leak) + leak


# Each activation's derivative, by its name in torch.nn.functional.
SLOPES: dict[str, Slope] = {
    "relu": leaky_slope(0),
    "relu6": lambda x: ((x > 0) & (x < 6)).to(x),
    "hardswish": lambda x: (x / 3 + 0.5).where(x < 3, 1) * (x > -3),
    "silu": _silu_slope,
    "mish": _mish_slope,
    "gelu": _gelu_slope,
}


@dataclass(frozen=True)
class Hidden:
    """The linear layer or convolution before the last one.

    weight: (out, in * kernel²) and bias, with any batch norm folded in; `scale` is that norm's.
    """

    weight: Tensor
    bias: Tensor
    slope: Slope
    kernel: int = 1
    scale: Tensor | None = None

    def to(self, device: torch.device) -> "Hidden":
        scale = None if self.scale is None else self.scale.to(device)
        return replace(self, weight=self.weight.to(device), bias=self.bias.to(device), scale=scale)


@dataclass(frozen=True)
class Norm:
    """A layer norm as the layer before the last one, as in a transformer."""

    weight: Tensor
    bias: Tensor

    def to(self, device: torch.device) -> "Norm":
        return Norm(self.weight.to(device), self.bias.to(device))


@dataclass(frozen=True)
class Layer:
    """The rows of a last layer that one loss term sees: (anchors * out, in * kernel²)."""

    weight: Tensor
    bias: Tensor
    kernel: int = 1
    anchors: int = 1
    before: Hidden | Norm | None = None

    def to(self, device: torch.device) -> "Layer":
        before = self.before and self.before.to(device)
        return replace(
            self, weight=self.weight.to(device), bias=self.bias.to(device), before=before
        )


@dataclass(frozen=True)
class Cells:
    """Columns of a tap. `place` is each one's y and x, and its grid's height and width."""

    index: Tensor
    place: tuple[Tensor, ...] = ()

    def around(self, kernel: int) -> tuple["Cells", Tensor]:
        """The cells under a kernel, along a new last dimension, and which are on the grid."""
        index, *place = (column[..., None] for column in (self.index, *self.place))
        if kernel == 1:
            return Cells(index, tuple(place)), torch.ones_like(index, dtype=torch.bool)
        y, x, height, width = place
        step = torch.arange(kernel * kernel, device=index.device)
        dy, dx = step // kernel - kernel // 2, step % kernel - kernel // 2
        y, x = y + dy, x + dx
        inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
        return Cells(index + dy * width + dx, (y, x, height, width)), inside

    def patches(self, tap: Tensor, kernel: int) -> Tensor:
        """What a zero-padded kernel sees of a (channels, cells) tap: (..., channels * kernel²)."""
        if kernel == 1:
            return tap.T[self.index.clamp(0, tap.shape[1] - 1)]
        near, inside = self.around(kernel)
        return (near.patches(tap, 1) * inside[..., None]).mT.flatten(-2)


@dataclass(frozen=True)
class Route:
    """One frame's proposals at one layer.

    tap, deeper: (channels, cells), the inputs of the layer and of the `Hidden` one before it.
    anchor: (proposals,), where the layer has several. serves: (proposals,), false for those that
    another layer made, as on another scale.
    """

    layer: Layer
    cells: Cells
    tap: Tensor
    deeper: Tensor | None = None
    anchor: Tensor | None = None
    serves: Tensor | None = None

    @cached_property
    def inputs(self) -> Tensor:
        return self.cells.patches(self.tap, self.layer.kernel)

    def outputs(self, inputs: Tensor, rows: Tensor | slice = slice(None)) -> Tensor:
        """(..., len(rows), in) to each proposal's own outputs, before their activation."""
        every = linear(inputs, self.layer.weight, self.layer.bias)
        if self.anchor is None:
            return every
        return (every.unflatten(-1, (self.layer.anchors, -1)) * self.of_anchor(rows)).sum(-2)

    def of_anchor(self, rows: Tensor | slice) -> Tensor:
        """(..., anchors, 1), true at each proposal's own."""
        assert self.anchor is not None
        anchors = torch.arange(self.layer.anchors, device=self.anchor.device)
        return (self.anchor[rows][..., None] == anchors)[..., None]


@dataclass(frozen=True)
class LossTerm:
    """errors: (boxes, candidates, out), the loss derivative at the last layer's output."""

    errors: Tensor
    routes: list[Route]


def by_route(
    routes: list[Route], rows: Tensor | slice, values: Callable[[Route], Tensor]
) -> Tensor:
    """(..., len(rows), columns): for each proposal, the values of the route that serves it."""
    merged = values(routes[0])
    for route in routes[1:]:
        assert route.serves is not None
        merged = values(route).where(route.serves[rows][:, None], merged)
    return merged
