"""Markov localization on a grid, and the agent that greedily lowers its entropy."""

import math

import numpy as np

from activeloc.agents.protocol import Observed, StepAgent, per_scene
from activeloc.core.arrays import Array
from activeloc.geometry.planar import Pose2D
from activeloc.mapping.scan import Scan
from activeloc.tracking.briefing import Briefing

_SIGMA_M = 0.2
_TEMPER = 0.3  # Neighbouring beams err together.
_KIDNAP = 1e-4
_STATES_WEIGHED = 96
_SPACING_M = 0.2


class PoseGrid:
    """States are (site, heading). `successors[action]` is where each goes without noise."""

    def __init__(self, briefing: Briefing, spacing_m: float, headings: int) -> None:
        plan, motion = briefing.plan, briefing.config.motion
        self.sites, self.headings = plan.centres(plan.sites(spacing_m)), headings
        yaws = np.arange(headings) * math.tau / headings
        self.places = np.column_stack(
            [np.repeat(self.sites, headings, axis=0), np.tile(yaws, len(self.sites))]
        )
        self._plan, self._site_of_cell = plan, plan.site_of_cell(spacing_m)
        turn = math.radians(motion.turn_deg)
        self.successors = np.array(
            [self._after(*move) for move in ((motion.forward_m, 0), (0, turn), (0, -turn))]
        )

    def _after(self, metres: float, radians: float) -> Array:
        yaws, start = self.places[:, 2], Pose2D(*self.places.T)
        middle, end = (
            self._plan.cells(np.column_stack(start.moved(share * metres)[:2])) for share in (0.5, 1)
        )
        own = np.arange(len(yaws)) // self.headings
        sites = np.where(
            self._plan.free[middle] & self._plan.free[end], self._site_of_cell[end], own
        )
        return (
            sites * self.headings
            + np.rint((yaws + radians) / math.tau * self.headings).astype(int) % self.headings
        )


class GridBelief:
    """A probability for each state of a `PoseGrid`."""

    def __init__(self, grid: PoseGrid) -> None:
        self.grid = grid
        self.probabilities = np.full(len(grid.places), 1 / len(grid.places))

    def shift(self, action: int, collided: bool) -> None:
        """Moves the belief, and blurs it for the noise of the action and the grid's coarseness."""
        before = self.probabilities
        moved = (
            before if collided else np.bincount(self.grid.successors[action], before, len(before))
        )
        if action == 0:
            moved = 0.85 * moved + 0.15 * before
        by_heading = moved.reshape(-1, self.grid.headings)
        blurred = 0.8 * by_heading + 0.1 * (
            np.roll(by_heading, 1, axis=1) + np.roll(by_heading, -1, axis=1)
        )
        self.probabilities = blurred.ravel() + _KIDNAP / len(before)

    def weigh(self, log_likelihoods: Array) -> None:
        weighted = self.probabilities * np.exp(log_likelihoods - log_likelihoods.max())
        self.probabilities = weighted / weighted.sum()


@per_scene
def _grid(briefing: Briefing) -> PoseGrid:
    return PoseGrid(briefing, _SPACING_M, 2 * max(round(360 / briefing.config.motion.turn_deg), 6))


class ActiveMarkov(StepAgent):
    """Weighs a grid belief by range scans, and takes the action of least expected entropy."""

    observations = ("depth", "collided")

    def begin(self) -> None:
        self._belief, self._table = GridBelief(_grid(self.briefing)), self.briefing.ranges
        self._action: int | None = None

    def choose(self, observation: Observed) -> int:
        belief, collided = self._belief, bool(observation["collided"][0])
        if self._action is not None:
            belief.shift(self._action, collided)
        scan = self.briefing.scan_of(observation)
        belief.weigh(-_TEMPER * self._table.misfit(belief.grid.places, scan, _SIGMA_M))
        states = self.rng.choice(len(belief.probabilities), _STATES_WEIGHED, p=belief.probabilities)
        entropies = [
            self._expected_entropy(moved[states], scan) for moved in belief.grid.successors
        ]
        self._action = int(
            np.argmin(
                np.array(entropies) + (np.inf if collided else 0, 0, 0) + 1e-3 * self.rng.random(3)
            )
        )
        return self._action

    def _expected_entropy(self, samples: Array, scan: Scan) -> float:
        """Each sampled state in turn plays the truth, and the others are weighed by its scan."""
        states, counts = np.unique(samples, return_counts=True)
        misfits = self._table.mutual_misfits(self._belief.grid.places[states], scan, _SIGMA_M)
        posteriors = counts * np.exp(-_TEMPER * misfits.astype(float))
        posteriors /= posteriors.sum(axis=1, keepdims=True)
        return float(-(posteriors * np.log(posteriors)).sum(axis=1) @ counts / len(samples))
