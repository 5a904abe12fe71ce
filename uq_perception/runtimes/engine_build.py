"""Building TensorRT engines, with the same calls for 10.3 to 11 and for TensorRT-RTX."""

import importlib
import importlib.util
import logging
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from uq_perception.core.errors import InferenceError
from uq_perception.core.progress import progress_lines

BUILD_VERSION = 1  # raise with any change to the builder's options

_MODULES = ("tensorrt", "tensorrt_rtx", "tensorrt_rtx_bindings")

log = logging.getLogger(__name__)


def installed_tensorrt() -> list[str]:
    """The names of the modules that are there, the preferred one first."""
    found = [name for name in _MODULES if importlib.util.find_spec(name)]
    return found[:-1] if set(_MODULES[1:]) <= set(found) else found  # one wraps the other


def build_engine(
    trt: ModuleType, path: Path, shape: tuple[int, ...], generation: str = "CURRENT"
) -> bytes:
    """The serialised engine of an ONNX file for one input shape, in the file's own types.

    TensorRT-RTX can build without a GPU, for a `generation` such as "SM86".
    """
    cancelled = threading.Event()
    # In a thread, because the bindings would swallow a Ctrl-C that reached one of our callbacks.
    # That thread owns TensorRT's objects, so an interrupt cannot free them under the builder.
    with ThreadPoolExecutor(1) as pool:
        try:
            return pool.submit(_build, trt, path, shape, generation, cancelled).result()
        finally:
            cancelled.set()


def _build(
    trt: ModuleType, path: Path, shape: tuple[int, ...], generation: str, cancelled: threading.Event
) -> bytes:
    builder = trt.Builder(logger_for(trt))
    graph = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(graph, logger_for(trt))
    if not parser.parse_from_file(str(path)):
        raise InferenceError(f"TensorRT cannot read {path}: {parser.get_error(0).desc()}")
    graph.get_input(0).shape = shape
    for index in range(graph.num_outputs):  # an engine need not list them in this order
        graph.get_output(index).name = output_name(index)

    config = builder.create_builder_config()
    config.max_aux_streams = 0  # all of a frame stays on one stream
    if hasattr(trt, "ComputeCapability"):  # TensorRT-RTX
        config.set_flag(trt.BuilderFlag.REQUIRE_USER_ALLOCATION)  # or it may defeat a capture
        config.num_compute_capabilities = 1
        config.set_compute_capability(getattr(trt.ComputeCapability, generation), 0)
    config.progress_monitor = _monitor(trt, progress_lines("Building the engine"), cancelled)
    plan = builder.build_serialized_network(graph, config)
    if plan is None:
        raise InferenceError(f"TensorRT could not build an engine: {logger_for(trt).last_error}")
    return bytes(plan)


def output_name(index: int) -> str:
    return f"uq/output_{index}"


@cache
def logger_for(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger that it is given for the whole process."""
    base: Any = trt.ILogger

    class Logger(base):
        last_error = "it gave no reason"

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(base.Severity.ERROR):
                self.last_error = message
            if int(severity) <= int(base.Severity.WARNING):
                log.warning("TensorRT: %s", message)

    return Logger()


def _monitor(trt: ModuleType, show: Callable[[float], None], cancelled: threading.Event) -> Any:
    """Folds TensorRT's nested phases into the share of the build that is done."""
    base: Any = trt.IProgressMonitor
    phases: dict[str, tuple[int, int]] = {}

    class Monitor(base):
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            phases[phase_name] = (0, num_steps)

        def step_complete(self, phase_name: str, step: int) -> bool:
            phases[phase_name] = (step + 1, phases.get(phase_name, (0, step + 1))[1])
            share = 0.0
            for done, steps in reversed(list(phases.values())):
                share = (done + share) / max(steps, 1)
            show(min(share, 1.0))
            return not cancelled.is_set()

        def phase_finish(self, phase_name: str) -> None:
            phases.pop(phase_name, None)

    return Monitor()
