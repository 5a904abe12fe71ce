"""Stand-ins for CUDA graphs and for running TensorRT, which behave as NVIDIA documents them.

They test our side of each contract, on CPU memory. They show nothing about real hardware.
"""

import ctypes
from contextlib import contextmanager, nullcontext
from types import ModuleType, SimpleNamespace
from unittest.mock import create_autospec

import numpy as np
import onnxruntime
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from uq_perception.runtimes import graphs
from uq_perception.runtimes.engine_build import output_name

STREAM = 77


class Graph(TorchDispatchMode):
    """Replays the recorded operations on the recorded buffers, and runs no Python in between."""

    def __init__(self):
        super().__init__()
        self.operations = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        assert all(isinstance(r, torch.Tensor | None) for r in tree_leaves(result)), operation
        self.operations.append((operation, args, kwargs or {}, result))
        return result

    def replay(self):
        for operation, args, kwargs, recorded in self.operations:
            result = operation(*args, **kwargs)
            for old, new in zip(tree_leaves(recorded), tree_leaves(result), strict=True):
                if old.data_ptr() != new.data_ptr():
                    old.copy_(new)


def simulate_cuda(monkeypatch):
    """Returns the list to which each captured graph is added."""
    captured = []

    @contextmanager
    def capture(graph, pool, stream, capture_error_mode):
        captured.append(graph)
        with graph:
            yield

    event = SimpleNamespace(synchronize=lambda: None)
    stream = SimpleNamespace(
        cuda_stream=STREAM, wait_stream=lambda _: None, record_event=lambda: event
    )
    for name, stand_in in {
        "CUDAGraph": Graph,
        "graph": capture,
        "graph_pool_handle": tuple,
        "Stream": lambda _: stream,
        "current_stream": lambda _: stream,
        "stream": nullcontext,
    }.items():
        monkeypatch.setattr(torch.cuda, name, stand_in)
    monkeypatch.setattr(graphs, "_pinned", lambda shape, kind: torch.empty(shape, dtype=kind))
    return captured


def simulated_tensorrt(real):
    """The real bindings, except that a "plan" is a shape and an ONNX file, run by ONNX Runtime.

    Engine and context have only the attributes that the real ones have.
    """
    module = ModuleType("simulated_tensorrt")
    vars(module).update(vars(real))
    module.Runtime = lambda _: SimpleNamespace(deserialize_cuda_engine=lambda p: _engine(real, p))
    return module


def simulated_plan(path, shape):
    return np.int64(shape).tobytes() + path.read_bytes()


def _engine(trt, plan):
    try:
        session = onnxruntime.InferenceSession(plan[32:])
    except Exception:  # noqa: BLE001
        return None
    (source,), outputs = session.get_inputs(), [output.name for output in session.get_outputs()]
    kind = np.float16 if "16" in source.type else np.float32
    zeros = np.zeros(np.frombuffer(plan[:32], np.int64), kind)
    tensors = dict(zip(outputs, session.run(None, {source.name: zeros}), strict=True))
    known_as = {output_name(index): name for index, name in enumerate(outputs)}
    tensors = {source.name: zeros} | {name: tensors[known_as[name]] for name in reversed(known_as)}
    addresses, scratch = {}, []

    def memory(name):
        assert addresses[name] % 64 == 0  # what torch gives a fresh tensor on a CPU
        raw = (ctypes.c_byte * tensors[name].nbytes).from_address(addresses[name])
        return np.frombuffer(raw, tensors[name].dtype).reshape(tensors[name].shape)

    def execute(stream):
        assert (stream, scratch) == (STREAM, [engine.device_memory_size_v2])
        results = session.run(None, {source.name: memory(source.name)})
        for name, result in zip(known_as, results, strict=True):
            memory(name)[...] = result
        return True

    context = create_autospec(trt.IExecutionContext, spec_set=True, instance=True)
    context.set_device_memory.side_effect = lambda address, size: scratch.append(size)
    context.set_tensor_address.side_effect = lambda name, at: not addresses.update({name: at})
    context.execute_async_v3.side_effect = execute
    engine = create_autospec(trt.ICudaEngine, spec_set=True, instance=True)
    engine.num_io_tensors, engine.device_memory_size_v2 = len(tensors), 1000
    engine.create_execution_context.return_value = context
    engine.get_tensor_name.side_effect = list(tensors).__getitem__
    engine.get_tensor_shape.side_effect = lambda name: trt.Dims(tensors[name].shape)
    engine.get_tensor_mode.side_effect = lambda name: (
        trt.TensorIOMode.OUTPUT if name in known_as else trt.TensorIOMode.INPUT
    )
    engine.get_tensor_dtype.side_effect = lambda name: (
        trt.float16 if tensors[name].dtype == np.float16 else trt.float32
    )
    return engine
