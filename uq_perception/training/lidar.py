"""Training of the lidar network."""

import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn.functional import logsigmoid

from uq_perception.core.cache import cache_path
from uq_perception.core.labels import Labels, Sample
from uq_perception.models.centre_pillars import build_network
from uq_perception.runtimes.network import Network
from uq_perception.training.lidar_crops import Crops, load_scan
from uq_perception.training.loop import optimise

_RECIPE = 1  # raise with any change to the network, the crops or the loss
_BATCH = 12
_HEADING_WEIGHT = 0.2


def train_network(
    samples: list[Sample[Labels]], steps: int, device: torch.device, title: str
) -> Network:
    crops = Crops([load_scan(sample) for sample in samples])
    torch.manual_seed(0)
    network = build_network().to(device)
    network.get_parameter("head.heat.bias").fill_(-4.0)  # nearly every cell is empty

    def loss_of_batch(rng: Generator) -> Tensor:
        pillars, *targets = (part.to(device) for part in crops.batch(_BATCH, rng))
        features = network.trunk(pillars.contiguous(memory_format=torch.channels_last))
        with torch.autocast(device.type, enabled=False):
            return centre_loss(*network.head(features.float()), *targets)

    data = [(s.digest, s.truth.name.tolist(), s.truth.box.round(3).tolist()) for s in samples]
    checkpoint = cache_path("checkpoints", ("lidar", _RECIPE, steps, data), ".pt")
    optimise(
        network, loss_of_batch, steps=steps, learning_rate=4e-3, checkpoint=checkpoint, title=title
    )
    return network.cpu()


def centre_loss(
    logits: Tensor, code: Tensor, heat: Tensor, true_code: Tensor, weight: Tensor, counts: Tensor
) -> Tensor:
    """CenterNet's focal loss on the heat map, and L1 on the boxes of the cells near a centre."""
    score, peak = logits.sigmoid(), heat == 1
    hit = (1 - score) ** 2 * logsigmoid(logits)
    miss = (1 - heat) ** 4 * score**2 * logsigmoid(-logits)
    focal = -(torch.where(peak, hit, miss) * counts[:, None]).sum() / peak.sum().clamp(min=_BATCH)
    error = (code - true_code).abs()
    error = error[:, :-2].sum(1) + _HEADING_WEIGHT * error[:, -2:].sum(1)
    return focal + (error * weight).sum() / weight.sum().clamp(min=_BATCH)
