"""Derivatives of the loss functions that detectors are trained with."""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from uq_perception.core.boxes import area
from uq_perception.core.proposals import Candidates, Proposals

_TINY = 1e-12


def own_class(proposals: Proposals, candidates: Candidates, logits: Tensor) -> Tensor:
    """Each box's class as a one-hot label for its candidates: (boxes, 1, classes)."""
    classes = torch.arange(logits.shape[-1], device=logits.device)
    return (proposals.label[candidates.boxes.index, None, None] == classes).to(logits)


def of_others(errors: Tensor, candidates: Candidates) -> Tensor:
    """Against itself a box has no error, whatever rounding makes of the derivative there."""
    return errors.where(candidates.others[..., None], 0)


def focal(logits: Tensor, target: Tensor, alpha: float = 0.25) -> Tensor:
    """RetinaNet's, with gamma 2, for targets of 0 or 1."""
    return quality_focal(logits, target) * (alpha * target + (1 - alpha) * (1 - target))


def quality_focal(logits: Tensor, target: Tensor) -> Tensor:
    """Of the cross-entropy times (p - target)²."""
    p, target = logits.sigmoid(), target.expand_as(logits)
    entropy = binary_cross_entropy_with_logits(logits, target, reduction="none")
    return (p - target) ** 3 + 2 * (p - target) * p * (1 - p) * entropy


def varifocal(logits: Tensor, wanted: Tensor, quality: Tensor) -> Tensor:
    """RT-DETR's, whose weights count as constants."""
    p, target = logits.sigmoid(), wanted * quality
    return (0.75 * p.square() * (1 - wanted) + target) * (p - target)


def distribution_focal(shares: Tensor, distance: Tensor) -> Tensor:
    """By the logits of (..., 4, bins) shares, for wanted distances (..., 4) in bins."""
    bins = torch.arange(shares.shape[-1], device=shares.device)
    wanted = (1 - (bins - distance.clamp(0, len(bins) - 1.01)[..., None]).abs()).clamp(min=0)
    return (shares - wanted) / 4


def by_centre_and_size(by_corner: Tensor) -> Tensor:
    low, high = by_corner.chunk(2, -1)
    return torch.cat([low + high, (high - low) / 2], -1)


@dataclass(frozen=True)
class Overlap:
    """The IoU losses of `box` against `target`, each derived by the corners of `box`."""

    box: Tensor
    target: Tensor

    def iou_squared(self) -> Tensor:
        """YOLOX's 1 - IoU²."""
        iou, d_iou, _, _ = self._iou
        return -2 * iou * d_iou

    def generalised(self) -> Tensor:
        _, d_iou, union, d_union = self._iou
        hull, d_hull = _area_and_slope(*self._hull)
        return -d_iou - (d_union * hull - union * d_hull) / hull.square()

    def complete(self) -> Tensor:
        iou, d_iou, _, _ = self._iou
        sides, low_moves, high_moves = self._hull
        diagonal = sides.square().sum(-1, keepdim=True)
        d_diagonal = 2 * torch.cat([-sides * low_moves, sides * high_moves], -1)
        low, high = (self.box - self.target).chunk(2, -1)
        apart = (low + high) / 2
        distance, d_distance = apart.square().sum(-1, keepdim=True), torch.cat([apart, apart], -1)

        (w, h), wanted = _sides(self.box).chunk(2, -1), _sides(self.target).chunk(2, -1)
        turn = torch.atan2(w, h) - torch.atan2(*wanted)
        shape = 4 / math.pi**2 * turn.square()
        d_shape = 8 / math.pi**2 * turn * torch.cat([-h, w, h, -w], -1) / (w * w + h * h + _TINY)
        weight = shape / (1 - iou + shape + _TINY)  # a constant, as in training
        by_distance = (d_distance * diagonal - distance * d_diagonal) / diagonal.square()
        return by_distance + weight * d_shape - d_iou

    @cached_property
    def _iou(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The IoU and the union, each with its derivative."""
        (low, high), (target_low, target_high) = self.box.chunk(2, -1), self.target.chunk(2, -1)
        own, d_own = _area_and_slope(high - low, 1, 1)
        sides = (high.minimum(target_high) - low.maximum(target_low)).clamp(min=0)
        meets = sides > 0
        shared, d_shared = _area_and_slope(
            sides, meets & (low > target_low), meets & (high < target_high)
        )
        union = own + area(self.target)[..., None] - shared
        d_union = d_own - d_shared
        d_iou = (d_shared * union - shared * d_union) / union.square()
        return shared / union, d_iou, union, d_union

    @property
    def _hull(self) -> tuple[Tensor, Tensor, Tensor]:
        """Its sides, and which of its low and high corners are those of `box`."""
        (low, high), (target_low, target_high) = self.box.chunk(2, -1), self.target.chunk(2, -1)
        sides = high.maximum(target_high) - low.minimum(target_low)
        return sides, low < target_low, high > target_high


def _sides(box: Tensor) -> Tensor:
    return box[..., 2:] - box[..., :2]


def _area_and_slope(
    sides: Tensor, low_moves: Tensor | int, high_moves: Tensor | int
) -> tuple[Tensor, Tensor]:
    other = sides.flip(-1)
    return (sides * other)[..., :1], torch.cat([-other * low_moves, other * high_moves], -1)
