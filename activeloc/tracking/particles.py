"""The inner loops of the belief. Places are (3, n) float32: a row each of x, y and yaw."""

import numpy as np

from activeloc.core.arrays import Array
from activeloc.kernels import lanes
from activeloc.kernels.jit import kernel
from activeloc.kernels.lane_math import random_bits, triangular
from activeloc.kernels.lanes import WIDTH


def draw(masses: Array, spacing: float, offset: float, most: int) -> Array:
    """The particles at evenly spaced marks along their masses. `offset` is in spacings."""
    rows = np.zeros(most + 1, np.intp)
    return rows[: _draw(masses, 1 / spacing, offset, rows)]


@kernel
def _draw(masses: Array, marks_per_mass: float, offset: float, rows: Array) -> int:
    # Each particle claims its next mark, and one that ends before it is overwritten. So there is
    # no branch to mispredict.
    most, passed = len(rows) - 1, 1 - offset
    for particle in range(len(masses)):
        rows[min(np.uint64(int(passed)), np.uint64(most))] = particle
        passed += masses[particle] * marks_per_mass
    last = rows[0]
    for mark in range(most):
        rows[mark] = last = max(rows[mark], last)
    return min(int(passed), most)


def moved(
    places: Array, move: tuple[float, float, float], jitter: tuple[float, float], seed: int
) -> Array:
    """After (forward, left, turn), and a jitter in metres and radians. n is a multiple of 16."""
    out = np.empty_like(places)
    np.cos(places[2], out=out[0])
    np.sin(places[2], out=out[1])
    _move(places, move, jitter, seed, out)
    return out


@kernel
def _move(
    places: Array,
    move: tuple[float, float, float],
    jitter: tuple[float, float],
    seed: int,
    out: Array,
) -> None:
    """`out` comes with the yaws' cosines and sines."""
    count, (forward, left, turn) = places.shape[1], move
    for first in range(0, count, WIDTH):
        cos, sin = lanes.load(out, first), lanes.load(out, count + first)
        steps = cos * forward - sin * left, sin * forward + cos * left, lanes.splat(turn)
        random = random_bits(seed, first)
        for axis in range(3):
            at = axis * count + first
            noise = triangular(random, axis) * jitter[axis // 2]
            lanes.store(out, at, lanes.load(places, at) + steps[axis] + noise)
