import numpy as np
import pytest
import torch
from scipy.special import logsumexp
from scipy.stats import entropy
from torchvision import ops

from support import plain_spread
from uq_perception.core.proposals import Boxes, Limits, Proposals, best_rows, by_overlap, suppress
from uq_perception.features import context, losses, metadetect, sampling, scores
from uq_perception.features.heads import SLOPES, Cells, Layer, LossTerm, Route


@pytest.fixture(scope="module")
def frame():
    """Proposals that come in clusters, as duplicates do."""
    torch.manual_seed(0)
    low = torch.cat(
        [(torch.rand(8, 1, 2) + 0.02 * torch.randn(8, 5, 2)).flatten(0, 1), torch.rand(4, 2)]
    )
    rows = best_rows(score := torch.rand(44).double(), 0.01, Limits())
    box = torch.cat([low, low + 0.3 + 0.05 * torch.rand(44, 2)], 1).double()[rows.index]
    proposals = Proposals(box, score[rows.index], rows.index // 5 % 3, rows)
    survivors = suppress(proposals, 0.5, Limits(), by_class=True)
    candidates = by_overlap(proposals, survivors, Limits())
    assert {1, 5} <= set(candidates.valid.sum(1).tolist())
    return proposals, candidates, Boxes.of(proposals, survivors.rows, lambda box: box)


@pytest.mark.parametrize("kind", ["generalised", "complete"])
def test_iou_derivatives_also_hold_for_boxes_that_do_not_meet(kind):
    corners = torch.rand(2, 200, 2, 2, dtype=torch.float64, generator=torch.manual_seed(0))
    box, target = corners.sort(2).values.flatten(2)
    loss = ops.complete_box_iou_loss if kind == "complete" else ops.generalized_box_iou_loss
    loss(moving := box.clone().requires_grad_(), target, "sum", eps=0).backward()
    torch.testing.assert_close(
        getattr(losses.Overlap(box, target), kind)(), moving.grad, rtol=0, atol=1e-4
    )


@pytest.mark.parametrize("name", SLOPES)
def test_each_activations_slope_is_its_derivative(name):
    x = torch.linspace(-8, 8, 200, dtype=torch.float64).requires_grad_()
    getattr(torch.nn.functional, name)(x).sum().backward()
    torch.testing.assert_close(SLOPES[name](x), x.grad)


def test_metadetect_agrees_with_a_plain_loop(frame):
    proposals, candidates, _ = frame
    table = metadetect.metadetect_features(proposals, candidates)
    assert len(metadetect.NAMES) == 46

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
        overlap = ops.box_iou(proposals.box[[box]], proposals.box)[0]
        (members,) = torch.where((overlap > 0.5) & (proposals.label == proposals.label[box]))
        ious = [float(overlap[m]) for m in members if m != box]
        expected = describe(box) | {"candidates": len(members), "iou_runner_up": [*ious, 0][0]}
        for name in describe(box):
            expected |= plain_spread(name, [describe(m)[name] for m in members])
        expected |= plain_spread("iou", np.array(ious))
        found = dict(zip(metadetect.NAMES, table[row].tolist(), strict=True))
        assert found == pytest.approx(expected, abs=1e-9)


def test_context_agrees_with_a_plain_loop(frame):
    boxes = frame[2]
    areas, iou = ops.box_area(boxes.box), ops.box_iou(boxes.box, boxes.box)
    shared = iou * (areas[:, None] + areas) / (1 + iou)
    for row, found in enumerate(context.context_features(boxes, 16)):
        others = [n for n in range(len(areas)) if n != row]
        own = [n for n in others if boxes.label[n] == boxes.label[row]]
        relations = (iou[row], shared[row] / areas[row], shared[row] / areas)
        expected = [
            max([0, *(relation[n] * boxes.score[n] for n in group)])
            for group in (own, set(others) - set(own))
            for relation in relations
        ]
        width, height = boxes.box[row, 2:] - boxes.box[row, :2]
        alike = boxes.score[own]
        expected += [max([0, *alike]), alike.sum(), alike[alike > boxes.score[row]].sum()]
        expected += [(iou[row] * boxes.score)[others].sum(), boxes.score[others].sum()]
        np.testing.assert_allclose(found, [*expected, width / height, min(width, height) / 4])


def test_entropy_and_energy_agree_with_scipy():
    logits = torch.randn(5, 7, generator=torch.manual_seed(0))
    for softmax, shares in ((True, logits.exp()), (False, logits.sigmoid())):
        np.testing.assert_allclose(
            scores.entropy(logits, softmax)[:, 0], entropy(shares, axis=1), rtol=1e-5
        )
    np.testing.assert_allclose(scores.energy(logits)[:, 0], -logsumexp(logits, axis=1), rtol=1e-5)


def test_mc_dropout_is_the_spread_of_passes_through_the_last_layer(frame):
    proposals, candidates, boxes = frame
    linear, tap = torch.nn.Linear(64, 3).requires_grad_(False), torch.randn(len(proposals.box), 64)
    route = Route(Layer(linear.weight, linear.bias), Cells(torch.arange(len(tap))), tap.T)
    found = sampling.dropout_features(
        {"class": LossTerm(None, [route])}, candidates, boxes.label, True
    )
    masks = sampling.dropout_masks(64, tap.device)
    assert set(masks.unique().tolist()) == {0, 2}
    assert masks.mean() == pytest.approx(1, abs=0.05)
    for row, box in enumerate(candidates.boxes.index):
        passes = torch.stack([linear(tap[box] * mask) for mask in masks])
        share = passes.softmax(1)[:, boxes.label[row]]
        torch.testing.assert_close(
            found[row], torch.stack([share.mean(), share.std(), passes.std(0).mean()])
        )


def test_an_ensemble_member_that_misses_a_box_counts_as_zero(frame):
    boxes = frame[2]
    nothing = Boxes(*(column[:0] for column in boxes))
    table = sampling.ensemble_features(boxes, [boxes, nothing])
    found = dict(zip(sampling.ENSEMBLE_NAMES, table.T, strict=True))
    torch.testing.assert_close(found["ensemble_score_mean"], boxes.score / 2)
    torch.testing.assert_close(found["ensemble_iou_std"], torch.full_like(boxes.score, 0.5))
