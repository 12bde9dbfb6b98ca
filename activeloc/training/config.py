"""The options of `activeloc train`."""

from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from activeloc.agents.policy_spec import PAPER_INPUTS, Input, PolicySpec
from activeloc.core.config import Options, Share
from activeloc.envs.config import EnvConfig
from activeloc.tracking.config import USUAL_ACTIONS


class TaskConfig(Options):
    """The env that a policy trains in."""

    policy: PolicySpec = PolicySpec()
    scenes: tuple[str, ...] = ("train",)
    localizer: str = "forest"
    env: EnvConfig = EnvConfig(starts="hard")
    shaping: NonNegativeFloat = 0.0  # Reward for each step nearer to a view that localizes.
    reward_scale: PositiveFloat = 0.1

    @model_validator(mode="after")
    def _fit_policy_to_actions(self) -> Self:
        actions, inputs = self.env.actions, self.policy.inputs
        if actions == USUAL_ACTIONS != self.policy.actions:
            raise ValueError("A policy learns its env's actions, so set env.actions")
        if "belief" in inputs and actions != USUAL_ACTIONS:
            raise ValueError("ANL's belief knows only the actions forward, left and right")
        if self.env.stop == "agent" and actions == "continuous":
            raise ValueError("A policy does not learn to stop, so env.stop cannot be 'agent'")
        if {"look_up", "look_down"}.intersection(actions):
            inputs = tuple(dict.fromkeys((*inputs, "pitch")))
        vars(self)["policy"] = self.policy.replace(actions=actions, inputs=inputs)
        return self


class TrainConfig(TaskConfig):
    steps: NonNegativeInt = 2_000_000
    seed: NonNegativeInt = 0
    imitation_steps: NonNegativeInt = 0
    imitation_epochs: PositiveInt = 6
    learning_rate: PositiveFloat = 3e-4
    clip: PositiveFloat = 0.1
    discount: Share = 0.99
    gae_lambda: Share = 0.9
    entropy: NonNegativeFloat = 0.01
    batch: Annotated[int, Field(ge=32)] = 2048
    minibatch: Annotated[int, Field(ge=16)] = 256
    epochs: PositiveInt = 3
    runners: NonNegativeInt | None = (
        None  # Sampling processes; by default one a core. 0 samples in place.
    )
    envs_per_runner: PositiveInt = 16
    validation_scenes: tuple[str, ...] = ("home:15", "home:16", "home:17", "home:18")
    validation_episodes: NonNegativeInt = 25  # In each scene.
    validate_every: PositiveInt = 100_000

    @model_validator(mode="after")
    def _check_teacher(self) -> Self:
        if self.imitation_steps and self.env.actions != USUAL_ACTIONS:
            raise ValueError("The teacher knows only the default actions. Set imitation_steps=0")
        return self

    @property
    def task(self) -> TaskConfig:
        return self.subset(TaskConfig)


def _paper(inputs: tuple[Input, ...] = PAPER_INPUTS, **reward: float) -> dict[str, Any]:
    """The paper's reward, in its kind of scene."""
    return {
        "policy": {"inputs": inputs},
        "scenes": [f"lounge:{number}" for number in range(15)],
        "validation_scenes": [f"lounge:{number}" for number in range(15, 19)],
        "env": {"reward": {"slack": -0.1, **reward}},
        "reward_scale": 1.0,
    }


_REAL: dict[str, Any] = {
    "scenes": ("homes", "lounges", "homes", "buildings"),
    "localizer": "sequential",
    "env": {
        "conditions": "real",
        "floor_plan": "walls",
        "maps": {"spacing_m": 0.5},
        "stream": {"episodes": 50},
    },
    "discount": 0.97,
    "gae_lambda": 0.8,
    "clip": 0.2,
    "epochs": 4,
}
RECIPES: dict[str, dict[str, Any]] = {
    "ppo": _paper(),
    "ppo-full": _REAL
    | {
        "policy": {"inputs": ("camera_uncertainty", "probability", "guide", "planner", "motion")},
        "imitation_steps": 9000,
        "learning_rate": 2e-4,
        "entropy": 0.003,
    },
    "recurrent": _REAL
    | {
        "policy": {
            "inputs": (*PAPER_INPUTS, "depth", "belief_map", "probability", "motion"),
            "memory": True,
        },
        "shaping": 0.5,
        "learning_rate": 5e-4,
        "batch": 1024,
    },
    "no-exploration": _paper(exploration=0),
    "no-camera-map": _paper(PAPER_INPUTS[1:], exploration=0),
    "no-world-map": _paper(PAPER_INPUTS[::2], exploration=0),
    "anl": _paper(("belief",)) | {"env": {"starts": "random"}},
}
