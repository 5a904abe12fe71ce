"""Coloured triangle meshes, and the few solids that everything is built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from uq_perception.core.types import Array

CLASSES = (
    *("sky", "building", "pole", "road", "pavement", "tree", "sign_symbol", "fence"),
    *("car", "pedestrian", "bicyclist"),
)
UNKNOWN = len(CLASSES)


class Surface(IntEnum):
    MATT = 0
    GLOSSY = 1
    ASPHALT = 2
    PAVING = 3
    FACADE = 4
    FOLIAGE = 5
    PLANKS = 6


@dataclass(frozen=True)
class Mesh:
    """corners, normals: (triangles, 3, 3). colour: (triangles, 3). surface: (triangles,)."""

    corners: Array
    normals: Array
    colour: Array
    surface: Array

    def placed(self, position: ArrayLike, yaw: float = 0.0) -> "Mesh":
        cos, sin = np.cos(yaw), np.sin(yaw)
        turn = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
        corners = self.corners @ turn + np.asarray(position)
        return replace(self, corners=corners, normals=self.normals @ turn)


def join(meshes: Sequence[Mesh]) -> Mesh:
    columns = zip(*((m.corners, m.normals, m.colour, m.surface) for m in meshes), strict=True)
    return Mesh(*map(np.concatenate, columns))


def loft(rings: Array, colour: ArrayLike, surface: Surface, smooth: bool = True) -> Mesh:
    """The skin over (rings, vertices, 3) closed outlines. Repeat a point to close an end."""
    index = np.arange(rings[..., 0].size).reshape(rings.shape[:2])
    beside = np.roll(index, -1, axis=1)
    quads = np.stack([index[:-1], beside[:-1], beside[1:], index[1:]], -1).reshape(-1, 4)
    triangles = np.concatenate([quads[:, :3], quads[:, [0, 2, 3]]])
    corners = rings.reshape(-1, 3)[triangles]
    faces = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals = np.repeat(faces[:, None], 3, axis=1)
    if smooth:
        at_vertex = np.zeros((index.size, 3))
        np.add.at(at_vertex, triangles, normals)
        normals = at_vertex[triangles]
    normals /= np.linalg.norm(normals, axis=-1, keepdims=True) + 1e-12
    count = len(triangles)
    return Mesh(corners, normals, np.tile(np.asarray(colour), (count, 1)), np.full(count, surface))


def block(
    low: ArrayLike, high: ArrayLike, colour: ArrayLike, surface: Surface = Surface.MATT
) -> Mesh:
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    middle = np.full((4, 2), 0.5)
    levels = ((middle, 0), (square, 0), (square, 1), (middle, 1))
    unit = np.stack([np.column_stack([outline, np.full(4, z)]) for outline, z in levels])
    return loft(np.asarray(low) + unit * np.subtract(high, low), colour, surface, smooth=False)


def tube(
    path: ArrayLike, radii: ArrayLike, colour: ArrayLike, surface: Surface = Surface.MATT
) -> Mesh:
    """A closed, round limb through the points of a fairly straight path."""
    points = np.asarray(path, float)
    axis = (points[-1] - points[0]) / np.linalg.norm(points[-1] - points[0])
    side = np.cross(axis, [0.3, 0.5, 0.81])
    side /= np.linalg.norm(side)
    angle = np.linspace(0, 2 * np.pi, 14, endpoint=False)[:, None]
    circle = np.cos(angle) * side + np.sin(angle) * np.cross(axis, side)
    widths = np.pad(np.broadcast_to(np.asarray(radii), len(points)), 1)
    centres = np.concatenate([points[:1], points, points[-1:]])
    return loft(centres[:, None] + widths[:, None, None] * circle, colour, surface)


def blob(
    centre: ArrayLike, radii: ArrayLike, colour: ArrayLike, surface: Surface = Surface.MATT
) -> Mesh:
    """An ellipsoid."""
    up, around = np.meshgrid(np.linspace(0, np.pi, 8), np.arange(12) * np.pi / 6, indexing="ij")
    unit = np.stack([np.sin(up) * np.cos(around), np.sin(up) * np.sin(around), np.cos(up)], -1)
    return loft(np.asarray(centre) + unit * np.asarray(radii), colour, surface)
