"""What a tracker says of one frame."""

import dataclasses
import functools

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.poses import twist_of
from activeloc.localizers.protocol import Estimate
from activeloc.tracking.verdict import Reasons, Verdict


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Fix:
    pose: Array | None  # 4×4, in the frame of the mapping poses.
    observation: dict[str, Array]  # As the env gives it.
    estimate: Estimate | None  # In the map's level world.
    verdict: Verdict

    def __repr__(self) -> str:
        position = None if self.pose is None else self.pose[:3, 3].round(3).tolist()
        reasons = {name: round(figure, 3) for name, figure in self.reasons.items()}
        return f"Fix(position={position}, localized={self.localized}, reasons={reasons})"

    @property
    def localized(self) -> bool:
        return self.verdict.localized

    @property
    def reasons(self) -> Reasons:
        """Why it is not localized: short names, each with its figure."""
        return self.verdict.reasons

    @property
    def probability(self) -> float:
        """That the pose is within the success limits."""
        return self.verdict.probability

    @functools.cached_property
    def covariance(self) -> Array | None:
        """6×6, of the position and then a rotation vector, along the axes of `pose`'s frame.

        It says how well the recent views pin the pose down, if this is the right place at all.
        """
        track = self.verdict.track
        if self.pose is None or self.estimate is None or track is None:
            return None if self.pose is None else np.eye(6)
        # The pose is the localizer's, so it is also off by what ICP would correct.
        bias = twist_of(np.linalg.solve(self.estimate.pose, track.pose))
        axes = np.kron(np.eye(2), self.pose[:3, :3])
        covariance = axes @ (track.pose_covariance + np.outer(bias, bias)) @ axes.T
        return (covariance + covariance.T) / 2
