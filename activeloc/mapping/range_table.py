"""The range scans that a floor plan predicts, and how well a real one fits them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array, Shared, frozen, scratch
from activeloc.geometry.camera import Camera
from activeloc.geometry.planar import Pose2D
from activeloc.geometry.vectors import Vector, load_vectors
from activeloc.kernels import lanes
from activeloc.kernels.jit import inline, kernel, subroutine
from activeloc.kernels.lane_math import clip
from activeloc.kernels.lanes import WIDTH, Floats, Ints, Mask
from activeloc.mapping.scan import BEAMS, DIRECTION_RAD, DIRECTIONS, Scan, read_scan
from activeloc.scenes.floor_plan import CELL_M, FloorPlan

_SPACING_M = 0.1
_SIGMA_M, _SIGMA_SHARE = 0.11, 0.06  # Of a range.
_HEADINGS = DIRECTIONS // 2  # Of the search.
_PAIRED_SIZE = DIRECTIONS + BEAMS
_HOPELESS_COST = 13.0
_ON_PLAN_M = 0.12  # From free space.
_BLOCKED, _UNKNOWN = -1, -2  # In place of a site.
# A predicted range's lowest bits say that its ray crossed, or ended at, what was never seen.
# The next six are the thickness of the obstacle, or 0 if it cannot be below the view.
_CROSSES_UNKNOWN, _ENDS_UNKNOWN = 1, 2
_THICKNESS_UNIT_M, _THICKEST = 0.05, 63
_UNKNOWN_STRETCH_M = 0.3
_BLIND_AT_MOST_M = 2.5

# A beam's costs, as negative log likelihoods.
# Where the plan has nothing to say. Beyond an open plan are rooms much like those on it.
_UNPLACED, _BEYOND = 0.6, 0.33
_IN_OBSTACLE = 1.0
_SEEN_THROUGH = 3.0  # Past an obstacle.
_SEEN_ON, _SEEN_OVER = 0.3, 0.7  # On or past one that is so near as to be below the view.
_CLUTTER, _UNMAPPED_CLUTTER = 1.4, 0.6  # Short of an obstacle,
_BEHIND = 0.2  # or with that obstacle showing above the clutter. Unmapped clutter is then free.

# Each with the odometer's reading when it was taken.
Scans = Sequence[tuple[Pose2D, Scan]]


class _Table(NamedTuple):
    ranges: Array  # (sites, DIRECTIONS + BEAMS); the first directions are repeated at the end
    rows: Array  # Each cell's site, or `_BLOCKED` or `_UNKNOWN`.
    origin: tuple[float, float]


class RangeTable(Shared):
    """The range to the floor plan's obstacles in every direction, from every 10 cm square."""

    def __init__(
        self, plan: FloorPlan, camera_height_m: float, depth_range_m: tuple[float, float]
    ) -> None:
        self.plan, self.camera_height_m, self.depth_range_m = plan, camera_height_m, depth_range_m
        self.area_m2, is_blocked = plan.area_m2, plan.clearance <= 0
        # Furniture may have moved, so where the plan tells it from walls, rays go on to the walls.
        is_cluttered = plan.unmapped | is_blocked & ~plan.walls
        low_within_m = _BLIND_AT_MOST_M
        if (is_blocked & ~plan.walls).any():
            plan, low_within_m = plan.without_furniture(), 0.0
        sites, (gaps, nearest) = plan.centres(plan.sites(_SPACING_M)), plan.to_free_space()
        off_plan = np.where(plan.unmapped & plan.walls, _UNKNOWN, _BLOCKED)
        self._rows = frozen(
            np.where(gaps <= _ON_PLAN_M, plan.site_of_cell(_SPACING_M)[nearest], off_plan), np.int32
        )
        # Whether a robot could be where the plan ends for want of mapping.
        self.is_open = bool((off_plan[(gaps > 0) & (gaps < 0.5)] == _UNKNOWN).mean() > 0.05)
        self.unplaced = _BEYOND if self.is_open else _UNPLACED  # A beam's cost, off the plan.
        ranges = np.empty((len(sites), DIRECTIONS + BEAMS), np.float32)
        starts = (sites - plan.origin) / CELL_M
        _march(
            plan.clearance, frozen(is_cluttered), starts, (depth_range_m[1], low_within_m), ranges
        )
        self._ranges = frozen(ranges)
        self._table = _Table(self._ranges, self._rows, plan.origin)
        self._sites = frozen(sites, np.float32)
        self.states = len(sites) * _HEADINGS  # That a search weighs.

    def pose_at(self, place: Pose2D, pitch: float = 0.0) -> Array:
        return self.plan.camera_pose(place, self.camera_height_m, pitch)

    def read(self, depth: Array, camera: Camera, pitch: float = 0.0) -> Scan:
        """The scan in the depth image of a camera that looks up by `pitch`."""
        return read_scan(depth, camera, pitch, self.camera_height_m, self.depth_range_m)

    def search(self, scans: Scans) -> tuple[Array, Array]:
        """(3, n) places where the last scan may have been taken, and each one's misfit to all."""
        now, scan = scans[-1]
        found = scratch("likely places", (4, self.states + WIDTH), np.float32)
        everywhere = scratch("misfits", (len(self._sites), _HEADINGS), np.float32)
        count = _search(self._ranges, self._sites, scan, _SIGMA_M, everywhere, found)
        yaws = (np.arange(DIRECTIONS) + 0.5) * DIRECTION_RAD
        for then, scan in scans[-2::-1]:
            moved = np.array(Pose2D(0.0, 0.0, yaws).moved(*then.relative_to(now)), np.float32)
            count = _narrow(self._table, scan, _SIGMA_M, moved, found, count)
        return found[:3, :count].copy(), found[3, :count].copy()

    def predict(self, places: Array) -> Array:
        """(n, BEAMS) ranges at (n, 3) places; 0 off the plan."""
        first = (
            np.rint(places[:, 2] / math.tau * DIRECTIONS - (BEAMS - 1) / 2).astype(int) % DIRECTIONS
        )
        rows = self._rows[self.plan.cells(places[:, :2])][:, None]
        return np.where(rows >= 0, self._ranges[rows.clip(0), first[:, None] + np.arange(BEAMS)], 0)

    def mutual_misfits(self, places: Array, scan: Scan, sigma_m: float) -> Array:
        """For (n, 3) places: in row i, the misfits of such a scan as is predicted at place i."""
        costs = np.empty((len(places), len(places)), np.float32)
        _mutual_misfits(self.predict(places), scan, sigma_m, costs)
        return costs

    def misfit(self, places: Array, scan: Scan, sigma_m: float = _SIGMA_M) -> Array:
        """The negative log likelihood of a scan at each of (n, 3) places."""
        costs = np.empty(len(places) + WIDTH, np.float32)
        _misfit(self._table, frozen(places.T, np.float32), scan, sigma_m, costs)
        return costs[: len(places)]


@kernel
def _march(
    clearance: Array, unknown: Array, places: Array, limits: tuple[float, float], ranges: Array
) -> None:
    """`limits` are the farthest range, and that within which an obstacle may be a low one."""
    farthest_m, low_within_m = limits
    (rows, columns), bits = clearance.shape, ranges.view(np.int32)
    for direction in range(ranges.shape[1]):
        cos, sin = (
            np.cos(direction * 2 * np.pi / DIRECTIONS),
            np.sin(direction * 2 * np.pi / DIRECTIONS),
        )
        for place in range(len(places)):
            metres, unseen_m, flags, x, y = 0.0, 0.0, 0, 0.0, 0.0
            while metres < farthest_m:
                x, y = (
                    places[place, 0] + cos * metres / CELL_M,
                    places[place, 1] + sin * metres / CELL_M,
                )
                if not (0 <= x < columns and 0 <= y < rows):
                    break
                if clearance[int(y), int(x)] <= 0:
                    flags = _ENDS_UNKNOWN * unknown[int(y), int(x)]
                    break
                stride = max(clearance[int(y), int(x)] - CELL_M, CELL_M / 2)
                metres, unseen_m = metres + stride, unseen_m + stride * unknown[int(y), int(x)]
            ranges[place, direction] = min(metres + CELL_M / 4, farthest_m)
            flags |= _CROSSES_UNKNOWN * (unseen_m > min(_UNKNOWN_STRETCH_M, metres / 2))
            thickness = 0
            while thickness < _THICKEST and metres < low_within_m:
                x, y = x + cos * _THICKNESS_UNIT_M / CELL_M, y + sin * _THICKNESS_UNIT_M / CELL_M
                if not (0 <= x < columns and 0 <= y < rows) or clearance[int(y), int(x)] > 0:
                    break
                thickness += 1
            bits[place, direction] = bits[place, direction] & ~255 | thickness << 2 | flags


@inline
def _direction_of(yaw: Floats) -> Ints:
    turns = yaw * (1 / (2 * np.pi))
    return lanes.to_int(clip((turns - lanes.floor(turns)) * DIRECTIONS, 0.0, DIRECTIONS - 1))


@subroutine
def _misfits_at(table: _Table, scan: Scan, per_metre: Floats, places: Vector) -> Floats:
    """At sixteen places. The ranges of all are fetched before any is needed."""
    (ranges, rows, origin), (x, y, yaw) = table, places
    across = lanes.to_int(clip((x - origin[0]) * (1 / CELL_M), 0.0, rows.shape[1] - 1))
    up = lanes.to_int(clip((y - origin[1]) * (1 / CELL_M), 0.0, len(rows) - 1))
    sites = lanes.gather(rows, up * rows.shape[1] + across)
    first = _direction_of(yaw + (1 - BEAMS / 2) * DIRECTION_RAD)
    starts, costs = lanes.local(WIDTH, np.int32), lanes.local(WIDTH, np.float32)
    lanes.store(starts, 0, lanes.maximum(sites, 0) * ranges.shape[1] + first)
    for place in range(WIDTH):
        lanes.prefetch(ranges, starts[place])
        lanes.prefetch(ranges, starts[place] + BEAMS - 1)
    seen = lanes.load(scan.ranges, 0), lanes.load(scan.reaches, 0)
    weights = lanes.load(scan.weights, 0)
    for place in range(WIDTH):
        beams = _beam_costs(seen, lanes.load(ranges, starts[place]), per_metre, scan)
        costs[place] = lanes.total(beams * weights)
    off_plan = lanes.where(sites == _UNKNOWN, _BEYOND, _IN_OBSTACLE) * lanes.total(weights)
    return lanes.where(sites < 0, off_plan, lanes.load(costs, 0))


@kernel
def _misfit(table: _Table, places: Array, scan: Scan, sigma_m: float, costs: Array) -> None:
    per_metre, count = _per_metre(lanes.load(scan.ranges, 0), sigma_m), places.shape[1]
    for first in range(0, count, WIDTH):
        x = lanes.load_within(places, first, places.size)
        y = lanes.load_within(places, count + first, places.size)
        yaw = lanes.load_within(places, 2 * count + first, places.size)
        lanes.store(costs, first, _misfits_at(table, scan, per_metre, (x, y, yaw)))


@kernel
def _mutual_misfits(ranges: Array, scan: Scan, sigma_m: float, costs: Array) -> None:
    for first in range(len(ranges)):
        seen = lanes.load(ranges, first * BEAMS)
        per_metre = _per_metre(seen, sigma_m)
        for second in range(len(ranges)):
            beams = _beam_costs((seen, seen), lanes.load(ranges, second * BEAMS), per_metre, scan)
            costs[first, second] = lanes.total(beams * lanes.load(scan.weights, 0))


@inline
def _list(found: Array, count: int, places: Vector, costs: Floats, chosen: Mask) -> int:
    """Adds the chosen lanes after the first `count` columns, and gives the new count."""
    for field, values in enumerate(places + (costs,)):
        lanes.append(found, field * found.shape[1] + count, values, chosen)
    return count + lanes.bit_count(lanes.bits(chosen))


@kernel
def _narrow(
    table: _Table, scan: Scan, sigma_m: float, moved: Array, found: Array, count: int
) -> int:
    """Drops the places without hope, and adds the misfit of a scan that was taken elsewhere.

    `moved` is where that was, from the origin, for a place that faces in each direction.
    """
    per_metre, stride = _per_metre(lanes.load(scan.ranges, 0), sigma_m), found.shape[1]
    lanes.store(found, 3 * stride + count, np.inf)
    least, kept = lanes.splat(np.inf), np.int64(0)
    for first in range(0, count, WIDTH):
        least = lanes.minimum(lanes.load(found, 3 * stride + first), least)
    limit = lanes.smallest(least) + _HOPELESS_COST
    for first in range(0, count, WIDTH):
        costs = lanes.load(found, 3 * stride + first)
        kept = _list(found, kept, load_vectors(found, first, stride), costs, costs <= limit)
    for first in range(0, kept, WIDTH):
        x, y, yaw = load_vectors(found, first, stride)
        facing = _direction_of(yaw)
        right, up = lanes.gather(moved, facing), lanes.gather(moved, facing + DIRECTIONS)
        then = x + right, y + up, lanes.gather(moved, facing + 2 * DIRECTIONS)
        costs = lanes.load(found, 3 * stride + first) + _misfits_at(table, scan, per_metre, then)
        lanes.store(found, 3 * stride + first, costs)
    return kept


@inline
def _beam_costs(
    seen: tuple[Floats, Floats], expected: Floats, per_metre: Floats, scan: Scan
) -> Floats:
    """`seen` is the nearest obstacles and the farthest surfaces."""
    gap, far_gap = (seen[0] - expected) * per_metre, (seen[1] - expected) * per_metre
    flags = lanes.as_int(expected)
    is_unmapped = (flags & _CROSSES_UNKNOWN) != 0
    clutter = lanes.where(is_unmapped, _UNMAPPED_CLUTTER, _CLUTTER)
    behind = lanes.where(is_unmapped, 0.0, _BEHIND) + 0.35 * far_gap * far_gap
    thickness = lanes.to_float(flags >> 2 & _THICKEST) * _THICKNESS_UNIT_M
    past = lanes.where(seen[0] < expected + thickness + _SIGMA_M, _SEEN_ON, _SEEN_OVER)
    showing = lanes.where(thickness > 0.0, lanes.minimum(expected * (1 / scan.blind_m), 1.0), 1.0)
    past += (_SEEN_THROUGH - past) * showing * showing
    most = lanes.where(gap > 0.0, past, lanes.minimum(clutter, behind))
    is_unplaced = ((flags & _ENDS_UNKNOWN) != 0) & (gap > -1.5)
    return lanes.where(is_unplaced, _BEYOND, lanes.minimum(0.5 * gap * gap, most))


@inline
def _per_metre(seen: Floats, sigma_m: float) -> Floats:
    return 1.0 / (sigma_m + _SIGMA_SHARE * seen)


@kernel
def _search(
    ranges: Array, sites: Array, scan: Scan, sigma_m: float, costs: Array, found: Array
) -> int:
    """Weighs every site at every other direction, and lists the hopeful (x, y, yaw, misfit)."""
    paired, per_metre = lanes.local(_PAIRED_SIZE, np.float32), lanes.local(BEAMS, np.float32)
    lanes.store(per_metre, 0, _per_metre(lanes.load(scan.ranges, 0), sigma_m))
    half, least = _PAIRED_SIZE // 2, lanes.splat(np.inf)
    for site in range(len(sites)):
        for index in range(half):  # Even directions and then odd ones, so that lanes are headings.
            paired[index] = lanes.at(ranges, site * _PAIRED_SIZE + 2 * index)
            paired[half + index] = lanes.at(ranges, site * _PAIRED_SIZE + 2 * index + 1)
        for first in range(0, _HEADINGS, WIDTH):
            total = lanes.splat(0.0)
            for beam in range(BEAMS):
                expected = lanes.load(paired, (beam + 1) % 2 * half + (beam + 1) // 2 + first)
                near, far = lanes.at(scan.ranges, beam), lanes.at(scan.reaches, beam)
                seen, scale = (lanes.splat(near), lanes.splat(far)), lanes.splat(per_metre[beam])
                total += _beam_costs(seen, expected, scale, scan) * lanes.at(scan.weights, beam)
            lanes.store(costs, site * _HEADINGS + first, total)
            least = lanes.minimum(total, least)
    count, limit = np.int64(0), lanes.smallest(least) + _HOPELESS_COST
    for site in range(len(sites)):
        x, y = lanes.splat(sites[site, 0]), lanes.splat(sites[site, 1])
        for first in range(0, _HEADINGS, WIDTH):
            total = lanes.load(costs, site * _HEADINGS + first)
            if lanes.bits(total <= limit):
                yaw = (
                    lanes.to_float(lanes.iota() + first) * 2 + (BEAMS // 2 + 0.5)
                ) * DIRECTION_RAD
                count = _list(found, count, (x, y, yaw), total, total <= limit)
    return count
