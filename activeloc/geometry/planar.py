"""Poses and motions in the plane of the floor."""

import math
from typing import Any, NamedTuple

import numpy as np

from activeloc.core.arrays import Array, frozen
from activeloc.geometry.poses import level_pose, planar_pose, tilted, wrap_angle
from activeloc.kernels.jit import inline, kernel

_FACING_X = level_pose(0, 0, 0, 0)

Pitches = tuple[float, float]  # The camera's, before and after a move.


@inline
def compose(pose: tuple[Any, Any, Any], move: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
    """(x, y, yaw) after a move of (forward, left, turn). The yaw is not wrapped."""
    (x, y, yaw), (forward, left, turn) = pose, move
    cos, sin = np.cos(yaw), np.sin(yaw)
    return x + cos * forward - sin * left, y + sin * forward + cos * left, yaw + turn


class Pose2D(NamedTuple):
    """A level camera's position and heading. The fields may be arrays, for many at once."""

    x: Any
    y: Any
    yaw: Any

    @classmethod
    def of(cls, pose: Array) -> Pose2D:
        return cls(*planar_pose(pose))

    def moved(self, forward: Any = 0.0, left: Any = 0.0, turn: Any = 0.0) -> Pose2D:
        return Pose2D(*compose.py_func(self, (forward, left, turn)))  # type: ignore[attr-defined]

    def relative_to(self, origin: Pose2D) -> tuple[float, float, float]:
        """The move (forward, left, turn) that leads here from `origin`."""
        forward, left, _ = Pose2D(0, 0, -origin.yaw).moved(self.x - origin.x, self.y - origin.y)
        return forward, left, wrap_angle(self.yaw - origin.yaw)

    def is_near(self, others: Array, metres: float, radians: float) -> Array:
        """Which of (n, 3) poses are this one, to within those limits."""
        are_near = np.empty(len(others), bool)
        around = float(self.x), float(self.y), float(self.yaw), float(metres), float(radians)
        _find_near(frozen(others.T, np.float32), around, are_near)
        return are_near


@kernel
def _find_near(others: Array, around: tuple[float, ...], are_near: Array) -> None:
    x, y, yaw, metres, radians = around
    for each in range(len(are_near)):
        turns = (others[2, each] - yaw) * (1 / math.tau)
        is_close = (others[0, each] - x) ** 2 + (others[1, each] - y) ** 2 < metres**2
        are_near[each] = is_close & (abs(turns - np.rint(turns)) * math.tau < radians)


def camera_motion(forward: float, left: float, turn: float, pitches: Pitches = (0, 0)) -> Array:
    """The 4×4 `previous_from_current` of a robot's camera."""
    before, after = pitches
    return tilted(_FACING_X, before).T @ tilted(level_pose(forward, left, 0, turn), after)


def planar_motion(previous_from_current: Array, pitches: Pitches = (0, 0)) -> Array:
    """(forward, left, turn): the inverse of `camera_motion`."""
    before, after = pitches
    moved = tilted(tilted(_FACING_X, before) @ previous_from_current, -after)
    return np.array(planar_pose(moved), np.float32)
