"""The observations, and their space."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from activeloc.core.arrays import Array
from activeloc.geometry.camera import Camera
from activeloc.geometry.frame import Frame
from activeloc.kernels.jit import kernel
from activeloc.localizers.protocol import Estimate
from activeloc.tracking.belief import SAMPLES, Belief
from activeloc.tracking.config import TrackerConfig
from activeloc.tracking.maps import (
    MapFrame,
    camera_map,
    nearest_points,
    uncovered_world_map,
    world_map,
)
from activeloc.tracking.prior_map import PriorMap
from activeloc.tracking.verdict import MAX_UNCERTAINTY, Verdict

POSE_FIELDS = 6  # x, y and z in map coordinates, the cosine and sine of yaw, and uprightness.
MAX_PRESSURE = 1000.0  # The chirp has amplitude 1 at 1 m. Like a microphone, the ears clip.


def observation_space(config: TrackerConfig, camera: Camera) -> spaces.Dict:
    width, height, maps = camera.width, camera.height, config.maps

    def box(low: Any, high: Any, *shape: int) -> spaces.Box:
        return spaces.Box(np.full(shape, low, np.float32), np.full(shape, high, np.float32))

    unit_after_pose = [-1] * POSE_FIELDS + [0]
    every: dict[str, Callable[[], spaces.Box]] = {
        "rgb": lambda: spaces.Box(0, 255, (height, width, 3), np.uint8),
        "depth": lambda: box(0, config.depth_range_m[1], height, width, 1),
        "echo": lambda: box(-MAX_PRESSURE, MAX_PRESSURE, 2, config.echo.samples),
        "camera_map": lambda: box(-1, 1, maps.camera_size, maps.camera_size, 3),
        "world_map": lambda: box((-1, -1, -1, 0, 0, 0), 1, maps.world_points, 6),
        "camera_uncertainty": lambda: box(0, MAX_UNCERTAINTY, 2),
        "pose_estimate": lambda: box([*unit_after_pose, 0], 1, POSE_FIELDS + 2),
        "pose_hypotheses": lambda: box(unit_after_pose, 1, maps.hypotheses, POSE_FIELDS + 1),
        "odometry": lambda: box(-_odometry_limits(config), _odometry_limits(config), 3),
        "collided": lambda: box(0, 1, 1),
        "belief": lambda: box(-1, 1, SAMPLES, 4),
        "pitch": lambda: box(-math.pi / 2, math.pi / 2, 1),
        "probability": lambda: box(0, 1, 1),
    }
    return spaces.Dict({name: every[name]() for name in config.observations})


def _odometry_limits(config: TrackerConfig) -> Array:
    """Simulated noise never passes 8.3 deviations, and a grid's nodes stray by 10 cm at most."""
    motion, noise = config.motion, config.noise
    metres = (
        motion.forward_m + motion.noise_clip * motion.forward_noise_m + 0.1 + 9 * noise.odometry_m
    )
    return np.array([metres, metres, math.pi + 9 * math.radians(noise.odometry_deg)])


class Snapshot(NamedTuple):
    """A frame, and what a tracker made of it and of the last few."""

    frame: Frame
    collided: bool
    estimate: Estimate | None
    verdict: Verdict
    belief: Belief | None
    positions: tuple[tuple[float, float], ...]  # Of the estimates, newest first; NaN for none.
    covered: tuple[Array, ...]  # Which of the world map's points the frames covered, likewise.


def observe(snapshot: Snapshot, prior: PriorMap) -> dict[str, Array]:
    """Fresh arrays, for the sensors that the frame has. Images are those of the map's camera."""
    names, frame = prior.config.observations, snapshot.frame
    if ("rgb" in names or "depth" in names) and frame.camera is not prior.camera:
        snapshot = snapshot._replace(frame=frame.resampled(prior.camera))
    return {
        name: _OBSERVERS[name](snapshot, prior)
        for name in names
        if name not in ("rgb", "depth", "echo") or vars(frame)[name] is not None
    }


def encode_pose(pose: Array, frame: MapFrame) -> list[float]:
    (_, _, ahead_x, x), (_, _, ahead_y, y), (_, down_z, _, z), _ = pose.tolist()
    yaw, (centre, scale) = math.atan2(ahead_y, ahead_x), frame
    fields = (
        (x - centre[0]) / scale,
        (y - centre[1]) / scale,
        (z - centre[2]) / scale,
        math.cos(yaw),
        math.sin(yaw),
        -down_z,
    )
    return [-1.0 if field < -1 else 1.0 if field > 1 else field for field in fields]


def _pose_estimate(snapshot: Snapshot, prior: PriorMap) -> Array:
    if (estimate := snapshot.estimate) is None:
        return np.zeros(POSE_FIELDS + 2, np.float32)
    return np.array(
        [*encode_pose(estimate.pose, prior.map_frame), estimate.confidence, 1], np.float32
    )


def _pose_hypotheses(snapshot: Snapshot, prior: PriorMap) -> Array:
    rows = np.zeros((prior.config.maps.hypotheses, POSE_FIELDS + 1), np.float32)
    if snapshot.estimate is not None:
        hypotheses = snapshot.estimate.hypotheses[: len(rows)]
        total = sum(weight for _, weight in hypotheses)
        rows[: len(hypotheses)] = [
            [*encode_pose(pose, prior.map_frame), weight / total] for pose, weight in hypotheses
        ]
    return rows


def _belief(snapshot: Snapshot, prior: PriorMap) -> Array:
    rows, (centre, scale) = np.zeros((SAMPLES, 4), np.float32), prior.map_frame
    if snapshot.belief is not None:
        count, yaws = len(places := snapshot.belief.samples), places[:, 2]
        rows[:count, :2] = ((places[:, :2] - centre[:2]) / scale).clip(-1, 1)
        rows[:count, 2], rows[:count, 3] = np.cos(yaws), np.sin(yaws)
    return rows


def _camera_map(snapshot: Snapshot, prior: PriorMap) -> Array:
    window, image = prior.uncertainty.window, prior.uncertainty.camera_map
    (x, y, _), scale = prior.map_frame
    if window.moves:
        estimate = _pose_estimate(snapshot, prior)
        ((x, y, _), scale), image = window.frame(estimate), window.cut(image, estimate)
    return camera_map(image, [((u - x) / scale, (v - y) / scale) for u, v in snapshot.positions])


def _world_map(snapshot: Snapshot, prior: PriorMap) -> Array:
    uncertainty, maps = prior.uncertainty, prior.config.maps
    if not uncertainty.window.moves:
        return world_map(uncertainty.world_map, snapshot.covered, maps.history)
    frame = uncertainty.window.frame(_pose_estimate(snapshot, prior))
    near = nearest_points(uncertainty.points, frame, maps.world_points)
    fixed = uncovered_world_map(uncertainty.points[near], uncertainty.by_point[near], frame)
    return world_map(fixed, [each[near] for each in snapshot.covered], maps.history)


def _depth(snapshot: Snapshot, prior: PriorMap) -> Array:
    depth = snapshot.frame.require_depth()
    out = np.empty((*depth.shape, 1), np.float32)
    _copy_in_range(depth.reshape(-1), np.float32(prior.config.depth_range_m[1]), out.reshape(-1))
    return out


@kernel
def _copy_in_range(depth: Array, farthest_m: float, out: Array) -> None:
    """A real camera also reports NaN, and what lies past the range that agents were told."""
    for pixel in range(len(depth)):
        z = depth[pixel]
        out[pixel] = z if (z > 0) & (z <= farthest_m) else np.float32(0)


def _echo(snapshot: Snapshot, prior: PriorMap) -> Array:
    echo: Any = snapshot.frame.echo
    return np.where(np.isnan(echo), np.float32(0), echo.clip(-MAX_PRESSURE, MAX_PRESSURE))


def _odometry(snapshot: Snapshot, prior: PriorMap) -> Array:
    odometry = snapshot.frame.planar_odometry
    return np.zeros(3, np.float32) if odometry is None else odometry.copy()


_OBSERVERS: dict[str, Callable[[Snapshot, PriorMap], Array]] = {
    "rgb": lambda snapshot, _: snapshot.frame.rgb.copy(),
    "depth": _depth,
    "echo": _echo,
    "camera_map": _camera_map,
    "world_map": _world_map,
    "camera_uncertainty": lambda snapshot, _: np.array(
        snapshot.verdict.camera_uncertainty, np.float32
    ),
    "pose_estimate": _pose_estimate,
    "pose_hypotheses": _pose_hypotheses,
    "odometry": _odometry,
    "collided": lambda snapshot, _: np.array([snapshot.collided], np.float32),
    "belief": _belief,
    "pitch": lambda snapshot, _: np.array([snapshot.frame.pitches[1]], np.float32),
    "probability": lambda snapshot, _: np.array([snapshot.verdict.probability], np.float32),
}
