"""The TensorRT runtime: an engine for each input shape, with torch tensors as its buffers."""

import hashlib
import importlib
import logging
from typing import Any

import torch
from torch import Tensor

from uq_perception.core.cache import atomically, cache_path
from uq_perception.core.errors import InferenceError
from uq_perception.runtimes.devices import hardware
from uq_perception.runtimes.engine_build import BUILD_VERSION, build_engine, logger_for, output_name
from uq_perception.runtimes.export import exported
from uq_perception.runtimes.network import PRECISION_NAMES, Blueprint

_TYPES = {"FLOAT": torch.float32, "HALF": torch.float16, "INT32": torch.int32, "INT64": torch.int64}

log = logging.getLogger(__name__)


class TensorRtRuntime:
    """`module` is one of `installed_tensorrt()`."""

    per_shape = True

    def __init__(
        self, blueprint: Blueprint, device: torch.device, precision: torch.dtype, module: str
    ) -> None:
        product = "TensorRT-RTX" if "rtx" in module else "TensorRT"
        self.name = f"{product} {PRECISION_NAMES[precision]} on {device.type}"
        self._blueprint, self._device = blueprint, device
        self._precision, self._module = precision, module

    def load(self) -> None:
        self._trt = importlib.import_module(self._module)
        self._loader = self._trt.Runtime(logger_for(self._trt))
        self._onnx = exported(self._blueprint, self._precision)
        # Never evicted: a captured CUDA graph goes on using its engine's memory.
        self._engines: dict[tuple[int, ...], _Engine] = {}

    def version(self, shape: tuple[int, ...]) -> str:
        return self._engine(shape).digest

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        return self._engine(tuple(x.shape))(x)

    def _engine(self, shape: tuple[int, ...]) -> "_Engine":
        if shape not in self._engines:
            self._engines[shape] = self._cached_or_built(shape)
        return self._engines[shape]

    def _cached_or_built(self, shape: tuple[int, ...]) -> "_Engine":
        options = (self.name, self._trt.__version__, BUILD_VERSION)
        key = (self._onnx.name, shape, options, hardware(self._device))
        path = cache_path("engines", key, ".engine")
        if path.exists():
            try:
                return _Engine(self._trt, self._loader, path.read_bytes(), self._device)
            except InferenceError as error:
                log.warning("%s: %s", path, error)
        log.info("Building an engine (%s, input %s). This happens once.", self.name, shape)
        plan = build_engine(self._trt, self._onnx, shape)
        with atomically(path) as partial:
            partial.write_bytes(plan)
        return _Engine(self._trt, self._loader, plan, self._device)


class _Engine:
    """Enqueues on torch's current stream and allocates nothing itself, so it can be captured."""

    def __init__(self, trt: Any, loader: Any, plan: bytes, device: torch.device) -> None:
        self.digest = hashlib.sha256(plan).hexdigest()
        self._trt, self._device = trt, device
        self._engine = engine = loader.deserialize_cuda_engine(plan)
        if engine is None:
            raise _failure(trt, "load the engine")
        own_memory = trt.ExecutionContextAllocationStrategy.USER_MANAGED
        self._context = engine.create_execution_context(own_memory)
        if self._context is None:
            raise _failure(trt, "make an execution context")
        size = engine.device_memory_size_v2
        self._scratch = torch.empty(max(size, 1), dtype=torch.uint8, device=device)
        self._context.set_device_memory(self._scratch.data_ptr(), size)
        names = [engine.get_tensor_name(index) for index in range(engine.num_io_tensors)]
        (source,) = (n for n in names if engine.get_tensor_mode(n) == trt.TensorIOMode.INPUT)
        # Bound once, since a context must not change under the graphs that captured it.
        self._input, *self._outputs = map(
            self._bound, [source, *map(output_name, range(len(names) - 1))]
        )
        capturable = getattr(self._context, "is_stream_capturable", lambda _: True)  # RTX has it
        if not capturable(torch.cuda.current_stream(device).cuda_stream):
            raise InferenceError("its engine cannot be captured in a CUDA graph")

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        self._input.copy_(x)
        if not self._context.execute_async_v3(torch.cuda.current_stream(self._device).cuda_stream):
            raise _failure(self._trt, "run its engine")
        return tuple(t.float() if t.is_floating_point() else t for t in self._outputs)

    @torch.inference_mode(False)
    def _bound(self, name: str) -> Tensor:
        shape, kind = self._engine.get_tensor_shape(name), self._engine.get_tensor_dtype(name)
        buffer = torch.empty(tuple(shape), dtype=_TYPES[kind.name], device=self._device)
        if not self._context.set_tensor_address(name, buffer.data_ptr()):
            raise _failure(self._trt, f"bind {name}")
        return buffer


def _failure(trt: Any, action: str) -> InferenceError:
    return InferenceError(f"TensorRT could not {action}: {logger_for(trt).last_error}")
