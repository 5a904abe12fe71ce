"""Which device runs the networks. A GPU that is there but does not work is an error."""

import os
import platform
import shutil
import subprocess
import warnings
from contextlib import suppress
from pathlib import Path

import torch

from uq_perception.core.errors import InferenceError, InputError
from uq_perception.core.settings import RuntimeSettings
from uq_perception.runtimes.threads import set_threads

_ROOT = Path("/")
_DEVICE_OF = {"tensorrt": "cuda", "openvino": "cpu", "onnxruntime": "cpu"}
_NVIDIA, _DISPLAY_CLASS = "0x10de", "0x03"


class UnusableGpuError(InferenceError):
    def __init__(self, cause: str, fix: str) -> None:
        self.cause = cause
        self.fix = f"{fix}; or, for the CPU, set runtime.device: cpu or CUDA_VISIBLE_DEVICES=-1"
        super().__init__(f"{self.cause}. To fix that, {self.fix}")


def choose_device(settings: RuntimeSettings) -> torch.device:
    set_threads(settings.threads)
    wanted = _DEVICE_OF.get(settings.name, settings.device)
    if settings.device not in ("auto", wanted):
        raise InputError(f"runtime {settings.name} runs on {wanted}, not on {settings.device}")
    if wanted == "cpu":
        return torch.device("cpu")
    if (problem := _cuda_problem()) is None:
        return torch.device("cuda")
    if gpu := _gpu_in_sight():
        raise UnusableGpuError(f"there is a GPU ({gpu}), but {problem[0]}", problem[1])
    if wanted == "cuda":
        raise InputError("the runtime settings ask for a GPU, but torch finds none")
    return torch.device("cpu")


def reduced_precision(device: torch.device) -> torch.dtype:
    """The fastest floating-point type that the device has arithmetic for."""
    if device.type == "cuda":
        return torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


def hardware(device: torch.device) -> str:
    """Names the device well enough to key engines and verdicts by."""
    if device.type == "cuda":
        major, minor = torch.cuda.get_device_capability(device)
        return f"{torch.cuda.get_device_name(device)} (SM {major}.{minor})"
    bf16 = ", BF16" * (reduced_precision(device) == torch.bfloat16)
    return f"{platform.machine()} CPU ({torch.backends.cpu.get_cpu_capability()}{bf16})"


def _cuda_problem() -> tuple[str, str] | None:
    """Why torch cannot compute on a GPU, and what to do about it."""
    with warnings.catch_warnings(record=True) as notes:
        warnings.simplefilter("always")
        available = torch.cuda.is_available()
    if available:
        try:
            torch.ones(1, device="cuda").add(1).item()
        except RuntimeError as error:
            cause = str(error).partition("\n")[0]
            return f"torch fails on it: {cause}", "free its memory, or install a torch built for it"
        return None
    if torch.version.cuda is None:
        return (
            f"torch {torch.__version__} has no CUDA",
            "install a CUDA build; on a Jetson, NVIDIA's",
        )
    cause = "".join(f": {note.message}" for note in notes[:1])
    fix = f"load a driver for CUDA {torch.version.cuda} (see nvidia-smi); in Docker, use --gpus"
    return f"torch cannot reach it{cause}", fix


def _gpu_in_sight() -> str:
    """The sign of an NVIDIA GPU that the user has not hidden, with or without a working driver."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return ""
    if torch.cuda.is_available():
        return "torch lists it"
    for pattern in ("dev/nvidia[0-9]*", "etc/nv_tegra_release"):
        for path in _ROOT.glob(pattern):
            return str(path)
    for card in _ROOT.glob("sys/bus/pci/devices/*"):
        vendor, kind = ((card / name).read_text().strip() for name in ("vendor", "class"))
        lent_out = (card / "driver").resolve().name == "vfio-pci"  # to a virtual machine
        if vendor == _NVIDIA and kind.startswith(_DISPLAY_CLASS) and not lent_out:
            return f"PCI device {card.name}"
    if tool := shutil.which("nvidia-smi"):  # WSL shows its GPU nowhere else
        with suppress(subprocess.SubprocessError):
            listing = subprocess.run([tool, "-L"], capture_output=True, timeout=10, check=True)
            return "nvidia-smi lists it" * listing.stdout.startswith(b"GPU ")
    return ""
