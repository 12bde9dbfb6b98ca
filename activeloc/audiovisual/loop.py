"""Trains any of these networks, phase by phase, with checkpoints."""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import torch

from activeloc.audiovisual.muon import Muon
from activeloc.audiovisual.networks import Features, Network
from activeloc.audiovisual.sizes import Phase
from activeloc.audiovisual.views import Views
from activeloc.core.arrays import Array
from activeloc.core.parallel import progress
from activeloc.core.storage import CONFIG_FILE, read_stored, write_stored
from activeloc.core.tensors import (
    best_device,
    has_fast_bfloat16,
    minimize,
    moments_of,
    set_moments,
    set_weights,
    weights_and_moments,
    weights_of,
)

FeaturesOf = Callable[[Array], Features]

_FORMAT = ("activeloc-av-checkpoint", 1)
_BEST = "best/"
_PATIENCE = 8
_VALIDATED_BATCHES = 48
_WARM_UP, _WARM_UP_STEPS = 0.1, 50
_WEIGHT_DECAY = 0.05
_LEVEL_EPOCHS, _LEVEL_GAIN = 3, 0.005  # Validation is level when that many gain a lesser share.
_SETTLING_BATCHES = 40  # In which batch normalization forgets the statistics of other weights.


@dataclasses.dataclass(frozen=True)
class Objective:
    """What a network learns. An epoch is `count` samples."""

    views: Views | None
    count: int
    draw: Callable[[int, np.random.Generator], Iterator[Array]]  # An epoch's batches of a size.
    loss: Callable[[Array, FeaturesOf], torch.Tensor]
    is_symmetric: bool = False  # Whether the loss holds in the mirror image of a batch.


def shuffled(samples: Array) -> Callable[[int, np.random.Generator], Iterator[Array]]:
    def draw(batch: int, rng: np.random.Generator) -> Iterator[Array]:
        yield from np.array_split(rng.permutation(samples), max(len(samples) // batch, 1))

    return draw


class Epoch(NamedTuple):
    """One point of a learning curve."""

    phase: int
    loss: float
    validation: float | None


def train(
    network: Network,
    objective: Objective,
    phases: Sequence[Phase],
    label: str,
    seed: int = 0,
    checkpoint: Path | None = None,
    validation: Objective | None = None,
) -> list[Epoch]:
    """Gives the learning curve. A `checkpoint` is written each epoch, and resumed from.

    With `validation`, a phase ends when that stops improving, and keeps its best weights.
    """
    network.to(best_device(), memory_format=torch.channels_last)
    reached, curve, best = (0, 0), [], {}
    moments: dict[str, Array] = {}
    if checkpoint and (checkpoint / CONFIG_FILE).exists():
        stored, arrays = read_stored(checkpoint, _FORMAT)
        best = {
            name[len(_BEST) :]: arrays.pop(name) for name in [*arrays] if name.startswith(_BEST)
        }
        weights, moments = weights_and_moments(arrays)
        set_weights(network, weights)
        reached = stored["phase"], stored["epochs"]
        curve = [Epoch(*each) for each in stored.get("curve", ())]
    for number, phase in list(enumerate(phases))[reached[0] :]:
        optimizer, first = _optimizer(network, phase), 0
        if number == reached[0] and moments:
            set_moments(optimizer, moments)
            first = reached[1]
        features_of = _features(network, objective, phase)
        validate = _validator(network, validation, phase) if validation else lambda: None
        steps = max(objective.count // phase.batch, 1)
        total = math.ceil(phase.epochs * steps)
        schedule = torch.optim.lr_scheduler.LambdaLR(
            optimizer, functools.partial(_rate_share, network, phase, first * steps, total)
        )
        for epoch in progress(range(first, math.ceil(phase.epochs)), label):
            if _has_levelled(_validations(curve, number), phase):
                break
            rng = np.random.default_rng([seed, number, epoch])
            count = min(steps, total - epoch * steps)
            batches = list(itertools.islice(objective.draw(phase.batch, rng), count))
            losses = functools.partial(_losses, objective, features_of, rng)
            with _Average(network, optimizer, phase.is_steady) as average:
                loss = minimize(optimizer, losses(batches), count, "Epoch", schedule)
                average.adopt(losses(batches[:_SETTLING_BATCHES]))
                curve.append(Epoch(number, round(loss, 4), validate()))
                seen = _validations(curve, number)
                if seen[-1] == min(seen) if seen else phase.is_steady:
                    best = weights_of(network)
            if checkpoint:
                state = weights_of(network) | moments_of(optimizer)
                state |= {_BEST + name: each for name, each in best.items()}
                reached_now = {"phase": number, "epochs": epoch + 1, "curve": curve}
                write_stored(checkpoint, _FORMAT, reached_now, state)
        if best:
            set_weights(network, best)
    network.eval().requires_grad_(False)
    return curve


class _Average:
    """The mean weights of an epoch. They lack the noise of a high rate, as if it had decayed.

    A rate that does decay flattens any curve, and so hides whether more epochs would gain.
    """

    def __init__(self, network: Network, optimizer: torch.optim.Optimizer, is_used: bool) -> None:
        self._network, self._steps = network, 0
        self._learning = optimizer.param_groups[0]["params"] if is_used else []
        self._sums = [torch.zeros_like(each) for each in self._learning]
        self._hook = optimizer.register_step_post_hook(self._add)
        self._last: dict[str, Array] = {}

    def _add(self, *_: object) -> None:
        self._steps += 1
        for total, weights in zip(self._sums, self._learning, strict=True):
            total += weights.detach()

    @torch.no_grad()
    def adopt(self, losses: Iterator[torch.Tensor]) -> None:
        """Until the block ends. Computing the losses renews the batch statistics."""
        if self._learning and self._steps:
            self._last = weights_of(self._network)
            for total, weights in zip(self._sums, self._learning, strict=True):
                weights.copy_(total / self._steps)
            list(losses)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._hook.remove()
        if self._last:
            set_weights(self._network, self._last)


def _validations(curve: Sequence[Epoch], phase: int) -> list[float]:
    return [
        each.validation for each in curve if each.phase == phase and each.validation is not None
    ]


def _has_levelled(losses: list[float], phase: Phase) -> bool:
    if phase.is_steady:
        return min(losses, default=0) > (1 - _LEVEL_GAIN) * min(
            losses[:-_LEVEL_EPOCHS], default=math.inf
        )
    return bool(losses) and losses[::-1].index(min(losses)) > max(_PATIENCE, phase.epochs / 4)


def _validator(network: Network, validation: Objective, phase: Phase) -> Callable[[], float]:
    features_of = _features(network, validation, phase)

    def validate() -> float:
        network.eval()
        rng = np.random.default_rng(0)
        losses = _losses(validation, features_of, rng, validation.draw(phase.batch, rng))
        batches = min(validation.count // phase.batch + 1, _VALIDATED_BATCHES)
        with torch.no_grad():
            mean = torch.stack(list(itertools.islice(losses, batches))).mean().item()
        _start_learning(network, phase)
        return round(mean, 4)

    return validate


def _losses(
    objective: Objective,
    features_of: Callable[[Array, np.random.Generator], Features],
    rng: np.random.Generator,
    batches: Iterable[Array],
) -> Iterator[torch.Tensor]:
    for samples in batches:
        with mixed_precision():
            loss = objective.loss(samples, lambda rows: features_of(rows, rng))
        yield loss


def mixed_precision() -> torch.autocast:
    device = best_device()
    return torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bfloat16(device))


def _start_learning(network: Network, phase: Phase) -> None:
    network.train().requires_grad_(True)
    for sense, trunk in network.trunks.items():
        trunk.train(sense in phase.tuned).requires_grad_(sense in phase.tuned)


def _optimizer(network: Network, phase: Phase) -> torch.optim.Optimizer:
    _start_learning(network, phase)
    learning = [each for each in network.parameters() if each.requires_grad]
    if phase.is_steady:
        return Muon(learning, phase.learning_rate, _WEIGHT_DECAY)
    if network.size.is_paper:
        return torch.optim.Adam(learning, phase.learning_rate, weight_decay=5e-4)
    return torch.optim.AdamW(learning, phase.learning_rate, weight_decay=_WEIGHT_DECAY, fused=True)


def _rate_share(network: Network, phase: Phase, first: int, total: int, step: int) -> float:
    """Constant in the paper. A short run needs a high rate, and so a warm-up and a decay."""
    if phase.is_steady:
        return min((first + step + 1) / min(_WARM_UP_STEPS, total), 1)
    done = (first + step + 0.5) / total
    return 1.0 if network.size.is_paper else min(done / _WARM_UP, (1 - done) / (1 - _WARM_UP))


def _features(
    network: Network, objective: Objective, phase: Phase
) -> Callable[[Array, np.random.Generator], Features]:
    """A frozen trunk's features are computed once."""
    columns = objective.views.columns if objective.views else {}
    tuned = {sense: trunk.readings(columns) for sense, trunk in network.trunks.items()}
    with mixed_precision():
        fixed = {
            sense: trunk.encode(tuned.pop(sense))
            for sense, trunk in network.trunks.items()
            if sense not in phase.tuned
        }
    mirrors = objective.is_symmetric and network.reads_envelopes

    def features_of(rows: Array, rng: np.random.Generator) -> Features:
        features = {sense: each[rows] for sense, each in fixed.items()}
        for sense, readings in tuned.items():
            trunk, chosen = network.trunks[sense], readings[rows]
            if mirrors and sense == "echo" and rng.random() < 0.5:
                chosen = trunk.mirrored(chosen)
            features[sense] = trunk(trunk.prepare(chosen))
        return features

    return features_of
