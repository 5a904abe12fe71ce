"""What the default runtime changes in the scores, against torch in FP32."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.setting import Setting
from uq_perception.core.errors import InputError
from uq_perception.core.tasks import Task
from uq_perception.io.inputs import open_boxes
from uq_perception.jobs.evaluate_boxes import Options, evaluate_boxes
from uq_perception.models.folder import open_model

_FOLDS: dict[Task, int] = {"camera": 5, "lidar": 4}


def run(setting: Setting) -> Iterator[str]:
    exact = setting.settings.updated({"runtime": {"name": "torch", "precision": "fp32"}}, "")
    for task, folds in _FOLDS.items():
        try:
            open_boxes(setting.drive, task, None)
        except InputError as error:
            yield str(error)
            continue
        model = open_model(task, getattr(setting.settings, task).model, with_fit=False)
        reference, fast = (
            _scores(evaluate_boxes(model, setting.drive, settings, Options(folds=folds))[0])
            for settings in (exact, setting.settings)
        )
        for name, value in reference.items():
            yield f"{task}, {name}: {value:.4f} in FP32, {fast[name] - value:+.4f} by default"


def _scores(metrics: dict[str, Any]) -> dict[str, float]:
    by_class, methods = metrics["ap50"], metrics["methods"]
    return {
        **({f"AP50 {name}": ap for name, ap in by_class.items()} if len(by_class) < 10 else {}),
        "mean AP50": float(np.mean([*by_class.values()])),
        **{f"{s} of {m}": methods[m][s] for m in ("score", "default") for s in ("auroc", "ece")},
    }
