"""Our lidar detector: a small CenterPoint-style network on the pillar grid."""

import torch
from torch import Tensor, nn

from uq_perception.core.proposals import Limits, Proposals, best_rows
from uq_perception.models.pillars import CELLS, CHANNELS, PILLAR, REACH
from uq_perception.runtimes.network import Network

CLASSES = ("car", "pedestrian", "cyclist")
HEAT_CELL = 2 * PILLAR
BOX_CHANNELS = 10


def _block(inputs: int, outputs: int, stride: int = 1, kernel: int = 3) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Trunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(
            _block(CHANNELS, 32), _block(32, 64, stride=2), _block(64, 64), _block(64, 64)
        )
        self.coarse = nn.Sequential(
            _block(64, 96, stride=2),
            _block(96, 96),
            _block(96, 96),
            _block(96, 64, kernel=1),
            nn.Upsample(scale_factor=2.0),
        )
        self.merge = nn.Sequential(_block(64, 64), _block(64, 64, kernel=1))

    def forward(self, pillars: Tensor) -> Tensor:
        fine = self.fine(pillars)
        return self.merge(fine + self.coarse(fine))


class Head(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.heat = nn.Conv2d(64, len(CLASSES), 1)
        self.box = nn.Conv2d(64, BOX_CHANNELS, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        return self.heat(features), self.box(features)


def build_network() -> Network:
    example = (CHANNELS, CELLS, CELLS)
    return Network(Trunk(), Head(), outputs=("heat", "box"), example=example, side_step=None)


def encode(box: Tensor, cell_centre: Tensor) -> Tensor:
    """What a cell should output for a box: (..., BOX_CHANNELS).

    The axis is given as twice the yaw, which is the same from front and back. The plain yaw
    only picks the end, so a doubt about the heading does not turn the box.
    """
    yaw = box[..., 6]
    angles = torch.stack([(2 * yaw).sin(), (2 * yaw).cos(), yaw.sin(), yaw.cos()], -1)
    offset = (box[..., :2] - cell_centre) / HEAT_CELL
    return torch.cat([offset, box[..., 2:3], box[..., 3:6].log(), angles], -1)


def decode(code: Tensor, cell_centre: Tensor) -> Tensor:
    axis = torch.atan2(code[:, 6], code[:, 7]) / 2
    backwards = axis.sin() * code[:, 8] + axis.cos() * code[:, 9] < 0
    yaw = torch.where(backwards, axis - torch.full_like(axis, torch.pi).copysign(axis), axis)
    size = code[:, 3:6].clamp(max=3).exp()
    return torch.cat([cell_centre + code[:, :2] * HEAT_CELL, code[:, 2:3], size, yaw[:, None]], 1)


def propose(heat: Tensor, code: Tensor, floor: float, limits: Limits) -> Proposals:
    """Each cell proposes its best class. There is no peak filter: LMD wants the neighbours."""
    logit, label = heat[0].flatten(1).max(0)
    score = logit.sigmoid()
    rows = best_rows(score, floor, limits)
    width = heat.shape[-1]
    cell = torch.stack([rows.index % width, rows.index // width], 1)
    box = decode(code[0].flatten(1).T[rows.index], (cell + 0.5) * HEAT_CELL - REACH)
    return Proposals(box, score[rows.index], label[rows.index], rows)
