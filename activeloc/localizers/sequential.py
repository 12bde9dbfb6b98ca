"""`sequential`: a localizer that remembers, over any other."""

import functools
from typing import NamedTuple

import numpy as np

from activeloc.audio.backends import make_echo_sensor
from activeloc.audio.sensor import EchoSensor
from activeloc.core.arrays import Array
from activeloc.core.errors import ConfigError
from activeloc.geometry.poses import pose_error
from activeloc.localizers.protocol import Estimate, Localizer
from activeloc.localizers.refinement import ModelWrapper, evidence, ranked_estimate
from activeloc.localizers.registry import forget
from activeloc.mapping.frame import Frame
from activeloc.scenes.scene import Scene

_TRACKS = 2
_ALIGNMENTS = 3  # In one frame. They are what a step costs.
_MEMORY = 0.8  # Old evidence fades, so that a wrong belief can be overturned.
_HOPELESS = -1.5
_SAME_M, _SAME_DEG = 0.1, 6.0
_ECHO_BINS = 12
_ECHO_RAYS = 128
_USUAL_ECHO_GAP_DB = 3.0


class _Track(NamedTuple):
    score: float
    pose: Array


def _camera_motion(odometry: Array) -> Array:
    """A level camera's new pose in its old frame."""
    forward, left, turn = odometry.tolist()
    cos, sin = np.cos(turn), np.sin(turn)
    return np.array([[cos, 0, -sin, -left], [0, 1, 0, 0], [sin, 0, cos, forward], [0, 0, 0, 1]])


def _is_known(pose: Array, tracks: list[_Track]) -> bool:
    errors = (pose_error(pose, track.pose) for track in tracks)
    return any(distance < _SAME_M and angle < _SAME_DEG for distance, angle in errors)


class Sequential(ModelWrapper):
    """Keeps a few poses, moves them by odometry, and weighs and refines them with each frame.

    The inner localizer's estimates join as new hypotheses. A frame without odometry starts afresh.
    """

    def __init__(self, inner: Localizer) -> None:
        super().__init__(inner)
        self.sensors = (*self.sensors, "odometry")
        self._tracks: list[_Track] = []

    def reset(self) -> None:
        self._tracks = []
        forget(self.inner)

    def localize(self, frame: Frame, rng: np.random.Generator) -> Estimate | None:
        tracks = []
        if frame.odometry is not None:
            motion = _camera_motion(frame.odometry)
            tracks = [
                self._weigh(frame, _MEMORY * score, pose @ motion) for score, pose in self._tracks
            ]
        budget = _ALIGNMENTS - len(tracks)
        for pose in self.proposals(frame, rng, _ALIGNMENTS):
            if budget and not _is_known(pose, tracks):
                tracks.append(self._weigh(frame, 0.0, pose))
                budget -= 1
        distinct: list[_Track] = []
        for track in sorted(tracks, key=lambda each: -each.score):
            if not _is_known(track.pose, distinct):
                distinct.append(track)
        self._tracks = [track for track in distinct if track.score > _HOPELESS][:_TRACKS]
        return ranked_estimate(distinct)

    def _weigh(self, frame: Frame, prior: float, pose: Array) -> _Track:
        refined, alignment = self.align(frame, pose)
        return _Track(prior + evidence(alignment), refined if alignment.mismatch < 0.5 else pose)


@functools.lru_cache(maxsize=8)
def _model_ears(mesh: Scene) -> EchoSensor:
    return make_echo_sensor(mesh, rays=_ECHO_RAYS, scattering=0.2)


def _early_envelope_db(recording: Array) -> Array:
    """Each ear's energy in bins of a thirtieth, after the direct sound, less its mean level."""
    size = recording.shape[1] // 30
    energy = (
        np.square(recording[:, 2 * size : (2 + _ECHO_BINS) * size])
        .reshape(2, _ECHO_BINS, size)
        .sum(axis=2)
    )
    levels = 10 * np.log10(energy + 1e-3 * energy.mean() + 1e-12)
    return levels - levels.mean()


class EchoSequential(Sequential):
    """Also compares the echo with one traced in the scene model. It expects the default echo."""

    def __init__(self, inner: Localizer) -> None:
        super().__init__(inner)
        self.sensors = (*self.sensors, "echo")

    def _weigh(self, frame: Frame, prior: float, pose: Array) -> _Track:
        track = super()._weigh(frame, prior, pose)
        if frame.echo is None:
            return track
        expected = _model_ears(self.model.mesh).record(track.pose)
        if frame.echo.shape != expected.shape:
            raise ConfigError(
                f"sequential-echo needs the default echo of {expected.shape}, "
                f"not {frame.echo.shape}."
            )
        gap = np.abs(_early_envelope_db(frame.echo) - _early_envelope_db(expected)).mean()
        return track._replace(
            score=track.score + float(np.clip(_USUAL_ECHO_GAP_DB - gap, -2, 2)) / 2
        )
