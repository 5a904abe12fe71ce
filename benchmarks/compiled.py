"""The camera with all uncertainty, against the stock pipeline under `torch.compile`."""

from collections.abc import Iterator
from functools import partial

import torch

from benchmarks.setting import Setting, versus
from benchmarks.stock import stock_pipeline
from uq_perception.jobs.timing import interleaved


def run(setting: Setting) -> Iterator[str]:
    mode = "reduce-overhead" if setting.device.type == "cuda" else "default"
    peer = stock_pipeline(setting, partial(torch.compile, mode=mode, dynamic=False))
    sides = {"torch.compile": peer, "ours": setting.scene.pipelines["camera"]}
    yield versus(interleaved(sides, setting.images), "torch.compile")
