"""A simulated frame and scan that ship with the package, for self-checks and warming up."""

from pathlib import Path

import cv2
import numpy as np

from uq_perception.core.types import Cloud, Frame
from uq_perception.io.files import read_frame

_FOLDER = Path(__file__).with_name("street")
_SCAN_UNIT = 0.01


def street_image(size: str = "") -> Frame:
    """size: as in "1920x1080"."""
    frame = read_frame(_FOLDER / "image.jpg")
    return Frame(cv2.resize(frame.rgb, [*map(int, size.split("x"))])) if size else frame


def street_scan() -> Cloud:
    with np.load(_FOLDER / "scan.npz") as file:
        return Cloud((file["columns"].T * _SCAN_UNIT).astype(np.float32))
