"""The scene model as sound needs it: closed, and made of few flat surfaces.

A level camera sees little of the floor, the ceiling and the tops of walls, and sound leaves by
every hole. So upright planes are found and completed, and what is left becomes small patches.
"""

import enum
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy import ndimage, spatial

from activeloc.core.arrays import Array
from activeloc.mapping.model import SceneModel
from activeloc.scenes.floor_plan import CELL_M, FloorPlan
from activeloc.scenes.scene import Scene, area_vectors

USUAL_HEIGHT_M = 2.6

_PATCH_M = 0.1
_LEVEL_M = 0.06
_LEAST_LEVEL_M2 = 0.5
_LEAST_PLANE_M2 = 0.25
_ON_PLANE_M = 0.04
_ANGLES, _VOTED_ANGLES, _OFFSET_M = 180, 5, 0.04
_GAP_CELLS = 5  # Gaps in a plane up to this wide are closed. A door is wider.
_ABOVE_HEAD_M = 0.25  # What reaches this high, with nothing behind it, is a wall.
_BEHIND_M = 0.07, 0.8
_LINTEL_M = 1.8
_PANEL_M = 0.4
_BESIDE_M = 0.12
_CORNER_M = 0.5
_FACING_M = 0.1  # What facing another way counts for, per unit of the normal.
_WALL_M = 0.25  # An obstacle that is thinner than this is a wall.
_LEAST_ROOM_M, _FILLED = 1.0, 0.55
_FURNITURE_M = 0.9  # Its height, where only its outline is known.
_SKY_M = 30.0  # Above the floor. Walls end there until a ceiling cuts them.


class Kind(enum.IntEnum):
    FLOOR = 0
    CEILING = 1
    WALL = 2
    FRONT = 3  # A flat side of furniture.
    CLUTTER = 4


class Closure(NamedTuple):
    """Everything but the ceiling, whose height may have to be heard."""

    quads: Array  # (n, 4, 3)
    kinds: Array  # (n,) `Kind`
    planes: Array  # (n,) the number of the mirror that each is part of, or -1
    floor_z: float
    ceiling_z: float | None  # If it was seen.
    top_z: float  # Of all that was seen.

    def under(self, ceiling_z: float | None) -> Closure:
        """With a ceiling, or under the open sky with walls as high as they were seen."""
        quads, top = self.quads.copy(), ceiling_z or self.top_z
        quads[..., 2] = np.where(quads[..., 2] > self.floor_z + _SKY_M - 1, top, quads[..., 2])
        if ceiling_z is None:
            return self._replace(quads=quads)
        ceiling = quads[:1] * (1, 1, 0) + (0, 0, ceiling_z)  # The first is the floor.
        return self._replace(
            quads=np.vstack([quads, ceiling]),
            kinds=np.append(self.kinds, Kind.CEILING),
            planes=np.append(self.planes, self.planes.max() + 1),
        )


class _Patches(NamedTuple):
    centres: Array  # (n, 3)
    normals: Array
    areas: Array

    def only(self, rows: Array) -> _Patches:
        return _Patches(*(each[rows] for each in self))


class _Run(NamedTuple):
    """Panels in a line, between n + 1 posts."""

    posts: Array
    is_kept: Array
    is_low: Array

    def standing_on(self, floor: float) -> tuple[Array, Array]:
        """The quads and the kinds of those that are kept."""
        spans = floor + np.outer(np.where(self.is_low, _FURNITURE_M, _SKY_M), (0, 1))
        kinds = np.where(self.is_low, Kind.FRONT, Kind.WALL)
        return _strips(self.posts, spans)[self.is_kept], kinds[self.is_kept]


def close(model: SceneModel, head_z: float) -> Closure:
    """`head_z` is the height of the camera, and so tells the storey."""
    patches = _patches(model.mesh)
    heights, rise = patches.centres[:, 2], patches.normals[:, 2]
    floor = _largest_level(patches.only((rise > 0.9) & (heights < head_z - 0.1)), lowest=True)
    ceiling = _largest_level(patches.only((rise < -0.9) & (heights > head_z + 0.5)), lowest=False)
    if model.ranges:
        floor = head_z - model.ranges.camera_height_m
    elif floor is None:
        floor = float(heights.min())
    top = float(heights.max())
    patches = patches.only(
        (heights > floor + _LEVEL_M) & (heights < (ceiling or np.inf) - _LEVEL_M)
    )
    (left, near, _), (right, far, _) = (
        model.mesh.vertices.min(0) - 9,
        model.mesh.vertices.max(0) + 9,
    )
    ground = [(left, near, floor), (right, near, floor), (right, far, floor), (left, far, floor)]
    groups = [(np.array([ground]), np.array([Kind.FLOOR]))]
    is_left = np.ones(len(patches.areas), bool)
    for rows, normal in _upright_planes(patches):
        groups.append(_completed(patches, rows, normal, floor, head_z))
        is_left[rows] = False
    if model.ranges:
        seen = np.vstack([quads[kinds == Kind.WALL] for quads, kinds in groups])
        groups += _unseen_walls(patches, seen, model.ranges.plan, floor)
    planes = np.repeat(np.arange(len(groups)), [len(kinds) for _, kinds in groups])
    clutter = _squares(patches.only(is_left))
    return Closure(
        np.vstack([*(quads for quads, _ in groups), clutter]),
        np.concatenate([*(kinds for _, kinds in groups), np.full(len(clutter), Kind.CLUTTER)]),
        np.append(planes, np.full(len(clutter), -1)),
        floor,
        ceiling,
        top,
    )


def _patches(mesh: Scene) -> _Patches:
    """The surface in each small cube. Sides that face apart, as a thin wall's, are kept apart."""
    corners = mesh.vertices[mesh.faces]
    vectors, centres = area_vectors(corners), (corners[:, 0] + corners[:, 1] + corners[:, 2]) / 3
    axes = np.abs(vectors).argmax(axis=1)
    sides = 2 * axes + (vectors[np.arange(len(axes)), axes] > 0)
    cells = ((centres - centres.min(axis=0)) / _PATCH_M).astype(np.int64)
    members = np.unique(cells @ (1 << 43, 1 << 23, 1 << 3) + sides, return_inverse=True)[1]
    sizes = np.linalg.norm(vectors, axis=1) + 1e-12
    sums = np.column_stack(
        [np.bincount(members, each) for each in (*vectors.T, *(centres.T * sizes), sizes)]
    )
    areas = np.linalg.norm(sums[:, :3], axis=1) + 1e-12
    patches = _Patches(sums[:, 3:6] / sums[:, 6:], sums[:, :3] / areas[:, None], areas)
    return patches.only(areas > min(0.1 * _PATCH_M**2, areas.max() / 2))


def _largest_level(patches: _Patches, lowest: bool) -> float | None:
    """The outermost of the large level surfaces: a bed or a lintel may be larger than it."""
    heights = patches.centres[:, 2]
    _, members = np.unique(np.rint(heights / _LEVEL_M), return_inverse=True)
    totals = np.bincount(members, patches.areas, 1)
    large = np.flatnonzero(totals >= max(_LEAST_LEVEL_M2, totals.max() / 3))
    if len(large) == 0:
        return None
    middle = np.median(heights[members == large[0 if lowest else -1]])
    return float(np.median(heights[np.abs(heights - middle) < _LEVEL_M]))


def _upright_planes(patches: _Patches) -> Iterator[tuple[Array, Array]]:
    """The patches and the (2,) normal of each unbroken plane, by Hough's transform."""
    rows = np.flatnonzero(np.abs(patches.normals[:, 2]) < 0.5)
    if len(rows) == 0:
        return
    points, normals, areas = patches.only(rows)
    points, normals = points[:, :2] - points[:, :2].mean(axis=0), normals[:, :2]
    facing = np.rint(np.arctan2(normals[:, 1], normals[:, 0]) * _ANGLES / math.tau).astype(int)
    angles = (facing[:, None] + np.arange(-_VOTED_ANGLES, _VOTED_ANGLES + 1)) % _ANGLES
    turns = angles * math.tau / _ANGLES
    offsets = points[:, :1] * np.cos(turns) + points[:, 1:] * np.sin(turns)
    offsets = ((offsets - offsets.min()) / _OFFSET_M).astype(int)
    ballots = offsets * _ANGLES + angles
    votes = np.bincount(ballots.ravel(), np.repeat(areas, ballots.shape[1]))
    is_free = np.ones(len(rows), bool)
    while votes[best := int(votes.argmax())] >= _LEAST_PLANE_M2 / 2:
        turn = best % _ANGLES * math.tau / _ANGLES
        normal = np.array((math.cos(turn), math.sin(turn)))
        near = np.flatnonzero(is_free & (normals @ normal > 0.75))
        members = voters = near[(ballots[near] == best).any(axis=1)]
        for _ in range(3):
            normal, offset = _fitted_line(points[members], areas[members], normal)
            members = np.union1d(voters, near[np.abs(points[near] @ normal - offset) < _ON_PLANE_M])
        is_free[members] = False
        np.subtract.at(votes, ballots[members], areas[members, None])
        along = points[members] @ (-normal[1], normal[0])
        breaks = np.flatnonzero(np.diff(np.sort(along)) > (_GAP_CELLS + 1) * _PATCH_M) + 1
        for run in np.split(members[along.argsort()], breaks):
            if areas[run].sum() >= _LEAST_PLANE_M2:
                yield rows[run], _fitted_line(points[run], areas[run], normal)[0]


def _fitted_line(points: Array, weights: Array, normal: Array) -> tuple[Array, float]:
    """By least squares. A short stretch keeps about the normal that it is given."""
    centre, along = np.average(points, axis=0, weights=weights), np.array((-normal[1], normal[0]))
    length, height = (points - centre) @ along, (points - centre) @ normal
    normal = normal - along * (
        ((weights * length) @ height) / ((weights * length) @ length + 0.005)
    )
    normal /= np.linalg.norm(normal)
    return normal, float(centre @ normal)


def _completed(
    patches: _Patches, rows: Array, normal: Array, floor: float, head_z: float
) -> tuple[Array, Array]:
    """A plane as upright strips, and their kinds. Walls reach the ceiling, and furniture not."""
    along = np.array((-normal[1], normal[0]))
    lengths, depths = (patches.centres[:, :2] @ np.column_stack([along, normal])).T
    offset, heights = float(np.median(depths[rows])), patches.centres[:, 2]
    start, end = lengths[rows].min() - _PATCH_M / 4, lengths[rows].max() + _PATCH_M / 4
    count = max(round((end - start) / _PATCH_M), 1)
    columns = np.floor((lengths - start) / (end - start) * count).astype(int)
    bottoms, tops = np.full(count, np.inf), np.full(count, -np.inf)
    np.minimum.at(bottoms, columns[rows], heights[rows] - _PATCH_M / 2)
    np.maximum.at(tops, columns[rows], heights[rows] + _PATCH_M / 2)
    seen = ndimage.distance_transform_edt(np.isinf(tops), return_indices=True)[1][0]
    bottoms, tops = bottoms[seen], tops[seen]
    is_behind = (offset - depths > _BEHIND_M[0]) & (offset - depths < _BEHIND_M[1])
    is_behind &= (columns >= 0) & (columns < count) & (patches.normals[:, :2] @ normal > 0.75)
    behind = np.flatnonzero(is_behind)
    over = behind[heights[behind] > tops[columns[behind]]]
    is_wall = (tops > head_z + _ABOVE_HEAD_M) & (np.bincount(columns[over], minlength=count) == 0)
    # A median of five. SciPy's filter gave this other answers from one call to the next.
    is_wall = np.convolve(np.pad(is_wall, 2, "reflect"), np.ones(5), "valid") > 2
    under = behind[heights[behind] < bottoms[columns[behind]]]
    stands = np.where(is_wall, bottoms < floor + _LINTEL_M, bottoms < head_z - 0.2)
    stands &= np.bincount(columns[under], minlength=count) < 2
    spans = np.column_stack(
        [np.where(stands, floor, bottoms), np.where(is_wall, floor + _SKY_M, tops)]
    )
    firsts = np.flatnonzero(np.abs(np.diff(spans, axis=0, prepend=np.inf)).max(axis=1) > 0.05)
    edges = np.linspace(start, end, count + 1)[[*firsts, count]]
    is_ahead = (depths > offset + _PATCH_M) & (depths < offset + _CORNER_M) & (heights > head_z)
    for side, sign in ((0, -1), (-1, 1)):  # A wall runs on into a corner, so that it is tight.
        beyond = sign * (lengths - edges[side])
        faces_back = is_ahead & (sign * patches.normals[:, :2] @ along < -0.75)
        gaps = beyond[faces_back & (beyond > -_PATCH_M) & (beyond < _CORNER_M)]
        if is_wall[side] and len(gaps) > 3:
            edges[side] += sign * max(np.median(gaps) + _ON_PLANE_M, 0)
    posts = offset * normal + edges[:, None] * along
    return _strips(posts, spans[firsts]), np.where(is_wall[firsts], Kind.WALL, Kind.FRONT)


def _strips(posts: Array, spans: Array) -> Array:
    """(n, 4, 3), between n + 1 posts, each from a bottom to a top."""
    places = np.stack([posts[:-1], posts[1:], posts[1:], posts[:-1]], axis=1)
    return np.concatenate([places, spans[:, (0, 0, 1, 1), None]], axis=2)


def _unseen_walls(
    patches: _Patches, seen: Array, plan: FloorPlan, floor: float
) -> list[tuple[Array, Array]]:
    """From the floor plan, wherever nothing was seen. `seen` is the (n, 4, 3) walls that were.

    A plan does not tell walls from furniture. So a room that fills most of its rectangle has that
    for its walls, and the rest of its outline is low.
    """
    _, regions = cv2.connectedComponents((plan.clearance > 0).astype(np.uint8), connectivity=4)
    is_open = (regions == regions[plan.free][0]).astype(np.uint8)
    contours = cv2.findContours(is_open, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
    rim = plan.centres(np.vstack(contours)[:, 0, ::-1])
    rooms = list(_rectangles(is_open, rim, seen, plan))
    runs = (
        *_unseen_sides(rooms, patches, is_open, plan, floor),
        *_unseen_outline(contours, rooms, patches, is_open, plan, floor),
    )
    return [run.standing_on(floor) for run in runs if run.is_kept.any()]


def _unseen_sides(
    rooms: list[Array], patches: _Patches, is_open: Array, plan: FloorPlan, floor: float
) -> Iterator[_Run]:
    """Of the rooms' rectangles."""
    high = patches.only(patches.centres[:, 2] > floor + _FURNITURE_M)
    # A wall's other side does not count, so which way a patch faces is part of where it is.
    sides = spatial.KDTree(np.hstack([high.centres[:, :2], _FACING_M * high.normals[:, :2]]))
    for posts, middles, normal in _panels(rooms):
        # Furniture all along a wall makes the rectangle too small, so look behind it too.
        behind = middles - np.arange(0, _CORNER_M, _BESIDE_M)[:, None, None] * normal
        facing = np.broadcast_to(_FACING_M * normal, behind.shape)
        is_unseen = sides.query(np.dstack([behind, facing]))[0].min(axis=0) > _BESIDE_M
        is_solid = is_open[plan.cells(middles)] == 0
        yield _Run(posts, is_unseen & is_solid, np.zeros_like(is_unseen))


def _unseen_outline(
    contours: Sequence[Array],
    rooms: list[Array],
    patches: _Patches,
    is_open: Array,
    plan: FloorPlan,
    floor: float,
) -> Iterator[_Run]:
    """Of the open floor, where it is no side of a room's rectangle."""
    is_boxed = np.zeros_like(is_open)
    for corners in rooms:
        cv2.fillConvexPoly(is_boxed, np.column_stack(plan.cells(corners)[::-1]), 1)
    walls = [np.linspace(posts[0], posts[-1], 8 * len(posts)) for posts, _, _ in _panels(rooms)]
    taken = spatial.KDTree(np.vstack([patches.centres[:, :2], *walls]))
    anything = spatial.KDTree(patches.centres[:, :2])
    outlines = (cv2.approxPolyDP(each, 1.0, closed=True)[::-1, 0, ::-1] for each in contours)
    for posts, middles, normal in _panels([plan.centres(each) for each in outlines]):
        around = anything.query_ball_point(middles, _CORNER_M)
        tops = [patches.centres[each, 2].max() if each else np.inf for each in around]
        is_thick = is_open[plan.cells(middles - _WALL_M * normal)] == 0
        is_low = np.less(tops, floor + 1.3 * _FURNITURE_M)
        is_low |= is_boxed[plan.cells(middles + CELL_M * normal)].astype(bool) & is_thick
        yield _Run(posts, taken.query(middles)[0] > _BESIDE_M, is_low)


def _panels(polygons: list[Array]) -> Iterator[tuple[Array, Array, Array]]:
    """The posts, the middles and the normal of each side. The room is on the left."""
    for corners in polygons:
        for start, end in itertools.pairwise([*corners, corners[0]] if len(corners) > 1 else []):
            along = (end - start) / math.dist(start, end)
            normal, count = np.array((-along[1], along[0])), math.dist(start, end) / _PANEL_M
            # An outline runs through the last open cells, and a surface through the next ones.
            ends = start - CELL_M * (normal + along), end - CELL_M * (normal - along)
            posts = np.linspace(*ends, math.ceil(count) + 1)
            yield posts, (posts[:-1] + posts[1:]) / 2, normal


def _rectangles(is_open: Array, rim: Array, seen: Array, plan: FloorPlan) -> Iterator[Array]:
    """The (4, 2) corners of rooms, anticlockwise. The lintels that were seen part the rooms."""
    parted = is_open.copy()
    ends = np.stack(plan.cells(seen[:, :2, :2])[::-1], axis=2).astype(np.int32)
    cv2.polylines(parted, list(ends), False, 0, 2)
    count, rooms = cv2.connectedComponents(parted, connectivity=4)
    for room in range(1, count):
        points = plan.centres(np.argwhere(rooms == room))
        middle, size, degrees = cv2.minAreaRect((points - points[0]).astype(np.float32))
        if min(size) < _LEAST_ROOM_M or len(points) * CELL_M**2 < _FILLED * math.prod(size):
            continue
        axes = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2]
        own = (rim - points[0] - middle) @ axes.T
        own = own[(np.abs(own) < np.array(size) / 2 + CELL_M / 2).all(axis=1)]
        # A doorway juts out of the room, so a side is where most of the outline near it is.
        bounds = np.outer((-0.5, 0.5), size)
        for side, axis in np.ndindex(2, 2):
            if len(near := own[np.abs(own[:, axis] - bounds[side, axis]) < _WALL_M, axis]):
                bounds[side, axis] = np.median(near)
        yield bounds[((0, 0), (1, 0), (1, 1), (0, 1)), (0, 1)] @ axes + points[0] + middle


def _squares(patches: _Patches) -> Array:
    across = np.cross(
        patches.normals, np.where(np.abs(patches.normals[:, 2:]) < 0.9, (0, 0, 1), (1, 0, 0))
    )
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    axes = np.stack([across, np.cross(patches.normals, across)], axis=1)
    corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) @ axes
    return patches.centres[:, None] + 0.55 * np.sqrt(patches.areas)[:, None, None] * corners
