"""Reads mesh files into parts, through trimesh."""

import dataclasses
import io
import re
import urllib.parse
from pathlib import Path
from typing import Any

import numpy as np
import trimesh

from activeloc.core.arrays import Array
from activeloc.core.errors import SceneError
from activeloc.geometry.poses import transform_points
from activeloc.scenes.scene import MeshPart, area_vectors
from activeloc.scenes.textures import MAX_TEXTURE_SIDE

DECLARED_FRAME = (
    "activeloc_frame"  # Marks, in glTF extras, a file that is known to be Y-up in metres.
)
MAX_TRIANGLES = 30_000_000
_UNCOLOURED = (205, 205, 205)
_SUN = np.array([0.36, 0.6, 0.71])


@dataclasses.dataclass(frozen=True)
class FlatPart(MeshPart):
    """A part of one colour, which shows no shape until it is shaded."""


class _SideFiles(trimesh.resolvers.FilePathResolver):
    """Notes the files that a mesh refers to. trimesh itself passes over missing ones."""

    def __init__(self, mesh_path: Path) -> None:
        super().__init__(str(mesh_path))
        self.folder = mesh_path.parent
        self.found: list[Path] = []
        self.missing: list[str] = []

    def get(self, name: str) -> bytes:
        written = name.strip().replace("\\", "/")
        for spelling in (written, urllib.parse.unquote(written), written.rpartition("/")[2]):
            path = self.folder / spelling
            if not spelling.startswith("/") and path.is_file():
                self.found.append(path)
                return path.read_bytes()
        self.missing.append(name)
        raise FileNotFoundError(name)


def read_mesh(path: Path) -> tuple[list[MeshPart], list[Path], bool]:
    """The triangles in the file's frame, its side files, and whether it declares that frame."""
    side_files = _SideFiles(path)
    try:
        kind = path.suffix.lower().removeprefix(".")
        content = _tidied(path.read_bytes()) if kind == "obj" else path.read_bytes()
        scene = trimesh.load_scene(io.BytesIO(content), kind, side_files, process=False)
        parts = _scene_parts(scene)
    except SceneError as error:
        raise SceneError(f"{path}: {error}") from error
    except Exception as error:  # A damaged file can make a parser raise anything.
        if not side_files.missing:
            raise SceneError(f"Cannot read {path}: {type(error).__name__}: {error}") from error
    if side_files.missing:
        raise SceneError(
            f"{path} refers to {side_files.missing[0]!r}, which is not there. "
            "Put that file beside the mesh, or remove the reference."
        )
    return parts, side_files.found, DECLARED_FRAME in scene.metadata


def _tidied(obj: bytes) -> bytes:
    """trimesh misses a statement after a byte-order mark, an indent or a tab."""
    text = trimesh.util.decode_text(obj).removeprefix("\ufeff").replace("\t", " ")
    return re.sub(r"\n +", "\n", "\n" + text).encode()


def shade(part: MeshPart) -> MeshPart:
    """Bakes a fixed light into a flat-coloured part in the world frame."""
    normals = area_vectors(part.vertices[part.faces])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-30)
    light = np.repeat(0.55 + 0.45 * np.abs(normals @ _SUN), 3)
    apart = _unwelded(part)
    return dataclasses.replace(
        apart, colors=np.rint(apart.colors * light[:, None]).astype(np.uint8)
    )


def _unwelded(part: MeshPart) -> MeshPart:
    corners = part.faces.ravel()
    faces = np.arange(len(corners)).reshape(-1, 3)
    return MeshPart(part.name, part.vertices[corners], faces, part.colors[corners])


def _scene_parts(scene: trimesh.Scene) -> list[MeshPart]:
    placed = [(node, *scene.graph[node]) for node in scene.graph.nodes_geometry]
    meshes = [
        (f"{node} {name}", transform, mesh)
        for node, transform, name in placed
        if isinstance(mesh := scene.geometry[name], trimesh.Trimesh) and len(mesh.faces)
    ]
    count = sum(len(mesh.faces) for _, _, mesh in meshes)
    if count == 0:
        raise SceneError("the file holds no triangles.")
    if count > MAX_TRIANGLES:
        raise SceneError(f"{count:,} triangles are past the limit of {MAX_TRIANGLES:,}.")
    pixels: dict[int, Array] = {}
    return [_mesh_part(name, transform, mesh, pixels) for name, transform, mesh in meshes]


def _mesh_part(name: str, transform: Array, mesh: Any, pixels: dict[int, Array]) -> MeshPart:
    vertices, faces = transform_points(transform, np.asarray(mesh.vertices)), np.asarray(mesh.faces)
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise SceneError("a face refers to a vertex that does not exist.")
    if not np.isfinite(vertices[faces]).all():
        raise SceneError("some vertices are NaN or infinite.")
    vertices = np.where(np.isfinite(vertices), vertices, vertices[faces[0, 0]])
    visual = mesh.visual
    colors = np.broadcast_to(np.array(_UNCOLOURED, np.uint8), vertices.shape)
    uv = image = None
    if visual.kind == "face":
        apart = _unwelded(MeshPart(name, vertices, faces, colors))
        vertices, faces = apart.vertices, apart.faces
        colors = np.repeat(visual.face_colors[:, :3], 3, axis=0)
    elif visual.kind == "vertex":
        colors = visual.vertex_colors[:, :3]
    elif visual.kind == "texture":
        # The material's name goes last: it has the last word on acoustics.
        name = f"{name} {visual.material.name or ''}"
        picture, colors = _material_colors(visual, len(vertices))
        if picture is not None:
            if id(picture) not in pixels:
                pixels[id(picture)] = _decode(picture)
            uv, image = (
                np.nan_to_num(np.asarray(visual.uv)[:, :2], False, 0, 0, 0),
                pixels[id(picture)],
            )
    if len(colors) != len(vertices) or (uv is not None and len(uv) != len(vertices)):
        raise SceneError("the colours or texture coordinates do not match the vertices.")
    is_flat = image is None and (colors == colors[0]).all()
    return (FlatPart if is_flat else MeshPart)(name, vertices, faces, colors, uv, image)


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


def _decode(picture: Any) -> Array:
    if max(picture.size) > MAX_TEXTURE_SIDE:
        raise SceneError(f"a texture of {picture.size} is past the limit of {MAX_TEXTURE_SIDE}.")
    return np.asarray(picture.convert("RGB"))
