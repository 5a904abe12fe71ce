import numpy as np
import pytest
import torch
from torch.nn import functional
from torchvision.ops import box_convert, box_iou, generalized_box_iou_loss

from support import plain_spread
from uq_perception.core.proposals import Limits, by_overlap, suppress
from uq_perception.features import gradients, metadetect
from uq_perception.models import detr


@pytest.fixture(scope="module")
def frame(tiny_detr):
    """DETR's real head in float64, on queries that come in clusters, as duplicates do."""
    head = detr.build_network(tiny_detr, 4096).head.double()
    torch.manual_seed(0)
    queries = (torch.randn(8, 1, 32) + 0.06 * torch.randn(8, 5, 32)).flatten(0, 1).double() / 3
    outputs = head(torch.cat([queries, torch.randn(4, 32).double()]))
    proposals = detr.propose(outputs, 0.01, Limits())
    candidates = by_overlap(proposals, suppress(proposals, 0.5, Limits(), by_class=True), Limits())
    assert {1, 5} <= set(candidates.valid.sum(1).tolist())
    return head, outputs, proposals, candidates


def members_of(box, proposals):
    overlap = box_iou(proposals.box[[box]], proposals.box)[0]
    return ((overlap > 0.5) & (proposals.label == proposals.label[box])).nonzero()[:, 0], overlap


def test_gradients_agree_with_autograd_box_by_box(frame):
    head, outputs, proposals, candidates = frame
    terms = detr.loss_terms(outputs, proposals, candidates)
    features = gradients.gradient_features(terms, candidates)
    head.requires_grad_(True)
    logits, boxes, *_ = (output[proposals.rows.index] for output in head(outputs[2]))
    corners = box_convert(boxes, "cxcywh", "xyxy")
    for row, box in enumerate(candidates.boxes.index.tolist()):
        members, _ = members_of(box, proposals)
        others = members[members != box]
        losses = [
            functional.cross_entropy(logits[members], proposals.label[members], reduction="sum"),
            (boxes[others] - boxes[box].detach()).abs().sum(),
            generalized_box_iou_loss(
                corners[others], corners[box].detach().expand(len(others), 4), "sum", eps=0
            ),
        ]
        layers, expected = (head.classify, head.regress[2], head.regress[2]), []
        for loss, layer, term in zip(losses, layers, terms, strict=True):
            (g,) = torch.autograd.grad(loss, layer.weight, retain_graph=True)
            torch.testing.assert_close(gradients.weight_gradients(term, candidates)[row], g)
            expected += [g.min(), g.max(), g.mean(), g.std(), g.abs().sum(), g.norm()]
        torch.testing.assert_close(features[row], torch.stack(expected))


def test_the_giou_derivative_also_holds_for_boxes_that_do_not_meet():
    box, target = (
        torch.rand(2, 200, 2, 2, dtype=torch.float64, generator=torch.manual_seed(0))
        .sort(2)
        .values.flatten(2)
    )
    moving = box.clone().requires_grad_()
    generalized_box_iou_loss(moving, target, "sum", eps=0).backward()
    torch.testing.assert_close(gradients.giou_derivative(box, target), moving.grad)


def test_metadetect_agrees_with_a_plain_loop(frame):
    _, outputs, proposals, candidates = frame
    probabilities = detr.probabilities(outputs, proposals)
    table = metadetect.metadetect_features(proposals, candidates, probabilities)
    names = metadetect.names("abcd")
    assert len(names) == 46 + 4

    def describe(index):
        x1, y1, x2, y2 = proposals.box[index].tolist()
        area, perimeter = (x2 - x1) * (y2 - y1), 2 * (x2 - x1 + y2 - y1)
        corners = {"x1": x1, "y1": y1, "x2": x2, "y2": y2, "score": float(proposals.score[index])}
        return corners | {
            "area": area,
            "perimeter": perimeter,
            "area_per_perimeter": area / perimeter,
        }

    for row, box in enumerate(candidates.boxes.index.tolist()):
        members, overlap = members_of(box, proposals)
        ious = [float(overlap[m]) for m in members if m != box]
        expected = describe(box) | {
            "candidates": len(members),
            "iou_runner_up": ious[0] if ious else 0,
        }
        for name in describe(box):
            expected |= plain_spread(name, [describe(m)[name] for m in members])
        expected |= plain_spread("iou", np.array(ious))
        expected |= {
            f"probability_{i}_{c}": float(probabilities[box, i]) for i, c in enumerate("abcd")
        }
        assert dict(zip(names, table[row].tolist(), strict=True)) == pytest.approx(
            expected, abs=1e-9
        )
