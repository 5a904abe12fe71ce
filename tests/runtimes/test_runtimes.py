import logging
import os
import subprocess
import sys
import time

import numpy as np
import pytest
import torch

from uq_perception.core.errors import InputError
from uq_perception.core.settings import RuntimeSettings
from uq_perception.models import centre_pillars, detr
from uq_perception.runtimes.choose import choose_runtime
from uq_perception.runtimes.eager import TorchRuntime
from uq_perception.runtimes.graphs import DeviceStep
from uq_perception.runtimes.network import Network
from uq_perception.runtimes.onnx_cpu import OnnxRuntime

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def small_network(digest):
    torch.manual_seed(0)
    trunk = torch.nn.Sequential(torch.nn.Conv2d(3, 64, 3), torch.nn.BatchNorm2d(64))
    trunk[1].running_mean.normal_()
    return Network(
        trunk,
        centre_pillars.Head(),
        outputs=("a", "b"),
        example=(1, 3, 16, 16),
        side_step=None,
        digest=digest,
    )


@pytest.mark.parametrize(
    "name", ["torch", "onnxruntime", pytest.param("tensorrt", marks=needs_gpu)]
)
def test_each_runtime_gives_outputs_and_taps_at_any_size(tiny_detr, name):
    if name == "tensorrt":
        pytest.importorskip("tensorrt")
    network = detr.build_network(tiny_detr, 20_000, "tiny")
    runtime = choose_runtime(network, RuntimeSettings(name=name, precision="fp32"), "test")
    for size in ((64, 160), (128, 96)):
        image = torch.randn(1, 3, *size)
        found = [output.cpu() for output in runtime(image.to(runtime.device))]
        torch.testing.assert_close(found, list(network(image)), atol=5e-3, rtol=5e-3)


def test_reduced_precision_is_close_and_leaves_the_head_in_fp32():
    network, x = small_network("precision"), torch.randn(1, 3, 16, 16)
    found = TorchRuntime(network, x.device, torch.bfloat16)(x)
    torch.testing.assert_close(found, network(x), atol=0.03, rtol=0)
    assert not torch.equal(found[0], found[0].bfloat16().float())


@pytest.mark.parametrize(
    ("slow", "winner"), [(TorchRuntime, OnnxRuntime), (OnnxRuntime, TorchRuntime)]
)
def test_the_faster_cpu_runtime_is_chosen_logged_and_remembered(monkeypatch, caplog, slow, winner):
    network, settings, now = small_network(slow.__name__), RuntimeSettings(device="cpu"), [0.0]
    with monkeypatch.context() as patch, caplog.at_level(logging.INFO):
        patch.setattr(time, "perf_counter", lambda: now[0])
        patch.setattr(slow, "__call__", lambda *_: now.__setitem__(0, now[0] + 1))
        runtime = choose_runtime(network, settings, "lidar")
    assert isinstance(runtime, winner)
    assert f"lidar: {runtime.name}" in caplog.text
    monkeypatch.setattr(slow, "__init__", None)
    assert isinstance(choose_runtime(network, settings, "lidar"), winner)


@pytest.mark.parametrize(
    "settings",
    [{"name": "tensorrt"}, {"device": "cuda"}, {"name": "onnxruntime", "device": "cuda"}],
)
def test_a_runtime_that_cannot_be_had_is_an_error_and_no_fallback(monkeypatch, settings):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match=r"GPU|cuda"):
        choose_runtime(small_network("none"), RuntimeSettings(**settings), "test")


@needs_gpu
def test_a_captured_graph_follows_its_input():
    step = DeviceStep(lambda x: (x.cumsum(0),), torch.device("cuda"))
    for values in ([1, 2, 3], [4, 5, 6], [7, 8]):
        assert step(np.array(values))[0].tolist() == np.cumsum(values).tolist()


def test_onnx_runtime_starts_no_telemetry(tmp_path):
    """With telemetry on, it writes a device id under the home folder."""
    kept = {k: v for k, v in os.environ.items() if k in ("PATH", "LD_LIBRARY_PATH")}
    code = "import uq_perception.runtimes.onnx_cpu"
    subprocess.run([sys.executable, "-c", code], env=kept | {"HOME": str(tmp_path)}, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))
