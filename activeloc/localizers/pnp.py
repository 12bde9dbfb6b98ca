"""A camera's pose from rays and the world points that they show, by OpenCV's RANSAC."""

from typing import NamedTuple

import cv2
import numpy as np

from activeloc.core.arrays import Array

LEAST_INLIERS = 8


class Solution(NamedTuple):
    pose: Array | None
    matches: int
    inliers: int = 0


def solve_pnp(
    rays: Array, points: Array, tolerance_rad: float, tries: int, rounds: int = 0
) -> Solution:
    """`rays` are (n, 2) at unit depth. The pose is refined on its inliers.

    Those of a minimal sample lean towards it. So they are chosen again, in up to `rounds` more.
    """
    rays, points, unit = np.array(rays, float), np.array(points, float), np.eye(3)
    if len(rays) < LEAST_INLIERS:
        return Solution(None, len(rays))
    is_found, turn, shift, inliers = cv2.solvePnPRansac(
        points,
        rays,
        unit,
        None,
        iterationsCount=tries,
        reprojectionError=tolerance_rad,
        confidence=0.9999,
        flags=cv2.SOLVEPNP_AP3P,
    )
    if not is_found or inliers is None or len(inliers) < LEAST_INLIERS:
        return Solution(None, len(rays))
    kept = inliers.ravel()
    turn, shift = cv2.solvePnPRefineLM(points[kept], rays[kept], unit, None, turn, shift)
    for _ in range(rounds):
        seen = points @ cv2.Rodrigues(turn)[0].T + shift.ravel()
        gaps = np.linalg.norm(seen[:, :2] - rays * seen[:, 2:], axis=1)
        again = np.flatnonzero(gaps < tolerance_rad * seen[:, 2])
        if len(again) < LEAST_INLIERS or np.array_equal(again, kept):
            break
        kept = again
        turn, shift = cv2.solvePnPRefineLM(points[kept], rays[kept], unit, None, turn, shift)
    return Solution(inverse_pose(cv2.Rodrigues(turn)[0], shift), len(rays), len(kept))


def inverse_pose(rotation: Array, shift: Array) -> Array | None:
    """`world_from_camera`, from OpenCV's `camera_from_world`."""
    pose = np.eye(4)
    pose[:3] = np.column_stack([rotation.T, -rotation.T @ shift.ravel()])
    return pose if np.isfinite(pose).all() else None
