"""The options that a tracker and an agent may know: a robot's nominal figures, and the task."""

import math
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from activeloc.audio.config import EchoConfig
from activeloc.core.config import Options, with_defaults
from activeloc.core.errors import ConfigError, unknown_name
from activeloc.geometry.camera import Camera
from activeloc.mapping.range_table import RangeTable
from activeloc.render.noise import DARK, NoiseConfig
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.tracking.robots import ROBOTS

Observation = Literal[
    "rgb",
    "depth",
    "echo",
    "camera_map",
    "world_map",
    "camera_uncertainty",
    "pose_estimate",
    "pose_hypotheses",
    "odometry",
    "collided",
    "belief",
    "pitch",
    "probability",
]
MoveName = Literal["forward", "left", "right", "back", "look_up", "look_down"]
StopRule = Literal["verified", "icp", "agent"]
Side = Annotated[int, Field(ge=16, le=2048)]
Pitch = Annotated[float, Field(ge=-80, le=80)]

_USUAL_OBSERVATIONS = tuple(
    name for name in get_args(Observation) if name not in ("pitch", "probability")
)


class MappingConfig(Options):
    coverage: Literal["walk", "full"] = "walk"
    spacing_m: Annotated[float, Field(ge=0.1)] = 0.5
    headings: Annotated[int, Field(ge=1, le=72)] = 6
    voxel_m: Annotated[float, Field(ge=0.01, le=0.2)] = 0.03
    seed: NonNegativeInt = 0


class MotionConfig(Options):
    forward_m: Annotated[float, Field(gt=0, le=10)] = 0.2
    turn_deg: Annotated[float, Field(gt=0, le=180)] = 30.0
    forward_noise_m: Annotated[float, Field(ge=0, le=10)] = 0.05
    turn_noise_rad: Annotated[float, Field(ge=0, le=3)] = 0.1
    noise_clip: Annotated[float, Field(ge=0, le=10)] = 2.0  # In standard deviations.
    radius_m: Annotated[float, Field(ge=0.05, le=2)] = 0.15
    look_deg: Annotated[float, Field(gt=0, le=80)] = 15.0
    pitch_range_deg: tuple[Pitch, Pitch] = (-45.0, 45.0)  # That looking keeps within.
    grid: bool = False  # Keeps the agent on nodes `forward_m` apart, at four headings.

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.grid and (self.turn_deg != 90 or self.forward_noise_m or self.turn_noise_rad):
            raise ValueError("On a grid, turns are 90° and motion has no noise")
        if self.pitch_range_deg[0] > self.pitch_range_deg[1]:
            raise ValueError("pitch_range_deg is (lowest, highest)")
        return self


class MapsConfig(Options):
    camera_size: Annotated[int, Field(ge=8, le=1024)] = 64
    window_m: Annotated[float, Field(ge=2)] = 16.0  # The side of both maps in a large building.
    spacing_m: Annotated[float, Field(ge=0.05, le=10)] = 0.4
    headings: Annotated[int, Field(ge=1, le=72)] = 12
    world_points: Annotated[int, Field(ge=1, le=262_144)] = 1024
    point_radius_m: PositiveFloat = 0.05
    history: Annotated[int, Field(ge=1, le=100)] = 5
    hypotheses: Annotated[int, Field(ge=1, le=64)] = 4


class RewardConfig(Options):
    slack: float = -1.0
    exploration: float = 0.1
    cell_m: Annotated[float, Field(ge=0.01)] = 0.4
    wrong_stop: NonNegativeFloat | None = None  # By default 0, or 100 steps' slack under "agent".


class StoppingConfig(Options):
    probability: Annotated[float, Field(gt=0, le=1)] = 0.98  # At which "verified" stops.
    translation_m: PositiveFloat = 0.05  # The limits of "icp".
    rotation_deg: PositiveFloat = 5.0


def without_retired(options: Mapping[str, Any]) -> dict[str, Any]:
    """Stored options, less the limits that the first version of the verdict had."""
    stopping = options.get("stopping")
    if not isinstance(stopping, Mapping) or "max_spread" not in stopping:
        return dict(options)
    kept = {name: each for name, each in stopping.items() if name in StoppingConfig.model_fields}
    return {**options, "stopping": kept}


class RobotConfig(Options):
    """The sensors, the body, and how the building is mapped."""

    robot: Literal["locobot", "stretch", "vacuum"] | None = None
    resolution: tuple[Side, Side] = (160, 120)
    focal_per_width: Annotated[float, Field(ge=0.1, le=10)] = 0.75
    calibration: Camera | None = None  # It replaces `focal_per_width`. The option `camera` sets it.
    camera_height_m: Annotated[float, Field(ge=0.1, le=3)] = 1.0
    camera_pitch_deg: Pitch = 0.0  # Up from level.
    depth_range_m: tuple[NonNegativeFloat, Annotated[float, Field(gt=0, le=100)]] = (0.2, 5.0)
    light: Annotated[
        float, BeforeValidator(lambda x: DARK if x == "dark" else x), Field(ge=0, le=100)
    ] = 1.0
    noise: NoiseConfig = NoiseConfig()
    echo: Annotated[
        EchoConfig, BeforeValidator(lambda x: {"backend": x} if isinstance(x, str) else x)
    ] = EchoConfig()
    motion: MotionConfig = MotionConfig()
    mapping: MappingConfig = MappingConfig()

    @classmethod
    def _expanded(cls, options: dict[str, Any]) -> dict[str, Any]:
        robot = ROBOTS.get(str(options.get("robot")), {})
        return with_defaults(_with_camera(options), _with_camera(robot))

    @classmethod
    def option_names(cls) -> Iterator[str]:
        yield from ("camera", *super().option_names())

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.depth_range_m[0] >= self.depth_range_m[1]:
            raise ValueError("depth_range_m is (nearest, farthest)")
        if self.echo.backend == "precomputed" and not self.motion.grid:
            raise ValueError("Precomputed echoes need preset='grid'")
        return self

    @property
    def camera(self) -> Camera:
        if (given := self.calibration) is None:
            return Camera.centred(*self.resolution, self.focal_per_width)
        is_same_size = (given.width, given.height) == self.resolution
        return given if is_same_size else given.resized(*self.resolution)

    @property
    def camera_pitch(self) -> float:
        return math.radians(self.camera_pitch_deg)

    def range_table(self, plan: FloorPlan) -> RangeTable:
        return RangeTable(plan, self.camera_height_m, self.depth_range_m)


def _with_camera(options: dict[str, Any]) -> dict[str, Any]:
    """`camera` stands for a calibration and its resolution. A focal length replaces that."""
    options = dict(options)
    if (camera := options.pop("camera", None)) is None:
        return {"calibration": None} | options if "focal_per_width" in options else options
    if "focal_per_width" in options:
        raise ConfigError("Give camera or focal_per_width, not both.")
    try:
        camera = TypeAdapter(Camera).validate_python(camera)
    except ValidationError:
        raise ConfigError(f"camera is an activeloc.Camera, not {camera!r:.80}.") from None
    return {"resolution": (camera.width, camera.height)} | options | {"calibration": camera}


class MapConfig(RobotConfig):
    """All that a prior map depends on."""

    success_m: PositiveFloat = 0.05
    success_deg: PositiveFloat = 5.0
    maps: MapsConfig = MapsConfig()

    def succeeds(self, distance_m: float, angle_deg: float) -> bool:
        return distance_m <= self.success_m and angle_deg <= self.success_deg


def _checked_actions(actions: Any) -> Any:
    known = get_args(MoveName)
    if isinstance(actions, str) and actions == "continuous":
        return actions
    if not isinstance(actions, list | tuple) or not actions:
        raise ValueError(f"it is 'continuous', or a list of some of {', '.join(known)}")
    for number, name in enumerate(actions):
        if name not in known:
            raise ValueError(unknown_name("action", name, known).rstrip("."))
        if name in actions[:number]:
            raise ValueError(f"it has {name!r} twice")
    return actions


def _with_pitch(options: dict[str, Any], observations: tuple[str, ...]) -> dict[str, Any]:
    """An agent that can look up or down is told where it looks, unless observations are given."""
    actions = options.get("actions")
    if isinstance(actions, list | tuple) and any("look" in str(name) for name in actions):
        return {"observations": tuple(dict.fromkeys((*observations, "pitch")))} | options
    return options


Actions = Annotated[tuple[MoveName, ...] | Literal["continuous"], BeforeValidator(_checked_actions)]
USUAL_ACTIONS: Actions = ("forward", "left", "right")


class TrackerConfig(MapConfig):
    """Trackers on one map may differ in the options that this adds."""

    observations: Annotated[tuple[Observation, ...], Field(min_length=1)] = _USUAL_OBSERVATIONS
    actions: Actions = USUAL_ACTIONS
    stop: StopRule = "verified"
    stopping: StoppingConfig = StoppingConfig()
    max_steps: PositiveInt = 100
    reward: RewardConfig = RewardConfig()

    @classmethod
    def _expanded(cls, options: dict[str, Any]) -> dict[str, Any]:
        return super()._expanded(_with_pitch(options, _USUAL_OBSERVATIONS))

    def _amended(self, changes: dict[str, Any]) -> dict[str, Any]:
        return super()._amended(_with_pitch(changes, self.observations))

    @model_validator(mode="after")
    def _check_actions(self) -> Self:
        if self.motion.grid and self.actions == "continuous":
            raise ValueError("On a grid, actions cannot be 'continuous'")
        return self
