"""A detector's boxes on labelled frames, with their features and their verdicts."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from uq_perception.core.errors import InputError
from uq_perception.core.labels import DataSet, Labels, Sample, Truth
from uq_perception.core.matching import Matches, match
from uq_perception.core.progress import progress
from uq_perception.core.settings import Settings
from uq_perception.core.types import Array, Detections
from uq_perception.io.files import read_cloud, read_frame
from uq_perception.meta.trees import BoxTable
from uq_perception.models.folder import Model
from uq_perception.pipelines.scene import load_detector

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class JudgedFrame:
    sample: Sample[Labels]
    drive: str
    found: Detections
    table: BoxTable
    matches: Matches


@dataclass(frozen=True)
class JudgedBoxes:
    """table, iou, drive: one row for each box that the labels can call true or false."""

    frames: list[JudgedFrame]
    table: BoxTable
    iou: Array
    drive: Array
    feature_sets: dict[str, tuple[str, ...]]
    on_fold_networks: bool


def unseen(data: DataSet[Truth], seen: Collection[str], advice: str) -> DataSet[Truth]:
    """The data set without the frames whose digests are in `seen`."""
    known = set(seen)
    samples = [sample for sample in data.samples if sample.digest not in known]
    if not samples:
        raise InputError(
            f"{data.name}: the model was trained or fitted on all {len(data.samples)} frames; "
            f"{advice}"
        )
    if left_out := len(data.samples) - len(samples):
        log.info(
            "%s: leaving out %d frames that the model was trained or fitted on", data.name, left_out
        )
    return replace(data, samples=samples)


def out_of_training(data: DataSet[Labels], model: Model) -> DataSet[Labels]:
    """The frames for which the model has a network that was not trained on them."""
    held_out = {digest for fold in model.manifest.fold_networks for digest in fold.held_out}
    seen = set(model.manifest.trained_on.frames) - held_out
    return unseen(data, seen, "use other frames, or train it with --folds")


def judge(model: Model, data_sets: list[DataSet[Labels]], settings: Settings) -> JudgedBoxes:
    """Frames that the network was trained on go through the fold network that held them out."""
    weights_for = {d: fold.weights for fold in model.manifest.fold_networks for d in fold.held_out}
    jobs = [
        (d, s, weights_for.get(s.digest, model.manifest.weights))
        for d in data_sets
        for s in d.samples
    ]
    pipelines: dict[object, Any] = {
        weights: load_detector(model.changed(weights=weights, fit=None), settings)
        for weights in dict.fromkeys(weights for _, _, weights in jobs)
    }
    read = read_frame if model.task == "camera" else read_cloud
    frames = []
    for data, sample, weights in progress(jobs, "Detecting"):
        found, table = pipelines[weights].measure(read(sample.path))
        matches = match(found, sample.truth, data.classes)
        frames.append(JudgedFrame(sample, f"{data.name}/{sample.drive}", found, table, matches))

    tables = [frame.table[frame.matches.judged] for frame in frames]
    score, label, features = (
        np.concatenate([getattr(t, c) for t in tables]) for c in ("score", "label", "features")
    )
    return JudgedBoxes(
        frames=frames,
        table=BoxTable(score, label, features, tables[0].names),
        iou=np.concatenate([frame.matches.iou[frame.matches.judged] for frame in frames]),
        drive=np.repeat([frame.drive for frame in frames], [len(table.score) for table in tables]),
        feature_sets=next(iter(pipelines.values())).feature_sets,
        on_fold_networks=set(pipelines) != {model.manifest.weights},
    )
