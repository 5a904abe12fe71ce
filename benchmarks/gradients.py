"""Gradient features in closed form, against autograd box by box, for all 100 of DETR's queries."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torchvision.ops import box_convert, generalized_box_iou_loss

from benchmarks.setting import Setting, repeated, versus
from uq_perception.core.proposals import Candidates, Limits, Proposals, by_overlap, suppress
from uq_perception.core.types import Array
from uq_perception.features.gradients import gradient_features
from uq_perception.jobs.timing import interleaved
from uq_perception.models import detr
from uq_perception.runtimes.graphs import DeviceStep, Results

_FRAMES = 10  # each needs a CUDA graph of its own


def run(setting: Setting) -> Iterator[str]:
    pipeline = setting.scene.pipelines["camera"]
    pixels = pipeline.model.manifest.processing.input_pixels
    head = detr.build_network(pipeline.model.checkpoint(), pixels).head
    detector = pipeline.detector
    head.to(setting.device).requires_grad_(True)

    def both_ways(rgb: Array) -> dict[str, Callable[[], Array]]:
        """From the head's outputs and the boxes' candidates to the features on the host."""
        image, placement = detector.prepare(torch.tensor(rgb, device=setting.device))
        outputs = head(pipeline.runtime(image)[2][0].clone())
        with torch.no_grad():
            reading = detector.read(outputs, placement, 0, pipeline.limits)
            proposals = reading.proposals
            candidates = _every_query_a_box(proposals, pipeline.limits)

        def closed_form(_: object) -> Results:
            terms = reading.loss_terms(candidates).values()
            return [(gradient_features(terms, candidates),)]

        step = DeviceStep(closed_form, setting.device)
        ways = {
            "autograd": lambda: _box_by_box(head, outputs, proposals, candidates).cpu().numpy(),
            "ours": lambda: step(np.zeros(1))[0],
        }
        np.testing.assert_allclose(ways["ours"](), ways["autograd"](), rtol=2e-2, atol=1e-3)
        return ways

    frames = [both_ways(frame.rgb) for frame in setting.images[:: -(-setting.frames // _FRAMES)]]
    sides = {"autograd": lambda ways: ways["autograd"](), "ours": lambda ways: ways["ours"]()}
    yield versus(interleaved(sides, repeated(frames, len(setting.images))), "autograd")


def _every_query_a_box(proposals: Proposals, limits: Limits) -> Candidates:
    rivals = suppress(proposals, 0.5, limits, by_class=True)
    rows = replace(proposals.rows, index=torch.arange(len(proposals.box), device=rivals.iou.device))
    return by_overlap(proposals, replace(rivals, rows=rows), limits)


def _box_by_box(
    head: Any, outputs: tuple[Tensor, ...], proposals: Proposals, candidates: Candidates
) -> Tensor:
    """Each backward pass stops at the last layer, which is the least that autograd can do."""
    logits, boxes = (output[proposals.rows.index] for output in outputs[:2])
    corners = box_convert(boxes, "cxcywh", "xyxy")
    weights = (head.classify.weight, head.regress[2].weight, head.regress[2].weight)
    rows = []
    for box, (index, valid) in enumerate(zip(candidates.index, candidates.valid, strict=True)):
        members = index[valid]
        others = members[members != box]
        losses = (
            cross_entropy(logits[members], proposals.label[members], reduction="sum"),
            (boxes[others] - boxes[box].detach()).abs().sum(),
            generalized_box_iou_loss(corners[others], corners[box].detach(), "sum", eps=0),
        )
        for loss, weight in zip(losses, weights, strict=True):
            (g,) = torch.autograd.grad(loss, weight, retain_graph=True)
            rows.append(torch.stack([g.min(), g.max(), g.mean(), g.std(), g.abs().sum(), g.norm()]))
    return torch.stack(rows).view(len(candidates.index), -1)
