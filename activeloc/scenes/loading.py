"""`load_scene`: from a path or a generated scene's name to a cached `Scene`."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pydantic

from activeloc.core.arrays import Array
from activeloc.core.cache import (
    cached_arrays,
    cached_folder,
    file_digest,
    load_arrays,
    save_arrays,
)
from activeloc.core.config import Options
from activeloc.core.errors import SceneError
from activeloc.core.sources import stage_key
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.scenes.generated.families import (
    NAMES,
    SPLITS,
    is_generated,
    is_stream,
    load_generated,
    parse_name,
)
from activeloc.scenes.orientation import Axis, placed
from activeloc.scenes.scene import Scene, scene_arrays

type SceneSource = str | os.PathLike[str] | Scene

_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".dae", ".stl", ".off", ".scene_instance.json")
_IN_FOLDERS = (
    "mesh.ply",
    "mesh/scene_mesh_lowres.obj",
    "mesh_z_up.obj",
    "*_vh_clean_2.ply",
    "*.glb",
)
_SIDE_FILES = "side_files.json"


class _FileOptions(Options):
    up: Axis | None
    scale: pydantic.PositiveFloat | None
    shading: bool


class FileScene(Scene):
    """A scene that was read from a file. `left_out` has a line on each of its stray parts."""

    def __init__(self, name: str, arrays: Mapping[str, Array]) -> None:
        super().__init__(name, arrays)
        self.left_out: tuple[str, ...] = tuple(arrays["left_out"].tolist())


def load_scene(
    source: SceneSource, up: Axis | None = None, scale: float | None = None, shading: bool = True
) -> Scene:
    """Loads a mesh file, or the one in a data set's folder, or generates a scene such as `home:3`.

    `up` is the file's up axis and `scale` its unit in metres; both are derived when left out.
    A tilted mesh is levelled, unless `up` is a vector, which is taken as it is.
    `shading` lights surfaces of one flat colour. Textures and vertex colours are never lit.
    """
    options = _FileOptions(up=up, scale=scale, shading=shading)
    if isinstance(source, Scene):
        return source
    if isinstance(source, str) and is_generated(source):
        return load_generated(source)
    return _load_file(_scene_file(source), options)


def require_scene(source: SceneSource) -> None:
    """Checks the name alone, which is quick. A folder may be a saved map."""
    if isinstance(source, str) and is_generated(source):
        parse_name(source)
    elif not (isinstance(source, Scene) or os.path.isdir(os.path.expanduser(str(source)))):
        _scene_file(source)


def expand_sources(sources: Any) -> list[SceneSource]:
    """One source a scene, with `"train"` and `"test"` spelt out."""
    expanded: list[SceneSource] = []
    for source in sources if isinstance(sources, list | tuple) else [sources]:
        if isinstance(source, str) and source in SPLITS:
            expanded += [f"home:{number}" for number in SPLITS[source]]
        else:
            expanded.append(source)
    if not expanded:
        raise SceneError("The list of scenes is empty.")
    return expanded


def file_in_folder(folder: Path) -> Path | None:
    """The mesh in the folder of one scene of a data set."""
    matches = (list(folder.glob(pattern)) for pattern in _IN_FOLDERS)
    return next((found[0] for found in matches if len(found) == 1), None)


def _scene_file(source: Any) -> Path:
    if not isinstance(source, str | os.PathLike):
        raise SceneError(f"A scene is a path, a Scene, or {NAMES}, not {source!r:.80}.")
    if is_stream(source):
        raise SceneError(f"{source!r} is endless, and only an env or training takes it.")
    path = Path(source).expanduser()
    if path.is_dir():
        if found := file_in_folder(path):
            return found
        raise SceneError(f"{path} is a folder. Give the mesh file in it.")
    if not path.is_file():
        raise SceneError(f"There is no scene file at {path}. A generated one is {NAMES}.")
    if not path.name.lower().endswith(_SUFFIXES):
        raise SceneError(f"Cannot read {path}: a scene is one of {', '.join(_SUFFIXES)}.")
    return path


def _load_file(path: Path, options: _FileOptions) -> Scene:
    try:
        key = stage_key(file_digest(path), path.name, options)
    except OSError as error:
        raise SceneError(f"Cannot read {path}: {error.strerror}.") from error

    def is_current(folder: Path) -> bool:
        digests = json.loads((folder / _SIDE_FILES).read_bytes())
        files = {path.parent / name: content for name, content in digests.items()}
        return all(file.is_file() and file_digest(file) == old for file, old in files.items())

    folder = cached_folder("scenes", key, lambda to: _convert(path, options, to), is_current)
    return FileScene(str(path), load_arrays(folder))


def _convert(path: Path, options: _FileOptions, folder: Path) -> None:
    from activeloc.scenes.files.finishing import finished
    from activeloc.scenes.files.instances import read_instances
    from activeloc.scenes.files.meshes import read_mesh

    parts, side_files, hints = (read_instances if path.suffix.lower() == ".json" else read_mesh)(
        path
    )
    try:
        parts, transform, left_out = placed(parts, options.up, options.scale, hints)
    except SceneError as error:
        raise SceneError(f"{path}: {error}") from error
    if not (parts := finished(parts, options.shading)):
        raise SceneError(f"{path}: its textures are transparent everywhere.")
    save_arrays(folder, scene_arrays(parts, transform) | {"left_out": np.array(left_out, str)})
    digests = {os.path.relpath(file, path.parent): file_digest(file) for file in set(side_files)}
    (folder / _SIDE_FILES).write_text(json.dumps(digests))


def floor_plan_of(
    scene: Scene, floor: int | None = None, camera_height_m: float = 1.0, radius_m: float = 0.15
) -> FloorPlan:
    """The plan of storey `floor`, counted up from 0, or of the roomiest one."""

    def derive() -> dict[str, Array]:
        from activeloc.scenes.free_space import derive_floor_plan

        return derive_floor_plan(scene, floor, camera_height_m, radius_m)

    key = stage_key(
        scene.fingerprint, scene.name.startswith("home:"), floor, camera_height_m, radius_m
    )
    return FloorPlan(cached_arrays("floor-plans", key, derive))
