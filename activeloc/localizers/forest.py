"""The online-adapted regression forest of Cavallari et al. (CVPR 2017, TPAMI 2019)."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field, NonNegativeInt

from activeloc.core.arrays import Array, Shared, frozen, pack_rgb, pick_fields, scratch
from activeloc.core.config import Options
from activeloc.core.errors import PluginError, StorageError
from activeloc.core.parallel import thread_map
from activeloc.geometry.frame import Frame
from activeloc.geometry.images import DEPTH
from activeloc.geometry.poses import transform_points
from activeloc.kernels.lanes import WIDTH
from activeloc.localizers.centred import Centred, checked_pixels
from activeloc.localizers.forest_kernels import (
    MAX_TREES,
    SIZE_BITS,
    UNIT,
    Trees,
    fill_leaves,
    match_pixels,
    route_pixels,
)
from activeloc.localizers.protocol import Estimate
from activeloc.localizers.ransac import CANDIDATE_STRIDE, MAX_CANDIDATES, Matches, estimate_pose
from activeloc.mapping.model import SceneModel

_FORMAT = ("activeloc-forest", 4)
_IMAGE_WIDTH = 160
_MATCHES = 512
_MOST_SAMPLES = 4_000_000
_SAMPLES_PER_FRAME = 12_800
_REACH_M = 0.7
_DEPTH_SPLITS = 0.3
_LARGEST_DEPTH_STEP_M = 0.03
_LARGEST_COLOR_STEP = 12.0


class ForestConfig(Options):
    trees: Annotated[int, Field(ge=1, le=MAX_TREES)] = 6
    depth: Annotated[int, Field(ge=1, le=20)] = 15
    seed: NonNegativeInt = 0


class _Fitted(Shared):
    def __init__(self, trees: Trees) -> None:
        self.trees = trees


class Forest(Centred):
    """Random splits that know no scene, over leaves that `fit` fills with scene points."""

    sensors = ("rgb", "depth")

    def __init__(self, **options: Any) -> None:
        self.config = ForestConfig(**options)
        self._fitted: _Fitted | None = None

    @property
    def cache_key(self) -> str:
        return self.config.to_json()

    def _fit(self, frames: Sequence[Frame], poses: Array, model: SceneModel | None) -> None:
        splits = _random_splits(self.config)
        per_frame = max(min(_SAMPLES_PER_FRAME, _MOST_SAMPLES // len(frames)) // WIDTH, 1) * WIDTH

        def sample(index: int) -> tuple[Array, Array]:
            rng = np.random.default_rng([self.config.seed, index])
            return _sample_frame(splits, frames[index], poses[index], per_frame, rng)

        frame_samples, frame_leaves = zip(
            *thread_map(sample, range(len(frames)), "Sampling"), strict=True
        )
        samples, leaves = np.concatenate(frame_samples), np.concatenate(frame_leaves, axis=1)
        leaf_rows = np.zeros(splits.shape[:2], np.int32)
        modes = [np.zeros((1, 4, WIDTH), np.float32)]
        filled = thread_map(lambda row: _cluster(samples, row), list(leaves), "Filling leaves")
        for rows, (used, tree_modes) in zip(leaf_rows, filled, strict=True):
            rows[used] = sum(map(len, modes)) + np.arange(len(used))
            modes.append(tree_modes)
        parts = splits, *_packed(leaf_rows, np.concatenate(modes)), np.ones(1, np.float32)
        self._fitted = _Fitted(Trees(*map(frozen, parts)))

    def _localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        image, camera = frame.binned(_IMAGE_WIDTH)
        pixels = rng.integers(image.width * image.height, size=4 * _MATCHES, dtype=np.int32)
        matches = _match_buffers(_MATCHES)
        count, tried = match_pixels(self._trees, image, camera.intrinsics, pixels, False, matches)
        return estimate_pose(matches, count, tried, pixels.item(-1) << 31 | pixels.item(-2))

    def scene_coordinates(self, frame: Frame, pixels: Array) -> Array:
        image, camera = frame.binned(_IMAGE_WIDTH)
        binned = checked_pixels(frame, pixels) // frame.camera.binning_for(_IMAGE_WIDTH)
        columns, rows = binned.clip(0, (image.width - 1, image.height - 1)).T
        flat = np.pad(rows * image.width + columns, (0, -len(pixels) % WIDTH)).astype(np.int32)
        matches = _match_buffers(len(pixels))
        match_pixels(self._trees, image, camera.intrinsics, flat, True, matches)
        is_used = np.arange(MAX_CANDIDATES) < matches.counts[:, None, None]
        candidates = np.where(is_used, matches.candidates[..., :MAX_CANDIDATES], np.nan)
        return self._in_world(candidates.transpose(0, 2, 1))

    def save(self, folder: str | Path) -> None:
        self._write(folder, _FORMAT, self.config.model_dump(), self._trees._asdict())

    def load(self, folder: str | Path) -> None:
        options, arrays = self._read(folder, _FORMAT)
        arrays = {"relative": np.zeros(1, np.float32)} | arrays  # As before version 3.
        if "leaf_rows" in arrays:  # As before version 4.
            with contextlib.suppress(IndexError, ValueError):
                arrays["leaves"], arrays["modes"] = _packed(arrays["leaf_rows"], arrays["modes"])
        config = ForestConfig(**options)
        trees = pick_fields(Trees, {"leaves": np.zeros(0)} | arrays)
        if not _is_whole(trees, config):
            raise StorageError(f"The forest in {folder} does not fit its own description.")
        self.config, self._fitted = config, _Fitted(trees)

    @property
    def _trees(self) -> Trees:
        if self._fitted is None:
            raise PluginError("The forest has no map yet. Call fit or load first.")
        return self._fitted.trees


def _packed(leaf_rows: Array, modes: Array) -> tuple[Array, Array]:
    """The `leaves` and `modes` of `Trees`, from (rows, 4, WIDTH) modes that are zero if unused."""
    is_used = modes[:, 3:].view(np.int32) != 0
    sizes = is_used.sum(axis=(1, 2))
    entries = (sizes.cumsum() - sizes << SIZE_BITS | sizes).astype(np.int32)
    return entries[leaf_rows], np.pad(modes[np.broadcast_to(is_used, modes.shape)], (0, WIDTH))


def _is_whole(trees: Trees, config: ForestConfig) -> bool:
    shape = config.trees, 2**config.depth
    expected = [
        (np.int32, (*shape, 2)),
        (np.int32, shape),
        (np.float32, (trees.modes.size,)),
        (np.float32, (1,)),
    ]
    if [(array.dtype, array.shape) for array in trees] != expected:
        return False
    firsts, sizes = np.divmod(trees.leaves, 1 << SIZE_BITS)
    return bool(firsts.min() >= 0 and 4 * (firsts + sizes).max() + WIDTH <= trees.modes.size)


def _match_buffers(count: int) -> Matches:
    return Matches(
        scratch("match points", (6, count), np.float32),
        scratch("match candidates", (count, 3, CANDIDATE_STRIDE), np.float32),
        scratch("match counts", (count,), np.int32),
    )


def _random_splits(config: ForestConfig) -> Array:
    """Each compares a pixel's depth or colour with that of a point a fixed distance away."""
    rng, shape = np.random.default_rng(config.seed), (config.trees, 2**config.depth)
    reach = rng.uniform(0, _REACH_M, shape)
    angle = rng.uniform(0, 2 * np.pi, shape)
    x, y = ((reach * wave(angle) / UNIT).astype(np.int32) for wave in (np.cos, np.sin))
    plane = np.where(rng.random(shape) < _DEPTH_SPLITS, DEPTH, rng.integers(3, size=shape))
    # No threshold is near zero, or noise would route the pixels of bare walls.
    largest = np.where(plane == DEPTH, _LARGEST_DEPTH_STEP_M, _LARGEST_COLOR_STEP)
    threshold = rng.choice((-1, 1), shape) * rng.uniform(0.3, 1, shape) * largest
    test = (threshold / UNIT).astype(np.int32) << 2 | plane
    return frozen(np.stack([x << 16 | y & 0xFFFF, test], axis=-1), np.int32)


def _sample_frame(
    splits: Array, frame: Frame, pose: Array, count: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Random pixels' (x, y, z, r, g, b), and the leaves that they reach."""
    image, camera = frame.binned(_IMAGE_WIDTH)
    values = image.values[:, : image.width * image.height]
    pixels = rng.permutation(np.flatnonzero(values[DEPTH]).astype(np.int32))[:count]
    pixels = pixels[: len(pixels) // WIDTH * WIDTH]
    leaves = np.empty((len(splits), len(pixels)), np.int32)
    route_pixels(splits, image, camera.intrinsics, pixels, leaves)
    points = camera.unproject(image.plane(DEPTH)).reshape(-1, 3)[pixels]
    return np.hstack(
        [transform_points(pose, points), values[:3, pixels].T], dtype=np.float32
    ), leaves


def _cluster(samples: Array, leaves: Array) -> tuple[Array, Array]:
    """The leaves of one tree that samples reach, and their modes."""
    counts = np.bincount(leaves)
    order = np.argsort(leaves.astype(np.min_scalar_type(len(counts))), kind="stable")  # By radix.
    used, sizes = np.flatnonzero(counts), counts[counts > 0]
    clusters = np.zeros((len(used), 8, WIDTH), np.float32)
    fill_leaves(samples, order, np.concatenate([[0], sizes.cumsum()]), clusters)
    # A mode's colour varies as its own samples do, drawn towards the whole scene's variance.
    freedom, scatter = np.maximum(clusters[:, 6] - 1, 0), clusters[:, 7]
    usual = scatter.sum() / max(freedom.sum(), 1)
    deviation = np.sqrt((scatter + usual) / (freedom + 1))
    tolerance = np.where(clusters[:, 6] > 0, np.minimum(3 + 1.6 * deviation, 127), 0)
    colors = (
        pack_rgb(np.rint(clusters[:, 3:6].transpose(0, 2, 1))) | tolerance.astype(np.int32) << 24
    )
    return used, np.concatenate([clusters[:, :3], colors.view(np.float32)[:, None]], axis=1)
