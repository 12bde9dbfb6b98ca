"""How firmly the scene model would hold each view's pose, once that is roughly known."""

import math

import numpy as np

from activeloc.core.arrays import Array, frozen
from activeloc.core.parallel import thread_map
from activeloc.geometry.alignment import Residuals
from activeloc.geometry.camera import Camera
from activeloc.geometry.icp import align
from activeloc.geometry.images import bin_image
from activeloc.geometry.patches import patches_of, reference_of
from activeloc.mapping.model import SceneModel
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.tracking.config import MapConfig
from activeloc.tracking.trust import Trust

_WIDTH = 40
_GLIMPSE, _AMPLE = 0.04, 0.6  # Shares of the view that show the model.
_FIRM = 0.012  # A spread.
_TOLERATED = 0.04  # Remoteness times drift, in square metres.


def hold_of(model: SceneModel, pose: Array, camera: Camera, range_m: tuple[float, float]) -> float:
    """From 0 to 1."""
    small = camera.at_most(_WIDTH)
    rgb, depth = model.render(pose, small, range_m[1])
    depth[depth < range_m[0]] = 0
    if (shown := np.count_nonzero(depth) / depth.size) < _GLIMPSE:
        return 0.0
    image = bin_image(frozen(rgb), frozen(depth), 1)
    views = patches_of(image, small.intrinsics), reference_of(image, small.intrinsics)
    spread = align(*views, Residuals(), moves=False).spread
    return min(shown / _AMPLE, 1) ** 0.5 * min(_FIRM / spread, 1)


def measure_holds(
    model: SceneModel, plan: FloorPlan, camera: Camera, config: MapConfig, trust: Trust
) -> Array:
    """By site and heading."""
    yaws = np.arange(config.maps.headings) * math.tau / config.maps.headings
    mount, small = (config.camera_height_m, config.camera_pitch), camera.at_most(_WIDTH)

    def holds_at(place: list[float]) -> list[float]:
        poses = (plan.camera_pose((place[0], place[1], yaw), *mount) for yaw in yaws)
        remoteness_m = trust.remoteness_m(plan.camera_pose((place[0], place[1], 0), *mount)[:3, 3])
        accuracy = 1 / (1 + (remoteness_m * trust.residuals.drift_m / _TOLERATED) ** 2)
        return [accuracy * hold_of(model, pose, small, config.depth_range_m) for pose in poses]

    places = plan.centres(plan.sites(config.maps.spacing_m)).tolist()
    return np.array(thread_map(holds_at, places, "Weighing views"), np.float32)
