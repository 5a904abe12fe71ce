"""One-stage detectors with a box for each cell: the YOLOs, NanoDet and PicoDet."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from uq_perception.core.boxes import from_centre
from uq_perception.core.proposals import Candidates, Limits, Proposals, best_rows
from uq_perception.features.heads import LossTerm, Route, by_route
from uq_perception.models.dense_losses import LOSSES, Pairs
from uq_perception.models.detector import Detector, Outputs, Reading
from uq_perception.models.grids import Grid, Spots
from uq_perception.models.images import ImageInput, Placement, prepared, scaled
from uq_perception.runtimes.network import Blueprint

# centre, corners: decoded, in pixels. offsets: YOLOX's. distances: a distribution for each side.
# anchored: YOLOv3's or v5's logits.
Code = Literal["centre", "corners", "corner shares", "offsets", "distances", "anchored"]


class Columns(NamedTuple):
    """A row for each cell and anchor. Objectness and scores have passed their sigmoid."""

    box: Tensor
    objectness: Tensor | None
    scores: Tensor


@dataclass(frozen=True)
class Layout:
    """How to read a dense detector's outputs. `family` is a key of LOSSES.

    anchors: width and height in pixels, for each level and anchor, if the boxes are "anchored".
    centre: how far into its cell a distance starts, as a share of the stride and in pixels.
    """

    family: str
    outputs: list[str]
    grid: Grid
    columns: Callable[[Outputs], Columns]
    code: Code
    anchors: list[list[float]] = field(default_factory=list)
    centre: tuple[float, float] = (0.5, 0.0)

    def corners(self, code: Tensor, spots: Spots, anchors: Tensor, size: tuple[int, int]) -> Tensor:
        """In the network's pixels."""
        if self.code in ("centre", "corners"):
            return from_centre(code) if self.code == "centre" else code
        if self.code == "corner shares":
            return scaled(code, size)
        stride = spots.stride[:, None]
        if self.code == "distances":
            centre = (spots.xy + self.centre[0]) * stride + self.centre[1]
            before, after = (mean_distances(code) * stride).chunk(2, 1)
            return torch.cat([centre - before, centre + after], 1)
        shift, growth = code.chunk(2, 1)
        if self.code == "offsets":
            sides = growth.clamp(max=10).exp() * stride
        else:
            sides = anchors[spots.level * self.grid.anchors + spots.anchor]
            if self.family == "yolov5":
                shift, sides = 2 * shift.sigmoid() - 0.5, sides * (2 * growth.sigmoid()).square()
            else:
                shift, sides = shift.sigmoid(), sides * growth.clamp(max=10).exp()
        return from_centre(torch.cat([(shift + spots.xy) * stride, sides], 1))


def mean_distances(logits: Tensor) -> Tensor:
    """(..., 4 * bins) to the four sides' distances, in strides."""
    shares = logits.unflatten(-1, (4, -1)).softmax(-1)
    return (shares * torch.arange(shares.shape[-1], device=logits.device)).sum(-1)


@dataclass
class DenseDetector(Detector):
    """`taps` names, for each of `layers`, the inputs of that layer and of the one before."""

    layout: Layout
    taps: dict[str, list[tuple[str, ...]]]
    network: Callable[[list[str]], Blueprint]
    image: ImageInput
    size: tuple[int, int]

    def to(self, device: torch.device) -> None:
        super().to(device)
        self._spots = self.layout.grid.table(device)
        self._anchors = torch.tensor(self.layout.anchors, device=device)

    def blueprint(self, depth: int) -> Blueprint:
        taps = [name for levels in self.taps.values() for both in levels for name in both[:depth]]
        self._outputs = list(dict.fromkeys(self.layout.outputs + taps))
        return self.network(self._outputs)

    def prepare(self, rgb: Tensor) -> tuple[Tensor, Placement]:
        return prepared(rgb, self.image, self.size)

    def read(self, outputs: Outputs, placement: Placement, floor: float, limits: Limits) -> Reading:
        code, objectness, scores = self.layout.columns(outputs[: len(self.layout.outputs)])
        score = scores.amax(1) if objectness is None else scores.amax(1) * objectness
        rows = best_rows(score, floor, limits)
        spots, scores = Spots(*self._spots[:, rows.index]), scores[rows.index]
        box = self.layout.corners(code[rows.index], spots, self._anchors, self.size)
        proposals = Proposals(placement.shares(box), score[rows.index], scores.argmax(1), rows)
        named = dict(zip(self._outputs, outputs, strict=True))
        terms = partial(self._loss_terms, named, spots, box, proposals)
        return Reading(proposals, lambda: scores.logit(eps=1e-7), terms)

    def _loss_terms(
        self,
        outputs: dict[str, Tensor],
        spots: Spots,
        box: Tensor,
        proposals: Proposals,
        candidates: Candidates,
    ) -> dict[str, LossTerm]:
        cells, anchor = spots.cells(), spots.anchor if self.layout.grid.anchors > 1 else None
        serves = [spots.level == level for level in range(len(self.layout.grid.levels))]

        def routes(term: str) -> list[Route]:
            found = []
            for layer, names, served in zip(
                self.layers[term], self.taps[term], serves, strict=True
            ):
                tap, *deeper = (outputs[name][0].flatten(1) for name in names if name in outputs)
                found.append(Route(layer, cells, tap, next(iter(deeper), None), anchor, served))
            return found

        ways = {term: routes(term) for term in self.layers if term != "dfl"}
        logits = {
            term: by_route(way, slice(None), lambda route: route.outputs(route.inputs))
            for term, way in ways.items()
        }
        pairs = Pairs.of(logits, box, spots.stride, proposals, candidates)
        errors = LOSSES[self.layout.family](pairs)
        return {term: LossTerm(errors[term], ways.get(term, ways["box"])) for term in self.layers}
