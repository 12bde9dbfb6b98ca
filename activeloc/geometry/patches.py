"""The two sides of an alignment, laid out for ICP: a view in patches, and a reference to look up.

Light is about even within a patch, so each has a gain of its own and none is assumed.
"""

from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array, scratch
from activeloc.geometry.camera import Intrinsics, project
from activeloc.geometry.images import DEPTH, RgbdImage, load_shifted, normals_from, pixel_rays
from activeloc.geometry.rigid import Motion, along_axes
from activeloc.geometry.vectors import Vector, add, dot, load_vectors, scale, subtract
from activeloc.kernels import lanes
from activeloc.kernels.jit import inline, kernel, subroutine
from activeloc.kernels.lane_math import clip, unpack_rgb
from activeloc.kernels.lanes import WIDTH, Floats, Ints, Mask

SIDE = 8
PHASES = 4  # Blocks of a patch. Each has every other pixel of every other row.
POINT, NORMAL, COLOR, SLOPE, FIELDS = 0, 3, 6, 9, 11

_NORMAL_UNIT, _SLOPE_UNIT = 1 / 511, 1 / 128


class Reference(NamedTuple):
    words: Array  # (pixels, 4) int32: the depth's bits, and the packed normal, slopes and colour
    width: int
    height: int
    intrinsics: Intrinsics


class Match(NamedTuple):
    """Sixteen observed pixels, and what the reference has where they land."""

    lands: Mask
    point: Vector  # Turned and scaled, but not shifted.
    normal: Vector
    gap: Floats  # Along the normal; positive behind the surface.
    gap_sigma: Floats
    color: Vector
    shade: Floats  # The grey level between pixels.
    slope: tuple[Floats, Floats]  # Its change per pixel, across and down.


def patches_of(image: RgbdImage, intrinsics: Intrinsics) -> Array:
    """(rows, columns, PHASES, FIELDS, WIDTH). A pixel without depth has a point of zero."""
    shape = -(-image.height // SIDE), -(-image.width // SIDE), PHASES, FIELDS, WIDTH
    patches = np.zeros(shape, np.float32)
    _cut(image, intrinsics, _planes_for(image), patches)
    return patches


def reference_of(image: RgbdImage, intrinsics: Intrinsics) -> Reference:
    """It lasts until this thread's next one."""
    words = scratch("reference", (image.values.shape[1], 4), np.int32)
    _pack(image, intrinsics, words)
    return Reference(words, image.width, image.height, intrinsics)


def _planes_for(image: RgbdImage) -> Array:
    return scratch("fields", (FIELDS, image.values.shape[1]), np.float32)


@inline
def grey_of(color: Vector) -> Floats:
    return (color[0] + color[1] + color[2]) * (1 / 3)


@inline
def _color_at(image: RgbdImage, pixel: int, shift: int) -> Vector:
    red, green = load_shifted(image, 0, pixel, shift), load_shifted(image, 1, pixel, shift)
    return red, green, load_shifted(image, 2, pixel, shift)


@inline
def _grey_slope(image: RgbdImage, pixel: int, step: int, inside: Mask) -> Floats:
    """Zero across depth edges, where the change belongs to no one surface."""
    before = load_shifted(image, DEPTH, pixel, -step)
    after = load_shifted(image, DEPTH, pixel, step)
    is_smooth = abs(after - before) < 0.2 * lanes.minimum(before, after)
    change = grey_of(_color_at(image, pixel, step)) - grey_of(_color_at(image, pixel, -step))
    return lanes.where(inside & is_smooth, 0.5 * change, 0.0)


@subroutine
def _fields_at(image: RgbdImage, intrinsics: Intrinsics, pixel: int) -> tuple[Floats, ...]:
    x, y, inside = pixel_rays(image, intrinsics, lanes.iota() + pixel, 1)
    depths = (
        load_shifted(image, DEPTH, pixel, 0),
        load_shifted(image, DEPTH, pixel, -1),
        load_shifted(image, DEPTH, pixel, 1),
        load_shifted(image, DEPTH, pixel, -image.width),
        load_shifted(image, DEPTH, pixel, image.width),
    )
    normal = scale(normals_from(x, y, depths, intrinsics, 1), lanes.where(inside, 1.0, 0.0))
    slope = _grey_slope(image, pixel, 1, inside), _grey_slope(image, pixel, image.width, inside)
    return (x * depths[0], y * depths[0], depths[0]) + normal + _color_at(image, pixel, 0) + slope


@kernel
def _cut(image: RgbdImage, intrinsics: Intrinsics, planes: Array, patches: Array) -> None:
    stride = planes.shape[1]
    for pixel in range(0, image.width * image.height, WIDTH):
        fields = _fields_at(image, intrinsics, pixel)
        for field in range(FIELDS):
            lanes.store(planes, field * stride + pixel, fields[field])
    out = lanes.flat(patches)
    for row in range(image.height):
        for column in range(image.width):
            patch = row // SIDE * patches.shape[1] + column // SIDE
            block = patch * PHASES + (row + column) % 2 * 2 + row % 2
            start = block * FIELDS * WIDTH + row % SIDE // 2 * 4 + column % SIDE // 2
            for field in range(FIELDS):
                value = lanes.at(planes, field * stride + row * image.width + column)
                out[start + field * WIDTH] = value


@inline
def _bits(value: Floats, unit: float, middle: int) -> Ints:
    return lanes.to_int(value * (1 / unit) + (middle + 0.5))


@inline
def _value(bits: Ints, unit: float, middle: int) -> Floats:
    return (lanes.to_float(bits & (2 * middle - 1)) - middle) * unit


@kernel
def _pack(image: RgbdImage, intrinsics: Intrinsics, words: Array) -> None:
    out = lanes.flat(words)
    for pixel in range(0, image.width * image.height, WIDTH):
        fields = _fields_at(image, intrinsics, pixel)
        normal, color = lanes.splat(0), lanes.splat(0)
        for axis in range(3):
            normal |= _bits(fields[NORMAL + axis], _NORMAL_UNIT, 512) << 10 * axis
            color |= _bits(fields[COLOR + axis], 1.0, 0) << 8 * axis
        slope = _bits(fields[SLOPE], _SLOPE_UNIT, 32768)
        slope |= _bits(fields[SLOPE + 1], _SLOPE_UNIT, 32768) << 16
        packed = lanes.as_int(fields[POINT + 2]), normal, slope, color
        for lane in range(WIDTH):
            for word in range(4):
                out[4 * (pixel + lane) + word] = lanes.lane(packed[word], lane)


@inline
def observed(patches: Array, block: int, field: int) -> Vector:
    return load_vectors(patches, (block * FIELDS + field) * WIDTH, WIDTH)


@inline
def observed_slope(patches: Array, block: int) -> tuple[Floats, Floats]:
    start = (block * FIELDS + SLOPE) * WIDTH
    return lanes.load(patches, start), lanes.load(patches, start + WIDTH)


@inline
def match_block(reference: Reference, motion: Motion, size: float, point: Vector) -> Match:
    """`size` is what the observed depth is multiplied by."""
    fx, fy, cx, cy = reference.intrinsics
    turned = scale(along_axes(motion[0], point), size)
    moved = add(turned, motion[1])
    u, v = project(reference.intrinsics, moved)
    column = lanes.floor(clip(u, 0.0, reference.width - 1) + 0.5)
    line = lanes.floor(clip(v, 0.0, reference.height - 1) + 0.5)
    target = (lanes.to_int(line) * reference.width + lanes.to_int(column)) * 4
    depth_bits, facing = lanes.gather_pairs(reference.words, target)
    slopes, packed = lanes.gather_pairs(reference.words, target + 2)
    depth, color = lanes.as_float(depth_bits), unpack_rgb(packed)
    lands = (point[2] > 0.0) & (moved[2] > 0.05) & (depth > 0.0)
    lands &= (abs(u - column) < 0.51) & (abs(v - line) < 0.51)
    normal = (
        _value(facing, _NORMAL_UNIT, 512),
        _value(facing >> 10, _NORMAL_UNIT, 512),
        _value(facing >> 20, _NORMAL_UNIT, 512),
    )
    across, down = _value(slopes, _SLOPE_UNIT, 32768), _value(slopes >> 16, _SLOPE_UNIT, 32768)
    surface = scale(((column - cx) * (1 / fx), (line - cy) * (1 / fy), lanes.splat(1.0)), depth)
    # Where the reference has no normal, the gap is measured in depth, and moves nothing.
    gap = lanes.where(
        dot(normal, normal) > 0.0, dot(subtract(surface, moved), normal), moved[2] - depth
    )
    shade = lanes.where(lands, grey_of(color) + across * (u - column) + down * (v - line), 0.0)
    sigma = 0.008 + 0.001 * point[2] * point[2]
    return Match(lands, turned, normal, gap, sigma, color, shade, (across, down))
