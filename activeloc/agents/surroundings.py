"""What a robot has seen around itself, in the frame of its odometry. It needs no floor plan."""

import math

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.planar import Pose2D
from activeloc.kernels.jit import inline, kernel
from activeloc.mapping.scan import BEAMS, BEARINGS, DIRECTION_RAD, Scan
from activeloc.tracking.config import TrackerConfig

CELL_M, REACH_M = 0.05, 4.0  # Of the grid of tolls, which is centred on the robot.
BLOCKED_STEPS = 25.0

_SIDE = round(2 * REACH_M / CELL_M)
_SEEN_FOR, _FELT_FOR = 60, 25  # Steps. People move on.
_CAUTION_M, _CAUTION_STEPS = 0.14, 1.5
_SIGHT_CELL_M, _SIGHT_SIDE = 0.2, 112
_UNSEEN, _SEEN, _WALL = 0, 1, 2
_SIGHT_M = 3.6
_REMEMBERED_VIEWS = 150


class Surroundings:
    def __init__(self, config: TrackerConfig) -> None:
        self._config = config
        self.odometer = Pose2D(0.0, 0.0, 0.0)
        self.views = np.zeros((0, 3))  # Where the robot has been.
        self._obstacles = np.zeros((0, 4))  # x, y, the top's height, and the steps left to live
        self._reaches = np.zeros((0, BEAMS))  # Of each view; 0 where unknown.

    def update(self, odometry: Array, scan: Scan, collided: bool) -> None:
        config = self._config
        self.odometer = here = self.odometer.moved(*odometry.tolist())
        self.views = np.vstack([self.views, here])[-_REMEMBERED_VIEWS:]
        # What is taller than the camera hides the floor behind it, as a wall does.
        reaches = np.where(scan.heights > config.camera_height_m, scan.ranges, scan.reaches)
        reaches *= scan.weights > 0
        self._reaches = np.vstack([self._reaches, reaches])[-_REMEMBERED_VIEWS:]

        ahead, left = self.around(self._obstacles).T
        distances, beams = np.hypot(ahead, left), np.arctan2(left, ahead) / DIRECTION_RAD
        beams = np.floor(beams + BEAMS / 2).astype(int)
        is_in_view = (beams >= 0) & (beams < BEAMS) & (scan.weights[beams % BEAMS] > 0)
        lowest_m = config.camera_height_m * (1 - distances / scan.blind_m) + 0.1
        # A thing that has sunk below the view is not gone.
        is_seen_again = is_in_view & (self._obstacles[:, 2] > lowest_m)
        is_seen_again &= distances < scan.ranges[beams % BEAMS] - 0.1
        self._obstacles[:, 3] -= 1
        kept = self._obstacles[(self._obstacles[:, 3] > 0) & ~is_seen_again]

        is_hit = scan.ranges < min(REACH_M - 1, config.depth_range_m[1])
        x, y, _ = here.moved(scan.ranges * np.cos(BEARINGS), scan.ranges * np.sin(BEARINGS))
        lives = np.where(scan.weights > 0, _SEEN_FOR, 1)
        found = [np.column_stack([x, y, scan.heights, lives])[is_hit]]
        if collided:
            felt = here.moved(config.motion.radius_m + 0.6 * config.motion.forward_m)
            found.append(np.array([(felt.x, felt.y, -np.inf, _FELT_FOR)]))
        self._obstacles = np.vstack([kept, *found])

    def around(self, places: Array) -> Array:
        """The (n, 2) metres ahead and to the left of places that begin with x and y."""
        x, y, yaw = self.odometer
        cos, sin = math.cos(yaw), math.sin(yaw)
        return (places[:, :2] - (x, y)) @ ((cos, -sin), (sin, cos))

    def tolls(self) -> Array:
        """The steps that it costs to enter each cell. Rows run to the left, and columns ahead."""
        tolls = np.zeros((_SIDE, _SIDE), np.float32)
        _stamp(self.around(self._obstacles), self._config.motion.radius_m, tolls)
        return tolls

    def recent_views(self) -> Array:
        """(n, 3), as seen from the robot."""
        return np.column_stack([self.around(self.views), self.views[:, 2] - self.odometer.yaw])

    def unseen_m2(self, views: Array) -> Array:
        """The floor that each of (n, 3) views around the robot would show for the first time."""
        sight, gains = np.zeros((_SIGHT_SIDE, _SIGHT_SIDE), np.uint8), np.empty(len(views))
        _paint(self.recent_views(), self._reaches, self._config.depth_range_m[1], sight)
        _count_unseen(sight, views, gains)
        return gains


@kernel
def _stamp(points: Array, radius_m: float, tolls: Array) -> None:
    cells = int((radius_m + _CAUTION_M) / CELL_M) + 1
    for point in range(len(points)):
        x, y = (points[point, 0] + REACH_M) / CELL_M, (points[point, 1] + REACH_M) / CELL_M
        for row in range(max(int(y) - cells, 0), min(int(y) + cells + 1, _SIDE)):
            for column in range(max(int(x) - cells, 0), min(int(x) + cells + 1, _SIDE)):
                spare = np.sqrt((column + 0.5 - x) ** 2 + (row + 0.5 - y) ** 2) * CELL_M - radius_m
                toll = _CAUTION_STEPS * (1 - spare / _CAUTION_M)
                toll += min(max(-spare * 10, 0.0), 1.0) * BLOCKED_STEPS
                tolls[row, column] = max(tolls[row, column], toll)


@inline
def _cell_along(view: Array, direction: tuple[float, float], metres: float) -> tuple[int, int]:
    row = (view[1] + metres * direction[1]) / _SIGHT_CELL_M + _SIGHT_SIDE / 2
    column = (view[0] + metres * direction[0]) / _SIGHT_CELL_M + _SIGHT_SIDE / 2
    return int(min(max(row, 0), _SIGHT_SIDE - 1)), int(min(max(column, 0), _SIGHT_SIDE - 1))


@kernel
def _paint(views: Array, reaches: Array, farthest_m: float, sight: Array) -> None:
    """Each beam is three rays, so that far walls have no gaps."""
    for view in range(len(views)):
        for ray in range(3 * BEAMS):
            angle = views[view, 2] + BEARINGS[ray // 3] + (ray % 3 - 1) * DIRECTION_RAD / 3
            direction, reach = (np.cos(angle), np.sin(angle)), reaches[view, ray // 3]
            for step in range(int(reach / _SIGHT_CELL_M)):
                sight[_cell_along(views[view], direction, step * _SIGHT_CELL_M)] = _SEEN
            for beyond in range(3 if 0 < reach < 0.93 * farthest_m else 0):
                sight[_cell_along(views[view], direction, reach + 0.12 * beyond)] = _WALL


@kernel
def _count_unseen(sight: Array, views: Array, gains: Array) -> None:
    for view in range(len(views)):
        gains[view] = 0
        for beam in range(0, BEAMS, 3):
            angle = views[view, 2] + BEARINGS[beam]
            direction = np.cos(angle), np.sin(angle)
            for step in range(1, int(_SIGHT_M / _SIGHT_CELL_M)):
                state = sight[_cell_along(views[view], direction, step * _SIGHT_CELL_M)]
                if state == _WALL:
                    break
                if state == _UNSEEN:
                    gains[view] += step * _SIGHT_CELL_M**2 * 3 * DIRECTION_RAD
