"""A range scan, and how it is read from a depth image."""

import math
from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array, frozen
from activeloc.geometry.camera import Camera, Intrinsics
from activeloc.kernels.jit import inline, kernel
from activeloc.kernels.lanes import WIDTH
from activeloc.scenes.floor_plan import obstacle_band

DIRECTIONS = 96
DIRECTION_RAD = math.tau / DIRECTIONS
BEAMS = WIDTH  # Over 60°, one direction apart.
BEARINGS = frozen((np.arange(BEAMS) - (BEAMS - 1) / 2) * DIRECTION_RAD)  # To the left.

_BAND_MARGIN_M = 0.035  # The obstacle band is narrowed by this, for the depth's noise.
_MOST_TILT = 0.1  # Radians. A camera that is off by this must not see the floor as an obstacle.
_SLOPE_RAD = 0.03  # Between the two pixels that tell a surface's slope.
_NEARLY_TOO_CLOSE_M = 0.05
_OBSTACLE_DEPTH_M = 0.15


class Scan(NamedTuple):
    """Each array has a value for each of the `BEARINGS`."""

    ranges: Array  # Metres to the nearest obstacle in view,
    heights: Array  # and that obstacle's top above the floor.
    reaches: Array  # Metres to the farthest surface, which is often a wall behind furniture.
    weights: Array  # 0 where a beam has no depth, or is outside the image
    blind_m: float  # Nearer than this, the floor is below the view.


NO_SCAN = Scan._make((*np.zeros((4, BEAMS), np.float32), 0.0))


def read_scan(
    depth: Array, camera: Camera, pitch: float, height_m: float, depth_range_m: tuple[float, float]
) -> Scan:
    image = frozen(depth, np.float32).reshape(camera.height, camera.width)
    low, high = (z - height_m for z in obstacle_band(height_m))
    band = low + _BAND_MARGIN_M, high - _BAND_MARGIN_M
    top = pitch + math.atan((camera.cy + 0.5) / camera.fy)
    bottom = pitch - math.atan((camera.height - 0.5 - camera.cy) / camera.fy)
    in_view_m = min(_run(band[0], top), _run(band[1], bottom))
    ranges, heights, reaches, weights = np.empty((4, BEAMS), np.float32)
    scan = Scan(ranges, heights, reaches, weights, _run(-height_m, max(bottom, -1.5)))
    _read_scan(image, camera.intrinsics, float(pitch), band, (*depth_range_m, in_view_m), scan)
    heights += height_m
    return scan


def _run(rise_m: float, angle: float) -> float:
    """How far a ray at that angle from level goes before it has risen, or fallen, so much."""
    return rise_m / math.tan(angle) if rise_m * angle > 0 else math.inf


@inline
def _point(
    depth: Array, intrinsics: Intrinsics, ray: tuple[float, float, float], row: int
) -> tuple[float, float, float]:
    """Its depth, or 0, and how far it is ahead of and above the camera.

    `ray` is the cosine and sine of the pitch, and the beam's columns to the left at unit depth.
    """
    (_, fy, cx, cy), (cos, sin, sideways) = intrinsics, ray
    above = (cy - row) * (1 / fy)
    ahead, up = cos - above * sin, sin + above * cos
    column = int(np.rint(cx - sideways * ahead))
    is_inside = 0 <= column < depth.shape[1] and 0 <= row < depth.shape[0] and ahead > 0
    z = np.float64(depth[row, column]) if is_inside else 0.0
    return (z, z * ahead, z * up) if 0 < z < np.inf else (0.0, 0.0, 0.0)


@kernel
def _read_scan(
    depth: Array,
    intrinsics: Intrinsics,
    pitch: float,
    band: tuple[float, float],
    limits: tuple[float, float, float],
    scan: Scan,
) -> None:
    """`band` is the heights, from the camera's, between which a surface is an obstacle.

    `limits` are the depth's range, and the distance up to which the band is in view.
    """
    (nearest_m, farthest_m, in_view_m), closest = limits, np.inf
    stride, apart = max(len(depth) // 100, 1), max(round(_SLOPE_RAD * intrinsics[1]), 1)
    for beam in range(BEAMS):
        ray = np.cos(pitch), np.sin(pitch), intrinsics[0] * np.tan(BEARINGS[beam])
        obstacle, top, reach = np.inf, band[0], 0.0
        for row in range(0, len(depth), stride):  # Downwards, so a thing's top comes first.
            z, ahead, up = _point(depth, intrinsics, ray, row)
            if z == 0:
                continue
            closest, reach = min(closest, z), max(reach, ahead)
            if not (band[0] < up < band[1] and ahead < obstacle):
                continue
            if up < band[0] + _MOST_TILT * ahead:
                _, nearer, lower = _point(depth, intrinsics, ray, row + apart)
                if up - lower < abs(ahead - nearer):
                    continue
            top = up if ahead < obstacle - _OBSTACLE_DEPTH_M else max(top, up)
            obstacle = ahead
        per_ahead = 1 / np.cos(BEARINGS[beam])
        scan.ranges[beam], scan.heights[beam] = min(obstacle * per_ahead, farthest_m), top
        scan.reaches[beam] = max(min(reach * per_ahead, farthest_m), scan.ranges[beam])
        scan.weights[beam] = reach > 0 and (obstacle < np.inf or in_view_m >= farthest_m)
    # A column without depth tells nothing, unless others show a surface that runs out of range
    # towards the camera. With no depth at all, nothing says that the way ahead is open either.
    if closest < nearest_m + _NEARLY_TOO_CLOSE_M or closest == np.inf:
        for beam in range(BEAMS):
            if not scan.weights[beam]:
                scan.ranges[beam], scan.heights[beam], scan.reaches[beam] = nearest_m, 0, nearest_m
