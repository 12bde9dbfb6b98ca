"""`PriorMap`: all that is known of a building before a robot is put in it."""

import dataclasses
import functools
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from activeloc.core.arrays import Array, Shared, frozen
from activeloc.core.errors import ConfigError, PluginError
from activeloc.core.plugins import plugin_errors
from activeloc.core.storage import write_bundle, write_stored
from activeloc.geometry.camera import Camera
from activeloc.geometry.frame import Frame
from activeloc.localizers.protocol import Localizer
from activeloc.localizers.refinement import ModelWrapper
from activeloc.localizers.registry import LocalizerSpec, make_localizer
from activeloc.mapping.key_frames import KeyFrames, pick_key_frames
from activeloc.mapping.model import SceneModel
from activeloc.mapping.range_table import RangeTable
from activeloc.mapping.residuals import measure_residuals, stored_residuals
from activeloc.scenes import ros_map
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.tracking.briefing import Briefing
from activeloc.tracking.config import MapConfig, TrackerConfig
from activeloc.tracking.fitting import Survey, fit_localizer
from activeloc.tracking.maps import MapFrame
from activeloc.tracking.saved_map import ARRAYS_FORMAT, DOCUMENT, FORMAT, SavedMap
from activeloc.tracking.trust import Trust
from activeloc.tracking.uncertainty import SceneUncertainty

_NEED_A_PLAN = {"camera_map", "world_map", "belief"}
_WIDEST_CAMERA = 1280
_LEAST_FRAMES = 4
_LARGE_M2 = 60.0  # Of free space. Past it, measuring scene uncertainty must not take ever longer.


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class PriorMap(Shared):
    """A scene model, a fitted localizer, a floor plan and the scene uncertainty.

    All of them are in the map's world, where +Z is up. It is immutable, and trackers share it.
    """

    config: TrackerConfig
    camera: Camera
    model: SceneModel  # It has the plan only if the camera is level and at a fixed height.
    localizer: Localizer  # Fitted. Each tracker works on a copy.
    localizer_name: str | None  # None for a factory.
    map_frame: MapFrame
    # The plan with its range scans, and the scene uncertainty; or why there is no plan.
    on_plan: tuple[RangeTable, SceneUncertainty] | str
    trust: Trust
    world_from_recording: Array  # 4×4, from the frame of the mapping poses.
    has_floor: bool  # Unless a plan was given, the floor is then at height 0.
    key_frames: KeyFrames | None = None  # Those that `build` used, for `extend_map`.
    is_plan_given: bool = False

    @classmethod
    def build(
        cls,
        frames: Iterable[Frame],
        poses: Sequence[Array] | Array,
        localizer: LocalizerSpec = "sequential",
        floor_plan: FloorPlan | str | Path | None = None,
        *,
        camera: Camera | None = None,
        up: Sequence[float] | Array | None = None,
        check: bool = True,
        **options: Any,
    ) -> Self:
        """Maps a building from RGB-D frames and their 4×4 poses, which may be in any rigid frame.

        Of a long recording it uses only key frames.

        Args:
            floor_plan: one in the frame of the poses, or the YAML file of a ROS map in that frame.
                By default it is "mapped": what the frames show.
            camera: that of the robot that will use the map. By default it is the first frame's.
            up: a vector in the frame of the poses. By default it is found from the geometry.
            check: whether to stop unless depth and poses agree where frames overlap.
            options: the robot's nominal figures, as fields of `TrackerConfig`.
        """
        from activeloc.recordings.checks import check_posed_frames
        from activeloc.tracking.site import survey_site

        config = TrackerConfig(**options)
        is_spacing_given = "spacing_m" in config.maps.model_fields_set
        frames, poses = pick_key_frames(frames, poses)
        if not isinstance(frames[0], Frame):
            raise ConfigError(f"A map is built from Frames, not from a {type(frames[0]).__name__}.")
        if str(floor_plan).lower().endswith(ros_map.SUFFIXES):
            floor_plan = Path(str(floor_plan))
        elif not (isinstance(floor_plan, FloorPlan | None) or str(floor_plan) == "mapped"):
            raise ConfigError(
                f"floor_plan is 'mapped', a FloorPlan or a ROS map.yaml, not {floor_plan!r:.80}."
            )
        if len(frames) < _LEAST_FRAMES:
            raise ConfigError(f"A map needs at least {_LEAST_FRAMES} frames, not {len(frames)}.")
        unfitted = make_localizer(localizer)  # A misspelt name should not wait for the fusion.
        if check:
            check_posed_frames(frames, poses)
        if not isinstance(camera, Camera | None):
            raise ConfigError(f"camera is an activeloc.Camera, not {camera!r:.80}.")
        if camera is None:
            is_described = config.robot or options.keys() & {"resolution", "focal_per_width"}
            camera = config.camera if is_described else frames[0].camera.at_most(_WIDEST_CAMERA)
        is_for_robot = config.robot is not None or "camera_height_m" in options
        given_plan = floor_plan if isinstance(floor_plan, FloorPlan | Path) else None
        site = survey_site(frames, poses, given_plan, up, config, is_for_robot)
        poses = site.world_from_recording @ poses
        config = config.replace(
            camera_height_m=site.camera_height_m,
            resolution=np.clip((camera.width, camera.height), 16, 2048).tolist(),
            focal_per_width=float(np.clip(camera.fx / camera.width, 0.1, 10)),
        )
        ranges = site.plan if isinstance(site.plan, str) else config.range_table(site.plan)
        if isinstance(ranges, str) and "observations" not in options:
            config = config.replace(
                observations=[name for name in config.observations if name not in _NEED_A_PLAN]
            )
        if not (isinstance(ranges, str) or is_spacing_given):
            wider = max(ranges.plan.area_m2 / _LARGE_M2, 1) ** 0.5
            config = config.replace(maps={"spacing_m": round(wider * config.maps.spacing_m, 2)})
        model = SceneModel(
            site.mesh, None if isinstance(ranges, str) or site.is_handheld else ranges
        )
        trust = Trust(measure_residuals(model, frames, poses), frozen(poses[:, :3, 3]))
        prior = cls.assemble(
            config,
            camera,
            model,
            fit_localizer(Survey(lambda _: frames, poses), model, trust, unfitted),
            localizer,
            ranges,
            trust=trust,
            world_from_recording=site.world_from_recording,
            has_floor=site.has_floor,
        )
        if not isinstance(ranges, str):
            prior.uncertainty.arrays()  # Now, so that no tracker has to wait for it.
        return dataclasses.replace(
            prior, key_frames=KeyFrames.of(frames, poses), is_plan_given=given_plan is not None
        )

    @classmethod
    def assemble(
        cls,
        config: TrackerConfig,
        camera: Camera,
        model: SceneModel,
        localizer: Localizer,
        spec: LocalizerSpec,
        ranges: RangeTable | str,
        *,
        trust: Trust,
        world_from_recording: Array,
        has_floor: bool = True,
        key: str | None = None,
        uncertainty: Mapping[str, Array] | None = None,
    ) -> Self:
        """From parts that are ready. `key` and `uncertainty` are as in `SceneUncertainty`."""
        on_plan: tuple[RangeTable, SceneUncertainty] | str
        if isinstance(ranges, str):
            vertices, on_plan = model.mesh.vertices, ranges
            map_frame = MapFrame.around(vertices[:, :2], float(np.median(vertices[:, 2])))
        else:
            plan = ranges.plan
            camera_z = plan.storeys[plan.storey] + config.camera_height_m
            map_frame = MapFrame.around(plan.centres(np.argwhere(plan.free)), camera_z)
            on_plan = (
                ranges,
                SceneUncertainty(
                    model, plan, map_frame, localizer, camera, config, trust, key, uncertainty or {}
                ),
            )
        name = spec if isinstance(spec, str) else None
        return cls(
            config,
            camera,
            model,
            localizer,
            name,
            map_frame,
            on_plan,
            trust,
            frozen(world_from_recording),
            has_floor,
        )

    def __post_init__(self) -> None:
        for name in _NEED_A_PLAN.intersection(self.config.observations):
            self._needing_plan(f"The observation {name}")

    def __repr__(self) -> str:
        plan = f"{self.floor_plan.area_m2:.1f} m² free" if self.has_floor_plan else "no floor plan"
        return f"PriorMap({self.localizer_name or type(self.localizer).__name__}, {plan})"

    def with_options(self, **options: Any) -> Self:
        """The same map, with other options of those that do not change it."""
        if not options:
            return self
        config = self.config.replace(**options)
        for name in MapConfig.model_fields:
            if getattr(config, name) != getattr(self.config, name):
                raise ConfigError(f"The map was made for another {name}. Give it when mapping.")
        return dataclasses.replace(self, config=config)

    @property
    def has_floor_plan(self) -> bool:
        return not isinstance(self.on_plan, str)

    @property
    def floor_plan(self) -> FloorPlan:
        return self.ranges.plan

    @property
    def ranges(self) -> RangeTable:
        return self._needing_plan("This")[0]

    @property
    def uncertainty(self) -> SceneUncertainty:
        return self._needing_plan("Scene uncertainty")[1]

    @functools.cached_property
    def recording_from_world(self) -> Array:
        return frozen(np.linalg.inv(self.world_from_recording))

    @functools.cached_property
    def briefing(self) -> Briefing:
        ranges, uncertainty = self._needing_plan("An agent")
        return Briefing(
            config=self.config,
            camera=self.camera,
            plan=ranges.plan,
            ranges=ranges,
            map_frame=self.map_frame,
            model=self.model,
            measured=uncertainty,
        )

    def _needing_plan(self, user: str) -> tuple[RangeTable, SceneUncertainty]:
        if isinstance(self.on_plan, str):
            raise ConfigError(
                f"{user} needs a floor plan, and this map has none: {self.on_plan}. It can still "
                "track. For a plan, map again with more of the floor in view."
            )
        return self.on_plan

    def save(self, folder: str | Path) -> None:
        """A map that is in the folder stays whole until the new one is."""
        localizer: Any = self.localizer
        if not (hasattr(localizer, "save") and hasattr(localizer, "load")):
            raise PluginError(f"To be saved, {type(localizer).__name__} needs save and load.")

        def write(parts: Path) -> None:
            SceneModel(self.model.mesh).save(parts / "model")
            # All that a wrapper adds to its inner localizer is the model and the residuals.
            is_wrapper = isinstance(localizer, ModelWrapper)
            own, name = (localizer.inner, "inner") if is_wrapper else (localizer, "localizer")
            (parts / name).mkdir()
            with plugin_errors(own, "save"):
                own.save(parts / name)
            if self.key_frames:
                self.key_frames.save(parts / "frames")
            arrays = {
                "world_from_recording": self.world_from_recording,
                "viewpoints": self.trust.viewpoints,
            }
            if self.has_floor_plan:
                arrays |= self.floor_plan.arrays() | self.uncertainty.arrays()
            facts = {
                "config": self.config.model_dump(mode="json"),
                "camera": [
                    int(self.camera.width),
                    int(self.camera.height),
                    *self.camera.intrinsics,
                ],
                "localizer": self.localizer_name,
                "residuals": self.trust.residuals._asdict(),
                "has_floor": self.has_floor,
                "is_plan_given": self.is_plan_given,
                "is_handheld": self.model.ranges is None,
                "why_no_plan": None if self.has_floor_plan else self.on_plan,
            }
            write_stored(parts, ARRAYS_FORMAT, facts, arrays)

        write_bundle(Path(folder, DOCUMENT).expanduser(), FORMAT, {}, write)

    def save_floor_plan(self, path: str | Path) -> bool:
        """Writes the plan as a ROS map, and says whether that is in the frame of the mapping poses.

        It is unless their +Z is not up. The plan is then in the map's world.
        """
        is_level = bool(np.allclose(self.world_from_recording[:3, :3], np.eye(3)))
        shift = self.recording_from_world[:3, 3] * is_level
        ros_map.write_ros_map(self.floor_plan.shifted(*shift.tolist()), path)
        return is_level

    @classmethod
    def load(cls, folder: str | Path, localizer: LocalizerSpec | None = None) -> Self:
        """A file never names code to import, so a `localizer` of your own must be given again."""
        return cls.of_saved(SavedMap(folder), localizer)

    @classmethod
    def of_saved(cls, saved: SavedMap, localizer: LocalizerSpec | None) -> Self:
        spec, facts, plan = localizer or saved.own_localizer(), saved.facts, saved.plan
        fitted: Any = make_localizer(spec)
        ranges = None if isinstance(plan, str) else saved.config.range_table(plan)
        model = SceneModel(saved.read_mesh(), None if facts["is_handheld"] else ranges)
        trust = Trust(stored_residuals(facts), saved.arrays.get("viewpoints", np.zeros((0, 3))))
        with plugin_errors(fitted, "load"):
            if isinstance(fitted, ModelWrapper) and (saved.parts / "inner").is_dir():
                fitted.inner.load(saved.parts / "inner")
                fitted.adopt(fitted.inner, model, trust.residuals)
            else:
                fitted.load(saved.parts / "localizer")
        prior = cls.assemble(
            saved.config,
            saved.camera,
            model,
            fitted,
            spec,
            ranges or str(plan),
            trust=trust,
            world_from_recording=saved.arrays["world_from_recording"],
            has_floor=facts["has_floor"],
            uncertainty=saved.arrays,
        )
        return dataclasses.replace(
            prior, key_frames=saved.key_frames, is_plan_given=facts.get("is_plan_given", False)
        )
