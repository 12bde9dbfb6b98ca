"""One moment's sensor readings."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from activeloc.core.arrays import Array, frozen
from activeloc.core.errors import ConfigError
from activeloc.geometry.camera import Camera
from activeloc.geometry.planes import Planes, bin_image
from activeloc.geometry.poses import as_pose, transform_points


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    """All that a localizer is given. The arrays are read-only."""

    camera: Camera
    rgb: Array  # (H, W, 3) uint8
    depth: Array | None = None  # (H, W) float32 z-depth in metres, 0 where invalid
    echo: Array | None = None  # (2, n) float32: left and right
    odometry: Array | None = (
        None  # Metres forward and left, and radians turned, since the last frame
    )

    def __post_init__(self) -> None:
        size = (self.camera.height, self.camera.width)
        rgb = frozen(self.rgb)
        if rgb.shape != (*size, 3) or rgb.dtype != np.uint8:
            raise ConfigError(
                f"A frame's rgb must be uint8 of {(*size, 3)}, not {rgb.dtype} of {rgb.shape}."
            )
        fields = vars(self)
        fields["rgb"] = rgb
        if self.depth is not None:
            depth = np.asarray(self.depth)
            if depth.shape not in (size, (*size, 1)) or depth.dtype.kind != "f":
                raise ConfigError(
                    f"A frame's depth must be metres as floats of {size}, "
                    f"not {depth.dtype} of {depth.shape}."
                )
            fields["depth"] = frozen(depth.reshape(size), np.float32)
        for name in ("echo", "odometry"):
            if fields[name] is not None:
                fields[name] = frozen(fields[name], np.float32)

    def __reduce__(self) -> tuple[Any, ...]:
        return Frame, (self.camera, self.rgb, self.depth, self.echo, self.odometry)

    def without(self, *sensors: str) -> "Frame":
        """The same frame, less its depth or its echo."""
        lesser = object.__new__(Frame)
        vars(lesser).update(vars(self), **dict.fromkeys(sensors))
        vars(lesser)["_binned"] = {} if "depth" in sensors else self._binned
        return lesser

    @property
    def metres(self) -> Array:
        """The depth, for methods that cannot do without it."""
        if self.depth is None:
            raise ConfigError("This frame has no depth, and the method needs it.")
        return self.depth

    def binned(self, width: int) -> tuple[Planes, Camera]:
        """The image at about `width` pixels across, and its camera."""
        factor = self.camera.binning_for(width)
        if factor not in self._binned:
            self._binned[factor] = (
                bin_image(self.rgb, self.metres, factor),
                self.camera.binned(factor),
            )
        return self._binned[factor]

    @functools.cached_property
    def _binned(self) -> dict[int, tuple[Planes, Camera]]:
        return {}


def checked_poses(frames: Sequence[Frame], poses: Sequence[Array] | Array) -> Array:
    """The (n, 4, 4) poses of n mapping frames."""
    if len(frames) != len(poses) or len(frames) == 0:
        raise ConfigError(
            f"Mapping needs frames and a pose for each, not {len(frames)} and {len(poses)}."
        )
    return np.array([as_pose(pose) for pose in poses])


def shared_view(first: Frame, second: Frame, second_from_first: Array, scale: float = 1.0) -> float:
    """The share of the first frame's surface that the second shows too. `scale` is on depths."""
    points = first.camera.unproject(first.metres)[::8, ::8].reshape(-1, 3)
    x, y, z = transform_points(second_from_first, scale * points[points[:, 2] > 0]).T
    camera, z = second.camera, np.maximum(z, 1e-9)
    columns, rows = np.rint(x / z * camera.fx + camera.cx), np.rint(y / z * camera.fy + camera.cy)
    is_inside = (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
    seen = scale * second.metres[rows[is_inside].astype(int), columns[is_inside].astype(int)]
    return float((np.abs(seen / z[is_inside] - 1) < 0.015).sum() / max(len(z), 1))
