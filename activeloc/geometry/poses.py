"""Poses are 4×4 `world_from_camera` matrices with OpenCV axes, in a Z-up world."""

import math
from collections.abc import Sequence

import numpy as np
import numpy.typing as npt

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError

GL_FROM_CV = np.diag([1.0, -1.0, -1.0, 1.0])  # Between the cameras' axes, either way.
Y_UP_FROM_Z_UP = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1.0]])

_FAR_FROM_ORIGIN_M = 100.0
_MAX_COORDINATE_M = 1e8  # Survey grids with a zone's number in front pass 1e7.


def level_pose(x: float, y: float, z: float, yaw: float) -> Array:
    """A level camera at (x, y, z) that looks along `yaw`, anticlockwise from +X."""
    cos, sin = math.cos(yaw), math.sin(yaw)
    return np.array((sin, 0, cos, x, -cos, 0, sin, y, 0, -1, 0, z, 0, 0, 0, 1.0)).reshape(4, 4)


def tilted(pose: Array, pitch: float, roll: float = 0.0) -> Array:
    """The camera after it has looked up by `pitch`, and then rolled about its axis."""
    if not (pitch or roll):
        return pose
    cos, sin, flat, lean = math.cos(pitch), math.sin(pitch), math.cos(roll), math.sin(roll)
    rows = (flat, -lean, 0, 0), (cos * lean, cos * flat, -sin, 0), (sin * lean, sin * flat, cos, 0)
    return pose @ np.array((*rows, (0, 0, 0, 1.0)))


def planar_pose(pose: Array) -> tuple[float, float, float]:
    """The (x, y, yaw) of a camera."""
    return pose.item(3), pose.item(7), math.atan2(pose.item(6), pose.item(2))


def wrap_angle(angle: float) -> float:
    return math.remainder(angle, math.tau)


def transform_points(transform: Array, points: Array) -> Array:
    moved: Array = points @ transform[:3, :3].T + transform[:3, 3]
    return moved


def far_origin(poses: Array) -> Array:
    """Whole metres near the cameras if they are too far out for single precision; else zero."""
    middle = np.rint(np.median(poses[:, :3, 3], axis=0))
    return middle if np.abs(middle).max() > _FAR_FROM_ORIGIN_M else np.zeros(3)


def shifted(poses: Array, offset: Array) -> Array:
    """One pose or many, moved along the world's axes."""
    moved = np.array(poses, float)
    moved[..., :3, 3] += offset
    return moved


def straightened(pose: Array) -> Array:
    """A copy whose rotation is the nearest orthonormal one."""
    rigid, (left, _, right) = pose.copy(), np.linalg.svd(pose[:3, :3])
    rigid[:3, :3] = left @ right
    return rigid


def twist_of(motion: Array) -> tuple[float, ...]:
    """The shift and the rotation vector of a motion that turns by well under half a circle."""
    (a, b, c, x), (d, e, f, y), (g, h, i, z), _ = motion.tolist()
    sines = (h - f) / 2, (c - g) / 2, (d - b) / 2
    sine = math.hypot(*sines)
    per_sine = math.atan2(sine, (a + e + i - 1) / 2) / sine if sine else 1.0
    return x, y, z, sines[0] * per_sine, sines[1] * per_sine, sines[2] * per_sine


def pose_of_twist(twist: Sequence[float]) -> Array:
    """The inverse of `twist_of`."""
    import cv2

    motion = np.eye(4)
    motion[:3, 3], motion[:3, :3] = twist[:3], cv2.Rodrigues(np.array(twist[3:]))[0]
    return motion


def pose_error(estimate: Array, truth: Array) -> tuple[float, float]:
    """The distance in metres and the angle in degrees between two poses."""
    a, b = estimate.tolist(), truth.tolist()
    distance = math.hypot(a[0][3] - b[0][3], a[1][3] - b[1][3], a[2][3] - b[2][3])
    # The chord between the matrices stays accurate at small angles, where the trace does not.
    chord = math.dist(a[0][:3] + a[1][:3] + a[2][:3], b[0][:3] + b[1][:3] + b[2][:3])
    return distance, math.degrees(2 * math.asin(min(chord / math.sqrt(8), 1.0)))


def as_pose(value: npt.ArrayLike) -> Array:
    """A float64 copy of `value`, which must be a finite rigid transform."""
    try:
        pose = np.array(value, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise ConfigError(f"A pose must be a 4×4 matrix of numbers: {error}") from error
    if pose.shape != (4, 4):
        raise ConfigError(f"A pose must be a 4×4 matrix, not of shape {pose.shape}.")
    if not _is_rigid(pose.tolist()):
        raise ConfigError(f"A pose must be a finite rotation and translation, not {pose.tolist()}.")
    return pose


def _is_rigid(rows: list[list[float]]) -> bool:
    """Plain floats are several times faster than NumPy here, and this runs in every step."""
    (a, b, c, x), (d, e, f, y), (g, h, i, z), last = rows
    third_row = (b * f - c * e, c * d - a * f, a * e - b * d)
    flaw = math.dist(
        (math.hypot(a, b, c), math.hypot(d, e, f), a * d + b * e + c * f, g, h, i, *last),
        (1, 1, 0, *third_row, 0, 0, 0, 1),
    )
    return flaw < 5e-3 and math.hypot(x, y, z) < _MAX_COORDINATE_M
