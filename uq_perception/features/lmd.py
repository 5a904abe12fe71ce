"""LidarMetaDetect (thesis, section 7.3): a box, its points, and the proposals it suppressed."""

import torch
from torch import Tensor

from uq_perception.core.boxes import contains, footprint, iou_3d
from uq_perception.core.proposals import Candidates, Limits, Proposals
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

_CELL, _CELLS = 0.5, 256
_MOST_ROWS = 60  # of cells, for a box of 20 m by 20 m at any yaw


def lmd_features(
    proposals: Proposals, candidates: Candidates, points: Tensor, valid: Tensor, limits: Limits
) -> tuple[Tensor, Tensor]:
    """(boxes, 90) in the order of NAMES, and whether the limit on points was hit.

    points: (points, 4), of which `valid` marks those in range.
    """
    box = proposals.box
    owner, point, capped = _nearby_pairs(points, valid, proposals, limits)
    count, *reflectance = _points_inside(_take(points, point), owner, box).unbind(1)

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
    return torch.cat(columns, 1), capped


def _nearby_pairs(
    points: Tensor, valid: Tensor, proposals: Proposals, limits: Limits
) -> tuple[Tensor, Tensor, Tensor]:
    """Each proposal with each point of the grid cells that it reaches; padding has no proposal.

    With the points sorted by cell, a proposal's cells in one row of the grid are one run of them.
    Returns the pairs' proposal rows, their point rows, and whether some pairs were left out.
    """

    def cell(position: Tensor) -> Tensor:
        return (position / _CELL + _CELLS / 2).clamp(0, _CELLS - 1).int()

    key = torch.where(valid, cell(points[:, 1]) * _CELLS + cell(points[:, 0]), _CELLS**2)
    order = key.argsort(stable=True)
    sizes = key.new_zeros(_CELLS**2 + 2).index_add_(0, key + 1, torch.ones_like(key))
    first_of_cell = sizes.cumsum(0)

    outline = footprint(proposals.box)
    low, high = cell(outline.amin(1)), cell(outline.amax(1))
    row = low[:, 1:] + torch.arange(_MOST_ROWS, device=points.device)
    reached = (row <= high[:, 1:]) & proposals.rows.valid[:, None]
    row = row.clamp(max=_CELLS - 1) * _CELLS
    start, stop = first_of_cell[row + low[:, :1]], first_of_cell[row + high[:, :1] + 1]
    ends = ((stop - start) * reached).flatten().cumsum(0)

    total = limits.box_point_pairs if limits.padded else min(limits.box_point_pairs, int(ends[-1]))
    pair = torch.arange(total, device=points.device)
    run = torch.searchsorted(ends, pair, right=True)
    shift = torch.nn.functional.pad(stop.flatten() - ends, (0, 1))
    position = (pair + shift[run]).clamp(max=len(points) - 1)
    return run // _MOST_ROWS, order[position], ends[-1] > total


def _points_inside(points: Tensor, owner: Tensor, box: Tensor) -> Tensor:
    """(boxes, 4): the number of points, and the max, mean and std of their reflectance."""
    real, owner = owner < len(box), owner.clamp(max=len(box) - 1)
    inside = real & contains(_take(box, owner), points[:, :3])
    value = points[:, 3] * inside

    def summed(term: Tensor) -> Tensor:
        return box.new_zeros(len(box)).scatter_add_(0, owner, term)

    count = summed(inside.to(value))
    peak = box.new_zeros(len(box)).scatter_reduce_(0, owner, value, "amax")
    mean = summed(value) / count.clamp(min=1)
    variance = summed((value - mean[owner]).square() * inside) / count.clamp(min=1)
    return torch.stack([count, peak, mean, variance.sqrt()], 1)


def _take(table: Tensor, rows: Tensor) -> Tensor:
    """table[rows], with each column in one piece, which is several times faster to work on."""
    return table.T.gather(1, rows.expand(table.shape[1], -1)).T
