"""What real mapping frames show of a building: its level model and its floor plan."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.geometry.frame import Frame
from activeloc.geometry.poses import tilted
from activeloc.mapping.levelling import fuse_level
from activeloc.mapping.model import SceneModel, model_arrays
from activeloc.mapping.occupancy import mapped_plan
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.scenes.ros_map import read_ros_map
from activeloc.scenes.scene import Scene
from activeloc.tracking.config import TrackerConfig

_LEAST_FREE_M2 = 1.0
_LEVEL_DEG, _STEADY_M = 3.0, 0.02  # A camera that keeps within these is taken for a robot's.
_USUAL_HEIGHT_M = 1.0
_MOST_PLAN_TILT_DEG = 10.0


class Site(NamedTuple):
    mesh: Scene
    world_from_recording: Array
    has_floor: bool
    plan: FloorPlan | str  # Or why there is none.
    camera_height_m: float
    is_handheld: bool  # Whether the camera tilts or changes its height.


def survey_site(
    frames: Sequence[Frame],
    poses: Array,
    plan: FloorPlan | Path | None,
    up: Any,
    config: TrackerConfig,
    is_for_robot: bool,
) -> Site:
    """A given plan is in the frame of the poses, which must then be level.

    A map `is_for_robot` of the config's camera height, or else for a camera like the mapping one.
    """
    if plan is None:
        part, world_from_recording, has_floor = fuse_level(
            frames, poses, config.mapping.voxel_m, _unit(up)
        )
        mesh, poses = Scene.from_parts("model", [part]), world_from_recording @ poses
        heights = poses[:, 2, 3]
    elif isinstance(plan, Path):
        mesh, world_from_recording, plan = _on_ros_map(frames, poses, plan, _unit(up), config)
        poses, has_floor = world_from_recording @ poses, True
        heights = poses[:, 2, 3] - plan.storeys[0]
    else:
        mesh = Scene("model", model_arrays(frames, poses, config.mapping.voxel_m))
        world_from_recording, has_floor = np.eye(4), True
        heights = poses[:, 2, 3] - plan.ground[plan.cells(poses[:, :2, 3])]
        check_on_plan(plan, poses)

    height_m = float(np.median(heights))
    tilts = np.degrees(np.arccos(np.clip(-tilted(poses, -config.camera_pitch)[:, 2, 1], -1, 1)))
    is_handheld = not (
        np.median(tilts) <= _LEVEL_DEG
        and np.median(np.abs(heights - height_m)) <= _STEADY_M
        and 0.1 <= height_m <= 3
    )
    if is_for_robot:
        height_m, is_handheld = config.camera_height_m, False
    elif is_handheld:
        height_m = _USUAL_HEIGHT_M

    found: FloorPlan | str = "the mapping frames show no floor"
    if plan is not None:
        found = plan
    elif has_floor:
        found = mapped_plan(SceneModel(mesh), frames, poses, height_m, config.motion.radius_m)
        if found.area_m2 < _LEAST_FREE_M2:
            found = (
                f"the mapping frames show {found.area_m2:.1f} m² that a robot could move in, "
                f"and a plan needs {_LEAST_FREE_M2:g}"
            )
    return Site(mesh, world_from_recording, has_floor, found, round(height_m, 3), is_handheld)


def _on_ros_map(
    frames: Sequence[Frame], poses: Array, path: Path, up: Array | None, config: TrackerConfig
) -> tuple[Scene, Array, FloorPlan]:
    """A ROS map has no heights. Its floor is the one in view, or else at 0 in the poses' frame."""
    plan = read_ros_map(path, config.motion.radius_m, near=poses[:, :2, 3])
    check_on_plan(plan, poses)
    part, world_from_recording, has_floor = fuse_level(
        frames, poses, config.mapping.voxel_m, up, _MOST_PLAN_TILT_DEG
    )
    if (cosine := world_from_recording[2, 2]) < 1:
        raise ConfigError(
            f"Up seems to be {np.degrees(np.arccos(cosine)):.0f}° from the poses' +Z, and a ROS "
            "map is level. Give poses in the map's frame. If they are, give up=(0, 0, 1)."
        )
    x, y, z = world_from_recording[:3, 3].tolist()
    plan = plan.shifted(x, y, 0.0 if has_floor else z)
    return Scene.from_parts("model", [part]), world_from_recording, plan


def _unit(up: Any) -> Array | None:
    if up is None:
        return None
    try:
        vector = np.array(up, float).reshape(3)
    except TypeError, ValueError:
        vector = np.zeros(3)
    if not 0 < np.linalg.norm(vector) < np.inf:
        raise ConfigError(f"up is a vector (x, y, z) in the frame of the poses, not {up!r:.80}.")
    return vector / np.linalg.norm(vector)


def check_on_plan(plan: FloorPlan, poses: Array) -> None:
    share = np.mean(plan.clearance[plan.cells(poses[:, :2, 3])] > 0)
    if share < 0.5:
        raise ConfigError(
            f"Only {share:.0%} of the mapping poses are in the floor plan's open space. "
            "Give them in the plan's frame, or leave the plan out."
        )
