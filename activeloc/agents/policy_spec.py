"""Which inputs a learned policy has, and their shapes."""

from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field

from activeloc.agents import guide
from activeloc.agents.planner import Planner
from activeloc.core.config import Options
from activeloc.mapping.scan import BEAMS
from activeloc.tracking.config import USUAL_ACTIONS, Actions

Input = Literal[
    "camera_map",
    "world_map",
    "camera_uncertainty",
    "rgb",
    "depth",
    "echo",
    "motion",
    "guide",
    "planner",
    "belief",
    "belief_map",
    "pitch",
    "probability",
]

PAPER_INPUTS: tuple[Input, ...] = ("camera_map", "world_map", "camera_uncertainty")
ACTION_HISTORY = 5
BELIEF_SHAPE = (24, 24, 5)  # ANL's belief in four quadrants of heading, and the floor plan.
GLANCES = np.arange(-4, 5)  # Turns to the left.
SIZES = {  # The map's side and reach, the points, and an image's height and width.
    "small": (24, 0.5, 64, (24, 32)),
    "paper": (256, 1.0, 16384, (120, 160)),
}

_NEEDS = {
    "camera_map": ("camera_map", "pose_estimate"),
    "world_map": ("world_map", "pose_estimate"),
    "motion": ("collided", "pose_estimate"),
    "guide": guide.OBSERVATIONS,
    "planner": Planner.observations,
    "belief": ("rgb", "depth", "collided"),
    "belief_map": ("belief",),
}
_GUIDE_SIZE = 15 + 2 * len(GLANCES) + BEAMS


class PolicySpec(Options):
    """`motion` is the last action, a collision and the estimate's quality.

    `belief_map` shows the tracker's belief, and `guide` sums up what it advises. `planner` is
    the action that the planner would take. `belief` is ANL's.
    """

    inputs: Annotated[tuple[Input, ...], Field(min_length=1)] = PAPER_INPUTS
    size: Literal["small", "paper"] = "small"
    memory: bool = False
    belief_steps: Annotated[int, Field(ge=1)] = 30  # The fixed length of an episode with `belief`.
    actions: Actions = USUAL_ACTIONS  # Training sets them to its env's.

    @property
    def observations(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys(name for each in self.inputs for name in _NEEDS.get(each, (each,)))
        )

    @property
    def action_space(self) -> spaces.Space[Any]:
        is_continuous = self.actions == "continuous"
        return spaces.Box(-1, 1, (2,)) if is_continuous else spaces.Discrete(len(self.actions))

    def input_space(self) -> spaces.Dict:
        shapes = self.input_shapes()
        return spaces.Dict({name: spaces.Box(-12, 12, shape) for name, shape in shapes.items()})

    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        side, _, points, image = SIZES[self.size]
        shapes = {
            "camera_map": (side, side, 3),
            "world_map": (points, 6),
            "camera_uncertainty": (2,),
            "rgb": (*image, 3),
            "depth": (*image, 1),
            "echo": (*image, 3),
            "motion": (7,),
            "guide": (_GUIDE_SIZE,),
            "planner": (3,),
            "belief": BELIEF_SHAPE,
            "belief_map": (side, side, 3),
            "pitch": (1,),
            "probability": (2,),
        }
        chosen: dict[str, tuple[int, ...]] = {name: shapes[name] for name in self.inputs}
        if "belief" in chosen:
            chosen["actions"] = (3 * ACTION_HISTORY,)
        return chosen
