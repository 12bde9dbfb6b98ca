"""A* over a robot's next few actions, among the obstacles that it has seen for itself."""

import math
from typing import NamedTuple

import numpy as np

from activeloc.agents import surroundings
from activeloc.agents.navigation import UNREACHABLE, Terrain
from activeloc.agents.surroundings import REACH_M, Surroundings
from activeloc.core.arrays import Array, scratch
from activeloc.geometry.planar import compose
from activeloc.kernels.jit import inline, kernel, subroutine
from activeloc.scenes.floor_plan import CELL_M
from activeloc.tracking.config import MotionConfig

_STATE_M = 0.1  # Nearer states of one heading count as one.
_SIDE = round(2 * REACH_M / _STATE_M)
_HORIZON_M = 2.5  # Beyond it, the plan's own count of steps is believed.
_EXPANSIONS, _VIEWS = 500, 2000
_GREED = 1.1
_TRIED_STEPS = 4.0  # For each time that a goal's view has failed.
_TRIED_M = 0.3
_X, _Y, _TURNS, _COST, _FIRST, _RANK, _FIELDS = range(7)


class _Lattice(NamedTuple):
    tolls: Array
    tried: Array  # (n, 3) views
    forward_m: float
    strides: int  # The actions in `forward_m`, which must be long enough to reach another state.
    turn: float
    marks: Array  # (_SIDE, _SIDE, headings): the search that last closed each state
    nodes: Array  # (n, _FIELDS)
    heap: Array


class Search:
    """Places are relative to the robot."""

    def __init__(self, around: Surroundings, motion: MotionConfig) -> None:
        turn, strides = math.radians(motion.turn_deg), math.ceil(1.9 * _STATE_M / motion.forward_m)
        self._lattice = _Lattice(
            around.tolls(),
            around.recent_views(),
            strides * motion.forward_m,
            strides,
            turn,
            np.zeros((_SIDE, _SIDE, max(round(math.tau / turn), 1)), np.int16),
            scratch("search nodes", (3 * _VIEWS + 8, _FIELDS), np.float32),
            scratch("search heap", (3 * _VIEWS + 8,), np.int32),
        )

    def action_costs(self, terrain: Terrain, places: Array) -> Array:
        """(n, 3): the steps to a goal by each first action, were the robot at (n, 3) places."""
        costs = np.empty((len(places), 3))
        self._lattice.marks[:] = 0
        _action_costs(self._lattice, terrain, places.astype(float), costs)
        return costs

    def views(self) -> tuple[Array, Array, Array]:
        """The (n, 3) nearest views, the steps to each, and the first action on the way."""
        views = np.empty((_VIEWS, _FIELDS))
        self._lattice.marks[:] = 0
        views = views[: _nearest_views(self._lattice, views)]
        views[:, _TURNS] *= self._lattice.turn
        return views[:, :3].copy(), views[:, _COST], views[:, _FIRST].astype(int)


@inline
def _push(lattice: _Lattice, sizes: tuple[int, int], node: tuple[float, ...]) -> tuple[int, int]:
    """`sizes` count the nodes and the heap."""
    (count, slot), nodes, heap = sizes, lattice.nodes, lattice.heap
    for field in range(_FIELDS):
        nodes[count, field] = node[field]
    while slot and nodes[heap[(slot - 1) // 2], _RANK] > node[_RANK]:
        heap[slot], slot = heap[(slot - 1) // 2], (slot - 1) // 2
    heap[slot] = count
    return count + 1, sizes[1] + 1


@inline
def _pop(lattice: _Lattice, size: int) -> int:
    """The best node. The heap is then one shorter."""
    nodes, heap, slot = lattice.nodes, lattice.heap, 0
    best, last = heap[0], heap[size - 1]
    while 2 * slot + 2 < size:
        child = 2 * slot + 1
        child += child + 2 < size and nodes[heap[child + 1], _RANK] < nodes[heap[child], _RANK]
        if nodes[heap[child], _RANK] >= nodes[last, _RANK]:
            break
        heap[slot], slot = heap[child], child
    heap[slot] = last
    return best


@inline
def _index(metres: float, cell_m: float, side: int) -> int:
    return int(min(max((metres + REACH_M) / cell_m, 0), side - 1))


@inline
def _close(lattice: _Lattice, x: float, y: float, turns: float, mark: int) -> bool:
    """Whether the state was still open."""
    marks = lattice.marks
    state = _index(y, _STATE_M, _SIDE), _index(x, _STATE_M, _SIDE), int(turns) % marks.shape[2]
    was_open = marks[state] != mark
    marks[state] = mark
    return was_open


@inline
def _after(lattice: _Lattice, node: Array, action: int) -> tuple[float, float, float, float]:
    """The state after an action, and the steps spent by then."""
    x, y, turns = np.float64(node[_X]), np.float64(node[_Y]), np.float64(node[_TURNS])
    if action:
        return x, y, turns + 3 - 2 * action, node[_COST] + 1.0
    ahead, left, _ = compose((0.0, 0.0, turns * lattice.turn), (lattice.forward_m, 0.0, 0.0))
    toll, side, cell_m = 0.0, len(lattice.tolls), surroundings.CELL_M
    samples = int(lattice.forward_m / 0.101) + 1
    for sample in range(1, samples + 1):
        row = _index(y + left * sample / samples, cell_m, side)
        toll = max(toll, lattice.tolls[row, _index(x + ahead * sample / samples, cell_m, side)])
    return x + ahead, y + left, turns, node[_COST] + lattice.strides + toll


@inline
def _cell(terrain: Terrain, place: tuple[float, ...], x: float, y: float) -> tuple[int, int]:
    """`place` is the robot's x and y on the plan's grid, and its heading's cosine and sine."""
    rows, columns = terrain.nodes.shape
    row = place[1] + (place[3] * x + place[2] * y) * (1 / CELL_M)
    column = place[0] + (place[2] * x - place[3] * y) * (1 / CELL_M)
    return int(min(max(row, 0), rows - 1)), int(min(max(column, 0), columns - 1))


@inline
def _tries(lattice: _Lattice, x: float, y: float, yaw: float) -> int:
    count, views = 0, lattice.tried
    for view in range(len(views)):
        if (views[view, 0] - x) ** 2 + (views[view, 1] - y) ** 2 < _TRIED_M**2:
            count += np.cos(views[view, 2] - yaw) > np.cos(0.6 * lattice.turn)
    return count


@subroutine
def _steps_to_goal(
    lattice: _Lattice, terrain: Terrain, start: Array, first: int, mark: int
) -> float:
    """A goal joins the heap as a node whose first action is negative."""
    x, y = (start[0] - terrain.origin[0]) / CELL_M, (start[1] - terrain.origin[1]) / CELL_M
    place, headings = (x, y, np.cos(start[2]), np.sin(start[2])), terrain.steps.shape[1]
    sizes = _push(lattice, (0, 0), (0.0, 0.0, 0.0, 0.0, 0.0, 0.0))
    for expansion in range(_EXPANSIONS + 1):
        while sizes[1]:
            node = lattice.nodes[_pop(lattice, sizes[1])]
            sizes = sizes[0], sizes[1] - 1
            if node[_FIRST] < 0 or _close(lattice, node[_X], node[_Y], node[_TURNS], mark):
                break
        else:
            break
        is_far = node[_X] ** 2 + node[_Y] ** 2 > _HORIZON_M**2
        if node[_FIRST] < 0 or is_far or expansion == _EXPANSIONS:
            return node[_COST] + (node[_RANK] - node[_COST]) / _GREED
        for action in range(first if expansion == 0 else 0, first + 1 if expansion == 0 else 3):
            x, y, turns, cost = _after(lattice, node, action)
            cell = _cell(terrain, place, x, y)
            if action == 0:
                middle = _cell(terrain, place, (x + node[_X]) / 2, (y + node[_Y]) / 2)
                cost += max(terrain.tolls[cell], terrain.tolls[middle])
            heading = int(np.rint((start[2] + turns * lattice.turn) / (2 * np.pi) * headings))
            state = terrain.nodes[cell], heading % headings
            left = terrain.steps[state] + terrain.detours[cell]
            sizes = _push(lattice, sizes, (x, y, turns, cost, 0.0, cost + _GREED * left))
            if terrain.goals[state] < UNREACHABLE and terrain.detours[cell] < 1:
                cost += terrain.goals[state]
                cost += _TRIED_STEPS * _tries(lattice, x, y, turns * lattice.turn)
                sizes = _push(lattice, sizes, (x, y, turns, cost, -1.0, cost))
    return UNREACHABLE


@kernel
def _action_costs(lattice: _Lattice, terrain: Terrain, places: Array, costs: Array) -> None:
    for row in range(len(places)):
        for action in range(3):
            mark = 3 * row + action + 1
            costs[row, action] = _steps_to_goal(lattice, terrain, places[row], action, mark)


@kernel
def _nearest_views(lattice: _Lattice, views: Array) -> int:
    sizes, count = _push(lattice, (0, 0), (0.0, 0.0, 0.0, 0.0, -1.0, 0.0)), 0
    while sizes[1] and count < len(views) - 1:
        node = lattice.nodes[_pop(lattice, sizes[1])]
        sizes = sizes[0], sizes[1] - 1
        # Coarser states than a goal needs, so that the same number reach farther.
        if not _close(lattice, node[_X] / 1.6, node[_Y] / 1.6, node[_TURNS], 1):
            continue
        if node[_FIRST] >= 0:
            for field in range(_FIELDS):
                views[count, field] = node[field]
            count += 1
        for action in range(3):
            x, y, turns, cost = _after(lattice, node, action)
            first = np.float64(action if node[_FIRST] < 0 else node[_FIRST])
            if max(abs(x), abs(y)) < REACH_M:
                sizes = _push(lattice, sizes, (x, y, turns, cost, first, cost))
    return count
