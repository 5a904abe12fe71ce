import numpy as np
import pytest
import shapely
import torch

from support import outline, plain_spread, shapely_ious
from uq_perception.core.proposals import Limits, Proposals, best_rows, by_suppression, suppress
from uq_perception.features import lmd


def describe(box, score, points):
    inside = shapely.contains_xy(outline(box), *points[:, :2].T) & (
        abs(points[:, 2] - box[2]) <= box[5] / 2
    )
    reflectance = points[inside, 3] if inside.any() else np.zeros(1)
    length, width, height = box[3:6]
    volume, surface = (
        length * width * height,
        2 * (length * width + length * height + width * height),
    )
    return {
        **dict(zip(("x", "y", "z", "length", "width", "height", "yaw"), box, strict=True)),
        **{
            "score": score,
            "volume": volume,
            "surface": surface,
            "volume_per_surface": volume / surface,
        },
        **{
            "points": inside.sum(),
            "point_share": inside.mean(),
            "reflectance_max": reflectance.max(),
        },
        **{"reflectance_mean": reflectance.mean(), "reflectance_std": reflectance.std()},
    }


@pytest.mark.parametrize("padded", [False, True])
def test_all_90_features_agree_with_a_plain_loop(padded):
    rng = np.random.default_rng(0)
    objects = rng.uniform([-9, -9, 0, 1, 1, 1, -3], [9, 9, 1, 5, 2, 2, 3], (9, 7))
    objects[0, :2] = 40  # no points in it
    boxes = objects[rng.integers(9, size=40)] + rng.normal(0, 0.15, (40, 7))
    scores, classes = rng.random(40), rng.integers(3, size=40)
    points, valid = (
        rng.uniform([-12, -12, -1, 0], [12, 12, 2, 1], (20_000, 4)),
        rng.random(20_000) < 0.9,
    )

    limits = Limits(padded=padded)
    rows = best_rows(torch.from_numpy(scores), 0.1, limits)
    proposals = Proposals(
        *(torch.from_numpy(c)[rows.index] for c in (boxes, scores, classes)), rows
    )
    candidates = by_suppression(proposals, suppress(proposals, 0.1, limits, by_class=False), limits)
    table, capped = lmd.lmd_features(
        proposals, candidates, torch.from_numpy(points), torch.from_numpy(valid), limits
    )
    assert len(set(lmd.NAMES)) == 90
    assert not capped

    left = [i for i in np.argsort(-scores) if scores[i] > 0.1]
    for features in table[candidates.boxes.valid].tolist():
        best = left[0]
        group = [i for i in left if shapely_ious(boxes[i], boxes[best])[0] > 0.1]
        left = [i for i in left if i not in group]
        described = [describe(boxes[i], scores[i], points[valid]) for i in group]
        expected = described[0] | {"class": classes[best], "proposals": len(group)}
        for name in described[0]:
            expected |= plain_spread(name, [entry[name] for entry in described])
        ious = np.reshape([shapely_ious(boxes[i], boxes[best]) for i in group[1:]], (-1, 2))
        expected |= plain_spread("iou_bev", ious[:, 0]) | plain_spread("iou_3d", ious[:, 1])
        assert dict(zip(lmd.NAMES, features, strict=True)) == pytest.approx(expected, abs=1e-6)
    assert not left
