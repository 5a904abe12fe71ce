"""A detector's meta models from labelled frames, on the features that are worth their time."""

import logging
from dataclasses import dataclass

from uq_perception.core.labels import DataSet, Labels
from uq_perception.core.settings import Settings
from uq_perception.jobs.boxes import JudgedBoxes, judge, spread_over
from uq_perception.meta.fitting import Examples, Recipe, TooFewBoxesError, fit_meta_model
from uq_perception.meta.selection import Choice, choose
from uq_perception.meta.trees import MetaModel
from uq_perception.models.stored import Model

_FEWEST_FRAMES, _FRAMES_TO_CHOOSE_ON = 5, 300
_MOST_BOXES = 80_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Fitted:
    meta: MetaModel
    groups: list[str]
    on_fold_networks: bool


def fit_boxes(
    model: Model, data_sets: list[DataSet[Labels]], settings: Settings, features: str
) -> Fitted:
    """All groups are tried on a few hundred frames; the rest need only the chosen ones."""
    if (frames := sum(len(data.samples) for data in data_sets)) < _FEWEST_FRAMES:
        raise TooFewBoxesError(f"too few frames, {frames} of at least {_FEWEST_FRAMES}: add frames")
    some = spread_over(data_sets, _FRAMES_TO_CHOOSE_ON) if model.task == "camera" else data_sets
    boxes = judge(model, some, settings, features or "all")
    choice = choice_for(boxes, boxes.examples, features)
    if frames > len(boxes.frames):
        expected = len(boxes.examples.iou) * frames / len(boxes.frames)
        share = min(_MOST_BOXES / expected, 1 - 1e-9)
        boxes = judge(model, data_sets, settings, ",".join(choice.groups), share)
    meta = fit_meta_model(boxes.examples.only(choice.features).at_most(_MOST_BOXES), choice.recipe)
    groups = choice.groups if meta.features else []
    added = boxes.costs.share(groups)
    log.info("Features: %s (%+.0f%% time)", ", ".join(groups) or "none but the score", 100 * added)
    return Fitted(meta, groups, boxes.on_fold_networks)


def choice_for(boxes: JudgedBoxes, examples: Examples, features: str) -> Choice:
    """Groups that the user named are all kept, and so is an ensemble. The lidar's are fixed."""
    groups = boxes.feature_sets
    if "default" in groups:
        return Choice(["default"], groups["default"], Recipe())
    required = set(groups) if features else set(groups) & {"ensemble"}
    return choose(examples, groups, boxes.costs.share, required)
