"""Brings mapping frames into line with one another before they are fused.

Poses from SLAM drift, and a depth camera's scale is off. Either error grows with range, so a room
that was seen through a door comes out centimetres from where it is. This aligns pairs of frames
and solves a pose graph that the given poses anchor.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from activeloc.core.arrays import Array
from activeloc.core.parallel import thread_map
from activeloc.geometry.alignment import SCALE_SIGMA, Residuals
from activeloc.geometry.camera import Camera
from activeloc.geometry.icp import align
from activeloc.geometry.images import DEPTH, RgbdImage
from activeloc.geometry.patches import patches_of, reference_of
from activeloc.geometry.poses import pose_of_twist, transform_points, twist_of

WIDTH = 80  # About that of the images.
_PARTNERS = 6
_CELL_M = 0.4
_LEAST_SHARED = 0.2  # Of a frame's surface.
_DRIFT = np.repeat((0.007, math.radians(0.2)), 3)  # A given pose's deviations along each axis,
_BIAS = np.repeat((0.003, math.radians(0.1)), 3)  # and those of the best alignment.
_SLIGHT, _OUTLYING = 0.7, 3.0  # An edge's gap, in deviations.
_MOST_LEFT = 0.35  # Of the usual gap. If more stays, the cause is the sensor's distortion.
_POLLED = 16
_ROUNDS = 4
_BY_SHAPE = Residuals(color_weight=0.0)  # Colour is often out of line with depth.

type Binned = tuple[RgbdImage, Camera]


class Adjustment(NamedTuple):
    poses: Array
    depth_scale: float = 1.0  # What depth must be multiplied by.


class _Edge(NamedTuple):
    """An equation `jacobian @ unknowns = gap`, in deviations."""

    unknowns: Array  # The places of two frames' twists, and of the scale.
    jacobian: Array
    gap: Array


def adjust(frames: Sequence[Binned], poses: Array) -> Adjustment:
    """Nothing changes if the frames agree already, or if other poses would hardly help."""
    partners, rows = _partners(frames, poses), range(len(frames))

    def edges_of(some: range) -> list[_Edge]:
        found = thread_map(
            lambda row: _edges_to(row, partners[row], frames, poses), some, "Aligning"
        )
        return [edge for each in found for edge in each]

    polled = [math.hypot(*edge.gap) for edge in edges_of(rows[:: len(rows) // _POLLED + 1])]
    if not polled or np.median(polled) < _SLIGHT:
        return Adjustment(poses)
    solution, left = _solve(edges_of(rows), len(poses))
    if left > _MOST_LEFT:
        return Adjustment(poses)
    twists = solution[:-1].reshape(-1, 6).tolist()
    return Adjustment(poses @ np.array([*map(pose_of_twist, twists)]), 1 + solution.item(-1))


def _partners(frames: Sequence[Binned], poses: Array) -> list[Array]:
    """For each frame, some that see the same surfaces. Far ones tell most, of drift and scale."""
    cells = []
    for (image, camera), pose in zip(frames, poses, strict=True):
        points = camera.unproject(image.plane(DEPTH))[2::4, 2::4].reshape(-1, 3)
        places = transform_points(pose, points[points[:, 2] > 0]) // _CELL_M
        cells.append(np.unique(places.astype(np.int64) @ (1 << 40, 1 << 20, 1)))
    sizes = np.array([*map(len, cells)])
    every, columns = np.unique(np.concatenate(cells), return_inverse=True)
    entries = np.ones(len(columns), np.float32), columns, np.append(0, sizes.cumsum())
    sees = sparse.csr_array(entries, shape=(len(cells), len(every)))
    shared, rng, partners = sees @ sees.T, np.random.default_rng(0), []
    for row in range(len(frames)):
        span = slice(*shared.indptr[row : row + 2])
        others, shares = shared.indices[span], shared.data[span] / sizes[shared.indices[span]]
        is_fit = (others != row) & (shares > _LEAST_SHARED)
        others, shares = others[is_fit], shares[is_fit]
        apart_m = np.linalg.norm(poses[others, :3, 3] - poses[row, :3, 3], axis=1)
        merit = shares * (0.5 + apart_m.clip(max=2)) * rng.random(len(others))
        partners.append(others[np.argsort(-merit)[:_PARTNERS]])
    return partners


def _edges_to(row: int, others: Array, frames: Sequence[Binned], poses: Array) -> list[_Edge]:
    image, camera = frames[row]
    reference, edges = reference_of(image, camera.intrinsics), []
    for other in others.tolist():
        image, camera = frames[other]
        given = np.linalg.solve(poses[row], poses[other])
        found = align(patches_of(image, camera.intrinsics), reference, _BY_SHAPE, given)
        if not (found.has_hold and found.is_in_line):
            continue
        # All is along the reference's axes, as the information is.
        axes, baseline = given[:3, :3], given[:3, 3]
        gap = np.reshape(twist_of(np.linalg.solve(given, found.correction)), (2, 3)) @ axes.T
        jacobian = np.zeros((6, 13))
        jacobian[:, :6], jacobian[:, 6:12] = -np.eye(6), np.kron(np.eye(2), axes)
        jacobian[:3, 3:6], jacobian[:3, 12] = np.cross(np.eye(3), baseline), -baseline
        covariance = np.linalg.inv(found.information[:6, :6]) + np.diag(_BIAS**2)
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        unknowns = np.r_[6 * row : 6 * row + 6, 6 * other : 6 * other + 6, 6 * len(poses)]
        edges.append(_Edge(unknowns, whitening @ jacobian, whitening @ gap.ravel()))
    return edges


def _solve(edges: list[_Edge], count: int) -> tuple[Array, float]:
    """Each frame's twist and then the scale's growth; and the share of the usual gap that is left.

    Edges that the rest belie lose weight.
    """
    unknowns, jacobians, gaps = map(np.array, zip(*edges, strict=True))
    deviations = np.append(np.tile(_DRIFT, count), SCALE_SIGMA)
    columns = np.broadcast_to(unknowns[:, None], jacobians.shape).ravel()
    system = sparse.csr_array(
        (jacobians.ravel() * deviations[columns], columns, np.arange(0, len(columns) + 1, 13)),
        shape=(gaps.size, len(deviations)),
    )
    misfits = before = np.linalg.norm(gaps, axis=1)
    for _ in range(_ROUNDS):
        weights = np.repeat(1 / np.hypot(1, misfits / _OUTLYING), 6)
        weighted = sparse.diags_array(weights) @ system
        solution = sparse.linalg.lsqr(weighted, weights * gaps.ravel(), damp=1)[0]
        misfits = np.linalg.norm((system @ solution).reshape(gaps.shape) - gaps, axis=1)
    return solution * deviations, float(np.median(misfits) / np.median(before))
