"""Engines are built for real, by TensorRT-RTX. Without a GPU, running them is simulated."""

import logging
import signal
import sys
import threading

import onnx
import pytest
import torch

from simulated_gpu import simulate_cuda, simulated_plan, simulated_tensorrt
from uq_perception.core.errors import InferenceError
from uq_perception.core.settings import RuntimeSettings
from uq_perception.runtimes import engine, engine_build
from uq_perception.runtimes.checked import CheckedRuntime, Probe
from uq_perception.runtimes.choose import runtimes_for
from uq_perception.runtimes.engine import TensorRtRuntime
from uq_perception.runtimes.engine_build import build_engine, output_name
from uq_perception.runtimes.export import exported
from uq_perception.runtimes.mixed import with_reduced_trunk
from uq_perception.runtimes.network import Blueprint

trt = pytest.importorskip("tensorrt_rtx_bindings")

CPU = torch.device("cpu")


def test_an_fp16_engine_is_built_with_progress(graph_file, tmp_path, monkeypatch):
    name, path, shape = graph_file
    shares = []
    monkeypatch.setattr(engine_build, "progress_lines", lambda _: shares.append)
    onnx.save(with_reduced_trunk(onnx.load(path), torch.float16), tmp_path / "half.onnx")
    plan = build_engine(trt, tmp_path / "half.onnx", shape, "SM86")
    assert all(output_name(n).encode() in plan for n in range(len(onnx.load(path).graph.output)))
    if name in ("camera", "segmenter"):  # where the weights are most of the engine
        assert 0.45 < len(plan) / path.stat().st_size < 0.65
    assert 0 < min(shares) < max(shares) <= 1


def test_an_fp32_engine_is_built(tiny):
    assert output_name(4).encode() in build_engine(trt, exported(tiny), (2, 3, 64, 96), "SM89")


def test_ctrl_c_ends_a_build(tiny, monkeypatch, request):
    path, told = exported(tiny), []
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # ignored under `&`
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    def interrupt(_):
        if not told:
            told.append(signal.pthread_kill(threading.main_thread().ident, signal.SIGINT))

    monkeypatch.setattr(engine_build, "progress_lines", lambda _: interrupt)
    with pytest.raises(KeyboardInterrupt):
        build_engine(trt, path, (1, 3, 64, 96), "SM86")


def test_a_graph_that_tensorrt_cannot_read_is_named(tiny, tmp_path):
    model = onnx.load(exported(tiny))
    model.graph.node[-1].op_type = "Unheard"
    onnx.save(model, tmp_path / "odd.onnx")
    with pytest.raises(InferenceError, match=r"cannot read .*odd.onnx: \w+"):
        build_engine(trt, tmp_path / "odd.onnx", (1, 3, 64, 96), "SM86")


@pytest.fixture
def builds(monkeypatch, tmp_path, tiny):
    """The shapes that engines are built for, in a cache with none."""
    shapes, cache_path = [], engine.cache_path
    simulate_cuda(monkeypatch)
    monkeypatch.setitem(sys.modules, "simulated", simulated_tensorrt(trt))
    monkeypatch.setattr(engine, "cache_path", lambda *key: tmp_path / cache_path(*key).name)
    monkeypatch.setattr(
        engine, "build_engine", lambda _, path, s: shapes.append(s) or simulated_plan(path, s)
    )
    return shapes


def loaded(blueprint, precision=torch.float32):
    runtime = TensorRtRuntime(blueprint, CPU, precision, "simulated")
    runtime.load()
    return runtime


def test_torch_tensors_are_its_buffers_whatever_their_layout(builds, tiny):
    runtime, network = loaded(tiny), tiny.build()
    images = [torch.randn(n, 64, 96, 3).permute(0, 3, 1, 2) for n in (1, 2, 1)]
    for image in images:
        torch.testing.assert_close(runtime(image), network(image), atol=5e-3, rtol=5e-3)
    assert builds == [(1, 3, 64, 96), (2, 3, 64, 96)]


def test_buffers_take_their_types_from_the_engine(builds, tmp_path, monkeypatch):
    source, target = (onnx.helper.make_tensor_value_info(n, 10, [1, 3, 2, 2]) for n in "xy")
    graph = onnx.helper.make_graph(
        [onnx.helper.make_node("Relu", "x", "y")], "", [source], [target]
    )
    opset = [onnx.helper.make_opsetid("", 18)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=opset, ir_version=9), tmp_path / "h.onnx")
    monkeypatch.setattr(engine, "exported", lambda *_: tmp_path / "h.onnx")
    x = torch.arange(-6.0, 6).view(1, 3, 2, 2)
    torch.testing.assert_close(loaded(None)(x), (x.relu(),))


@pytest.mark.parametrize("change", ["none", "network", "precision", "version", "gpu", "cut off"])
def test_a_cached_engine_serves_only_what_it_was_built_for(
    builds, tiny, tmp_path, monkeypatch, caplog, change
):
    image, precision = torch.randn(1, 3, 64, 96), torch.float32
    loaded(tiny)(image)
    (file,) = tmp_path.iterdir()
    if change == "network":
        path = exported(tiny)
        monkeypatch.setattr(
            "uq_perception.runtimes.export._export", lambda _, p: p.symlink_to(path)
        )
        tiny = Blueprint("other weights", tiny.build)
    elif change == "precision":
        precision = torch.float16
    elif change == "version":
        sys.modules["simulated"].__version__ = "11.0"
    elif change == "gpu":
        monkeypatch.setattr(engine, "hardware", lambda _: "Orin")
    elif change == "cut off":
        file.write_bytes(file.read_bytes()[:999])
    loaded(tiny, precision)(image)
    loaded(tiny, precision)(image)
    assert len(builds) == 1 + (change != "none")
    assert (str(file) in caplog.text) == (change == "cut off")


def test_each_engine_is_checked_and_one_that_overflows_gives_way_to_fp32(builds, tiny, caplog):
    def overflowing():
        network = tiny.build()
        network.trunk.project.weight *= 1e7
        return network

    blueprint = Blueprint("overflowing", overflowing)
    probe = Probe(torch.randn(1, 3, 64, 64), lambda *_: [])
    runtimes = [TensorRtRuntime(blueprint, CPU, p, "simulated") for p in (torch.half, torch.float)]
    runtime = CheckedRuntime("camera", blueprint, runtimes, CPU, lambda: probe)
    assert builds == []
    with caplog.at_level(logging.INFO):
        assert runtime(torch.randn(2, 3, 64, 96))[0].isfinite().all()
    assert runtime.name == "TensorRT FP32 on cpu"
    assert "not using TensorRT FP16 on cpu: it differs from FP32" in caplog.text


def test_a_gpu_gets_tensorrt_then_torch_and_never_the_cpu(tiny, monkeypatch):
    monkeypatch.setattr("uq_perception.runtimes.choose.installed_tensorrt", lambda: ["tensorrt"])
    assert [r.name for r in runtimes_for(tiny, RuntimeSettings(), torch.device("cuda"))] == [
        f"{name} {precision} on cuda"
        for precision in ("FP16", "FP32")
        for name in ("TensorRT", "torch")
    ]
