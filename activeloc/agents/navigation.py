"""Counts the actions that it takes to reach a goal, by place and heading."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse, spatial

from activeloc.agents.protocol import per_scene
from activeloc.core.arrays import Array
from activeloc.geometry.planar import Pose2D
from activeloc.scenes.floor_plan import CELL_M
from activeloc.tracking.briefing import Briefing
from activeloc.tracking.config import MotionConfig

UNREACHABLE = 1e3
_CAUTION_M = 0.15
_CAUTION_STEPS = 1.5
_MARGIN_STEPS = 40.0  # For each metre of the robot that overlaps an obstacle.
_UNMAPPED_STEPS, _OBSTACLE_STEPS = 1.0, 40.0
_RETRY_STEPS = 5.0
_PATIENCE = 4
_SURE, _CENTRAL = 0.85, 0.75  # As shares of the best in the scene.
_NEARBY = CELL_M * (np.array(sorted(np.ndindex(7, 7), key=lambda at: math.dist(at, (3, 3)))) - 3)


class Terrain(NamedTuple):
    """A `StepField` that reaches every cell of the plan, for a robot that may be off it."""

    nodes: Array  # Each cell's row of the next two: that of the nearest free cell.
    steps: Array  # (nodes, headings)
    goals: Array
    detours: Array  # Each cell's steps to that free cell,
    tolls: Array  # and the steps more that it costs to enter.
    origin: tuple[float, float]


class StepField:
    """`goal_costs` is (sites, headings): the steps still expected at a goal, and inf elsewhere."""

    def __init__(self, briefing: Briefing, goal_costs: Array) -> None:
        self._plan, motion = briefing.plan, briefing.config.motion
        self._turn, self._forward_m = math.radians(motion.turn_deg), motion.forward_m
        self._headings = max(round(math.tau / self._turn), 1)
        free = self._plan.free
        cells = np.argwhere(free)
        self._nodes = np.where(free, free.cumsum().reshape(free.shape) - 1, len(cells))
        spare = self._plan.clearance[free] - motion.radius_m
        self._tolls = np.append(
            1 + _CAUTION_STEPS * np.clip(1 - spare / _CAUTION_M, 0, 1), UNREACHABLE
        )
        yaws = np.arange(self._headings) * math.tau / self._headings
        sampled = np.rint(yaws / math.tau * goal_costs.shape[1]).astype(int) % goal_costs.shape[1]
        goals = goal_costs[briefing.site_of_cell[free]][:, sampled]
        steps = self._solve(self._plan.centres(cells), yaws, goals)
        outside = np.full((1, self._headings), UNREACHABLE)
        self._goals, self._steps = (
            np.vstack([each.clip(max=UNREACHABLE), outside]).astype(np.float32)
            for each in (goals, steps)
        )

    def action_costs(self, places: Array) -> Array:
        """(n, 3): the steps to a goal from each (x, y, yaw), by the first action."""
        most = max(self._headings // 2, 1)
        turns = np.arange(-most, most + 1)
        yaws = places[:, 2:] + turns * self._turn
        ends = self._after_forward(places[:, None, :2], yaws)
        onward = self._tolls[ends] + self._read(self._steps, ends, yaws)
        here = self._read(self._goals, self._node_at(places[:, None, :2]), yaws)
        costs = np.abs(turns) + np.minimum(onward, here)
        return np.stack(
            [onward[:, most], costs[:, most + 1 :].min(axis=1), costs[:, :most].min(axis=1)], axis=1
        )

    @functools.cached_property
    def terrain(self) -> Terrain:
        plan = self._plan
        gaps, nearest = plan.to_free_space()
        # The plan may be wrong and the pose a little off, so nothing is quite impassable.
        solid = np.where(plan.unmapped, _UNMAPPED_STEPS, _OBSTACLE_STEPS)
        off_plan = np.where(plan.clearance > 0, _CAUTION_STEPS + _MARGIN_STEPS * gaps, solid)
        tolls = np.where(plan.free, self._tolls[self._nodes] - 1, off_plan)
        grids = (each.astype(np.float32) for each in (2 * gaps / self._forward_m, tolls))
        nodes = self._nodes[nearest].astype(np.int32)
        return Terrain(nodes, self._steps, self._goals, next(grids), next(grids), plan.origin)

    def nearest_free(self, places: Array) -> Array:
        """Moves places that are just inside an obstacle's margin out of it."""
        is_free = self._node_at(places[:, None, :2] + _NEARBY) < len(self._tolls) - 1
        return np.column_stack([places[:, :2] + _NEARBY[is_free.argmax(axis=1)], places[:, 2]])

    def _node_at(self, points: Array) -> Array:
        return self._nodes[self._plan.cells(points)]

    def _after_forward(self, points: Array, yaws: Array) -> Array:
        """The node after a step forward; the outside node where the way is blocked."""
        samples = math.ceil(self._forward_m / CELL_M)
        start = Pose2D(points[..., :1], points[..., 1:], yaws[..., None])
        x, y, _ = start.moved(self._forward_m * np.arange(1, samples + 1) / samples)
        nodes = self._node_at(np.stack([x, y], axis=-1))
        outside = len(self._tolls) - 1
        return np.where((nodes == outside).any(axis=-1), outside, nodes[..., -1])

    def _read(self, table: Array, nodes: Array, yaws: Array) -> Array:
        return table[nodes, np.rint(yaws / math.tau * self._headings).astype(int) % self._headings]

    def _solve(self, points: Array, yaws: Array, goals: Array) -> Array:
        """Dijkstra backwards, from one extra node that leads to every goal."""
        states = np.arange(goals.size).reshape(goals.shape)
        ends = self._after_forward(points[:, None], yaws)
        can_go, is_goal = ends < len(points), np.isfinite(goals)
        edges = (
            (np.roll(states, 1, axis=1), states, 1.0),
            (np.roll(states, -1, axis=1), states, 1.0),
            (
                (ends * len(yaws) + np.arange(len(yaws)))[can_go],
                states[can_go],
                self._tolls[ends[can_go]],
            ),
            (goals.size, states[is_goal], goals[is_goal] + 1e-6),
        )
        columns = zip(
            *([each.ravel() for each in np.broadcast_arrays(*edge)] for edge in edges), strict=True
        )
        sources, targets, costs = map(np.concatenate, columns)
        graph = sparse.csr_array((costs, (sources, targets)), shape=(goals.size + 1,) * 2)
        return sparse.csgraph.dijkstra(graph, indices=goals.size)[:-1].reshape(goals.shape)


def count_views(place: Pose2D, views: Array, motion: MotionConfig) -> int:
    """How many of (n, 3) views are this one, to within half an action."""
    return int(place.is_near(views, motion.forward_m / 2, math.radians(motion.turn_deg) / 2).sum())


def repeats(here: Pose2D, views: Array, motion: MotionConfig) -> Array:
    """For each action, how often the view after it is among (n, 3) views."""
    turn = math.radians(motion.turn_deg)
    outcomes = here.moved(motion.forward_m), here.moved(turn=turn), here.moved(turn=-turn)
    return np.array([count_views(each, views, motion) for each in outcomes])


def view_chances(briefing: Briefing, uncertainty: Array) -> Array:
    """By site and heading, the chance to localize. A success among failures is likely luck."""
    tree = spatial.KDTree(briefing.sites)
    gaps, near = tree.query(
        briefing.sites, 5, distance_upper_bound=1.2 * briefing.config.maps.spacing_m
    )
    successes = np.vstack([1.0 - uncertainty, np.zeros(uncertainty.shape[1])])
    nearby = successes[near].sum(axis=1) / np.isfinite(gaps).sum(axis=1, keepdims=True)
    beside = ndimage.uniform_filter1d(nearby, 3, axis=1, mode="wrap")
    return 0.3 * successes[:-1] + 0.5 * nearby + 0.2 * beside


def view_costs(chances: Array, least_share: float = 0.4) -> Array:
    """Goal costs for the views that have `least_share` of the best one's chance."""
    retries = 1 / np.maximum(chances, 1e-3) - 1
    return np.where(chances > least_share * chances.max(), _RETRY_STEPS * retries, np.inf)


@per_scene
def known_chances(briefing: Briefing) -> Array:
    return view_chances(briefing, 1 - briefing.chances)


@per_scene
def hopeful_view_field(briefing: Briefing) -> StepField:
    """Steps to the views that the scene's uncertainty says may localize."""
    return StepField(briefing, view_costs(known_chances(briefing)))


@per_scene
def sure_view_field(briefing: Briefing) -> StepField:
    return StepField(briefing, view_costs(known_chances(briefing), _SURE))


@per_scene
def central_view_field(briefing: Briefing) -> StepField:
    """Steps to the sure views of places where most headings localize."""
    costs = view_costs(known_chances(briefing), _SURE)
    successes = briefing.chances.mean(axis=1, keepdims=True)
    best = successes.max(where=np.isfinite(costs).any(axis=1, keepdims=True), initial=0)
    return StepField(briefing, np.where(successes >= _CENTRAL * best, costs, np.inf))


def goal_field(briefing: Briefing, arrivals: int) -> StepField:
    """Views at the edge of the map may not localize after all. Then only its middle will do."""
    return (central_view_field if arrivals >= _PATIENCE else sure_view_field)(briefing)
