"""Scores of confidences, predicted IoUs and detectors."""

from collections.abc import Callable

import numpy as np

from uq_perception.core.types import Array

ECE_BINS = 10
COCO_RECALLS = np.linspace(0, 1, 101)
KITTI_RECALLS = np.linspace(1 / 40, 1, 40)


def reliability(confidence: Array, true: Array) -> tuple[Array, Array, Array]:
    """For each of ten equal bins: its count, its summed confidence and its true boxes."""
    bins = np.minimum((confidence * ECE_BINS).astype(int), ECE_BINS - 1)
    count, promised, kept = (np.bincount(bins, w, ECE_BINS) for w in (None, confidence, true))
    return count, promised, kept


def expected_calibration_error(confidence: Array, true: Array) -> float:
    count, promised, kept = reliability(confidence, true)
    return float(np.abs(promised - kept).sum() / count.sum())


def average_precision(score: Array, hit: Array, objects: int, recalls: Array) -> float:
    """The mean of the best precision at or beyond each of the recalls."""
    found = np.cumsum(hit[np.argsort(-score, kind="stable")])
    precision = np.append(found / np.arange(1, len(found) + 1), 0)
    envelope = np.maximum.accumulate(precision[::-1])[::-1]
    return float(envelope[np.searchsorted(found / objects, recalls)].mean())


def bootstrap(statistic: Callable[[Array], Array], groups: Array, rounds: int = 200) -> Array:
    """The 95% interval of a statistic of row numbers, resampling whole groups: (2, ...)."""
    order = np.argsort(groups, kind="stable")
    members = np.split(order, np.unique(groups[order], return_index=True)[1][1:])
    draws = np.random.default_rng(0).integers(len(members), size=(rounds, len(members)))
    values = [statistic(np.concatenate([members[group] for group in draw])) for draw in draws]
    return np.asarray(np.nanpercentile(values, [2.5, 97.5], axis=0))


class ScoreHistogram:
    """Ranking metrics over any number of pixels. Scores are told apart to about 1 part in 4,000."""

    _BINS, _PER_UNIT = 2**16, 4096

    def __init__(self) -> None:
        self.counts = np.zeros((2, self._BINS), int)

    def add(self, score: Array, positive: Array) -> None:
        bins = np.clip(np.arcsinh(score) * self._PER_UNIT + self._BINS / 2, 0, self._BINS - 1)
        flat = bins.astype(int) + positive * self._BINS
        self.counts += np.bincount(flat, minlength=self.counts.size).reshape(self.counts.shape)

    def auprc_and_fpr95(self) -> dict[str, float]:
        falling = self.counts[:, ::-1]
        false, true = falling.cumsum(1)
        auprc = (falling[1] * true / np.maximum(true + false, 1)).sum() / true[-1]
        fpr95 = false[np.searchsorted(true, 0.95 * true[-1])] / false[-1]
        return {"auprc": float(auprc), "fpr95": float(fpr95)}
