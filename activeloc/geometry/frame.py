"""One moment's sensor readings."""

import dataclasses
import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from activeloc.core.arrays import Array, frozen
from activeloc.core.errors import ConfigError
from activeloc.geometry.camera import Camera
from activeloc.geometry.images import RgbdImage, bin_image
from activeloc.geometry.patches import patches_of
from activeloc.geometry.planar import Pitches, camera_motion, planar_motion
from activeloc.geometry.poses import as_pose, transform_points

_NO_IMAGE: Any = None  # Only a localizer that does not ask for "rgb" is ever given this.
_LARGEST_MOVE = 1e4
_NEAR_M = 35.0  # A view has something nearer than this, and nothing is as near in centimetres.


@dataclasses.dataclass(frozen=True, eq=False)
class Frame:
    """All that a localizer is given. The arrays are read-only.

    A frame with an echo may have no image. Its `rgb` is then None, and it needs no camera.
    """

    camera: Camera = _NO_IMAGE
    rgb: Array = _NO_IMAGE  # (H, W, 3) uint8
    depth: Array | None = None  # (H, W) float32 z-depth in metres, 0 where invalid
    echo: Array | None = None  # (2, n) float32: left and right
    # Since the last frame: (forward, left, turn) in metres and radians, or a 4×4
    # `previous_from_current` of the camera.
    odometry: Array | None = None
    # Radians up from level, as the robot knows it. By default, a tracker takes the mounting pitch.
    pitch: float | None = None

    def __post_init__(self) -> None:
        fields = vars(self)
        if self.rgb is not None and self.camera is not None:
            self._check_images()
        elif self.rgb is not None or self.depth is not None or self.echo is None:
            raise ConfigError("A frame needs a camera and its rgb, or else an echo and no depth.")
        if self.echo is not None:
            fields["echo"] = frozen(self.echo, np.float32)
        if self.odometry is not None:
            fields["odometry"] = _checked_odometry(self.odometry)
        pitch = self.pitch
        if pitch is not None and not (isinstance(pitch, numbers.Real) and abs(pitch) < math.pi / 2):
            raise ConfigError(f"A frame's pitch is in radians, within ±π/2, not {pitch!r:.80}.")

    def _check_images(self) -> None:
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
            fields["depth"] = depth = frozen(depth.reshape(size), np.float32)
            if not 0 < depth.item(size[0] * 3 // 4, size[1] // 2) < _NEAR_M / 2:
                _require_metres(depth)

    def __reduce__(self) -> tuple[Any, ...]:
        fields = self.camera, self.rgb, self.depth, self.echo, self.odometry, self.pitch
        return Frame, fields, {"pitches": self.pitches}

    def without(self, *sensors: str) -> Frame:
        """The same frame, less its depth, its echo or its odometry."""
        lesser = self._changed(**dict.fromkeys(sensors))
        if "depth" in sensors:
            vars(lesser)["_binned"] = {}
        return lesser

    def with_odometry(self, odometry: Array) -> Frame:
        return self._changed(odometry=_checked_odometry(odometry))

    def with_pitches(self, before: float, now: float) -> Frame:
        if (before, now) == self.pitches:
            return self
        return self._changed(pitch=now, pitches=(before, now))

    @functools.cached_property
    def pitches(self) -> Pitches:
        """At the last frame and at this one. They relate the two forms of odometry."""
        return (self.pitch or 0.0,) * 2

    def _changed(self, **fields: Any) -> Frame:
        """A copy that skips the checks, and shares the binned images."""
        changed = object.__new__(Frame)
        vars(changed).update(vars(self), _binned=self._binned, **fields)
        vars(changed).pop("previous_from_current", None)
        return changed

    @property
    def planar_odometry(self) -> Array | None:
        """The odometry as (forward, left, turn), whichever form it came in."""
        odometry = self.odometry
        if odometry is None or odometry.ndim == 1:
            return odometry
        return planar_motion(odometry, self.pitches)

    @functools.cached_property
    def previous_from_current(self) -> Array | None:
        """The odometry as a 4×4 camera motion, whichever form it came in."""
        odometry = self.odometry
        if odometry is None or odometry.ndim == 2:
            return odometry
        forward, left, turn = odometry.tolist()
        return frozen(camera_motion(forward, left, turn, self.pitches))

    def require_image(self) -> None:
        if self.rgb is None:
            raise ConfigError("This frame has no image, and the method needs one.")

    def require_depth(self) -> Array:
        if self.depth is None:
            raise ConfigError("This frame has no depth, and the method needs it.")
        return self.depth

    def depth_towards(self, points: Array) -> Array:
        """The depth of the pixels that (n, 3) points fall on; 0 outside the image or if invalid."""
        camera, is_ahead = self.camera, points[:, 2] > 1e-6
        columns, rows = np.rint(camera.project(np.where(is_ahead[:, None], points, 1))).astype(int)
        is_inside = (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
        depth = self.require_depth()[rows % camera.height, columns % camera.width]
        return np.where(is_ahead & is_inside & (depth > 0) & np.isfinite(depth), depth, 0)

    def resampled(self, camera: Camera) -> Frame:
        """As another camera at the same pose would see it. What this one missed is 0."""
        own = self.camera
        if camera is own or self.rgb is None or camera == own:
            return self
        import cv2

        across, down = own.fx / camera.fx, own.fy / camera.fy
        matrix = [[across, 0, own.cx - across * camera.cx], [0, down, own.cy - down * camera.cy]]

        def warp(image: Array, interpolation: int) -> Array:
            size, flags = (camera.width, camera.height), interpolation | cv2.WARP_INVERSE_MAP
            return cv2.warpAffine(image, np.array(matrix), size, flags=flags)

        # Colour is blurred so as not to alias. Depth is not mixed, or edges would grow ramps.
        smooth = cv2.blur(self.rgb, (int(across) | 1, int(down) | 1))
        depth = None if self.depth is None else warp(self.depth, cv2.INTER_NEAREST)
        rgb = warp(smooth, cv2.INTER_LINEAR)
        return Frame(camera, rgb, depth, self.echo, self.odometry).with_pitches(*self.pitches)

    def binned(self, width: int) -> tuple[RgbdImage, Camera]:
        """The image at about `width` pixels across, and its camera."""
        factor = self.camera.binning_for(width)
        if factor not in self._binned:
            self._binned[factor] = (
                bin_image(self.rgb, self.require_depth(), factor),
                self.camera.binned(factor),
            )
        return self._binned[factor]

    def patches(self, width: int) -> Array:
        """That image, as ICP reads it."""
        image, camera = self.binned(width)
        if camera not in self._binned:
            self._binned[camera] = patches_of(image, camera.intrinsics)
        return self._binned[camera]

    @functools.cached_property
    def _binned(self) -> dict[int | Camera, Any]:
        return {}


def _require_metres(depth: Array) -> None:
    """A frame is made in every step, so this looks at some fifty pixels, and seldom at more."""
    few = depth[:: depth.shape[0] // 7 + 1, :: depth.shape[1] // 7 + 1].ravel().tolist()
    far = sum(_NEAR_M < each < math.inf for each in few)
    if far <= 3 * sum(0 < each <= _NEAR_M for each in few):
        return
    # Renderers and sensors write one large value wherever they see nothing.
    valid = depth[(depth > 0) & np.isfinite(depth)]
    seen = valid[valid < valid.max()]
    if seen.size and np.quantile(seen, 0.1) > _NEAR_M:
        raise ConfigError(
            f"A frame's depth must be in metres, and this one's is about {np.median(seen):.0f}. "
            "Divide millimetres by 1000, and centimetres by 100."
        )


def _checked_odometry(odometry: Any) -> Array:
    forms = "A frame's odometry is (forward, left, turn) or a 4×4 previous_from_current"
    try:
        values = np.array(odometry, float)
        if values.shape == (4, 4):
            return frozen(as_pose(values))
    except (TypeError, ValueError) as error:
        raise ConfigError(f"{forms}. {error}") from error
    if values.shape != (3,):
        raise ConfigError(f"{forms}, not of shape {values.shape}.")
    if not math.hypot(*values.tolist()) < _LARGEST_MOVE:
        raise ConfigError(f"{forms}, in metres and radians, not {values.tolist()}.")
    return frozen(values, np.float32)


def checked_poses(frames: Sequence[Frame], poses: Sequence[Array] | Array) -> Array:
    """The (n, 4, 4) poses of n mapping frames."""
    if len(frames) != len(poses) or len(frames) == 0:
        raise ConfigError(
            f"Mapping needs frames and a pose for each, not {len(frames)} and {len(poses)}."
        )
    checked = np.empty((len(poses), 4, 4))
    for row, pose in enumerate(poses):
        try:
            checked[row] = as_pose(pose)
        except ConfigError as error:
            raise ConfigError(f"Mapping pose {row}: {error}") from None
    return checked


def shared_view(first: Frame, second: Frame, second_from_first: Array) -> float:
    """The share of the first frame's surface that the second shows too."""
    points = first.camera.unproject(first.require_depth())[::8, ::8].reshape(-1, 3)
    moved = transform_points(second_from_first, points[points[:, 2] > 0])
    gaps = np.abs(second.depth_towards(moved) - moved[:, 2])
    return float((gaps < 0.015 * moved[:, 2]).sum() / max(len(moved), 1))
