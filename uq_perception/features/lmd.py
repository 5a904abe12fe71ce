"""LidarMetaDetect (thesis, section 7.3): a box, its points, and the proposals it suppressed."""

from dataclasses import dataclass

import torch
from torch import Tensor

from uq_perception.core.boxes import contains, extent, iou_3d
from uq_perception.core.proposals import Candidates, Limits, Proposals
from uq_perception.features.statistics import of_candidates, spread, spread_names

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

_CELL, _CELLS = 0.5, 208
_MOST_ROWS = 60  # of cells, for a box of 20 m by 20 m at any yaw
_BUNDLE = 16


def lmd_features(
    proposals: Proposals, candidates: Candidates, points: Tensor, valid: Tensor, limits: Limits
) -> tuple[Tensor, Tensor]:
    """(boxes, 90) in the order of NAMES, and whether the limit on points was hit.

    points: (points, 4), of which `valid` marks those in range.
    """
    box = proposals.box
    bundles = _nearby_points(points, valid, proposals, limits)
    count, *reflectance = _points_inside(bundles, box)

    length, width, height = box[:, 3:6].unbind(1)
    volume, surface = (
        length * width * height,
        2 * (length * width + length * height + width * height),
    )
    sizes = [volume, surface, volume / surface.clamp(min=1e-12)]
    derived = [proposals.score, *sizes, count, count / valid.sum().clamp(min=1), *reflectance]
    quantities = torch.cat([box, torch.stack(derived, 1)], 1)

    own, theirs = quantities[candidates.boxes.index], of_candidates(quantities, candidates)
    overlaps = [iou_3d(theirs[..., :7], own[:, None, :7], candidates.iou), candidates.iou]
    columns = [
        own,
        proposals.label[candidates.boxes.index, None],
        candidates.valid.sum(1, keepdim=True),
        spread(theirs, candidates.valid),
        spread(torch.stack(overlaps, -1), candidates.others),
    ]
    return torch.cat(columns, 1), bundles.capped


@dataclass(frozen=True)
class _Bundles:
    """Points near each proposal, in bundles that share one, so that it is looked up only once.

    points: (4, _BUNDLE, bundles). real: (_BUNDLE, bundles), false on padding.
    owner: (bundles,), rising. bounds: (proposals + 1,), where each proposal's bundles start.
    """

    points: Tensor
    real: Tensor
    owner: Tensor
    bounds: Tensor
    capped: Tensor


def _nearby_points(points: Tensor, valid: Tensor, proposals: Proposals, limits: Limits) -> _Bundles:
    """With the points sorted by cell, a proposal's cells in one row of the grid are one run."""

    def cell(position: Tensor) -> Tensor:
        return (position / _CELL).add_(_CELLS / 2).clamp_(0, _CELLS - 1).int()

    columns, device = points.T, points.device
    column, row = cell(columns[:2])
    key, order = column.add_(row, alpha=_CELLS).masked_fill_(~valid, _CELLS**2).sort(stable=True)

    centre, half = extent(proposals.box)
    low, high = cell(centre - half)[..., None], cell(centre + half)[..., None]
    rows = _MOST_ROWS if limits.padded else min(_MOST_ROWS, int((high[1] - low[1]).max()) + 1)
    row = low[1] + torch.arange(rows, dtype=torch.int32, device=device)
    reached = (row <= high[1]) & proposals.rows.valid[:, None]
    edges = torch.stack([row * _CELLS + low[0], row * _CELLS + high[0] + 1]) * reached
    start, stop = torch.searchsorted(key, edges.flatten(1))
    lengths = (stop - start + _BUNDLE - 1) // _BUNDLE
    firsts = torch.nn.functional.pad(lengths.cumsum(0), (1, 0))

    most = limits.box_point_pairs // _BUNDLE
    bundle = torch.arange(most if limits.padded else min(most, int(firsts[-1])), device=device)
    run = torch.searchsorted(firsts[1:-1], bundle, right=True)
    first = (start - _BUNDLE * firsts[:-1]).gather(0, run) + _BUNDLE * bundle
    position = first + torch.arange(_BUNDLE, device=device)[:, None]
    real = position < stop.gather(0, run)
    point = order.gather(0, position.clamp_(max=len(order) - 1).flatten())
    taken = columns.gather(1, point.expand(4, -1)).view(4, *real.shape)
    return _Bundles(taken, real, run // rows, firsts[::rows].clamp(max=most), firsts[-1] > most)


def _points_inside(bundles: _Bundles, box: Tensor) -> list[Tensor]:
    """For each box the number of points, and the max, mean and std of their reflectance."""
    owners = box.T.gather(1, bundles.owner.expand(7, -1)).T
    inside = (contains(owners, bundles.points[:3].movedim(0, -1)) & bundles.real).to(box)
    value = bundles.points[3] * inside

    def per_box(term: Tensor, how: str = "sum") -> Tensor:
        return torch.segment_reduce(term, how, offsets=bundles.bounds, unsafe=True, initial=0)

    count, peak = per_box(inside.sum(0)), per_box(value.amax(0), "max")
    mean = per_box(value.sum(0)) / count.clamp(min=1)
    deviation = value.sub_(mean.gather(0, bundles.owner)).mul_(inside)
    return [count, peak, mean, (per_box(deviation.square_().sum(0)) / count.clamp(min=1)).sqrt()]
