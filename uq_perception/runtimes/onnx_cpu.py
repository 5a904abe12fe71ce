"""The ONNX Runtime runtime, for CPUs."""

import onnxruntime
import torch
from torch import Tensor

from uq_perception.runtimes.export import exported
from uq_perception.runtimes.network import Blueprint
from uq_perception.runtimes.threads import release_cores


class OnnxRuntime:
    name = "ONNX Runtime FP32 on cpu"
    per_shape = False

    def __init__(self, blueprint: Blueprint) -> None:
        self._blueprint = blueprint

    def load(self) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 3
        options.intra_op_num_threads = torch.get_num_threads()
        # Its idle threads would otherwise hold the cores while torch computes the features.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            exported(self._blueprint), options, providers=["CPUExecutionProvider"]
        )
        self._input = self._session.get_inputs()[0].name

    def version(self, shape: tuple[int, ...]) -> str:
        return onnxruntime.__version__

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        array = x.contiguous().numpy()
        release_cores()
        outputs = self._session.run(None, {self._input: array})
        return tuple(map(torch.from_numpy, outputs))
