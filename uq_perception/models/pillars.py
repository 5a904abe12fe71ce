"""From a cloud to a bird's-eye grid of pillars, each described by a few statistics."""

from dataclasses import dataclass

import torch
from torch import Tensor

PILLAR = 0.32
REACH = 51.2
CELLS = round(2 * REACH / PILLAR)
CHANNELS = 24

_FLOOR, _SLICE, _SLICES = -0.6, 0.3, 12
_GROUND_SHARE = 0.15
_GROUND_SEARCH, _GROUND_STEP = 8.0, 0.02
_EGO_RADIUS = 1.5


@dataclass(frozen=True)
class LevelCloud:
    """A cloud made comparable between sensors.

    points: (points, 4), z above the ground and intensity relative to the cloud's mean.
    valid: finite and in range. ground: the ground's z in the sensor's frame.
    """

    points: Tensor
    valid: Tensor
    ground: Tensor


def level(points: Tensor) -> LevelCloud:
    x, y, z, intensity = points.T.contiguous()
    valid = (x.abs() < REACH) & (y.abs() < REACH) & (z.abs() < _GROUND_SEARCH)
    valid &= x * x + y * y > _EGO_RADIUS**2  # also drops missing returns, sent as zeros

    # The ground is a low quantile of z, from a histogram because that has a fixed shape.
    step = torch.where(valid, (z + _GROUND_SEARCH) / _GROUND_STEP, 0).long()
    counts = z.new_zeros(round(2 * _GROUND_SEARCH / _GROUND_STEP) + 1)
    below = counts.index_add_(0, step, valid.to(z.dtype)).cumsum(0)
    ground = (below < _GROUND_SHARE * below[-1]).sum() * _GROUND_STEP - _GROUND_SEARCH

    intensity = torch.where(valid, intensity.nan_to_num(0, 0, 0).clamp(min=0), 0)
    mean = intensity.sum() / below[-1].clamp(min=1)
    intensity = (intensity / (4 * mean).clamp(min=1e-12)).clamp(max=1)
    levelled = torch.where(valid, torch.stack([x, y, z - ground, intensity]), 0)
    return LevelCloud(levelled.T, valid, ground)


def pillarise(
    points: Tensor,
    valid: Tensor,
    corner: tuple[float, float] = (-REACH, -REACH),
    cells: int = CELLS,
) -> Tensor:
    """(1, CHANNELS, y, x) for the square of `cells` pillars that starts at `corner`.

    Channels: which height slices are occupied, the top of each quarter of the pillar, the
    pillar's bottom, its point count, and the means of intensity, of the offset from its centre,
    and of the direction and distance from the sensor. None depends on the order of the points.
    """
    x, y, z, intensity = points.T
    column, row, height = (x - corner[0]) / PILLAR, (y - corner[1]) / PILLAR, (z - _FLOOR) / _SLICE
    valid = valid & (column >= 0) & (column < cells) & (row >= 0) & (row < cells)
    valid &= (height >= 0) & (height < _SLICES)
    spare = cells * cells  # takes the invalid points
    cell = torch.where(valid, row.long() * cells + column.long(), spare)
    dx, dy = column.frac() - 0.5, row.frac() - 0.5

    grid = points.new_zeros(spare + 1, CHANNELS)
    flat, first, rise = grid.view(-1), cell * CHANNELS, height / _SLICES
    flat.index_fill_(0, first + height.long().clamp(0, _SLICES - 1), 1)
    flat.scatter_reduce_(0, first + _SLICES + (dx > 0) + 2 * (dy > 0), 2 * rise, "amax")
    flat.scatter_reduce_(0, first + _SLICES + 4, 1 - rise, "amax")

    distance = (x * x + y * y).sqrt().clamp(min=PILLAR)
    terms = [
        torch.ones_like(x),
        2 * intensity,
        2 * dx,
        2 * dy,
        x / distance,
        y / distance,
        distance / REACH,
    ]
    sums = points.new_zeros(len(terms), spare + 1)
    sums.scatter_add_(1, cell.expand(len(terms), -1), torch.stack(terms))
    count = sums[:1]
    grid[:, _SLICES + 5 :] = torch.cat([count.log1p() / 3, sums[1:] / count.clamp(min=1)]).T
    return grid[:spare].view(1, cells, cells, CHANNELS).permute(0, 3, 1, 2)
