"""Colours each pixel once, from the triangle that is visible there."""

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.vectors import (
    Matrix,
    Vector,
    advance,
    cross,
    dot,
    row,
    scale,
    select,
    subtract,
)
from activeloc.kernels import lanes
from activeloc.kernels.jit import inline, subroutine
from activeloc.kernels.lane_math import clip, log2, unpack_rgb
from activeloc.kernels.lanes import WIDTH, Floats, Ints, Mask, Pointer
from activeloc.render.visibility import TILE, Buffers, View, tile_rays
from activeloc.scenes.scene import Surface
from activeloc.scenes.textures import MAX_LEVELS

NO_FACE = -1
_RED_AND_BLUE = 0x00FF00FF

Texture = tuple[Ints, Ints, Ints]  # Offset into mipmap_starts, width, height.
Triangles = tuple[Matrix, Vector, Vector, Vector, Texture]  # Planes, u, v, colours, texture.


@inline
def _at_corners(values: Array, corners: Vector, stride: int, offset: int) -> Vector:
    return (
        lanes.at(values, corners[0] * stride + offset),
        lanes.at(values, corners[1] * stride + offset),
        lanes.at(values, corners[2] * stride + offset),
    )


@inline
def _fetch_triangles(
    surface: Surface, eye: Vector, buffers: Buffers, offset: int, covered: int
) -> Triangles:
    """A tile shows few triangles, so each is broadcast to its pixels; gathers cost far more."""
    zero, none = lanes.splat(0.0), lanes.splat(0)
    a = b = c = u = v = (zero, zero, zero)
    colors = texture = (none, none, none)
    faces = lanes.load(buffers.faces, offset)
    while covered:
        face = lanes.at(buffers.faces, offset + lanes.lowest_bit(covered))
        shows = faces == face
        covered &= ~lanes.bits(shows)
        corners = row(surface.faces, face)
        a = select(shows, row(surface.vertices, corners[0]), a)
        b = select(shows, row(surface.vertices, corners[1]), b)
        c = select(shows, row(surface.vertices, corners[2]), c)
        colors = select(shows, _at_corners(surface.colors, corners, 1, 0), colors)
        if len(surface.mipmap_starts) > 1:
            u = select(shows, _at_corners(surface.uv, corners, 2, 0), u)
            v = select(shows, _at_corners(surface.uv, corners, 2, 1), v)
            part = lanes.at(surface.face_parts, face)
            texture = select(shows, row(surface.part_textures, part), texture)
    edge_1, edge_2, to_eye = subtract(b, a), subtract(c, a), subtract(eye, a)
    planes = cross(edge_2, edge_1), cross(edge_2, to_eye), cross(to_eye, edge_1)
    return planes, u, v, colors, texture


@inline
def _blend(a: Ints, b: Ints, share: Ints) -> Ints:
    """Mixes packed colours, two channels at a time. `share` of 256 goes to b."""
    rest = 256 - share
    outer = ((a & _RED_AND_BLUE) * rest + (b & _RED_AND_BLUE) * share + 0x00800080) & 0xFF00FF00
    green = ((a & 0xFF00) * rest + (b & 0xFF00) * share + 0x8000) & 0x00FF0000
    return (outer | green) >> 8


@inline
def _bilinear(surface: Surface, texture: Texture, level: Ints, u: Floats, v: Floats) -> Ints:
    width, height = lanes.maximum(texture[1] >> level, 1), lanes.maximum(texture[2] >> level, 1)
    # In 256ths of a texel, counted from the border.
    x = lanes.to_int(u * lanes.to_float(width << 8) + 128.5)
    y = lanes.to_int(v * lanes.to_float(height << 8) + 128.5)
    which = texture[0] + level
    first = lanes.lane(which, 0)
    if lanes.bits(which != first):
        start = lanes.gather(surface.mipmap_starts, which)
    else:
        start = lanes.splat(lanes.at(surface.mipmap_starts, first))
    start += (y >> 8) * (width + 2) + (x >> 8)
    low_left, low_right = lanes.gather_pairs(surface.texels, start)
    high_left, high_right = lanes.gather_pairs(surface.texels, start + width + 2)
    low, high = _blend(low_left, low_right, x & 255), _blend(high_left, high_right, x & 255)
    return _blend(low, high, y & 255)


@inline
def _trilinear(surface: Surface, texture: Texture, u: Floats, v: Floats, footprint: Floats) -> Ints:
    """`footprint` is the square of a pixel's size in texels."""
    u, v = clip(u - lanes.floor(u), 0.0, 1.0), clip(v - lanes.floor(v), 0.0, 1.0)
    detail = lanes.to_int(clip(log2(footprint) * 128.0, 0.0, 256.0 * (MAX_LEVELS - 2)))
    fine = _bilinear(surface, texture, detail >> 8, u, v)
    if not lanes.bits(((detail & 255) != 0) & (texture[0] != 0)):
        return fine
    return _blend(fine, _bilinear(surface, texture, (detail >> 8) + 1, u, v), detail & 255)


@inline
def _along_edges(values: Vector, second: Floats, third: Floats) -> Floats:
    return (values[1] - values[0]) * second + (values[2] - values[0]) * third


@inline
def _footprint(triangles: Triangles, weights: Vector, step: Vector) -> Floats:
    """The square of how many texels pass when the ray moves by `step`, times its incidence²."""
    planes, u, v, _, texture = triangles
    tilt = dot(step, planes[0])
    second, third = (
        dot(step, planes[1]) - weights[1] * tilt,
        dot(step, planes[2]) - weights[2] * tilt,
    )
    across = _along_edges(u, second, third) * lanes.to_float(texture[1])
    up = _along_edges(v, second, third) * lanes.to_float(texture[2])
    return across * across + up * up


@inline
def _shade_tile(
    surface: Surface, triangles: Triangles, view: View, steps: Matrix, tile: tuple[int, int]
) -> tuple[Ints, Mask]:
    """Packed colours, and where the triangles face the eye. `tile` is a row and a column."""
    (planes, u, v, colors, texture), (first_x, first_y) = triangles, tile_rays(view)
    row_ray = advance(steps[2], steps[1], first_y + tile[0] * TILE)
    ray = advance(row_ray, steps[0], first_x + tile[1] * TILE)
    inverse = 1.0 / dot(ray, planes[0])
    second = clip(dot(ray, planes[1]) * inverse, 0.0, 1.0)
    third = lanes.minimum(lanes.maximum(dot(ray, planes[2]) * inverse, 0.0), 1.0 - second)
    weights = 1.0 - second - third, second, third
    color = advance(scale(unpack_rgb(colors[0]), weights[0]), unpack_rgb(colors[1]), second)
    red, green, blue = advance(color, unpack_rgb(colors[2]), third)
    if lanes.bits(texture[0] != 0):
        footprint = lanes.maximum(
            _footprint(triangles, weights, steps[0]),
            _footprint(triangles, weights, steps[1]),
        )
        at_u, at_v = u[0] + _along_edges(u, second, third), v[0] + _along_edges(v, second, third)
        texel = _trilinear(surface, texture, at_u, at_v, footprint * inverse * inverse)
        tint = scale(unpack_rgb(texel), 1.0 / 255.0)
        red, green, blue = red * tint[0], green * tint[1], blue * tint[2]
    packed = (
        lanes.to_int(red + 0.5) | lanes.to_int(green + 0.5) << 8 | lanes.to_int(blue + 0.5) << 16
    )
    return packed, inverse > 0.0


@subroutine
def shade(
    surface: Surface,
    view: View,
    steps: Matrix,
    buffers: Buffers,
    one_sided: bool,
    images: tuple[Array, Array],
) -> None:
    """Fills the colour and depth images. `steps` are the world vectors of the clip-space axes."""
    rgb, depth = images
    rows, columns, _ = buffers.faces.shape
    stride = columns * TILE
    triangles, held = _fetch_triangles(surface, view.eye, buffers, 0, np.int64(0)), NO_FACE
    for tile_row in range(rows):
        for column in range(columns):
            offset = (tile_row * columns + column) * WIDTH
            inverse_depth = lanes.load(buffers.inverse_depth, offset)
            valid, packed = inverse_depth > view.inverse_far, lanes.splat(0)
            if lanes.bits(valid):
                faces, first = lanes.load(buffers.faces, offset), lanes.at(buffers.faces, offset)
                is_one = not lanes.bits(~valid | (faces != first))
                if not (is_one and first == held):  # Most tiles lie within the last one's triangle.
                    shown, held = lanes.bits(valid), first if is_one else NO_FACE
                    triangles = _fetch_triangles(surface, view.eye, buffers, offset, shown)
                packed, faces_eye = _shade_tile(surface, triangles, view, steps, (tile_row, column))
                if one_sided:
                    valid &= faces_eye
            pixel = (tile_row * stride + column) * TILE
            lanes.store_tile(depth, pixel, stride, lanes.where(valid, 1.0 / inverse_depth, 0.0))
            lanes.store_tile(rgb, 3 * pixel, 3 * stride, lanes.where(valid, packed, 0))


@subroutine
def shade_over(
    surface: Surface,
    view: View,
    steps: Matrix,
    buffers: Buffers,
    span: Pointer,
    images: tuple[Array, Array],
) -> None:
    """Changes only the pixels that show a face, in a span of tiles, and marks them NO_FACE."""
    (rgb, depth), columns = images, buffers.faces.shape[1]
    stride = columns * TILE
    for tile_row in range(span[2], span[3] + 1):
        for column in range(span[0], span[1] + 1):
            offset = (tile_row * columns + column) * WIDTH
            is_new = lanes.load(buffers.faces, offset) != NO_FACE
            if not lanes.bits(is_new):
                continue
            tile, pixel = (tile_row, column), (tile_row * stride + column) * TILE
            triangles = _fetch_triangles(surface, view.eye, buffers, offset, lanes.bits(is_new))
            packed = _shade_tile(surface, triangles, view, steps, tile)[0]
            packed = lanes.where(is_new, packed, lanes.load_tile(rgb, 3 * pixel, 3 * stride))
            z = 1.0 / lanes.load(buffers.inverse_depth, offset)
            z = lanes.where(is_new, z, lanes.load_tile(depth, pixel, stride))
            lanes.store_tile(depth, pixel, stride, z)
            lanes.store_tile(rgb, 3 * pixel, 3 * stride, packed)
            lanes.store(buffers.faces, offset, NO_FACE)
