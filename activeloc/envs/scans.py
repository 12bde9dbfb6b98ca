"""Range scans: read from a depth image, and predicted from the floor plan."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from activeloc.core import lanes
from activeloc.core.arrays import Array, Shared, frozen
from activeloc.core.jit import kernel
from activeloc.core.lanes import WIDTH
from activeloc.envs.config import WorldConfig
from activeloc.envs.motion import Place
from activeloc.geometry.camera import Camera
from activeloc.scenes.floor_plan import CELL_M, FloorPlan

DIRECTIONS = 96
BEAMS = WIDTH  # Over 60°, one direction apart.

_LOWEST_M, _HEADROOM_M = 0.14, 0.12  # As the floor plan counts obstacles, less the depth's noise.
_SPACING_M = 0.1
_SEARCHED_SCANS = 8
_HOPELESS_COST = 20.0
_UNSEEN_NEARER_M = 2.0
_MISFIT = 2.0


class Scan(NamedTuple):
    """Beam i points (i - 7.5) directions to the left of the heading."""

    ranges: Array  # (BEAMS,) metres to the nearest obstacle in view
    weights: Array  # 0 where a beam is outside the image


Scans = Sequence[tuple[Place, Scan]]  # Each with the odometer's reading when it was taken.


def read_scan(depth: Array, camera: Camera, config: WorldConfig) -> Scan:
    angles = (np.arange(BEAMS) - (BEAMS - 1) / 2) * math.tau / DIRECTIONS
    columns = np.rint(camera.cx - camera.fx * np.tan(angles)).astype(int)
    z = depth.reshape(camera.height, camera.width)[:, columns.clip(0, camera.width - 1)]
    above_camera = z * ((camera.cy - np.arange(camera.height)) / camera.fy)[:, None]
    is_obstacle = (
        (z > 0) & (above_camera > _LOWEST_M - config.camera_height_m) & (above_camera < _HEADROOM_M)
    )
    nearest, farthest = config.depth_range_m
    # With no depth at all in a column, a wall is too near to measure.
    ranges = np.where(
        is_obstacle, z / np.cos(angles), np.where(z.any(axis=0), farthest, nearest)
    ).min(axis=0)
    is_in_view = (columns >= 0) & (columns < camera.width)
    return Scan(np.minimum(ranges, farthest).astype(np.float32), is_in_view.astype(np.float32))


class RangeTable(Shared):
    """The range to the floor plan's obstacles in every direction, from every 10 cm square."""

    def __init__(self, plan: FloorPlan, farthest_m: float) -> None:
        self._plan, sites = plan, plan.centres(plan.sites(_SPACING_M))
        self._rows = frozen(np.where(plan.free, plan.site_of_cell(_SPACING_M), -1), np.int32)
        ranges = np.empty((len(sites), DIRECTIONS + BEAMS), np.float32)
        _march(
            plan.clearance,
            (sites - plan.origin) / CELL_M,
            farthest_m,
            ranges,
        )
        self._ranges = frozen(ranges)
        yaws = (np.arange(0, DIRECTIONS, 2) + 0.5) * math.tau / DIRECTIONS
        everywhere = np.column_stack(
            [np.repeat(sites, len(yaws), axis=0), np.tile(yaws, len(sites))]
        )
        self._everywhere = frozen(everywhere, np.float32)

    def search(self, scans: Scans, sigma_m: float) -> tuple[Array, Array]:
        """Where the last scan may have been taken, and each place's misfit to the recent ones."""
        places, (now, scan) = self._everywhere, scans[-1]
        costs = self.misfit(places, scan, sigma_m)
        for then, scan in scans[-2::-2][:_SEARCHED_SCANS]:
            is_kept = costs <= costs.min() + _HOPELESS_COST
            places = places[is_kept]
            costs = costs[is_kept] + self.misfit(moved(places, *then.seen_from(now)), scan, sigma_m)
        return places, costs

    def predict(self, places: Array) -> Array:
        """(n, BEAMS) ranges at (n, 3) places."""
        first = (
            np.rint(places[:, 2] / math.tau * DIRECTIONS - (BEAMS - 1) / 2).astype(int) % DIRECTIONS
        )
        return self._ranges[
            self._rows[self._plan.cells(places[:, :2])][:, None], first[:, None] + np.arange(BEAMS)
        ]

    def misfit(self, places: Array, scan: Scan, sigma_m: float) -> Array:
        """The negative log likelihood of a scan at each of (n, 3) places."""
        costs = np.empty(len(places), np.float32)
        _misfit(
            self._ranges,
            self._rows,
            self._plan.origin,
            frozen(places, np.float32),
            scan,
            sigma_m,
            costs,
        )
        return costs


def moved(places: Array, forward: float, left: float, turn: float) -> Array:
    """`Place.moved` for (n, 3) places."""
    cos, sin = np.cos(places[:, 2]), np.sin(places[:, 2])
    return places + np.column_stack(
        [cos * forward - sin * left, sin * forward + cos * left, np.full_like(cos, turn)]
    )


@kernel
def _march(clearance: Array, places: Array, farthest_m: float, ranges: Array) -> None:
    rows, columns = clearance.shape
    for direction in range(ranges.shape[1]):
        cos, sin = (
            np.cos(direction * 2 * np.pi / DIRECTIONS),
            np.sin(direction * 2 * np.pi / DIRECTIONS),
        )
        for place in range(len(places)):
            metres = 0.0
            while metres < farthest_m:
                x, y = (
                    places[place, 0] + cos * metres / CELL_M,
                    places[place, 1] + sin * metres / CELL_M,
                )
                if not (0 <= x < columns and 0 <= y < rows) or clearance[int(y), int(x)] <= 0:
                    break
                metres += max(clearance[int(y), int(x)] - CELL_M, CELL_M / 2)
            ranges[place, direction] = min(metres + CELL_M / 4, farthest_m)


@kernel
def _misfit(
    ranges: Array,
    rows: Array,
    origin: tuple[float, float],
    places: Array,
    scan: Scan,
    sigma_m: float,
    costs: Array,
) -> None:
    seen, weights = lanes.load(scan.ranges, 0), lanes.load(scan.weights, 0)
    per_metre = 1.0 / (sigma_m + 0.04 * seen)
    for place in range(len(places)):
        x, y = (places[place, 0] - origin[0]) / CELL_M, (places[place, 1] - origin[1]) / CELL_M
        row = rows[int(y), int(x)] if 0 <= x < rows.shape[1] and 0 <= y < rows.shape[0] else -1
        if row < 0:
            costs[place] = _MISFIT * BEAMS / 2
            continue
        first = (
            math.floor(places[place, 2] * (DIRECTIONS / (2 * np.pi)) - BEAMS / 2 + 1) % DIRECTIONS
        )
        expected = lanes.load(ranges, row * ranges.shape[1] + first)
        gap = (seen - expected) * per_metre
        # A level camera looks over low things that are near, and sees what is behind them.
        most = lanes.where((gap > 0.0) & (expected < _UNSEEN_NEARER_M), 0.5 * _MISFIT, _MISFIT)
        costs[place] = lanes.total(lanes.minimum(0.5 * gap * gap, most) * weights)
