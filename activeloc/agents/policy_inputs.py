"""What a learned policy sees. Training and the exported agent share this code."""

from typing import Annotated, Literal

import cv2
import numpy as np
from gymnasium import spaces
from pydantic import Field

from activeloc.agents import guide
from activeloc.agents.anl import ACTION_HISTORY, BELIEF_SHAPE, NeuralBelief
from activeloc.agents.egocentric import egocentric_camera_map, egocentric_world_map
from activeloc.agents.navigation import hopeful_view_field, known_chances
from activeloc.agents.protocol import Observed
from activeloc.audio.signals import echo_image
from activeloc.core.arrays import Array
from activeloc.core.config import Options
from activeloc.geometry.planar import Pose2D
from activeloc.mapping.scan import BEAMS
from activeloc.tracking.belief import SAME, SAMPLES, modes_of
from activeloc.tracking.briefing import Briefing

Input = Literal[
    "camera_map",
    "world_map",
    "camera_uncertainty",
    "rgb",
    "depth",
    "echo",
    "motion",
    "guide",
    "belief",
]

PAPER_INPUTS: tuple[Input, ...] = ("camera_map", "world_map", "camera_uncertainty")

_NEEDS = {
    "camera_map": ("camera_map", "pose_estimate"),
    "world_map": ("world_map", "pose_estimate"),
    "motion": ("collided", "pose_estimate"),
    "guide": guide.OBSERVATIONS,
    "belief": ("rgb", "depth", "collided"),
}
_POINT_GAINS = (4, 4, 4, 1, 1, 1)  # Map coordinates of what is near are small.
_GLANCES = np.arange(-4, 5)  # Turns to the left.
_GUIDE_SIZE = 15 + 2 * len(_GLANCES) + BEAMS
_SIZES = {  # The map's side and reach, the points, and an image's height and width.
    "small": (24, 0.5, 64, (24, 32)),
    "paper": (256, 1.0, 16384, (120, 160)),
}


class PolicySpec(Options):
    """`motion` is the last action, a collision and the estimate's quality.

    `guide` sums up the tracker's belief on the floor plan. `belief` is ANL's.
    """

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
        shapes = self.input_shapes()
        return spaces.Dict({name: spaces.Box(-12, 12, shape) for name, shape in shapes.items()})

    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        side, _, points, image = _SIZES[self.size]
        shapes = {
            "camera_map": (side, side, 3),
            "world_map": (points, 6),
            "camera_uncertainty": (2,),
            "rgb": (*image, 3),
            "depth": (*image, 1),
            "echo": (*image, 3),
            "motion": (7,),
            "guide": (_GUIDE_SIZE,),
            "belief": BELIEF_SHAPE,
        }
        chosen: dict[str, tuple[int, ...]] = {name: shapes[name] for name in self.inputs}
        if "belief" in chosen:
            chosen["actions"] = (3 * ACTION_HISTORY,)
        return chosen


class PolicyInputs:
    """Turns one episode's observations into arrays of fixed shape, whatever the env's options."""

    def __init__(self, spec: PolicySpec, briefing: Briefing, rng: np.random.Generator) -> None:
        self._spec, self._briefing = spec, briefing
        self._guide = guide.Guide(briefing, rng)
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
            return egocentric_camera_map(seen[name], self._place_in_maps(seen), side, reach)
        if name == "world_map":
            # The few points that were just seen tell most. The rest are in random order.
            order = np.argsort(-seen[name][:, 4:].sum(axis=1), kind="stable")
            chosen = seen[name][np.resize(order[:points], points)]
            return egocentric_world_map(chosen, self._place_in_maps(seen)) * _POINT_GAINS
        if name == "camera_uncertainty":
            return np.log(seen[name] / (0.05, 5.0) + 0.1) / 2
        if name == "guide":
            return self._guidance(seen)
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

    def _place_in_maps(self, seen: Observed) -> Array:
        return self._briefing.window.within(seen["pose_estimate"])

    def _guidance(self, seen: Observed) -> Array:
        """What each action wastes, how sure the belief is, and what a look around may find."""
        guide, briefing = self._guide, self._briefing
        guide.update(seen)
        hopeful_waste, hopeful_steps = guide.vote(hopeful_view_field(briefing))
        estimate = briefing.place_of(seen["pose_hypotheses"][0])
        counts = [guide.steps, hopeful_steps, guide.failed_arrivals, *guide.penalties()]
        likeliest = next(modes_of(guide.samples), (0.0,))[0]
        at_estimate = estimate.is_near(guide.samples, *SAME).sum() / SAMPLES
        return np.concatenate(
            [
                np.sqrt(guide.waste),
                np.sqrt(hopeful_waste),
                np.log1p(counts) / 2,
                [likeliest, at_estimate, seen["pose_hypotheses"][0, -1]],
                *(self._glances(steps) for steps in (0, 2)),
                np.log(guide.scan.ranges + 0.3) / 2,
            ]
        )

    def _glances(self, steps_ahead: int) -> Array:
        """The chance to localize after some steps forward, and then each of `_GLANCES`."""
        briefing, motion = self._briefing, self._briefing.config.motion
        chances = known_chances(briefing)
        x, y, yaws = Pose2D(*self._guide.voters.T).moved(steps_ahead * motion.forward_m, 0, 0)
        cells = briefing.plan.cells(np.column_stack([x, y]))
        turns = np.add.outer(yaws, _GLANCES * np.radians(motion.turn_deg)) / (2 * np.pi)
        headings = np.rint(turns * chances.shape[1]).astype(int) % chances.shape[1]
        each = chances[briefing.site_of_cell[cells][:, None], headings]
        return briefing.plan.free[cells] @ each / len(each)
