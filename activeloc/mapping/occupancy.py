"""The floor plans that mapping frames give: free, occupied or unknown."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from activeloc.core.arrays import Array
from activeloc.geometry.frame import Frame
from activeloc.geometry.images import DEPTH
from activeloc.geometry.poses import transform_points
from activeloc.kernels.jit import kernel
from activeloc.mapping.model import ICP_WIDTH, SceneModel
from activeloc.scenes.floor_plan import CELL_M, FloorPlan, obstacle_band, plan_arrays
from activeloc.scenes.walls import Walls

_SAMPLES_PER_CELL = 8
_LEAST_SAMPLES = 3  # Fewer are a speck of noise.
_SEEN_THROUGH = 0.5  # The share of the obstacle band, from the top, that must be seen empty.
_MARGIN_CELLS = 4


class _Occupancy(NamedTuple):
    is_occupied: Array
    is_unknown: Array
    ground: Array


def mapped_plan(
    model: SceneModel,
    frames: Sequence[Frame],
    poses: Array,
    camera_height_m: float,
    radius_m: float,
    floor_z: float = 0.0,
) -> FloorPlan:
    """For a level model. Nothing may be free, if little floor was seen."""
    spanned = np.vstack([model.mesh.vertices[:, :2], poses[:, :2, 3]])
    corner = (np.floor(spanned.min(axis=0) / CELL_M) - _MARGIN_CELLS) * CELL_M
    shape = tuple(((spanned.max(axis=0) - corner) / CELL_M + _MARGIN_CELLS).astype(int)[::-1] + 1)
    seen = _occupancy(model, frames, poses, camera_height_m, np.append(corner, floor_z), shape)
    is_blocked = seen.is_occupied | seen.is_unknown
    return _plan(
        is_blocked, {"unknown": seen.is_unknown}, seen.ground + floor_z, corner, radius_m, floor_z
    )


def walls_plan(
    model: SceneModel,
    frames: Sequence[Frame],
    poses: Array,
    camera_height_m: float,
    radius_m: float,
    walls: Walls,
) -> FloorPlan:
    """The walls, and the furniture that mapping saw. What else it never saw is taken as free."""
    corner = np.append(walls.corner, walls.floor_z)
    seen = _occupancy(model, frames, poses, camera_height_m, corner, walls.is_wall.shape)
    is_blocked, is_unknown = walls.is_wall | seen.is_occupied, seen.is_unknown & ~walls.is_wall
    masks = {"unknown": is_unknown, "walls": walls.is_wall}
    return _plan(is_blocked, masks, walls.ground, walls.corner, radius_m, walls.floor_z)


def _plan(
    is_blocked: Array,
    masks: dict[str, Array],
    ground: Array,
    corner: Array,
    radius_m: float,
    floor_z: float,
) -> FloorPlan:
    arrays = plan_arrays(is_blocked, ground, corner, radius_m)
    column, row = np.rint((arrays["origin"] - corner) / CELL_M).astype(int)
    rows, columns = arrays["free"].shape
    arrays |= {
        name: mask[row : row + rows, column : column + columns] for name, mask in masks.items()
    }
    return FloorPlan(arrays | {"storeys": np.array([floor_z], float), "storey": np.array(0)})


def _occupancy(
    model: SceneModel,
    frames: Sequence[Frame],
    poses: Array,
    camera_height_m: float,
    corner: Array,
    shape: tuple[int, ...],
) -> _Occupancy:
    """Of a grid whose first cell's corner is at (x, y, the floor). Heights are from that floor."""
    step_m, top_m = obstacle_band(camera_height_m)
    count = int(_SAMPLES_PER_CELL * model.area_m2 / CELL_M**2) + 1
    points = model.sample_points(count, np.random.default_rng(0)) - corner
    index = (points[:, :2] // CELL_M).astype(int)
    is_inside = ((index >= 0) & (index < shape[::-1])).all(axis=1)
    cells, z = index[is_inside] @ (1, shape[1]), points[is_inside, 2]

    def total(values: Array) -> Array:
        return np.bincount(cells, values, np.prod(shape)).reshape(shape)

    is_occupied = total((z > step_m) & (z < top_m)) >= _LEAST_SAMPLES
    is_low = np.abs(z) <= step_m
    has_floor = (total(is_low) >= _LEAST_SAMPLES) & ~is_occupied
    ground = np.zeros(shape)
    if has_floor.any():
        nearest = ndimage.distance_transform_edt(~has_floor, None, False, True)
        ground = (total(z * is_low) / np.maximum(total(is_low), 1))[tuple(nearest)]

    lowest = np.full(shape, np.inf, np.float32)
    for frame, pose in zip(frames, poses, strict=True):
        image, camera = frame.binned(ICP_WIDTH)
        depth = image.plane(DEPTH)
        ends = transform_points(pose, camera.unproject(depth)[depth > 0]) - corner
        _lower(tuple(pose[:3, 3] - corner), ends, lowest)
    is_empty = has_floor | (lowest < top_m - _SEEN_THROUGH * (top_m - step_m))
    # Rays pass either side of single cells.
    is_unknown = ~(ndimage.binary_closing(is_empty) | is_empty | is_occupied)
    return _Occupancy(is_occupied, is_unknown, ground)


@kernel
def _lower(eye: tuple[float, float, float], ends: Array, lowest: Array) -> None:
    """Keeps, for each cell, the least height at which a ray passed over it."""
    rows, columns = lowest.shape
    for ray in range(len(ends)):
        x, y, z = ends[ray, 0] - eye[0], ends[ray, 1] - eye[1], ends[ray, 2] - eye[2]
        steps = int(np.hypot(x, y) / CELL_M) + 1
        for step in range(steps - 1):  # It stops short, since depth is noisy.
            share = step / steps
            row, column = int((eye[1] + share * y) / CELL_M), int((eye[0] + share * x) / CELL_M)
            if 0 < row < rows - 1 and 0 < column < columns - 1:
                lowest[row, column] = min(lowest[row, column], eye[2] + share * z)
