"""Works out roughly where the agent is on the floor plan, even in rooms that were never mapped."""

import math

import numpy as np

from activeloc.core.arrays import Array
from activeloc.envs.briefing import Briefing
from activeloc.envs.motion import Place
from activeloc.envs.scans import Scan

_SIGMA_M = 0.08
_TEMPER = 0.35  # Neighbouring beams err together.
_JITTER = 0.02
_USUAL_MISFIT = 4.0
_LOST = 6.0  # Misfit beyond the usual, summed over steps, at which the search starts again.
_PARTICLES = 2048
_HINT_PARTICLES = 32


def _moved(places: Array, forward: float, left: float, turn: float) -> Array:
    """`Place.moved` for (n, 3) places."""
    cos, sin = np.cos(places[:, 2]), np.sin(places[:, 2])
    return places + np.column_stack(
        [cos * forward - sin * left, sin * forward + cos * left, np.full_like(cos, turn)]
    )


class PlaceFilter:
    """Particles of (x, y, yaw), moved by odometry and weighed by range scans."""

    def __init__(self, briefing: Briefing, rng: np.random.Generator) -> None:
        self._table, self._rng = briefing.ranges, rng
        self.odometer = Place(0.0, 0.0, 0.0)
        self.places = np.zeros((0, 3), np.float32)
        self._scans: list[tuple[Place, Scan]] = []
        self._surprise = math.inf

    def update(self, odometry: Array, scan: Scan, hints: list[Place]) -> None:
        """`hints` are places that the localizer proposes. They join if the scan bears them out."""
        self.odometer = self.odometer.moved(*odometry.tolist())
        self._scans.append((self.odometer, scan))
        if self._surprise > _LOST:
            (candidates, costs), self._surprise = self._table.search(self._scans, _SIGMA_M), 0.0
        else:
            hinted = np.repeat(np.array(hints, np.float32).reshape(-1, 3), _HINT_PARTICLES, axis=0)
            candidates = np.vstack([_moved(self.places, *odometry.tolist()), hinted])
            candidates += _JITTER * self._rng.standard_normal(candidates.shape, np.float32)
            costs = self._table.misfit(candidates, scan, _SIGMA_M)
            best = np.partition(costs, _HINT_PARTICLES)[_HINT_PARTICLES]
            self._surprise = max(self._surprise + float(best) - _USUAL_MISFIT, 0.0)
        shares = np.exp(_TEMPER * (costs.min() - costs)).cumsum(dtype=float)
        marks = (np.arange(_PARTICLES) + self._rng.random()) * (shares[-1] / _PARTICLES)
        self.places = candidates[np.searchsorted(shares[:-1], marks)]
