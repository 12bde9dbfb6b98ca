"""Preemptive RANSAC: camera poses from pixels with a depth and candidate scene coordinates.

Sixteen hypotheses are scored and refined at once, one in each lane.
"""

from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array, scratch
from activeloc.geometry import rigid
from activeloc.geometry.rigid import SYSTEM_SIZE, Motion, add_row, along_axes, jacobian
from activeloc.geometry.vectors import (
    Vector,
    add,
    column,
    cross,
    dot,
    load_vectors,
    select,
    store_vectors,
    subtract,
)
from activeloc.kernels import lanes
from activeloc.kernels.jit import inline, kernel, subroutine
from activeloc.kernels.lanes import WIDTH, Floats, Pointer
from activeloc.localizers.protocol import Estimate, Hypothesis

MAX_CANDIDATES = 48
CANDIDATE_STRIDE = MAX_CANDIDATES + WIDTH  # Room to append a whole vector.

_HYPOTHESES = 512
_FIELDS = 19  # Three axes, the position, the score; while sampling, two triangles.
_SCORE = 12
# Hypotheses kept, pixels used, inlier radius in metres, and whether the poses are refined.
_ROUNDS = (
    (512, 48, 0.2, False),
    (192, 96, 0.2, False),
    (64, 128, 0.2, True),
    (32, 192, 0.16, True),
    (16, 512, 0.14, True),
    (16, 512, 0.12, True),
    (16, 512, 0.1, True),
    (16, 512, 0.1, True),
)
_MOST_PIXELS = max(pixels for _, pixels, _, _ in _ROUNDS)
_RIGIDITY_M = 0.07
_SPREAD_M = 0.3
_NORMAL_STIFFNESS = 6.0
_SAME_PLACE_M = 0.12
_SAME_AXES = 0.15


class Matches(NamedTuple):
    """Pixels in random order, each with at least one candidate."""

    points: Array  # (6, n) float32: each pixel's point and normal (or zero), in the camera's frame
    candidates: Array  # (n, 3, CANDIDATE_STRIDE) float32 world points
    counts: Array  # (n,) int32


def estimate_pose(matches: Matches, count: int, sampled: int, seed: int) -> Estimate | None:
    """The distinct poses that the first `count` matches support, out of `sampled` pixels."""
    poses, scores = np.zeros((WIDTH, 4, 4)), np.empty(WIDTH)
    pool = scratch("hypotheses", (2, _FIELDS, _HYPOTHESES), np.float32)
    found = _ransac(matches, count, seed, pool, poses, scores)
    if found == 0:
        return None
    support = (scores[:found] / sampled).tolist()
    return Estimate(
        poses[0], support[0], tuple(map(Hypothesis, poses[:found], support, strict=True))
    )


def pose_from_points(
    in_camera: Array, in_world: Array, rng: np.random.Generator
) -> Estimate | None:
    """For (n, 3) points with one candidate each. Those without a depth are passed over."""
    chosen = rng.permutation(
        np.flatnonzero((in_camera[:, 2] > 0) & np.isfinite(in_world).all(axis=1))
    )
    count = len(chosen)
    points = np.zeros((6, count), np.float32)  # They have no normals.
    candidates = np.zeros((count, 3, CANDIDATE_STRIDE), np.float32)
    points[:3], candidates[..., 0] = in_camera[chosen].T, in_world[chosen]
    matches = Matches(points, candidates, np.ones(count, np.int32))
    return estimate_pose(matches, count, min(count, _MOST_PIXELS), int(rng.integers(2**62)))


@inline
def _draw(state: Pointer, count: int) -> int:
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(33)) * count >> 31


@inline
def _point(matches: Matches, pixel: int) -> Vector:
    return column(matches.points, pixel, matches.points.shape[1])


@inline
def _candidate(matches: Matches, pixel: int, index: int) -> Vector:
    return column(matches.candidates, 3 * CANDIDATE_STRIDE * pixel + index, CANDIDATE_STRIDE)


@inline
def _length(a: Vector, b: Vector) -> float:
    return np.sqrt(dot(subtract(a, b), subtract(a, b)))


@inline
def _rigid_partner(
    matches: Matches,
    pixel: int,
    anchors: tuple[Vector, Vector],
    lengths: tuple[float, float],
    state: Pointer,
) -> int:
    """A candidate as far from both anchors in the world as its pixel is in the camera, or -1."""
    count, fitting = matches.counts[pixel], 0
    for first in range(0, count, WIDTH):
        world = load_vectors(
            matches.candidates, 3 * CANDIDATE_STRIDE * pixel + first, CANDIDATE_STRIDE
        )
        to_a, to_b = subtract(world, anchors[0]), subtract(world, anchors[1])
        fits = abs(lanes.sqrt(dot(to_a, to_a)) - lengths[0]) < _RIGIDITY_M
        fits &= abs(lanes.sqrt(dot(to_b, to_b)) - lengths[1]) < _RIGIDITY_M
        fitting |= lanes.bits(fits) << first
    fitting &= (1 << count) - 1
    if not fitting:
        return -1
    later = fitting & -(1 << _draw(state, count))
    return lanes.lowest_bit(later if later else fitting)


@inline
def _put(pool: Array, slot: int, field: int, value: Vector) -> None:
    pool[field, slot], pool[field + 1, slot], pool[field + 2, slot] = value


@subroutine
def _sample_triangles(matches: Matches, count: int, state: Pointer, pool: Array) -> int:
    """Grows each triple from one match, taking only partners that keep it rigid and spread out."""
    found = 0
    for _ in range(3 * _HYPOTHESES):
        pixel = _draw(state, count)
        a, world_a = (
            _point(matches, pixel),
            _candidate(matches, pixel, _draw(state, matches.counts[pixel])),
        )
        b, world_b, has_second = a, world_a, False
        for _ in range(8):
            pixel = _draw(state, count)
            c = _point(matches, pixel)
            lengths = _length(c, a), _length(c, b)
            area = cross(subtract(b, a), subtract(c, a))
            if min(lengths) < _SPREAD_M or (
                has_second and dot(area, area) < (0.7 * _SPREAD_M**2) ** 2
            ):
                continue
            partner = _rigid_partner(matches, pixel, (world_a, world_b), lengths, state)
            if partner < 0:
                continue
            if not has_second:
                b, world_b, has_second = c, _candidate(matches, pixel, partner), True
                continue
            corners = (a, b, c, world_a, world_b, _candidate(matches, pixel, partner))
            for corner in range(6):
                _put(pool, found, 3 * corner, corners[corner])
            found += 1
            break
        if found == _HYPOTHESES:
            break
    return found


@inline
def _load(pool: Array, first: int, field: int) -> Vector:
    return load_vectors(pool, field * _HYPOTHESES + first, _HYPOTHESES)


@inline
def _load_motion(pool: Array, first: int) -> Motion:
    return (_load(pool, first, 0), _load(pool, first, 3), _load(pool, first, 6)), _load(
        pool, first, 9
    )


@inline
def _store_motion(pool: Array, first: int, motion: Motion, score: Floats) -> None:
    for axis in range(3):
        store_vectors(pool, 3 * axis * _HYPOTHESES + first, _HYPOTHESES, motion[0][axis])
    store_vectors(pool, 9 * _HYPOTHESES + first, _HYPOTHESES, motion[1])
    lanes.store(pool, _SCORE * _HYPOTHESES + first, score)


@inline
def _evaluate(
    matches: Matches, pixels: int, motion: Motion, radius: float, refine: bool
) -> tuple[Motion, Floats]:
    """Soft inlier counts, and the poses after one Gauss-Newton step on their inliers."""
    system, score = lanes.local(SYSTEM_SIZE, np.float32), lanes.splat(0.0)
    rigid.clear(system)
    zero, one = lanes.splat(0.0), lanes.splat(1.0)
    reach, stiffness = lanes.splat(radius**2), np.float32(_NORMAL_STIFFNESS)
    for pixel in range(pixels):
        turned = along_axes(motion[0], _point(matches, pixel))
        normal = along_axes(motion[0], _point(matches, pixel + 3 * matches.points.shape[1]))
        world, least, miss = add(turned, motion[1]), reach, (zero, zero, zero)
        for index in range(matches.counts[pixel]):
            gap = subtract(_candidate(matches, pixel, index), world)
            square = dot(gap, gap)
            miss, least = select(square < least, gap, miss), lanes.minimum(square, least)
        # A candidate may have slid along its surface, but hardly off it.
        off_surface = dot(miss, normal)
        misfit = least + stiffness * off_surface * off_surface
        weight = lanes.maximum(1.0 - misfit / reach, 0.0)
        score += weight
        if refine and lanes.bits(weight > 0.0):
            add_row(system, jacobian(turned, normal), off_surface, weight * stiffness)
            add_row(system, jacobian(turned, (one, zero, zero)), miss[0], weight)
            add_row(system, jacobian(turned, (zero, one, zero)), miss[1], weight)
            add_row(system, jacobian(turned, (zero, zero, one)), miss[2], weight)
    if refine:
        shift, rotation, _ = rigid.solve(system, 0.01, 6)
        motion = rigid.moved(motion, shift, rotation)
    return motion, score


@inline
def _is_repeat(kept: Array, count: int, pool: Array, slot: int) -> bool:
    for first in range(0, count, WIDTH):
        place, axes = lanes.splat(0.0), lanes.splat(0.0)
        for field in range(12):
            gap = lanes.load(kept, field * _HYPOTHESES + first) - pool[field, slot]
            axes, place = (axes + gap * gap, place) if field < 9 else (axes, place + gap * gap)
        if lanes.bits(
            (place < _SAME_PLACE_M**2) & (axes < _SAME_AXES**2) & (lanes.iota() < count - first)
        ):
            return True
    return False


@subroutine
def _keep_best(pool: Array, count: int, kept: Array, most: int) -> int:
    """Copies the best distinct hypotheses, in order, and returns how many."""
    keys, order = lanes.local(_HYPOTHESES, np.int32), lanes.local(_HYPOTHESES, np.int32)
    for first in range(0, count, WIDTH):
        slots = lanes.iota() + first
        score = lanes.as_int(lanes.load(pool, _SCORE * _HYPOTHESES + first))
        lanes.store(keys, first, lanes.where(slots < count, (score & -_HYPOTHESES) | slots, -1))
    for slot in range(count):
        rank = 0
        for first in range(0, count, WIDTH):
            rank += lanes.bit_count(lanes.bits(lanes.load(keys, first) > keys[slot]))
        order[rank] = slot
    found = 0
    for rank in range(count):
        if found < most and not (most <= 4 * WIDTH and _is_repeat(kept, found, pool, order[rank])):
            for field in range(_SCORE + 1):
                kept[field, found] = pool[field, order[rank]]
            found += 1
    return found


@kernel
def _ransac(
    matches: Matches, count: int, seed: int, pools: Array, poses: Array, scores: Array
) -> int:
    if count < 3:
        return 0
    state, pool, spare = lanes.local(1, np.uint64), pools[0], pools[1]
    state[0] = seed
    alive = _sample_triangles(matches, count, state, pool)
    for first in range(0, alive, WIDTH):
        in_camera = _load(pool, first, 0), _load(pool, first, 3), _load(pool, first, 6)
        in_world = _load(pool, first, 9), _load(pool, first, 12), _load(pool, first, 15)
        _store_motion(pool, first, rigid.match_triangles(in_camera, in_world), lanes.splat(0.0))
    for most, pixels, radius, refine in _ROUNDS:
        if most < _HYPOTHESES:
            alive = _keep_best(pool, alive, spare, most)
            pool, spare = spare, pool
        for first in range(0, alive, WIDTH):
            motion, score = _evaluate(
                matches, min(pixels, count), _load_motion(pool, first), radius, refine
            )
            _store_motion(pool, first, motion, score)
    alive = _keep_best(pool, alive, spare, WIDTH)
    found = 0
    while found < alive and spare[_SCORE, found] > 2.0:
        for field in range(12):
            poses[found, field % 3, field // 3] = spare[field, found]
        poses[found, 3, 3], scores[found] = 1.0, spare[_SCORE, found]
        found += 1
    return found
