"""Camera uncertainty, and the rules that turn it into a stop."""

import numpy as np

from activeloc.envs.config import StoppingConfig
from activeloc.geometry.icp import Alignment
from activeloc.geometry.poses import pose_error

MAX_UNCERTAINTY = (1.0, 45.0)

_IDENTITY = np.eye(4)
_LEAST_AGREEMENT = 0.02


def camera_uncertainty(alignment: Alignment | None) -> tuple[float, float]:
    """The size of ICP's correction in metres and degrees; the maximum if it had nothing to hold."""
    if alignment is None or alignment.agreement < _LEAST_AGREEMENT:
        return MAX_UNCERTAINTY
    distance, angle = pose_error(alignment.correction, _IDENTITY)
    return min(MAX_UNCERTAINTY[0], distance), min(MAX_UNCERTAINTY[1], angle)


def icp_accepts(uncertainty: tuple[float, float], limits: StoppingConfig) -> bool:
    """The paper's rule."""
    return uncertainty[0] <= limits.translation_m and uncertainty[1] <= limits.rotation_deg


def verified_accepts(
    alignment: Alignment | None, uncertainty: tuple[float, float], limits: StoppingConfig
) -> bool:
    """A small correction means little unless the view matches the model and pins the pose down."""
    return (
        alignment is not None
        and icp_accepts((uncertainty[0] + limits.margin * alignment.spread, uncertainty[1]), limits)
        and alignment.agreement >= limits.min_agreement
        and alignment.conflict <= limits.max_conflict * alignment.overlap
        and alignment.color_conflict <= limits.max_color_conflict * alignment.agreement
        and alignment.spread <= limits.max_spread
    )
