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
    x, y, z, intensity = (column.contiguous() for column in points.T)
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
    """(1, CHANNELS, y, x) for the square of `cells` pillars from `corner`, of finite points.

    Channels: which height slices are occupied, the top of each quarter of the pillar, the
    pillar's bottom, its point count, and the means of intensity, of the offset from its centre,
    and of the direction and distance from the sensor. None depends on the order of the points.
    """
    x, y, z, intensity = points.T
    column, row, height = (x - corner[0]) / PILLAR, (y - corner[1]) / PILLAR, (z - _FLOOR) / _SLICE
    valid = valid & (column >= 0) & (column < cells) & (row >= 0) & (row < cells)
    valid &= (height >= 0) & (height < _SLICES)
    area, weight = cells * cells, valid.to(x)
    # Invalid points add zeros, spread out because a GPU serialises writes to one place.
    anywhere = torch.arange(len(x), dtype=torch.int32, device=x.device) % area
    cell = torch.where(valid, row.int() * cells + column.int(), anywhere).long()
    dx, dy, rise = column.frac() - 0.5, row.frac() - 0.5, height / _SLICES

    flat = points.new_zeros(CHANNELS * area + 1)  # the last entry is for invalid points
    grid = flat[:-1].view(CHANNELS, area)
    flat.index_fill_(0, torch.where(valid, cell.add(height.int(), alpha=area), len(flat) - 1), 1)
    quarter = (dx > 0).int().add_(dy > 0, alpha=2)
    tops = grid[_SLICES : _SLICES + 4].view(-1)
    tops.scatter_reduce_(0, cell.add(quarter, alpha=area), 2 * rise * weight, "amax")
    grid[_SLICES + 4].scatter_reduce_(0, cell, (1 - rise) * weight, "amax")

    distance = (x * x + y * y).sqrt().clamp(min=PILLAR)
    terms = [weight, 2 * intensity, 2 * dx, 2 * dy, x / distance, y / distance, distance / REACH]
    sums = grid[_SLICES + 5 :]
    sums.scatter_add_(1, cell.expand(len(terms), -1), torch.stack(terms).mul_(weight))
    sums[1:] /= sums[0].clamp(min=1)
    sums[0].add_(1).log_().div_(3)
    return grid.view(1, CHANNELS, cells, cells)
