"""Trained policies: stored as safetensors and JSON, and run without Ray."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from activeloc.agents.actions import Action
from activeloc.agents.network import PolicyNetwork
from activeloc.agents.policy_inputs import PolicyInputs
from activeloc.agents.policy_spec import PolicySpec
from activeloc.agents.protocol import Answer, Observed, StepAgent
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError, StorageError
from activeloc.core.storage import read_stored, write_stored
from activeloc.core.tensors import seeded, set_weights

_FORMAT = ("activeloc-policy", 2)


def new_network(spec: PolicySpec, seed: int = 0) -> PolicyNetwork:
    with seeded(seed):
        return PolicyNetwork(spec.input_shapes(), spec.action_space, spec.size, spec.memory)


def save_policy(
    folder: str | Path,
    spec: PolicySpec,
    weights: Mapping[str, Array],
    provenance: Mapping[str, Any],
) -> None:
    write_stored(folder, _FORMAT, {"policy": spec.model_dump(), "provenance": provenance}, weights)


def read_policy(folder: str | Path) -> tuple[PolicySpec, PolicyNetwork]:
    options, weights = read_stored(folder, _FORMAT)
    try:
        spec = PolicySpec(**options["policy"])
        network = new_network(spec)
        set_weights(network, weights)
    except (KeyError, TypeError, RuntimeError) as error:
        raise StorageError(
            f"The weights in {folder} do not fit the policy that it describes."
        ) from error
    if not all(np.isfinite(each).all() for each in weights.values()):
        raise StorageError(f"The weights in {folder} are not finite.")
    return spec, network


def load_policy(folder: str | Path, **options: Any) -> PolicyAgent:
    return policy_agent(*read_policy(folder), **options)


def policy_agent(spec: PolicySpec, network: PolicyNetwork, **options: Any) -> PolicyAgent:
    if spec.actions == "continuous":
        return ContinuousAgent(spec, network, **options)
    return (BeliefAgent if "belief" in spec.inputs else PolicyAgent)(spec, network, **options)


class PolicyAgent(StepAgent):
    """Samples its actions, as in training. Always taking the likeliest one can loop for ever."""

    def __init__(self, spec: PolicySpec, network: PolicyNetwork, seed: int = 0) -> None:
        super().__init__(seed)
        self.spec, self.network, self.observations = spec, network.eval(), spec.observations
        self.moves = () if spec.actions == "continuous" else spec.actions

    def begin(self) -> None:
        self._inputs = PolicyInputs(self.spec, self.briefing, self.rng)
        self._state: torch.Tensor | None = None
        self._action: Any = None

    def choose(self, observation: Observed) -> int | str:
        shares = self.probabilities(self._inputs(observation, self._action)).cumsum()
        name = self.moves[np.searchsorted(shares[:-1], self.rng.random())]
        self._action = self.actions.encode(name)
        return name

    def probabilities(self, inputs: Mapping[str, Array]) -> Array:
        """Of each action. This advances the policy's memory."""
        return self._logits(inputs).softmax(dim=0).numpy()

    @torch.inference_mode()
    def _logits(self, inputs: Mapping[str, Array]) -> torch.Tensor:
        batch = {name: torch.from_numpy(value)[None, None] for name, value in inputs.items()}
        features, self._state = self.network(batch, self._state)
        return self.network.logits(features[0, 0])


class ContinuousAgent(PolicyAgent):
    def begin(self) -> None:
        if not self.actions.is_continuous:
            raise ConfigError("This policy was trained with actions='continuous', and needs them.")
        super().begin()

    def act(self, observation: Observed) -> Array:
        means, log_deviations = self._logits(self._inputs(observation, self._action)).view(2, -1)
        move = self.rng.normal(means.numpy(), log_deviations.exp().numpy()).clip(-1, 1)
        self._action = np.append(move, [-1] * self.actions.can_stop).astype(np.float32)
        return self._action


class BeliefAgent(PolicyAgent):
    """ANL: it moves for a fixed number of steps, and answers with the likeliest grid pose."""

    stop = "agent"

    def begin(self) -> None:
        super().begin()
        self._steps = -1

    def choose(self, observation: Observed) -> int | str:
        self._steps += 1
        action = super().choose(observation)
        is_over = self._steps >= min(self.spec.belief_steps, self.briefing.config.max_steps - 1)
        return Action.STOP if is_over else action

    def answer(self) -> Answer:
        belief = self._inputs.belief
        return Answer(belief.likeliest_pose() if belief else None, self._steps)
