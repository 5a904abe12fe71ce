"""LidarMetaDetect (thesis, section 7.3): a box, its points, and the proposals it suppressed."""

import torch
from torch import Tensor

from uq_perception.core.boxes import footprint, iou_3d, points_in_boxes
from uq_perception.core.proposals import Candidates, Limits, Proposals, true_rows
from uq_perception.features.statistics import spread, spread_names

VERSION = 1

_QUANTITIES = (
    *("x", "y", "z", "length", "width", "height", "yaw", "score"),
    *("volume", "surface", "volume_per_surface"),
    *("points", "point_share", "reflectance_max", "reflectance_mean", "reflectance_std"),
)
NAMES = (*_QUANTITIES, "class", "proposals", *spread_names((*_QUANTITIES, "iou_3d", "iou_bev")))

# These say where around the sensor a box is, or how much of the scan was cropped. Labels cover
# one wedge of it, so trees that used them would misjudge boxes everywhere else.
VIEW_BOUND = frozenset(
    {
        f"{name}{stat}"
        for name in ("x", "y", "yaw", "point_share")
        for stat in ("", "_min", "_max", "_mean")
    }
    | {"point_share_std"}
)

_COARSE_CELL, _COARSE_CELLS = 0.5, 512
_PAIRS_AT_ONCE = 2**18  # fits a CPU's cache


def lmd_features(
    proposals: Proposals, candidates: Candidates, points: Tensor, valid: Tensor, limits: Limits
) -> tuple[Tensor, Tensor]:
    """(boxes, 90) in the order of NAMES, and whether the limit on points was hit.

    points: (points, 4), of which `valid` marks those in range.
    """
    box = proposals.box
    near = true_rows(
        valid & _near_a_box(points, proposals), limits.points_near_boxes, limits.padded
    )
    nearby = points[near.index].where(near.valid[:, None], torch.inf).nan_to_num(posinf=1e6)
    count, *reflectance = _points_inside(nearby, box, limits).unbind(1)

    length, width, height = box[:, 3:6].unbind(1)
    volume, surface = (
        length * width * height,
        2 * (length * width + length * height + width * height),
    )
    sizes = [volume, surface, volume / surface.clamp(min=1e-12)]
    derived = [proposals.score, *sizes, count, count / valid.sum().clamp(min=1), *reflectance]
    quantities = torch.cat([box, torch.stack(derived, 1)], 1)

    own = candidates.boxes.index
    overlaps = torch.stack([iou_3d(box[candidates.index], box[own, None]), candidates.iou], -1)
    columns = [
        quantities[own],
        proposals.label[own, None],
        candidates.valid.sum(1, keepdim=True),
        spread(quantities[candidates.index], candidates.valid),
        spread(overlaps, candidates.others),
    ]
    return torch.cat(columns, 1), near.capped


def _near_a_box(points: Tensor, proposals: Proposals) -> Tensor:
    """A cheap superset of the points in any box: those in a coarse cell that a box reaches."""

    def cell(xy: Tensor) -> Tensor:
        return (xy / _COARSE_CELL + _COARSE_CELLS / 2).clamp(0, _COARSE_CELLS - 1).long()

    outline = footprint(proposals.box)
    low, high = cell(outline.amin(1)), cell(outline.amax(1)) + 1
    side = _COARSE_CELLS + 1
    marks = points.new_zeros(side * side)
    # Four corner marks and two running sums fill every rectangle at once.
    for row, column, sign in ((low, low, 1), (low, high, -1), (high, low, -1), (high, high, 1)):
        marks.index_add_(0, row[:, 1] * side + column[:, 0], sign * proposals.rows.valid.to(marks))
    covered = marks.view(side, side).cumsum(1).cumsum(0).view(-1) > 0
    return covered[cell(points[:, 1]) * side + cell(points[:, 0])]


def _points_inside(points: Tensor, box: Tensor, limits: Limits) -> Tensor:
    """(boxes, 4): the number of points, and the max, mean and std of their reflectance."""
    totals, peak = box.new_zeros(len(box), 3), box.new_zeros(len(box))
    for part in points.split(max(1, _PAIRS_AT_ONCE * (64 if limits.padded else 1) // len(box))):
        if len(part):
            inside, value = points_in_boxes(part[:, :3], box).to(box.dtype), part[:, 3]
            totals += inside @ torch.stack([torch.ones_like(value), value, value.square()], 1)
            peak = peak.maximum(inside.mul_(value).amax(1))
    count = totals[:, 0]
    mean, square = (totals[:, 1:] / count.clamp(min=1)[:, None]).unbind(1)
    return torch.stack([count, peak, mean, (square - mean.square()).clamp(min=0).sqrt()], 1)
