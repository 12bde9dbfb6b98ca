"""Fixed episodes: scenes, their mapping poses, and starts with their noise seeds."""

import math
import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pydantic

from activeloc.core.arrays import Array
from activeloc.core.cache import digest
from activeloc.core.errors import ConfigError, SceneError, StorageError, unknown_name
from activeloc.core.parallel import progress
from activeloc.core.paths import ASSETS
from activeloc.core.storage import read_document, write_document
from activeloc.envs.config import EnvConfig
from activeloc.envs.preparation import PreparedScene, prepare_scene
from activeloc.geometry.poses import level_pose, planar_pose, tilted
from activeloc.localizers.registry import LocalizerSpec
from activeloc.scenes.generated.families import is_generated
from activeloc.scenes.loading import expand_sources, load_scene
from activeloc.scenes.scene import Scene
from activeloc.sim.map_scene import MapScene, load_scene_or_map
from activeloc.sim.world import GivenMapping, World
from activeloc.tracking.config import without_retired

Starts = Literal["hard", "random"]
SceneName = str | os.PathLike[str]

BUNDLED = {f"test-{kind}-v1": kind for kind in ("hard", "random", "lounge", "real", "large")}

_FORMAT = ("activeloc-episodes", 2)
_BED_M = 1.5
_PER_RUN = {"observations", "starts", "start_draws", "stop", "stream"}  # No part of the task.


class _Record(pydantic.BaseModel, frozen=True, allow_inf_nan=False):
    pass


class SceneEpisodes(_Record, frozen=True):
    source: str
    geometry: str
    looks: str | None = (
        None  # None in version 1, and for a generated scene, whose name fixes its looks.
    )
    mapping: list[tuple[float, float, float, float]]  # x, y, z and yaw
    starts: list[tuple[float, float, float, int]] = pydantic.Field(
        min_length=1
    )  # x, y, yaw and seed

    @property
    def mapping_poses(self) -> Array:
        return np.array([level_pose(*pose) for pose in self.mapping])

    def prepare(self, config: EnvConfig, localizer: LocalizerSpec) -> PreparedScene:
        if isinstance(scene := self._scene(config), MapScene):
            return prepare_scene(self.source, config, localizer)
        poses = tilted(self.mapping_poses, config.camera_pitch)
        return prepare_scene(scene, config, localizer, GivenMapping(poses))

    def start_in(self, world: World, index: int) -> dict[str, Any]:
        """The options of `reset` for an episode."""
        x, y, yaw, seed = self.starts[index]
        # A set of version 1 may start on a low bed, which is no longer free space.
        beside = world.plan.nearest_free(x, y)
        x, y = beside if math.dist(beside, (x, y)) < _BED_M else (x, y)
        return {"pose": (x, y, yaw), "noise_seed": seed}

    def as_found(self, config: EnvConfig) -> Self:
        """With the looks that the mesh has now, which must be the stored ones if there are any."""
        if is_generated(self.source):
            return self
        looks = _looks_digest(self._scene(config))
        if self.looks not in (None, looks):
            raise self._mismatch("colours, textures or part names")
        return self.model_copy(update={"looks": looks})

    def _scene(self, config: EnvConfig) -> Scene:
        """The mesh in the frame that the starts were drawn in."""
        scene = load_scene_or_map(self.source, config.up, config.scale)
        if _geometry_digest(scene) == self.geometry:
            return scene
        if isinstance(scene, MapScene):
            raise self._mismatch("triangles")
        # Version 1 levelled no mesh, and did not split the vertices of all that are now shaded.
        row = scene.world_from_file[2, :3]
        axis = tuple((np.sign(row) * (np.abs(row) == np.abs(row).max())).tolist())
        for up, shading in ((config.up, False), (axis, True), (axis, False)):
            if (
                _geometry_digest(load_scene(self.source, up, config.scale, shading))
                == self.geometry
            ):
                return load_scene(self.source, up, config.scale)
        raise self._mismatch("triangles")

    def _mismatch(self, what: str) -> SceneError:
        return SceneError(
            f"{self.source} is not the mesh that these episodes were made for: its {what} differ. "
            "Restore it, or give the mesh itself as the scene, to draw new episodes."
        )


class EpisodeSet(_Record, frozen=True):
    name: str
    starts: Starts | None = None  # None in version 1.
    options: dict[str, Any]  # The task: fields of EnvConfig.
    scenes: list[SceneEpisodes] = pydantic.Field(min_length=1)

    @classmethod
    def bundled(cls, starts: str = "hard") -> Self:
        """A set by its name, or the "hard" or "random" starts in the 20 test homes."""
        if starts not in (*BUNDLED, "hard", "random"):
            raise ConfigError(unknown_name("set", starts, [*BUNDLED, "hard", "random"]))
        return cls.load(ASSETS / "episodes" / f"{BUNDLED.get(starts, starts)}.json")

    @classmethod
    def make(
        cls,
        scenes: SceneName | Sequence[SceneName],
        episodes: int = 100,
        starts: Starts = "hard",
        seed: int = 0,
        **options: Any,
    ) -> Self:
        """Draws `episodes` starts in each scene. `options` are those of the env."""
        config, sources = EnvConfig(starts=starts, **options), expand_sources(scenes)
        if episodes < 1 or any(isinstance(source, Scene) for source in sources):
            raise ConfigError(
                "An episode set needs scenes by name or path, and at least one episode."
            )
        names = dict.fromkeys(_absolute(os.fspath(source), Path.cwd()) for source in sources)  # type: ignore[arg-type]
        drawn = [
            _draw_episodes(name, config, episodes, seed)
            for name in progress(names, "Drawing episodes")
        ]
        return cls(
            name=f"{starts} starts",
            starts=starts,
            options=config.model_dump(mode="json", exclude=_PER_RUN),
            scenes=drawn,
        )

    @classmethod
    def load(cls, path: SceneName) -> Self:
        document = read_document(Path(path), _FORMAT)
        try:
            stored = cls.model_validate(document)
        except pydantic.ValidationError as error:
            raise StorageError(f"{path} is no episode set: {error.errors()[0]['msg']}.") from None
        if stored.fingerprint != document.get("fingerprint"):
            raise StorageError(
                f"{path} does not match its fingerprint: it was changed after it was saved."
            )
        return stored._with_sources(
            [_absolute(each.source, Path(path).parent) for each in stored.scenes]
        )

    def save(self, path: str | Path) -> None:
        """Meshes are named relative to the file, so that both can be moved together."""
        folder = Path(path).absolute().parent
        names = [each.source for each in self.scenes]
        relative = [
            name if is_generated(name) else Path(os.path.relpath(name, folder)).as_posix()
            for name in names
        ]
        write_document(
            path,
            _FORMAT,
            {"fingerprint": self.fingerprint, **self._with_sources(relative).model_dump()},
        )

    @property
    def config(self) -> EnvConfig:
        return EnvConfig(**without_retired(self.options))

    @property
    def fingerprint(self) -> str:
        """A hash of the scenes' geometry and looks, the mapping poses, the starts and the task."""
        scenes = [
            (each.geometry + (each.looks or ""), each.mapping, each.starts) for each in self.scenes
        ]
        return digest(self.options, scenes)[:16]

    def first(self, count: int | None) -> Self:
        """Without the later scenes."""
        if count is None or count >= len(self.scenes):
            return self
        name = f"{self.name}, first {count} scenes"
        return self.model_copy(update={"name": name, "scenes": self.scenes[:count]})

    def with_options(self, **options: Any) -> Self:
        """The same starts in another task."""
        config = self.config.replace(**options)
        return self.model_copy(update={"options": config.model_dump(mode="json", exclude=_PER_RUN)})

    def remapped(self, config: EnvConfig) -> Self:
        """The same starts, after the mapping walk that `config` describes."""
        scenes = [
            each.model_copy(update={"mapping": _walk_of(World(each.source, config))})
            for each in progress(self.scenes, "Mapping walks")
        ]
        options = self.options | config.model_dump(mode="json", include={"mapping"})
        name = f"{self.name}, mapped anew"
        return self.model_copy(update={"name": name, "options": options, "scenes": scenes})

    def _with_sources(self, sources: list[str]) -> Self:
        scenes = [
            each.model_copy(update={"source": name})
            for each, name in zip(self.scenes, sources, strict=True)
        ]
        return self.model_copy(update={"scenes": scenes})


def _absolute(source: str, folder: Path) -> str:
    return source if is_generated(source) else os.path.abspath(folder / Path(source).expanduser())


def _geometry_digest(scene: Scene) -> str:
    return digest(scene.vertices + np.float32(0), scene.faces)[:16]  # Adding 0 makes -0 into 0.


def _looks_digest(scene: Scene) -> str:
    """It leaves out the mipmaps, which another machine's image library may round differently."""
    parts = scene.parts()
    images = {id(part.image): part.image for part in parts}
    hashes = {identity: digest(image) for identity, image in images.items()}
    return digest(
        [
            (part.name, len(part.faces), part.colors, part.uv, hashes[id(part.image)])
            for part in parts
        ]
    )[:16]


def _walk_of(world: World) -> list[Any]:
    poses = [(*pose[:3, 3].tolist(), planar_pose(pose)[2]) for pose in world.true_mapping_poses]
    return list(map(tuple, np.round(poses, 5).tolist()))


def _draw_episodes(source: str, config: EnvConfig, count: int, seed: int) -> SceneEpisodes:
    walked = World(source, config)
    geometry = _geometry_digest(walked.scene)
    unstarted = SceneEpisodes.model_construct(
        source=source, geometry=geometry, mapping=_walk_of(walked)
    )
    cells = unstarted.prepare(config, "forest").start_cells(config)
    rng = np.random.default_rng([seed, zlib.crc32(f"{geometry} {config.starts}".encode())])
    starts: list[Any] = [
        (*np.round(walked.body.draw_pose(cells, rng), 5).tolist(), int(rng.integers(2**31)))
        for _ in range(count)
    ]
    drawn = SceneEpisodes(
        source=source, geometry=geometry, mapping=unstarted.mapping, starts=starts
    )
    return drawn.as_found(config)
