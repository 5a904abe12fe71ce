"""The camera with all uncertainty, against the stock `transformers` pipeline without any."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from transformers import DetrForObjectDetection, DetrImageProcessor

from benchmarks.setting import Setting, versus
from uq_perception.core.memory import keep_freed_memory
from uq_perception.core.types import Frame
from uq_perception.jobs.timing import interleaved
from uq_perception.pipelines.camera import CameraPipeline


def run(setting: Setting) -> Iterator[str]:
    ours = [setting.scene.pipelines["camera"]]
    if setting.device.type == "cpu" and "FP32" not in ours[0].runtime.name:
        exact = setting.settings.runtime.model_copy(update={"precision": "fp32"})
        ours.append(CameraPipeline(ours[0].model, exact))
    sides = {pipeline.runtime.name: pipeline for pipeline in ours}
    sides["stock"] = stock_pipeline(setting)
    for allocator in ("as any Python program", "both with the nodes' allocator settings"):
        times = interleaved(sides, setting.images)
        for pipeline in ours:
            yield f"{allocator}: {versus(times, 'stock', pipeline.runtime.name)}"
        keep_freed_memory()


def stock_pipeline(
    setting: Setting, wrap: Callable[[Any], Any] = lambda model: model
) -> Callable[[Frame], object]:
    """At the frame's own size; in FP16 on a GPU, where it also preprocesses."""
    device = setting.device
    precision = torch.float16 if device.type == "cuda" else torch.float32
    checkpoint = setting.scene.pipelines["camera"].model.checkpoint()
    model = wrap(DetrForObjectDetection.from_pretrained(checkpoint).to(device, precision))
    processor = DetrImageProcessor(do_resize=False)

    @torch.inference_mode()
    def detect(frame: Frame) -> object:
        inputs = processor(frame.rgb, return_tensors="pt", device=device).to(device, precision)
        outputs = model(**inputs)
        (found,) = processor.post_process_object_detection(outputs, 0.01, [frame.rgb.shape[:2]])
        return [column.cpu() for column in found.values()]

    return detect
