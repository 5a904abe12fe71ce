"""Telling a dense detector's family from the shapes and values of its outputs."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from uq_perception.models.dense import Code, Columns, Layout
from uq_perception.models.detector import Outputs
from uq_perception.models.grids import Grid, Level, Spots

_STRIDES = (4, 8, 16, 32, 64, 128)
# Fitted to COCO by YOLOv3's authors, and kept by YOLOv5's; by the number of levels, fine first.
_USUAL_ANCHORS = {
    2: [10, 14, 23, 27, 37, 58, 81, 82, 135, 169, 344, 319],
    3: [10, 13, 16, 30, 33, 23, 30, 61, 62, 45, 59, 119, 116, 90, 156, 198, 373, 326],
}


@dataclass(frozen=True)
class Clues:
    """outputs: for a street scene. classes: their number, if known. anchors: the user's."""

    outputs: dict[str, Tensor]
    size: tuple[int, int]
    classes: int | None
    anchors: list[float] | None
    from_paddle: bool


def dense_layout(clues: Clues) -> Layout | None:
    readers = (_boxes_and_scores, _one_table, _distances_by_level, _anchors_by_level)
    return next(filter(None, (reader(clues) for reader in readers)), None)


def is_share(values: Tensor) -> bool:
    return bool(((values >= 0) & (values <= 1.0001)).all())


def _rows(output: Tensor, count: int) -> Tensor:
    """As a table with `count` rows, whether its channels come first or last."""
    table = output[0].flatten(0, -2) if output.dim() > 2 else output
    return table if len(table) == count else output[0].flatten(1).T


def _grid_of(output: Tensor, size: tuple[int, int]) -> Grid | None:
    sides = output.shape[1:] if output.dim() == 3 or output.shape[2:] == (1, 4) else ()
    return next(filter(None, (Grid.with_rows(side, size) for side in sides)), None)


def _one_table(clues: Clues) -> Layout | None:
    """YOLOv3, v5, X and v8, and NanoDet-Plus. Older exports of v5 add their levels beside it."""
    name, output = next(iter(clues.outputs.items()))
    if (grid := _grid_of(output, clues.size)) is None or len(clues.outputs) == 2:
        return None
    table = _rows(output, count := grid.starts[-1])
    width = table.shape[1]
    if is_share(table[:, 0]) and not is_share(table[:, -1]):
        classes = next(column for column in range(width) if not is_share(table[:, column]))
        if (width - classes) % 4:
            return None

        def scores_first(outputs: Outputs) -> Columns:
            rows = _rows(outputs[0], count)
            return Columns(rows[:, classes:], None, rows[:, :classes])

        return Layout("nanodet_plus", [name], grid, scores_first, "distances", centre=(0, 0))
    if width < 5 or not is_share(table[:, 4:]):
        return None

    has_objectness = width - clues.classes == 5 if clues.classes else output.shape[1] == count
    family = "yolov8" if not has_objectness else "yolox" if grid.anchors == 1 else "yolov5"
    code: Code = "centre" if table[:, :2].median(0).values.min() > 8 else "offsets"
    if code == "offsets" and (family != "yolox" or is_share(table[:, :4])):
        return None

    def box_first(outputs: Outputs) -> Columns:
        return _box_first(_rows(outputs[0], count), has_objectness)

    if code == "centre" and family == "yolov8" and _are_corners(table, grid):
        code = "corners"
    return Layout(family, [name], grid, box_first, code)


def _box_first(rows: Tensor, has_objectness: bool) -> Columns:
    return Columns(
        rows[:, :4], rows[:, 4] if has_objectness else None, rows[:, 4 + has_objectness :]
    )


def _are_corners(table: Tensor, grid: Grid) -> bool:
    """Either way, a box's centre lies near its cell."""
    spots = Spots(*grid.table(table.device))
    cell = (spots.xy + 0.5) * spots.stride[:, None]
    as_centre, as_corners = table[:, :2], (table[:, :2] + table[:, 2:4]) / 2
    return bool((as_corners - cell).abs().mean() < (as_centre - cell).abs().mean())


def _boxes_and_scores(clues: Clues) -> Layout | None:
    """Decoded corners beside the scores, as from PicoDet and from conversions of Darknet."""
    if len(clues.outputs) != 2:
        return None
    for names in (list(clues.outputs), list(clues.outputs)[::-1]):
        box, scores = (clues.outputs[name] for name in names)
        grid = _grid_of(box, clues.size)
        if grid and box.shape[-1] == 4 and is_share(scores) and not is_share(box):
            count = grid.starts[-1]

            def columns(outputs: Outputs, count: int = count) -> Columns:
                return Columns(_rows(outputs[0], count), None, _rows(outputs[1], count))

            family = "yolov3" if grid.anchors > 1 else "picodet" if clues.from_paddle else "yolov8"
            return Layout(
                family, names, grid, columns, "corners" if box.max() > 8 else "corner shares"
            )
    return None


def _distances_by_level(clues: Clues) -> Layout | None:
    """NanoDet and PicoDet: for each level, the scores and the logits of the sides' distances."""
    levels, scores, distances = [], [], []
    for level in (Level.at(stride, clues.size) for stride in _STRIDES):
        shapes = ((level.cells,), (level.height, level.width))
        pair = [
            name
            for name, output in clues.outputs.items()
            if output.shape[1:-1] in shapes or (output.dim() == 4 and output.shape[2:] in shapes)
        ]
        pair.sort(key=lambda name: is_share(clues.outputs[name]))
        if [is_share(clues.outputs[name]) for name in pair] == [False, True]:
            levels.append(level)
            distances.append(pair[0])
            scores.append(pair[1])
    if len(levels) < 2 or 2 * len(levels) != len(clues.outputs):
        return None

    def columns(outputs: Outputs) -> Columns:
        tables = [_rows(o, level.cells) for o, level in zip(outputs, levels * 2, strict=True)]
        return Columns(torch.cat(tables[: len(levels)]), None, torch.cat(tables[len(levels) :]))

    layout = Layout("picodet", distances + scores, Grid(tuple(levels)), columns, "distances")
    is_nanodet = len(levels) == 3 and not clues.from_paddle
    return replace(layout, family="nanodet", centre=(0.5, -0.5)) if is_nanodet else layout


def _anchors_by_level(clues: Clues) -> Layout | None:
    """Bare logits: (1, 3, h, w, values) from YOLOv5, (1, 3 * values, h, w) from Darknet."""
    found = {
        level: name
        for level in (Level.at(stride, clues.size) for stride in _STRIDES)
        for name, output in clues.outputs.items()
        if output.shape[2:4] == level[1:] and output.shape[1] % 3 == 0
    }
    anchors = clues.anchors or _USUAL_ANCHORS.get(len(found), [])
    if len(found) != len(clues.outputs) or len(anchors) != 6 * len(found):
        return None
    first = next(iter(clues.outputs.values()))
    pairs = torch.tensor(anchors).float().view(-1, 2).tolist()
    family, grid = "yolov5" if first.dim() == 5 else "yolov3", Grid(tuple(found), 3)
    return Layout(family, [*found.values()], grid, _anchored, "anchored", pairs)


def _anchored(outputs: Outputs) -> Columns:
    by_anchor = (
        o[0] if o.dim() == 5 else o[0].unflatten(0, (3, -1)).movedim(1, -1) for o in outputs
    )
    rows = torch.cat([level.flatten(0, 2) for level in by_anchor])
    return Columns(rows[:, :4], rows[:, 4].sigmoid(), rows[:, 5:].sigmoid())
