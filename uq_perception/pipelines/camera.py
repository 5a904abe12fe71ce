"""An image to boxes with calibrated confidence and predicted IoU."""

import torch
from torch import Tensor

from uq_perception.core.errors import InputError
from uq_perception.core.proposals import Proposals, by_overlap
from uq_perception.core.settings import RuntimeSettings
from uq_perception.core.types import Array, Frame
from uq_perception.features import gradients, metadetect
from uq_perception.models import detr
from uq_perception.models.folder import Model
from uq_perception.models.images import normalised
from uq_perception.pipelines.base import BoxPipeline, all_finite, image_source, pack


class CameraPipeline(BoxPipeline[Frame]):
    def __init__(self, model: Model, settings: RuntimeSettings = RuntimeSettings()) -> None:
        classes = model.manifest.classes
        self._pixels = model.manifest.processing.input_pixels or 0
        network = detr.build_network(model.checkpoint(), self._pixels, model.digest)
        if (known := len(network.get_parameter("head.classify.bias")) - 1) != len(classes):
            raise InputError(
                f"{model.folder}: lists {len(classes)} classes, but its network has {known}"
            )
        output_features = metadetect.names([*classes, "no object"])
        gradient_features = gradients.names(detr.LOSS_TERMS)
        self.feature_sets = {
            "metadetect": output_features,
            "gradients": gradient_features,
            "default": output_features + gradient_features,
        }
        super().__init__(model, network, settings, self.feature_sets["default"])

    def source(self, data: Frame) -> Array:
        return image_source(data)

    def step(self, source: Tensor) -> tuple[Tensor, ...]:
        outputs, proposals = self._propose(source)
        candidates = by_overlap(proposals, self._nms_iou, self.limits)
        self.lap("boxes")
        features = self._no_features(proposals.box)
        if len(proposals.box):
            probabilities = detr.probabilities(outputs, proposals)
            terms = detr.loss_terms(outputs, proposals, candidates)
            groups = [
                metadetect.metadetect_features(proposals, candidates, probabilities),
                gradients.gradient_features(terms, candidates),
            ]
            features = torch.cat(groups, 1)
        table = pack(proposals, candidates.boxes, _in_pixels(proposals.box, source), features)
        self.lap("features")
        return table, candidates.capped, all_finite(outputs)

    def plain_step(self, source: Tensor) -> tuple[Tensor, ...]:
        _, proposals = self._propose(source)
        return _in_pixels(proposals.box, source), proposals.score, proposals.label

    def _propose(self, rgb: Tensor) -> tuple[tuple[Tensor, ...], Proposals]:
        image = normalised(rgb, self._pixels, detr.STRIDE)
        self.lap("preprocess")
        outputs = self.runtime(image)
        self.lap("network")
        return outputs, detr.propose(outputs, self._floor, self.limits)


def _in_pixels(box: Tensor, rgb: Tensor) -> Tensor:
    box = box.clamp(0, 1)
    box[:, 0::2] *= rgb.shape[1]
    box[:, 1::2] *= rgb.shape[0]
    return box
