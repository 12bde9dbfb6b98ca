"""What a learned policy sees. Training and the exported agent share this code."""

from typing import Annotated, Literal

import cv2
import numpy as np
from gymnasium import spaces
from pydantic import Field

from activeloc.agents.anl import ACTION_HISTORY, BELIEF_SHAPE, NeuralBelief
from activeloc.agents.protocol import Observed
from activeloc.core.arrays import Array
from activeloc.core.config import Options
from activeloc.envs.briefing import Briefing
from activeloc.envs.wrappers import echo_image, egocentric_camera_map, egocentric_world_map

Input = Literal[
    "camera_map", "world_map", "camera_uncertainty", "rgb", "depth", "echo", "motion", "belief"
]

PAPER_INPUTS: tuple[Input, ...] = ("camera_map", "world_map", "camera_uncertainty")

_NEEDS = {
    "camera_map": ("camera_map", "pose_estimate"),
    "world_map": ("world_map", "pose_estimate"),
    "motion": ("collided", "pose_estimate"),
    "belief": ("rgb", "depth", "collided"),
}
_POINT_GAINS = (4, 4, 4, 1, 1, 1)  # Map coordinates of what is near are small.
_SIZES = {  # The map's side and reach, the points, and an image's height and width.
    "small": (24, 0.5, 64, (24, 32)),
    "paper": (256, 1.0, 16384, (120, 160)),
}


class PolicySpec(Options):
    """`motion` is the last action, a collision and the estimate's quality. `belief` is ANL's."""

    inputs: Annotated[tuple[Input, ...], Field(min_length=1)] = PAPER_INPUTS
    size: Literal["small", "paper"] = "small"
    memory: bool = False
    belief_steps: Annotated[int, Field(ge=1)] = 30  # The fixed length of an episode with `belief`.

    @property
    def observations(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(name for each in self.inputs for name in _NEEDS.get(each, (each,)))
        )

    def input_space(self) -> spaces.Dict:
        side, _, points, image = _SIZES[self.size]
        shapes = {
            "camera_map": (side, side, 3),
            "world_map": (points, 6),
            "camera_uncertainty": (2,),
            "rgb": (*image, 3),
            "depth": (*image, 1),
            "echo": (*image, 3),
            "motion": (7,),
            "belief": BELIEF_SHAPE,
        }
        chosen: dict[str, tuple[int, ...]] = {name: shapes[name] for name in self.inputs}
        if "belief" in chosen:
            chosen["actions"] = (3 * ACTION_HISTORY,)
        return spaces.Dict({name: spaces.Box(-12, 12, shape) for name, shape in chosen.items()})


class PolicyInputs:
    """Turns one episode's observations into arrays of fixed shape, whatever the env's options."""

    def __init__(self, spec: PolicySpec, briefing: Briefing) -> None:
        self._spec, self._briefing = spec, briefing
        self.belief = NeuralBelief(briefing) if "belief" in spec.inputs else None

    def __call__(self, observation: Observed, last_action: int | None) -> dict[str, Array]:
        inputs: dict[str, Array] = {}
        for name in self._spec.inputs:
            if name == "belief" and self.belief:
                inputs |= self.belief.update(observation, last_action)
            else:
                inputs[name] = self._input(name, observation, last_action)
        return {name: np.asarray(value, np.float32) for name, value in inputs.items()}

    def _input(self, name: str, seen: Observed, last_action: int | None) -> Array:
        side, reach, points, (height, width) = _SIZES[self._spec.size]
        if name == "camera_map":
            return egocentric_camera_map(seen[name], seen["pose_estimate"], side, reach)
        if name == "world_map":
            # The few points that were just seen tell most. The rest are in random order.
            order = np.argsort(-seen[name][:, 4:].sum(axis=1), kind="stable")
            chosen = seen[name][np.resize(order[:points], points)]
            return egocentric_world_map(chosen, seen["pose_estimate"]) * _POINT_GAINS
        if name == "camera_uncertainty":
            return np.log(seen[name] / (0.05, 5.0) + 0.1) / 2
        if name == "motion":
            estimate = seen["pose_estimate"]
            actions = [last_action == action for action in range(3)]
            return np.array(
                [
                    *actions,
                    seen["collided"][0],
                    *estimate[6:],
                    self._briefing.is_plausible(estimate),
                ]
            )
        if name == "echo":
            image = echo_image(seen[name], self._briefing.config.echo.sample_rate)
        else:
            image = (
                seen[name] / np.float32(128) - 1
                if name == "rgb"
                else np.log(seen[name] + np.float32(0.3))
            )
        return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA).reshape(
            height, width, -1
        )
