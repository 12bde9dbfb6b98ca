"""`features`: retrieval, local feature matching and PnP, on OpenCV."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from activeloc.core.arrays import Array, Shared, pick_fields
from activeloc.core.errors import ConfigError, PluginError
from activeloc.core.parallel import thread_map
from activeloc.core.storage import read_stored, write_stored
from activeloc.geometry.poses import transform_points
from activeloc.localizers.protocol import Estimate
from activeloc.mapping.frame import Frame, checked_poses
from activeloc.mapping.model import SceneModel

_FORMAT = ("activeloc-features", 1)
_KEYPOINTS = 1500
_WORDS = 32
_RETRIEVED = 8
_RATIO = 0.85
_INLIER_RAD = 0.008
_LEAST_INLIERS = 8


class Keypoints(NamedTuple):
    pixels: Array  # (n, 2) columns and rows
    descriptors: Array  # (n, 128) RootSIFT, of unit length


def detect(rgb: Array) -> Keypoints:
    sift = cv2.SIFT_create(_KEYPOINTS, contrastThreshold=0.015, enable_precise_upscale=True)
    points, descriptors = sift.detectAndCompute(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), None)
    if not points:
        return Keypoints(np.zeros((0, 2), np.float32), np.zeros((0, 128), np.float32))
    return Keypoints(
        cv2.KeyPoint_convert(points),
        np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1)),
    )


def match(first: Array, second: Array) -> tuple[Array, Array]:
    """The indices of mutual nearest descriptors that pass Lowe's ratio test."""
    if len(first) == 0 or len(second) < 2:
        return np.zeros(0, int), np.zeros(0, int)
    squares = np.maximum(2 - 2 * first @ second.T, 0)
    nearest, (best, runner_up) = squares.argmin(axis=1), np.partition(squares, 1, axis=1)[:, :2].T
    kept = np.flatnonzero(
        (best < _RATIO**2 * runner_up) & (squares.argmin(axis=0)[nearest] == np.arange(len(first)))
    )
    return kept, nearest[kept]


def _vlad(descriptors: Array, words: Array) -> Array:
    residuals = np.zeros_like(words)
    nearest = (descriptors @ words.T - 0.5 * np.square(words).sum(axis=1)).argmax(axis=1)
    np.add.at(residuals, nearest, descriptors - words[nearest])
    return (residuals / np.maximum(np.linalg.norm(residuals, axis=1, keepdims=True), 1e-9)).ravel()


class _Database(NamedTuple):
    words: Array
    signatures: Array  # (frames, words × 128)
    starts: Array  # (frames + 1,) into the two arrays below
    descriptors: Array
    points: Array  # In the world.


class _Fitted(Shared):
    def __init__(self, database: _Database) -> None:
        self.database = database


class Features:
    """Maps with depth, and localizes from colour alone."""

    sensors = ("rgb",)

    def __init__(self) -> None:
        self._fitted: _Fitted | None = None

    def fit(self, frames: Sequence[Frame], poses: Array, model: SceneModel | None = None) -> None:
        from scipy.cluster.vq import kmeans

        poses = checked_poses(frames, poses)

        def lift(index: int) -> tuple[Array, Array]:
            frame = frames[index]
            pixels, descriptors = detect(frame.rgb)
            columns, rows = (
                np.rint(pixels)
                .astype(int)
                .clip(0, (frame.camera.width - 1, frame.camera.height - 1))
                .T
            )
            depth = frame.metres[rows, columns]
            points = transform_points(
                poses[index], frame.camera.points_at(pixels[:, 0], pixels[:, 1], depth)
            )
            return descriptors[depth > 0], points[depth > 0]

        each_frame, points = zip(*thread_map(lift, range(len(frames)), "Detecting"), strict=True)
        descriptors, rng = np.concatenate(each_frame), np.random.default_rng(0)
        if len(descriptors) < _WORDS:
            raise ConfigError("The mapping frames have too little texture for local features.")
        sample = rng.permutation(descriptors)[:20_000]
        words = kmeans(sample, sample[:_WORDS], thresh=1e-3)[0]
        signatures = np.array([_vlad(each, words) for each in each_frame])
        starts = np.cumsum([0, *map(len, each_frame)])
        self._fitted = _Fitted(
            _Database(words, signatures, starts, descriptors, np.concatenate(points))
        )

    def localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        known, (pixels, descriptors) = self._database, detect(frame.rgb)
        seen, stored = [], []
        for index in np.argsort(-known.signatures @ _vlad(descriptors, known.words))[:_RETRIEVED]:
            ours, theirs = match(
                descriptors, known.descriptors[known.starts[index] : known.starts[index + 1]]
            )
            seen.append(pixels[ours])
            stored.append(known.points[known.starts[index] + theirs])
        columns, rows = np.concatenate(seen).T
        rays = frame.camera.points_at(columns, rows, np.ones(len(rows)))[:, :2]
        if len(rays) < _LEAST_INLIERS:
            return None
        rays, points, unit = np.ascontiguousarray(rays), np.concatenate(stored), np.eye(3)
        tolerance = max(_INLIER_RAD, 1.5 / frame.camera.fx)
        is_found, rotation, shift, inliers = cv2.solvePnPRansac(
            points,
            rays,
            unit,
            None,
            iterationsCount=2000,
            reprojectionError=tolerance,
            confidence=0.9999,
            flags=cv2.SOLVEPNP_AP3P,
        )
        if not is_found or inliers is None or len(inliers) < _LEAST_INLIERS:
            return None
        inliers = inliers.ravel()
        rotation, shift = cv2.solvePnPRefineLM(
            points[inliers], rays[inliers], unit, None, rotation, shift
        )
        camera_from_world = np.eye(4)
        camera_from_world[:3] = np.hstack([cv2.Rodrigues(rotation)[0], shift.reshape(3, 1)])
        if not np.isfinite(camera_from_world).all():
            return None
        return Estimate(np.linalg.inv(camera_from_world), len(inliers) / len(rays))

    def save(self, folder: str | Path) -> None:
        write_stored(folder, _FORMAT, {}, self._database._asdict())

    def load(self, folder: str | Path) -> None:
        self._fitted = _Fitted(pick_fields(_Database, read_stored(folder, _FORMAT)[1]))

    @property
    def _database(self) -> _Database:
        if self._fitted is None:
            raise PluginError("The localizer has no map yet. Call fit or load first.")
        return self._fitted.database
