"""Extends a map with a second recording, which is localized against it first."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from activeloc.core.arrays import Array, frozen
from activeloc.core.errors import ConfigError
from activeloc.geometry.frame import Frame
from activeloc.geometry.poses import transform_points
from activeloc.localizers.registry import LocalizerSpec
from activeloc.mapping.key_frames import ChosenFrames, KeyFrames, pick_key_frames
from activeloc.mapping.model import SceneModel
from activeloc.tracking.prior_map import PriorMap
from activeloc.tracking.tracker import Tracker
from activeloc.tracking.trajectory import Trajectory

_LEAST_FIXES = 4
_MOST_CANDIDATES = 200
_AGREED_M = 0.15
_LEAD = 2.0  # Times the fixes that agree on any other placement.
# The camera and three points that it sees, by which a turn is compared in metres.
_ANCHORS = np.array([(0, 0, 0, 1), (-1, 0.5, 2, 1), (1, 0.5, 2, 1), (0, -0.5, 2, 1)], float)


class Placement(NamedTuple):
    frames: Sequence[Frame]
    poses: Array  # In the frame of the map's own mapping poses.
    fixes: int  # The localized frames that it rests on.
    # Of a recording with poses: the 4×4 from their frame to that one, and the median distance
    # between the fixes and the poses that it gives.
    map_from_recording: Array | None = None
    gap_m: float = 0.0


def extend_map(
    prior: PriorMap,
    frames: Iterable[Frame],
    poses: Sequence[Array] | Array | None = None,
    localizer: LocalizerSpec | None = None,
) -> PriorMap:
    """A new map, of the old one's frames and these. Its poses are in the same frame as before.

    The `poses` may be in any rigid frame, and some of the frames must show what is mapped already.
    Without poses, only the frames that localize are added. A `localizer` that was given as a
    factory must be given again.
    """
    return with_placement(prior, place_recording(prior, frames, poses), localizer)


def place_recording(
    prior: PriorMap, frames: Iterable[Frame], poses: Sequence[Array] | Array | None
) -> Placement:
    _key_frames(prior)
    # Without the plan no tilt counts against a pose, so a phone can extend a robot's map.
    tracker = Tracker(
        dataclasses.replace(prior, model=SceneModel(prior.model.mesh)),
        observations=["pose_estimate"],
        stop="verified",
    )
    if poses is None:
        frames = frames if isinstance(frames, Sequence) else list(frames)
        moving: Iterable[Frame] = frames
    else:
        frames, poses = pick_key_frames(frames, poses)
        motions = np.linalg.inv(np.roll(poses, 1, axis=0)) @ poses
        moving = map(Frame.with_odometry, frames, motions, strict=True)
    track = Trajectory.track(tracker, moving, np.arange(len(frames)))
    rows = np.flatnonzero(track.localized)
    if len(rows) < _LEAST_FIXES:
        raise ConfigError(
            f"{len(rows)} of the {len(frames)} new frames localize on the map, and {_LEAST_FIXES} "
            "are needed to place them. Record some of what is mapped already."
            + " Poses that drift from frame to frame also keep them from it."
            * (poses is not None)
        )
    if poses is None:
        return Placement(ChosenFrames((frames, rows)), track.poses[rows], len(rows))
    own = np.asarray(poses)
    transform, agrees = _agreed_transform(own[rows], track.poses[rows])
    placed, rows = transform @ own, rows[agrees]
    gap_m = float(np.median(np.linalg.norm((placed - track.poses)[rows, :3, 3], axis=1)))
    if gap_m > prior.config.success_m:
        raise ConfigError(
            f"At best the new poses are {100 * gap_m:.0f} cm from where their frames localize, "
            "so they drift, and would blur the map. Give poses from SLAM, or a shorter recording."
        )
    return Placement(frames, placed, len(rows), transform, gap_m)


def with_placement(
    prior: PriorMap, placement: Placement, localizer: LocalizerSpec | None = None
) -> PriorMap:
    """Maps again, for the same robot. A floor plan that was given stays."""
    old, world_from_recording = _key_frames(prior), prior.world_from_recording
    if (localizer := localizer or prior.localizer_name) is None:
        raise ConfigError("The map's localizer came from a factory. Give it again.")
    options: dict[str, Any] = dict(prior.config)
    if prior.model.ranges is None:
        del options["camera_height_m"]
    if not prior.has_floor_plan:  # It may have one now.
        del options["observations"]
    extended = PriorMap.build(
        ChosenFrames((old, range(len(old))), (placement.frames, range(len(placement.frames)))),
        np.concatenate([old.poses, world_from_recording @ placement.poses]),
        localizer,
        prior.floor_plan if prior.is_plan_given else None,
        camera=prior.camera,
        up=(0, 0, 1),
        **options,
    )
    world_from_recording = frozen(extended.world_from_recording @ world_from_recording)
    return dataclasses.replace(extended, world_from_recording=world_from_recording)


def _key_frames(prior: PriorMap) -> KeyFrames:
    if not isinstance(prior, PriorMap):
        raise ConfigError(f"Only a PriorMap can be extended, not {prior!r:.80}.")
    if prior.key_frames is None:
        raise ConfigError(
            "This map has not kept its frames, so it cannot be extended. Make it again with "
            "PriorMap.build or `activeloc map`."
        )
    return prior.key_frames


def _agreed_transform(own: Array, found: Array) -> tuple[Array, Array]:
    """The rigid motion that takes most of the `own` poses to those `found`, and which they are."""
    source, target = ((poses @ _ANCHORS.T)[:, :3].transpose(0, 2, 1) for poses in (own, found))

    def agreeing(transform: Array) -> Array:
        gaps = np.linalg.norm(transform_points(transform, source) - target, axis=2)
        return gaps.max(axis=1) < _AGREED_M

    candidates = (found @ np.linalg.inv(own))[:: len(own) // _MOST_CANDIDATES + 1]
    votes = np.array([agreeing(each) for each in candidates])
    agrees = votes[votes.sum(axis=1).argmax()]
    for _ in range(3):
        transform = _rigid_fit(source[agrees].reshape(-1, 3), target[agrees].reshape(-1, 3))
        agrees = agrees | agreeing(transform)
    count, rival = agrees.sum(), (votes & ~agrees).sum(axis=1).max()
    if count < max(_LEAST_FIXES, _LEAD * rival, len(own) / 2):
        raise ConfigError(
            f"{len(own)} new frames localize on the map, but only {count} agree on where the "
            "recording lies. Its poses drift, or it shows places that look alike. Record more of "
            "what is mapped already, or give poses from SLAM."
        )
    return transform, agrees


def _rigid_fit(source: Array, target: Array) -> Array:
    here, there, transform = source.mean(axis=0), target.mean(axis=0), np.eye(4)
    transform[:3, :3] = Rotation.align_vectors(target - there, source - here)[0].as_matrix()
    transform[:3, 3] = there - transform[:3, :3] @ here
    return transform
