import pytest
import torch

from uq_perception.core.errors import InferenceError, InputError
from uq_perception.core.settings import RuntimeSettings
from uq_perception.runtimes import devices
from uq_perception.runtimes.devices import choose_device


@pytest.fixture
def machine(monkeypatch, tmp_path):
    """One on which torch finds no GPU, with the given files."""
    monkeypatch.setattr(devices, "_ROOT", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    def having(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
            (tmp_path / name).chmod(0o755)

    return having


def card(vendor, kind):
    folder = "sys/bus/pci/devices/0000:01:00.0"
    return {f"{folder}/vendor": f"{vendor}\n", f"{folder}/class": f"{kind}\n"}


@pytest.mark.parametrize(
    "files",
    [
        {"dev/nvidia0": ""},
        {"etc/nv_tegra_release": ""},
        card("0x10de", "0x030200"),
        {"bin/nvidia-smi": "#!/bin/sh\necho 'GPU 0: A card'"},
    ],
    ids=["wrong torch", "Jetson", "no driver", "WSL"],
)
def test_a_gpu_that_torch_cannot_use_is_an_error_unless_the_cpu_is_asked_for(
    machine, monkeypatch, files
):
    machine(files)
    with pytest.raises(InferenceError, match=r"there is a GPU.*runtime.device: cpu"):
        choose_device(RuntimeSettings())
    assert choose_device(RuntimeSettings(device="cpu")).type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device(RuntimeSettings()).type == "cpu"


@pytest.mark.parametrize(
    "files",
    [
        {},
        card("0x8086", "0x030000"),
        card("0x10de", "0x020000"),
        {"bin/nvidia-smi": "#!/bin/false"},
    ],
    ids=["nothing", "another maker", "a network card", "a leftover tool"],
)
def test_without_a_gpu_the_cpu_is_taken(machine, files):
    machine(files)
    assert choose_device(RuntimeSettings()).type == "cpu"


def test_a_gpu_that_is_listed_but_cannot_compute_is_an_error(machine, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("no kernel image is available")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", fail)
    with pytest.raises(InferenceError, match="no kernel image"):
        choose_device(RuntimeSettings())


@pytest.mark.parametrize(
    "settings", [{"name": "tensorrt"}, {"device": "cuda"}, {"name": "openvino", "device": "cuda"}]
)
def test_a_device_that_cannot_be_had_is_an_error_and_no_fallback(machine, settings):
    with pytest.raises(InputError, match=r"GPU|cuda"):
        choose_device(RuntimeSettings(**settings))


def test_the_doctor_names_the_gpu_and_the_fix(machine, uqp):
    machine({"dev/nvidia0": ""})
    lines = uqp("doctor", status=1).out.splitlines()
    assert lines[0].startswith("error   GPU: there is a GPU")
    assert lines[1].split()[0] == "fix:"
