"""`uqp simulate`. Open3D loads only here, since it needs system libraries of its own."""

from pathlib import Path
from typing import Any

from uq_perception.core.errors import InputError

SYSTEM_PACKAGES = "libusb-1.0-0 libgl1 libegl1 libx11-6 libudev1 libidn2-0"


def simulate(folder: Path, **scenario: Any) -> None:
    try:
        from uq_perception.simulator.drive import Scenario, write_drives  # noqa: PLC0415
    except ImportError as error:
        fix = (
            "pip install open3d"
            if isinstance(error, ModuleNotFoundError)
            else f"apt-get install {SYSTEM_PACKAGES}"
        )
        raise InputError(f"the simulator cannot load Open3D ({error}); run: {fix}") from error
    write_drives(Scenario(**scenario), folder)
