"""The camera's detector from Python: load a model, call it on an array, get a table."""

import os
from typing import Any

from uq_perception.core.settings import Settings
from uq_perception.core.types import Array, Frame
from uq_perception.models.folder import open_model
from uq_perception.pipelines.camera import CameraPipeline


class Detector:
    """`model` is anything that `--model` takes, or empty for our own.

    `features` adds groups to those that it was fitted on. The rest are runtime settings.
    """

    def __init__(
        self, model: str | os.PathLike[str] = "", features: str = "", **runtime: Any
    ) -> None:
        settings = Settings().updated({"runtime": runtime}, "Detector").runtime
        self._pipeline = CameraPipeline(open_model("camera", os.fspath(model)), settings, features)
        self.classes, self.calibration = (
            self._pipeline.model.manifest.classes,
            self._pipeline.model.calibration,
        )

    def __call__(self, rgb: Array) -> dict[str, Array]:
        """For a (height, width, 3) uint8 image, columns with a row for each box, best score first.

        They are label, x1, y1, x2, y2, score, confidence, predicted_iou, and then the features.
        """
        found, table = self._pipeline.measure(Frame(rgb))
        return {
            "label": found.label,
            **dict(zip(("x1", "y1", "x2", "y2"), found.box.T, strict=True)),
            **{name: getattr(found, name) for name in ("score", "confidence", "predicted_iou")},
            **{
                f"feature/{name}": column
                for name, column in zip(table.names, table.features.T, strict=True)
            },
        }
