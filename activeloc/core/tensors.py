"""What all the PyTorch code shares. It needs the extra `learn`."""

import contextlib
import functools
import itertools
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.core.extras import import_torch
from activeloc.core.parallel import progress

import_torch()

import torch  # noqa: E402

_MOMENTS = "optimizer/"


def best_device() -> torch.device:
    """A variable chooses it, so that worker processes agree."""
    return _device(os.environ.get("ACTIVELOC_DEVICE", ""))


@functools.cache
def _device(name: str) -> torch.device:
    try:
        return torch.empty(
            0, device=name or ("cuda" if torch.cuda.is_available() else "cpu")
        ).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ConfigError(f"PyTorch cannot use the device {name!r}: {error}") from error


def has_fast_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu._is_avx512_bf16_supported())


def on_device(values: Any) -> torch.Tensor:
    """A float32 copy."""
    return torch.tensor(values, dtype=torch.float32, device=best_device())


def weights_of(network: torch.nn.Module) -> dict[str, Array]:
    return {name: each.detach().cpu().numpy().copy() for name, each in network.state_dict().items()}


def set_weights(network: torch.nn.Module, weights: Mapping[str, Array]) -> None:
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def moments_of(optimizer: torch.optim.Optimizer) -> dict[str, Array]:
    """Its state, under names that no weight has."""
    return {
        f"{_MOMENTS}{parameter}/{name}": each.cpu().numpy().copy()
        for parameter, state in optimizer.state_dict()["state"].items()
        for name, each in state.items()
    }


def set_moments(optimizer: torch.optim.Optimizer, moments: Mapping[str, Array]) -> None:
    state: dict[int, dict[str, Any]] = {}
    parameters = optimizer.param_groups[0]["params"]
    for key, moment in moments.items():
        _, number, name = key.split("/")
        values = torch.tensor(moment)
        if moment.ndim:  # A fused optimizer takes its state to lie in memory as the weights do.
            values = torch.empty_like(parameters[int(number)]).copy_(values)
        state.setdefault(int(number), {})[name] = values
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def weights_and_moments(arrays: Mapping[str, Array]) -> tuple[dict[str, Array], dict[str, Array]]:
    moments = {name: each for name, each in arrays.items() if name.startswith(_MOMENTS)}
    return {name: each for name, each in arrays.items() if name not in moments}, moments


def minimize(
    optimizer: torch.optim.Optimizer,
    losses: Iterable[torch.Tensor],
    steps: int,
    label: str,
    schedule: torch.optim.lr_scheduler.LRScheduler | None = None,
) -> float:
    """The one training loop: a step for each loss, which a generator computes when it is asked.

    Gradients are clipped, and one that is not finite is passed over. Gives the mean loss.
    """
    # A list of the losses would pin the freed buffers between them: gigabytes, in a long run.
    total, count = 0.0, 0
    for loss in progress(itertools.islice(losses, steps), label, steps):
        optimizer.zero_grad()
        loss.backward()
        if torch.nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], 1.0).isfinite():
            optimizer.step()
        if schedule:
            schedule.step()
        total, count = total + loss.item(), count + 1
    return total / count if count else math.nan


@contextlib.contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    """For making networks, which draw from the CPU's global generator. The user's is restored.

    `torch.manual_seed` would also reseed every GPU's.
    """
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        yield
