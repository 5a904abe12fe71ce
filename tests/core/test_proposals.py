from dataclasses import replace

import pytest
import torch
from torchvision.ops import batched_nms, box_iou, nms

from uq_perception.core import proposals as module
from uq_perception.core.proposals import Limits, Proposals, best_rows, suppress


def by_overlap(proposals, threshold, limits):
    survivors = suppress(proposals, threshold, limits, by_class=True)
    return module.by_overlap(proposals, survivors, limits)


def by_suppression(proposals, threshold, limits):
    survivors = suppress(proposals, threshold, limits, by_class=False)
    return module.by_suppression(proposals, survivors, limits)


def propose(boxes, limits, scores=None):
    torch.manual_seed(0)
    scores = torch.rand(len(boxes)) if scores is None else scores
    rows = best_rows(scores, 0.1, limits)
    return Proposals(boxes[rows.index], scores[rows.index], rows.index % 3, rows)


def crowd():
    low = torch.rand(200, 2, generator=torch.manual_seed(1)) * 3
    return torch.cat([low, low + 1], 1)


@pytest.mark.parametrize("padded", [False, True])
def test_suppression_agrees_with_torchvision(padded):
    limits = Limits(padded=padded)
    proposals = propose(crowd(), limits)
    real = proposals.rows.valid
    box, score, label = proposals.box[real], proposals.score[real], proposals.label[real]
    for method, expected in (
        (by_overlap, batched_nms(box, score, label, 0.4)),
        (by_suppression, nms(box, score, 0.4)),
    ):
        candidates = method(proposals, 0.4, limits)
        assert candidates.boxes.index[candidates.boxes.valid].tolist() == expected.tolist()
        assert not candidates.capped


def test_each_proposal_is_a_candidate_of_exactly_one_suppressor():
    proposals = propose(crowd(), Limits())
    candidates = by_suppression(proposals, 0.3, Limits())
    assert sorted(candidates.index[candidates.valid].tolist()) == list(range(len(proposals.box)))


@pytest.mark.parametrize("padded", [False, True])
@pytest.mark.parametrize(
    "limit", [{"proposals": 20}, {"proposal_pairs": 50}, {"boxes": 3}, {"candidates": 1}]
)
def test_a_limit_that_is_hit_is_reported(limit, padded):
    limits = replace(Limits(padded=padded), **limit)
    assert by_overlap(propose(crowd(), limits), 0.4, limits).capped


def test_a_chain_too_long_for_the_padded_rounds_is_reported_and_exact_when_trimmed():
    chain = torch.arange(60.0)[:, None] * torch.tensor([0.3, 0, 0.3, 0]) + torch.tensor(
        [0, 0, 1, 1]
    )
    scores, padded = torch.linspace(1, 0.5, 60), Limits(padded=True)
    assert by_suppression(propose(chain, padded, scores), 0.5, padded).capped
    trimmed = by_suppression(propose(chain, Limits(), scores), 0.5, Limits())
    assert trimmed.boxes.index.tolist() == list(range(0, 60, 2))


@pytest.mark.parametrize("padded", [False, True])
def test_a_boxs_candidates_are_all_of_its_class_that_overlap_it(padded):
    limits = Limits(padded=padded)
    proposals = propose(crowd(), limits)
    found = by_overlap(proposals, 0.4, limits)
    overlap = box_iou(proposals.box, proposals.box) * proposals.rows.valid
    for row, box in enumerate(found.boxes.index[found.boxes.valid]):
        (members,) = torch.where((overlap[box] > 0.4) & (proposals.label == proposals.label[box]))
        assert found.index[row, found.valid[row]].tolist() == members.tolist()
        torch.testing.assert_close(found.iou[row, found.valid[row]], overlap[box, members])
    assert not found.valid[~found.boxes.valid].any()
