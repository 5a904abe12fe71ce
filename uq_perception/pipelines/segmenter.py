"""An image to class labels, an out-of-distribution score and a mask of unknown objects."""

from collections.abc import Mapping
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from uq_perception.core.settings import RuntimeSettings
from uq_perception.core.types import Array, Frame, Segmentation
from uq_perception.features import pgn
from uq_perception.models import dino_segmenter
from uq_perception.models.folder import Model
from uq_perception.models.images import normalised
from uq_perception.models.manifest import Moments, OodScale
from uq_perception.pipelines.base import Pipeline, all_finite, image_source

Map = TypeVar("Map", Tensor, Array)

# What each published score averages, after standardising on known scenes.
OOD_TERMS = {"pgn": ("pgn_uni",), "fused": ("pgn_uni", "distance")}

_SCORE_STEPS = 64  # in each standard deviation


class SegmenterPipeline(Pipeline[Frame]):
    def __init__(
        self, model: Model, settings: RuntimeSettings = RuntimeSettings(), ood_score: str = "fused"
    ) -> None:
        self.classes, self._ood_score = tuple(model.manifest.classes), ood_score
        self._pixels = model.manifest.processing.input_pixels or 0
        network = dino_segmenter.build_network(
            model.checkpoint(), len(self.classes), self._pixels, model.digest
        )
        prototypes = model.load_into(network.head)["prototypes"]
        super().__init__(model, network, settings)
        self._prototypes = prototypes.float().to(self.runtime.device)

    def __call__(self, frame: Frame) -> Segmentation:
        return Segmentation(frame.header, self.classes, *self._download(frame))

    @property
    def scale(self) -> OodScale:
        fit = self.model.manifest.fit
        if fit is None or fit.ood is None:
            raise self.model.refusal("it has no threshold for unknown objects")
        return fit.ood

    @torch.inference_mode()
    def raw_scores(self, frame: Frame) -> dict[str, Array]:
        """Every score at the head's resolution, for fitting and comparing them."""
        _, outputs = self._infer(torch.tensor(self.source(frame), device=self.runtime.device))
        scores = {**self._terms(outputs), "entropy": pgn.entropy(outputs[0])}
        return {name: score[0].cpu().numpy() for name, score in scores.items()}

    def source(self, data: Frame) -> Array:
        return image_source(data)

    def step(self, source: Tensor) -> tuple[Tensor, ...]:
        size, outputs = self._infer(source)
        labels = _labels(outputs[0], size, source.shape[:2])
        self.lap("labels")
        coarse = ood_score(self._terms(outputs), self.scale.moments, self._ood_score)
        score = interpolate(coarse[None], source.shape[:2], mode="bilinear")[0, 0]
        # Finer steps would be noise, which makes recorded maps many times larger.
        score = score.mul_(_SCORE_STEPS).round_().div_(_SCORE_STEPS)
        mask = (score > self.scale.thresholds[self._ood_score]).byte() * 255
        self.lap("features")
        return labels, score, mask, all_finite(outputs)

    def plain_step(self, source: Tensor) -> tuple[Tensor, ...]:
        size, outputs = self._infer(source)
        return (_labels(outputs[0], size, source.shape[:2]),)

    def _infer(self, rgb: Tensor) -> tuple[torch.Size, tuple[Tensor, ...]]:
        image = normalised(rgb, self._pixels, dino_segmenter.PATCH)
        self.lap("preprocess")
        outputs = self.runtime(image)
        self.lap("network")
        return image.shape[2:], outputs

    def _terms(self, outputs: tuple[Tensor, ...]) -> dict[str, Tensor]:
        logits, class_input, patches = outputs
        distance = pgn.above_background(pgn.prototype_distance(patches, self._prototypes))
        return {
            "pgn_uni": pgn.log_pgn(logits, class_input),
            "distance": interpolate(distance[None], logits.shape[2:], mode="bilinear")[0],
        }


def ood_score(terms: Mapping[str, Map], moments: Mapping[str, Moments], name: str) -> Map:
    total: Any = sum((terms[t] - moments[t].mean) / moments[t].std for t in OOD_TERMS[name])
    return total / len(OOD_TERMS[name])


def _labels(logits: Tensor, network_size: torch.Size, image_size: torch.Size) -> Tensor:
    """The best class at the network's input size; finer logits would cost more than they show."""
    fine = interpolate(
        logits.contiguous(memory_format=torch.channels_last), network_size, mode="bilinear"
    )
    best = fine.permute(0, 2, 3, 1).max(-1).indices.byte()
    return interpolate(best[None], image_size, mode="nearest-exact")[0, 0]
