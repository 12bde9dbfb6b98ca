"""Generated scenes, stripped of the cues that other people's meshes lack."""

import dataclasses
import json

import numpy as np

from activeloc.scenes.generated.families import GeneratedScene, layout_of
from activeloc.scenes.generated.meshing import mesh_of
from activeloc.scenes.scene import scene_arrays
from scripts.verdict.halls import hall_layout

LOOKS = ("lit", "unlit", "uniform", "grey")


def scene_of(name, look):
    """`unlit` has no baked light, `uniform` also one finish a material, and `grey` no colour."""
    is_hall = name.startswith("hall")
    if look == "lit" and not is_hall:
        return name
    layout = hall_layout(int(name.partition(":")[2])) if is_hall else layout_of(name)
    parts, things = mesh_of(layout, by_thing=not name.startswith("home"))
    finishes = {}

    def repainted(part):
        if look == "lit":
            return part
        colors, image = np.median(part.colors, axis=0), part.image
        if look == "uniform":
            colors, image = finishes.setdefault(part.name.split()[-1], (colors, image))
        if look == "grey":
            corners = part.vertices[part.faces]
            normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
            normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12
            colors, image = np.zeros((len(part.vertices), 1)), None
            colors[part.faces] = (160 + normals @ (20, 12, 35))[:, None, None]
        colors = np.broadcast_to(colors, part.colors.shape).astype(np.uint8)
        return dataclasses.replace(part, colors=colors, image=image)

    arrays = scene_arrays([*map(repainted, parts)], np.eye(4))
    arrays |= {"route": np.array(json.dumps(layout.route)), "face_things": things}
    return GeneratedScene(f"{name}, {look}", arrays)
