"""`uqp evaluate`: metrics.json and report.html for any task."""

from pathlib import Path
from typing import Any

from uq_perception.core.errors import InputError
from uq_perception.core.settings import Settings
from uq_perception.jobs.drive_log import write_json
from uq_perception.jobs.evaluate_boxes import evaluate_boxes
from uq_perception.jobs.evaluate_masks import evaluate_ood, evaluate_segmenter
from uq_perception.models.folder import Model
from uq_perception.reports.evaluation import write_evaluation


def evaluate(
    task: str,
    model: Model,
    path: Path,
    folder: Path,
    settings: Settings,
    *,
    split: str | None = None,
    folds: int | None = None,
) -> dict[str, Any]:
    if model.task != "segmenter":
        scores, pictures = evaluate_boxes(model, path, settings, split=split, folds=folds)
    elif folds:
        raise InputError(f"--folds refits meta models, and {task} has none; leave it out")
    else:
        scores, pictures = (evaluate_ood if task == "ood" else evaluate_segmenter)(
            model, path, settings, split
        )
    metrics = {
        "format_version": 1,
        "task": task,
        "data_set": path.resolve().name,
        "split": split,
        **scores,
    }
    write_json(folder / "metrics.json", metrics)
    write_evaluation(folder, metrics, pictures)
    return metrics
