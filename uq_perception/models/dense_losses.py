"""Each one-stage family's loss terms, derived by the outputs of its last layers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from uq_perception.core.boxes import to_centre
from uq_perception.core.proposals import Candidates, Proposals
from uq_perception.features import losses

Errors = dict[str, Tensor]


@dataclass(frozen=True)
class Pairs:
    """Each candidate against its box: (boxes, candidates, ...), with corners in pixels."""

    logits: dict[str, Tensor]
    box: Tensor
    target: Tensor
    stride: Tensor
    wanted: Tensor
    candidates: Candidates

    @classmethod
    def of(
        cls,
        logits: dict[str, Tensor],
        box: Tensor,
        stride: Tensor,
        proposals: Proposals,
        candidates: Candidates,
    ) -> "Pairs":
        theirs = {term: values[candidates.index] for term, values in logits.items()}
        wanted = losses.own_class(proposals, candidates, logits["class"])
        target, strides = box[candidates.boxes.index, None], stride[candidates.index, None]
        return cls(theirs, box[candidates.index], target, strides, wanted, candidates)

    @property
    def iou(self) -> Tensor:
        return self.candidates.iou[..., None]

    @property
    def overlap(self) -> losses.Overlap:
        return losses.Overlap(self.box, self.target)

    @property
    def sides(self) -> Tensor:
        return self.box[..., 2:] - self.box[..., :2]

    def cross_entropy(self, term: str, target: Tensor | float) -> Tensor:
        return self.logits[term].sigmoid() - target

    def of_others(self, *errors: Tensor) -> Tensor:
        return losses.of_others(torch.cat(errors, -1), self.candidates)


def _yolov3(pairs: Pairs) -> Errors:
    """As the thesis trains it: cross-entropy for the centre, squares for the log of the size."""
    (centre, sides), (goal, goal_sides) = (
        to_centre(b).chunk(2, -1) for b in (pairs.box, pairs.target)
    )
    in_cell = pairs.logits["box"][..., :2].sigmoid()
    by_centre = in_cell - (in_cell + (goal - centre) / pairs.stride).clamp(0, 1)
    return {
        "class": pairs.cross_entropy("class", pairs.wanted),
        "objectness": pairs.cross_entropy("objectness", 1),
        "box": pairs.of_others(2 * by_centre, 4 * (sides / goal_sides).log()),
    }


def _yolov5(pairs: Pairs) -> Errors:
    by_centre, by_size = losses.by_centre_and_size(pairs.overlap.complete()).chunk(2, -1)
    shift, growth = pairs.logits["box"].sigmoid().chunk(2, -1)
    return {
        "class": pairs.cross_entropy("class", pairs.wanted),
        "objectness": pairs.cross_entropy("objectness", pairs.iou),
        "box": pairs.of_others(
            by_centre * 2 * shift * (1 - shift) * pairs.stride,
            by_size * 2 * pairs.sides * (1 - growth),
        ),
    }


def _yolox(pairs: Pairs) -> Errors:
    by_centre, by_size = losses.by_centre_and_size(pairs.overlap.iou_squared()).chunk(2, -1)
    return {
        "class": pairs.cross_entropy("class", pairs.wanted * pairs.iou),
        "objectness": pairs.cross_entropy("objectness", 1),
        "box": pairs.of_others(by_centre * pairs.stride, by_size * pairs.sides),
    }


def _distributions(pairs: Pairs, focal: bool) -> Errors:
    """YOLOv8 has cross-entropy and complete IoU; NanoDet, quality focal loss and GIoU."""
    shares = pairs.logits["box"].unflatten(-1, (4, -1)).softmax(-1)
    bins = torch.arange(shares.shape[-1], device=shares.device)
    distance = (shares * bins).sum(-1)
    by_corner = pairs.overlap.generalised() if focal else pairs.overlap.complete()
    by_distance = _outwards(by_corner)[..., None] * pairs.stride[..., None]
    wanted = distance + _outwards(pairs.target - pairs.box) / pairs.stride
    quality = pairs.wanted * pairs.iou
    return {
        "class": (
            losses.quality_focal(pairs.logits["class"], quality)
            if focal
            else pairs.cross_entropy("class", quality)
        ),
        "box": pairs.of_others((by_distance * shares * (bins - distance[..., None])).flatten(-2)),
        "dfl": losses.distribution_focal(shares, wanted).flatten(-2),
    }


def _outwards(by_corner: Tensor) -> Tensor:
    return torch.cat([-by_corner[..., :2], by_corner[..., 2:]], -1)


LOSSES: dict[str, Callable[[Pairs], Errors]] = {
    "yolov3": _yolov3,
    "yolov5": _yolov5,
    "yolox": _yolox,
    "yolov8": partial(_distributions, focal=False),
    **dict.fromkeys(["nanodet", "nanodet_plus", "picodet"], partial(_distributions, focal=True)),
}
