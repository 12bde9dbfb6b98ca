"""Works out a mesh's unit and up axis."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.errors import SceneError
from activeloc.scenes.scene import MeshPart, area_vectors

Axis = Literal["x", "y", "z", "+x", "+y", "+z", "-x", "-y", "-z"]

# A building's smallest extent in file units, for metres, centimetres and millimetres.
_UNITS = ((1.0, 1.0, 60.0), (0.01, 190.0, 1200.0), (0.001, 1900.0, 20000.0))
_FAR_FROM_ORIGIN_M = 100.0
_LEVEL_M = 0.1
_LEAST_LEAD = 0.6
_LAYER_M = 0.2
_LOWEST_STOREY_M, _TALLEST_STOREY_M = 1.7, 7.6
_WORLD_FROM_AXIS = {
    "z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "-z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "-y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "x": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "-x": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
}


class Hints(NamedTuple):
    """What a file's format, name or header says."""

    up: str
    is_sure: bool = False
    scale: float | None = None


def world_from_file(
    parts: Sequence[MeshPart], up: Axis | None, scale: float | None, hints: Hints
) -> Array:
    """The similarity that puts a mesh upright, in metres, and near the origin."""
    corners = np.concatenate([part.vertices[part.faces] for part in parts])
    areas = area_vectors(corners)
    weights = np.linalg.norm(areas, axis=1)
    if not weights.sum() > 0:
        raise SceneError("all its triangles have no area.")
    low, high = _bulk_bounds(corners, weights)
    unit = scale or hints.scale or _guess_scale(float((high - low).min()))
    centres, low, high = unit * corners.mean(axis=1), unit * low, unit * high
    axis = up.removeprefix("+") if up else hints.up
    if not (up or hints.is_sure):
        axis = _guess_up(up_scores(centres, unit**2 * areas, low, high), hints.up)
    transform, turn = np.eye(4), np.array(_WORLD_FROM_AXIS[axis], float)
    if not (scale or hints.scale):
        bottom, top = sorted((low @ turn[2], high @ turn[2]))
        _check_storeys(
            _tallest_storey(centres @ turn[2] - bottom, np.abs(areas @ turn[2]), top - bottom), unit
        )
    transform[:3, :3], centre = unit * turn, turn @ (low + high) / 2
    if np.abs(centre).max() > _FAR_FROM_ORIGIN_M:  # Kernels work in float32.
        transform[:3, 3] = -np.round(centre)
    return transform


def _guess_up(scores: dict[str, float], usual: str) -> str:
    scores[usual] += 0.4
    best, second = sorted(scores, key=scores.__getitem__, reverse=True)[:2]
    if scores[best] - scores[second] < _LEAST_LEAD:
        raise SceneError(f"its shape does not tell whether {best} or {second} is up. Give up=.")
    return best


def _tallest_storey(heights: Array, level_areas: Array, extent: float) -> float:
    """The largest gap between the bottom, large level planes and the top."""
    is_within = (heights > -_LAYER_M) & (heights < min(extent, 1e3) + _LAYER_M)
    layers = (heights[is_within] / _LAYER_M + 1.5).astype(int)
    totals = np.bincount(layers, level_areas[is_within], 1)
    planes = _LAYER_M * (np.flatnonzero(totals > 0.4 * totals.max()) - 1)
    return float(np.diff(planes.clip(0, extent), prepend=0, append=extent).max())


def _check_storeys(tallest: float, unit: float) -> None:
    """Feet pass for metres, and a tall house in inches for centimetres, but their floors do not."""
    if tallest > _TALLEST_STOREY_M or (unit < 1 and tallest < _LOWEST_STOREY_M):
        raise SceneError(
            f"at {unit:g} m a unit, its tallest storey would be {tallest:.1f} m high. Give "
            "scale=, in metres per unit (0.0254 for inches, 0.3048 for feet)."
        )


def up_scores(centres: Array, areas: Array, low: Array, high: Array) -> dict[str, float]:
    """The evidence, as log odds, for each axis being up.

    A floor is a large plane at the low end. Furniture stands on it, so what is not floor,
    ceiling or outer wall lies low. Floors and ceilings outweigh the walls that face one
    way. Rooms are 2 to 4.5 m high, and mostly under 3.3. Files mostly use +Y or +Z.
    """
    weights = np.linalg.norm(areas, axis=1)
    is_inner = ((centres > low + 0.25) & (centres < high - 0.25)).all(axis=1)
    clutter = weights * (is_inner & (weights < 0.5))
    scores = {}
    for axis, sign in itertools.product(range(3), (1, -1)):
        extent = max(high[axis] - low[axis], _LEVEL_M)
        heights = centres[:, axis] - low[axis] if sign > 0 else high[axis] - centres[:, axis]
        level_areas = weights * (np.abs(areas[:, axis]) > 0.9 * weights)
        tallest, reach = _tallest_storey(heights, level_areas, extent), min(1.2, extent / 2)
        lowness = clutter[heights < reach].sum() - clutter[heights > extent - reach].sum()
        name = "-" * (sign < 0) + "xyz"[axis]
        scores[name] = (
            0.6 * math.log(level_areas[heights < min(0.8, extent / 3)].sum() + 0.1)
            + 4.0 * lowness / (clutter.sum() + 0.02 * weights.sum())
            + 1.5 * math.log(level_areas.sum() + 0.1)
            + 0.3 * (2.0 <= tallest <= 4.5)
            + 0.6 * (2.1 <= tallest <= 3.3)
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
