"""An image to class labels, an out-of-distribution score and a mask of unknown objects."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from uq_perception.core.settings import RuntimeSettings
from uq_perception.core.types import Array, Frame, Segmentation
from uq_perception.features import pgn
from uq_perception.io.examples import street_image
from uq_perception.models import dino_segmenter
from uq_perception.models.images import normalised
from uq_perception.models.manifest import Moments, OodScale
from uq_perception.models.stored import Model
from uq_perception.pipelines.base import Pipeline, image_source
from uq_perception.runtimes.checked import Gap, Outputs
from uq_perception.runtimes.network import Blueprint, Network

Map = TypeVar("Map", Tensor, Array)

# What each published score averages, after standardising on known scenes.
OOD_TERMS = {"pgn": ("pgn_uni",), "fused": ("pgn_uni", "distance")}

_SCORE_STEPS = 64  # in each standard deviation


class _Sizes(NamedTuple):
    network: torch.Size
    image: torch.Size


class SegmenterPipeline(Pipeline[Frame, Segmentation]):
    def __init__(
        self, model: Model, settings: RuntimeSettings = RuntimeSettings(), ood_score: str = "fused"
    ) -> None:
        self.classes, self._ood_score = tuple(model.manifest.classes), ood_score
        self._pixels = model.manifest.processing.input_pixels or 0
        build = partial(_network, model, model.checkpoint(), self._pixels)
        super().__init__(model, Blueprint(model.digest, build), settings)

    @property
    def scale(self) -> OodScale:
        fit = self.model.manifest.fit
        if fit is None or fit.ood is None:
            raise self.model.refusal("it has no threshold for unknown objects")
        return fit.ood

    @torch.inference_mode()
    def raw_scores(self, frame: Frame) -> dict[str, Array]:
        """Every score at the head's resolution, for fitting and comparing them."""
        ((outputs, _),) = self._infer([torch.tensor(self.source(frame), device=self.device)])
        scores = {**self._terms(outputs), "entropy": pgn.entropy(outputs[0])}
        return {name: score[0].cpu().numpy() for name, score in scores.items()}

    def source(self, data: Frame) -> Array:
        return image_source(data)

    def example(self) -> Frame:
        return street_image()

    def _load(self) -> None:
        self._prototypes = self.model.tensors()["prototypes"].float().to(self.device)

    def _preprocess(self, source: Tensor) -> tuple[Tensor, _Sizes]:
        image = normalised(source, self._pixels, dino_segmenter.PATCH)
        return image, _Sizes(image.shape[2:], source.shape[:2])

    def _postprocess(self, outputs: Outputs, context: _Sizes) -> tuple[Tensor, ...]:
        (labels,) = self._plain(outputs, context)
        self.lap("labels")
        coarse = ood_score(self._terms(outputs), self.scale.moments, self._ood_score)
        # Finer steps would be noise, which makes recorded maps many times larger.
        steps = interpolate(coarse[None] * _SCORE_STEPS, context.image, mode="bilinear")[0, 0]
        score = steps.round_().div_(_SCORE_STEPS)
        mask = (score > self.scale.thresholds[self._ood_score]).view(torch.uint8).mul_(255)
        self.lap("features")
        return labels, score, mask

    def _plain(self, outputs: Outputs, context: _Sizes) -> tuple[Tensor, ...]:
        """The best class at the network's input size; finer logits cost more than they show."""
        logits = outputs[0].contiguous(memory_format=torch.channels_last)
        fine = interpolate(logits, context.network, mode="bilinear")
        best = fine.permute(0, 2, 3, 1).max(-1).indices.byte()
        return (interpolate(best[None], context.image, mode="nearest-exact")[0, 0],)

    def _result(self, data: Frame, arrays: list[Array]) -> Segmentation:
        return Segmentation(data.header, self.classes, *arrays)

    def _gaps(self, found: Outputs, expected: Outputs, context: _Sizes) -> list[Gap]:
        changed = (found[0].argmax(1) != expected[0].argmax(1)).float().mean()
        ours, theirs = self._terms(found), self._terms(expected)
        return [
            Gap("share of labels changed", float(changed), 0.02),
            *(
                Gap(
                    f"{name}, in deviations",
                    float((ours[name] - term).abs().mean() / term.std()),
                    0.1,
                )
                for name, term in theirs.items()
            ),
        ]

    def _terms(self, outputs: Outputs) -> dict[str, Tensor]:
        logits, class_input, patches = outputs
        distance = pgn.above_background(pgn.prototype_distance(patches, self._prototypes))
        return {
            "pgn_uni": pgn.log_pgn(logits, class_input),
            "distance": interpolate(distance[None], logits.shape[2:], mode="bilinear")[0],
        }


def ood_score(terms: Mapping[str, Map], moments: Mapping[str, Moments], name: str) -> Map:
    total: Any = sum((terms[t] - moments[t].mean) / moments[t].std for t in OOD_TERMS[name])
    return total / len(OOD_TERMS[name])


def _network(model: Model, checkpoint: Path, pixels: int) -> Network:
    network = dino_segmenter.build_network(checkpoint, len(model.manifest.classes), pixels)
    model.load_into(network.head)
    return network
