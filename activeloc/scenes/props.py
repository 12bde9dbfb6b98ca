"""A scene taken apart into a shell that stays, and props that can be put anywhere in it."""

import functools
import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np

from activeloc.core.arrays import Array, Shared, frozen
from activeloc.core.cache import cached_arrays, digest
from activeloc.core.sources import stage_key
from activeloc.geometry.bvh import build_bvh, build_forest
from activeloc.geometry.instances import Instances
from activeloc.scenes.generated.layout import FIXED
from activeloc.scenes.scene import Scene, scene_arrays

_MARGIN_M = 1e-3  # Around a prop's box, against rounding.


class Props(Shared):
    """The scene's own furniture, then things that may be left about, then people.

    Each prop's frame is in the middle of its outline, on the floor.
    """

    def __init__(
        self, scene: Scene, arrays: Mapping[str, Array], newcomers: int, people: int
    ) -> None:
        self.mesh = Scene(scene.name, {**_textures_of(scene), **arrays})  # Its BVH is a forest.
        own, is_person = len(arrays["home"]), arrays["is_person"]
        models = [
            np.arange(own),
            np.resize(own + np.flatnonzero(~is_person), newcomers),
            np.resize(own + np.flatnonzero(is_person), people),
        ]
        self.models = frozen(np.concatenate(models))  # For each prop. Some share one.
        self.first_faces = frozen(arrays["first_faces"])  # Of each model, and then their count.
        self.instances = Instances(
            self.mesh.bvh, *(frozen(arrays[name][self.models]) for name in ("roots", "sizes"))
        )
        absent = np.full((newcomers + people, 4), np.nan)
        self.home = frozen(np.vstack([arrays["home"], absent]), np.float32)  # The poses as mapped.
        self.furniture, self.newcomers = range(own), range(own, own + newcomers)
        self.people = range(own + newcomers, len(self.home))


def take_apart(
    scene: Scene, floor_z: float | None, newcomers: int, people: int
) -> tuple[Scene, Props]:
    """The shell and the props. The furniture on the floor at `floor_z` is taken out, if any."""
    key = stage_key(scene.fingerprint, scene.name, floor_z)
    arrays = cached_arrays("props", key, lambda: _prop_arrays(scene, floor_z))
    props, taken = Props(scene, arrays, newcomers, people), arrays["taken"]
    if len(taken) == 0:
        return scene, props
    return only_faces(scene, np.delete(np.arange(len(scene.faces)), taken)), props


def only_faces(scene: Scene, chosen: Array) -> Scene:
    """A scene of some faces. It shares the vertices and the textures."""
    fingerprint = digest(scene.fingerprint, chosen)

    def select() -> dict[str, Array]:
        faces, parts = scene.faces[chosen], scene.surface.face_parts[chosen]
        return {"faces": faces, "face_parts": parts, **build_bvh(scene.vertices, faces)._asdict()}

    arrays = {
        **scene.surface._asdict(),
        **cached_arrays("scenes", stage_key(fingerprint), select),
        "world_from_file": scene.world_from_file,
        "part_names": np.array(scene.part_names),
        "fingerprint": np.array(fingerprint),
    }
    return Scene(scene.name, arrays)


def _textures_of(scene: Scene) -> dict[str, Array]:
    return {"texels": scene.surface.texels, "mipmap_starts": scene.surface.mipmap_starts}


@functools.cache
def _extras() -> tuple[Scene, Array, Array]:
    """The things and people that any scene may get, each face's owner, and which are people."""
    from activeloc.scenes.generated.extras import extras_layout
    from activeloc.scenes.generated.meshing import mesh_of

    layout = extras_layout()
    parts, owners = mesh_of(layout, by_thing=True)
    extras = Scene("extras", scene_arrays(parts, np.eye(4)))  # They need no texture but white.
    return extras, owners, np.array([thing.kind == "person" for thing in layout.things])


def _prop_arrays(scene: Scene, floor_z: float | None) -> dict[str, Array]:
    from activeloc.scenes.movables import movable_things, outline_of

    things = np.full(len(scene.faces), FIXED) if floor_z is None else movable_things(scene, floor_z)
    extras, extra_things, is_person = _extras()

    models: list[dict[str, Array]] = []
    home: list[Any] = []
    for source, owners in ((scene, things), (extras, extra_things)):
        surface, first_part = source.surface, 0 if source is scene else len(scene.part_names)
        for faces in _faces_by_owner(owners):
            used, corners = np.unique(surface.faces[faces], return_inverse=True)
            points = surface.vertices[used].astype(float)
            if source is scene:
                centre, _, yaw = outline_of(points)
                home.append((*centre, floor_z, yaw))
                flat = (points[:, :2] - centre) @ (1, 1j) * np.exp(-1j * yaw)
                points = np.column_stack([flat.real, flat.imag, points[:, 2] - floor_z])
            models.append(
                {
                    "vertices": points.astype(np.float32),
                    "faces": corners + sum(len(each["vertices"]) for each in models),
                    "uv": surface.uv[used],
                    "colors": surface.colors[used],
                    "face_parts": surface.face_parts[faces] + first_part,
                }
            )
    arrays = {name: np.concatenate([each[name] for each in models]) for name in models[0]}
    arrays["faces"] = arrays["faces"].astype(np.int32)
    first_faces = np.cumsum([0, *(len(each["faces"]) for each in models)])
    bvh, roots = build_forest(arrays["vertices"], arrays["faces"], first_faces)
    sizes = [
        (*np.abs(points[:, :2]).max(axis=0), points[:, 2].min(), points[:, 2].max())
        for points in (each["vertices"] for each in models)
    ]
    return arrays | {
        **bvh._asdict(),
        "part_textures": np.vstack([each.surface.part_textures for each in (scene, extras)]),
        "part_names": np.array([*scene.part_names, *extras.part_names]),
        "world_from_file": np.eye(4),
        "fingerprint": np.array(digest(scene.fingerprint, arrays)),
        "first_faces": first_faces,
        "roots": roots,
        "sizes": (sizes + _MARGIN_M * np.array((1, 1, -1, 1))).astype(np.float32),
        "home": np.reshape(home, (-1, 4)).astype(float),
        "is_person": is_person,
        "taken": np.flatnonzero(things != FIXED),
    }


def _faces_by_owner(owners: Array) -> list[Array]:
    order = np.flatnonzero(owners != FIXED)
    order = order[np.argsort(owners[order], kind="stable")]
    firsts = np.unique(owners[order], return_index=True)[1]
    return [order[start:end] for start, end in itertools.pairwise([*firsts, len(order)])]
