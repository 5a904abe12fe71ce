"""An image to boxes with calibrated confidence and predicted IoU."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from uq_perception.core.errors import InputError
from uq_perception.core.proposals import by_overlap, suppress
from uq_perception.core.settings import RuntimeSettings
from uq_perception.core.types import Array, Frame
from uq_perception.features import gradients, metadetect
from uq_perception.models import detr
from uq_perception.models.folder import Model
from uq_perception.models.images import normalised
from uq_perception.pipelines.base import image_source
from uq_perception.pipelines.detector import Boxes, BoxPipeline
from uq_perception.pipelines.examples import street_image
from uq_perception.runtimes.checked import Outputs
from uq_perception.runtimes.network import Network


class CameraPipeline(BoxPipeline[Frame]):
    def __init__(self, model: Model, settings: RuntimeSettings = RuntimeSettings()) -> None:
        self._pixels = model.manifest.processing.input_pixels or 0
        output_features = metadetect.names([*model.manifest.classes, "no object"])
        gradient_features = gradients.names(detr.LOSS_TERMS)
        self.feature_sets = {
            "metadetect": output_features,
            "gradients": gradient_features,
            "default": output_features + gradient_features,
        }
        build = partial(_network, model, model.checkpoint(), self._pixels)
        super().__init__(model, build, settings, self.feature_sets["default"])

    def source(self, data: Frame) -> Array:
        return image_source(data)

    def example(self) -> Frame:
        return street_image()

    def _preprocess(self, source: Tensor) -> tuple[Tensor, torch.Size]:
        return normalised(source, self._pixels, detr.STRIDE), source.shape[:2]

    def _describe(self, outputs: Outputs, context: torch.Size) -> tuple[Boxes, Tensor, Tensor]:
        outputs = detr.by_query(outputs)
        proposals = detr.propose(outputs, self.score_floor, self.limits)
        survivors = suppress(proposals, self._nms_iou, self.limits, by_class=True)
        boxes = Boxes.of(proposals, survivors.rows, partial(_in_pixels, size=context))
        self.lap("boxes")
        candidates = by_overlap(proposals, survivors, self.limits)
        if not len(proposals.box):
            return boxes, self._no_features(proposals.box), candidates.capped
        probabilities = detr.probabilities(outputs, proposals)
        terms = detr.loss_terms(outputs, proposals, candidates)
        groups = [
            metadetect.metadetect_features(proposals, candidates, probabilities),
            gradients.gradient_features(terms, candidates),
        ]
        return boxes, torch.cat(groups, 1), candidates.capped

    def _plain(self, outputs: Outputs, context: torch.Size) -> tuple[Tensor, ...]:
        proposals = detr.propose(detr.by_query(outputs), self.score_floor, self.limits)
        return _in_pixels(proposals.box, context), proposals.score, proposals.label


def _network(model: Model, checkpoint: Path, pixels: int) -> Network:
    network, listed = detr.build_network(checkpoint, pixels), len(model.manifest.classes)
    if (known := len(network.get_parameter("head.classify.bias")) - 1) != listed:
        raise InputError(f"{model.folder}: lists {listed} classes, but its network has {known}")
    return network


def _in_pixels(box: Tensor, size: torch.Size) -> Tensor:
    box = box.clamp(0, 1)
    box[:, 0::2] *= size[1]
    box[:, 1::2] *= size[0]
    return box
