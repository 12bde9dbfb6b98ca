"""What the OpenGL back ends share: a context belongs to one thread of one process."""

import abc
import contextlib
import importlib
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import numpy.typing as npt

from activeloc.core.arrays import Array
from activeloc.core.errors import PluginError
from activeloc.core.plugins import plugin_errors
from activeloc.geometry.camera import Camera
from activeloc.geometry.poses import as_pose
from activeloc.scenes.scene import Scene

NEAR_M, FAR_M = 0.02, 500.0

# PyTorch's optimizers import Triton, whose own LLVM crashes if Mesa's was loaded before it.
with contextlib.suppress(ImportError):
    importlib.import_module("triton")

_threads: dict[type, tuple[int, ThreadPoolExecutor]] = {}  # Each library's, with its process.


class OpenGlRenderer(abc.ABC):
    """Sends all of a library's GL calls to one thread, so that any thread may render."""

    def __init__(self, scene: Scene, camera: Camera) -> None:
        self.scene, self.camera = scene, camera
        with plugin_errors(self, "open"):
            self._thread().submit(self._open).result()

    def render(self, pose: npt.ArrayLike) -> tuple[Array, Array]:
        rgb, depth = self._thread().submit(self._draw, as_pose(pose)).result()
        return np.array(rgb[..., :3], order="C"), np.array(depth, np.float32, order="C")

    @classmethod
    def _thread(cls) -> ThreadPoolExecutor:
        # `setdefault` is atomic, so callers that race for the first frame get one thread.
        owner, thread = _threads.setdefault(cls, (os.getpid(), ThreadPoolExecutor(1, "gl")))
        if owner != os.getpid():
            raise PluginError(
                "OpenGL does not survive a fork. Start workers with the 'spawn' method."
            )
        return thread

    @abc.abstractmethod
    def _open(self) -> None: ...

    @abc.abstractmethod
    def _draw(self, pose: Array) -> tuple[Array, Array]: ...
