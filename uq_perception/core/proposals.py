"""From a network's raw boxes to the boxes that survive, and the candidates behind each.

With `Limits.padded`, every tensor has a fixed shape and nothing waits for the device, so that a
whole frame fits one CUDA graph. Without it, the same functions work on trimmed tensors.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from uq_perception.core.boxes import iou, iou_matrix, within_reach

_PADDED_NMS_ROUNDS = 16


@dataclass(frozen=True)
class Limits:
    proposals: int = 2048
    boxes: int = 256
    candidates: int = 64
    neighbours: int = 128
    box_point_pairs: int = 2**21
    padded: bool = False


@dataclass(frozen=True)
class Rows:
    """Row numbers into some table. `valid` is false on padding; `capped` if rows were cut."""

    index: Tensor
    valid: Tensor
    capped: Tensor


@dataclass(frozen=True)
class Proposals:
    """The boxes above the score floor, by falling score; `rows` are their network outputs."""

    box: Tensor
    score: Tensor
    label: Tensor
    rows: Rows


@dataclass(frozen=True)
class Candidates:
    """The surviving boxes, and for each the proposals that speak for it, itself included.

    boxes: (boxes,) rows of the proposals. index, valid, iou: (boxes, candidates).
    """

    boxes: Rows
    index: Tensor
    valid: Tensor
    iou: Tensor
    capped: Tensor

    @property
    def others(self) -> Tensor:
        """As `valid`, without the surviving box itself."""
        return self.valid & (self.index != self.boxes.index[:, None])


def true_rows(mask: Tensor, limit: int, padded: bool) -> Rows:
    """The first `limit` true positions along the last dimension."""
    most = mask.sum(-1).amax() if mask.numel() else mask.sum()
    width = limit if padded else min(limit, int(most))
    if mask.dim() == 1 and not padded:
        index = mask.nonzero()[:width, 0]
    else:
        index = (~mask).byte().argsort(dim=-1, stable=True)[..., :width]
    return Rows(index, mask.gather(-1, index), most > limit)


def best_rows(score: Tensor, floor: float, limits: Limits) -> Rows:
    """The highest scores above the floor, in falling order."""
    count = (score > floor).sum()
    width = min(limits.proposals, len(score) if limits.padded else int(count))
    best, index = score.topk(width)
    return Rows(index, best > floor, count > limits.proposals)


def by_overlap(proposals: Proposals, threshold: float, limits: Limits) -> Candidates:
    """Suppress within each class; a box's candidates are all of its class that overlap it."""
    overlap, crowded = _overlaps(proposals, limits)
    rivals = (overlap > threshold) & (proposals.label[:, None] == proposals.label)
    boxes = _suppress(rivals, crowded, proposals, limits)
    return _candidates(boxes, rivals[boxes.index], overlap, proposals, limits)


def by_suppression(proposals: Proposals, threshold: float, limits: Limits) -> Candidates:
    """Suppress across classes; a box's candidates are the proposals that it removed."""
    overlap, crowded = _overlaps(proposals, limits)
    rivals = overlap > threshold
    boxes = _suppress(rivals, crowded, proposals, limits)
    claims = rivals[boxes.index] & boxes.valid[:, None]
    return _candidates(boxes, claims & (claims.cumsum(0) == 1), overlap, proposals, limits)


def _overlaps(proposals: Proposals, limits: Limits) -> tuple[Tensor, Tensor | bool]:
    """The IoU of each pair of proposals, and whether one had too many neighbours to check."""
    box, valid = proposals.box, proposals.rows.valid
    if box.shape[1] == 4 or not limits.padded:
        return iou_matrix(box, box), False
    near = true_rows(
        within_reach(box, box) & valid & valid[:, None], limits.neighbours, padded=True
    )
    overlap = iou(box[:, None], box[near.index]) * near.valid
    return box.new_zeros(len(box), len(box)).scatter_(1, near.index, overlap), near.capped


def _suppress(rivals: Tensor, crowded: Tensor | bool, proposals: Proposals, limits: Limits) -> Rows:
    """Greedy NMS as a fixed point: a box stays unless a better rival stays."""
    outranks = rivals.triu(1)
    keep = before = proposals.rows.valid
    for _ in range(_PADDED_NMS_ROUNDS if limits.padded else len(keep)):
        before, keep = keep, proposals.rows.valid & ~(outranks & keep[:, None]).any(0)
        if not limits.padded and torch.equal(before, keep):
            break
    kept = true_rows(keep, limits.boxes, limits.padded)
    return Rows(kept.index, kept.valid, kept.capped | crowded | (before != keep).any())


def _candidates(
    boxes: Rows, members: Tensor, overlap: Tensor, proposals: Proposals, limits: Limits
) -> Candidates:
    # A box of no area overlaps nothing, but is still its own candidate.
    members = members.scatter(1, boxes.index[:, None], True)
    members = members & proposals.rows.valid & boxes.valid[:, None]
    chosen = true_rows(members, limits.candidates, limits.padded)
    return Candidates(
        boxes=boxes,
        index=chosen.index,
        valid=chosen.valid,
        iou=overlap[boxes.index].gather(1, chosen.index),
        capped=proposals.rows.capped | boxes.capped | chosen.capped,
    )
