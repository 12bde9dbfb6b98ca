"""`make_renderer`."""

import pkgutil
from typing import Literal, Protocol

import numpy.typing as npt

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError, unknown_name
from activeloc.geometry.camera import Camera
from activeloc.scenes.loading import SceneSource, load_scene

RendererName = Literal["builtin", "pyrender", "habitat"]

_BACKENDS = {
    "builtin": "activeloc.render.builtin:Rasterizer",
    "pyrender": "activeloc.render.pyrender_backend:PyrenderRenderer",
    "habitat": "activeloc.render.habitat_backend:HabitatRenderer",
}


class Renderer(Protocol):
    def render(self, pose: npt.ArrayLike) -> tuple[Array, Array]:
        """Fresh (H, W, 3) uint8 colour and (H, W) float32 z-depth, both 0 where nothing is."""


def make_renderer(scene: SceneSource, camera: Camera, backend: str = "builtin") -> Renderer:
    """A renderer without noise or range limit."""
    if backend not in _BACKENDS:
        raise ConfigError(unknown_name("renderer", backend, _BACKENDS))
    renderer: Renderer = pkgutil.resolve_name(_BACKENDS[backend])(load_scene(scene), camera)
    return renderer
