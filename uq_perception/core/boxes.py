"""Box geometry. Image boxes are (x1, y1, x2, y2); lidar boxes are (x, y, z, l, w, h, yaw).

Functions of two boxes broadcast over the leading dimensions.
"""

import torch
from torch import Tensor

_TINY = 1e-12


def area(box: Tensor) -> Tensor:
    """An image box's area, or a lidar box's footprint."""
    if box.shape[-1] == 4:
        return (box[..., 2] - box[..., 0]) * (box[..., 3] - box[..., 1])
    return box[..., 3] * box[..., 4]


def from_centre(box: Tensor) -> Tensor:
    """An image box's centre and size to its corners."""
    centre, half = box[..., :2], box[..., 2:] / 2
    return torch.cat([centre - half, centre + half], -1)


def to_centre(box: Tensor) -> Tensor:
    low, high = box.chunk(2, -1)
    return torch.cat([(low + high) / 2, high - low], -1)


def intersection(a: Tensor, b: Tensor) -> Tensor:
    """The shared area, in the image or seen from above."""
    if a.shape[-1] == 7:
        return _footprint_intersection(a, b)
    sides = torch.minimum(a[..., 2:], b[..., 2:]) - torch.maximum(a[..., :2], b[..., :2])
    return torch.mul(*sides.clamp(min=0).unbind(-1))


def iou(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union: in the image, or bird's-eye for lidar boxes."""
    return _over_union(intersection(a, b), area(a), area(b))


def iou_3d(a: Tensor, b: Tensor, from_above: Tensor) -> Tensor:
    """Of lidar boxes whose bird's-eye IoU is `from_above`."""
    top = torch.minimum(a[..., 2] + a[..., 5] / 2, b[..., 2] + b[..., 5] / 2)
    bottom = torch.maximum(a[..., 2] - a[..., 5] / 2, b[..., 2] - b[..., 5] / 2)
    area_a, area_b = area(a), area(b)
    shared = (area_a + area_b) * from_above / (1 + from_above) * (top - bottom).clamp(min=0)
    return _over_union(shared, area_a * a[..., 5], area_b * b[..., 5])


def iou_matrix(a: Tensor, b: Tensor) -> Tensor:
    """The IoU of every box of a with every box of b: (len(a), len(b))."""
    if a.shape[-1] == 4:
        return iou(a[:, None], b[None])
    rows, columns = within_reach(a, b).nonzero(as_tuple=True)
    return a.new_zeros(len(a), len(b)).index_put_((rows, columns), iou(a[rows], b[columns]))


def within_reach(a: Tensor, b: Tensor) -> Tensor:
    """Which boxes might touch, since the overlap is too dear for all pairs: (len(a), len(b))."""
    (centre_a, half_a), (centre_b, half_b) = extent(a), extent(b)
    x, y = (
        (centre_a[axis, :, None] - centre_b[axis])
        .abs_()
        .sub_(half_b[axis])
        .sub_(half_a[axis, :, None])
        for axis in (0, 1)
    )
    return x.clamp_(min=y).signbit()


def extent(box: Tensor) -> tuple[Tensor, Tensor]:
    """The centre and the half sides of the upright rectangle around each box: (2, boxes) each."""
    box = box.T.contiguous()
    if len(box) == 4:
        return (box[2:] + box[:2]) / 2, (box[2:] - box[:2]) / 2
    return box[:2], (box[6].cos().abs() * box[3:5] + box[6].sin().abs() * box[3:5].flip(0)) / 2


def footprint(box: Tensor) -> Tensor:
    """A lidar box's corners seen from above, anticlockwise from the front left: (..., 4, 2)."""
    cos, sin = box[..., 6].cos(), box[..., 6].sin()
    ahead = torch.stack([cos, sin], -1) * box[..., 3:4] / 2
    left = torch.stack([-sin, cos], -1) * box[..., 4:5] / 2
    offsets = torch.stack([ahead + left, left - ahead, -ahead - left, ahead - left], -2)
    return box[..., None, :2] + offsets


def corners(box: Tensor) -> Tensor:
    """A lidar box's bottom corners, then its top corners: (..., 8, 3)."""
    outline = footprint(box)
    heights = (box[..., 2] + sign * box[..., 5] / 2 for sign in (-1, 1))
    rings = [
        torch.cat([outline, z[..., None, None].expand_as(outline[..., :1])], -1) for z in heights
    ]
    return torch.cat(rings, -2)


def contains(box: Tensor, xyz: Tensor) -> Tensor:
    """Whether points (..., 3) lie in lidar boxes (..., 7)."""
    x, y, z, length, width, height, yaw = box.unbind(-1)
    dx, dy, cos, sin = xyz[..., 0] - x, xyz[..., 1] - y, yaw.cos(), yaw.sin()
    beyond = (xyz[..., 2] - z).abs_().sub_(height / 2)
    beyond.clamp_(min=(cos * dx).addcmul_(sin, dy).abs_().sub_(length / 2))
    beyond.clamp_(min=dy.mul_(cos).addcmul_(-sin, dx).abs_().sub_(width / 2))
    return beyond <= 0


def points_in_boxes(xyz: Tensor, box: Tensor) -> Tensor:
    """Which of the (points, 3) lie in each of the lidar boxes: (boxes, points) bool."""
    return contains(box[:, None], xyz)


def _over_union(shared: Tensor, a: Tensor, b: Tensor) -> Tensor:
    shared = shared.minimum(a).minimum(b)  # rounding must not give an empty box an overlap
    return shared / (a + b - shared).clamp(min=_TINY)


def _footprint_intersection(a: Tensor, b: Tensor) -> Tensor:
    """Clamping a's outline into b, in b's own frame, traces the intersection.

    The clamped outline bends only where an edge crosses the line of one of b's sides, so
    every pair has 20 vertices, and touching or identical boxes need no special case.
    """
    # With the pairs last, every step works on long runs of memory.
    a, b = (box.movedim(-1, 0).contiguous() for box in torch.broadcast_tensors(a, b))
    (dx, dy), cos, sin, turn = a[:2] - b[:2], b[6].cos(), b[6].sin(), a[6] - b[6]
    centre = torch.stack([cos * dx + sin * dy, cos * dy - sin * dx])
    cos, sin, half = turn.cos() / 2, turn.sin() / 2, b[3:5] / 2
    ahead, left = torch.stack([cos, sin]) * a[3], torch.stack([-sin, cos]) * a[4]
    start = centre + torch.stack([ahead + left, left - ahead, -ahead - left, ahead - left])
    edge = start.roll(-1, 0) - start
    low, high = (((side - start) / edge).nan_to_num(0).clamp(0, 1) for side in (-half, half))
    enters, leaves = low.minimum(high), low.maximum(high)
    middle = enters.amax(1), leaves.amin(1)
    crossings = [enters.amin(1), torch.minimum(*middle), torch.maximum(*middle), leaves.amax(1)]
    steps = torch.stack([torch.zeros_like(middle[0]), *crossings], 1)
    outline = torch.addcmul(start[:, None], steps[:, :, None], edge[:, None]).flatten(0, 1)
    x, y = outline.clamp_(-half, half).unbind(1)
    return (x * y.roll(-1, 0) - y * x.roll(-1, 0)).sum(0).abs() / 2
