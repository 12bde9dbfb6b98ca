"""The data that the scene-independent audio-visual networks learn from."""

import contextlib
import dataclasses
import functools
import math
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy.spatial.transform import Rotation

from activeloc.audio.backends import make_echo_sensor
from activeloc.audio.config import EchoConfig
from activeloc.audio.expectation import expected_envelopes
from activeloc.audio.frontend import envelopes, without_latency
from activeloc.audio.variation import HEADS, Acoustics
from activeloc.audiovisual import lattice
from activeloc.audiovisual.base import mapped_echoes
from activeloc.audiovisual.datasets import (
    draw_acoustics,
    for_each_scene,
    record_echoes,
    record_views,
    scattered_poses,
    world_of,
)
from activeloc.audiovisual.sizes import SIZES, SizeName
from activeloc.audiovisual.views import Views
from activeloc.core.arrays import Array
from activeloc.core.cache import cached_arrays
from activeloc.core.config import Options
from activeloc.core.sources import stage_key
from activeloc.core.storage import CONFIG_FILE
from activeloc.envs.preparation import model_of
from activeloc.mapping import acoustics
from activeloc.mapping.levelling import fuse_level
from activeloc.mapping.model import SceneModel
from activeloc.scenes.generated.families import is_generated
from activeloc.scenes.loading import SceneSource, expand_sources, load_scene
from activeloc.scenes.scene import Scene
from activeloc.sim.world import World

Names = Annotated[tuple[str, ...], Field(min_length=1)]
Columns = dict[str, Array]

_PREDICTED = "predicted_"
_TRACER_SEEDS = 8  # In each scene. The last has other walls.
_TRAINED_HEADS = 24
_HELD_SCENES, _HELD_SHARE = slice(7, None, 12), 0.2
_VOXEL_M = 0.03


def _scenes(family: str, first: int, last: int) -> tuple[str, ...]:
    return tuple(f"{family}:{number}" for number in range(first, last + 1))


class AvConfig(Options):
    size: SizeName = "standard"
    seed: NonNegativeInt = 0
    echo: EchoConfig = EchoConfig()
    scenes: Names = ("train", *_scenes("home", 19, 45), *_scenes("lounge", 0, 5))
    echoes: Annotated[int, Field(ge=64)] = 4000  # In each scene.
    image_scenes: Names = _scenes("home", 0, 7)
    images: Annotated[int, Field(ge=64)] = 800
    gate_scenes: Names = _scenes("home", 46, 49)  # A gate must see its experts err as in use.
    epoch_share: Annotated[float, Field(gt=0, le=100)] = 1.0  # Scales every phase.
    recordings: tuple[Path, ...] = ()  # Posed echoes, or saved `Views`, in place of the scenes.
    start_from: Path | None = None  # The run that recordings fine-tune. By default the shipped one.


Recorder = Callable[[World, AvConfig], Columns]


class Part(NamedTuple):
    """The training or the validation share of some scenes' columns."""

    scenes: list[Columns]

    def column(self, name: str) -> Array:
        return np.concatenate([own[name] for own in self.scenes])

    def heard(self, *names: str, prefix: str = "") -> Views:
        poses = [own[prefix + "poses"] for own in self.scenes]
        numbers = np.repeat(np.arange(len(poses)), list(map(len, poses)))
        columns: dict[str, Any] = {name: self.column(prefix + name) for name in names}
        return Views(np.concatenate(poses), numbers, **columns)

    def predicted(self, *names: str) -> Views:
        """From the scene model, each within a lattice cell of the heard one in its row."""
        return self.heard(*names, prefix=_PREDICTED)

    @property
    def has_predictions(self) -> bool:
        return all(_PREDICTED + "poses" in own for own in self.scenes)


def split(scenes: list[Columns], validating: slice = _HELD_SCENES) -> tuple[Part, Part]:
    """Some scenes validate or, where there are too few, one end of each."""
    if held := scenes[validating]:
        return Part([own for own in scenes if not any(own is each for each in held)]), Part(held)
    parts: tuple[Part, Part] = Part([]), Part([])
    for own in scenes:
        if "poses" in own:
            order = own["poses"][:, 0, 3].argsort()
        else:  # A gate's trials come sorted by kind.
            order = np.random.default_rng(0).permutation(len(own["merits"]))
        for part, rows in zip(
            parts, np.split(order, [-round(_HELD_SHARE * len(order))]), strict=True
        ):
            part.scenes.append({name: column[rows] for name, column in own.items()})
    return parts


class TrainingData:
    """Views at random places and headings, recorded when first needed, and cached."""

    def __init__(self, config: AvConfig) -> None:
        self.config = config

    @functools.cached_property
    def echoes(self) -> tuple[Part, Part]:
        config = self.config
        if config.recordings:
            return split([_recorded(path, config) for path in config.recordings])
        return self._gathered(_echo_columns, config.scenes)

    @functools.cached_property
    def images(self) -> tuple[Part, Part]:
        return self._gathered(_image_columns, self.config.image_scenes)

    def _gathered(self, record: Recorder, scenes: Sequence[str]) -> tuple[Part, Part]:
        config, names = self.config, expand_sources(scenes)
        found = {name: _if_cached(record, config, name) for name in names}
        if missing := [name for name in names if found[name] is None]:
            for_each_scene(functools.partial(_fill_cache, record, config), missing, "Scenes")
        return split([found[name] or _cached(record, config, name) for name in names])


def _key(record: Recorder, config: AvConfig, scene: SceneSource) -> str:
    content = (
        scene if isinstance(scene, str) and is_generated(scene) else load_scene(scene).fingerprint
    )
    options = config.size, config.seed, config.echoes, config.images, config.echo.content()
    return stage_key(record.__name__, content, options)


def _cached(record: Recorder, config: AvConfig, scene: SceneSource) -> Columns:
    key = _key(record, config, scene)
    return cached_arrays("views", key, lambda: record(world_of(scene, echo=config.echo), config))


def _fill_cache(record: Recorder, config: AvConfig, scene: SceneSource) -> None:
    _cached(record, config, scene)


def _if_cached(record: Recorder, config: AvConfig, scene: SceneSource) -> Columns | None:
    def absent() -> Columns:
        raise LookupError

    with contextlib.suppress(LookupError):
        return cached_arrays("views", _key(record, config, scene), absent)
    return None


def _varied_echoes(world: World, poses: Array, config: AvConfig) -> Columns:
    """With other heads than the `acoustics` condition's, and a little beyond its ranges."""
    rng = np.random.default_rng([5, config.seed, int(world.scene.fingerprint[:12], 16)])

    def draw() -> Acoustics:
        strength = rng.choice((0, 1, rng.uniform(0, 2)), p=(0.3, 0.5, 0.2))
        drawn, head = draw_acoustics(strength, rng), int(rng.integers(_TRAINED_HEADS))
        if strength == 0:
            return dataclasses.replace(drawn, snr_db=rng.uniform(0, 60))
        return dataclasses.replace(
            drawn,
            head=HEADS + head,
            head_change=1.0 + head % 3 / 2,
            directivity_scale=rng.choice((drawn.directivity_scale, rng.random()), p=(0.8, 0.2)),
        )

    parts = []
    for number, own in enumerate(np.array_split(poses, _TRACER_SEEDS), 1):
        echo = config.echo.replace(seed=rng.integers(2**62), rays=max(config.echo.rays // 4, 16))
        if number == _TRACER_SEEDS:
            echo = echo.replace(
                absorption=rng.uniform(0.05, 0.35), scattering=rng.uniform(0.2, 0.7)
            )
        ears = make_echo_sensor(world.scene, **dict(echo))
        parts.append(record_echoes(ears, own, [draw() for _ in own]))
    return _heard_columns(np.vstack(parts), config)


def _heard_columns(echoes: Array, config: AvConfig) -> Columns:
    aligned = np.vstack(
        [
            without_latency(each, config.echo)
            for each in np.array_split(echoes, len(echoes) // 64 + 1)
        ]
    )
    return {"echo": aligned, "envelope": envelopes(echoes, config.echo)}


def _predicted_columns(model: SceneModel, heard: Columns, config: AvConfig) -> Columns:
    poses = heard["poses"].copy()
    rng = np.random.default_rng([config.seed, zlib.crc32(poses.tobytes())])  # Rays for each scene.
    room = acoustics.fit_room(model, config.echo, poses, heard["echo"])
    turns = rng.uniform(-1, 1, (len(poses), 1)) * math.pi / lattice.HEADINGS
    poses[:, :3, :3] = Rotation.from_euler("z", turns).as_matrix() @ poses[:, :3, :3]
    poses[:, :2, 3] += rng.uniform(-0.5, 0.5, (len(poses), 2)) * lattice.SPACING_M
    echo = config.echo.replace(seed=rng.integers(2**62))
    ears = acoustics.expecting_ears(model, echo, room, poses)
    columns = {"poses": poses, "envelope": expected_envelopes(ears, poses)}
    if not SIZES[config.size].reads_envelopes:
        columns["echo"] = acoustics.simulated_echoes(model, poses, config.echo, room)
    return {_PREDICTED + name: column for name, column in columns.items()}


def _echo_columns(world: World, config: AvConfig) -> Columns:
    poses, side = scattered_poses(world, config.echoes, config.seed), SIZES[config.size].face_side
    heard = record_views(world, poses, ("surround",), side).columns
    heard |= _varied_echoes(world, poses, config)
    if int(world.scene.fingerprint[:12], 16) % 2:  # A walk leaves rooms unseen, and a survey none.
        mapping = world.config.mapping.replace(coverage="full")
        world = World(world.scene, world.config.replace(mapping=mapping))
    return heard | _predicted_columns(model_of(world), heard, config)


def _image_columns(world: World, config: AvConfig) -> Columns:
    """With echoes. A quarter are in the dark."""
    poses = scattered_poses(world, config.images, config.seed + 1)
    views, lit = record_views(world, poses, ("image",)), 3 * len(poses) // 4
    views = Views.joined([views[:lit], views[lit:].in_the_dark()])
    return views.columns | _varied_echoes(world, poses, config)


def _recorded(path: Path, config: AvConfig) -> Columns:
    """With predictions too, if there is depth to fuse a model from."""
    from activeloc.recordings.reader import read_recording

    if (path / CONFIG_FILE).is_file():
        views = Views.load(path)
        frames, poses = views.frames(), views.poses
    else:
        recording = read_recording(path)
        frames, poses = list(recording.frames), recording.require_poses()
    heard = {"poses": poses, **_heard_columns(mapped_echoes(frames, config.echo), config)}
    if frames[0].depth is None:
        return heard
    level = fuse_level(frames, poses, _VOXEL_M)
    heard["poses"] = level.world_from_recording @ poses
    return heard | _predicted_columns(
        SceneModel(Scene.from_parts("model", [level.mesh])), heard, config
    )
