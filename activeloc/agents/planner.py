"""An agent without learning or privilege."""

import math

import numpy as np

from activeloc.agents.navigation import StepField, good_view_field, view_costs
from activeloc.agents.protocol import BaseAgent, Observed, per_scene
from activeloc.envs.briefing import Briefing
from activeloc.envs.motion import Action
from activeloc.geometry.places import Place
from activeloc.localizers.place_filter import PlaceFilter
from activeloc.mapping.scans import BEAMS, Scan

_VOTERS = 24
_PATIENCE = 4
_MOST_WASTE = 8.0
_NEAR_GOAL_STEPS = 4.0
_BLOCKED_STEPS = 20.0


@per_scene
def _sure_view_field(briefing: Briefing) -> StepField:
    return StepField(briefing, view_costs(briefing, briefing.uncertainty, least_chance=0.85))


class Planner(BaseAgent):
    """Matches depth against the floor plan, and heads for the nearest view that will localize.

    Each likely place votes by the steps that an action would waste from there. So a lost agent
    does what serves most of its guesses, and what it sees next tells them apart.
    """

    observations = ("depth", "odometry", "collided", "pose_hypotheses")

    def begin(self) -> None:
        self._filter = PlaceFilter(self.briefing.ranges)
        self._visited: list[Place] = []  # By odometry, as are the collisions.
        self._collisions: list[Place] = []
        self._letdowns = 0

    def act(self, observation: Observed) -> int:
        briefing = self.briefing
        scan = briefing.ranges.read(observation["depth"], briefing.camera)
        hints = [
            briefing.place_of(row)
            for row in observation["pose_hypotheses"]
            if briefing.is_plausible(row)
        ]
        self._filter.update(observation["odometry"], scan, hints, self.rng)
        self._visited.append(self._filter.odometer)
        if observation["collided"][0]:
            self._collisions.append(self._filter.odometer)
        # Views at the edge of the map may not localize after all. Then only sure ones will do.
        field = (_sure_view_field if self._letdowns >= _PATIENCE else good_view_field)(briefing)
        voters = self.rng.choice(self._filter.places, _VOTERS)
        costs = field.action_costs(field.nearest_free(voters))
        least = costs.min(axis=1, keepdims=True)
        self._letdowns += bool(np.median(least) < _NEAR_GOAL_STEPS)
        waste = np.minimum(costs - least, _MOST_WASTE).mean(axis=0)
        return int(np.argmin(waste + self._penalties(scan)))

    def _penalties(self, scan: Scan) -> list[float]:
        """In steps: for a view that was already tried, and for walking into something."""
        motion, here = self.briefing.config.motion, self._filter.odometer
        turn = math.radians(motion.turn_deg)
        outcomes = here.ahead(motion.forward_m), here.turned(turn), here.turned(-turn)
        penalties = [float(self._count(place, self._visited)) for place in outcomes]
        is_blocked = (
            scan.ranges[BEAMS // 2 - 3 : BEAMS // 2 + 3].min() < motion.forward_m + motion.radius_m
        )
        penalties[Action.FORWARD] += _BLOCKED_STEPS * (
            is_blocked + self._count(here, self._collisions)
        )
        return penalties

    def _count(self, place: Place, places: list[Place]) -> int:
        """How many of `places` are this one, to within half an action."""
        motion = self.briefing.config.motion
        near = (other for other in places if math.dist(other[:2], place[:2]) < motion.forward_m / 2)
        return sum(
            abs(other.seen_from(place)[2]) < math.radians(motion.turn_deg) / 2 for other in near
        )
