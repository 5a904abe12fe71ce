"""Which runtime runs a network here."""

import importlib
import importlib.metadata
import importlib.util
import logging
import time

import torch

from uq_perception.core.cache import atomically, cache_path
from uq_perception.core.errors import InputError
from uq_perception.core.settings import RuntimeSettings
from uq_perception.runtimes.eager import TorchRuntime, reduced_precision
from uq_perception.runtimes.engine import TensorRtRuntime
from uq_perception.runtimes.network import Network, Runtime

_RACE_ROUNDS = 5

log = logging.getLogger(__name__)


def choose_device(settings: RuntimeSettings) -> torch.device:
    if settings.threads:
        torch.set_num_threads(settings.threads)
    needs = {"tensorrt": "cuda", "onnxruntime": "cpu"}.get(settings.name, settings.device)
    if settings.device not in ("auto", needs):
        raise InputError(f"runtime {settings.name} runs on {needs}, not on {settings.device}")
    if needs == "auto":
        needs = "cuda" if torch.cuda.is_available() else "cpu"
    if needs == "cuda" and not torch.cuda.is_available():
        raise InputError("the runtime settings ask for a GPU, but torch finds none")
    return torch.device(needs)


def choose_runtime(network: Network, settings: RuntimeSettings, title: str) -> Runtime:
    device = choose_device(settings)
    precision = torch.float32 if settings.precision == "fp32" else reduced_precision(device)
    name: str = settings.name
    if name != "auto":
        reason = "as set"
    elif device.type == "cpu":
        name, reason = (
            _faster_on_cpu(network, precision),
            "the faster of torch and ONNX Runtime here",
        )
    elif importlib.util.find_spec("tensorrt"):
        name, reason = "tensorrt", "TensorRT is installed"
    else:
        name, reason = "torch", "TensorRT is not installed"
    runtime = _open(name, network, device, precision)
    log.info("%s: %s (%s)", title, runtime.name, reason)
    return runtime


def _open(name: str, network: Network, device: torch.device, precision: torch.dtype) -> Runtime:
    if name == "torch":
        return TorchRuntime(network, device, precision)
    if name == "onnxruntime":
        from uq_perception.runtimes.onnx_cpu import OnnxRuntime  # noqa: PLC0415

        return OnnxRuntime(network)
    if not importlib.util.find_spec("tensorrt"):
        raise InputError("the runtime is set to tensorrt, but that package is not installed")
    trt = importlib.import_module("tensorrt")
    return TensorRtRuntime(network, device, trt, torch.cuda.get_device_name(device))


@torch.inference_mode()
def _faster_on_cpu(network: Network, precision: torch.dtype) -> str:
    """Timed once and remembered, so that every later run gives the same numbers."""
    versions = (torch.__version__, importlib.metadata.version("onnxruntime"))
    processor = torch.backends.cpu.get_cpu_capability()
    verdict = cache_path("runtimes", (network.digest, precision, processor, versions), ".txt")
    if verdict.exists():
        return verdict.read_text()
    example = torch.rand(network.example)
    runners = {n: _open(n, network, example.device, precision) for n in ("torch", "onnxruntime")}
    best = dict.fromkeys(runners, float("inf"))
    for _ in range(_RACE_ROUNDS):
        for name, runner in runners.items():
            start = time.perf_counter()
            runner(example)
            best[name] = min(best[name], time.perf_counter() - start)
    winner = min(best, key=best.__getitem__)
    with atomically(verdict) as partial:
        partial.write_text(winner)
    return winner
