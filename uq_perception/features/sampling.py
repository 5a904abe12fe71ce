"""The sampling baselines of chapter 3: MC dropout on the head, and deep ensembles."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import pad

from uq_perception.core.boxes import iou_matrix
from uq_perception.core.proposals import Boxes, Candidates
from uq_perception.features.heads import LossTerm, Route, by_route
from uq_perception.features.statistics import spread, spread_names

VERSION = 1
SAMPLES, DROPPED = 30, 0.5
_OF_TWIN = ("iou", "score", "score_times_iou")
ENSEMBLE_NAMES = spread_names(f"ensemble_{name}" for name in _OF_TWIN)
MIRROR_NAMES = tuple(f"mirror_{name}" for name in _OF_TWIN)


def dropout_names(terms: Iterable[str]) -> tuple[str, ...]:
    own = ("dropout_probability_mean", "dropout_probability_std")
    return (*own, *(f"dropout_{term}_std" for term in terms))


def dropout_features(
    terms: Mapping[str, LossTerm], candidates: Candidates, label: Tensor, softmax: bool
) -> Tensor:
    """How a box's own outputs vary when half of each last layer's inputs are dropped."""
    own = candidates.boxes.index

    def sampled(route: Route) -> Tensor:
        inputs = route.inputs[own]
        return route.outputs(inputs * dropout_masks(inputs.shape[1], inputs.device)[:, None], own)

    samples = {name: by_route(term.routes, own, sampled) for name, term in terms.items()}
    shares = samples["class"].softmax(-1) if softmax else samples["class"].sigmoid()
    share = shares.gather(2, label[:, None].expand(SAMPLES, -1, -1))[..., 0]
    spreads = [_std(outputs).mean(1) for outputs in samples.values()]
    return torch.stack([share.mean(0), _std(share), *spreads], 1)


@cache
def dropout_masks(width: int, device: torch.device) -> Tensor:
    """(SAMPLES, width). The same for every frame, so that a result can be reproduced."""
    drawn = torch.rand(SAMPLES, width, generator=torch.Generator().manual_seed(0))
    return ((drawn >= DROPPED) / (1 - DROPPED)).to(device)


def ensemble_features(boxes: Boxes, members: Sequence[Boxes]) -> Tensor:
    values = torch.stack([twin_features(boxes, member) for member in members], 1)
    return spread(values, torch.ones_like(values[..., 0], dtype=torch.bool))


def twin_features(boxes: Boxes, others: Boxes) -> Tensor:
    """(boxes, 3): of each box's nearest one of its class among `others`."""
    alike = (boxes.label[:, None] == others.label) & others.valid
    overlap = iou_matrix(boxes.box, others.box).where(alike, 0)
    best, row = pad(overlap, (0, 1)).max(1)  # there may be no others
    score = pad(others.score, (0, 1))[row] * (best > 0.5)
    return torch.stack([best, score, best * score], 1)


def _std(samples: Tensor) -> Tensor:
    return ((samples - samples.mean(0)).square().sum(0) / (SAMPLES - 1)).sqrt()
