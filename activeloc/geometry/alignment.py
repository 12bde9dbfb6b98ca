"""What ICP found, and how good that is."""

import dataclasses
import functools
from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.appearance import Appearance

SCALE_SIGMA = 0.01  # How far a depth camera's scale is expected to be from the map's.
SCALE_PRIOR = np.diag([0.0] * 6 + [SCALE_SIGMA**-2])
_LEAST_HOLD = 0.04
_FIRM = 0.06  # A spread.


class Residuals(NamedTuple):
    """How a sensor usually differs from the model at the right pose."""

    color_weight: float = 1.0  # Of shading against shape. At 0, shape alone moves the pose.
    depth: float = 1.0  # Times a Kinect's deviation.
    drift_m: float = 0.0  # How far ICP strays from the mapping poses.
    pattern_conflict: float = 0.0  # The usual `Appearance.flaws`.
    shade_step: float = 0.0
    tint_step: float = 0.0
    conflict: float = 0.0  # The usual shares of stray pixels, beyond those at any edge.
    occlusion: float = 0.0
    flatness: float = 0.0  # The share of the views with no shading at all, as in unlit meshes.


@dataclasses.dataclass(frozen=True)
class Alignment:
    """Shares are of the observed pixels that have a depth, less the sensor's usual flaws."""

    correction: Array  # 4×4 reference_from_observed
    raw_information: Array  # Noise can leave it a little negative.
    appearance: Appearance
    depth_scale: float  # What the observed depth must be multiplied by.
    seen: float  # The share of all pixels that have a depth.
    overlap: float  # The share that lands on the reference.
    agreement: float  # The share that matches it in shape.
    conflict: float  # The share that lies behind it, and so could not have been seen.
    misfit: float  # The mean gap of what agrees, in deviations,
    distance_m: float  # and its mean depth.

    @property
    def occlusion(self) -> float:
        """The share that lies in front of the reference, as people and new things do."""
        return self.overlap - self.agreement - self.conflict

    @property
    def has_hold(self) -> bool:
        """Whether enough agrees for the correction to be better than none."""
        return self.agreement > _LEAST_HOLD

    @property
    def is_in_line(self) -> bool:
        """Whether enough of what overlaps agrees for a track to follow the correction."""
        return self.agreement > 0.4 * self.overlap

    @property
    def is_convincing(self) -> bool:
        """Whether the view matches its reference, and pins its pose down."""
        is_close = self.agreement > max(0.2, 0.7 * self.overlap)
        return is_close and self.spread < _FIRM and self.log_odds > 1.5 * self.agreement

    @functools.cached_property
    def log_odds(self) -> float:
        """Roughly, that the corrected pose is right; 0 where the reference is empty."""
        looks = self.appearance
        odd_light = max(looks.tint_step - 0.01, 0) * 30 + max(looks.tint - 0.2, 0) * 5
        support = self.agreement * (1 + (self.spread < _FIRM) + looks.same_color - odd_light)
        support += 8 * (looks.pattern_match - looks.pattern_conflict)
        # A room of another size fits too, once the depth is stretched.
        stretch = max(abs(self.depth_scale - 1) / SCALE_SIGMA - 2.5, 0)
        return support - 5 * self.conflict - 1.5 * self.occlusion - stretch

    @functools.cached_property
    def information(self) -> Array:
        """7×7, on the camera's shift and rotation vector along the reference's axes, and the scale.

        Only structure that both images share counts.
        """
        strengths, motions = np.linalg.eigh(self.raw_information)
        return motions * np.maximum(strengths, 1) @ motions.T

    @functools.cached_property
    def covariance(self) -> Array:
        """6×6. A motion that the view leaves free gets a deviation of one metre or radian."""
        return np.linalg.inv(self.information + SCALE_PRIOR)[:6, :6]

    @functools.cached_property
    def spread(self) -> float:
        """How loosely the view holds the pose, in about metres."""
        return min(float(self.covariance.trace()) ** 0.5, 1.0) if self.has_hold else 1.0
