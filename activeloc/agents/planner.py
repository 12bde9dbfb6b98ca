"""An agent without learning or privilege."""

import itertools
import math

import numpy as np

from activeloc.agents.actions import Action
from activeloc.agents.navigation import UNREACHABLE, goal_field, repeats
from activeloc.agents.protocol import Observed, StepAgent
from activeloc.agents.search import Search
from activeloc.agents.surroundings import Surroundings
from activeloc.core.arrays import Array
from activeloc.geometry.planar import Pose2D
from activeloc.tracking.belief import SAMPLES, modes_of
from activeloc.tracking.holds import hold_of

_VOTERS = 12
_MOST_WASTE = 6.0
_PLACED = 0.4  # The share of the belief that must be on the plan for the plan to lead.
_ARRIVED_STEPS = 3.0
_PATIENCE = 2  # Steps at a goal, before look-alikes are blamed.
# And before it leaves, in case this room is a twin of the mapped one. An open plan cannot tell.
_LONG_PATIENCE = {False: 16, True: 6}
_EXPLORING_STEPS = 14
_STUCK_STEPS, _STUCK_M = 22, 1.2  # What the plan lacks may be too large for the search to round.
_RIVAL = 0.1
_TELLING_M = 0.5  # A range that differs by this tells two places apart.
_DISCOUNT = 0.88
_SAME_VIEW_STEPS = 1.0


class Planner(StepAgent):
    """Goes to a view that will localize, by the tracker's belief and by what it sees on the way.

    Each likely place votes by the steps that an action would waste from there. So a lost agent
    does what serves most of its guesses. Off the plan it explores, and between places that look
    alike it seeks the view in which they differ most.
    """

    observations = ("depth", "odometry", "collided", "belief", "pitch")

    def begin(self) -> None:
        self._around = Surroundings(self.briefing.config)
        self._arrivals = self._exploring = 0
        self._looks: list[str] = []
        self._looked_from: list[Pose2D] = []

    def choose(self, observation: Observed) -> int | str:
        briefing, around = self.briefing, self._around
        collided, samples = bool(observation["collided"][0]), briefing.belief_of(observation)
        around.update(observation["odometry"], briefing.scan_of(observation), collided)
        if self._looks:
            return self._looks.pop()
        if collided and self._can_look():  # What it hit may be below the view.
            return self._look("look_down", 2)
        search = Search(around, briefing.config.motion)
        is_stuck = len(around.views) > _STUCK_STEPS and self._exploring < -_STUCK_STEPS // 2
        is_stuck = is_stuck and np.ptp(around.views[-_STUCK_STEPS:, :2], axis=0).max() < _STUCK_M
        if is_stuck or self._arrivals > _LONG_PATIENCE[briefing.ranges.is_open]:
            self._arrivals, self._exploring = _PATIENCE * 2, _EXPLORING_STEPS
        self._exploring -= 1
        if len(samples) < _PLACED * SAMPLES or self._exploring >= 0:
            return self._best_view(search, None)
        voters = samples[((np.arange(_VOTERS) + 0.5) / _VOTERS * len(samples)).astype(int)]
        costs = search.action_costs(goal_field(briefing, self._arrivals // 2).terrain, voters)
        least = costs.min(axis=1, keepdims=True)
        if (steps := np.median(least)) > UNREACHABLE / 2:  # No view is known to localize.
            return self._best_view(search, None)
        if steps < _ARRIVED_STEPS:
            self._arrivals += 1
        if self._arrivals > _PATIENCE:
            modes = [each for each in itertools.islice(modes_of(samples), 4) if each[0] > _RIVAL]
            if len(modes) > 1:
                return self._best_view(search, modes)
            if modes and self._can_look() and (look := self._better_look(modes[0][1])):
                return self._look(look, 1)
        waste = np.minimum(costs - least, _MOST_WASTE).mean(axis=0)
        return int(np.argmin(waste + _SAME_VIEW_STEPS * self._repeats()))

    def _repeats(self) -> Array:
        return repeats(self._around.odometer, self._around.views, self.briefing.config.motion)

    def _best_view(self, search: Search, rivals: list[tuple[float, Pose2D]] | None) -> int:
        """The first step to the view that tells most: of unseen floor, or between rival places."""
        views, steps, firsts = search.views()
        gains = self._differences(views, rivals) if rivals else self._around.unseen_m2(views)
        worth = (gains + 1e-3) * _DISCOUNT ** (steps + 2 * self._repeats()[firsts])
        return int(firsts[worth.argmax()]) if len(views) else Action.LEFT

    def _differences(self, views: Array, rivals: list[tuple[float, Pose2D]]) -> Array:
        """How much the rivals' scans would differ in each view, and the map that it shows."""
        briefing, gains = self.briefing, np.zeros(len(views))
        places = [np.column_stack(place.moved(*views.T)) for _, place in rivals]
        scans = [briefing.ranges.predict(each) for each in places]
        holds = [briefing.chances_at(each) for each in places]
        for one, two in itertools.combinations(range(len(rivals)), 2):
            is_free = (scans[one][:, 0] > 0) & (scans[two][:, 0] > 0)
            differing = (np.abs(scans[one] - scans[two]) > _TELLING_M).mean(axis=1)
            told = differing + 0.7 * np.abs(holds[one] - holds[two])
            gains += 4 * rivals[one][0] * rivals[two][0] * is_free * told
        for view in self._around.recent_views():
            gains[Pose2D(*view).is_near(views, 0.4, 0.4)] *= 0.2
        return gains

    def _can_look(self) -> bool:
        """Once at each spot."""
        if not {"look_up", "look_down"} <= set(self.actions.names):
            return False
        spots = np.reshape(self._looked_from, (-1, 3))
        return not self._around.odometer.is_near(spots, 0.5, 1).any()

    def _better_look(self, place: Pose2D) -> str | None:
        """Up or down, if the map has clearly more to show there than straight ahead."""
        config, camera = self.briefing.config, self.briefing.camera.at_most(40)

        def detail(tilt_deg: float) -> float:
            pose = self.briefing.ranges.pose_at(place, config.camera_pitch + math.radians(tilt_deg))
            return hold_of(self.briefing.model, pose, camera, config.depth_range_m)

        level, up, down = (detail(share * config.motion.look_deg) for share in (0, 1, -1))
        return None if max(up, down) <= 1.1 * level else "look_up" if up > down else "look_down"

    def _look(self, look: str, times: int) -> str | int:
        """Looks that way, as far as the camera tilts, and back."""
        config, sign = self.briefing.config, 1 if look == "look_up" else -1
        room_deg = sign * (config.motion.pitch_range_deg[sign > 0] - config.camera_pitch_deg)
        times = min(times, int(room_deg / config.motion.look_deg))
        self._looked_from.append(self._around.odometer)
        self._looks = ["look_down" if sign > 0 else "look_up"] * times + [look] * times
        return self._looks.pop() if self._looks else Action.LEFT
