"""The regression forest's inner loops: routing pixels, filling leaves and reading them."""

from typing import NamedTuple

import numpy as np

from activeloc.core.arrays import Array
from activeloc.geometry.camera import Intrinsics
from activeloc.geometry.images import DEPTH, RgbdImage, normals_at, points_at, split_pixels
from activeloc.geometry.vectors import (
    Vector,
    dot,
    load_vectors,
    row,
    scale,
    store_vectors,
    subtract,
)
from activeloc.kernels import lanes
from activeloc.kernels.jit import inline, kernel, subroutine
from activeloc.kernels.lane_math import clip, unpack_rgb
from activeloc.kernels.lanes import WIDTH, Floats, Ints, Pointer
from activeloc.localizers.ransac import CANDIDATE_STRIDE, MAX_CANDIDATES, Matches

MAX_TREES = 8
SIZE_BITS = 5
UNIT = 1 / 1024  # Of the splits' offsets in metres, and of their thresholds.

_LEAVES_SIZE = MAX_TREES * WIDTH
_POINTS_SIZE = 9 * WIDTH
_CLUSTERS = 8 * WIDTH
_CLUSTER_MEMORY = 8 * _CLUSTERS
_CLUSTER_RADIUS_M = 0.13
_SAMPLES_PER_LEAF = 512
_PREFETCHED = 12
_NORMAL_STEP = 3
_UNKNOWN_DEPTH_M = 100.0
_CONFIRMED = 4  # With fewer modes of a pixel's very colour, the light on it may have changed.
_TINT = 0.05
_BLACK = 48.0  # Added to two levels, so that noise does not route dark pixels.


class Trees(NamedTuple):
    """Complete binary trees: node n has the children 2n and 2n + 1, and node 1 is the root."""

    splits: (
        Array  # (trees, 2^depth, 2) int32: x offset << 16 | y offset, and threshold << 2 | plane
    )
    leaves: Array  # (trees, 2^depth) int32: the number of its first mode << SIZE_BITS | its modes
    modes: Array  # float32. Each leaf has its modes' x, then y, z, and a packed colour whose spare
    # byte is how far a pixel's colour may be from it. `WIDTH` zeros follow the last.
    relative: Array  # (1,) float32: 1 where colour splits compare ratios, and 0 for differences


@inline
def _signed(value: Ints, bits: int) -> Floats:
    return lanes.to_float((value ^ (1 << (bits - 1))) - (1 << (bits - 1))) * UNIT


@inline
def _values_at(image: RgbdImage, pixels: Ints) -> tuple[Vector, Floats]:
    stride = image.values.shape[1]
    red, green = lanes.gather(image.values, pixels), lanes.gather(image.values, pixels + stride)
    blue = lanes.gather(image.values, pixels + 2 * stride)
    return (red, green, blue), lanes.gather(image.values, pixels + DEPTH * stride)


@subroutine
def _route(
    splits: Array,
    relative: float,
    image: RgbdImage,
    intrinsics: Intrinsics,
    pixels: Ints,
    nodes: Pointer,
) -> None:
    """Stores each tree's leaves for sixteen pixels. The trees advance together, to hide latency."""
    trees, leaves, _ = splits.shape
    (red, green, blue), depth = _values_at(image, pixels)
    column, line = split_pixels(image, pixels)
    per_metre = 1.0 / lanes.maximum(depth, 0.1)
    per_level = np.float32(relative / (256 + _BLACK))
    for tree in range(trees):
        lanes.store(nodes, tree * WIDTH, 1)
    for _ in range(lanes.lowest_bit(leaves)):
        for tree in range(trees):
            node = lanes.load(nodes, tree * WIDTH)
            offsets, test = lanes.gather_pairs(splits, (node + tree * leaves) * 2)
            u = column + _signed(offsets >> 16, 16) * per_metre * intrinsics[0]
            v = line + _signed(offsets & 0xFFFF, 16) * per_metre * intrinsics[1]
            other = lanes.to_int(clip(v, 0.0, image.height - 1) + 0.5) * image.width
            other += lanes.to_int(clip(u, 0.0, image.width - 1) + 0.5)
            plane = test & 3
            value = lanes.gather(image.values, other + plane * image.values.shape[1])
            value = lanes.where((plane == DEPTH) & (value == 0.0), _UNKNOWN_DEPTH_M, value)
            own = lanes.where(
                plane < 2, lanes.where(plane == 0, red, green), lanes.where(plane == 2, blue, depth)
            )
            # A colour's threshold is that at mid grey, and follows the light.
            growth = lanes.where(plane == DEPTH, 0.0, (value + own - 256.0) * per_level)
            goes_right = value - own > _signed(test >> 2, 30) * (1.0 + growth)
            lanes.store(nodes, tree * WIDTH, node * 2 + lanes.where(goes_right, 1, 0))
    for tree in range(trees):
        lanes.store(nodes, tree * WIDTH, lanes.load(nodes, tree * WIDTH) - leaves)


@kernel
def route_pixels(
    splits: Array, image: RgbdImage, intrinsics: Intrinsics, pixels: Array, leaves: Array
) -> None:
    """Fills (trees, n) leaves, for a multiple of sixteen pixels."""
    nodes = lanes.local(_LEAVES_SIZE, np.int32)
    for first in range(0, len(pixels), WIDTH):
        _route(splits, 1.0, image, intrinsics, lanes.load(pixels, first), nodes)
        for tree in range(len(splits)):
            lanes.store(leaves, tree * len(pixels) + first, lanes.load(nodes, tree * WIDTH))


@inline
def _nearest_cluster(clusters: Pointer, count: int, point: Vector) -> int:
    least, nearest = np.float32(_CLUSTER_RADIUS_M**2), -1
    for first in range(0, count, WIDTH):
        gap = subtract(load_vectors(clusters, first, _CLUSTERS), point)
        square = lanes.where(lanes.iota() < count - first, dot(gap, gap), np.inf)
        if lanes.bits(square < least):
            least = lanes.smallest(square)
            nearest = first + lanes.lowest_bit(lanes.bits(square == least))
    return nearest


@kernel
def fill_leaves(samples: Array, order: Array, starts: Array, modes: Array) -> None:
    """Clusters each leaf's (x, y, z, r, g, b) samples, and keeps the largest clusters.

    `modes` is (leaves, 8, 16): six means, the size, and the sum of squared colour deviations.
    """
    clusters = lanes.local(_CLUSTER_MEMORY, np.float32)
    sizes, scatters = 6 * _CLUSTERS, 7 * _CLUSTERS
    for leaf in range(len(starts) - 1):
        count, size = 0, starts[leaf + 1] - starts[leaf]
        stride = 1 + size // _SAMPLES_PER_LEAF
        for index in range(starts[leaf], starts[leaf + 1], stride):
            ahead = min(index + _PREFETCHED * stride, len(order) - 1)
            lanes.prefetch(samples, order[ahead] * samples.shape[1])
            cluster = _nearest_cluster(clusters, count, row(samples, order[index]))
            if cluster < 0:
                if count == _CLUSTERS:
                    continue
                cluster, count = count, count + 1
                for field in range(8):
                    clusters[field * _CLUSTERS + cluster] = 0
            clusters[sizes + cluster] += 1
            share = 1 / clusters[sizes + cluster]
            for field in range(6):
                gap = samples[order[index], field] - clusters[field * _CLUSTERS + cluster]
                clusters[field * _CLUSTERS + cluster] += gap * share
                clusters[scatters + cluster] += gap * gap * (1 - share) * (field >= 3)
        for mode in range(min(count, WIDTH)):
            largest = 0
            for cluster in range(count):
                if clusters[sizes + cluster] > clusters[sizes + largest]:
                    largest = cluster
            for field in range(8):
                modes[leaf, field, mode] = clusters[field * _CLUSTERS + largest]
            clusters[sizes + largest] = 0


@inline
def _modes_of(leaf: int) -> tuple[int, int]:
    """Where they begin, and how many there are."""
    return 4 * (leaf >> SIZE_BITS), leaf & (1 << SIZE_BITS) - 1


@inline
def _find_leaves(trees: Trees, nodes: Pointer) -> None:
    """Turns leaves' numbers into their entries, and starts to fetch all their modes at once."""
    for tree in range(len(trees.splits)):
        numbers = lanes.load(nodes, tree * WIDTH) + tree * trees.leaves.shape[1]
        lanes.store(nodes, tree * WIDTH, lanes.gather(trees.leaves, numbers))
    for index in range(len(trees.splits) * WIDTH):
        start, size = _modes_of(nodes[index])
        for field in range(5):
            lanes.prefetch(trees.modes, start + field * size)


@inline
def _collect(
    trees: Trees, nodes: Pointer, lane: int, color: Vector, relit: bool, matches: Matches, slot: int
) -> int:
    """Stores the modes, from one pixel's leaves, that are of its colour; returns how many.

    If `relit`, any brightness will do, and the hue may be a little off.
    """
    count, start = 0, 3 * CANDIDATE_STRIDE * slot
    per_total = 1 / (color[0] + color[1] + color[2] + np.float32(0.01))
    for tree in range(len(trees.splits)):
        first, size = _modes_of(nodes[tree * WIDTH + lane])
        world = load_vectors(trees.modes, first, size)
        packed = lanes.as_int(lanes.load(trees.modes, first + 3 * size))
        known, tolerance = unpack_rgb(packed), lanes.to_float(packed >> 24)
        gap, allowed = subtract(known, color), tolerance
        if relit:
            total = known[0] + known[1] + known[2]
            gap = subtract(known, scale(color, total * per_total))
            allowed += total * (_TINT / 3)
        fits = (dot(gap, gap) < allowed * allowed) & (lanes.iota() < size)
        for axis in range(3):
            lanes.append(
                matches.candidates, start + axis * CANDIDATE_STRIDE + count, world[axis], fits
            )
        count = min(count + lanes.bit_count(lanes.bits(fits)), MAX_CANDIDATES)
    return count


@kernel
def match_pixels(
    trees: Trees,
    image: RgbdImage,
    intrinsics: Intrinsics,
    pixels: Array,
    keep_all: bool,
    matches: Matches,
) -> tuple[int, int]:
    """Looks up a multiple of sixteen pixels until `matches` is full.

    Returns how many matches it stored, and how many pixels with a depth it tried. Pixels without
    a candidate are passed over, unless `keep_all`.
    """
    nodes, own = lanes.local(_LEAVES_SIZE, np.int32), lanes.local(_POINTS_SIZE, np.float32)
    stored = tried = 0
    for first in range(0, len(pixels), WIDTH):
        chosen = lanes.load(pixels, first)
        color, depth = _values_at(image, chosen)
        _route(trees.splits, trees.relative[0], image, intrinsics, chosen, nodes)
        _find_leaves(trees, nodes)
        store_vectors(own, 0, WIDTH, points_at(image, intrinsics, chosen, depth))
        store_vectors(own, 3 * WIDTH, WIDTH, normals_at(image, intrinsics, chosen, _NORMAL_STEP))
        store_vectors(own, 6 * WIDTH, WIDTH, color)
        for lane in range(WIDTH):
            if stored == len(matches.counts):
                return stored, tried
            count = 0
            if own[2 * WIDTH + lane] > 0:
                rgb = own[6 * WIDTH + lane], own[7 * WIDTH + lane], own[8 * WIDTH + lane]
                count = _collect(trees, nodes, lane, rgb, False, matches, stored)
                if count < _CONFIRMED:
                    count = _collect(trees, nodes, lane, rgb, True, matches, stored)
                tried += 1
            matches.counts[stored] = count
            for field in range(6):
                matches.points[field, stored] = own[field * WIDTH + lane]
            stored += keep_all or count > 0
    return stored, tried
