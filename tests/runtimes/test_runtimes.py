import os
import subprocess
import sys

import numpy as np
import pytest
import torch

from simulated_gpu import simulate_cuda
from uq_perception.core.settings import RuntimeSettings
from uq_perception.runtimes import graphs
from uq_perception.runtimes.choose import runtimes_for
from uq_perception.runtimes.devices import choose_device
from uq_perception.runtimes.eager import TorchRuntime
from uq_perception.runtimes.export import exported
from uq_perception.runtimes.graphs import DeviceStep

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize(
    "name", ["torch", "openvino", "onnxruntime", pytest.param("tensorrt", marks=needs_gpu)]
)
def test_each_runtime_gives_outputs_and_taps_at_any_size(tiny, name):
    if name == "tensorrt":
        pytest.importorskip("tensorrt")
    settings = RuntimeSettings(name=name, precision="fp32")
    runtime = runtimes_for(tiny, settings, device := choose_device(settings))[0]
    runtime.load()
    images = [torch.randn(shape) for shape in ((1, 3, 64, 160), (3, 3, 128, 96), (1, 3, 64, 160))]
    for image in images:
        found = [output.cpu() for output in runtime(image.to(device))]
        torch.testing.assert_close(found, list(tiny.build()(image)), atol=5e-3, rtol=5e-3)


FREED_RUNTIMES = """
import signal, sys, torch
from uq_perception.runtimes import openvino_cpu

openvino_cpu.exported = lambda *_: sys.argv[1]
first, second = (openvino_cpu.OpenVinoRuntime(None, torch.float32) for _ in range(2))
first.load()
second.load()
del first, second
signal.signal(signal.SIGINT, lambda *_: print("heard"))
signal.raise_signal(signal.SIGINT)
"""


def test_a_signal_still_arrives_after_runtimes_are_freed(tiny):
    command = [sys.executable, "-c", FREED_RUNTIMES, exported(tiny)]
    assert subprocess.check_output(command, text=True, timeout=120) == "heard\n"


@pytest.mark.parametrize("precision", [torch.bfloat16, torch.float16])
def test_reduced_precision_is_close_and_leaves_the_head_in_fp32(tiny, precision):
    x = torch.randn(1, 3, 64, 64, generator=torch.manual_seed(0))
    runtime = TorchRuntime(tiny, x.device, precision)
    runtime.load()
    boxes = runtime(x)[1]
    assert 0 < (boxes - tiny.build()(x)[1]).abs().mean() < 0.02
    assert not torch.equal(boxes, boxes.to(precision).float())


def uneven(sources):
    return [(x.sum() > 9, x.cumsum(0), x[1:].float() / 2) for x in sources]


@pytest.mark.parametrize("gpu", ["simulated", pytest.param("real", marks=needs_gpu)])
def test_graphs_follow_their_input_and_further_shapes_run_without_one(monkeypatch, gpu):
    monkeypatch.setattr(graphs, "_MOST_GRAPHS", 2)
    if gpu == "simulated":
        simulate_cuda(monkeypatch)
    step = graphs._GpuStep(uneven, torch.device("cuda" if gpu == "real" else "cpu"), capture=True)
    batches = [[[1, 2, 3]], [[4, 5, 6]], [[7, 8], [0, 1]], [[1, 1, 1, 1]], [[3, 2, 1]]]
    for wait, batch in zip([step.submit([*np.array(b)]) for b in batches], batches, strict=True):
        expected = DeviceStep(uneven, torch.device("cpu")).submit([*np.array(batch)])()
        np.testing.assert_equal(wait(), expected)
    assert len(step._graphs) == 2


def in_new_python(code, home):
    kept = {k: v for k, v in os.environ.items() if k in ("PATH", "LD_LIBRARY_PATH")}
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=kept | {"HOME": str(home)}, text=True).strip()


def test_no_runtime_starts_its_telemetry(tmp_path):
    """With it on, each writes an id under the home folder."""
    code = """if True:
        import sys, uq_perception.runtimes.choose
        assert uq_perception.runtimes.openvino_cpu._import_quietly().Core
        print([name for name in sys.modules if name.startswith("openvino_telemetry")])
    """
    assert in_new_python(code, tmp_path) == "[]"
    assert not [*tmp_path.rglob("*onnxruntime*"), *tmp_path.rglob("*intel*")]


def test_idle_threads_are_stopped_where_torch_was_imported_first(tmp_path):
    code = """if True:
        import os, torch
        from uq_perception.runtimes.threads import release_cores
        def threads(): return len(os.listdir("/proc/self/task"))
        torch.set_num_threads(4)
        torch.ones(10**6).sum()
        busy = threads()
        release_cores()
        import time; time.sleep(0.2)
        print(busy - threads(), torch.get_num_threads())
    """
    assert in_new_python(code, tmp_path) == "3 4"
