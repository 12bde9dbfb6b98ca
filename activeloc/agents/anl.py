"""The belief filter of Active Neural Localization (Chaplot et al., ICLR 2018)."""

import collections
from typing import NamedTuple

import numpy as np

from activeloc.agents.markov import GridBelief, PoseGrid
from activeloc.agents.policy_spec import ACTION_HISTORY, BELIEF_SHAPE
from activeloc.agents.protocol import Observed, per_scene
from activeloc.agents.view_embedding import SHARPNESS, embed, model_thumbnails, thumbnail
from activeloc.core.arrays import Array
from activeloc.geometry.frame import Frame
from activeloc.tracking.briefing import Briefing

_SPACING_M = 0.3
_TEMPER = 0.6  # One frame's errors are much like the next one's.


class _Memory(NamedTuple):
    grid: PoseGrid
    embeddings: Array  # Of the scene model's view from each state.
    pixels: Array  # Each state's flat index into the belief image.
    floor: Array


def pose_grid(briefing: Briefing) -> PoseGrid:
    return PoseGrid(briefing, _SPACING_M, max(round(360 / briefing.config.motion.turn_deg), 4))


@per_scene
def _memory(briefing: Briefing) -> _Memory:
    grid = pose_grid(briefing)
    embeddings = embed(model_thumbnails(briefing, grid.places))
    side, _, channels = BELIEF_SHAPE
    columns, rows = ((briefing.map_frame.to_map(grid.places[:, :2]) + 1) * side / 2).astype(int).T
    pixels = (rows * side + columns) * channels + np.rint(grid.places[:, 2] * 2 / np.pi).astype(
        int
    ) % 4
    floor = np.zeros(BELIEF_SHAPE)
    floor[rows, columns, -1] = 1
    return _Memory(grid, embeddings, pixels, floor)


class NeuralBelief:
    """A grid belief, shifted by each action and weighed by the frame's likeness to stored views."""

    def __init__(self, briefing: Briefing) -> None:
        self._briefing, self._memory = briefing, _memory(briefing)
        self._belief = GridBelief(self._memory.grid)
        self._actions = collections.deque([-1] * ACTION_HISTORY, ACTION_HISTORY)

    @property
    def largest(self) -> float:
        return float(self._belief.probabilities.max())

    def likeliest_pose(self) -> Array:
        likeliest = self._memory.grid.places[self._belief.probabilities.argmax()]
        return self._briefing.ranges.pose_at(likeliest, self._briefing.config.camera_pitch)

    def update(self, observation: Observed, last_action: int | None) -> dict[str, Array]:
        """Filters one step, and gives the policy's inputs."""
        if last_action is not None:
            self._belief.shift(last_action, bool(observation["collided"][0]))
            self._actions.append(last_action)
        frame = Frame(self._briefing.camera, observation["rgb"], observation["depth"])
        cosines = self._memory.embeddings @ embed(thumbnail(frame)[None])[0]
        self._belief.weigh(_TEMPER * SHARPNESS * cosines)
        floor = self._memory.floor
        image = np.bincount(self._memory.pixels, self._belief.probabilities, floor.size).reshape(
            floor.shape
        )
        return {
            "belief": np.sqrt(image) + floor,
            "actions": np.equal.outer(self._actions, range(3)).ravel(),
        }
