"""Fuses posed frames into a coloured mesh through a truncated signed distance field.

Space is cut into chunks that are fused and meshed one by one, and a frame updates only the
blocks of a chunk near its surfaces. Time and memory so follow the area that was seen.
"""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.core.parallel import thread_map
from activeloc.geometry.camera import Camera, Intrinsics, project
from activeloc.geometry.frame import Frame
from activeloc.geometry.images import DEPTH, RgbdImage, normals_at, pixel_rays
from activeloc.geometry.poses import transform_points
from activeloc.geometry.vectors import dot, position_of, rotate, rotation_of, subtract, transpose
from activeloc.kernels import lanes
from activeloc.kernels.jit import inline, kernel
from activeloc.kernels.lane_math import clip
from activeloc.kernels.lanes import WIDTH, Floats, Ints
from activeloc.mapping import adjustment
from activeloc.mapping.thinning import thin
from activeloc.scenes.scene import MeshPart

_FUSION_WIDTH = 160
_BLOCK = 4
_BLOCKS = 16  # Along a chunk. Its last layer of voxels is the next chunk's first.
_SIDE = _BLOCK * _BLOCKS
_TRUNCATION_VOXELS = 3.0
_MAX_CHUNKS = 200_000
_FIELDS = 6  # Sums of red, green, blue and distance, and of their two weights.


class _View(NamedTuple):
    image: RgbdImage
    camera: Camera
    pose: Array
    incidence: Array  # Each pixel's cosine between ray and normal, which turns depth into distance.


def fuse_mesh(frames: Sequence[Frame], poses: Array, voxel_m: float) -> MeshPart:
    pieces = _fuse_pieces(frames, poses, voxel_m)
    firsts = np.cumsum([0] + [len(piece.vertices) for piece in pieces])
    if firsts[-1] == 0:
        raise ConfigError("The mapping frames show no surface within the depth range.")
    return MeshPart(
        "model",
        np.concatenate([piece.vertices for piece in pieces]),
        np.concatenate([piece.faces + first for piece, first in zip(pieces, firsts, strict=False)]),
        np.concatenate([piece.colors for piece in pieces]),
    )


def _fuse_pieces(frames: Sequence[Frame], poses: Array, voxel_m: float) -> list[MeshPart]:
    """The views are let go before the pieces are joined, as each may take hundreds of MB."""
    views = _views(frames, poses)
    seen_by = collections.defaultdict(list)
    for view in views:
        for chunk, points in _points_by_chunk(view, voxel_m):
            seen_by[chunk].append((view, points))
    if len(seen_by) > _MAX_CHUNKS:
        raise ConfigError("The frames span too much space to fuse. Are depth and poses in metres?")
    return thread_map(
        lambda key: _fuse_chunk(key, seen_by[key], voxel_m), sorted(seen_by), "Fusing"
    )


def _views(frames: Sequence[Frame], poses: Array) -> list[_View]:
    def read(row: int) -> tuple[adjustment.Binned, adjustment.Binned]:
        frame = frames[row]  # It may be decoded on demand, and so only once.
        return frame.binned(_FUSION_WIDTH), frame.binned(adjustment.WIDTH)

    fine, coarse = zip(*thread_map(read, range(len(frames)), "Reading"), strict=True)
    poses, depth_scale = adjustment.adjust(coarse, poses)
    return thread_map(
        lambda row: _view(fine[row], poses[row], depth_scale), range(len(fine)), "Reading"
    )


def _view(binned: adjustment.Binned, pose: Array, depth_scale: float) -> _View:
    image, camera = binned
    if depth_scale != 1:
        image = image._replace(values=image.values.copy())
        image.values[DEPTH] *= depth_scale
    incidence = np.empty(image.values.shape[1], np.float32)
    _find_incidence(image, camera.intrinsics, incidence)
    return _View(image, camera, pose, incidence)


@kernel
def _find_incidence(image: RgbdImage, intrinsics: Intrinsics, incidence: Array) -> None:
    for first in range(0, image.width * image.height, WIDTH):
        pixels = lanes.iota() + first
        x, y, _ = pixel_rays(image, intrinsics, pixels, 0)
        cosine = -dot(normals_at(image, intrinsics, pixels, 2), (x, y, lanes.splat(1.0)))
        lanes.store(incidence, first, lanes.where(cosine > 0.0, clip(cosine, 0.2, 1.0), 1.0))


def _points_by_chunk(view: _View, voxel_m: float) -> list[tuple[tuple[int, ...], Array]]:
    """The chunks that a view's surfaces reach, each with those surfaces' points, in voxels."""
    depth = view.image.plane(DEPTH)
    points = view.camera.unproject(depth)[::2, ::2][depth[::2, ::2] > 0]
    points = (transform_points(view.pose, points) / voxel_m).astype(np.float32)
    corners = np.array(list(np.ndindex(2, 2, 2))) * 2 * _TRUNCATION_VOXELS - _TRUNCATION_VOXELS
    chunks = ((points[::3, None] + corners) // (_SIDE - 1)).astype(np.int64).reshape(-1, 3)
    _, firsts = np.unique(chunks @ (1 << 40, 1 << 20, 1), return_index=True)
    return [(tuple(chunk), points) for chunk in chunks[firsts].tolist()]


def _fuse_chunk(
    chunk: tuple[int, ...], views: list[tuple[_View, Array]], voxel_m: float
) -> MeshPart:
    from skimage.measure import marching_cubes

    start = np.array(chunk, float) * (_SIDE - 1)
    sums = np.zeros((_FIELDS, _SIDE, _SIDE, _SIDE), np.float32)
    for view, points in views:
        is_near = np.zeros((_BLOCKS,) * 3, bool)
        _mark_blocks(points, tuple(start), is_near)
        _integrate(
            view.image,
            view.camera.intrinsics,
            view.pose,
            view.incidence,
            tuple(start),
            voxel_m,
            is_near,
            sums,
        )
    *colors, distance, color_weight, weight = sums
    is_known = weight > 0
    distance = np.where(is_known, distance / np.maximum(weight, 1e-12), 1)
    whole_cubes = is_known.copy()  # scikit-image looks a cube up by its highest corner.
    whole_cubes[1:] &= whole_cubes[:-1]
    whole_cubes[:, 1:] &= whole_cubes[:, :-1]
    whole_cubes[:, :, 1:] &= whole_cubes[:, :, :-1]
    try:
        vertices, faces, _, _ = marching_cubes(distance, 0.0, mask=whole_cubes)
    except ValueError, RuntimeError:  # No surface passes through this chunk.
        return MeshPart(
            "", np.zeros((0, 3)), np.zeros((0, 3), np.int32), np.zeros((0, 3), np.uint8)
        )
    # A vertex lies on an edge between two voxels.
    low, high = tuple(np.floor(vertices).astype(int).T), tuple(np.ceil(vertices).astype(int).T)
    share = (vertices % 1).max(axis=1)
    *rgb, total = (
        field[low] * (1 - share) + field[high] * share for field in (*colors, color_weight)
    )
    shades = np.rint(np.stack(rgb, axis=1) / np.maximum(total, 1e-20)[:, None]).clip(0, 255)
    mesh = thin(MeshPart("", np.ascontiguousarray(vertices), faces, shades), _SIDE)
    return dataclasses.replace(mesh, vertices=(mesh.vertices + start) * voxel_m)


@kernel
def _mark_blocks(points: Array, start: tuple[float, float, float], is_near: Array) -> None:
    for point in range(len(points)):
        x, y, z = subtract((points[point, 0], points[point, 1], points[point, 2]), start)
        if min(x, y, z) > -_TRUNCATION_VOXELS and max(x, y, z) < _SIDE + _TRUNCATION_VOXELS:
            for i in _blocks_around(x):
                for j in _blocks_around(y):
                    for k in _blocks_around(z):
                        is_near[i, j, k] = True


@inline
def _blocks_around(voxel: float) -> range:
    first, last = max(voxel - _TRUNCATION_VOXELS, 0), min(voxel + _TRUNCATION_VOXELS, _SIDE - 1)
    return range(int(first) // _BLOCK, int(last) // _BLOCK + 1)


@inline
def _mix(a: Floats, b: Floats, share: Floats) -> Floats:
    return a + (b - a) * share


@inline
def _four(image: RgbdImage, plane: int, pixel: Ints) -> tuple[Floats, ...]:
    first = pixel + plane * image.values.shape[1]
    return lanes.gather_pairs(image.values, first) + lanes.gather_pairs(
        image.values, first + image.width
    )


@inline
def _bilinear(four: tuple[Floats, ...], right: Floats, down: Floats) -> Floats:
    return _mix(_mix(four[0], four[1], right), _mix(four[2], four[3], right), down)


@kernel
def _integrate(
    image: RgbdImage,
    intrinsics: Intrinsics,
    pose: Array,
    incidence: Array,
    start: tuple[float, float, float],
    voxel_m: float,
    is_near: Array,
    sums: Array,
) -> None:
    camera_from_world, eye = transpose(rotation_of(pose)), position_of(pose)
    truncation = _TRUNCATION_VOXELS * voxel_m
    for layer in range(_BLOCKS**3 * _BLOCK):
        block = layer // _BLOCK
        i, j, k = block // _BLOCKS**2, block // _BLOCKS % _BLOCKS, block % _BLOCKS
        if not is_near[i, j, k]:
            continue
        voxel = (
            lanes.splat((start[0] + i * _BLOCK + layer % _BLOCK) * voxel_m),
            (lanes.to_float(lanes.iota() >> 2) + (start[1] + j * _BLOCK)) * voxel_m,
            (lanes.to_float(lanes.iota() & 3) + (start[2] + k * _BLOCK)) * voxel_m,
        )
        x, y, z = rotate(camera_from_world, subtract(voxel, eye))
        u, v = project(intrinsics, (x, y, z))
        column = lanes.floor(clip(u, 0.0, max(image.width - 2, 0)))
        row = lanes.floor(clip(v, 0.0, max(image.height - 2, 0)))
        right, down = u - column, v - row
        pixel = lanes.to_int(row) * image.width + lanes.to_int(column)
        depths = _four(image, DEPTH, pixel)
        nearest = lanes.minimum(
            lanes.minimum(depths[0], depths[1]), lanes.minimum(depths[2], depths[3])
        )
        farthest = lanes.maximum(
            lanes.maximum(depths[0], depths[1]), lanes.maximum(depths[2], depths[3])
        )
        cosine = lanes.gather(incidence, pixel)
        gap = (_bilinear(depths, right, down) - z) * cosine
        counts = (z > 0.0) & (abs(right - 0.5) <= 1.0) & (abs(down - 0.5) <= 1.0)
        # Across a depth edge, only space well before both surfaces is known.
        is_edge = farthest > 1.1 * nearest
        counts &= (nearest > 0.0) & (gap > -truncation) & (~is_edge | (nearest - z > truncation))
        if not lanes.bits(counts):
            continue
        # Near views are less noisy. What lies behind a surface is a guess, and counts for less.
        weight = cosine * lanes.minimum(1.0 + gap * (0.9 / truncation), 1.0) / (0.5 + z * z * z)
        color_weight = weight * lanes.maximum(1.0 - abs(gap) * (1 / truncation), 1e-3) / z
        for field in range(_FIELDS):
            if field < 3:
                value = color_weight * _bilinear(_four(image, field, pixel), right, down)
            elif field == 3:
                value = weight * lanes.minimum(gap * (1 / truncation), 1.0)
            else:
                value = color_weight if field == 4 else weight
            tile = ((field * _SIDE + i * _BLOCK + layer % _BLOCK) * _SIDE + j * _BLOCK) * _SIDE
            tile += k * _BLOCK
            before = lanes.load_tile(sums, tile, _SIDE)
            lanes.store_tile(sums, tile, _SIDE, before + lanes.where(counts, value, 0.0))
