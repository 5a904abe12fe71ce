"""The OpenVINO runtime, for x86 CPUs of any make."""

import importlib
import sys
from functools import cache
from typing import Any

import torch
from torch import Tensor

from uq_perception.runtimes.export import exported
from uq_perception.runtimes.network import PRECISION_NAMES, Blueprint
from uq_perception.runtimes.threads import release_cores

_CONVERTER = "openvino.tools.ovc"


class OpenVinoRuntime:
    per_shape = False

    def __init__(self, blueprint: Blueprint, precision: torch.dtype) -> None:
        self.name = f"OpenVINO {PRECISION_NAMES[precision]} on cpu"
        self._blueprint, self._precision = blueprint, precision

    def load(self) -> None:
        openvino, path = _import_quietly(), exported(self._blueprint, self._precision)
        options = {
            "INFERENCE_PRECISION_HINT": openvino.Type.dynamic,  # the graph's own types
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # every node would pin itself to the same cores
        }
        self._request = _core().compile_model(path, "CPU", options).create_infer_request()

    def version(self, shape: tuple[int, ...]) -> str:
        return _import_quietly().__version__

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        array = x.contiguous().numpy()
        release_cores()
        outputs = self._request.infer(array, share_inputs=True)
        return tuple(map(torch.from_numpy, outputs.to_tuple()))


@cache
def _core() -> Any:
    """One for the process. Each swaps the thread's signal stack, so several that are freed out of
    order leave a dangling one, and the next Ctrl-C is a segmentation fault.
    """
    return _import_quietly().Core()


def _import_quietly() -> Any:
    """Without its model converter, which reports to Intel as soon as it is imported."""
    if "openvino" not in sys.modules:
        sys.modules[_CONVERTER] = None  # type: ignore[assignment]
        try:
            importlib.import_module("openvino")
        finally:
            del sys.modules[_CONVERTER]
    return sys.modules["openvino"]
