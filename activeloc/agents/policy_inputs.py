"""What a learned policy sees. Training and the exported agent share this code."""

from typing import Any

import cv2
import numpy as np
from scipy import special

from activeloc.agents import guide
from activeloc.agents.actions import ActionSet
from activeloc.agents.egocentric import (
    egocentric_belief_map,
    egocentric_camera_map,
    egocentric_world_map,
)
from activeloc.agents.navigation import hopeful_view_field, known_chances
from activeloc.agents.planner import Planner
from activeloc.agents.policy_spec import GLANCES, SIZES, PolicySpec
from activeloc.agents.protocol import Observed
from activeloc.audio.signals import echo_image
from activeloc.core.arrays import Array
from activeloc.geometry.planar import Pose2D
from activeloc.tracking.belief import SAME, SAMPLES, modes_of
from activeloc.tracking.briefing import Briefing

_POINT_GAINS = (4, 4, 4, 1, 1, 1)  # Map coordinates of what is near are small.


class PolicyInputs:
    """Turns one episode's observations into arrays of fixed shape, whatever the env's options."""

    def __init__(self, spec: PolicySpec, briefing: Briefing, rng: np.random.Generator) -> None:
        self._spec, self._briefing = spec, briefing
        self._guide, self._actions = guide.Guide(briefing, rng), ActionSet(briefing.config)
        self._planner = Planner()
        if "planner" in spec.inputs:
            self._planner.reset(briefing)
        self.belief = None
        if "belief" in spec.inputs:  # It alone needs PyTorch.
            from activeloc.agents.anl import NeuralBelief

            self.belief = NeuralBelief(briefing)

    def __call__(self, observation: Observed, action: Any = None) -> dict[str, Array]:
        """`action` is the env's that led to this observation."""
        move = None if action is None else self._actions.decode(action)
        last_action = move.nearest_action if move else None
        inputs: dict[str, Array] = {}
        for name in self._spec.inputs:
            if name == "belief" and self.belief:
                inputs |= self.belief.update(observation, last_action)
            else:
                inputs[name] = self._input(name, observation, last_action)
        return {name: np.asarray(value, np.float32) for name, value in inputs.items()}

    def _input(self, name: str, seen: Observed, last_action: int | None) -> Array:
        side, reach, points, (height, width) = SIZES[self._spec.size]
        if name == "camera_map":
            return egocentric_camera_map(seen[name], self._place_in_maps(seen), side, reach)
        if name == "world_map":
            # The few points that were just seen tell most. The rest are in random order.
            order = np.argsort(-seen[name][:, 4:].sum(axis=1), kind="stable")
            chosen = seen[name][np.resize(order[:points], points)]
            return egocentric_world_map(chosen, self._place_in_maps(seen)) * _POINT_GAINS
        if name == "camera_uncertainty":
            return np.log(seen[name] / (0.05, 5.0) + 0.1) / 2
        if name == "belief_map":
            return egocentric_belief_map(self._briefing, self._briefing.belief_of(seen), side)
        if name == "planner":  # All zero where it would look up or down.
            choice = self._planner.choose(seen)
            return np.array([choice == action for action in range(3)])
        if name == "pitch":
            return seen[name]
        if name == "probability":  # The log odds tell apart the last few points before a stop.
            return np.append(seen[name], special.logit(seen[name]).clip(-6, 6) / 3)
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
        """The chance to localize after some steps forward, and then each of `GLANCES`."""
        briefing, motion = self._briefing, self._briefing.config.motion
        chances = known_chances(briefing)
        x, y, yaws = Pose2D(*self._guide.voters.T).moved(steps_ahead * motion.forward_m, 0, 0)
        cells = briefing.plan.cells(np.column_stack([x, y]))
        turns = np.add.outer(yaws, GLANCES * np.radians(motion.turn_deg)) / (2 * np.pi)
        headings = np.rint(turns * chances.shape[1]).astype(int) % chances.shape[1]
        each = chances[briefing.site_of_cell[cells][:, None], headings]
        return briefing.plan.free[cells] @ each / len(each)
