import numpy as np
import pytest
from sklearn.metrics import r2_score, roc_auc_score

from uq_perception.core.errors import InputError
from uq_perception.core.metrics import expected_calibration_error
from uq_perception.meta.fitting import fit_meta_model
from uq_perception.meta.trees import BoxTable


def overconfident(count, seed, informative=True):
    """Boxes whose score is too high, and whose first feature tells what the score does not."""
    rng = np.random.default_rng(seed)
    quality, features = rng.normal(size=count), rng.normal(size=(count, 20))
    features[:, 1] = quality  # the score is always among the features
    iou = 1 / (1 + np.exp(-quality - informative * features[:, 0] - rng.normal(0, 0.7, count)))
    table = BoxTable(
        1 / (1 + np.exp(-3 * quality - 2)),
        np.full(count, "car"),
        features,
        tuple(map(str, range(20))),
    )
    return table, iou


def test_meta_models_calibrate_and_use_the_features_on_new_boxes():
    meta = fit_meta_model(*overconfident(3000, 0), np.arange(3000) // 50)
    table, iou = overconfident(5000, 1)
    confidence, predicted = meta(table)
    assert (
        expected_calibration_error(confidence, iou >= 0.5)
        < 0.03
        < expected_calibration_error(table.score, iou >= 0.5)
    )
    assert roc_auc_score(iou >= 0.5, confidence) > roc_auc_score(iou >= 0.5, table.score) + 0.1
    assert r2_score(iou, predicted) > 0.7


def test_useless_features_and_few_boxes_do_not_spoil_the_ranking():
    meta = fit_meta_model(*overconfident(200, 0, informative=False), np.zeros(200))
    table, iou = overconfident(5000, 1, informative=False)
    assert roc_auc_score(iou >= 0.5, meta(table)[0]) > roc_auc_score(iou >= 0.5, table.score) - 0.01


def test_too_few_false_boxes_are_refused():
    with pytest.raises(InputError, match="50 true and 0 false"):
        fit_meta_model(overconfident(50, 0)[0], np.ones(50), np.zeros(50))
