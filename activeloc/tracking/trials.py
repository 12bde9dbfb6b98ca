"""Tries a localizer on simulated views."""

import math
import threading
from typing import Any

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.errors import PluginError
from activeloc.core.parallel import thread_map
from activeloc.core.plugins import plugin_errors
from activeloc.geometry.frame import Frame
from activeloc.geometry.poses import pose_error, transform_points
from activeloc.localizers.protocol import Localizer
from activeloc.localizers.registry import copy_of, forget, localize_safely, sensors_of, view_for
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.tracking import coarse_to_fine
from activeloc.tracking.config import MapConfig
from activeloc.tracking.maps import find_covered
from activeloc.tracking.sensors import Sensors

_VIEWS_PER_M2 = 12
_MIN_VIEWS = 200


class Trials:
    """Tries single views on a localizer. Each thread works on a copy of it."""

    def __init__(
        self, sensors: Sensors, plan: FloorPlan, localizer: Localizer, config: MapConfig
    ) -> None:
        self._sensors, self._template = sensors, localizer
        self._plan, self._config = plan, config
        self._thread = threading.local()

    def by_view(self) -> Array:
        """(sites, headings): 1 where the localizer misses the view."""
        maps = self._config.maps

        def fails(place: Array, site: int, heading: int) -> bool:
            rng = np.random.default_rng([1, site, heading])
            return self._fails(*self._capture(place, heading * math.tau / maps.headings, rng), rng)

        return coarse_to_fine.by_view(self._plan, maps.spacing_m, maps.headings, fails)

    def by_point(self, points: Array) -> Array:
        """For each point, the share of its sightings that fail; 1 if it is never seen."""
        places = self._plan.centres(np.argwhere(self._plan.free))
        radius_m = self._config.maps.point_radius_m

        def try_view(view: int) -> tuple[Array, Array]:
            rng = np.random.default_rng([2, view])
            frame, pose = self._capture(rng.choice(places), rng.uniform(0, math.tau), rng)
            pixels = find_covered(points, frame, pose, radius_m)
            seen = np.flatnonzero(pixels >= 0)
            if len(seen) and hasattr(self._template, "scene_coordinates"):
                return seen, self._misses(frame, pose, pixels[seen], radius_m)
            return seen, np.full(len(seen), len(seen) > 0 and self._fails(frame, pose, rng))

        views = max(round(_VIEWS_PER_M2 * self._plan.area_m2), _MIN_VIEWS)
        seen, missed = map(
            np.concatenate, zip(*thread_map(try_view, range(views), "Trying points"), strict=True)
        )
        sightings, misses = (np.bincount(seen, weights, len(points)) for weights in (None, missed))
        return np.where(sightings > 0, misses / np.maximum(sightings, 1), 1).astype(np.float32)

    @property
    def _localizer(self) -> Any:
        if not hasattr(self._thread, "localizer"):
            self._thread.localizer = copy_of(self._template)
        forget(self._thread.localizer)
        return self._thread.localizer

    def _capture(self, place: Array, yaw: float, rng: np.random.Generator) -> tuple[Frame, Array]:
        mount = self._config.camera_height_m, self._config.camera_pitch
        pose = self._plan.camera_pose((place[0], place[1], yaw), *mount)
        return self._sensors.capture(
            pose, int(rng.integers(2**62)), "echo" in sensors_of(self._template)
        ), pose

    def _fails(self, frame: Frame, pose: Array, rng: np.random.Generator) -> bool:
        estimate = localize_safely(
            self._localizer, view_for(self._template, frame), rng.spawn(1)[0]
        )
        return estimate is None or not self._config.succeeds(*pose_error(estimate.pose, pose))

    def _misses(self, frame: Frame, pose: Array, pixels: Array, radius_m: float) -> Array:
        """True where no candidate scene coordinate of a pixel is near what the pixel shows."""
        rows, columns = np.divmod(pixels, frame.camera.width)
        truth = transform_points(
            pose, frame.camera.points_at(columns, rows, frame.require_depth()[rows, columns])
        )
        with plugin_errors(self._template, "scene_coordinates"):
            view, where = view_for(self._template, frame), np.stack([columns, rows], axis=1)
            candidates = np.asarray(self._localizer.scene_coordinates(view, where), np.float32)
        if candidates.shape[::2] != truth.shape:
            raise PluginError(
                f"scene_coordinates must give (n, k, 3) for n pixels, not {candidates.shape}."
            )
        misses: Array = ~(np.square(candidates - truth[:, None]).sum(axis=2) < radius_m**2).any(
            axis=1
        )
        return misses
