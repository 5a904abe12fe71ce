"""The camera pipeline with all uncertainty, against stock `transformers` without any.

    .venv/bin/python benchmarks/camera_vs_stock.py FOLDER_OF_IMAGES

Both sides start from the same decoded image and take turns, each at its own default settings.
"""

import sys
import time
from pathlib import Path

import numpy as np
import torch

from uq_perception.core.memory import keep_freed_memory
from uq_perception.core.types import Frame
from uq_perception.io.files import IMAGE_SUFFIXES, list_files, read_frame
from uq_perception.models.folder import DEFAULT_DETECTOR, open_model
from uq_perception.pipelines.camera import CameraPipeline

FRAMES, WARM_UP = 33, 3


def main(folder: Path) -> None:
    from transformers import DetrForObjectDetection, DetrImageProcessor  # noqa: PLC0415

    keep_freed_memory()
    ours = CameraPipeline(open_model("camera"))
    device = ours.runtime.device
    processor = DetrImageProcessor.from_pretrained(DEFAULT_DETECTOR)
    model = DetrForObjectDetection.from_pretrained(ours.model.checkpoint()).to(device)

    @torch.inference_mode()
    def stock(frame: Frame) -> object:
        outputs = model(**processor(frame.rgb, return_tensors="pt").to(device))
        (found,) = processor.post_process_object_detection(outputs, 0.01, [frame.rgb.shape[:2]])
        return found["boxes"].cpu()

    times: dict[str, list[float]] = {"stock": [], "ours": []}
    for path in list_files(folder, IMAGE_SUFFIXES)[:FRAMES]:
        frame = read_frame(path)
        for name, run in (("stock", stock), ("ours", ours)):
            start = time.perf_counter()
            run(frame)
            times[name].append(1000 * (time.perf_counter() - start))
    theirs, mine = (np.median(values[WARM_UP:]) for values in times.values())
    print(f"stock {theirs:.0f} ms, ours ({ours.runtime.name}) {mine:.0f} ms: {theirs / mine:.1f}x")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
