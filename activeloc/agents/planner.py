"""An agent without learning or privilege: it works out roughly where it is, and goes to a good view."""

import math

import numpy as np

from activeloc.agents.navigation import StepField, view_costs
from activeloc.agents.protocol import BaseAgent, Observed, per_scene
from activeloc.agents.scans import BEAMS, DIRECTIONS, Scan, range_table, read_scan
from activeloc.core.arrays import Array
from activeloc.envs.briefing import Briefing
from activeloc.envs.motion import Action, Place

P = dict(
    sigma=0.08,
    temper=0.35,
    n=2048,
    hyp=2.0,
    stick=0.3,
    lost=2.0,
    cap=8.0,
    visit=1.0,
    info=0.0,
    jit=0.02,
)
_VOTERS = 24
_SEARCH_SCANS = 4


@per_scene
def _field(briefing: Briefing) -> StepField:
    return StepField(briefing, view_costs(briefing, briefing.uncertainty))


@per_scene
def _everywhere(briefing: Briefing) -> Array:
    places, yaws = (
        range_table(briefing).places,
        (np.arange(DIRECTIONS // 2) * 2 + 0.5) * math.tau / DIRECTIONS,
    )
    return np.column_stack(
        [np.repeat(places, len(yaws), axis=0), np.tile(yaws, len(places))]
    ).astype(np.float32)


def _moved(places: Array, forward: float, left: float, turn: float) -> Array:
    cos, sin = np.cos(places[:, 2]), np.sin(places[:, 2])
    return places + np.column_stack(
        [cos * forward - sin * left, sin * forward + cos * left, np.full_like(cos, turn)]
    )


class PlaceFilter:
    """Particles over the floor plan, moved by odometry and weighed by range scans."""

    def __init__(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self._briefing, self._table, self._rng = briefing, range_table(briefing), rng
        self.odometer = Place(0.0, 0.0, 0.0)
        self._scans: list[tuple[Place, Scan]] = []
        self.places = np.zeros((0, 3), np.float32)
        self._surprise = 0.0

    def update(self, odometry: Array, scan: Scan, hints: list[Place]) -> None:
        self.odometer = self.odometer.moved(*odometry.tolist())
        self._scans.append((self.odometer, scan))
        if len(self.places) and self._surprise < P["lost"] * 5:
            jitter = self._rng.standard_normal(self.places.shape, np.float32) * np.float32(P["jit"])
            candidates = _moved(self.places, *odometry.tolist()) + jitter
            costs = self._table.misfit(candidates, scan, P["sigma"])
            self._surprise = max(self._surprise + float(np.quantile(costs, 0.02)) - 7.0, 0.0)
        else:
            candidates, costs = self._search()
            self._surprise = 0.0
        self.places = self._resample(candidates, costs, P["n"])

    def _search(self) -> tuple[Array, Array]:
        """Weighs every place on the plan by the latest scan, and the better ones by earlier scans too."""
        places = _everywhere(self._briefing)
        costs = self._table.misfit(places, self._scans[-1][1], P["sigma"])
        for odometer, scan in self._scans[-2::-2][: 2 * _SEARCH_SCANS]:
            kept = costs <= costs.min() + 20
            places = places[kept]
            costs = costs[kept] + self._table.misfit(
                _moved(places, *odometer.seen_from(self.odometer)), scan, P["sigma"]
            )
        return places, costs

    def _resample(self, places: Array, costs: Array, count: int) -> Array:
        shares = np.exp(P["temper"] * (costs.min() - costs)).cumsum(dtype=float)
        return places[
            np.searchsorted(shares, (np.arange(count) + self._rng.random()) * (shares[-1] / count))
        ]


class Planner(BaseAgent):
    observations = ("depth", "odometry", "collided", "pose_hypotheses")

    def begin(self) -> None:
        self._field, self._filter = _field(self.briefing), PlaceFilter(self.briefing, self.rng)
        self._last = Action.FORWARD
        self._seen: list[Place] = []
        self._bumps: list[Place] = []

    def act(self, observation: Observed) -> int:
        scan = read_scan(self.briefing, observation["depth"])
        self._filter.update(observation["odometry"], scan, [])
        here = self._filter.odometer
        self._seen.append(here)
        if observation["collided"][0]:
            self._bumps.append(here)
        voters = self._field.nearest_free(
            self._filter.places[self.rng.integers(len(self._filter.places), size=_VOTERS)]
        )
        costs = self._field.action_costs(voters)
        regrets = np.minimum(costs - costs.min(axis=1, keepdims=True), P["cap"]).mean(axis=0)
        motion = self.briefing.config.motion
        turn = math.radians(motion.turn_deg)
        for action, place in enumerate(
            (here.ahead(motion.forward_m), here.turned(turn), here.turned(-turn))
        ):
            regrets[action] += P["visit"] * self._times(place, self._seen)
        is_blocked = (
            scan.ranges[BEAMS // 2 - 3 : BEAMS // 2 + 3].min() < motion.forward_m + motion.radius_m
        )
        regrets[Action.FORWARD] += 20 * (is_blocked + self._times(here, self._bumps))
        self._last = Action(int(regrets.argmin()))
        return self._last

    def _times(self, place: Place, places: list[Place]) -> int:
        """How many of `places` are this one, to within half an action."""
        motion = self.briefing.config.motion
        offsets = (other.seen_from(place) for other in places)
        return sum(
            math.hypot(x, y) < motion.forward_m / 2
            and abs(turn) < math.radians(motion.turn_deg) / 2
            for x, y, turn in offsets
        )
