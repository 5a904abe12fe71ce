"""Gradient features (thesis, chapter 3): each box is taken as its own label, and the gradient
of each loss term for a last layer's weights is reduced to six numbers."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch
from torch import Tensor

from uq_perception.core.proposals import Candidates

VERSION = 1


@dataclass(frozen=True)
class LossTerm:
    """errors: (boxes, candidates, out), the loss derivative at a linear layer's output.
    inputs: (proposals, in), that layer's tapped input.
    """

    errors: Tensor
    inputs: Tensor


def names(terms: Iterable[str]) -> tuple[str, ...]:
    norms = ("min", "max", "mean", "std", "l1", "l2")
    return tuple(f"gradient_{term}_{norm}" for term in terms for norm in norms)


def weight_gradients(term: LossTerm, candidates: Candidates) -> Tensor:
    """Each box's gradient, summed over its candidates: (boxes, out, in)."""
    errors = term.errors.where(candidates.valid[..., None], 0)
    return errors.transpose(1, 2) @ term.inputs[candidates.index]


def gradient_features(terms: Iterable[LossTerm], candidates: Candidates) -> Tensor:
    """(boxes, terms * 6) in the order of `names`."""
    columns = []
    for term in terms:
        gradient = weight_gradients(term, candidates).flatten(1)
        size, mean, l2 = gradient.shape[1], gradient.mean(1), gradient.norm(dim=1)
        std = ((l2.square() - size * mean.square()).clamp(min=0) / (size - 1)).sqrt()
        columns += [gradient.amin(1), gradient.amax(1), mean, std, gradient.abs_().sum(1), l2]
    return torch.stack(columns, 1)


def giou_derivative(box: Tensor, target: Tensor) -> Tensor:
    """The derivative of 1 - GIoU by the corners (x1, y1, x2, y2) of `box`."""
    low, high, target_low, target_high = (
        box[..., :2],
        box[..., 2:],
        target[..., :2],
        target[..., 2:],
    )

    def area_and_slope(
        sides: Tensor, low_moves: Tensor, high_moves: Tensor
    ) -> tuple[Tensor, Tensor]:
        other = sides.flip(-1)
        return sides.prod(-1, keepdim=True), torch.cat([-other * low_moves, other * high_moves], -1)

    always = torch.ones_like(low)
    own, d_own = area_and_slope(high - low, always, always)
    sides = (high.minimum(target_high) - low.maximum(target_low)).clamp(min=0)
    meets = sides > 0
    shared, d_shared = area_and_slope(
        sides, meets & (low > target_low), meets & (high < target_high)
    )
    sides = high.maximum(target_high) - low.minimum(target_low)
    hull, d_hull = area_and_slope(sides, low < target_low, high > target_high)
    union = own + (target_high - target_low).prod(-1, keepdim=True) - shared
    d_union = d_own - d_shared
    d_iou = (d_shared * union - shared * d_union) / union.square()
    return -d_iou - (d_union * hull - union * d_hull) / hull.square()
