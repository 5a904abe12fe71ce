"""Procedural textures and light: what it takes for a detector to accept a ray-cast street."""

import cv2
import numpy as np

from uq_perception.core.types import Array
from uq_perception.simulator.meshes import Surface
from uq_perception.simulator.street import LANE_EDGE

FOG_COLOUR = np.array([0.62, 0.64, 0.66], np.float32)

_NOISE = np.random.default_rng(0).uniform(-1, 1, (256, 256)).astype(np.float32)
_HORIZON, _ZENITH = np.array([0.75, 0.82, 0.9], np.float32), np.array([0.2, 0.4, 0.85], np.float32)


def noise(position: Array, frequency: float) -> Array:
    """Smooth noise from -1 to 1 at (points, 3) positions."""
    skew = np.array([[1, 0.13], [0.17, 1], [0.71, -0.63]], np.float32)
    where = (position @ skew * frequency % 256).astype(np.float32)
    rows = np.resize(where, (len(where) // 1024 + 1, 1024, 2))  # remap wants a small image
    values = cv2.remap(_NOISE, rows, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return np.asarray(values).ravel()[: len(where)]


def sky(direction: Array) -> Array:
    """Linear RGB seen along unit directions."""
    up = np.clip(direction[:, 2:], 0, 1)
    overhead = direction * np.array([1, 1, 0], np.float32) / (up + 0.15)
    clouds = np.clip(noise(overhead, 1.2) + 0.4 * noise(overhead, 4), 0, 1)[:, None]
    clear: Array = _HORIZON + (_ZENITH - _HORIZON) * np.sqrt(up)
    return clear + (0.92 - clear) * clouds


def albedo(position: Array, colour: Array, surface: Array) -> Array:
    """Linear RGB of surface points before lighting."""
    colour = colour.copy()
    for kind in Surface:
        if (rows := np.flatnonzero(surface == kind)).size:
            colour[rows] = _textured(kind, position[rows], colour[rows])
    return colour


def lit(colour: Array, normal: Array, ray: Array, sunlight: Array, glossy: Array) -> Array:
    """Sky light, the sun where `sunlight` lets it through, and reflections on paint and glass."""
    colour = colour * (0.5 + 0.2 * normal[:, 2:] + 0.95 * sunlight[:, None])
    facing = -(normal[glossy] * ray[glossy]).sum(1, keepdims=True)
    mirrored = ray[glossy] + 2 * facing * normal[glossy]
    skyline = mirrored[:, 2:] > 0.25 + 0.25 * noise(mirrored, 5)[:, None]
    surroundings = np.where(skyline, sky(mirrored), 0.16 + 0.14 * noise(mirrored, 11)[:, None])
    fresnel = 0.07 + 0.5 * (1 - facing.clip(0, 1)) ** 4
    colour[glossy] += fresnel * (surroundings - colour[glossy])
    return colour


def _textured(kind: Surface, position: Array, colour: Array) -> Array:
    x, y, z = position.T
    shade = 1 + 0.1 * noise(position, 0.6) + 0.08 * noise(position, 14)
    if kind == Surface.ASPHALT:
        dashes = (np.abs(y) < 0.07) & (x % 9 < 3)
        colour[dashes | (np.abs(np.abs(y) - LANE_EDGE) < 0.05)] = 0.6
    elif kind == Surface.PAVING:
        shade *= 1 - 0.25 * ((x % 0.6 < 0.03) | (y % 0.6 < 0.03))
    elif kind == Surface.FACADE:
        across, up = np.abs((x + y) % 2.7 - 1.35), np.abs(z % 3 - 1.8)
        colour[(across < 0.62) & (up < 0.8)] = 0.7
        colour[(across < 0.54) & (across > 0.03) & (up < 0.72)] = (0.04, 0.055, 0.07)
        shade *= 1 - 0.3 * ((z < 0.6) | (z % 3 < 0.1))
    elif kind == Surface.FOLIAGE:
        shade *= np.exp(1.1 * noise(position, 9) + 0.5 * noise(position, 3))
    elif kind == Surface.PLANKS:
        shade *= (1 - 0.6 * (z % 0.2 < 0.025)) * (1 + 0.25 * noise(position, 5))
    elif kind == Surface.MATT:
        shade *= 1 + 0.2 * noise(position, 9)
    return np.asarray(colour * shade[:, None])
