"""The camera's motion between two frames, for a robot or a hand that reports none."""

import math

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.alignment import Residuals
from activeloc.geometry.frame import Frame
from activeloc.geometry.icp import align
from activeloc.geometry.patches import reference_of
from activeloc.geometry.planar import camera_motion
from activeloc.geometry.poses import pose_error, straightened
from activeloc.mapping.model import ICP_WIDTH
from activeloc.tracking.config import MotionConfig

_PASSES = 2
_SAME_M, _SAME_DEG = 0.05, 3.0


def estimate_motion(
    previous: Frame, current: Frame, motion: MotionConfig, residuals: Residuals
) -> Array | None:
    """`previous_from_current` by ICP, or None unless exactly one motion fits.

    ICP finds only what is near its start, so it starts from standing still and from each action.
    """
    if previous.depth is None or current.depth is None:
        return None
    image, camera = previous.resampled(current.camera).binned(ICP_WIDTH)
    patches, reference = current.patches(ICP_WIDTH), reference_of(image, camera.intrinsics)
    turn = math.radians(motion.turn_deg)
    found = []
    for forward, yaw in ((0, 0), (motion.forward_m, 0), (0, turn), (0, -turn)):
        guess = camera_motion(forward, 0, yaw, current.pitches)
        for _ in range(_PASSES):
            alignment = align(patches, reference, residuals, guess)
            guess = straightened(np.nan_to_num(alignment.correction))
        if alignment.is_convincing:
            found.append((alignment.log_odds, guess))
    if not found:
        return None
    best = max(found, key=lambda each: each[0])[1]
    gaps = np.array([pose_error(other, best) for _, other in found])
    return best if (gaps < (_SAME_M, _SAME_DEG)).all() else None
