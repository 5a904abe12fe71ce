"""A frame's work on the device: upload, one step, download. On a GPU, the step is a CUDA graph."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from uq_perception.core.types import Array

Step = Callable[[Tensor], tuple[Tensor, ...]]

_GRAPHS_KEPT = 8
_WARM_UP_RUNS = 3


@dataclass(frozen=True)
class _Graph:
    graph: torch.cuda.CUDAGraph
    source: Tensor
    results: tuple[Tensor, ...]


class DeviceStep:
    """On a GPU, `step` must have fixed shapes, and neither wait nor copy from the host."""

    def __init__(self, step: Step, device: torch.device, capture: bool = True) -> None:
        self._step, self._device = step, device
        self._capturing = capture and device.type == "cuda"
        # The graphs can share memory, since each one's results are read before another runs.
        self._pool = torch.cuda.graph_pool_handle() if self._capturing else None
        self._graph_for = lru_cache(_GRAPHS_KEPT)(self._capture)

    @torch.inference_mode()
    def __call__(self, array: Array) -> list[Array]:
        source = torch.from_numpy(np.require(array, requirements=["C", "W"]))
        if not self._capturing:
            return [result.cpu().numpy() for result in self._step(source.to(self._device))]
        captured = self._graph_for(source.shape, source.dtype)
        captured.source.copy_(source)
        captured.graph.replay()
        return [result.cpu().numpy() for result in captured.results]

    def _capture(self, shape: torch.Size, dtype: torch.dtype) -> _Graph:
        source = torch.zeros(shape, dtype=dtype, device=self._device)
        stream = torch.cuda.Stream(self._device)
        stream.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(stream):  # engines and kernels load here, where that is allowed
            for _ in range(_WARM_UP_RUNS):
                self._step(source)
        stream.synchronize()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, self._pool, stream=stream, capture_error_mode="thread_local"):
            results = self._step(source)
        return _Graph(graph, source, results)
