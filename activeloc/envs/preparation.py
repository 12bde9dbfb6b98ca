"""Maps a simulated scene. Only frames, their poses and the floor plan pass to the prior map."""

import functools
import weakref
from typing import Any

import numpy as np

from activeloc.core.arrays import Array, Shared
from activeloc.core.cache import digest
from activeloc.core.errors import ConfigError
from activeloc.core.heap import trim_heap
from activeloc.core.sources import stage_key
from activeloc.envs.config import EnvConfig
from activeloc.envs.plans import known_plan, plan_key
from activeloc.envs.rehearsal import saved_prior
from activeloc.localizers.registry import LocalizerSpec, cache_key, make_localizer, sensors_of
from activeloc.mapping.model import SceneModel
from activeloc.scenes.loading import SceneSource
from activeloc.sim.conditions import Wanted
from activeloc.sim.config import WorldConfig
from activeloc.sim.starts import hard_start_cells
from activeloc.sim.world import GivenMapping, World
from activeloc.tracking.briefing import Briefing
from activeloc.tracking.config import MapConfig, TrackerConfig
from activeloc.tracking.fitting import Survey, fit_localizer, fuse_model, trust_in
from activeloc.tracking.prior_map import PriorMap

_PREPARED: weakref.WeakValueDictionary[str, PreparedScene] = weakref.WeakValueDictionary()


def prepare_scene(
    source: SceneSource,
    config: EnvConfig,
    localizer: LocalizerSpec,
    given: GivenMapping = GivenMapping(),
) -> PreparedScene:
    """The one of this process for these inputs."""
    return _shared(World(source, config, given), config, localizer)


def _shared(world: World, config: EnvConfig, localizer: LocalizerSpec) -> PreparedScene:
    prepared = PreparedScene(world, config, localizer)
    if prepared.key is None:
        return prepared
    key = digest(prepared.key, world.scene.name, world.config, config.subset(MapConfig))
    return _PREPARED.setdefault(key, prepared)


def model_of(world: World) -> SceneModel:
    """What the mapping frames fuse into, with the floor plan that the options name."""
    model = fuse_model(_survey(world), world.config.mapping.voxel_m)
    return SceneModel(model.mesh, world.config.range_table(known_plan(world, model)))


def _survey(world: World) -> Survey:
    return Survey(world.mapping_frames, world.mapping_poses, world.mapping_key)


class PreparedScene(Shared):
    """A world, and its prior map for one localizer. The map is made when it is first needed."""

    def __init__(self, world: World, config: EnvConfig, localizer: LocalizerSpec) -> None:
        self.world, self._config, self._spec = world, config, localizer
        unfitted = make_localizer(localizer)
        self.localizer_hears = "echo" in sensors_of(unfitted)
        own_key = cache_key(unfitted)
        # None where the localizer cannot be cached, and so nothing that follows from it.
        self._site_key = own_key and digest(
            world.mapping_key, plan_key(world), self.localizer_hears and config.echo.content()
        )
        self.key = own_key and stage_key(own_key, self._site_key)

    def __reduce__(self) -> tuple[Any, ...]:
        return _shared, (self.world, self._config, self._spec)

    def differences(self, config: EnvConfig) -> list[str]:
        """The options that the preparation depends on, and that `config` has otherwise."""
        names = WorldConfig.model_fields | MapConfig.model_fields
        return [name for name in names if getattr(config, name) != getattr(self._config, name)]

    @functools.cached_property
    def prior_map(self) -> PriorMap:
        config = self._config.subset(TrackerConfig)
        if as_saved := saved_prior(self.world.saved_map, config, self._spec):
            return as_saved
        model = model_of(self.world)
        assert model.ranges is not None
        survey = _survey(self.world)
        trust = trust_in(model, survey, config.mapping.voxel_m)
        return PriorMap.assemble(
            config,
            self.world.sensors.camera,
            model,
            fit_localizer(survey, model, trust, make_localizer(self._spec), self._site_key),
            self._spec,
            model.ranges,
            trust=trust,
            world_from_recording=np.eye(4),
            key=self.key,
        )

    @functools.cached_property
    def true_uncertainty(self) -> Array:
        """By view, measured in the true scene. It is for privileged agents alone."""
        return self.prior_map.uncertainty.by_view_of(self.world.sensors)

    def start_cells(self, config: EnvConfig) -> Array:
        """(n, 2) cells. Hard starts are where `forest` is uncertain, whatever the localizer."""
        plan = self.world.plan
        if config.starts == "random":
            return np.argwhere(plan.free)
        forest = _shared(self.world, config, "forest").prior_map
        known, free = forest.floor_plan, np.argwhere(plan.free)
        cells, uncertainty = known.cells(plan.centres(free)), np.ones(plan.free.shape)
        uncertainty[plan.free] = np.where(known.free[cells], forest.uncertainty.by_cell[cells], 1)
        return hard_start_cells(plan, uncertainty, config.hard_starts)


class EnvScene(Shared):
    """A prepared scene under one env's options.

    It does all the slow work at once, so that no later step or forked worker has to.
    """

    def __init__(self, prepared: PreparedScene, config: EnvConfig, is_drawn: bool) -> None:
        if names := prepared.differences(config):
            raise ConfigError(f"The scene was prepared with another {', '.join(names)}.")
        self._recipe = prepared, config, is_drawn
        self.prepared, self.world, sensors = prepared, prepared.world, prepared.world.sensors
        self.prior_map = prepared.prior_map.with_options(**dict(config.subset(TrackerConfig)))
        self.start_cells = prepared.start_cells(config).astype(np.int32)
        wanted = {"echo", "camera_map", "world_map"} if is_drawn else set(config.observations)
        self.with_echo = "echo" in wanted or prepared.localizer_hears
        stage = prepared.world.stage_for(Wanted(config.conditions))
        _, ears = (stage.sensors if stage else sensors).prepare(self.with_echo)
        if config.conditions.depth:
            sensors.glass.render(np.eye(4))
        if stage and ears:  # Not every back end can follow props.
            ears.among(stage.props, stage.props.home.copy())
        self.prior_map.uncertainty.prepare("camera_map" in wanted, "world_map" in wanted)
        trim_heap()

    def __reduce__(self) -> tuple[Any, ...]:
        return EnvScene, self._recipe

    @property
    def briefing(self) -> Briefing:
        return self.prior_map.briefing


def env_scene(
    config: EnvConfig,
    localizer: LocalizerSpec,
    given: GivenMapping,
    is_drawn: bool,
    source: SceneSource | PreparedScene,
) -> EnvScene:
    if not isinstance(source, PreparedScene):
        source = prepare_scene(source, config, localizer, given)
    return EnvScene(source, config, is_drawn)
