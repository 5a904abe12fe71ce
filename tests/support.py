"""Plain reference implementations and small builders that several tests share."""

import json
import os
from pathlib import Path

import numpy as np
from shapely import affinity, box

from uq_perception.core.settings import Settings
from uq_perception.core.types import Detections, Header

REPOSITORY = Path(__file__).parents[1]
SHARED = Path(os.environ.get("UQP_SHARED", REPOSITORY.parent / "shared"))
EXACT = Settings().updated({"runtime": {"name": "torch", "device": "cpu", "precision": "fp32"}}, "")


def outline(lidar_box):
    x, y, _, length, width, _, yaw = map(float, lidar_box)
    upright = box(-length / 2, -width / 2, length / 2, width / 2)
    return affinity.translate(affinity.rotate(upright, yaw, (0, 0), use_radians=True), x, y)


def shapely_ious(a, b):
    """Bird's-eye and 3D IoU."""
    first, second = outline(a), outline(b)
    shared = first.intersection(second, grid_size=1e-9).area if first.area and second.area else 0.0
    rise = max(0, min(a[2] + a[5] / 2, b[2] + b[5] / 2) - max(a[2] - a[5] / 2, b[2] - b[5] / 2))
    union = first.area + second.area - shared
    union_3d = first.area * a[5] + second.area * b[5] - shared * rise
    return shared / union if union else 0.0, shared * rise / union_3d if union_3d else 0.0


def plain_spread(name, values):
    statistics = {"min": np.min, "max": np.max, "mean": np.mean, "std": np.std}
    return {f"{name}_{key}": f(values) if len(values) else 0.0 for key, f in statistics.items()}


def detections(boxes, labels, confidence=0.5, header=None):
    count = len(labels)
    values = np.broadcast_to(np.float32(confidence), count)
    return Detections(
        header or Header(),
        np.array(labels, str),
        np.array(boxes, np.float32),
        values,
        values,
        values,
        "fitted",
    )


def read_json(path):
    return json.loads(Path(path).read_text())


def read_lines(folder):
    return [json.loads(line) for line in (folder / "detections.jsonl").read_text().splitlines()]


def everything_in(path):
    """The messages of a bag or data set."""
    from uq_perception.io.inputs import open_source

    source = open_source(path)
    return list(source.messages([topic.name for topic in source.topics]))
