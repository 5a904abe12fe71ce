"""`uqp evaluate camera` and `lidar`: average precision, and how well each method judges boxes."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import average_precision_score, r2_score, roc_auc_score

from uq_perception.core import metrics
from uq_perception.core.errors import InputError
from uq_perception.core.folds import assign_folds
from uq_perception.core.matching import TRUE_IOU, claim_objects, class_in
from uq_perception.core.progress import progress
from uq_perception.core.settings import Settings
from uq_perception.core.types import Array
from uq_perception.io.inputs import open_boxes
from uq_perception.jobs.boxes import JudgedBoxes, judge, out_of_training, unseen
from uq_perception.meta.fitting import fit_meta_model
from uq_perception.models.folder import Model
from uq_perception.reports.evaluation import reliability_uri

_SCORES = ("auroc", "ap", "ece", "r2")


def evaluate_boxes(
    model: Model,
    path: Path,
    settings: Settings,
    *,
    split: str | None = None,
    folds: int | None = None,
) -> tuple[dict[str, Any], list[str]]:
    """The metrics and the report's pictures. With `folds`, meta models are refitted for each."""
    everything = open_boxes(path, model.task, split)
    if folds:
        data = out_of_training(everything, model)
        assign_folds([sample.drive for sample in data.samples], folds)  # fails before the long part
    else:
        data = unseen(everything, model.known_frames, "use other frames, or refit with --folds")
    boxes = judge(model, [data], settings)
    true = boxes.iou >= TRUE_IOU
    if true.all() or not true.any():
        raise InputError(
            f"{path}: found {true.sum()} true and {(~true).sum()} false boxes; scoring needs both"
        )

    score = boxes.table.score
    methods = {"score": (score, score)}
    if folds:
        methods |= _out_of_fold(boxes, folds, path)
    else:
        meta = model.meta_model(boxes.table.names)
        methods["default"] = meta(boxes.table) if meta else methods["score"]
    result = {
        "frames": len(data.samples),
        "left_out": len(everything.samples) - len(data.samples),
        "folds": folds,
        "boxes": len(true),
        "true_boxes": int(true.sum()),
        "ap50": _average_precisions(boxes, model, data.classes),
        "methods": {name: _with_intervals(*values, boxes) for name, values in methods.items()},
    }
    return result, [
        reliability_uri({name: methods[name][0] for name in ("score", "default")}, true)
    ]


def _out_of_fold(boxes: JudgedBoxes, folds: int, path: Path) -> dict[str, tuple[Array, Array]]:
    drives = [frame.drive for frame in boxes.frames]
    fold_of = dict(zip(drives, assign_folds(drives, folds), strict=True))
    fold = np.array([fold_of[drive] for drive in boxes.drive])
    feature_sets = {"score_recalibrated": (), **boxes.feature_sets}
    predictions = {name: np.zeros((2, len(fold))) for name in feature_sets}
    for name, held_out in progress(
        [(n, fold == k) for n in feature_sets for k in range(folds)], "Fitting"
    ):
        table = boxes.table.only(feature_sets[name])
        try:
            meta = fit_meta_model(table[~held_out], boxes.iou[~held_out], boxes.drive[~held_out])
        except InputError as error:
            raise InputError(f"{path}: without one fold, {error}") from error
        predictions[name][:, held_out] = meta(table[held_out])
    return {name: (confidence, iou) for name, (confidence, iou) in predictions.items()}


def _with_intervals(confidence: Array, predicted_iou: Array, boxes: JudgedBoxes) -> dict[str, Any]:
    def scores(rows: Array) -> Array:
        true, stated = boxes.iou[rows] >= TRUE_IOU, confidence[rows]
        if true.all() or not true.any():
            return np.full(len(_SCORES), np.nan)
        ranking = [roc_auc_score(true, stated), average_precision_score(true, stated)]
        error = metrics.expected_calibration_error(stated, true)
        return np.array([*ranking, error, r2_score(boxes.iou[rows], predicted_iou[rows])])

    # One drive gives no spread between drives; its frames are the next best thing.
    frames = np.repeat(np.arange(len(boxes.frames)), [f.matches.judged.sum() for f in boxes.frames])
    intervals = metrics.bootstrap(scores, boxes.drive if len(set(boxes.drive)) > 1 else frames)
    values = scores(np.arange(len(confidence)))
    return {
        **dict(zip(_SCORES, values.tolist(), strict=True)),
        "intervals": dict(zip(_SCORES, intervals.T.tolist(), strict=True)),
    }


def _average_precisions(
    boxes: JudgedBoxes, model: Model, classes: tuple[str, ...]
) -> dict[str, float]:
    """By the raw score, for each class that the model knows and the frames show."""
    frames = boxes.frames
    claims = [claim_objects(frame.matches, frame.sample.truth, TRUE_IOU) for frame in frames]
    hit, counts = (np.concatenate(column) for column in zip(*claims, strict=True))
    score = np.concatenate([frame.found.score for frame in frames])
    name = np.concatenate([frame.matches.name for frame in frames])
    objects = np.concatenate(
        [frame.sample.truth.name[~frame.sample.truth.hard] for frame in frames]
    )
    recalls = metrics.KITTI_RECALLS if model.task == "lidar" else metrics.COCO_RECALLS
    known = set(class_in(classes, model.manifest.classes))
    return {
        label: metrics.average_precision(
            score[rows], hit[rows], int((objects == label).sum()), recalls
        )
        for label in classes
        if label in known and label in objects
        for rows in [counts & (name == label)]
    }
