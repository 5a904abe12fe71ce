"""What ranking boxes by confidence instead of by score does to a detector's decisions."""

import contextlib
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from uq_perception.core import metrics
from uq_perception.core.types import Array
from uq_perception.jobs.boxes import JudgedFrame, claims, objects_in


@dataclass(frozen=True)
class Errors:
    """One class's mistakes as the threshold falls from one box to the next."""

    threshold: Array
    false: Array
    missed: Array

    def at_precision(self, wanted: float) -> dict[str, float | None]:
        """The lowest threshold that gives it."""
        kept = np.arange(1, len(self.threshold) + 1)
        is_last_of_ties = np.append(np.diff(self.threshold) < 0, True)[: len(kept)]
        (enough,) = np.nonzero((kept - self.false >= wanted * kept) & is_last_of_ties)
        if not enough.size:
            return {"threshold": None, "recall": 0.0}
        hits = kept[enough[-1]] - self.false[enough[-1]]
        recall = hits / (hits + self.missed[enough[-1]])
        return {"threshold": float(self.threshold[enough[-1]]), "recall": float(recall)}


class Decisions:
    """Here a second box on one object is false. Rankings have an entry for each judged box."""

    def __init__(self, frames: list[JudgedFrame], classes: list[str]) -> None:
        self._frames, self._objects = frames, objects_in(frames)
        self.classes = [name for name in classes if name in self._objects]
        judged = np.concatenate([frame.matches.judged for frame in frames])
        self._hit, self._counts, self.names, _ = (column[judged] for column in claims(frames))

    def average_precisions(self, ranking: Array, recalls: Array) -> dict[str, float]:
        return {
            name: metrics.average_precision(
                ranking[rows], self._hit[rows], self.objects(name), recalls
            )
            for name in self.classes
            for rows in [self._counts & (self.names == name)]
        }

    def objects(self, name: str) -> int:
        return int((self._objects == name).sum())

    def errors(self, name: str, ranking: Array) -> Errors:
        rows = np.flatnonzero(self._counts & (self.names == name))
        rows = rows[np.argsort(-ranking[rows], kind="stable")]
        hit = self._hit[rows]
        return Errors(ranking[rows], (~hit).cumsum(), self.objects(name) - hit.cumsum())

    def coco_precisions(self, ranking: Array) -> dict[str, float]:
        """pycocotools' mAP over IoUs from 0.5 to 0.95, and at 0.5."""
        labels, boxes, values = [], [], iter(ranking.tolist())
        for number, frame in enumerate(self._frames):
            truth, judged = frame.sample.truth, frame.matches.judged
            labels += [
                (number, *entry) for entry in zip(truth.name, truth.box, truth.hard, strict=True)
            ]
            crowds = zip(truth.region_class, truth.regions, strict=True)
            labels += [(number, name, box, True) for name, box in crowds if name]
            found = zip(frame.matches.name[judged], frame.found.box[judged], strict=True)
            boxes += [(number, name, box, next(values)) for name, box in found]
        with contextlib.redirect_stdout(io.StringIO()):
            scorer = COCOeval(
                self._as_coco(labels, "iscrowd"), self._as_coco(boxes, "score"), "bbox"
            )
            scorer.params.areaRng, scorer.params.maxDets = scorer.params.areaRng[:1], [100]
            scorer.evaluate()
            scorer.accumulate()
        precision = scorer.eval["precision"]
        return {"map": float(precision.mean()), "map50": float(precision[0].mean())}

    def _as_coco(self, entries: list[tuple[int, str, Array, Any]], last: str) -> Any:
        coco, number_of = COCO(), {name: number for number, name in enumerate(self.classes)}
        coco.dataset = {
            "images": [{"id": number} for number in range(len(self._frames))],
            "categories": [{"id": number} for number in number_of.values()],
            "annotations": [
                {
                    "id": number,
                    "image_id": image,
                    "category_id": number_of[name],
                    "bbox": [*box[:2].tolist(), *(box[2:] - box[:2]).tolist()],
                    "area": 1,
                    last: float(value),
                }
                for number, (image, name, box, value) in enumerate(entries, 1)
                if name in number_of
            ],
        }
        coco.createIndex()
        return coco
