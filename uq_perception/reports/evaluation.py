"""The report of `uqp evaluate`."""

from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from uq_perception.core.labels import Labels, Sample
from uq_perception.core.types import Array
from uq_perception.io.files import read_frame
from uq_perception.reports.pages import picture_uri, write_page

_CROP, _LEAST_VIEW = 320, 96
_LABEL, _BOX = (0, 220, 220), (255, 140, 0)


class Picture(NamedTuple):
    """Pictures under one heading stand side by side."""

    heading: str
    uri: str
    caption: str = ""


def write_evaluation(folder: Path, metrics: dict[str, Any], pictures: list[Picture]) -> None:
    write_page(
        folder,
        "evaluation.html",
        title=f"{metrics['task']} on {metrics['data_set']}",
        metrics=metrics,
        galleries=[(key, [*group]) for key, group in groupby(pictures, lambda p: p.heading)],
    )


def mistake_picture(sample: Sample[Labels], box: Array) -> str:
    """A square around the box, in orange, with the labels in cyan."""
    view = max(1.8 * float((box[2:] - box[:2]).max()), _LEAST_VIEW)
    scale, corner = _CROP / view, (box[:2] + box[2:] - view) / 2
    move = np.column_stack([np.eye(2) * scale, -corner * scale])
    crop = cv2.warpAffine(read_frame(sample.path).rgb, move, (_CROP, _CROP), borderValue=(240,) * 3)
    for drawn, colour in [*((label, _LABEL) for label in sample.truth.box), (box, _BOX)]:
        low, high = ((drawn.reshape(2, 2) - corner) * scale).round().astype(int).tolist()
        cv2.rectangle(crop, low, high, colour, 2)
    return picture_uri(crop)
