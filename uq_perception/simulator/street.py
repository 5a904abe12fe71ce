"""A straight street with right-hand traffic. The ego vehicle starts at x = 0 and drives along x."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator, default_rng

from uq_perception.core.types import Array
from uq_perception.simulator import actors
from uq_perception.simulator.meshes import CLASSES, UNKNOWN, Mesh, Surface, blob, block, join, tube

EGO_SPEED = 7.0
EGO_Y = -1.6
LANE_EDGE = 3.3
KERB = 5.6

_KERB_HEIGHT = 0.12
_MARGIN = 90.0
_CLASS_OF = {"Car": "car", "Pedestrian": "pedestrian", "Cyclist": "bicyclist"}
_WALLS = np.array([[62, 55, 42], [38, 17, 12], [66, 65, 60], [42, 40, 37], [60, 45, 27]]) / 100


@dataclass(frozen=True)
class Thing:
    """A mesh in the world. kind: its index in CLASSES. name, box: its label, if it has one."""

    mesh: Mesh
    kind: int
    name: str | None = None
    box: Array | None = None


@dataclass(frozen=True)
class _Actor:
    name: str
    shape: Callable[[float], Mesh]
    start: Array
    yaw: float
    speed: float

    def position(self, seconds: float) -> Array:
        return self.start + self.speed * seconds * np.array([np.cos(self.yaw), np.sin(self.yaw), 0])

    def at(self, seconds: float) -> Thing:
        mesh, position = self.shape(seconds), self.position(seconds)
        reach = np.abs(mesh.corners).max((0, 1))
        centre = position + np.array([0, 0, reach[2] / 2])
        box = np.array([*centre, 2 * reach[0], 2 * reach[1], reach[2], self.yaw])
        kind = CLASSES.index(_CLASS_OF[self.name])
        return Thing(mesh.placed(position, self.yaw), kind, self.name, box)


class Street:
    def __init__(self, rng: Generator, seconds: float, obstacle: bool) -> None:
        end = EGO_SPEED * seconds
        self.sun = np.array([*rng.uniform(-0.6, 0.6, 2), 0.8])
        self.sun /= np.linalg.norm(self.sun)
        self._ground = list(_ground(end))
        self._scenery = [thing for side in (-1, 1) for thing in _roadside(rng, side, end)]
        if obstacle:
            cargo = actors.obstacle().placed([end + 7.5, EGO_Y + 0.2, 0], 0.3)
            self._scenery.append(Thing(cargo, UNKNOWN))
        self._actors = list(_traffic(rng, end))

    def at(self, seconds: float) -> list[Thing]:
        """Everything within the sensors' reach."""
        x = EGO_SPEED * seconds
        scenery = [t for t in self._scenery if abs(t.mesh.corners[0, 0, 0] - x) < _MARGIN + 20]
        nearby = [a for a in self._actors if abs(a.position(seconds)[0] - x) < _MARGIN - 20]
        return [*self._ground, *scenery, *(actor.at(seconds) for actor in nearby)]


def _spots(rng: Generator, end: float, least: float, most: float) -> Iterator[float]:
    x = -_MARGIN
    while (x := x + rng.uniform(least, most)) < end + _MARGIN:
        yield x


def _ground(end: float) -> Iterator[Thing]:
    road = block([-400, -KERB, -1], [end + 400, KERB, 0], (0.16, 0.16, 0.165), Surface.ASPHALT)
    yield Thing(road, CLASSES.index("road"))
    for side in (-1, 1):
        low, high = [-400, side * KERB, -1], [end + 400, side * 300, _KERB_HEIGHT]
        yield Thing(block(low, high, (0.36, 0.34, 0.31), Surface.PAVING), CLASSES.index("pavement"))


def _roadside(rng: Generator, side: int, end: float) -> Iterator[Thing]:
    x = -_MARGIN
    while x < end + _MARGIN:
        length, setback, height = rng.uniform([9, 10, 6], [20, 14, 15])
        low, high = [x, side * setback, 0], [x + length, side * (setback + 10), height]
        yield Thing(block(low, high, rng.choice(_WALLS), Surface.FACADE), CLASSES.index("building"))
        low, high = [x, side * 9.0, 0], [x + length * 0.7, side * 9.1, rng.uniform(0.9, 1.5)]
        if setback > 12.5:
            yield Thing(
                block(low, high, (0.25, 0.18, 0.12), Surface.PLANKS), CLASSES.index("fence")
            )
        elif setback > 11:
            bush = blob(
                [x + 3, side * 9.8, 0.6],
                rng.uniform([0.6, 0.6, 0.7], [2.5, 1, 1.2]),
                (0.08, 0.15, 0.04),
                Surface.FOLIAGE,
            )
            yield Thing(bush, CLASSES.index("tree"))
        x += length + rng.choice([0, 0, 4])
    for x in _spots(rng, end, 12, 30):
        yield Thing(_tree(rng).placed([x, side * 8.6, 0]), CLASSES.index("tree"))
    for x in _spots(rng, end, 15, 35):
        y, height = side * (KERB + 0.3), rng.choice([2.9, 6.5])
        yield Thing(
            tube([[x, y, 0], [x, y, height]], 0.06, (0.3, 0.31, 0.32)),
            CLASSES.index("pole"),
        )
        if height < 3:
            face = (0.03, 0.12, 0.55) if rng.random() < 0.5 else (0.65, 0.04, 0.04)
            sign = tube([[x - 0.09, y, 2.6], [x - 0.07, y, 2.6]], 0.33, face)
            yield Thing(sign, CLASSES.index("sign_symbol"))


def _tree(rng: Generator) -> Mesh:
    green = rng.uniform([0.06, 0.12, 0.02], [0.13, 0.2, 0.05])
    centres = rng.normal([0, 0, 5], [0.9, 0.9, 0.8], (22, 3))
    crown = [blob(centre, rng.uniform(0.45, 1.0, 3), green, Surface.FOLIAGE) for centre in centres]
    return join([tube([[0, 0, 0.0], [0, 0, 4.5]], [0.2, 0.13], (0.1, 0.07, 0.05)), *crown])


def _traffic(rng: Generator, end: float) -> Iterator[_Actor]:
    def rigid(mesh: Mesh) -> Callable[[float], Mesh]:
        return lambda _: mesh

    def striding(build: Callable[[Generator, float], Mesh]) -> Callable[[float], Mesh]:
        seed = int(rng.integers(2**32))
        return lambda seconds: build(default_rng(seed), seed + 6 * seconds)

    for side in (-1, 1):
        heading = 0.0 if side < 0 else np.pi
        for x in _spots(rng, end, 5.5, 20):
            start = np.array([x, side * rng.uniform(4.4, 4.6), 0])
            yield _Actor("Car", rigid(actors.car(rng)), start, heading + rng.normal(0, 0.03), 0)
        for x in _spots(rng, end, 8, 34):
            start = np.array([x, side * rng.uniform(6.5, 7.9), _KERB_HEIGHT])
            yield _Actor("Pedestrian", striding(actors.person), start, rng.choice([0, np.pi]), 1.3)
    # Oncoming traffic shares one speed, so nothing drives through anything else.
    for x in _spots(rng, 2 * end, 14, 36):
        if rng.random() < 0.35:
            yield _Actor("Cyclist", striding(actors.cyclist), np.array([x, 2.5, 0]), np.pi, 6)
        else:
            yield _Actor("Car", rigid(actors.car(rng)), np.array([x, 1.7, 0]), np.pi, 6)
