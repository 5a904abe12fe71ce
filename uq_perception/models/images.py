"""An image as a network's input."""

import torch
from torch import Tensor
from torch.nn.functional import interpolate

_IMAGENET = ((0.485, 0.229), (0.456, 0.224), (0.406, 0.225))
_MOST_STEPS = 128


def input_size(height: int, width: int, pixels: int, step: int) -> tuple[int, int]:
    """The image's shape at about `pixels`, in multiples of `step`: every camera costs the same."""
    scale = (pixels / (height * width)) ** 0.5
    rows, columns = (
        min(max(round(side * scale / step), 2), _MOST_STEPS) for side in (height, width)
    )
    return rows * step, columns * step


def normalised(rgb: Tensor, pixels: int, step: int) -> Tensor:
    """(height, width, 3) uint8 to (1, 3, h, w), stretched and with ImageNet's statistics."""
    size = input_size(rgb.shape[0], rgb.shape[1], pixels, step)
    image = rgb[None].permute(0, 3, 1, 2)
    # Only the CPU resizes bytes, and there it is much faster than floats.
    image = interpolate(
        image if image.is_cpu else image.float(), size, mode="bilinear", antialias=True
    )
    image = image.to(torch.float32, memory_format=torch.contiguous_format)
    for channel, (mean, std) in enumerate(_IMAGENET):
        image[:, channel].sub_(255 * mean).div_(255 * std)
    return image
