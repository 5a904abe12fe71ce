import numpy as np
import pytest
import torch
import xgboost

from uq_perception.core.errors import InputError
from uq_perception.meta.forest import Forest


def trained(depth, **options):
    rng = np.random.default_rng(0)
    features = rng.integers(-5, 6, (600, 4)).astype(np.float32)  # many lie on a threshold
    features[rng.random(features.shape) < 0.1] = np.nan
    target = np.nan_to_num(features, nan=3).prod(1) / 100 + rng.normal(size=600)
    data = xgboost.DMatrix(features, target, base_margin=np.zeros(600))
    return xgboost.train({"max_depth": depth, **options}, data, 20), data, features


@pytest.mark.parametrize(
    "options",
    [{"depth": 3}, {"depth": 5, "gamma": 10}, {"depth": 3, "gamma": 1e9}],
    ids=["full", "uneven", "only leaves"],
)
def test_trees_as_tensors_agree_with_xgboost(options):
    booster, data, features = trained(**options)
    forest = Forest.of([booster], [3, 2, 1, 0], torch.device("cpu"))
    found = forest(torch.tensor(features).flip(1)).sum(0)
    np.testing.assert_allclose(found, booster.predict(data, output_margin=True), atol=1e-4)


def test_trees_too_deep_to_fill_up_are_refused():
    with pytest.raises(InputError, match="levels deep"):
        Forest.of([trained(12)[0]], [0, 1, 2, 3], torch.device("cpu"))
