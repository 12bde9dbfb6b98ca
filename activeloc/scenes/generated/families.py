"""The names of generated scenes, such as `lounge:3`, and the layout and mesh that each means."""

import importlib
import json
import lzma
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.cache import cached_arrays
from activeloc.core.errors import SceneError
from activeloc.core.paths import ASSETS
from activeloc.core.sources import stage_key
from activeloc.scenes.generated.layout import Layout, Route
from activeloc.scenes.scene import Scene, scene_arrays

# Each family's generator is the module of its name.
FAMILIES = ("home", "lounge", "building")
SPLITS = {"train": range(15), "test": range(1000, 1020)}
_FIRST_STREAMED = 10_000  # Past all that tests, validation or the shipped networks' training use.
NAMES = "'home:N', 'lounge:N' or 'building:N'"


class GeneratedScene(Scene):
    """A scene that knows its movable things, and may say where its mapping walk goes."""

    def __init__(self, name: str, arrays: Mapping[str, Array]) -> None:
        super().__init__(name, arrays)
        route = json.loads(arrays["route"].item())
        self.route: Route | None = route and Route(*route)
        self.face_things = arrays["face_things"]


def is_generated(name: str) -> bool:
    """Whether the name is meant for a generated scene, and not for a file."""
    family, colon, _ = name.partition(":")
    return bool(colon) and family in FAMILIES


def is_stream(source: object) -> bool:
    """Whether it stands for a family's endless training scenes, as `"homes"` does."""
    return isinstance(source, str) and source in (f"{family}s" for family in FAMILIES)


def streamed_name(stream: str, seed: int, number: int) -> str:
    return f"{stream.removesuffix('s')}:{_FIRST_STREAMED + seed * 10**9 + number}"


def parse_name(name: str) -> tuple[str, int]:
    """The family and the number."""
    if not is_generated(name):
        raise SceneError(f"A generated scene is {NAMES}, not {name!r:.80}.")
    family, _, digits = name.partition(":")
    if not (digits.isascii() and digits.isdigit() and len(digits) < 19):
        raise SceneError(f"A generated {family} is named like '{family}:3', not {name!r:.80}.")
    return family, int(digits)


def load_generated(name: str) -> GeneratedScene:
    family, number = parse_name(name)

    def build() -> dict[str, Array]:
        from activeloc.scenes.generated.meshing import mesh_of

        layout = layout_of(name)
        # Results and episode sets rest on the homes' order of triangles, which is by finish alone.
        parts, things = mesh_of(layout, by_thing=family != "home")
        route = np.array(json.dumps(layout.route))
        return scene_arrays(parts, np.eye(4)) | {"route": route, "face_things": things}

    key = stage_key(family, number)
    return GeneratedScene(f"{family}:{number}", cached_arrays("scenes", key, build))


def layout_of(name: str) -> Layout:
    """A stored layout comes first, so that no change to a generator moves a test scene."""
    family, number = parse_name(name)
    if (stored := frozen_layout_path(family, number)).is_file():
        return Layout.from_json(lzma.decompress(stored.read_bytes()).decode())
    return importlib.import_module(f"{__package__}.{family}").generate_layout(number)


def frozen_layout_path(family: str, number: int) -> Path:
    return ASSETS / f"{family}s" / f"{number}.json.xz"
