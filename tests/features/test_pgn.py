import itertools
import math

import pytest
import torch

from uq_perception.features import pgn


@pytest.mark.parametrize("p", [0.1, 0.5, 2])
def test_pgn_is_the_norm_of_the_published_gradient(p):
    torch.manual_seed(0)
    logits, inputs = 4 * torch.randn(1, 5, 2, 3), 50 * torch.randn(1, 4000, 2, 3).relu()
    found = pgn.log_pgn(logits, inputs, p)
    for row, column in itertools.product(range(2), range(3)):
        errors = 4 / 5 * logits[0, :, row, column].double().softmax(0)
        total = sum(
            abs(s * a) ** p for s in errors.tolist() for a in inputs[0, :, row, column].tolist()
        )
        assert float(found[0, row, column]) == pytest.approx(math.log(total) / p, rel=1e-5)


def test_the_distance_is_to_the_nearest_prototype():
    patches = torch.tensor([[3.0, 0, 0], [1, 1, 0], [0, 0, 2]]).T[None, :, None]
    distance = pgn.prototype_distance(patches, torch.eye(3)[:2])
    assert distance.flatten().tolist() == pytest.approx([0, 1 - 0.5**0.5, 1])
