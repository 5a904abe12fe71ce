"""The optimisation loop that both of our networks use."""

from collections.abc import Callable
from pathlib import Path

import torch
from numpy.random import Generator, default_rng
from torch import Tensor, nn

from uq_perception.core.cache import atomically
from uq_perception.core.errors import InferenceError
from uq_perception.core.progress import progress
from uq_perception.runtimes.devices import reduced_precision

_CHECKPOINT_STEPS = 250


def optimise(
    module: nn.Module,
    loss_of_batch: Callable[[Generator], Tensor],
    *,
    steps: int,
    learning_rate: float,
    checkpoint: Path,
    title: str,
) -> None:
    """AdamW on a one-cycle schedule. Goes on from `checkpoint` if that exists."""
    device = next(module.parameters()).device
    module.train().requires_grad_(True).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(module.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, learning_rate, total_steps=steps)
    parts: dict[str, nn.Module | torch.optim.Optimizer | torch.optim.lr_scheduler.LRScheduler]
    parts = {"module": module, "optimiser": optimiser, "schedule": schedule}
    if checkpoint.exists():
        for name, state in torch.load(checkpoint, device, weights_only=True).items():
            parts[name].load_state_dict(state)

    # FP16 would need loss scaling, so only BF16 is used.
    bf16 = reduced_precision(device) == torch.bfloat16
    for step in progress(range(schedule.last_epoch, steps), title):
        with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
            loss = loss_of_batch(default_rng(step))
        if not loss.isfinite():
            raise InferenceError(f"{title}: the loss is not finite at step {step}")
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(module.parameters(), 10.0)
        optimiser.step()
        schedule.step()
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == steps:
            with atomically(checkpoint) as partial:
                torch.save({name: part.state_dict() for name, part in parts.items()}, partial)
    module.eval().requires_grad_(False)
