"""Graphs that end in a list of boxes, after their own suppression or choice of the best."""

from collections.abc import Callable
from dataclasses import dataclass

from torch import Tensor

from uq_perception.core.boxes import from_centre
from uq_perception.core.proposals import Limits, Proposals, best_rows
from uq_perception.models.detector import Detector, Outputs, Reading
from uq_perception.models.images import ImageInput, Placement, prepared, scaled
from uq_perception.models.onnx_files.layouts import is_share
from uq_perception.runtimes.network import Blueprint

# Corners in the network's pixels, scores, and class numbers.
Entries = Callable[[Outputs], tuple[Tensor, Tensor, Tensor]]


@dataclass
class ListDetector(Detector):
    entries: Entries
    labels: int
    network: Blueprint
    image: ImageInput
    size: tuple[int, int]

    def blueprint(self, depth: int) -> Blueprint:
        return self.network

    def prepare(self, rgb: Tensor) -> tuple[Tensor, Placement]:
        return prepared(rgb, self.image, self.size)

    def read(self, outputs: Outputs, placement: Placement, floor: float, limits: Limits) -> Reading:
        box, score, label = self.entries(outputs)
        rows = best_rows(score * (label >= 0), floor, limits)  # some pad their list with -1
        label = label[rows.index].long().clamp(0, self.labels - 1)
        proposals = Proposals(placement.shares(box[rows.index]), score[rows.index], label, rows)
        return Reading(proposals, lambda: box.new_zeros(len(label), 0), lambda _: {})


def list_entries(
    outputs: dict[str, Tensor], size: tuple[int, int], from_paddle: bool
) -> Entries | None:
    examples = list(outputs.values())
    widths = [e.shape[-1] if e.dim() > 1 and e.is_floating_point() else 0 for e in examples]
    if widths[0] in (6, 7) and len(examples) <= 2:
        return _from_table(examples[0].flatten(0, -2), size, from_paddle)
    if (box := next((n for n, width in enumerate(widths) if width in (4, 5)), None)) is None:
        return None
    if widths[box] == 5:  # MMDeploy's boxes with their score, and labels
        return lambda o: (*_box_and_score(o[box].flatten(0, -2)), o[1 - box].flatten())
    columns = [
        n for n, e in enumerate(examples) if n != box and e.shape == examples[box].shape[:-1]
    ]
    if len(columns) != 2:
        return None
    names = list(outputs)
    label, score = sorted(
        columns, key=lambda n: (examples[n].is_floating_point(), "score" in names[n])
    )
    return lambda o: (o[box].flatten(0, -2), o[score].flatten(), o[label].flatten())


def _box_and_score(table: Tensor) -> tuple[Tensor, Tensor]:
    return table[:, :4], table[:, 4]


def _from_table(example: Tensor, size: tuple[int, int], from_paddle: bool) -> Entries:
    # YOLOv7: image, box, class, score. Paddle: class, score, box. Ultralytics: box, score, class.
    first, score, label = (
        (1, 6, 5) if example.shape[1] == 7 else (2, 1, 0) if from_paddle else (0, 4, 5)
    )
    box = example[:, first : first + 4]
    in_shares = is_share(box) and bool(box.any())  # RT-DETR's centre and size

    def entries(outputs: Outputs) -> tuple[Tensor, Tensor, Tensor]:
        table = outputs[0].flatten(0, -2)
        box = table[:, first : first + 4]
        return (
            scaled(from_centre(box), size) if in_shares else box,
            table[:, score],
            table[:, label],
        )

    return entries
