"""Scene uncertainty: where a localizer fails on views simulated from the scene model."""

import dataclasses
import functools
from collections.abc import Callable, Mapping

import numpy as np

from activeloc.core.arrays import Array, Shared, frozen
from activeloc.core.cache import cached_arrays, digest
from activeloc.geometry.camera import Camera
from activeloc.localizers.protocol import Localizer
from activeloc.localizers.sequential import Sequential
from activeloc.mapping.model import SceneModel
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.tracking.config import MapConfig
from activeloc.tracking.holds import measure_holds
from activeloc.tracking.maps import MapFrame, Window, uncertainty_image, uncovered_world_map
from activeloc.tracking.sensors import ModelSensors, Sensors
from activeloc.tracking.trials import Trials
from activeloc.tracking.trust import Trust

_HOME_SURFACE_M2 = 120.0  # Of a home's model.
_WIDEST_VIEW = 320  # The model has no detail that more pixels would show.


@dataclasses.dataclass(frozen=True, eq=False)
class SceneUncertainty(Shared):
    """From 0 to 1, by view, by cell and by point. Each is measured when it is first needed."""

    model: SceneModel
    plan: FloorPlan
    map_frame: MapFrame
    localizer: Localizer
    camera: Camera
    config: MapConfig
    trust: Trust
    key: str | None = None  # Of the model, plan and localizer. With one, measurements are cached.
    known: Mapping[str, Array] = dataclasses.field(default_factory=dict)  # From `arrays`.

    def arrays(self) -> dict[str, Array]:
        """All the measurements."""
        arrays = {"by_view": self.by_view, "points": self.points, "by_point": self.by_point}
        return arrays | {"chances": self.chances}

    def prepare(self, camera_map: bool, world_map: bool) -> tuple[Array | None, Array | None]:
        """Measures now what those observations need."""
        return self.camera_map if camera_map else None, self.world_map if world_map else None

    @functools.cached_property
    def window(self) -> Window:
        return Window.of(self.map_frame, self.config.maps)

    @functools.cached_property
    def sites(self) -> Array:
        """The (n, 2) positions that views are tried at."""
        return frozen(self.plan.centres(self.plan.sites(self.config.maps.spacing_m)))

    @functools.cached_property
    def site_of_cell(self) -> Array:
        return frozen(self.plan.site_of_cell(self.config.maps.spacing_m))

    @functools.cached_property
    def by_view(self) -> Array:
        """(sites, headings): 1 where the localizer misses the view. Heading 0 is +X."""
        return self._measured("by_view", lambda: self._trials().by_view())

    @functools.cached_property
    def chances(self) -> Array:
        """By view, that a tracker localizes there. `sequential` needs only a hold on the model."""
        if not (isinstance(self.localizer, Sequential) and self.model.ranges):
            return frozen(1 - self.by_view)
        site = self.model, self.plan, self.camera, self.config, self.trust
        return self._measured("chances", lambda: measure_holds(*site))

    def by_view_of(self, sensors: Sensors) -> Array:
        """The same with other sensors, such as those in the true scene."""
        return self._measured("by_true_view", lambda: self._trials(sensors).by_view())

    @functools.cached_property
    def by_cell(self) -> Array:
        return frozen(self.by_view.mean(axis=1, dtype=float)[self.site_of_cell])

    @functools.cached_property
    def points(self) -> Array:
        """The world map's points: spread evenly over the model, and inside the map."""

        def draw() -> Array:
            count = self.config.maps.world_points
            if self.window.moves:  # A window then holds them as densely as a home does.
                count = max(count, round(count * self.model.area_m2 / _HOME_SURFACE_M2))
            drawn = self.model.sample_points(4 * count + 64, np.random.default_rng(0))
            is_outside = np.abs(self.map_frame.to_map(drawn)).max(axis=1) > 1
            return drawn[np.argsort(is_outside, kind="stable")[:count]]

        return self._measured("points", draw)

    @functools.cached_property
    def by_point(self) -> Array:
        return self._measured("by_point", lambda: self._trials().by_point(self.points))

    @functools.cached_property
    def camera_map(self) -> Array:
        """The channel of that observation which no frame changes, for all of `window.swept`."""
        return self._image_of(self.by_cell)

    @functools.cached_property
    def failure_map(self) -> Array:
        """The same from `chances`, which for `sequential` take a fraction of the time."""
        return self._image_of(1 - self.chances.mean(axis=1, dtype=float)[self.site_of_cell])

    @functools.cached_property
    def world_map(self) -> Array:
        """That observation with no point covered, if the window holds the whole building."""
        return frozen(uncovered_world_map(self.points, self.by_point, self.map_frame))

    def _image_of(self, by_cell: Array) -> Array:
        window, radius_m = self.window, self.config.motion.radius_m
        size = window.size + 2 * window.travel
        return uncertainty_image(self.plan, by_cell, window.swept, size, radius_m)

    def _trials(self, sensors: Sensors | None = None) -> Trials:
        sensors = sensors or ModelSensors(
            self.model, self.camera.at_most(_WIDEST_VIEW), self.config, self.localizer
        )
        return Trials(sensors, self.plan, self.localizer, self.config)

    def _measured(self, name: str, measure: Callable[[], Array]) -> Array:
        if name in self.known or self.key is None:
            return frozen(self.known[name] if name in self.known else measure())
        key = digest(self.key, name, options_key(self.config))
        return frozen(cached_arrays("uncertainty", key, lambda: {name: measure()})[name])


def options_key(config: MapConfig) -> str:
    """The echo's options are in the key of a localizer that hears, and the radius in the plan's."""
    return digest(
        config.model_dump(mode="json", include=MapConfig.model_fields.keys() - {"echo", "motion"})
    )
