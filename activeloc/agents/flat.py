"""A policy's inputs as one vector, for RL libraries, and the agent that such a policy makes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

from activeloc.agents.policy_inputs import PolicyInputs
from activeloc.agents.policy_spec import PolicySpec
from activeloc.agents.protocol import BaseAgent, Observed
from activeloc.core.arrays import Array
from activeloc.tracking.briefing import Briefing
from activeloc.tracking.config import StopRule


def flat_space(spec: PolicySpec) -> spaces.Box:
    space: Any = spaces.flatten_space(spec.input_space())
    return space


class FlatInputs:
    """For one episode. The inputs follow one another by their names' order in the alphabet."""

    def __init__(self, spec: PolicySpec, briefing: Briefing) -> None:
        self._inputs = PolicyInputs(spec, briefing, np.random.default_rng(0))

    def __call__(self, observation: Observed, last_action: Any = None) -> Array:
        inputs = self._inputs(observation, last_action)
        return np.concatenate([inputs[name].ravel() for name in sorted(inputs)])


class FlatAgent(BaseAgent):
    """Runs a function from the vector of `FlatObservation` to an action, in the benchmark too.

    `spec` is what the wrapper had, and `stop` what its env had.
    """

    def __init__(
        self, policy: Callable[[Array], Any], stop: StopRule = "verified", **spec: Any
    ) -> None:
        super().__init__()
        self._policy, self._spec = policy, PolicySpec(**spec)
        self.stop, self.observations = stop, self._spec.observations

    @staticmethod
    def observations_for(**spec: Any) -> tuple[str, ...]:
        """Those that the inputs are made from. An env that has no others is faster."""
        return PolicySpec(**spec).observations

    def begin(self) -> None:
        self._inputs, self._action = FlatInputs(self._spec, self.briefing), None

    def act(self, observation: Observed) -> Any:
        self._action = self._policy(self._inputs(observation, self._action))
        return self._action
