"""Which cell of which scale each row of a dense detector's output comes from."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from uq_perception.features.heads import Cells

_STRIDE_SETS = ((8, 16, 32), (16, 32), (8, 16, 32, 64), (4, 8, 16, 32), (8, 16, 32, 64, 128))


class Level(NamedTuple):
    stride: int
    height: int
    width: int

    @classmethod
    def at(cls, stride: int, size: tuple[int, int]) -> "Level":
        return cls(stride, -(-size[0] // stride), -(-size[1] // stride))

    @property
    def cells(self) -> int:
        return self.height * self.width


class Spots(NamedTuple):
    """For some rows: the level's number and measures, and the anchor and the cell on it."""

    level: Tensor
    stride: Tensor
    height: Tensor
    width: Tensor
    anchor: Tensor
    y: Tensor
    x: Tensor

    @property
    def xy(self) -> Tensor:
        return torch.stack([self.x, self.y], -1)

    def cells(self, first: Tensor | int = 0) -> Cells:
        """Their columns in a tap on which their level starts at `first`."""
        place = (self.y, self.x, self.height, self.width)
        return Cells(first + self.y * self.width + self.x, place)


@dataclass(frozen=True)
class Grid:
    """Rows go level by level; within one, anchor by anchor unless `cell_major`."""

    levels: tuple[Level, ...]
    anchors: int = 1
    cell_major: bool = False

    @classmethod
    def with_rows(cls, rows: int, size: tuple[int, int]) -> "Grid | None":
        """The usual grid that has so many rows for an input of that size."""
        grids = (
            cls(tuple(Level.at(stride, size) for stride in strides), anchors)
            for anchors in (1, 3)
            for strides in _STRIDE_SETS
        )
        return next((grid for grid in grids if grid.starts[-1] == rows), None)

    @cached_property
    def starts(self) -> list[int]:
        """Each level's first row, and then the number of rows."""
        return [0, *accumulate(level.cells * self.anchors for level in self.levels)]

    def table(self, device: torch.device) -> Tensor:
        """The fields of `Spots` for every row: (7, rows). Made on the device."""
        parts = []
        for number, level in enumerate(self.levels):
            row = torch.arange(level.cells * self.anchors, device=device)
            anchor, cell = row // level.cells, row % level.cells
            if self.cell_major:
                anchor, cell = row % self.anchors, row // self.anchors
            measures = [torch.full_like(row, value) for value in (number, *level)]
            parts.append(torch.stack([*measures, anchor, cell // level.width, cell % level.width]))
        return torch.cat(parts, 1)
