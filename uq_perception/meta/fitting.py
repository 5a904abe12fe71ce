"""Fitting meta models. The number of trees is chosen by cross-validation on the fitting data."""

import numpy as np
import torch
import xgboost
from sklearn.linear_model import LogisticRegression

from uq_perception.core.errors import InputError
from uq_perception.core.folds import assign_folds
from uq_perception.core.matching import TRUE_IOU
from uq_perception.core.types import Array
from uq_perception.meta.trees import Baseline, Blend, BoxTable, MetaModel, Predictor, logit

FEWEST_OF_EACH = 10

_INNER_FOLDS = 5
_MOST_TREES = 600
_TREES = {
    "objective": "reg:logistic",  # also takes the IoU, a target between 0 and 1
    "eval_metric": "logloss",
    "max_depth": 3,
    "eta": 0.04,
    "subsample": 0.7,
    "colsample_bynode": 0.3,
    "min_child_weight": 2,
    "lambda": 5,
    "max_bin": 64,
    "nthread": 1,  # the same trees on every machine
}


def fit_meta_model(table: BoxTable, iou: Array, drives: Array) -> MetaModel:
    true = iou >= TRUE_IOU
    if min(true.sum(), (~true).sum()) < FEWEST_OF_EACH:
        raise InputError(
            f"found {true.sum()} true and {(~true).sum()} false boxes, but fitting needs "
            f"{FEWEST_OF_EACH} of each: add frames, and check that the labels belong to them"
        )
    if len(set(drives)) >= _INNER_FOLDS:
        fold = assign_folds(drives.tolist(), _INNER_FOLDS)
    else:  # stretches of a drive are the next best thing to separate drives
        fold = np.arange(len(iou)) * _INNER_FOLDS // len(iou)
    classifier, by_classifier = _fit(table, true.astype(float), fold)
    regressor, by_regressor = _fit(table, iou, fold)
    blend = LogisticRegression().fit(np.column_stack([by_classifier, by_regressor]), true)
    first, second, intercept = np.append(blend.coef_, blend.intercept_).round(5).tolist()
    return MetaModel(
        table.names,
        classifier,
        regressor,
        Blend(classifier=first, regressor=second, intercept=intercept),
    )


def _fit(table: BoxTable, target: Array, fold: Array) -> tuple[Predictor, Array]:
    """The predictor, and its log-odds for each box from trees that did not see that box's fold."""
    baseline = _fit_baseline(table, target)
    margin = baseline.slope * _log_odds(table) + baseline.intercepts(table.label)
    if not table.names:
        return Predictor(baseline, None), margin
    data = xgboost.DMatrix(table.features, target, base_margin=margin)
    splits = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(_INNER_FOLDS)]
    history = xgboost.cv(
        _TREES, data, _MOST_TREES, folds=splits, early_stopping_rounds=40, as_pandas=False
    )
    count = np.size(history["test-logloss-mean"])
    for seen, held_out in splits:
        trees = xgboost.train(_TREES, data.slice(seen), count)
        margin[held_out] = trees.predict(data.slice(held_out), output_margin=True)
    return Predictor(baseline, xgboost.train(_TREES, data, count)), margin


def _fit_baseline(table: BoxTable, target: Array) -> Baseline:
    """Platt scaling with an offset for each class, shrunk so that a rare class keeps none."""
    classes = np.unique(table.label)
    columns = np.column_stack([_log_odds(table), table.label[:, None] == classes])
    # A target between 0 and 1 is a true and a false sample, weighted.
    model = LogisticRegression(max_iter=1000).fit(
        np.tile(columns, (2, 1)),
        np.repeat([1, 0], len(target)),
        sample_weight=np.concatenate([target, 1 - target]),
    )
    slope, *offsets = model.coef_[0].round(5).tolist()
    return Baseline(
        slope=slope,
        intercept=round(float(model.intercept_[0]), 5),
        offsets=dict(zip(classes.tolist(), offsets, strict=True)),
    )


def _log_odds(table: BoxTable) -> Array:
    return logit(torch.tensor(table.score)).numpy()
