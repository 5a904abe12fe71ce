"""The TensorRT runtime: an engine for each input shape, with torch tensors as its buffers."""

import logging
from functools import cache
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from uq_perception.core.cache import atomically, cache_path
from uq_perception.core.errors import InferenceError
from uq_perception.runtimes.export import INPUT, exported
from uq_perception.runtimes.network import Network

log = logging.getLogger(__name__)


class TensorRtRuntime:
    """`trt` is the imported `tensorrt` module; `gpu` names the card that engines are built for."""

    name = "TensorRT FP32 on cuda"

    def __init__(self, network: Network, device: torch.device, trt: ModuleType, gpu: str) -> None:
        self.device = device
        self._trt, self._gpu = trt, gpu
        self._onnx, self._outputs = exported(network), network.outputs
        self._logger = _shared_logger(trt)
        self._loader = trt.Runtime(self._logger)
        # Never evicted: a captured CUDA graph goes on using its context's memory.
        self._contexts: dict[tuple[int, ...], tuple[Any, Any]] = {}

    def __call__(self, x: Tensor) -> tuple[Tensor, ...]:
        shape = tuple(x.shape)
        if shape not in self._contexts:
            self._contexts[shape] = self._load(shape)
        _, context = self._contexts[shape]
        buffers = {INPUT: x.contiguous()}
        for name in self._outputs:
            buffers[name] = x.new_empty(tuple(context.get_tensor_shape(name)))
        bound = [context.set_tensor_address(name, t.data_ptr()) for name, t in buffers.items()]
        stream = torch.cuda.current_stream(self.device).cuda_stream
        if not all(bound) or not context.execute_async_v3(stream):
            raise InferenceError("TensorRT could not run its engine; see its messages above")
        return tuple(buffers[name] for name in self._outputs)

    def build(self, shape: tuple[int, ...]) -> bytes:
        """The serialised engine for one input shape."""
        trt = self._trt
        builder = trt.Builder(self._logger)
        graph = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
        parser = trt.OnnxParser(graph, self._logger)
        if not parser.parse_from_file(str(self._onnx)):
            raise InferenceError(f"TensorRT cannot read {self._onnx}: {parser.get_error(0)}")
        graph.get_input(0).shape = shape
        plan = builder.build_serialized_network(graph, builder.create_builder_config())
        if plan is None:
            raise InferenceError(f"TensorRT could not build an engine from {self._onnx}")
        return bytes(plan)

    def _load(self, shape: tuple[int, ...]) -> tuple[Any, Any]:
        key = (self._onnx.name, shape, self._trt.__version__, self._gpu)
        path = cache_path("engines", key, ".engine")
        engine = self._loader.deserialize_cuda_engine(path.read_bytes()) if path.exists() else None
        if engine is None:
            log.info("Building a TensorRT engine for input %s. This happens once.", shape)
            with atomically(path) as partial:
                partial.write_bytes(self.build(shape))
            engine = self._loader.deserialize_cuda_engine(path.read_bytes())
        context = None if engine is None else engine.create_execution_context()
        if context is None:
            raise InferenceError(f"TensorRT cannot load the engine that it built: {path}")
        return engine, context


@cache
def _shared_logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given for the whole process."""
    return trt.Logger(trt.Logger.WARNING)
