"""The DETR family: each query gives class logits, and a box in shares of the input's sides."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from torch import Tensor

from uq_perception.core.boxes import from_centre
from uq_perception.core.proposals import Candidates, Limits, Proposals, best_rows
from uq_perception.features import losses
from uq_perception.features.heads import Cells, LossTerm, Route
from uq_perception.models.detector import Detector, Outputs, Reading
from uq_perception.models.images import ImageInput, Placement, input_size, prepared, scaled
from uq_perception.runtimes.network import Blueprint

STRIDE = 32


@dataclass
class QueryDetector(Detector):
    """With a softmax it is DETR; with sigmoids, RT-DETR and its kin.

    The outputs are the logits, the boxes as centre and size, and then the taps: the inputs of the
    class layer, of the last box layer and of the one before. `size` is (height, width), or a
    number of pixels for a network that takes any shape.
    """

    network: Callable[[int], Blueprint]
    image: ImageInput
    size: tuple[int, int] | int

    def blueprint(self, depth: int) -> Blueprint:
        return self.network(depth)

    def prepare(self, rgb: Tensor) -> tuple[Tensor, Placement]:
        size = self.size
        if isinstance(size, int):
            size = input_size(rgb.shape[0], rgb.shape[1], size, STRIDE)
        return prepared(rgb, self.image, size)

    def read(self, outputs: Outputs, placement: Placement, floor: float, limits: Limits) -> Reading:
        # Some exports run the head on every decoder layer; the last one counts.
        logits, boxes, *taps = (o.flatten(0, -2)[-o.shape[-2] :] for o in outputs)
        score, label = (logits.softmax(1)[:, :-1] if self.softmax else logits.sigmoid()).max(1)
        rows = best_rows(score, floor, limits)
        logits, boxes = logits[rows.index], boxes[rows.index]
        corners = from_centre(boxes)
        if self.image.placement != "stretch":
            corners = placement.shares(scaled(corners, placement.size))
        proposals = Proposals(corners, score[rows.index], label[rows.index], rows)
        terms = partial(self._loss_terms, logits, boxes, taps, proposals)
        return Reading(proposals, lambda: logits, terms)

    def _loss_terms(
        self,
        logits: Tensor,
        boxes: Tensor,
        taps: list[Tensor],
        proposals: Proposals,
        candidates: Candidates,
    ) -> dict[str, LossTerm]:
        wanted = losses.own_class(proposals, candidates, logits)
        if self.softmax:
            by_class = logits.softmax(1)[candidates.index] - wanted
        else:
            by_class = losses.varifocal(logits[candidates.index], wanted, candidates.iou[..., None])
        theirs, target = boxes[candidates.index], boxes[candidates.boxes.index, None]
        by_corner = losses.Overlap(from_centre(theirs), from_centre(target)).generalised()
        by_l1, by_giou = (
            losses.of_others(errors * theirs * (1 - theirs), candidates)
            for errors in ((theirs - target).sign(), losses.by_centre_and_size(by_corner))
        )
        cells, (class_input, *box_inputs) = Cells(proposals.rows.index), (tap.T for tap in taps)
        to_box = [Route(self.layers["l1"][0], cells, *box_inputs)]
        return {
            "class": LossTerm(by_class, [Route(self.layers["class"][0], cells, class_input)]),
            "l1": LossTerm(by_l1, to_box),
            "giou": LossTerm(by_giou, to_box),
        }
