"""A cloud to boxes with calibrated confidence and predicted IoU."""

import numpy as np
import torch
from torch import Tensor

from uq_perception.core.errors import InputError
from uq_perception.core.proposals import Candidates, Proposals, by_suppression
from uq_perception.core.settings import RuntimeSettings
from uq_perception.core.types import Array, Cloud
from uq_perception.features import lmd
from uq_perception.models import centre_pillars
from uq_perception.models.folder import Model
from uq_perception.models.pillars import LevelCloud, level, pillarise
from uq_perception.pipelines.base import BoxPipeline, all_finite, pack

_FEWEST_PADDED_POINTS = 2**15


class LidarPipeline(BoxPipeline[Cloud]):
    def __init__(self, model: Model, settings: RuntimeSettings = RuntimeSettings()) -> None:
        network = centre_pillars.build_network(model.digest)
        model.load_into(network, centre_pillars.CLASSES)
        names = (*lmd.NAMES, "distance")
        self.feature_sets = {
            "lmd": lmd.NAMES,
            "default": tuple(name for name in names if name not in lmd.VIEW_BOUND),
        }
        super().__init__(model, network, settings, names)

    def source(self, data: Cloud) -> Array:
        if data.points.ndim != 2 or data.points.shape[1] != 4:
            raise InputError(f"expected a (points, 4) cloud, found {data.points.shape}")
        points = data.points.astype(np.float32, copy=False)
        if not self.limits.padded:
            return points
        # A few lengths only, since each needs a CUDA graph of its own.
        length = max(_FEWEST_PADDED_POINTS, 1 << len(points).bit_length())
        return np.pad(points, ((0, length - len(points)), (0, 0)), constant_values=np.nan)

    def step(self, source: Tensor) -> tuple[Tensor, ...]:
        cloud, proposals, candidates, finite = self._detect(source)
        features, capped = self._no_features(source), candidates.capped
        if len(proposals.box):
            features, too_many = lmd.lmd_features(
                proposals, candidates, cloud.points, cloud.valid, self.limits
            )
            distance = proposals.box[candidates.boxes.index, :2].norm(dim=1, keepdim=True)
            features, capped = torch.cat([features, distance], 1), capped | too_many
        table = pack(proposals, candidates.boxes, _in_sensor_frame(proposals.box, cloud), features)
        self.lap("features")
        return table, capped, finite

    def plain_step(self, source: Tensor) -> tuple[Tensor, ...]:
        cloud, proposals, candidates, _ = self._detect(source)
        return (pack(proposals, candidates.boxes, _in_sensor_frame(proposals.box, cloud)),)

    def _detect(self, points: Tensor) -> tuple[LevelCloud, Proposals, Candidates, Tensor]:
        cloud = level(points)
        pillars = pillarise(cloud.points, cloud.valid)
        self.lap("preprocess")
        heat, code = self.runtime(pillars)
        self.lap("network")
        proposals = centre_pillars.propose(heat, code, self._floor, self.limits)
        candidates = by_suppression(proposals, self._nms_iou, self.limits)
        self.lap("boxes")
        return cloud, proposals, candidates, all_finite((heat, code))


def _in_sensor_frame(box: Tensor, cloud: LevelCloud) -> Tensor:
    return torch.cat([box[:, :2], box[:, 2:3] + cloud.ground, box[:, 3:]], 1)
