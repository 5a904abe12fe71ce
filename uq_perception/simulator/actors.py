"""Cars, people, cyclists and the unknown obstacle. Each stands at the origin and faces +x."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from uq_perception.core.types import Array
from uq_perception.simulator.meshes import Mesh, Surface, blob, block, join, loft, tube

_PAINTS = np.array(
    [[75, 76, 78], [45, 47, 50], [4, 4, 5], [42, 3, 3], [4, 9, 30], [18, 20, 23], [5, 16, 12]]
)
_SKINS = np.array([[0.72, 0.46, 0.34], [0.5, 0.3, 0.2], [0.25, 0.14, 0.09]])
_BLACK = (0.015, 0.015, 0.017)

# Side profiles from tail to nose: share of the length, and of the height.
_SALOON = ([0, 0.012, 0.04, 0.15, 0.3, 0.43, 0.57, 0.73, 0.92, 0.98, 1],
           [0.4, 0.6, 0.7, 0.72, 0.97, 1, 0.97, 0.68, 0.58, 0.48, 0.33])  # fmt: skip
_HATCHBACK = ([0, 0.012, 0.03, 0.05, 0.15, 0.4, 0.58, 0.76, 0.93, 0.98, 1],
              [0.38, 0.55, 0.66, 0.7, 0.96, 1, 0.96, 0.66, 0.56, 0.46, 0.32])  # fmt: skip


def car(rng: Generator) -> Mesh:
    length, width, height = rng.uniform([3.6, 1.6, 1.4], [4.6, 1.8, 1.65])
    parts = [_car_body(rng, length, width, height)]
    for side in (-1, 1):
        edge = side * width / 2
        for axle in (-0.3 * length, 0.31 * length):
            for radius, depth, colour in ((0.33, 0.0, _BLACK), (0.19, 0.012, (0.5, 0.5, 0.52))):
                ends = [[axle, edge - side * 0.24, 0.33], [axle, edge + side * depth, 0.33]]
                parts.append(tube(ends, radius, colour))
        lamps = ((-0.478, 0.56, (0.55, 0.01, 0.01)), (0.462, 0.47, (0.9, 0.9, 0.85)))
        for x, z, colour in lamps:
            centre = [x * length, edge * 0.66, z * height]
            parts.append(blob(centre, [0.11, 0.21, 0.08], colour, Surface.GLOSSY))
        parts.append(blob([0.17 * length, edge, 0.69 * height], [0.05, 0.1, 0.06], _BLACK))
        end = side * length / 2
        parts.append(block([end - 0.02, -0.26, 0.44], [end + 0.02, 0.26, 0.56], (0.85, 0.85, 0.8)))
        parts.append(blob([end - side * 0.1, 0, 0.3], [0.13, width * 0.45, 0.11], _BLACK))
    parts.append(blob([length * 0.48, 0, 0.44 * height], [0.07, 0.36, 0.07], _BLACK))
    return join(parts)


def _car_body(rng: Generator, length: float, width: float, height: float) -> Mesh:
    stations, roofline = _SALOON if rng.random() < 0.5 else _HATCHBACK
    along = np.union1d(stations, [0.445, 0.465])
    top = np.interp(along, stations, roofline) * height
    belt = np.minimum(top - 0.03, 0.65 * height)
    half = width / 2 * (1 - 0.16 * np.abs(2 * along - 1) ** 6)
    roof = half * (0.97 - 0.2 * (top - belt) / (0.35 * height))
    floor = np.full_like(along, 0.2)
    y = np.stack([half * 0.92, half, half * 0.97, roof, roof * 0.88, roof * 0.4], 1)
    z = np.stack(
        [floor, (floor + belt) / 2, belt, np.maximum(top - 0.07, belt), top - 0.02, top], 1
    )
    y, z = np.concatenate([y, -y[:, ::-1]], 1), np.concatenate([z, z[:, ::-1]], 1)
    rings = np.stack([np.broadcast_to((along[:, None] - 0.5) * length, y.shape), y, z], -1)
    caps = np.repeat(rings[[0, -1]].mean(1, keepdims=True), y.shape[1], 1)
    body = loft(
        np.concatenate([caps[:1], rings, caps[1:]]), rng.choice(_PAINTS) / 100, Surface.GLOSSY
    )

    # Which quads are glass; `loft` lists every quad once for each of its two triangles.
    middle = (along[1:] + along[:-1]) / 2
    cabin = (middle > stations[3]) & (middle < stations[7])
    glass = np.zeros((len(middle), y.shape[1]), bool)
    glass[:, [2, 8]] = (cabin & (np.abs(middle - 0.455) > 0.01))[:, None]
    glass[:, 4:7] = (cabin & ((middle < stations[4]) | (middle > stations[6])))[:, None]
    glass = np.tile(np.pad(glass, ((1, 1), (0, 0))).ravel(), 2)
    return replace(body, colour=np.where(glass[:, None], _BLACK, body.colour))


def person(rng: Generator, phase: float) -> Mesh:
    """A walker, `phase` radians into a stride."""
    swings = [np.sin(phase), -np.sin(phase)]
    legs = [[[0.2 * s + 0.04, 0.5], [0.34 * s - 0.04, 0.07]] for s in swings]
    arms = [[[-0.12 * s - 0.03, 1.14], [-0.2 * s + 0.07, 0.88]] for s in swings]
    figure = _figure(rng, np.array([0, 0.92]), np.array([0.02, 1.45]), legs, arms)
    return replace(figure, corners=figure.corners * rng.uniform(0.92, 1.06))


def cyclist(rng: Generator, phase: float) -> Mesh:
    pedals = [0.16 * np.array([np.cos(a), np.sin(a)]) for a in (phase, phase + np.pi)]
    legs = [[[0.12, 0.76 + pedal[1]], [pedal[0] - 0.03, 0.34 + pedal[1]]] for pedal in pedals]
    arms = [[[0.22, 1.2], [0.42, 1.04]]] * 2
    parts = [_figure(rng, np.array([-0.22, 1.0]), np.array([0.02, 1.47]), legs, arms)]
    angle = np.linspace(0, 2 * np.pi, 15)
    for x in (-0.53, 0.53):
        rim = np.stack([x + 0.33 * np.cos(angle), 0 * angle, 0.35 + 0.33 * np.sin(angle)], 1)
        parts += [tube(rim[i : i + 2], 0.025, _BLACK) for i in range(len(rim) - 1)]
    joints = np.array(
        [[-0.53, 0, 0.35], [-0.03, 0, 0.32], [-0.2, 0, 0.9], [0.4, 0, 1], [0.53, 0, 0.35]]
    )
    paint = rng.choice(_PAINTS) / 100
    parts += [
        tube(joints[[a, b]], 0.025, paint)
        for a, b in ((0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4))
    ]
    return join(parts)


def _figure(
    rng: Generator,
    hip: Array,
    neck: Array,
    legs: list[list[list[float]]],
    arms: list[list[list[float]]],
) -> Mesh:
    """A clothed body over joints given as (x, z): knee and ankle, elbow and wrist."""
    skin, shirt = rng.choice(_SKINS), rng.uniform(0.1, 0.85, 3) ** 3
    trousers = rng.uniform(0.3, 1.2) * np.array([0.04, 0.06, 0.12])

    def at(joint: Array | list[float], y: float = 0.0) -> list[float]:
        return [joint[0], y, joint[1]]

    head = neck + np.array([0.02, 0.18])
    parts = [
        blob(at(head), [0.095, 0.08, 0.115], skin),
        blob(at(head + np.array([-0.022, 0.035])), [0.1, 0.088, 0.1], (0.04, 0.025, 0.015)),
        tube([at(neck), at(head)], 0.045, skin),
    ]
    for side, (knee, ankle), (elbow, wrist) in zip((-1, 1), legs, arms, strict=True):
        spine = [at(hip, side * 0.06), at((hip + neck) / 2, side * 0.05), at(neck, side * 0.09)]
        leg = [at(hip, side * 0.085), at(knee, side * 0.1), at(ankle, side * 0.1)]
        arm = [
            at(neck - np.array([0, 0.03]), side * 0.19),
            at(elbow, side * 0.24),
            at(wrist, side * 0.23),
        ]
        parts += [
            tube(spine, [0.12, 0.115, 0.1], shirt),
            tube(leg, [0.095, 0.068, 0.048], trousers),
            tube(arm, [0.058, 0.047, 0.036], shirt),
            blob(np.add(arm[-1], [0.01, 0, -0.05]), [0.04, 0.03, 0.065], skin),
            blob(np.add(leg[-1], [0.05, 0, -0.025]), [0.13, 0.05, 0.045], _BLACK),
        ]
    return join(parts)


def obstacle() -> Mesh:
    """Lost cargo: crates and a drum, of no class that any of the networks knows."""
    wood = (0.55, 0.3, 0.1)
    return join(
        [
            block([-0.6, -0.7, 0], [0.6, 0.5, 1.0], wood, Surface.PLANKS),
            block([-0.4, -0.4, 1.0], [0.4, 0.4, 1.6], wood, Surface.PLANKS).placed(
                [0, -0.1, 0], 0.5
            ),
            tube([[-1.2, 0.2, 0.33], [-0.7, 1.0, 0.33]], 0.33, (0.03, 0.2, 0.6)),
        ]
    )
