"""The self-check: no runtime is used before it has agreed with the network in FP32 on the CPU."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from uq_perception.core.cache import atomically, cache_path
from uq_perception.core.errors import InferenceError, InputError
from uq_perception.runtimes.choose import reference_for
from uq_perception.runtimes.devices import hardware
from uq_perception.runtimes.export import EXPORT_VERSION
from uq_perception.runtimes.network import Blueprint, Runtime

Outputs = tuple[Tensor, ...]

_CHECK_VERSION = 1  # raise with any change to the probes, the gaps or their limits
_PASSED = "passed"
_OUTPUT_GAP = 0.1

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Gap:
    """How far something is from the reference."""

    name: str
    size: float
    limit: float

    @property
    def is_small(self) -> bool:
        return self.size <= self.limit

    def __str__(self) -> str:
        return f"{self.name}: {self.size:.3g} (limit {self.limit:g})"


@dataclass(frozen=True)
class Probe:
    """A network input of one frame, and the gaps in what follows from two sets of outputs."""

    x: Tensor
    gaps: Callable[[Outputs, Outputs], list[Gap]]


class CheckedRuntime:
    """Runs each input shape on the first of `runtimes` that passes. Verdicts are cached.

    `refusals` says why others were passed over.
    """

    def __init__(
        self,
        title: str,
        blueprint: Blueprint,
        runtimes: list[Runtime],
        device: torch.device,
        probe: Callable[[], Probe],
    ) -> None:
        self._device = device
        self.refusals: dict[str, str] = {}
        self._title, self._blueprint, self._probe = title, blueprint, probe
        self._runtimes, self._loaded = runtimes, set[Runtime]()
        self._chosen: dict[tuple[int, ...], Runtime] = {}
        self._first = self._choose(())

    @property
    def name(self) -> str:
        return " and ".join(dict.fromkeys(r.name for r in self._chosen.values() or [self._first]))

    def __call__(self, x: Tensor) -> Outputs:
        if not self._first.per_shape:
            return self._first(x)
        if (shape := tuple(x.shape)) not in self._chosen:
            self._chosen[shape] = self._choose(shape)
        return self._chosen[shape](x)

    def measure(self) -> list[Gap]:
        """Check what is in use once more, whatever the cache says."""
        in_use = self._chosen or {(): self._first}
        return [gap for shape, runtime in in_use.items() for gap in self._gaps(runtime, shape)]

    def _choose(self, shape: tuple[int, ...]) -> Runtime:
        """With no shape yet, a runtime that builds engines need only load."""
        for runtime in list(self._runtimes):
            try:
                if runtime not in self._loaded:
                    runtime.load()
                    self._loaded.add(runtime)
                if runtime.per_shape and not shape:
                    return runtime
                reason = self._verdict(runtime, shape if runtime.per_shape else ())
            except (InputError, PermissionError):
                raise
            except Exception as error:  # noqa: BLE001  (each library has errors of its own)
                reason = " ".join(str(error).split())[:500] or type(error).__name__
            if reason == _PASSED:
                log.info("%s: %s", self._title, runtime.name)
                return runtime
            log.warning("%s: not using %s: %s", self._title, runtime.name, reason)
            self.refusals[runtime.name] = reason
            self._runtimes.remove(runtime)
            self._loaded.discard(runtime)
        reasons = "; ".join(f"{name}: {reason}" for name, reason in self.refusals.items())
        raise InferenceError(f"no runtime can run the {self._title} network. {reasons}")

    def _verdict(self, runtime: Runtime, shape: tuple[int, ...]) -> str:
        if runtime.name == reference_for(self._blueprint).name:
            return _PASSED
        versions = (runtime.version(shape), EXPORT_VERSION, _CHECK_VERSION)
        key = (self._blueprint.digest, runtime.name, versions, hardware(self._device))
        path = cache_path("checks", key, ".txt")
        if not path.exists():
            wide = "; ".join(str(gap) for gap in self._gaps(runtime, shape) if not gap.is_small)
            with atomically(path) as partial:
                partial.write_text(f"it differs from FP32 in {wide}" if wide else _PASSED)
        return path.read_text()

    @torch.inference_mode()
    def _gaps(self, runtime: Runtime, shape: tuple[int, ...]) -> list[Gap]:
        if runtime.name == reference_for(self._blueprint).name:
            return []
        probe = self._probe()
        batch, _, *sides = shape or probe.x.shape
        x = torch.nn.functional.interpolate(probe.x, sides, mode="bilinear")
        reference = reference_for(self._blueprint)
        reference.load()
        expected = tuple(output.to(self._device) for output in reference(x.cpu()))
        # Last in its batch and behind other frames, which must not leak into it.
        outputs = runtime(torch.cat([x.flip(-1)] * (batch - 1) + [x]))
        if broken := sum(int((~output.isfinite()).sum()) for output in outputs):
            return [Gap("outputs that are not finite", broken, 0)]
        found = tuple(output[-len(output) // batch :] for output in outputs)
        worst = max(_relative_gap(*pair) for pair in zip(found, expected, strict=True))
        return [Gap("outputs", worst, _OUTPUT_GAP), *probe.gaps(found, expected)]


def _relative_gap(found: Tensor, expected: Tensor) -> float:
    return float(
        (found - expected).float().abs().mean() / expected.float().abs().mean().clamp(min=1e-12)
    )
