"""The runtimes that may run a network here, the fastest first."""

import importlib.util

import torch

from uq_perception.core.errors import InputError
from uq_perception.core.settings import RuntimeSettings
from uq_perception.runtimes.devices import reduced_precision
from uq_perception.runtimes.eager import TorchRuntime
from uq_perception.runtimes.engine import TensorRtRuntime
from uq_perception.runtimes.engine_build import installed_tensorrt
from uq_perception.runtimes.network import Blueprint, Runtime
from uq_perception.runtimes.onnx_cpu import OnnxRuntime
from uq_perception.runtimes.openvino_cpu import OpenVinoRuntime


def runtimes_for(
    blueprint: Blueprint, settings: RuntimeSettings, device: torch.device
) -> list[Runtime]:
    """All on the one device: what fails on a GPU never moves to the CPU unasked."""
    reduced = torch.float32 if settings.precision == "fp32" else reduced_precision(device)
    offers: list[tuple[str, Runtime]] = []
    for precision in dict.fromkeys([reduced, torch.float32]):
        if device.type == "cuda":
            for module in installed_tensorrt():
                offers.append(("tensorrt", TensorRtRuntime(blueprint, device, precision, module)))
        elif device.type == "cpu":
            if importlib.util.find_spec("openvino"):
                offers.append(("openvino", OpenVinoRuntime(blueprint, precision)))
            if precision == torch.float32:
                offers.append(("onnxruntime", OnnxRuntime(blueprint)))
        offers.append(("torch", TorchRuntime(blueprint, device, precision)))
    chosen = [runtime for name, runtime in offers if settings.name in ("auto", name)]
    if not chosen:
        raise InputError(f"the runtime is set to {settings.name}, but that is not installed")
    return chosen
