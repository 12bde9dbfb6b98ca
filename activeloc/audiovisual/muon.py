"""Muon (Jordan et al., 2024): momentum whose matrices are made nearly orthogonal.

PyTorch's takes neither convolutions nor vectors, and a checkpoint holds one optimizer.
"""

from collections.abc import Iterable

import torch

from activeloc.core.tensors import has_fast_bfloat16

_MOMENTUM, _SQUARES_MOMENTUM = 0.9, 0.99
_NEWTON_SCHULZ, _ITERATIONS = (3.4445, -4.775, 2.0315), 5
_ADAMS_RMS = 0.2  # Of its usual update. At the same size, both share one rate.
_NARROWEST = 16


class Muon(torch.optim.Optimizer):
    """What is no wide matrix, as a bias or a last layer, has its steps scaled as in Adam."""

    def __init__(self, parameters: Iterable[torch.Tensor], rate: float, decay: float) -> None:
        super().__init__(parameters, {"lr": rate, "weight_decay": decay})

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weights in group["params"]:
            if weights.grad is not None:
                weights.mul_(1 - group["lr"] * group["weight_decay"])
                weights.sub_(self._update(weights, weights.grad), alpha=group["lr"])

    def _update(self, weights: torch.Tensor, gradient: torch.Tensor) -> torch.Tensor:
        is_matrix = min(len(weights), weights[0].numel()) >= _NARROWEST if weights.ndim else False
        if not (state := self.state[weights]):
            state["mean"] = torch.zeros_like(weights)
            if not is_matrix:
                state["squares"] = gradient.square()
        mean = state["mean"].lerp_(gradient, 1 - _MOMENTUM)
        if is_matrix:
            ahead = gradient.lerp(mean, _MOMENTUM).flatten(1)
            return orthogonal(ahead).view(weights.shape) * (_ADAMS_RMS * max(ahead.shape) ** 0.5)
        return mean / (
            state["squares"].lerp_(gradient.square(), 1 - _SQUARES_MOMENTUM).sqrt() + 1e-8
        )


def orthogonal(matrix: torch.Tensor) -> torch.Tensor:
    """With the same singular vectors, and singular values of about 1."""
    if len(matrix) > matrix.shape[1]:
        return orthogonal(matrix.T).T.contiguous()
    found = matrix / (matrix.norm() + 1e-12)
    found = found.bfloat16() if has_fast_bfloat16(matrix.device) else found
    first, third, fifth = _NEWTON_SCHULZ
    for _ in range(_ITERATIONS):
        gram = found @ found.T
        found = found.addmm(gram.addmm(gram, gram, beta=third, alpha=fifth), found, beta=first)
    return found.float()
