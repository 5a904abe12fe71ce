"""A box among the frame's other boxes. Not in the thesis, whose features see only its candidates.

Most false boxes that suppression leaves are parts, groups or other readings of a surer box.
"""

import torch
from torch import Tensor

from uq_perception.core.boxes import area, intersection
from uq_perception.core.proposals import Boxes

VERSION = 1

_RELATIONS = ("iou", "inside", "around")
NAMES = (
    *(f"context_{kind}_{name}" for kind in ("own_class", "other_class") for name in _RELATIONS),
    *(f"context_{name}" for name in ("class_best", "class_sum", "class_better", "support")),
    *(f"context_{name}" for name in ("scene_sum", "aspect", "side")),
)


def context_features(boxes: Boxes, pixels: int) -> Tensor:
    """(boxes, len(NAMES)), for boxes in an image of so many pixels.

    Each relation is the largest, over the other boxes, of their score times: the IoU, the share
    of this box inside them, or their share inside this box.
    """
    box, score = boxes.box.where(boxes.valid[:, None], 0), boxes.score * boxes.valid
    shared, size = intersection(box[:, None], box), area(box).clamp(min=1e-6)
    relations = shared / torch.stack(
        torch.broadcast_tensors(size[:, None] + size - shared, size[:, None], size)
    )
    others = score * (1 - torch.eye(len(box), dtype=box.dtype, device=box.device))
    own = others * (boxes.label[:, None] == boxes.label)
    width, height = (box[:, 2:] - box[:, :2]).clamp(min=1e-3).unbind(1)
    columns = [
        *(relations * own).amax(2),
        *(relations * (others - own)).amax(2),
        own.amax(1),
        own.sum(1),
        own.tril().sum(1),
        (relations[0] * others).sum(1),
        others.sum(1),
        width / height,
        width.minimum(height) / pixels**0.5,
    ]
    return torch.stack(columns, 1)
