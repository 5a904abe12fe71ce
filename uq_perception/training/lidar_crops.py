"""Training examples for the lidar network: small, augmented squares cut from labelled scans.

Most of a scan is empty, so squares around objects teach far more per operation than whole scans.
"""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor

from uq_perception.core.boxes import points_in_boxes
from uq_perception.core.labels import Labels, Sample
from uq_perception.core.types import Array
from uq_perception.io.files import read_cloud
from uq_perception.models.centre_pillars import CLASSES, HEAT_CELL, encode
from uq_perception.models.pillars import PILLAR, REACH, level, pillarise

CROP_CELLS = 56

_HALF = CROP_CELLS * PILLAR / 2
_OTHER = -1  # a labelled object of no class of ours: neither wanted nor punished
_CLASS_OF = {name: index for index, name in enumerate(CLASSES)} | {"van": CLASSES.index("car")}
_SPREAD = torch.tensor([0.65, 0.4, 0.45])  # of the heat around a centre, in metres, by class
_BEAM_SPACING = np.radians(0.42)


@dataclass(frozen=True)
class Scan:
    """Levelled points (points, 4), boxes (boxes, 7) and their class indices."""

    points: Array
    boxes: Array
    labels: Array


def load_scan(sample: Sample[Labels]) -> Scan:
    """A scan without the points that nobody labelled, which would teach that cars are none."""
    truth, raw = sample.truth, read_cloud(sample.path).points
    cloud = level(torch.from_numpy(raw))
    points, keep = cloud.points.numpy(), cloud.valid.numpy().copy()
    boxes = (truth.box - np.eye(7)[2] * float(cloud.ground)).astype(np.float32)
    if truth.rig is not None and not truth.all_round:
        pixels = truth.rig.project(raw[:, :3])[0][:, None]
        within = (pixels >= truth.regions[:, :2]) & (pixels <= truth.regions[:, 2:])
        unlabelled = np.any(np.all(within, axis=2), axis=1)
        keep &= (truth.rig.sees(raw[:, :3]) & ~unlabelled) | _inside(points, boxes).any(0)
    labels = np.array([_CLASS_OF.get(name.lower(), _OTHER) for name in truth.name], int)
    solid = (boxes[:, 3:6] > 0).all(1)
    return Scan(points[keep], boxes[solid], labels[solid])


class Crops:
    """Draws from each data set in proportion to its number of scans."""

    def __init__(self, scans: list[Scan]) -> None:
        self._scans = [scan for scan in scans if len(scan.points)]
        self._objects: list[list[Scan]] = [[] for _ in CLASSES]
        for scan in self._scans:
            inside = _inside(
                scan.points, scan.boxes + np.array([0, 0, 0.1, 0.2, 0.2, 0, 0], np.float32)
            )
            for row in np.flatnonzero((inside.sum(1) >= 8) & (scan.labels != _OTHER)):
                single = Scan(scan.points[inside[row]], scan.boxes[[row]], scan.labels[[row]])
                self._objects[scan.labels[row]].append(single)
        self._distances = [
            np.array([np.hypot(*o.boxes[0, :2]) for o in group]) for group in self._objects
        ]

    def batch(self, size: int, rng: Generator) -> list[Tensor]:
        """Pillars, heat, box codes, their weights, and the cells where heat counts."""
        return [
            torch.cat(parts) for parts in zip(*(self._draw(rng) for _ in range(size)), strict=True)
        ]

    def _draw(self, rng: Generator) -> tuple[Tensor, ...]:
        scan = self._scans[rng.integers(len(self._scans))]
        centre = _pick_centre(scan, rng)
        x, y = scan.points[:, 0] - centre[0], scan.points[:, 1] - centre[1]
        scan = Scan(scan.points[x * x + y * y < 2 * _HALF**2], scan.boxes, scan.labels)
        for label in rng.integers(len(CLASSES), size=4):
            scan = self._paste(scan, label, centre, rng)
        scan = _as_other_sensor(scan, rng)

        angle, scale, mirror = (
            rng.uniform(-np.pi, np.pi),
            rng.uniform(0.93, 1.07),
            rng.random() < 0.5,
        )
        scan = _moved(scan, angle, scale, mirror, lift=rng.normal(0, 0.15))
        corner = _turn(angle, scale, mirror) @ centre - _HALF
        points = torch.from_numpy(scan.points)
        pillars = pillarise(
            points, torch.ones(len(points), dtype=torch.bool), tuple(corner.tolist()), CROP_CELLS
        )
        return pillars, *_targets(scan, corner)

    def _paste(self, scan: Scan, label: int, centre: Array, rng: Generator) -> Scan:
        """Add an object from another scan, swung around the sensor so that it looks the same."""
        distance = np.hypot(*centre)
        choices = np.flatnonzero(np.abs(self._distances[label] - distance) < _HALF)
        if not choices.size:
            return scan
        single = self._objects[label][rng.choice(choices)]
        bearing = np.arctan2(centre[1], centre[0]) + rng.uniform(-1, 1) * _HALF / max(
            distance, _HALF
        )
        single = _moved(
            single,
            bearing - np.arctan2(single.boxes[0, 1], single.boxes[0, 0]),
            rng.uniform(0.95, 1.05),
        )
        box = single.boxes[0]
        radius = np.hypot(box[3], box[4]) / 2
        gap = (scan.points[:, 0] - box[0]) ** 2 + (scan.points[:, 1] - box[1]) ** 2
        nearby = scan.points[gap < (radius + 1) ** 2]
        clearance = np.hypot(*(scan.boxes[:, :2] - box[:2]).T) - scan.boxes[:, 3] / 2
        if len(nearby) < 3 or (clearance < radius).any():
            return scan
        ground = nearby[:, 2].min()
        beneath = scan.points[gap < radius**2, 2]
        if abs(ground) > 0.6 or (beneath > ground + 0.35).any():
            return scan
        single = _moved(single, lift=ground - (box[2] - box[5] / 2))
        return Scan(
            np.concatenate([scan.points[gap >= (box[4] / 2) ** 2], single.points]),
            np.concatenate([scan.boxes, single.boxes]),
            np.concatenate([scan.labels, single.labels]),
        )


def _inside(points: Array, boxes: Array) -> Array:
    return points_in_boxes(torch.from_numpy(points[:, :3]), torch.from_numpy(boxes)).numpy()


def _pick_centre(scan: Scan, rng: Generator) -> Array:
    """Near an object, or near something else that stands up and might be taken for one."""
    anchors = scan.boxes[np.abs(scan.boxes[:, :2]).max(1, initial=0) < REACH]
    if not len(anchors) or rng.random() < 0.35:
        anchors = scan.points[rng.integers(len(scan.points), size=64)]
        odds = (anchors[:, :2] ** 2).sum(1) * np.where(anchors[:, 2] > 0.4, 1.0, 0.1)
        anchors = anchors[[rng.choice(len(anchors), p=odds / odds.sum())]]
    offset = rng.uniform(-0.6, 0.6, 2) * _HALF
    return np.asarray(anchors[rng.integers(len(anchors)), :2] + offset, np.float32)


def _as_other_sensor(scan: Scan, rng: Generator) -> Scan:
    """Sometimes fewer beams, fewer points or no intensity."""
    points = scan.points
    if rng.random() < 0.25:
        beam = np.arctan2(points[:, 2] - 1.73, np.hypot(points[:, 0], points[:, 1])) / _BEAM_SPACING
        points = points[np.floor(beam + rng.uniform(0, 12)) % rng.choice([2, 2, 3, 4]) == 0]
    if rng.random() < 0.25:
        points = points[rng.random(len(points)) < rng.uniform(0.4, 1)]
    gain = 0 if rng.random() < 0.2 else rng.uniform(0.7, 1.3)
    return Scan(points * np.array([1, 1, 1, gain], np.float32), scan.boxes, scan.labels)


def _turn(angle: float, scale: float, mirror: bool) -> Array:
    cos, sin, flip = np.cos(angle), np.sin(angle), -1 if mirror else 1
    return np.asarray(scale * np.array([[cos, -sin * flip], [sin, cos * flip]]), np.float32)


def _moved(
    scan: Scan, angle: float = 0, scale: float = 1, mirror: bool = False, lift: float = 0
) -> Scan:
    points, boxes = scan.points.copy(), scan.boxes.copy()
    for table in (points, boxes):
        table[:, :2] = table[:, :2] @ _turn(angle, scale, mirror).T
        table[:, 2] = table[:, 2] * scale + lift
    boxes[:, 3:6] *= scale
    boxes[:, 6] = angle + (-boxes[:, 6] if mirror else boxes[:, 6])
    return Scan(points, boxes, scan.labels)


def _targets(scan: Scan, corner: Array) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    near = (np.abs(scan.boxes[:, :2] - corner - _HALF) < _HALF + 3).all(1)
    # One far-away box keeps the reductions below defined in a square without objects.
    boxes = torch.from_numpy(
        np.vstack([scan.boxes[near], np.array([1e3, 0, 0, 1, 1, 1, 0], np.float32)])
    )
    labels = torch.from_numpy(np.append(scan.labels[near], _OTHER))
    seen = points_in_boxes(torch.from_numpy(scan.points[:, :3]), boxes).sum(1) >= 2
    wanted = seen & (labels != _OTHER)

    steps = (torch.arange(CROP_CELLS // 2) + 0.5) * HEAT_CELL
    centres = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1) + torch.from_numpy(
        corner
    )
    offset = centres - boxes[:, None, None, :2]
    distance = offset.square().sum(-1)
    bell = torch.exp(-distance / (2 * _SPREAD[labels, None, None] ** 2)).clamp(max=0.9)
    bell[(offset.abs() <= HEAT_CELL / 2).all(-1)] = 1
    bell *= wanted[:, None, None]

    heat = torch.stack([(bell * (labels == c)[:, None, None]).amax(0) for c in range(len(CLASSES))])
    weight, owner = bell.max(0)
    doubt = (distance < (boxes[:, 3, None, None] / 2 + HEAT_CELL) ** 2) & ~wanted[:, None, None]
    code = encode(boxes[owner], centres).permute(2, 0, 1)
    counts = ~doubt.any(0) | (weight == 1)
    return heat[None], code[None], (weight * (weight > 0.08))[None], counts[None]
