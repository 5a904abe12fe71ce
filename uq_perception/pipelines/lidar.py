"""A cloud to boxes with calibrated confidence and predicted IoU."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from uq_perception.core.errors import InputError
from uq_perception.core.proposals import Boxes, Proposals, Survivors, by_suppression, suppress
from uq_perception.core.settings import RuntimeSettings
from uq_perception.core.types import Array, Cloud
from uq_perception.features import lmd
from uq_perception.io.examples import street_scan
from uq_perception.models import centre_pillars
from uq_perception.models.pillars import LevelCloud, level, pillarise
from uq_perception.models.stored import Model
from uq_perception.pipelines.boxes import BoxPipeline
from uq_perception.runtimes.checked import Outputs
from uq_perception.runtimes.network import Blueprint, Network

_FEWEST_PADDED_POINTS = 2**15


class LidarPipeline(BoxPipeline[Cloud]):
    def __init__(self, model: Model, settings: RuntimeSettings = RuntimeSettings()) -> None:
        names = (*lmd.NAMES, "distance")
        self.feature_sets = {
            "lmd": lmd.NAMES,
            "default": tuple(name for name in names if name not in lmd.VIEW_BOUND),
        }
        super().__init__(model, Blueprint(model.digest, partial(_network, model)), settings, names)

    def source(self, data: Cloud) -> Array:
        if data.points.ndim != 2 or data.points.shape[1] != 4:
            raise InputError(f"expected a (points, 4) cloud, found {data.points.shape}")
        points = data.points.astype(np.float32, copy=False)
        if not self.limits.padded:
            return points
        # A few lengths only, since each needs a CUDA graph of its own.
        length = max(_FEWEST_PADDED_POINTS, 1 << (len(points) - 1).bit_length())
        return np.pad(points, ((0, length - len(points)), (0, 0)), constant_values=np.nan)

    def example(self) -> Cloud:
        return street_scan()

    def _preprocess(self, source: Tensor) -> tuple[Tensor, LevelCloud]:
        cloud = level(source)
        return pillarise(cloud.points, cloud.valid), cloud

    def _describe(self, outputs: Outputs, context: LevelCloud) -> tuple[Boxes, Tensor, Tensor]:
        proposals, survivors, boxes = self._detect(outputs, context)
        self.lap("boxes")
        candidates = by_suppression(proposals, survivors, self.limits)
        if not len(proposals.box):
            return boxes, self._no_features(proposals.box), candidates.capped
        features, too_many = lmd.lmd_features(
            proposals, candidates, context.points, context.valid, self.limits
        )
        distance = boxes.box[:, :2].norm(dim=1, keepdim=True)
        self.lap("features")
        return boxes, torch.cat([features, distance], 1), candidates.capped | too_many

    def _plain(self, outputs: Outputs, context: LevelCloud) -> tuple[Tensor, ...]:
        return self._detect(outputs, context)[2]

    def _detect(self, outputs: Outputs, cloud: LevelCloud) -> tuple[Proposals, Survivors, Boxes]:
        heat, code = outputs
        proposals = centre_pillars.propose(heat, code, self.score_floor, self.limits)
        survivors = suppress(proposals, self._nms_iou, self.limits, by_class=False)
        placed = partial(_in_sensor_frame, cloud=cloud)
        return proposals, survivors, Boxes.of(proposals, survivors.rows, placed)


def _network(model: Model) -> Network:
    network = centre_pillars.build_network()
    model.load_into(network, centre_pillars.CLASSES)
    return network


def _in_sensor_frame(box: Tensor, cloud: LevelCloud) -> Tensor:
    return torch.cat([box[:, :2], box[:, 2:3] + cloud.ground, box[:, 3:]], 1)
