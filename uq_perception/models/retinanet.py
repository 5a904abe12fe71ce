"""torchvision's RetinaNet: decoding, taps, and the derivatives of its loss terms."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from uq_perception.core.boxes import to_centre
from uq_perception.core.proposals import Candidates, Limits, Proposals, best_rows
from uq_perception.features import losses
from uq_perception.features.heads import LossTerm, Route
from uq_perception.models import pyramids
from uq_perception.models.detector import Outputs, Reading
from uq_perception.models.images import Placement
from uq_perception.runtimes.network import Blueprint

_OUTPUTS = ("logits", "class_input", "class_before", "code", "box_input", "box_before")


class Body(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        classify, regress = model.head.classification_head, model.head.regression_head
        self.backbone = model.backbone
        self.towers = nn.ModuleList([classify.conv, regress.conv])
        self.ends = nn.ModuleList([classify.cls_logits, regress.bbox_reg])

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        levels, outputs = self.backbone(image).values(), []
        for tower, end in zip(self.towers, self.ends, strict=True):
            *first, last = tower.children()
            before = [nn.Sequential(*first)(level) for level in levels]
            hidden = [last(level) for level in before]
            outputs += [[end(level) for level in hidden], hidden, before]
        return tuple(map(pyramids.side_by_side, outputs))


@dataclass
class RetinaNet(pyramids.PyramidDetector):
    """Its second version is trained with GIoU in place of L1."""

    giou: bool

    def read(self, outputs: Outputs, placement: Placement, floor: float, limits: Limits) -> Reading:
        anchors = self.shapes.shape[1]
        logits, code = (outputs[n][0].unflatten(0, (anchors, -1)) for n in (0, 3))
        score = logits.amax(1).flatten().sigmoid()
        rows = best_rows(score, floor, limits)
        cells, anchor, prior = self.locate(rows.index, placement.size)
        logits, code = logits[anchor, :, cells.index], code[anchor, :, cells.index]
        box = pyramids.moved(prior, code)
        corners = placement.shares(pyramids.clipped(box, placement))
        proposals = Proposals(corners, score[rows.index], logits.argmax(1), rows)

        def loss_terms(candidates: Candidates) -> dict[str, LossTerm]:
            theirs, target = candidates.index, box[candidates.boxes.index, None]
            if self.giou:
                by_corner = losses.Overlap(box[theirs], target).generalised()
                sides = [to_centre(b[theirs])[..., 2:] for b in (prior, box)]
                by_box = losses.by_centre_and_size(by_corner) * torch.cat(sides, -1)
            else:
                by_box = (code[theirs] - pyramids.code_for(prior[theirs], target)).sign()
            errors = {
                "class": losses.focal(
                    logits[theirs], losses.own_class(proposals, candidates, logits)
                ),
                "box": losses.of_others(by_box, candidates),
            }
            taps = {"class": outputs[1:3], "box": outputs[4:6]}
            return {
                term: LossTerm(
                    errors[term], [Route(layer, cells, taps[term][0][0], taps[term][1][0], anchor)]
                )
                for term, (layer,) in self.layers.items()
            }

        return Reading(proposals, lambda: logits, loss_terms)


def retinanet_detector(
    model: Any, build: Callable[[], Any], digest: str, sides: tuple[int, int]
) -> RetinaNet:
    shapes, body = torch.stack(model.anchor_generator.cell_anchors), Body(model)
    layers = {
        term: [pyramids.last_two(end, shapes.shape[1], [*tower.children()][-1])]
        for term, tower, end in zip(("class", "box"), body.towers, body.ends, strict=True)
    }
    network = Blueprint(digest, partial(pyramids.pyramid_network, build, Body, _OUTPUTS), bears=())
    classes, giou = model.head.classification_head.num_classes, layers["box"][0].before is None
    return RetinaNet(classes, False, layers, network, sides, (8, 16, 32, 64, 128), shapes, giou)
