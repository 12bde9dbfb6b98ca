"""What a localizer is."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from activeloc.core.arrays import Array, Shared
from activeloc.core.errors import PluginError
from activeloc.geometry.frame import Frame
from activeloc.mapping.model import SceneModel


class Hypothesis(NamedTuple):
    pose: Array  # 4×4 world_from_camera
    weight: float  # At least 0. Only ratios matter.


@dataclasses.dataclass(frozen=True, eq=False)
class Estimate:
    pose: Array  # 4×4 world_from_camera
    confidence: float = 1.0  # From 0 to 1.
    hypotheses: Sequence[Hypothesis] = ()  # The best few poses, best first.


class Sighting(NamedTuple):
    """A pose at which a frame was compared with the scene model."""

    pose: Array
    log_odds: float


class PlanBelief(Protocol):
    """What a tracker believes from the floor plan, before it has looked at the frame's colours."""

    def likely_poses(self, pitch: float) -> Iterator[Array]: ...

    def chance(self, pose: Array) -> float:
        """That the robot is about there. What the plan cannot place counts for any pose."""


class Map(Shared):
    """The arrays that `fit` made, which copies of a localizer share."""

    def __init__(self, **arrays: Array) -> None:
        self._arrays = arrays

    @property
    def arrays(self) -> dict[str, Array]:
        if not self._arrays:
            raise PluginError("The localizer has no map yet. Call fit or load first.")
        return self._arrays


class Localizer(Protocol):
    """A passive localizer. Any class with these two methods is one.

    It may also have:

    - `sensors`: the names that it needs among "rgb", "depth", "echo" and "odometry".
      The default is ("rgb", "depth").
    - `reset()`: forgets the episode. A localizer that remembers frames must have it.
    - `scene_coordinates(frame, pixels)`: (n, k, 3) candidate world points for (n, 2) integer
      (column, row) pixels, with NaN where there are fewer than k.
    - `flaws(frame)`: why a frame gives no estimate, as a dict of short names and figures.
    - `log_likelihood(frame, poses)`: (n,) for (n, 3) x, y and yaw, over that of an average pose.
      It weighs the tracker's belief.
    - `save(folder)` and `load(folder)`, which a saved map needs. `load` fills a new instance.
    - `cache_key`, with those two: a string that changes with all that the fit depends on besides
      its own source, such as settings and weights. Only then does the env cache the fit.

    `copy.deepcopy` must give an independent localizer.
    """

    def fit(self, frames: Sequence[Frame], poses: Array, model: SceneModel | None = None) -> None:
        """Maps a scene from frames and their (n, 4, 4) poses."""

    def localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        """The frame's pose, or None. All randomness comes from `rng`."""
