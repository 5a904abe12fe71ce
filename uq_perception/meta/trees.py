"""Meta models: boosted trees that start from a recalibrated score."""

from dataclasses import dataclass

import numpy as np
import xgboost
from pydantic import BaseModel

from uq_perception.core.matching import TRUE_IOU
from uq_perception.core.types import Array


class Baseline(BaseModel, extra="forbid", allow_inf_nan=False):
    """The log-odds that the trees add to: slope * logit(score) + intercept + the class's offset.

    XGBoost does not save its base margin, so this goes into the manifest.
    """

    slope: float
    intercept: float
    offsets: dict[str, float]

    def margin(self, score: Array, label: Array) -> Array:
        offsets = np.array([self.offsets.get(name, 0.0) for name in label])
        return np.asarray(self.slope * logit(score) + self.intercept + offsets)


class Blend(BaseModel, extra="forbid", allow_inf_nan=False):
    """The confidence's log-odds, as a weighted sum of the two predictors' log-odds.

    The regressor has its say because an IoU teaches more than a bare true or false.
    """

    classifier: float
    regressor: float
    intercept: float


@dataclass(frozen=True)
class BoxTable:
    """Boxes as a meta model sees them. features: (boxes, len(names))."""

    score: Array
    label: Array
    features: Array
    names: tuple[str, ...]

    def __getitem__(self, rows: Array) -> "BoxTable":
        return BoxTable(self.score[rows], self.label[rows], self.features[rows], self.names)

    def only(self, names: tuple[str, ...]) -> "BoxTable":
        column = {name: index for index, name in enumerate(self.names)}
        return BoxTable(self.score, self.label, self.features[:, [column[n] for n in names]], names)


@dataclass(frozen=True)
class Predictor:
    """Gives log-odds. Without features there are no trees."""

    baseline: Baseline
    trees: xgboost.Booster | None

    def __call__(self, table: BoxTable) -> Array:
        margin = self.baseline.margin(table.score, table.label)
        if self.trees is not None and len(margin):
            margin = self.trees.inplace_predict(
                table.features, base_margin=margin, predict_type="margin"
            )
        return np.asarray(margin)


@dataclass(frozen=True)
class MetaModel:
    features: tuple[str, ...]
    classifier: Predictor
    regressor: Predictor
    blend: Blend

    def __call__(self, table: BoxTable) -> tuple[Array, Array]:
        """Each box's probability of being true, and its expected IoU."""
        chosen = table.only(self.features)
        by_classifier, by_regressor, blend = (
            self.classifier(chosen),
            self.regressor(chosen),
            self.blend,
        )
        confidence = _sigmoid(
            blend.classifier * by_classifier + blend.regressor * by_regressor + blend.intercept
        )
        # A box that reaches TRUE_IOU with this probability can expect no less, and no more.
        least, most = confidence * TRUE_IOU, confidence + (1 - confidence) * TRUE_IOU
        return confidence, np.clip(_sigmoid(by_regressor), least, most)


def logit(score: Array) -> Array:
    bounded = np.clip(score.astype(float), 1e-6, 1 - 1e-6)
    return np.asarray(np.log(bounded / (1 - bounded)))


def _sigmoid(margin: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-margin)), np.float32)
