"""Which rows of which last layer give a dense detector's class, objectness and box.

Nothing goes by names. A layer counts only if its outputs reproduce those of the graph.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, starmap

import torch
from torch import Tensor

from uq_perception.features.heads import Layer
from uq_perception.models.dense import Columns, Layout, mean_distances
from uq_perception.models.detector import Layers
from uq_perception.models.grids import Grid, Level, Spots
from uq_perception.models.onnx_files.layers import FoundLayer


@dataclass(frozen=True)
class DenseHead:
    layout: Layout
    layers: Layers
    taps: dict[str, list[tuple[str, ...]]]


@dataclass(frozen=True)
class _Part:
    """Some of each anchor's channels in a layer."""

    found: FoundLayer
    grid: Grid
    start: int
    stop: int

    @property
    def values(self) -> Tensor:
        """(rows, channels), in the order of the grid's rows."""
        by_anchor = self._own(self.found.values[0].flatten(1)).permute(0, 2, 1)
        return (by_anchor.transpose(0, 1) if self.grid.cell_major else by_anchor).flatten(0, 1)

    @property
    def layer(self) -> Layer:
        layer = self.found.layer
        weight, bias = (self._own(rows).flatten(0, 1) for rows in (layer.weight, layer.bias))
        return replace(layer, weight=weight, bias=bias, anchors=self.grid.anchors)

    def _own(self, rows: Tensor) -> Tensor:
        return rows.unflatten(0, (self.grid.anchors, -1))[:, self.start : self.stop]


def dense_head(layout: Layout, columns: Columns, found: list[FoundLayer]) -> DenseHead | None:
    for grid in _orders(layout):
        box = layout.corners(
            columns.box,
            Spots(*grid.table(columns.box.device)),
            torch.tensor(layout.anchors),
            (1, 1),
        )
        objectness, levels = columns.objectness, []
        for level, rows in zip(grid.levels, starmap(slice, pairwise(grid.starts)), strict=True):
            own = None if objectness is None else objectness[rows]
            levels.append(_parts(grid, level, Columns(box[rows], own, columns.scores[rows]), found))
        if all(levels):
            terms = list(levels[0])
            layers = {term: [parts[term].layer for parts in levels] for term in terms}
            taps = {term: [parts[term].found.taps for parts in levels] for term in terms}
            family = _anchored_family(levels[0]["box"], box) if grid.anchors > 1 else layout.family
            if family:
                return DenseHead(replace(layout, grid=grid, family=family), layers, taps)
    return None


def _orders(layout: Layout) -> Iterator[Grid]:
    """Where the graph has decoded the boxes, its rows may come in any of the usual orders."""
    yield layout.grid
    if layout.code in ("centre", "corners"):
        coarse_first = replace(layout.grid, levels=layout.grid.levels[::-1])
        yield from (
            coarse_first,
            *(replace(g, cell_major=True) for g in (layout.grid, coarse_first)),
        )


def _parts(grid: Grid, level: Level, wanted: Columns, found: list[FoundLayer]) -> dict[str, _Part]:
    """By loss term, for one level; empty if any is missing."""
    here = [f for f in found if f.values.shape[2:] == level[1:] and not f.is_linear]
    here = [f for f in here if len(f.layer.weight) % grid.anchors == 0]

    def options(width: int, starts: tuple[int, ...]) -> Iterator[_Part]:
        for layer in here:
            channels = len(layer.layer.weight) // grid.anchors
            for start in dict.fromkeys(start % channels for start in starts):
                if start + width <= channels:
                    yield _Part(layer, grid, start, start + width)

    def giving(shares: Tensor, starts: tuple[int, ...]) -> _Part | None:
        parts = options(shares.shape[1], starts)
        return next((p for p in parts if _close(p.values.sigmoid(), shares, 1e-5)), None)

    sides = (wanted.box[:, 2:] - wanted.box[:, :2]) / level.stride
    classes = wanted.scores.shape[1]
    parts = {"class": giving(wanted.scores, (0, -classes))}
    if wanted.objectness is None:
        widths = {len(f.layer.weight) - extra for f in here for extra in (0, classes)}
        boxes = (p for w in sorted(widths) if w >= 8 and w % 4 == 0 for p in options(w, (0, -w)))
        fitting = (
            p for p in boxes if _close(sum(mean_distances(p.values).chunk(2, 1)), sides, 1e-2)
        )
        parts["box"] = parts["dfl"] = next(fitting, None)
    else:
        parts["objectness"] = giving(wanted.objectness[:, None], (0, 4))
        fitting = (
            p
            for p in options(4, (0,))
            if grid.anchors > 1 or _close(p.values[:, 2:].clamp(max=10).exp(), sides, 1e-2)
        )
        parts["box"] = next(fitting, None)
    complete = {term: part for term, part in parts.items() if part}
    return complete if len(complete) == len(parts) else {}


def _anchored_family(part: _Part, box: Tensor) -> str:
    """The one whose formula explains the first level's sizes with one size for each anchor."""
    growth = part.values[:, 2:]
    sides = (box[:, 2:] - box[:, :2])[: len(growth)]
    anchor = Spots(*part.grid.table(box.device)).anchor[: len(growth)]
    for family, factor in (
        ("yolov5", (2 * growth.sigmoid()).square()),
        ("yolov3", growth.clamp(max=10).exp()),
    ):
        first = anchor == 0
        size = (sides / factor)[first].median(0).values
        if _close(factor[first] * size, sides[first], 1e-2):
            return family
    return ""


def _close(found: Tensor | int, expected: Tensor, absolute: float) -> bool:
    return torch.allclose(torch.as_tensor(found), expected, rtol=2e-3, atol=absolute)
