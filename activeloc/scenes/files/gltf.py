"""Checks a glTF or GLB file, and rewrites it as a plain one that trimesh reads in full."""

import base64
import io
import json
import struct
from typing import Any

import numpy as np
from PIL import Image

from activeloc.core.arrays import Array
from activeloc.core.errors import SceneError
from activeloc.scenes.files.limits import check_triangles
from activeloc.scenes.files.side_files import SideFiles, check_picture

Document = dict[str, Any]

_COMPRESSIONS = {
    "KHR_draco_mesh_compression": "Draco",
    "EXT_meshopt_compression": "meshopt",
    "KHR_meshopt_compression": "meshopt",
    "KHR_mesh_quantization": "quantization",
    "EXT_mesh_gpu_instancing": "GPU instancing",
}
_BASIS = ("GOOGLE_texture_basis", "KHR_texture_basisu")
_TRIANGLE_MODES = {4: 1 / 3, 5: 1.0, 6: 1.0}  # Triangles for each index.


def plain_gltf(content: bytes, side_files: SideFiles) -> tuple[bytes, list[Array]]:
    """The JSON, whose buffers and images `side_files` then supplies, and UV transforms.

    Each material's name gets the number of its 2×3 transform in front.
    """
    document, embedded = _chunks(content)
    for extension in document.get("extensionsRequired", ()):
        if extension in _COMPRESSIONS:
            raise SceneError(
                f"its meshes use {_COMPRESSIONS[extension]} ({extension}). Save it again without, "
                "for example by importing and exporting it in Blender."
            )
    check_triangles(_triangles(document))

    def read(entry: Document) -> bytes:
        uri = entry.get("uri")
        if uri is None:
            return embedded
        return (
            base64.b64decode(uri.partition(",")[2]) if uri[:5] == "data:" else side_files.read(uri)
        )

    def supply(entry: Document, data: bytes) -> None:
        entry["uri"] = f"part {len(side_files.supplied)}"
        side_files.supplied[entry["uri"]] = data

    buffers = [read(entry) for entry in document.get("buffers", ())]
    for entry, data in zip(document.get("buffers", ()), buffers, strict=True):
        supply(entry, data)
    transforms = _simplify_materials(document)
    needed = _color_images(document)
    for number, entry in enumerate(document.get("images", ())):
        name, data = repr(entry.get("name", number)), b""
        if "bufferView" in entry:
            view = document["bufferViews"][entry.pop("bufferView")]
            first = view.get("byteOffset", 0)
            data = buffers[view["buffer"]][first : first + view["byteLength"]]
        if number in needed:
            data = _decoded_basis(data or read(entry)) if needed[number] else data or read(entry)
            check_picture(data, name)
        entry.pop("mimeType", None)
        supply(entry, data if number in needed else b"")
    return json.dumps(document).encode(), transforms


def _chunks(content: bytes) -> tuple[Document, bytes]:
    if content[:4] != b"glTF":
        return json.loads(content), b""
    version, length, json_length = struct.unpack_from("<III", content, 4)
    if version != 2:
        raise SceneError(f"it is glTF {version}, and only 2 is read. Convert it.")
    if len(content) < length:
        raise SceneError(f"it is cut short, at {len(content):,} of {length:,} bytes.")
    return json.loads(content[20 : 20 + json_length]), content[28 + json_length : length]


def _triangles(document: Document) -> int:
    def of_primitive(primitive: Document) -> float:
        accessor = primitive.get("indices", primitive["attributes"].get("POSITION"))
        share = _TRIANGLE_MODES.get(primitive.get("mode", 4), 0.0)
        return 0.0 if accessor is None else share * document["accessors"][accessor]["count"]

    counts = [sum(map(of_primitive, mesh["primitives"])) for mesh in document.get("meshes", ())]
    return round(sum(counts[node["mesh"]] for node in document.get("nodes", ()) if "mesh" in node))


def _simplify_materials(document: Document) -> list[Array]:
    """Keeps one colour texture for each material, on the first set of coordinates."""
    transforms, materials = [], document.get("materials", [])
    for number, material in enumerate(materials):
        usual = material.get("pbrMetallicRoughness", {})
        older = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
        texture = usual.get("baseColorTexture") or older.get("diffuseTexture")
        factor = usual.get("baseColorFactor") or older.get("diffuseFactor")
        if texture is None and "emissiveTexture" in material:  # How some scans say "unlit".
            texture, factor = material["emissiveTexture"], None
        colors = {"baseColorTexture": texture, "baseColorFactor": factor}
        materials[number] = {
            "name": f"{number} {material.get('name', '')}",
            "pbrMetallicRoughness": {key: each for key, each in colors.items() if each is not None},
            **{key: material[key] for key in ("alphaMode", "alphaCutoff") if key in material},
        }
        transforms.append(_uv_transform((texture or {}).get("extensions", {})))
    for primitive in (each for mesh in document.get("meshes", ()) for each in mesh["primitives"]):
        if "material" in primitive:
            colors = materials[primitive["material"]]["pbrMetallicRoughness"]
            own = f"TEXCOORD_{colors.get('baseColorTexture', {}).get('texCoord', 0)}"
            if own in primitive["attributes"]:
                primitive["attributes"]["TEXCOORD_0"] = primitive["attributes"][own]
    return transforms


def _uv_transform(extensions: Document) -> Array:
    """KHR_texture_transform, for a v that points up the image."""
    given = extensions.get("KHR_texture_transform", {})
    (x, y), angle = given.get("offset", (0, 0)), given.get("rotation", 0)
    cos, sin, flip = np.cos(angle), np.sin(angle), np.array([[1, 0, 0], [0, -1, 1], [0, 0, 1]])
    moved = np.array([[cos, sin, x], [-sin, cos, y], [0, 0, 1]])
    return (flip @ moved @ np.diag([*given.get("scale", (1, 1)), 1]) @ flip)[:2]


def _color_images(document: Document) -> dict[int, bool]:
    """The numbers of the images that colour a material, and whether each is a Basis one."""
    images = {}
    for material in document.get("materials", ()):
        if used := material["pbrMetallicRoughness"].get("baseColorTexture"):
            texture = document["textures"][used["index"]]
            others = texture.pop("extensions", {})
            if "source" not in texture:
                kind, source = next((kind, each["source"]) for kind, each in others.items())
                texture["source"], images[source] = source, kind in _BASIS
            images.setdefault(texture["source"], False)
    return images


def _decoded_basis(content: bytes) -> bytes:
    """By the importer that comes with habitat-sim, so that a texture is as Habitat shows it."""
    try:
        from magnum import trade
    except ImportError:
        raise SceneError(
            "its textures are compressed with Basis. Install habitat-sim, which decodes them, or "
            "take the file with plain textures: HM3D has those in hm3d-<split>-glb-v0.2.tar."
        ) from None
    importer = trade.ImporterManager().load_and_instantiate("BasisImporterRGBA8")
    importer.open_data(content)
    image, file = importer.image2d(0), io.BytesIO()
    pixels = np.frombuffer(image.data, np.uint8).reshape(image.size.y, image.size.x, 4)
    Image.fromarray(pixels[::-1]).save(file, "TIFF")
    return file.getvalue()
