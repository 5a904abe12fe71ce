"""What the three pipelines share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from uq_perception.core.errors import InferenceError, InputError
from uq_perception.core.proposals import Limits, Proposals, Rows
from uq_perception.core.settings import RuntimeSettings
from uq_perception.core.types import Array, Cloud, Detections, Frame
from uq_perception.meta.trees import BoxTable
from uq_perception.models.folder import Model
from uq_perception.runtimes.choose import choose_runtime
from uq_perception.runtimes.graphs import DeviceStep
from uq_perception.runtimes.network import Network

Input = TypeVar("Input", Frame, Cloud)


class Pipeline(ABC, Generic[Input]):
    """Keeps nothing from one frame to the next.

    `step` and `plain_step` are all that runs on the device, with and without uncertainty.
    `lap` is told the name of each stage as it ends; benchmarks put a stopwatch there.
    """

    def __init__(self, model: Model, network: Network, settings: RuntimeSettings) -> None:
        self.model = model
        self.runtime = choose_runtime(network, settings, model.task)
        self.lap: Callable[[str], None] = lambda _: None
        self.on_device = DeviceStep(self.step, self.runtime.device)

    @abstractmethod
    def step(self, source: Tensor) -> tuple[Tensor, ...]:
        """The results, and last whether the network's outputs were finite."""

    @abstractmethod
    def plain_step(self, source: Tensor) -> tuple[Tensor, ...]: ...

    @abstractmethod
    def source(self, data: Input) -> Array:
        """What is uploaded."""

    def _download(self, data: Input) -> list[Array]:
        *results, finite = self.on_device(self.source(data))
        if not finite:
            raise InferenceError(
                f"the {self.model.task} network's output is not finite on {self.runtime.name}; "
                "try runtime.precision: fp32"
            )
        return results


class BoxPipeline(Pipeline[Input]):
    """A detector. Its step gives `pack`'s table and whether a limit was hit.

    `feature_sets` names groups of `feature_names` to compare; meta models take "default".
    """

    feature_sets: dict[str, tuple[str, ...]]

    def __init__(
        self,
        model: Model,
        network: Network,
        settings: RuntimeSettings,
        feature_names: tuple[str, ...],
    ) -> None:
        self.feature_names = feature_names
        self.meta = model.meta_model(feature_names)
        self._classes = np.array(model.manifest.classes)
        self._floor = model.manifest.processing.score_floor or 0.0
        self._nms_iou = model.manifest.processing.nms_iou or 0.0
        super().__init__(model, network, settings)
        self.limits = Limits(padded=self.runtime.device.type != "cpu")

    def __call__(self, data: Input) -> Detections:
        found, table = self.measure(data)
        if self.meta is not None:
            confidence, iou = self.meta(table)
            found = replace(
                found, confidence=confidence, predicted_iou=iou, calibration=self.model.calibration
            )
        self.lap("meta models")
        return found

    def measure(self, data: Input) -> tuple[Detections, BoxTable]:
        """The boxes, not yet calibrated, and their features."""
        packed, capped = self._download(data)
        packed = packed[packed[:, 0] > 0]
        label, score = self._classes[packed[:, 1].astype(int)], packed[:, 2]
        box, features = np.split(packed[:, 3:], [-len(self.feature_names)], axis=1)
        unknown = np.full_like(score, np.nan)
        found = Detections(data.header, label, box, score, unknown, unknown, capped=bool(capped))
        return found, BoxTable(score, label, features, self.feature_names)

    def _no_features(self, source: Tensor) -> Tensor:
        return source.new_zeros(0, len(self.feature_names))


def pack(proposals: Proposals, kept: Rows, box: Tensor, *features: Tensor) -> Tensor:
    """One table to download: valid, class, score, `box` (given for all proposals), features."""
    first = [kept.valid.to(box), proposals.label[kept.index].to(box), proposals.score[kept.index]]
    return torch.cat([torch.stack(first, 1), box[kept.index], *features], 1)


def all_finite(outputs: tuple[Tensor, ...]) -> Tensor:
    return torch.stack([output.sum() for output in outputs]).isfinite().all()


def image_source(frame: Frame) -> Array:
    rgb = frame.rgb
    if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8 or not rgb.size:
        raise InputError(
            f"expected a (height, width, 3) uint8 image, found {rgb.shape} {rgb.dtype}"
        )
    return rgb
