"""Reads one mesh file into parts, through trimesh."""

import dataclasses
import io
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import trimesh

from activeloc.core.arrays import Array
from activeloc.core.errors import SceneError
from activeloc.geometry.poses import transform_points
from activeloc.scenes.files.finishing import CutOutPart, FlatPart, unwelded
from activeloc.scenes.files.gltf import plain_gltf
from activeloc.scenes.files.limits import check_triangles, least_triangles
from activeloc.scenes.files.side_files import SideFiles, tidied
from activeloc.scenes.orientation import Hints
from activeloc.scenes.scene import MeshPart

DECLARED_FRAME = "activeloc_frame"  # In glTF extras: the file is known to be Y-up in metres.
_UNCOLOURED = (205, 205, 205)
_USUAL_UP = {"glb": "y", "gltf": "y", "obj": "y", "dae": "y"}
_Z_UP_NAMES = r"\.basis\.glb$|^mesh_z_up\.obj$|^scene_mesh_lowres\.obj$|_vh_clean(_2)?\.ply$"


class Contents(NamedTuple):
    parts: list[MeshPart]  # In the file's frame.
    side_files: list[Path]
    hints: Hints


def read_mesh(path: Path) -> Contents:
    kind, side_files = path.suffix.lower().removeprefix("."), SideFiles(path.parent)
    try:
        content, transforms = path.read_bytes(), None
        hints = _hints(path, kind, content)
        if kind in ("glb", "gltf"):
            kind, (content, transforms) = "gltf", plain_gltf(content, side_files)
        elif kind == "obj":
            content = tidied(content)
        elif kind == "dae" and b"<!ENTITY" in content.replace(b"\0", b""):
            raise SceneError("it declares XML entities, which are not read. Save it again.")
        check_triangles(least_triangles(kind, content))
        scene = trimesh.load_scene(io.BytesIO(content), kind, side_files, process=False)
        del content
        parts = _scene_parts(scene, transforms)
        if path.name == "mesh_semantic.ply" and path.with_name("info_semantic.json").is_file():
            parts = _by_class(parts[0], scene, side_files.read("info_semantic.json"))
    except SceneError as error:
        raise SceneError(f"{path}: {side_files.problem or error}") from error
    except Exception as error:  # A damaged file can make a parser raise anything.
        if not side_files.problem:
            raise SceneError(f"Cannot read {path}: {type(error).__name__}: {error}") from error
    if side_files.problem:
        raise SceneError(f"{path}: {side_files.problem}")
    is_declared = DECLARED_FRAME in scene.metadata
    return Contents(parts, side_files.found, Hints("y", True, 1.0) if is_declared else hints)


def _hints(path: Path, kind: str, content: bytes) -> Hints:
    if re.search(_Z_UP_NAMES, path.name):
        return Hints("z", True, 1.0)
    if kind != "dae":
        return Hints(_USUAL_UP.get(kind, "z"))
    axis = re.search(rb"<up_axis>\s*([XYZ])_UP", content)
    unit = re.search(rb"""<unit[^>]*\bmeter=["']([\d.eE+-]+)""", content)
    # Exporters write metres and Y when they do not know.
    up, scale = axis[1].decode().lower() if axis else "y", float(unit[1]) if unit else 1.0
    return Hints(up, up != "y", scale if 0 < scale != 1 else None)


def _scene_parts(scene: trimesh.Scene, transforms: list[Array] | None) -> list[MeshPart]:
    placed = [(node, *scene.graph[node]) for node in scene.graph.nodes_geometry]
    meshes = [
        (f"{node} {name}", transform, mesh)
        for node, transform, name in placed
        if isinstance(mesh := scene.geometry[name], trimesh.Trimesh) and len(mesh.faces)
    ]
    if not meshes:
        raise SceneError("the file holds no triangles. A point cloud must be meshed first.")
    check_triangles(sum(len(mesh.faces) for _, _, mesh in meshes))
    looks = _Looks(transforms)
    return [looks.dressed(_bare_part(name, to, mesh), mesh.visual) for name, to, mesh in meshes]


def _bare_part(name: str, transform: Array, mesh: Any) -> MeshPart:
    vertices, faces = transform_points(transform, np.asarray(mesh.vertices)), np.asarray(mesh.faces)
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise SceneError("a face refers to a vertex that does not exist.")
    is_finite: Any = np.isfinite(vertices).all(axis=1)
    if not is_finite[faces].all():
        raise SceneError("some vertices are NaN or infinite.")
    vertices[~is_finite] = vertices[faces[0, 0]]
    return MeshPart(name, vertices, faces, np.broadcast_to(np.uint8(_UNCOLOURED), vertices.shape))  # type: ignore[arg-type]


class _Looks:
    """Gives parts their colours and textures. Parts of one texture share its pixels."""

    def __init__(self, transforms: list[Array] | None) -> None:
        self._transforms = transforms
        self._decoded: dict[int, tuple[Array, Array | None]] = {}

    def dressed(self, part: MeshPart, visual: Any) -> MeshPart:
        if visual.kind == "face":
            part = dataclasses.replace(
                unwelded(part), colors=np.repeat(visual.face_colors[:, :3], 3, 0)
            )
        elif visual.kind == "vertex":
            part = dataclasses.replace(part, colors=visual.vertex_colors[:, :3])
        elif visual.kind == "texture":
            part = self._with_material(part, visual)
        if any(
            len(each) != len(part.vertices) for each in (part.colors, part.uv) if each is not None
        ):
            raise SceneError("the colours or texture coordinates do not match the vertices.")
        is_flat = part.image is None and (part.colors == part.colors[0]).all()
        return FlatPart(**vars(part)) if is_flat else part

    def _with_material(self, part: MeshPart, visual: Any) -> MeshPart:
        material, transform, cutoff = visual.material, np.eye(2, 3), 0.5
        name = material.name or ""
        if self._transforms is not None and name:
            number, _, name = name.partition(" ")
            transform = self._transforms[int(number)]
            cutoff = (
                0.0 if material.alphaMode in (None, "OPAQUE") else material.alphaCutoff or cutoff
            )
        picture, colors = _material_colors(visual, len(part.vertices))
        # The material's name goes last: it has the last word on acoustics.
        part = dataclasses.replace(part, name=f"{part.name} {name}", colors=colors)
        if picture is None:
            return part
        if id(picture) not in self._decoded:
            alpha = (
                np.asarray(picture.convert("RGBA"))[..., 3]
                if picture.has_transparency_data
                else None
            )
            self._decoded[id(picture)] = np.asarray(picture.convert("RGB")), alpha
        image, alpha = self._decoded[id(picture)]
        uv = np.nan_to_num(np.asarray(visual.uv)[:, :2], True, 0, 0, 0) @ transform[:, :2].T
        part = dataclasses.replace(part, uv=uv + transform[:, 2], image=image)
        # Outside glTF nothing says that alpha is meant, and some programs leave it all at zero.
        if alpha is None or alpha.min() >= 255 * cutoff or not (self._transforms or alpha.any()):
            return part
        return CutOutPart(**vars(part), is_solid=alpha >= 255 * cutoff)


def _material_colors(visual: Any, count: int) -> tuple[Any, Array]:
    """A material's picture, if it has a usable one, and the colours that multiply it."""
    material = visual.material
    if isinstance(material, trimesh.visual.material.PBRMaterial):
        picture, factor = material.baseColorTexture, material.baseColorFactor
    else:
        # Exporters leave a grey Kd beside map_Kd, and viewers ignore it.
        picture = material.image
        factor = material.diffuse if picture is None else None
    tint = np.full(3, 255.0) if factor is None else np.asarray(factor[:3], float)
    painted = visual.vertex_attributes.get("color")
    if painted is not None:
        full = np.iinfo(painted.dtype).max if painted.dtype.kind in "iu" else 1.0
        tint = tint * np.clip(np.nan_to_num(painted[:, :3] / full), 0, 1)
    colors = np.broadcast_to(np.rint(tint).astype(np.uint8), (count, 3))
    return (None if visual.uv is None else picture), colors


def _by_class(whole: MeshPart, scene: trimesh.Scene, info: bytes) -> list[MeshPart]:
    """Replica's objects, named by their classes, which then choose acoustic materials."""
    (mesh,) = scene.geometry.values()
    faces = mesh.metadata["_ply_raw"]["face"]["data"]
    objects, corners = np.ravel(faces["object_id"]), faces["vertex_indices"]
    polygons = corners["f1"] if corners.dtype.names else corners
    triangles = np.vstack([polygons[:, (0, k, k + 1)] for k in range(1, polygons.shape[1] - 1)])
    classes = {each["id"]: each["class_name"] for each in json.loads(info)["objects"]}
    known, members = np.unique(np.resize(objects, len(triangles)), return_inverse=True)
    names, kinds = np.unique(
        [classes.get(each, "") for each in known.tolist()], return_inverse=True
    )
    parts, face_kinds = [], kinds[members]
    for kind, name in enumerate(names.tolist()):
        used, own = np.unique(triangles[face_kinds == kind], return_inverse=True)
        parts.append(
            type(whole)(name, whole.vertices[used], own.reshape(-1, 3), whole.colors[used])
        )
    return parts
