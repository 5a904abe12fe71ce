"""Ground truth, and the files that it belongs to."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from uq_perception.core.rig import Rig
from uq_perception.core.types import Array

VOID = 255
KITTI_MIN_HEIGHT = 25  # pixels, at the moderate level
Truth = TypeVar("Truth")


@dataclass(frozen=True)
class Labels:
    """One frame's objects, in the box convention of `Detections`.

    hard: objects that average precision neither demands nor punishes.
    regions: (regions, 4) parts of the image that nobody labelled.
    region_class: the class left unlabelled in each region, or "" for all.
    rig: for lidar labels, the camera whose picture the labelling went by.
    all_round: lidar objects outside that camera's view are labelled too.
    """

    name: Array
    box: Array
    hard: Array
    regions: Array
    region_class: Array
    rig: Rig | None = None
    all_round: bool = False


@dataclass(frozen=True)
class Sample(Generic[Truth]):
    """An image or scan on disk. Samples of one drive are never split over folds.

    `drive` is empty where the data set does not say.
    """

    path: Path
    drive: str
    truth: Truth

    @cached_property
    def digest(self) -> str:
        """Recognises the frame after it was renamed or moved."""
        return hashlib.sha256(self.path.read_bytes()).hexdigest()[:16]


@dataclass(frozen=True)
class DataSet(Generic[Truth]):
    """origin: the file or folder to name in messages. class_map: from a model's plain names."""

    name: str
    classes: tuple[str, ...]
    samples: list[Sample[Truth]]
    origin: Path = Path()
    class_map: dict[str, str] = field(default_factory=dict)
    class_map_file: Path | None = None

    def where(self, wanted: Callable[[Sample[Truth]], bool]) -> "DataSet[Truth]":
        return replace(self, samples=list(filter(wanted, self.samples)))
