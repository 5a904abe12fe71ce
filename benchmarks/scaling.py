"""The lidar's time with ten times the points, and with ten times the proposals."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from benchmarks.setting import Setting, versus
from uq_perception.core.types import Cloud
from uq_perception.jobs.timing import interleaved
from uq_perception.pipelines.lidar import LidarPipeline


def run(setting: Setting) -> Iterator[str]:
    pipeline, rng = setting.scene.pipelines["lidar"], np.random.default_rng(0)

    def denser(cloud: Cloud) -> Cloud:
        points = np.tile(cloud.points, (10, 1))
        return Cloud(points + rng.normal(0, 0.01, points.shape).astype(np.float32))

    sides: dict[str, Any] = {
        "ten times the points": lambda pair: pipeline(pair[1]),
        "the scan": lambda pair: pipeline(pair[0]),
    }
    yield versus(interleaved(sides, ((c, denser(c)) for c in setting.clouds)), *sides)

    sides = {f"{count} proposals": _with_proposals(setting, count) for count in (2000, 200)}
    yield versus(interleaved(sides, setting.clouds), *sides)


def _with_proposals(setting: Setting, count: int) -> Any:
    """With no score floor, the limit alone says how many there are."""
    model = setting.scene.pipelines["lidar"].model
    pipeline = LidarPipeline(model, setting.settings.runtime)
    pipeline.score_floor, pipeline.limits = 0, replace(pipeline.limits, proposals=count)
    return pipeline
