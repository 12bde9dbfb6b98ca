"""The floor plan that a tracker and an agent are given."""

from pathlib import Path

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.cache import cached_arrays, digest
from activeloc.core.errors import SceneError
from activeloc.core.sources import stage_key
from activeloc.mapping.model import SceneModel
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.scenes.ros_map import read_ros_map
from activeloc.sim.world import World


def known_plan(world: World, model: SceneModel) -> FloorPlan:
    kind = world.config.floor_plan
    if isinstance(kind, Path):
        return _ros_plan(world, kind)
    if kind == "exact":
        return world.plan
    key = stage_key(world.mapping_key, plan_key(world))
    plan = FloorPlan(cached_arrays("floor-plans", key, lambda: _derived(world, model)))
    if not plan.free.any():
        raise SceneError(
            f"The mapping frames of {world.scene.name} show no room for the robot, so there is no "
            f"floor_plan={kind!r}. Map with more of the floor in view."
        )
    return plan


def plan_key(world: World) -> str:
    """With the mapping frames, this fixes the plan."""
    kind = world.config.floor_plan
    if isinstance(kind, Path):
        plan = _ros_plan(world, kind)
        return digest(plan.fingerprint, plan.unknown, plan.is_whole)
    return digest(kind, world.plan.fingerprint)


def _floor_z(world: World) -> float:
    """As the mapping poses tell it."""
    return float(np.median(world.mapping_poses[:, 2, 3])) - world.config.camera_height_m


def _ros_plan(world: World, path: Path) -> FloorPlan:
    from activeloc.tracking.site import check_on_plan

    poses = world.mapping_poses
    plan = read_ros_map(path, world.config.motion.radius_m, _floor_z(world), poses[:, :2, 3])
    check_on_plan(plan, poses)
    return plan


def _derived(world: World, model: SceneModel) -> dict[str, Array]:
    from activeloc.mapping.occupancy import mapped_plan, walls_plan
    from activeloc.scenes.walls import walls_of

    config = world.config
    seen = model, world.mapping_frames(), world.mapping_poses
    body = config.camera_height_m, config.motion.radius_m
    if config.floor_plan == "mapped":
        return mapped_plan(*seen, *body, _floor_z(world)).arrays()
    return walls_plan(*seen, *body, walls_of(world.scene, world.plan)).arrays()
