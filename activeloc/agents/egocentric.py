"""The uncertainty maps as seen from the estimate, and the floor plan as seen from the belief."""

import functools

import numpy as np

from activeloc.agents.protocol import per_scene
from activeloc.core.arrays import Array
from activeloc.tracking.belief import SAMPLES
from activeloc.tracking.briefing import Briefing
from activeloc.tracking.maps import OBSTACLE

_BELIEF_REACH_M = 4.0
_BELIEF_STRIDE = 4  # Over its samples.


@functools.cache
def _window(size: int, reach: float) -> Array:
    steps = ((np.arange(size) + 0.5) * 2 / size - 1) * reach
    return (steps + 1j * steps[:, None]).astype(np.complex64)


def _estimated(estimate: Array) -> tuple[complex, complex]:
    """Position and heading as complex numbers. A failed estimate is the map's centre, facing +X."""
    x, y, _, cos, sin = estimate[:5].tolist()
    return complex(x, y), complex(cos, sin) or 1


def egocentric_camera_map(camera_map: Array, estimate: Array, size: int, reach: float) -> Array:
    """The map within `reach` map units of the estimate. Columns run ahead, rows to the left."""
    place, heading = _estimated(estimate)
    side = len(camera_map)
    pixels = (_window(size, reach) * heading + (place + 1 + 1j)) * (side / 2)
    rows, columns = np.floor(pixels.imag).astype(int), np.floor(pixels.real).astype(int)
    is_inside = (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < side)
    return np.where(
        is_inside[..., None], camera_map[rows % side, columns % side], np.float32(OBSTACLE)
    )


def egocentric_world_map(world_map: Array, estimate: Array) -> Array:
    """The points with x ahead of the estimate and y to its left, clipped to ±1."""
    place, heading = _estimated(estimate)
    turned = (world_map[:, 0] + 1j * world_map[:, 1] - place) / heading
    return np.column_stack([turned.real.clip(-1, 1), turned.imag.clip(-1, 1), world_map[:, 2:]])


@per_scene
def _layers(briefing: Briefing) -> Array:
    """By cell: whether it is free, and the mean and the best chance to localize there."""
    chances = briefing.chances
    by_site = np.column_stack([np.ones(len(chances)), chances.mean(axis=1), chances.max(axis=1)])
    return (by_site[briefing.site_of_cell] * briefing.plan.free[..., None]).astype(np.float32)


def egocentric_belief_map(briefing: Briefing, samples: Array, size: int) -> Array:
    """The floor plan around each of a belief's (n, 3) samples, averaged. Doubt blurs and fades it.

    Columns run ahead, and rows to the left.
    """
    x, y, yaw = samples[::_BELIEF_STRIDE].T[..., None, None]
    points = _window(size, _BELIEF_REACH_M) * np.exp(1j * yaw) + (x + 1j * y)
    cells = briefing.plan.cells(np.stack([points.real, points.imag], axis=-1))
    return _layers(briefing)[cells].sum(axis=0) * (_BELIEF_STRIDE / SAMPLES)
