"""Projective ICP on shape and shading between two RGB-D images of one camera.

It finds a rigid motion and the scale of the observed depth.
"""

import numpy as np

from activeloc.core.arrays import Array, scratch
from activeloc.geometry import rigid
from activeloc.geometry.alignment import SCALE_SIGMA, Alignment, Residuals
from activeloc.geometry.appearance import GRAIN, SUMS, Appearance, add_pixels, compare_patches
from activeloc.geometry.camera import Intrinsics
from activeloc.geometry.patches import (
    COLOR,
    NORMAL,
    PHASES,
    POINT,
    Match,
    Reference,
    grey_of,
    match_block,
    observed,
    observed_slope,
)
from activeloc.geometry.rigid import SYSTEM_SIZE, Motion, add_row, along_axes, jacobian
from activeloc.geometry.vectors import (
    Vector,
    add,
    dot,
    position_of,
    rotation_of,
    subtract,
    transpose,
)
from activeloc.kernels import lanes
from activeloc.kernels.jit import inline, kernel, subroutine
from activeloc.kernels.lanes import WIDTH, Floats, Mask, Pointer

# Each iteration's stride over the blocks, and how many sigmas count as a match.
_SCHEDULE = (
    *((7, reach) for reach in (24.0, 16.0, 12.0, 8.0)),
    *((3, reach) for reach in (6.0, 5.0, 4.0)),
    (1, 3.0),
)
_MODEL_COLOR_SIGMA = 5.0
_SHADING_WEIGHT = 0.3  # Voxels blur and shift a pattern more than they do a surface.
_MEASUREMENTS = 100  # That an image counts as. Neighbouring pixels err together.
_UNKNOWNS = 7
_SHAPE_FIGURES = 7
_FIGURES = _SHAPE_FIGURES + len(Appearance._fields)
_SUMS_SIZE = SUMS * WIDTH
_IDENTITY = np.eye(4)


def align(
    patches: Array,
    reference: Reference,
    residuals: Residuals,
    start: Array = _IDENTITY,
    depth_scale: float = 1.0,
    moves: bool = True,
) -> Alignment:
    """Finds the camera of `patches` in the frame of the reference's, from a first guess.

    Unless it `moves`, it only judges that guess.
    """
    correction, information = np.array(start, float), np.empty((_UNKNOWNS, _UNKNOWNS))
    figures, sums = np.empty(_FIGURES), scratch("patch sums", (*patches.shape[:2], SUMS), "f4")
    begin = depth_scale, len(_SCHEDULE) * moves
    _align(patches, reference, residuals, begin, sums, correction, information, figures)
    size, seen, overlap, agreement, conflict, misfit, distance_m, *looks = figures.tolist()
    behind = max(conflict - residuals.conflict, 0.0)
    overlap = agreement + behind + max(overlap - agreement - conflict - residuals.occlusion, 0.0)
    appearance = Appearance(*looks).less(*residuals[3:6])
    return Alignment(
        correction,
        information,
        appearance,
        size,
        seen,
        overlap,
        agreement,
        behind,
        misfit,
        distance_m,
    )


@inline
def _per_metre(slope: tuple[Floats, Floats], point: Vector, intrinsics: Intrinsics) -> Vector:
    """Turns an image slope into the slope along a point's motion in space."""
    inverse = 1.0 / lanes.maximum(point[2], 0.05)
    x, y = slope[0] * intrinsics[0] * inverse, slope[1] * intrinsics[1] * inverse
    return x, y, -(x * point[0] + y * point[1]) * inverse


@inline
def _weight(counts: Mask, gap: Floats, sigma: Floats, reach: float) -> Floats:
    """Inverse variance, fading to nothing at `reach` sigmas (Tukey's biweight)."""
    inverse = 1.0 / sigma
    fade = lanes.maximum(1.0 - gap * gap * inverse * inverse * (1 / reach**2), 0.0) * inverse
    return lanes.where(counts, fade * fade, 0.0)


@inline
def _add(system: Pointer, point: Vector, slope: Vector, gap: Floats, weight: Floats) -> None:
    wanted = lanes.where(weight != 0.0, gap, 0.0)
    add_row(system, jacobian(point, slope) + (dot(point, slope),), wanted, weight)


@inline
def _add_shared(
    system: Pointer, point: Vector, ours: Vector, theirs: Vector, weight: Floats
) -> None:
    """Adds the product of two images' slopes. Their noise cancels in it; real structure stays."""
    zero = lanes.splat(0.0)
    _add(system, point, add(ours, theirs), zero, 0.25 * weight)
    _add(system, point, subtract(ours, theirs), zero, -0.25 * weight)


@inline
def _shading(
    match: Match, grey: Floats, counts: Mask, residuals: Residuals, reach: float
) -> tuple[np.float32, Floats, Floats]:
    """The block's own gain, the gaps in grey level that it leaves, and their weights."""
    ours = lanes.total(lanes.where(counts, grey, 0.0))
    gain = lanes.total(lanes.where(counts, match.shade, 0.0)) / max(ours, np.float32(1.0))
    gap, sigma = grey * gain - match.shade, _MODEL_COLOR_SIGMA + GRAIN * gain
    trust = _SHADING_WEIGHT * residuals.color_weight
    return gain, gap, _weight(counts, gap, lanes.splat(sigma), reach) * trust


@inline
def _centred(slope: tuple[Floats, Floats], counts: Mask, gain: float) -> tuple[Floats, Floats]:
    """A ramp across a whole patch may be the light's."""
    share = 1 / lanes.bit_count(lanes.bits(counts))
    across = slope[0] - lanes.total(lanes.where(counts, slope[0], 0.0)) * share
    down = slope[1] - lanes.total(lanes.where(counts, slope[1], 0.0)) * share
    return across * gain, down * gain


@subroutine
def _compare(
    patches: Array,
    reference: Reference,
    residuals: Residuals,
    found: tuple[Motion, float],
    sums: Array,
    information: Array,
    figures: Array,
) -> None:
    system, own = lanes.local(SYSTEM_SIZE, np.float32), lanes.local(_SUMS_SIZE, np.float32)
    rigid.clear(system)
    (motion, size), intrinsics = found, reference.intrinsics
    seen = landed = agreed = hidden = 0
    misfit, distance = lanes.splat(0.0), lanes.splat(0.0)
    count = patches.shape[0] * patches.shape[1]
    for patch in range(count):
        for field in range(SUMS):
            lanes.store(own, field * WIDTH, 0.0)
        for block in range(patch * PHASES, (patch + 1) * PHASES):
            point = observed(patches, block, POINT)
            match = match_block(reference, motion, size, point)
            sigma = match.gap_sigma * residuals.depth
            agrees = match.lands & (abs(match.gap) < 3.0 * sigma)
            seen += lanes.bit_count(lanes.bits(point[2] > 0.0))
            landed += lanes.bit_count(lanes.bits(match.lands))
            hidden += lanes.bit_count(lanes.bits(match.lands & ~agrees & (match.gap > 0.0)))
            if not lanes.bits(agrees):
                continue
            agreed += lanes.bit_count(lanes.bits(agrees))
            misfit += lanes.where(agrees, abs(match.gap) / sigma, 0.0)
            distance += lanes.where(agrees, point[2], 0.0)
            color = observed(patches, block, COLOR)
            add_pixels(own, agrees, color, match.color, match.shade)
            if (block + patch) % 4 >= 2:  # Half the pixels tell the information well enough.
                continue
            normal = along_axes(motion[0], observed(patches, block, NORMAL))
            weight = _weight(agrees, match.gap, sigma, 3.0)
            _add_shared(system, match.point, normal, match.normal, weight)
            gain, _, weight = _shading(match, grey_of(color), agrees, residuals, 6.0)
            ours = _centred(observed_slope(patches, block), agrees, gain)
            theirs = _centred(match.slope, agrees, 1.0)
            _add_shared(
                system,
                match.point,
                _per_metre(ours, match.point, intrinsics),
                _per_metre(theirs, match.point, intrinsics),
                weight,
            )
        for field in range(SUMS):
            lanes.flat(sums)[patch * SUMS + field] = lanes.total(lanes.load(own, field * WIDTH))
    rigid.pool_lanes(system)
    pixels = reference.width * reference.height
    for row in range(_UNKNOWNS):
        for column in range(row + 1):
            value = system[rigid.entry(row, column)] * (2 * _MEASUREMENTS / pixels)
            information[row, column] = information[column, row] = value if value == value else 0.0
    figures[0], figures[1], figures[2] = size, seen / pixels, landed / max(seen, 1)
    figures[3], figures[4] = agreed / max(seen, 1), hidden / max(seen, 1)
    figures[5] = lanes.total(misfit) / max(agreed, 1)
    figures[6] = lanes.total(distance) / max(agreed, 1)
    appearance = compare_patches(sums, seen)
    for field in range(len(appearance)):
        figures[_SHAPE_FIGURES + field] = appearance[field]


@inline
def _splat(a: Vector) -> Vector:
    return lanes.splat(a[0]), lanes.splat(a[1]), lanes.splat(a[2])


@kernel
def _align(
    patches: Array,
    reference: Reference,
    residuals: Residuals,
    begin: tuple[float, int],
    sums: Array,
    correction: Array,
    information: Array,
    figures: Array,
) -> None:
    """`begin` is the depth scale, and the number of iterations."""
    system, depth_scale, size = lanes.local(SYSTEM_SIZE, np.float32), begin[0], begin[0]
    x, y, z = transpose(rotation_of(correction))
    motion = (_splat(x), _splat(y), _splat(z)), _splat(position_of(correction))
    blocks, intrinsics = patches.shape[0] * patches.shape[1] * PHASES, reference.intrinsics
    for turn in range(begin[1]):
        stride, reach = _SCHEDULE[turn]
        rigid.clear(system)
        for block in range(turn % stride, blocks, stride):
            match = match_block(reference, motion, size, observed(patches, block, POINT))
            weight = _weight(match.lands, match.gap, match.gap_sigma * residuals.depth, reach)
            if not lanes.bits(weight > 0.0):
                continue
            _add(system, match.point, match.normal, match.gap, weight)
            if residuals.color_weight:
                grey = grey_of(observed(patches, block, COLOR))
                counts = weight > 0.0
                _, gap, weight = _shading(match, grey, counts, residuals, 2.0 * reach)
                slope = _per_metre(_centred(match.slope, counts, 1.0), match.point, intrinsics)
                _add(system, match.point, slope, gap, weight)
        rigid.pool_lanes(system)
        # The scale is held near its start, the more so while matches are still rough.
        stiffness = blocks * WIDTH / (stride * _MEASUREMENTS) * (reach / 3 / SCALE_SIGMA) ** 2
        if not residuals.color_weight:  # By shape alone, scale is hard to tell from distance.
            stiffness *= 100
        rigid.hold(system, _UNKNOWNS - 1, depth_scale - size, stiffness)
        shift, rotation, growth = rigid.solve(system, 20.0 * blocks / stride, _UNKNOWNS)
        motion, size = rigid.moved(motion, shift, rotation), size * (1 + lanes.lane(growth, 0))
    _compare(patches, reference, residuals, (motion, size), sums, information, figures)
    for axis in range(3):
        correction[axis, 3] = lanes.lane(motion[1][axis], 0)
        for column in range(3):
            correction[axis, column] = lanes.lane(motion[0][column][axis], 0)
