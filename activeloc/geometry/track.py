"""A pose that is followed from frame to frame, by a Kalman filter over odometry and ICP."""

import math
from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.alignment import SCALE_PRIOR, SCALE_SIGMA, Alignment
from activeloc.geometry.poses import pose_error, pose_of_twist, twist_of, wrap_angle

_ROUGH = np.diag(np.square([0.2] * 3 + [0.1] * 3 + [SCALE_SIGMA]))
# Odometry's deviations, in metres and radians: at least these, and this share of the move more.
_ODOMETRY_M, _ODOMETRY_RAD, _ODOMETRY_SHARE = 0.01, 0.01, 0.035
_SCALE_DRIFT = 0.002  # The map's own scale varies from place to place.
_NEW_VIEW_M, _NEW_VIEW_DEG = 0.18, 25.0
_SAME_M, _SAME_DEG = 0.12, 6.0
_IDENTITY, _SAME_STATE = np.eye(4), np.eye(7)


class Track(NamedTuple):
    pose: Array
    depth_scale: float = 1.0
    covariance: Array = _ROUGH  # 7×7: a shift and a turn along the camera's axes, and the scale

    @property
    def pose_covariance(self) -> Array:
        """6×6, without the rough start's. A motion left free has a deviation of 1 m or radian."""
        information = np.linalg.inv(self.covariance[:6, :6]) - np.linalg.inv(_ROUGH[:6, :6])
        strengths, motions = np.linalg.eigh(information)
        return motions / np.maximum(strengths, 1) @ motions.T

    def moved(self, previous_from_current: Array) -> Track:
        back, (x, y, z) = previous_from_current[:3, :3].T, previous_from_current[:3, 3].tolist()
        carry = _SAME_STATE.copy()
        carry[:3, :3] = carry[3:6, 3:6] = back
        carry[:3, 3:6] = back @ ((0, z, -y), (-z, 0, x), (y, -x, 0))
        metres, degrees = pose_error(previous_from_current, _IDENTITY)
        shift = _ODOMETRY_M + _ODOMETRY_SHARE * metres
        turn = _ODOMETRY_RAD + _ODOMETRY_SHARE * degrees / 57.3
        covariance = carry @ self.covariance @ carry.T
        covariance.flat[::8] += (shift**2,) * 3 + (turn**2,) * 3 + (_SCALE_DRIFT**2,)
        return Track(self.pose @ previous_from_current, self.depth_scale, covariance)

    def corrected(self, alignment: Alignment, start: Array | None = None) -> Track:
        """By an alignment that began at this depth scale, and at this pose or at `start`."""
        if not alignment.has_hold:
            return self
        found = (*twist_of(alignment.correction), alignment.depth_scale - self.depth_scale)
        known = np.linalg.inv(self.covariance)
        pull = (alignment.information + SCALE_PRIOR) @ found
        if start is not None:
            pull += known[:, :6] @ twist_of(np.linalg.solve(start, self.pose))
        covariance = np.linalg.inv(known + alignment.information)
        *twist, growth = (covariance @ pull).tolist()
        pose = (self.pose if start is None else start) @ pose_of_twist(twist)
        return Track(pose, self.depth_scale + growth, covariance)


def is_same_pose(one: Array, other: Array, slack: float = 1.0) -> bool:
    """Whether two poses are one hypothesis."""
    distance, angle = pose_error(one, other)
    return distance < slack * _SAME_M and angle < slack * _SAME_DEG


def novelty(previous_from_current: Array | None) -> float:
    """From 0 to 1: how much of a frame's evidence is new. A camera at rest repeats itself."""
    if previous_from_current is None:
        return 1.0
    return _novelty(*pose_error(previous_from_current, _IDENTITY))


def planar_novelty(forward: float, left: float, turn: float) -> float:
    return _novelty(math.hypot(forward, left), math.degrees(abs(wrap_angle(turn))))


def _novelty(metres: float, degrees: float) -> float:
    return min(0.05 + metres / _NEW_VIEW_M + degrees / _NEW_VIEW_DEG, 1.0)
