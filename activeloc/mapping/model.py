"""The scene model: what is known of a scene from its mapping frames alone."""

from collections.abc import Sequence

import numpy as np

from activeloc.core.arrays import Array, Shared
from activeloc.geometry.camera import Camera
from activeloc.geometry.icp import Alignment, align
from activeloc.mapping.frame import Frame, checked_poses
from activeloc.mapping.fusion import fuse_mesh
from activeloc.render.builtin import Rasterizer
from activeloc.scenes.scene import Scene, scene_arrays

MODEL_VERSION = 1
_ICP_WIDTH = 80


class SceneModel(Shared):
    """A coloured mesh fused from posed frames. Only the sides that were seen are valid."""

    def __init__(self, mesh: Scene) -> None:
        self.mesh = mesh

    @classmethod
    def fuse(
        cls, frames: Sequence[Frame], poses: Sequence[Array] | Array, voxel_m: float = 0.03
    ) -> "SceneModel":
        return cls(Scene("model", model_arrays(frames, poses, voxel_m)))

    def render(self, pose: Array, camera: Camera) -> tuple[Array, Array]:
        """Colour and depth, as a renderer gives them."""
        return Rasterizer(self.mesh, camera, one_sided=True).render(pose)

    def align(self, frame: Frame, pose: Array) -> Alignment:
        """Coloured ICP of a frame against the model rendered at `pose`.

        `pose @ alignment.correction` is the refined pose.
        """
        observed, camera = frame.binned(_ICP_WIDTH)
        reference, _ = Frame(camera, *self.render(pose, camera)).binned(camera.width)
        return align(observed, reference, camera)


def model_arrays(
    frames: Sequence[Frame], poses: Sequence[Array] | Array, voxel_m: float
) -> dict[str, Array]:
    return scene_arrays([fuse_mesh(frames, checked_poses(frames, poses), voxel_m)], np.eye(4))
