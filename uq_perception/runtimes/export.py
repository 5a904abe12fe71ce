"""A network with its taps as an ONNX file, exported once and cached."""

import logging
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from uq_perception.core.cache import atomically, cache_path
from uq_perception.runtimes.network import TRUNK_OUTPUT, Blueprint, Network

EXPORT_VERSION = 3  # raise when a family's graph or `mixed` changes

_OPSET = 18  # the oldest that torch's exporter writes, for the sake of older TensorRT versions

log = logging.getLogger(__name__)


def exported(blueprint: Blueprint, precision: torch.dtype = torch.float32) -> Path:
    """Ours are for any batch and, where the network allows it, any sides."""
    path = cache_path("onnx", (blueprint.digest, precision, _OPSET, EXPORT_VERSION), ".onnx")
    if not path.exists():
        write = _export if precision == torch.float32 else partial(_reduce, precision=precision)
        with atomically(path) as unfinished, torch.inference_mode(False):
            write(blueprint, unfinished)
    return path


def _reduce(blueprint: Blueprint, path: Path, precision: torch.dtype) -> None:
    import onnx  # noqa: PLC0415  (a warm start never needs it)

    from uq_perception.runtimes.mixed import with_reduced_trunk  # noqa: PLC0415

    onnx.save(with_reduced_trunk(onnx.load(exported(blueprint)), precision), path)


def _export(blueprint: Blueprint, path: Path) -> None:
    if blueprint.write is not None:
        blueprint.write(path)
        return
    network = blueprint.folded()
    log.info("Exporting a network to ONNX. This happens once and can take a minute.")
    sides: dict[int, Any] = {0: torch.export.Dim("batch", max=64)}
    if step := network.side_step:
        rows, columns = (torch.export.Dim(name, min=2, max=512) for name in ("rows", "columns"))
        sides |= {2: step * rows, 3: step * columns}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the exporter's notes on its own deprecations
        program = torch.onnx.export(
            _WithTrunkOutput(network).eval(),
            (torch.zeros(2, *network.example),),
            input_names=["input"],
            output_names=[*network.outputs, *[TRUNK_OUTPUT] * (network.neck is not None)],
            opset_version=_OPSET,
            dynamo=True,
            dynamic_shapes=(sides,),
            verbose=False,
        )
    assert program is not None
    del program.model.graph.outputs[len(network.outputs) :]  # only its name was wanted
    _drop_nan_guards(program.model)
    program.save(path, external_data=False)


class _WithTrunkOutput(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        features = self.network.trunk(x)
        outputs = self.network.after_trunk(features)
        return outputs if self.network.neck is None else (*outputs, features)


def _drop_nan_guards(model: Any) -> None:
    """The exporter zeroes NaNs after each attention. That hides overflow, and defeats fusion."""
    from onnxscript import rewriter  # noqa: PLC0415  (a warm start never needs it)

    rule = rewriter.pattern.RewriteRule(
        lambda op, x, zero: op.Where(op.IsNaN(x), zero, x), lambda op, x, zero: op.Identity(x)
    )
    rewriter.rewrite(model, [rule])
