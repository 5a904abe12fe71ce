"""Pixels of sensor_msgs images as RGB."""

from io import BytesIO
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from uq_perception.core.errors import InputError
from uq_perception.core.types import Array

MAX_PIXELS = 64_000_000

# Encoding without its bit depth: channels, conversion. ROS and OpenCV name a Bayer pattern
# from different cells.
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
}
_ENCODINGS = {
    **{
        f"{name}{8 * size}": (size, *layout) for name, layout in _LAYOUTS.items() for size in (1, 2)
    },
    "8uc1": (1, *_LAYOUTS["mono"]),
    "8uc3": (1, *_LAYOUTS["bgr"]),
    **dict.fromkeys(["yuv422", "uyvy"], (1, 2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(["yuv422_yuy2", "yuyv"], (1, 2, cv2.COLOR_YUV2RGB_YUY2)),
}


def to_rgb(image: Any) -> Array:
    """A sensor_msgs/Image as (height, width, 3) uint8."""
    if image.encoding.lower() not in _ENCODINGS:
        raise InputError(f"image encoding {image.encoding!r} is not supported")
    size, channels, conversion = _ENCODINGS[image.encoding.lower()]
    pixels = unpadded(image, size * channels).reshape(image.height, image.width, channels, size)
    pixels = np.ascontiguousarray(pixels[..., 0 if image.is_bigendian else size - 1])
    try:
        return pixels if conversion is None else cv2.cvtColor(pixels, conversion)
    except cv2.error as error:
        raise InputError(f"{image.encoding} cannot be {image.width}x{image.height}") from error


def unpadded(image: Any, pixel_bytes: int) -> Array:
    """The bytes of a sensor_msgs/Image without row padding: (height, width * pixel_bytes)."""
    _check_size(image.width, image.height)
    if image.step < image.width * pixel_bytes or len(image.data) != image.step * image.height:
        raise InputError(
            f"a {image.width}x{image.height} {image.encoding} image with step {image.step} "
            f"cannot have {len(image.data)} bytes"
        )
    rows: Array = image.data.reshape(image.height, image.step)
    return rows[:, : image.width * pixel_bytes]


def decompress(data: Array) -> Array:
    """JPEG, PNG and the like as (height, width, 3) uint8."""
    _check_size(*compressed_size(data.tobytes()))
    # Labels and camera_info refer to the stored pixels, whatever EXIF says.
    bgr = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION)
    if bgr is None:
        raise InputError("the image is damaged")
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB)


def compressed_size(data: bytes | Path) -> tuple[int, int]:
    """Width and height, without decoding the pixels."""
    try:
        source = data if isinstance(data, Path) else BytesIO(data)
        with Image.open(source, formats=["JPEG", "PNG", "BMP", "WEBP"]) as image:
            return image.size
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError("not a readable JPEG, PNG, BMP or WebP image") from error


def _check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise InputError(f"a {width}x{height} image is empty or over {MAX_PIXELS:,} pixels")
