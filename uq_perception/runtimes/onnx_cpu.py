"""The ONNX Runtime runtime, for CPUs."""

import onnxruntime
import torch
from torch import Tensor

from uq_perception.runtimes.export import INPUT, exported
from uq_perception.runtimes.network import Network


class OnnxRuntime:
    name = "ONNX Runtime FP32 on cpu"
    device = torch.device("cpu")

    def __init__(self, network: Network) -> None:
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        # Its idle threads would otherwise hold the cores while torch computes the features.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self._session = onnxruntime.InferenceSession(
            exported(network), options, providers=["CPUExecutionProvider"]
        )

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        return tuple(
            map(torch.from_numpy, self._session.run(None, {INPUT: x.contiguous().numpy()}))
        )
