"""Works out a mesh's unit and up axis."""

import itertools
import math
from typing import Literal

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.errors import SceneError
from activeloc.scenes.scene import area_vectors

Axis = Literal["x", "y", "z", "+x", "+y", "+z", "-x", "-y", "-z"]

# A building's smallest extent in file units, for metres, centimetres and millimetres.
_UNITS = ((1.0, 1.0, 60.0), (0.01, 190.0, 1200.0), (0.001, 1900.0, 20000.0))
_FAR_FROM_ORIGIN_M = 100.0
_LEVEL_M = 0.1
_WORLD_FROM_AXIS = {
    "z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "-z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "-y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "x": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "-x": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
}


def world_from_file(corners: Array, up: Axis | None, scale: float | None, usual_up: str) -> Array:
    """The similarity that puts (F, 3, 3) triangles upright, in metres, and near the origin."""
    areas = area_vectors(corners)
    weights = np.linalg.norm(areas, axis=1)
    if not weights.sum() > 0:
        raise SceneError("all its triangles have no area.")
    low, high = _bulk_bounds(corners, weights)
    if scale is None:
        scale = _guess_scale(float((high - low).min()))
    if up is None:
        scores = up_scores(corners * scale, areas * scale**2, low * scale, high * scale)
        scores[usual_up] += 0.4
        axis = max(scores, key=scores.__getitem__)
    else:
        axis = up.removeprefix("+")
    transform = np.eye(4)
    transform[:3, :3] = scale * np.array(_WORLD_FROM_AXIS[axis], float)
    centre = transform[:3, :3] @ (low + high) / 2
    if np.abs(centre).max() > _FAR_FROM_ORIGIN_M:  # Kernels work in float32.
        transform[:3, 3] = -np.round(centre)
    return transform


def up_scores(corners: Array, areas: Array, low: Array, high: Array) -> dict[str, float]:
    """The evidence, as log odds, for each axis being up.

    A floor is a large plane at the low end. Furniture stands on it, so what is not floor,
    ceiling or outer wall lies low. Rooms are 2 to 4.5 m high. Files mostly use +Y or +Z.
    """
    centres, weights = corners.mean(axis=1), np.linalg.norm(areas, axis=1)
    is_inner = ((centres > low + 0.25) & (centres < high - 0.25)).all(axis=1)
    clutter = weights * (is_inner & (weights < 0.5))
    scores = {}
    for axis, sign in itertools.product(range(3), (1, -1)):
        extent = max(high[axis] - low[axis], _LEVEL_M)
        heights = centres[:, axis] - low[axis] if sign > 0 else high[axis] - centres[:, axis]
        is_level = np.abs(areas[:, axis]) > 0.9 * weights
        floor_area = weights[is_level & (heights < min(0.8, extent / 3))].sum()
        reach = min(1.2, extent / 2)
        lowness = clutter[heights < reach].sum() - clutter[heights > extent - reach].sum()
        name = "-" * (sign < 0) + "xyz"[axis]
        scores[name] = (
            0.6 * math.log(floor_area + 0.1)
            + 4.0 * lowness / (clutter.sum() + 0.02 * weights.sum())
            + 0.7 * (2.0 <= extent <= 4.5)
            + 1.0 * (name in ("y", "z"))
        )
    return scores


def _bulk_bounds(corners: Array, weights: Array) -> tuple[Array, Array]:
    """The bounding box of all but stray specks."""
    sample = np.searchsorted(np.cumsum(weights), np.linspace(0, weights.sum(), 20002)[1:-1])
    points = corners[sample].reshape(-1, 3)
    low, high = np.quantile(points, (0.002, 0.998), axis=0)
    return low, high


def _guess_scale(smallest_extent: float) -> float:
    if smallest_extent < 1e-6:  # A bare plane has no size to judge by.
        return 1.0
    for scale, least, most in _UNITS:
        if least <= smallest_extent <= most:
            return scale
    raise SceneError(
        f"its smallest side is {smallest_extent:.4g} units, which is no building in metres, "
        "centimetres or millimetres. Give scale=, in metres per unit (0.0254 for inches)."
    )
