"""All three pipelines on a frame pair, and on a rig of three 1080p cameras and a 128-beam lidar."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from benchmarks.setting import Setting, spelled
from uq_perception.core.types import Cloud, Frame
from uq_perception.jobs.timing import interleaved

_BETWEEN_BEAMS = np.radians(0.2)


def run(setting: Setting) -> Iterator[str]:
    def perceive(batches: list[list[Any]]) -> object:
        started = [setting.scene.start(batch) for batch in batches]
        return [wait() for pipelines in started for wait in pipelines.values()]

    pairs = list(zip(setting.images, setting.clouds, strict=True))
    rigs = {
        "a frame pair": ([[frame], [cloud]] for frame, cloud in pairs),
        "three 1080p images and 128 beams": (
            [*[[Frame(cv2.resize(frame.rgb, (1920, 1080)))]] * 3, [_twice_the_beams(cloud)]]
            for frame, cloud in pairs
        ),
    }
    for name, moments in rigs.items():
        ms = interleaved({name: perceive}, moments)[name]
        yield f"{name}: {spelled(ms)}; p99 is {ms.p99 / ms.median:.2f}x the median"


def _twice_the_beams(cloud: Cloud) -> Cloud:
    raised = cloud.points.copy()
    raised[:, 2] += _BETWEEN_BEAMS * np.hypot(raised[:, 0], raised[:, 1])
    return Cloud(np.vstack([cloud.points, raised]))
