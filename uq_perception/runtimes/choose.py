"""The runtimes that may run a network here, the fastest first."""

import importlib.util
import logging

import torch

from uq_perception.core.errors import InputError
from uq_perception.core.settings import RuntimeSettings
from uq_perception.runtimes.devices import choose_device, reduced_precision
from uq_perception.runtimes.eager import TorchRuntime
from uq_perception.runtimes.engine import TensorRtRuntime
from uq_perception.runtimes.engine_build import installed_tensorrt
from uq_perception.runtimes.network import Blueprint, Runtime
from uq_perception.runtimes.onnx_cpu import OnnxRuntime
from uq_perception.runtimes.openvino_cpu import OpenVinoRuntime

log = logging.getLogger(__name__)


def device_for(blueprint: Blueprint, settings: RuntimeSettings) -> torch.device:
    device = choose_device(settings)
    if device.type == "cuda" and blueprint.build is None:
        if not blueprint.fixed_shapes:
            problem = "an ONNX file that suppresses its own boxes cannot run on a GPU"
        elif not installed_tensorrt():
            problem = "an ONNX file runs on a GPU only with TensorRT, which is not installed"
        else:
            return device
        if settings.device == "cuda" or settings.name == "tensorrt":
            raise InputError(problem)
        log.warning("Using the CPU: %s", problem)
        return torch.device("cpu")
    return device


def reference_for(blueprint: Blueprint) -> Runtime:
    """What the self-check takes to be right."""
    cpu = torch.device("cpu")
    return (
        TorchRuntime(blueprint, cpu, torch.float32) if blueprint.build else OnnxRuntime(blueprint)
    )


def runtimes_for(
    blueprint: Blueprint, settings: RuntimeSettings, device: torch.device
) -> list[Runtime]:
    """All on the one device: what fails on a GPU never moves to the CPU unasked."""
    reduced = reduced_precision(device)
    if settings.precision == "fp32" or reduced not in blueprint.bears:
        reduced = torch.float32
    offers: list[tuple[str, Runtime]] = []
    for precision in dict.fromkeys([reduced, torch.float32]):
        if device.type == "cuda":
            for module in installed_tensorrt():
                offers.append(("tensorrt", TensorRtRuntime(blueprint, device, precision, module)))
        elif device.type == "cpu":
            if importlib.util.find_spec("openvino") and (blueprint.build or blueprint.fixed_shapes):
                offers.append(("openvino", OpenVinoRuntime(blueprint, precision)))
            if precision == torch.float32:
                offers.append(("onnxruntime", OnnxRuntime(blueprint)))
        if blueprint.build is not None:
            offers.append(("torch", TorchRuntime(blueprint, device, precision)))
    chosen = [runtime for name, runtime in offers if settings.name in ("auto", name)]
    if not chosen:
        raise InputError(
            f"the runtime is set to {settings.name}, which is missing or cannot run this model"
        )
    return chosen
