"""Least squares over rigid motions, sixteen problems or sixteen partial sums at a time.

A motion is a shift and a rotation vector, and a scale may be a seventh unknown. The normal
equations are kept in stack memory: the matrix's lower triangle, by rows, and the right-hand side.
"""

import numpy as np

from activeloc.geometry.vectors import (
    Matrix,
    Vector,
    add,
    advance,
    cross,
    load_vectors,
    normalize,
    scale,
    subtract,
    transpose,
    turn,
)
from activeloc.kernels import lanes
from activeloc.kernels.jit import inline, subroutine
from activeloc.kernels.lanes import WIDTH, Floats, Pointer

SYSTEM_SIZE = 35 * WIDTH
_RIGHT_SIDE = 28
_SOLUTION_SIZE = 7 * WIDTH

# The world vectors of a camera's x, y and z axes, and its position.
Motion = tuple[Matrix, Vector]


@inline
def clear(system: Pointer) -> None:
    for offset in range(0, SYSTEM_SIZE, WIDTH):
        lanes.store(system, offset, 0.0)


@inline
def entry(row: int, column: int) -> int:
    return (row * (row + 1) // 2 + column) * WIDTH


@inline
def _add(system: Pointer, offset: int, value: Floats) -> None:
    lanes.store(system, offset, lanes.load(system, offset) + value)


@inline
def jacobian(point: Vector, direction: Vector) -> tuple[Floats, ...]:
    """How far `point` moves along `direction`, per unit of each of a motion's six numbers."""
    return direction + cross(point, direction)


@inline
def add_row(system: Pointer, slopes: tuple[Floats, ...], wanted: Floats, weight: Floats) -> None:
    """Asks for `slopes · motion = wanted`."""
    for row in range(len(slopes)):
        weighted = slopes[row] * weight
        _add(system, (_RIGHT_SIDE + row) * WIDTH, weighted * wanted)
        for column in range(len(slopes)):
            if column <= row:
                _add(system, entry(row, column), weighted * slopes[column])


@inline
def hold(system: Pointer, unknown: int, wanted: float, weight: float) -> None:
    """Asks for one unknown to be `wanted`."""
    _add(system, entry(unknown, unknown), lanes.splat(weight))
    _add(system, (_RIGHT_SIDE + unknown) * WIDTH, lanes.splat(weight * wanted))


@inline
def pool_lanes(system: Pointer) -> None:
    """Turns sixteen partial sums into their total, in every lane."""
    for offset in range(0, SYSTEM_SIZE, WIDTH):
        lanes.store(system, offset, lanes.total(lanes.load(system, offset)))


@subroutine
def _factor(system: Pointer, damping: float, size: int) -> None:
    """Cholesky in place, with reciprocals on the diagonal."""
    for row in range(size):
        for column in range(row + 1):
            value = lanes.load(system, entry(row, column))
            for inner in range(column):
                value -= lanes.load(system, entry(row, inner)) * lanes.load(
                    system, entry(column, inner)
                )
            if column < row:
                value *= lanes.load(system, entry(column, column))
            else:
                value = 1.0 / lanes.sqrt(lanes.maximum(value + damping, damping))
            lanes.store(system, entry(row, column), value)


@inline
def solve(system: Pointer, damping: float, size: int) -> tuple[Vector, Vector, Floats]:
    """The shift, the rotation vector and the last unknown. Damping holds what rows leave free."""
    x = lanes.local(_SOLUTION_SIZE, np.float32)
    _factor(system, damping, size)
    for row in range(size):
        value = lanes.load(system, (_RIGHT_SIDE + row) * WIDTH)
        for column in range(row):
            value -= lanes.load(system, entry(row, column)) * lanes.load(x, column * WIDTH)
        lanes.store(x, row * WIDTH, value * lanes.load(system, entry(row, row)))
    for row in range(size - 1, -1, -1):
        value = lanes.load(x, row * WIDTH)
        for below in range(row + 1, size):
            value -= lanes.load(system, entry(below, row)) * lanes.load(x, below * WIDTH)
        lanes.store(x, row * WIDTH, value * lanes.load(system, entry(row, row)))
    last = lanes.load(x, (size - 1) * WIDTH)
    return load_vectors(x, 0, WIDTH), load_vectors(x, 3 * WIDTH, WIDTH), last


@inline
def moved(motion: Motion, shift: Vector, rotation: Vector) -> Motion:
    """Rotates a camera about its own centre, and shifts it."""
    (x, y, z), position = motion
    return (turn(x, rotation), turn(y, rotation), turn(z, rotation)), add(position, shift)


@inline
def along_axes(axes: Matrix, point: Vector) -> Vector:
    return advance(advance(scale(axes[0], point[0]), axes[1], point[1]), axes[2], point[2])


@inline
def _triad(triangle: Matrix) -> Matrix:
    first = normalize(subtract(triangle[1], triangle[0]))
    normal = normalize(cross(first, subtract(triangle[2], triangle[0])))
    return first, cross(normal, first), normal


@inline
def _centre(triangle: Matrix) -> Vector:
    return scale(add(add(triangle[0], triangle[1]), triangle[2]), 1 / 3)


@inline
def match_triangles(in_camera: Matrix, in_world: Matrix) -> Motion:
    """The camera that sees one triangle as the other: Kabsch's problem for three points."""
    (x, y, z), world = transpose(_triad(in_camera)), _triad(in_world)
    axes = along_axes(world, x), along_axes(world, y), along_axes(world, z)
    return axes, subtract(_centre(in_world), along_axes(axes, _centre(in_camera)))
