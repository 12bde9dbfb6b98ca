"""The policy network: a branch for each input, an MLP, and optionally a GRU."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import torch
from gymnasium import spaces
from torch import nn

FEATURES = 64
_WIDTHS = {  # Of the convolutions, of the PointNet, and of the MLP.
    "small": ((16, 32, 32), (32, 64), 128),
    "paper": ((32, 64, 64, 64, 64), (64, 128, 256), 256),
}


def _stack(*layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(*itertools.chain.from_iterable((layer, nn.ReLU()) for layer in layers))


class _ImageBranch(nn.Module):
    """Strided convolutions over (H, W, C)."""

    def __init__(self, shape: tuple[int, ...], widths: tuple[int, ...]) -> None:
        super().__init__()
        self.convolutions = _stack(
            *(nn.Conv2d(a, b, 3, 2, 1) for a, b in itertools.pairwise((shape[2], *widths)))
        )
        cells = math.prod(math.ceil(side / 2 ** len(widths)) for side in shape[:2])
        self.head = _stack(nn.Linear(cells * widths[-1], FEATURES))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.head(self.convolutions(images.permute(0, 3, 1, 2)).flatten(1))


class _PointBranch(nn.Module):
    """PointNet over (N, C)."""

    def __init__(self, shape: tuple[int, ...], widths: tuple[int, ...]) -> None:
        super().__init__()
        self.each = _stack(*(nn.Linear(a, b) for a, b in itertools.pairwise((shape[1], *widths))))
        self.head = _stack(nn.Linear(widths[-1], FEATURES))

    def forward(self, points: torch.Tensor) -> torch.Tensor:
        return self.head(self.each(points).max(dim=1).values)


class Encoder(nn.Module):
    """An input of three axes gets a CNN, one of two a PointNet, and a vector an MLP."""

    def __init__(self, shapes: Mapping[str, tuple[int, ...]], size: str = "small") -> None:
        super().__init__()
        convolutions, pointnet, self.width = _WIDTHS[size]
        self.shapes = dict(sorted(shapes.items()))
        self.branches = nn.ModuleDict()
        for name, shape in self.shapes.items():
            if len(shape) == 3:
                self.branches[name] = _ImageBranch(shape, convolutions)
            elif len(shape) == 2:
                self.branches[name] = _PointBranch(shape, pointnet)
            else:
                self.branches[name] = _stack(
                    nn.Linear(shape[0], FEATURES), nn.Linear(FEATURES, FEATURES)
                )
        self.trunk = _stack(
            nn.Linear(FEATURES * len(shapes), self.width), nn.Linear(self.width, self.width)
        )
        for layer in self.modules():
            if isinstance(layer, nn.Linear | nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")

    def encode(self, inputs: Mapping[str, torch.Tensor]) -> torch.Tensor:
        features = []
        for name, shape in self.shapes.items():
            batch = inputs[name].shape[: -len(shape)]
            features.append(
                self.branches[name](inputs[name].reshape(-1, *shape).float()).reshape(*batch, -1)
            )
        return self.trunk(torch.cat(features, dim=-1))


class PolicyNetwork(Encoder):
    def __init__(
        self,
        shapes: Mapping[str, tuple[int, ...]],
        actions: spaces.Space[Any],
        size: str = "small",
        memory: bool = False,
    ) -> None:
        super().__init__(shapes, size)
        self.memory = nn.GRU(self.width, self.width, batch_first=True) if memory else None
        # For continuous actions, the logits are a Gaussian's means and then its log deviations.
        outputs = spaces.flatdim(actions) * (2 if isinstance(actions, spaces.Box) else 1)
        self.logits, self.value = nn.Linear(self.width, outputs), nn.Linear(self.width, 1)
        with torch.no_grad():  # An untrained policy acts at random.
            self.logits.weight *= 0.01

    def forward(
        self, inputs: Mapping[str, torch.Tensor], state: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor | None]:
        """The heads' features, and the next state. With memory, inputs are (B, T, ...)."""
        joined = self.encode(inputs)
        if self.memory is None:
            return joined, None
        recalled, state = self.memory(joined, None if state is None else state[None].contiguous())
        return joined + recalled, state[0]
