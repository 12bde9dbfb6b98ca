"""The shipped policies' encoder, for a policy of any RL library. It needs the extra `learn`."""

import math
from typing import Any

from activeloc.agents.flat import flat_space
from activeloc.agents.policy_spec import PolicySpec
from activeloc.core.errors import ConfigError
from activeloc.core.extras import import_torch

import_torch()

from activeloc.agents.network import Encoder  # noqa: E402


class FlatEncoder(Encoder):
    """From the vectors of `FlatObservation` to `features_dim` features. `spec` is that wrapper's.

    It serves as Stable-Baselines3's `features_extractor_class` as it is.
    """

    def __init__(self, observation_space: Any, **spec: Any) -> None:
        policy = PolicySpec(**spec)
        if observation_space.shape != flat_space(policy).shape:
            raise ConfigError("Give the encoder the inputs and the size that the wrapper has.")
        super().__init__(policy.input_shapes(), policy.size)
        self.features_dim = self.width

    def forward(self, vectors: Any) -> Any:
        parts = vectors.split([*map(math.prod, self.shapes.values())], dim=-1)
        named = zip(self.shapes.items(), parts, strict=True)
        return self.encode({name: part.unflatten(-1, shape) for (name, shape), part in named})
