"""The scene model: what is known of a scene from its mapping frames alone."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from activeloc.core.arrays import Array, Shared, frozen, unpack_rgb
from activeloc.core.errors import SceneError, StorageError
from activeloc.core.storage import read_stored, write_stored
from activeloc.geometry.alignment import Alignment, Residuals
from activeloc.geometry.camera import Camera
from activeloc.geometry.frame import Frame, checked_poses
from activeloc.geometry.icp import align
from activeloc.geometry.images import DEPTH, bin_image
from activeloc.geometry.patches import reference_of
from activeloc.geometry.poses import as_pose, far_origin, shifted
from activeloc.mapping.fusion import fuse_mesh
from activeloc.mapping.range_table import RangeTable
from activeloc.render.builtin import Rasterizer
from activeloc.scenes.floor_plan import FloorPlan
from activeloc.scenes.scene import MeshPart, Scene, area_vectors, scene_arrays

_FORMAT = ("activeloc-model", 2)
_PLAN = "plan/"
ICP_WIDTH = 80
_LEAST_FAR_M = 4.0  # Nearer surfaces are drawn even where none was observed: they refute a pose.
_FAR_MARGIN_M = 0.3
_BATCH = 1 << 17


class SceneModel(Shared):
    """A coloured mesh fused from posed frames. Only the sides that were seen are valid.

    In the env it comes with `ranges`: the floor plan, and the range scans that it predicts.
    The mesh is in single precision, and so is relative to `origin` if the poses were far out.
    """

    def __init__(
        self, mesh: Scene, ranges: RangeTable | None = None, origin: Array | None = None
    ) -> None:
        self.mesh, self.ranges = mesh, ranges
        self.origin = frozen(np.zeros(3) if origin is None else origin)

    @classmethod
    def fuse(
        cls, frames: Sequence[Frame], poses: Sequence[Array] | Array, voxel_m: float = 0.03
    ) -> SceneModel:
        checked = checked_poses(frames, poses)
        origin = far_origin(checked)
        arrays = model_arrays(frames, shifted(checked, -origin), voxel_m)
        return cls(Scene("model", arrays), origin=origin)

    @classmethod
    def load(cls, folder: str | Path) -> SceneModel:
        options, arrays = read_stored(folder, _FORMAT)
        try:
            part = MeshPart("model", arrays["vertices"], arrays["faces"], arrays["colors"])
            mesh, ranges = Scene.from_parts("model", [part]), None
            if options:
                plan = FloorPlan(
                    {
                        name.removeprefix(_PLAN): each
                        for name, each in arrays.items()
                        if name.startswith(_PLAN)
                    }
                )
                near_m, far_m = map(float, options["depth_range_m"])
                ranges = RangeTable(plan, options["camera_height_m"], (near_m, far_m))
        except (KeyError, TypeError, ValueError, SceneError) as error:
            raise StorageError(f"The scene model in {folder} is not whole: {error}") from error
        return cls(mesh, ranges, arrays.get("origin"))  # Version 1 has no origin.

    def save(self, folder: str | Path) -> None:
        mesh = self.mesh
        arrays = {
            "vertices": mesh.vertices,
            "faces": mesh.faces,
            "colors": unpack_rgb(mesh.surface.colors),
            "origin": self.origin,
        }
        options = {}
        if ranges := self.ranges:
            arrays |= {_PLAN + name: each for name, each in ranges.plan.arrays().items()}
            options = {
                "camera_height_m": ranges.camera_height_m,
                "depth_range_m": ranges.depth_range_m,
            }
        write_stored(folder, _FORMAT, options, arrays)

    def centred(self) -> SceneModel:
        """The model in a world whose origin is its own."""
        return SceneModel(self.mesh) if self.origin.any() else self

    def render(self, pose: Array, camera: Camera, far_m: float = math.inf) -> tuple[Array, Array]:
        """Colour and depth, as a renderer gives them."""
        if any(self.origin.tolist()):
            pose = shifted(as_pose(pose), -self.origin)
        return Rasterizer(self.mesh, camera, one_sided=True).render(pose, far_m)

    @property
    def area_m2(self) -> float:
        return float(self._face_areas().sum())

    def _face_areas(self) -> Array:
        return np.linalg.norm(area_vectors(self.mesh.vertices[self.mesh.faces]), axis=1)

    def sample_points(self, count: int, rng: np.random.Generator) -> Array:
        """(count, 3) float32 points, uniform over the mesh."""
        corners, areas = self.mesh.vertices[self.mesh.faces], self._face_areas().astype(float)
        faces = rng.choice(len(areas), count, p=areas / areas.sum())
        points = np.empty((count, 3), np.float32)
        for first in range(0, count, _BATCH):  # A building's floor plan takes millions.
            chosen = corners[faces[first : first + _BATCH]]
            shares = rng.dirichlet((1, 1, 1), len(chosen))[..., None]
            points[first : first + _BATCH] = (shares * chosen).sum(axis=1, dtype=np.float32)
        return points

    def align(
        self,
        frame: Frame,
        pose: Array,
        residuals: Residuals = Residuals(),
        width: int = ICP_WIDTH,
        depth_scale: float = 1.0,
    ) -> Alignment:
        """Coloured ICP of a frame against the model rendered at `pose`, about `width` across.

        `pose @ alignment.correction` is the refined pose.
        """
        observed, camera = frame.binned(width)
        far_m = max(float(observed.values[DEPTH].max()), _LEAST_FAR_M) + _FAR_MARGIN_M
        rgb, depth = self.render(pose, camera, far_m)
        reference = reference_of(bin_image(frozen(rgb), frozen(depth), 1), camera.intrinsics)
        return align(frame.patches(width), reference, residuals, depth_scale=depth_scale)


def model_arrays(
    frames: Sequence[Frame], poses: Sequence[Array] | Array, voxel_m: float
) -> dict[str, Array]:
    return scene_arrays([fuse_mesh(frames, checked_poses(frames, poses), voxel_m)], np.eye(4))
