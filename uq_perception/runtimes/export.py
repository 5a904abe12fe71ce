"""A network with its taps as an ONNX file, exported once and cached."""

import logging
import warnings
from pathlib import Path

import torch

from uq_perception.core.cache import atomically, cache_path
from uq_perception.runtimes.network import Network

INPUT = "input"

_OPSET = 18  # the oldest that torch's exporter writes, for the sake of older TensorRT versions
_EXPORT_VERSION = 1  # raise when a family's graph changes while its weights do not

log = logging.getLogger(__name__)


def exported(network: Network) -> Path:
    path = cache_path("onnx", (network.digest, network.outputs, _OPSET, _EXPORT_VERSION), ".onnx")
    if path.exists():
        return path
    log.info("Exporting a network to ONNX. This happens once and can take a minute.")
    sides = None
    if step := network.side_step:
        rows, columns = (torch.export.Dim(name, min=2, max=512) for name in ("rows", "columns"))
        sides = ({2: step * rows, 3: step * columns},)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with atomically(path) as partial, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporter's notes on its own deprecations
        torch.onnx.export(
            network,
            (torch.zeros(network.example),),
            partial,
            input_names=[INPUT],
            output_names=network.outputs,
            opset_version=_OPSET,
            dynamo=True,
            dynamic_shapes=sides,
            external_data=False,
            verbose=False,
        )
    return path
