"""The policy input `guide`: what the floor plan advises, given the tracker's belief."""

import numpy as np

from activeloc.agents.actions import Action
from activeloc.agents.navigation import StepField, count_views, goal_field, repeats
from activeloc.agents.protocol import Observed
from activeloc.core.arrays import Array
from activeloc.geometry.planar import Pose2D
from activeloc.mapping.scan import BEAMS
from activeloc.tracking.briefing import Briefing

OBSERVATIONS = ("depth", "odometry", "collided", "pose_hypotheses", "belief")

_VOTERS = 24
_MOST_WASTE = 8.0
_NEAR_GOAL_STEPS = 4.0
_BLOCKED_STEPS = 20.0


class Guide:
    """Each likely place votes by the steps that an action would waste on the way to a goal."""

    def __init__(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self._briefing, self._rng = briefing, rng
        self.failed_arrivals = 0
        self._odometer = Pose2D(0.0, 0.0, 0.0)
        self._visited: list[Pose2D] = []  # By odometry, as are the collisions.
        self._collisions: list[Pose2D] = []

    def update(self, observation: Observed) -> None:
        briefing = self._briefing
        self.scan, self.samples = briefing.scan_of(observation), briefing.belief_of(observation)
        self._odometer = self._odometer.moved(*observation["odometry"].tolist())
        self._visited.append(self._odometer)
        if observation["collided"][0]:
            self._collisions.append(self._odometer)
        field, places = goal_field(briefing, self.failed_arrivals), self.samples
        if not len(places):
            places = np.column_stack([briefing.sites, np.zeros(len(briefing.sites))])
        self.voters = field.nearest_free(self._rng.choice(places, _VOTERS))
        self.waste, self.steps = self.vote(field)
        self.failed_arrivals += self.steps < _NEAR_GOAL_STEPS

    def vote(self, field: StepField) -> tuple[Array, float]:
        """The steps that each action is expected to waste, and the usual steps to a goal."""
        costs = field.action_costs(self.voters)
        least = costs.min(axis=1, keepdims=True)
        return np.minimum(costs - least, _MOST_WASTE).mean(axis=0), float(np.median(least))

    def penalties(self) -> list[float]:
        """In steps: for a view that was already tried, and for walking into something."""
        motion, here = self._briefing.config.motion, self._odometer
        penalties = repeats(here, np.array(self._visited), motion).astype(float).tolist()
        ahead = self.scan.ranges[BEAMS // 2 - 3 : BEAMS // 2 + 3]
        is_blocked = ahead.min() < motion.forward_m + motion.radius_m
        penalties[Action.FORWARD] += _BLOCKED_STEPS * (
            is_blocked + count_views(here, np.reshape(self._collisions, (-1, 3)), motion)
        )
        return penalties
