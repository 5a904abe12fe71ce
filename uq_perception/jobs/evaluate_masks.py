"""`uqp evaluate segmenter` and `ood`, at the masks' own resolution and in constant memory."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from uq_perception.core.errors import InputError
from uq_perception.core.labels import VOID, DataSet
from uq_perception.core.metrics import ScoreHistogram
from uq_perception.core.progress import progress
from uq_perception.core.settings import Settings
from uq_perception.core.types import Array, Frame
from uq_perception.io.files import read_frame
from uq_perception.io.masks import open_masks, read_mask
from uq_perception.jobs.boxes import unseen
from uq_perception.models.stored import Model
from uq_perception.pipelines.segmenter import SegmenterPipeline, ood_score
from uq_perception.reports import drawing
from uq_perception.reports.pages import picture_uri

_PICTURES = 6


def evaluate_segmenter(
    model: Model, path: Path, settings: Settings, split: str | None = None
) -> tuple[dict[str, Any], list[str]]:
    data, counts = _open(model, path, split, anomalies=False)
    pipeline = SegmenterPipeline(model, settings.runtime)
    size = len(pipeline.classes)
    confusion, pictures = np.zeros((size, size), int), []
    for frame, truth, draw in _frames(data, pipeline.classes):
        labels, known = pipeline(frame).labels, truth != VOID
        pairs = truth[known].astype(int) * size + labels[known]
        confusion += np.bincount(pairs, minlength=size * size).reshape(size, size)
        if draw:
            pictures.append(
                picture_uri(np.hstack([drawing.labels_view(frame.rgb, m) for m in (truth, labels)]))
            )
    if not confusion.any():
        raise InputError(
            f"{path}: labels none of the model's classes ({', '.join(pipeline.classes)})"
        )
    union = confusion.sum(0) + confusion.sum(1) - confusion.diagonal()
    iou = {
        name: confusion[c, c] / union[c]
        for c, name in enumerate(pipeline.classes)
        if confusion[c].any()
    }
    return {**counts, "miou": float(np.mean([*iou.values()])), "iou": iou}, pictures


def evaluate_ood(
    model: Model, path: Path, settings: Settings, split: str | None = None
) -> tuple[dict[str, Any], list[str]]:
    data, counts = _open(model, path, split, anomalies=True)
    chosen = settings.segmenter.ood_score
    pipeline = SegmenterPipeline(model, settings.runtime)
    histograms: dict[str, ScoreHistogram] = defaultdict(ScoreHistogram)
    pictures = []
    for frame, truth, draw in _frames(data, data.classes):
        scores, known = pipeline.raw_scores(frame), truth != VOID
        scores["default"] = ood_score(scores, pipeline.scale.moments, chosen)
        scores = {name: cv2.resize(score, truth.shape[::-1]) for name, score in scores.items()}
        for name, score in scores.items():
            histograms[name].add(score[known], truth[known] == 1)
        if draw:
            mask = (scores["default"] > pipeline.scale.thresholds[chosen]).astype(np.uint8)
            views = [
                drawing.ood_view(frame.rgb, (truth == 1).astype(np.uint8)),
                drawing.ood_view(frame.rgb, mask, scores["default"]),
            ]
            pictures.append(picture_uri(np.hstack(views)))
    if not histograms["default"].counts.any(1).all():
        raise InputError(
            f"{path}: scoring needs both known pixels (0) and anomalies (1) in the masks"
        )
    return {
        **counts,
        "methods": {name: h.auprc_and_fpr95() for name, h in histograms.items()},
    }, pictures


def _open(
    model: Model, path: Path, split: str | None, anomalies: bool
) -> tuple[DataSet[Path], dict[str, int]]:
    everything = open_masks(path, split, anomalies=anomalies)
    data = unseen(everything, model.known_frames, "use other frames")
    return data, {
        "frames": len(data.samples),
        "left_out": len(everything.samples) - len(data.samples),
    }


def _frames(data: DataSet[Path], classes: tuple[str, ...]) -> Iterator[tuple[Frame, Array, bool]]:
    """Each frame, its mask, and whether it is one of those to draw."""
    stride = -(-len(data.samples) // _PICTURES)
    for number, sample in enumerate(progress(data.samples, "Segmenting")):
        frame = read_frame(sample.path)
        yield (
            frame,
            read_mask(sample.truth, frame.rgb.shape, data.classes, classes),
            number % stride == 0,
        )
