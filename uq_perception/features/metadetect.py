"""MetaDetect (thesis, section 3.4): a box, and how much its candidates agree with it."""

import torch
from torch import Tensor

from uq_perception.core.proposals import Candidates, Proposals
from uq_perception.features.statistics import of_candidates, spread, spread_names

VERSION = 1

_QUANTITIES = ("x1", "y1", "x2", "y2", "score", "area", "perimeter", "area_per_perimeter")


NAMES = (
    *_QUANTITIES,
    "candidates",
    *spread_names(_QUANTITIES),
    "iou_runner_up",
    *spread_names(["iou"]),
)


def metadetect_features(proposals: Proposals, candidates: Candidates) -> Tensor:
    """(boxes, 46) in the order of NAMES. With the class probabilities, they are MetaDetect's.

    Boxes are in shares of the image's sides, so that a meta model serves any resolution.
    """
    sides = proposals.box[:, 2:] - proposals.box[:, :2]
    area, perimeter = sides[:, 0] * sides[:, 1], 2 * sides.sum(1)
    shape = torch.stack([proposals.score, area, perimeter, area / perimeter.clamp(min=1e-12)], 1)
    quantities = torch.cat([proposals.box, shape], 1)
    own, others = candidates.boxes.index, candidates.others
    runner_up = others & (others.cumsum(1) == 1)
    return torch.cat(
        [
            quantities[own],
            candidates.valid.sum(1, keepdim=True),
            spread(of_candidates(quantities, candidates), candidates.valid),
            (candidates.iou * runner_up).sum(1, keepdim=True),
            spread(candidates.iou[..., None], others),
        ],
        dim=1,
    )
